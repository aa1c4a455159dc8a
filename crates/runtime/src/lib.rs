#![doc = include_str!("../README.md")]

pub use plimsoll_runtime_core::{
    ApiError, Cause, Change, Client, ConnectArgs, ElectionArgs, Error, ErrorKind, FIELD_MANAGER,
    FileChanges, Item, Key, LeaseTiming, Metrics, Object, PROMETHEUS_CLIENT, Process, ProcessArgs,
    Query, Recorder, Reply, Request, Resource, ServeArgs, Served, TlsProfile, Trigger, Watch,
    WatchEvent, Watcher, parse_duration, probe, request_log_level, requested_log_level, revision,
};
