#![doc = include_str!("../README.md")]

mod client;
mod connect;
mod discovery;
mod duration;
mod error;
mod events;
mod exit;
#[cfg(feature = "files")]
mod files;
mod guarded;
#[cfg(feature = "process")]
mod identity;
mod jwt;
#[cfg(feature = "process")]
mod lease;
#[cfg(feature = "process")]
mod lease_timing;
#[cfg(feature = "process")]
mod metrics;
#[cfg(feature = "process")]
mod process;
mod request;
mod resource;
#[cfg(feature = "process")]
mod serve;
mod server;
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
pub use exit::Error;
#[cfg(feature = "files")]
pub use files::FileChanges;
#[cfg(feature = "process")]
pub use lease_timing::{ElectionArgs, LeaseTiming};
#[cfg(feature = "process")]
pub use metrics::Metrics;
#[cfg(feature = "process")]
pub use process::{Process, ProcessArgs};
pub use request::{Reply, Request};
pub use resource::{Key, Resource};
#[cfg(feature = "process")]
pub use serve::{PROMETHEUS_CLIENT, ServeArgs, TlsProfile, probe};
pub use trigger::Trigger;
pub use typed::{FIELD_MANAGER, Object};
pub use verbosity::{request_log_level, requested_log_level};
pub use watch::{Change, Item, Query, Watch, WatchEvent, Watcher, revision};
