#![doc = include_str!("../README.md")]

pub mod annotation;
mod capabilities;
mod deferred;
mod entry;
mod error;
mod exclusion;
mod hash;
mod known;
pub mod layout;
mod load;
mod order;
mod payload;
mod release;
mod selected;
mod selection;
mod selector;
mod source;
mod warning;

pub use capabilities::Capabilities;
pub use deferred::Deferred;
pub use entry::Entry;
pub use error::LoadError;
pub use exclusion::{Exclusion, FEATURE_SETS};
pub use known::capabilities_in_crd;
pub use order::{Node, Order, Stage};
pub use payload::Payload;
pub use release::Release;
pub use selected::Selected;
pub use selection::Selection;
pub use selector::{DEFAULT_PROFILE, Override, Selector};
pub use source::Source;
pub use warning::Warning;
