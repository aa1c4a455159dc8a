#![doc = include_str!("../README.md")]

mod annotations;
mod conventions;
#[cfg(feature = "cel")]
mod expression;
mod live;
mod pod;
mod readiness;
mod rule;
mod selector;

pub use annotations::Awaiting;
pub use live::{Kind, Live, LiveCondition};
pub use pod::{Diagnosis, Pod, Severity};
pub use readiness::{Readiness, being_deleted};
pub use rule::Rule;
