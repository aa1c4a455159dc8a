#![doc = include_str!("../README.md")]

mod client;
mod connect;
mod discovery;
mod duration;
mod error;
mod events;
mod files;
mod identity;
mod lease;
mod lease_timing;
mod metrics;
mod process;
mod request;
mod resource;
mod serve;
mod trigger;
mod typed;
mod verbosity;
mod watch;

pub use client::Client;
pub use connect::ConnectArgs;
pub use discovery::Served;
pub use duration::parse_duration;
pub use error::{ApiError, Cause, ErrorKind};
pub use events::Recorder;
pub use files::FileChanges;
pub use lease_timing::{ElectionArgs, LeaseTiming};
pub use metrics::Metrics;
pub use process::{Error, Process, ProcessArgs};
pub use request::{Reply, Request};
pub use resource::{Key, Resource};
pub use serve::{PROMETHEUS_CLIENT, ServeArgs, probe};
pub use trigger::Trigger;
pub use typed::{FIELD_MANAGER, Object};
pub use verbosity::{request_log_level, requested_log_level};
pub use watch::{Change, Item, Query, Watch, WatchEvent, Watcher, revision};
