#![doc = include_str!("../README.md")]

mod bootstrap;
mod build_version;
mod command;
mod config;
mod controller_config;
mod gates;
mod images;
mod json;
mod names;
mod nodes;
mod operand;
mod operator;
mod permissions;
mod platform;
mod pools;
mod quote;
mod render;
mod status;
mod task;
mod timer;
mod upkeep;
mod watches;

pub use command::{Args, run};
pub use names::{NAME, NAMESPACE};
pub use permissions::permissions;
