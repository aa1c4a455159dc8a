#![doc = include_str!("../README.md")]

mod batch;
mod context;
mod kinds;
mod operator;
mod permissions;
mod pod;
mod runner;
mod verdict;

pub use batch::{Batch, DEFAULT_TIMEOUT};
pub use context::Context;
pub use kinds::are_namespaced;
pub use operator::{Operator, Plan, RENDER_CONFIG};
pub use permissions::Permissions;
pub use pod::Packaging;
pub use runner::Runner;
