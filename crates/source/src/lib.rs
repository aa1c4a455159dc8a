#![doc = include_str!("../README.md")]

pub mod answer;
mod clock;
mod decode;
mod dump;
mod feed;
mod files;
mod interrupts;
mod kind;
mod lease;
mod live;
mod membership;
mod reporters;
mod snapshot;
mod source;

pub use clock::TimeGap;
pub use dump::Dump;
pub use feed::{Event, Feed};
pub use files::Scope;
pub use interrupts::Interrupts;
pub use kind::{Cause, Kind, Missing};
pub use lease::{Lease, LeaseState};
pub use live::read_leases;
pub use membership::has_release_metadata;
pub use reporters::is_object_name;
pub use snapshot::{Config, Node, Snapshot};
pub use source::{Source, SourceArgs};
