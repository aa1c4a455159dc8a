//! Plimsoll and its operands in real pods.

#![cfg(test)]

mod image;
mod reporting;
mod soak;
mod standin;
