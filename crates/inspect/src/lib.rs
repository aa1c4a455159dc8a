#![doc = include_str!("../README.md")]

pub mod gates;
pub mod status;
pub mod wait;

pub use plimsoll_source::answer::{Answer, Error};

/// `plimsoll check`: checks that ClusterOperators report their status correctly.
pub mod check {
    pub use plimsoll_check::{Args, Checker, Finding, Report, Rule, Severity, Watch, run};
}

/// `plimsoll plan`: a dry run of an update.
pub mod plan {
    pub use plimsoll_plan::*;
}

/// Reading a live cluster, or files saved from one.
pub mod source {
    pub use plimsoll_source::{
        Cause, Dump, Kind, Lease, LeaseState, Missing, Scope, Snapshot, Source, SourceArgs, TimeGap,
    };
}

/// Output for people and for programs.
pub mod term {
    pub use plimsoll_source::answer::{Format, OutputArgs, json, print};
    pub use plimsoll_term::*;
}
