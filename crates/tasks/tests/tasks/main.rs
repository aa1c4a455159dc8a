//! The crate as a caller sees it.

mod backoff;
mod deadlines;
mod graph;
mod outcome;
mod sequence;
