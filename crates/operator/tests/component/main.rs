//! `plimsoll component start`, against a real API server.
#![expect(
    clippy::unwrap_used,
    reason = "a helper that cannot go on fails its test"
)]

mod drift;
mod failures;
mod gates;
mod hands_off;
mod health;
mod input;
mod lease;
mod lifecycle;
mod pipeline;
mod process;
mod pruning;
mod rollouts;
mod site;
mod uninstall;
