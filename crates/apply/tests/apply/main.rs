//! The applier, against a real API server.

mod desk;
mod drift;
mod others;
mod refusals;
mod takeover;
