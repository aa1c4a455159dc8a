//! One node: what it runs, what it is doing and why it is unhealthy.

use jiff::Timestamp;
use kube::core::{Selector, SelectorExt};
use plimsoll_api::MachineConfigPool;
use plimsoll_source::Snapshot;
use serde::Serialize;

use super::goal::Goal;

/// A node of a pool.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Node {
    /// Its name.
    pub name: String,
    /// How far it got.
    pub phase: Phase,
    /// The release of the configuration that it runs, if that is known.
    pub version: Option<String>,
    /// Whether it is ready, schedulable and not in mid-update.
    pub available: bool,
    /// Whether it failed to apply a configuration.
    pub degraded: bool,
    /// Why it is degraded, or unavailable without being updated. Empty if it is neither.
    pub message: String,
    /// Since when it has not been ready.
    pub since: Option<Timestamp>,
    /// A fixed rule of thumb for how long a node in this phase still takes. It is not measured.
    pub typical_remaining_seconds: Option<i64>,
}

/// How far a node got.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[non_exhaustive]
pub enum Phase {
    /// Its pods are being evicted.
    Draining,
    /// It is writing the new configuration.
    Updating,
    /// It is restarting.
    Rebooting,
    /// It is behind, and its pool is paused.
    Paused,
    /// It is behind, and waits for its turn.
    Pending,
    /// It runs the release and its pool's configuration.
    Updated,
}

impl Phase {
    pub(crate) fn word(self) -> String {
        format!("{self:?}").to_lowercase()
    }

    pub(crate) fn is_active(self) -> bool {
        self < Self::Paused
    }
}

impl Node {
    pub(super) fn new(
        name: &str,
        node: &plimsoll_source::Node,
        pool: &MachineConfigPool,
        goal: &Goal<'_>,
    ) -> Self {
        let annotation = |key: &str| {
            let value = node
                .annotations
                .get(&format!("machineconfiguration.openshift.io/{key}"));
            value.map_or("", String::as_str)
        };
        let (current, state) = (annotation("currentConfig"), annotation("state"));
        let moving = !current.is_empty()
            && (current != annotation("desiredConfig")
                || annotation("currentImage") != annotation("desiredImage"));
        let drain = annotation("desiredDrain");
        let draining = drain.starts_with("drain-") && drain != annotation("lastAppliedDrain");
        let phase = match state {
            // A node that is told to move still says Done until its daemon notices.
            _ if moving && (draining || state == "Done") => Phase::Draining,
            "Rebooting" if moving => Phase::Rebooting,
            _ if moving => Phase::Updating,
            _ if current == pool.spec.configuration.name && goal.is_met_by(current) => {
                Phase::Updated
            }
            _ if pool.spec.paused => Phase::Paused,
            _ => Phase::Pending,
        };
        let degraded = matches!(state, "Degraded" | "Unreconcilable");
        let (mut causes, since) = unavailability(node);
        if causes.is_empty() && !degraded && (moving || current.is_empty() || state != "Done") {
            causes.push(match current.is_empty() {
                true => "it has not reported its configuration yet".into(),
                false => "the machine-config daemon is working on it".into(),
            });
        }
        Self {
            name: name.to_owned(),
            phase,
            version: goal.release_of(current).map(str::to_owned),
            available: causes.is_empty(),
            degraded,
            message: match (degraded, phase.is_active()) {
                (true, _) => annotation("reason").to_owned(),
                (false, true) => String::new(),
                (false, false) => causes.join("; "),
            },
            since,
            typical_remaining_seconds: (phase.is_active() && !degraded)
                .then_some(if phase == Phase::Draining { 600 } else { 300 }),
        }
    }
}

/// What keeps pods off a node, and since when its conditions have said so.
fn unavailability(node: &plimsoll_source::Node) -> (Vec<String>, Option<Timestamp>) {
    let (mut found, mut times) = (Vec::new(), Vec::new());
    for condition in &node.conditions {
        let words = match condition.type_.as_str() {
            "Ready" if !condition.is_true() => "not ready",
            "DiskPressure" if !condition.is_false() => "disk pressure",
            "NetworkUnavailable" if !condition.is_false() => "network unavailable",
            _ => continue,
        };
        found.push(match condition.message.as_str() {
            "" => words.to_owned(),
            message => format!("{words} ({message})"),
        });
        times.extend(condition.last_transition_time);
    }
    found.extend(node.cordoned.then(|| "unschedulable".to_owned()));
    (found, times.into_iter().min())
}

/// Each node with the name of its pool: `master` first, then a custom pool, then `worker`.
pub(super) fn members(
    snapshot: &Snapshot,
) -> impl Iterator<Item = (&str, &str, &plimsoll_source::Node)> {
    let mut selectors: Vec<(&str, Selector)> = (snapshot.pools.iter())
        .filter_map(|(name, pool)| {
            Some((
                name.as_str(),
                pool.spec.node_selector.clone()?.try_into().ok()?,
            ))
        })
        // The machine-config controller takes an empty selector to match nothing.
        .filter(|(_, selector): &(_, Selector)| !selector.selects_all())
        .collect();
    selectors.sort_by_key(|(name, _)| (*name != "master", *name == "worker"));
    snapshot.nodes.iter().filter_map(move |(name, node)| {
        let (pool, _) = selectors
            .iter()
            .find(|(_, selector)| selector.matches(&node.labels))?;
        Some((*pool, name.as_str(), node))
    })
}
