//! The applier, against a real API server.
#![expect(
    clippy::unwrap_used,
    clippy::expect_used,
    reason = "a helper that cannot go on fails its test"
)]

mod additions;
mod converge;
mod desk;
mod drift;
mod hands_off;
mod obstacles;
mod others;
mod pairs;
mod refusals;
mod restarts;
mod scaling;
mod schemas;
mod takeover;
