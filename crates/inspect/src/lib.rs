#![doc = include_str!("../README.md")]

pub mod check;
mod error;
pub mod gates;
pub mod plan;
pub mod source;
pub mod status;
pub mod term;
pub mod wait;

pub use error::{Answer, Error};
