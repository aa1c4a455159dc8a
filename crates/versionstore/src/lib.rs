#![doc = include_str!("../README.md")]

mod store;
mod versions;

pub use store::{Subscription, VersionStore};
pub use versions::Versions;
