//! What is shipped for running in a cluster: `deploy/`, `component init` and `render`, the listener and the log.
#![expect(
    clippy::unwrap_used,
    reason = "a helper of a test fails it by panicking"
)]

mod bases;
mod folder;
mod init;
mod listener;
mod logs;
mod pod;
mod promtool;
mod render;
mod rights;
mod tls;
