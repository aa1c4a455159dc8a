//! The status machine. Its writer is tested through the operators, against a real API server.
#![expect(
    clippy::unwrap_used,
    reason = "a helper that cannot go on fails its test"
)]

mod exhaustive;
mod story;
mod table;
