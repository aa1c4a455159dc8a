//! The status machine as a pure function, and the writers against a real API server.
#![expect(
    clippy::unwrap_used,
    reason = "a helper that cannot go on fails its test"
)]

mod exhaustive;
mod library_go;
mod misuse;
mod site;
mod story;
mod syncer;
mod table;
mod workload;
mod writer;
