#![doc = include_str!("../README.md")]

mod admission;
mod args;
mod basis;
mod choose;
mod command;
mod compare;
mod component;
mod diff;
mod effect;
mod explain;
mod fetch;
mod field_view;
mod folder;
mod graph;
mod item;
mod leftovers;
mod live;
mod release;
mod report;
mod view;

pub use admission::{Advice, AdviceState, Signature, SignatureState};
pub use args::Args;
pub use basis::{Basis, Mode, Release};
pub use command::{plan, run};
pub use component::{Component, Task};
pub use diff::FieldChange;
pub use effect::{Action, Effect};
pub use explain::{Explanation, Match};
pub use graph::{Graph, Node};
pub use item::{Item, Object};
pub use leftovers::Leftovers;
pub use report::{Precondition, Report, RunLevel};
