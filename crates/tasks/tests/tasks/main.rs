//! The crate as a caller sees it.

mod deadlines;
mod graph;
mod sequence;
