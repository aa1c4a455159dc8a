#![doc = include_str!("../README.md")]

mod applier;
mod delete;
mod fieldset;
mod ledger;
mod live;
mod mend;
mod ownership;
mod prepare;
mod preview;
mod record;
mod settings;
mod shape;
mod write;

pub use applier::{Applied, Applier, Target, has_ttl};
pub use delete::Deletion;
pub use live::{Live, LiveCondition, Readiness};
pub use preview::Preview;
pub use settings::{CREATE_ONLY, DELETE, LABEL, Options, Settings};
pub use write::{Action, is_recreatable};
