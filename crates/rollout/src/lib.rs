#![doc = include_str!("../README.md")]

mod batch;
mod context;
mod inventory;
mod kept;
mod kinds;
mod operator;
mod permissions;
mod pod;
mod runner;
mod typed;
mod verdict;

pub use batch::{Batch, DEFAULT_TIMEOUT};
pub use context::Context;
pub use kept::{KeptRoles, own_role};
pub use kinds::are_namespaced;
pub use operator::{Operator, Plan, RENDER_CONFIG};
pub use permissions::Permissions;
pub use pod::Packaging;
pub use runner::Runner;
pub use typed::{Task, Typed, TypedOperator, TypedPlan};
