//! What is shipped for running in a cluster: `deploy/`, `component init` and `render`, `release`, `install`,
//! the listener and the log.
#![expect(
    clippy::unwrap_used,
    reason = "a helper of a test fails it by panicking"
)]

mod bases;
mod brought;
mod folder;
mod init;
mod install;
mod listener;
mod logs;
mod pod;
mod promtool;
mod pruning;
mod release;
mod render;
mod rights;
mod tls;
