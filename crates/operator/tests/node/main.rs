//! Plimsoll and its operands in real pods.

#![cfg(test)]

mod component;
mod image;
mod release;
mod reporting;
mod shop;
mod soak;
mod standin;
mod tutorial;
