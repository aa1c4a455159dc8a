//! The applier, against a real API server.
#![expect(
    clippy::unwrap_used,
    clippy::expect_used,
    reason = "a helper that cannot go on fails its test"
)]

mod desk;
mod drift;
mod others;
mod refusals;
mod takeover;
