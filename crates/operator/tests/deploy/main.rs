//! What is shipped for running in a cluster: `deploy/`, `component init` and `render`, `release`, `install`,
//! the connection, the listener and the log.
#![expect(
    clippy::unwrap_used,
    reason = "a helper of a test fails it by panicking"
)]

mod bases;
mod brought;
mod connecting;
mod folder;
mod init;
mod install;
mod listener;
mod logs;
mod permissions;
mod pod;
mod promtool;
mod pruning;
mod release;
mod render;
mod tls;
