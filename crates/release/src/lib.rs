#![doc = include_str!("../README.md")]

pub mod build;
pub mod install;
pub mod update;
