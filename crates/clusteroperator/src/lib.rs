#![doc = include_str!("../README.md")]

mod events;
mod lease;
mod machine;
mod pass;
mod reporter;
mod state;
mod stored_condition;
mod syncer;
mod workload;
mod writer;

pub use lease::lease_of;
pub use machine::next_status;
pub use pass::Pass;
pub use reporter::Reporter;
pub use state::{LAST_SYNC_ERROR, STATE_KEY, State};
pub use syncer::{ControllerStatus, Syncer};
pub use workload::Workload;
pub use writer::StatusWriter;
