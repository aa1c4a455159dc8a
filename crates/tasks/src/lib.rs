#![doc = include_str!("../README.md")]

mod backoff;
mod deadlines;
mod graph;
mod outcome;
mod sequence;
mod unwind;

pub use backoff::Backoff;
pub use deadlines::{Deadlines, Standing};
pub use graph::{Graph, NodeId, NodeState, Run};
pub use outcome::{Failure, GRACE, Outcome, Wait, failure_reason};
pub use sequence::Sequence;
