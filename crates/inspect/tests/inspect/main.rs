//! Reports from saved files and from made-up states. Tests on a live cluster run the binary.

mod check;
mod check_watch;
mod dump;
mod gates;
mod given;
mod real;
mod reporting;
mod status;
mod term;
mod wait;
