#![doc = include_str!("../README.md")]

mod gates;
mod mapping;
mod resource;
mod startup;
#[cfg(feature = "watch")]
pub mod watch;

pub use gates::{Difference, Gates};
pub use mapping::Mapping;
pub use resource::{DEFAULT_FEATURE_SET, FeatureGate};
pub use startup::{Restart, Startup};
