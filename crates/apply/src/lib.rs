#![doc = include_str!("../README.md")]

mod applied;
mod applier;
mod delete;
mod fieldset;
mod jobs;
mod judge;
mod ledger;
mod live;
mod mend;
mod ownership;
mod pods;
mod prepare;
mod preview;
mod record;
mod recreate;
mod repairs;
mod settings;
mod shape;
mod write;

pub use applied::{Action, Applied, Target};
pub use applier::Applier;
pub use delete::Deletion;
pub use jobs::has_ttl;
pub use plimsoll_health::{Live, LiveCondition, Readiness};
pub use preview::Preview;
pub use recreate::is_recreatable;
pub use settings::{CREATE_ONLY, DELETE, LABEL, Options, Settings};
