//! Reports from saved files and from made-up states, for this crate and those that it re-exports.
//! Tests on a live cluster run the binary.

mod check;
mod check_watch;
mod clock;
mod dump;
mod gates;
mod given;
mod progress;
mod real;
mod released;
mod reporting;
mod status;
mod wait;
