#![doc = include_str!("../README.md")]

mod command;
mod config;
mod controller_config;
mod images;
mod names;
mod operand;
mod operator;
mod permissions;
mod pools;
mod quote;
mod render;
mod watches;

pub use command::{Args, run};
pub use names::{NAME, NAMESPACE};
pub use permissions::permissions;
