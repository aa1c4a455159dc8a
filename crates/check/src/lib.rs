#![doc = include_str!("../README.md")]

mod checker;
mod command;
mod empty_write;
mod history;
mod junit;
mod live;
mod report;
mod reporting;
mod rule;
mod state;
mod watch;

pub use checker::Checker;
pub use command::{Args, check, run};
pub use plimsoll_runtime::ConnectArgs;
pub use plimsoll_source::answer::Error;
pub use report::{Finding, Report};
pub use rule::{Rule, Severity};
pub use watch::Watch;
