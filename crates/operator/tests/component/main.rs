//! `plimsoll component start`, against a real API server.

mod drift;
mod failures;
mod gates;
mod input;
mod lifecycle;
mod process;
mod rollouts;
mod site;
