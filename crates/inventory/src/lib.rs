#![doc = include_str!("../README.md")]

mod contents;
mod fate;
mod format;
mod keeper;
mod removal;
mod reply;
mod survey;
mod uninstall;

pub use contents::{Contents, Pruning};
pub use fate::{Fate, PRUNE, may_delete};
pub use format::{Inventory, Owner};
pub use keeper::Keeper;
pub use survey::Leftover;
pub use uninstall::Uninstall;

/// With `true` on a ClusterOperator, the component was removed from its release.
pub const LEFT_BEHIND: &str = "plimsoll.dev/left-behind";
