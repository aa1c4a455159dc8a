//! This program takes over from the state that Plimsoll 0.1.0 left in a cluster.
//!
//! The released binary wrote everything in `released/`. The ignored tests capture it again, as
//! `docs/stability.md` describes.
#![cfg(test)]

mod component;
mod fixture;
mod release;

const PLIMSOLL: &str = env!("CARGO_BIN_EXE_plimsoll");
