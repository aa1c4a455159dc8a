//! Resolving gates, mapping them to flags, and deciding on a restart.
#![cfg(test)]

mod real;
mod resolve;
mod restart;
mod watch;
