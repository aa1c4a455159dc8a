//! The applier, against a real API server.
#![expect(
    clippy::unwrap_used,
    clippy::expect_used,
    reason = "a helper that cannot go on fails its test"
)]

mod additions;
mod converge;
mod drift;
mod exemptions;
mod fixture;
mod obstacles;
mod others;
mod pairs;
mod refusals;
mod restarts;
mod restores;
mod scaling;
mod schemas;
mod takeover;
