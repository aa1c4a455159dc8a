//! `plimsoll machine-config start`, under its own ServiceAccount.
//!
//! Its objects have fixed names, so each test has a server of its own.
#![expect(
    clippy::unwrap_used,
    reason = "a helper of a test fails it by panicking"
)]

mod bootstrap;
mod controller_config;
mod crashes;
mod inputs;
mod messages;
mod payload;
mod pools;
mod site;
mod updates;
mod upkeep;
