//! `plimsoll component start`, against a real API server.
#![expect(
    clippy::unwrap_used,
    reason = "a helper that cannot go on fails its test"
)]

mod drift;
mod failures;
mod gates;
mod health;
mod input;
mod lease;
mod lifecycle;
mod pipeline;
mod process;
mod rollouts;
mod site;
