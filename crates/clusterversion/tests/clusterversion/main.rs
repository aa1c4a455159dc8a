//! The operator's decisions. Its behaviour on a cluster is tested with the binary.
#![cfg(test)]

mod admission;
mod explore;
mod health;
mod history;
mod preconditions;
mod prepare;
mod request;
mod restart;
mod status;
mod upgradeable;

use jiff::{SignedDuration, Timestamp};
use plimsoll_api::{ClusterVersion, ClusterVersionStatus, Release};
use plimsoll_clusterversion::status::{Mode, Pass};
use serde_json::{Value, json};

fn minute(minutes: i64) -> Timestamp {
    Timestamp::UNIX_EPOCH + SignedDuration::from_mins(30_000_000 + minutes)
}

fn image(version: &str) -> String {
    format!("example.com/release:{version}")
}

fn release(version: &str) -> Release {
    Release::new(version, image(version))
}

fn pass(version: &str, mode: Mode) -> Pass {
    let mut pass = Pass::default();
    pass.release = release(version);
    pass.progress.mode = mode;
    pass
}

/// A cluster with this spec and history, newest first. A version that ends in `?` is `Partial`.
fn cluster(spec: Value, history: &[&str]) -> ClusterVersion {
    let entries = Vec::from_iter(history.iter().map(|entry| {
        let version = entry.trim_end_matches('?');
        let state = if version == *entry { "Completed" } else { "Partial" };
        json!({"state": state, "version": version, "image": image(version), "startedTime": minute(0)})
    }));
    let desired = history
        .first()
        .map(|entry| release(entry.trim_end_matches('?')));
    let status = json!({"history": entries, "desired": desired});
    serde_json::from_value(json!({"spec": spec, "status": status})).unwrap()
}

/// A condition as `Status Reason: message`, or `absent`.
fn describe(status: &ClusterVersionStatus, type_: &str) -> String {
    match status.condition(type_) {
        Some(c) => format!("{} {}: {}", c.status, c.reason, c.message),
        None => "absent".into(),
    }
}
