//! The changes that a release must make, and their order.

use plimsoll_sandbox::{Objects, condition};
use serde_json::Value;

/// A field of one object that each release changes.
#[derive(Clone, Debug)]
pub(crate) struct Goal {
    /// The kind and `namespace/name`.
    pub(crate) key: (String, String),
    pointer: &'static str,
    /// Whether the operator must wait until a stand-in has made the object ready.
    pub(crate) awaited: bool,
}

/// The goals of one release.
#[derive(Clone, Debug)]
pub(crate) struct Plan {
    pub(crate) levels: Vec<Vec<Goal>>,
    /// Whether each level must wait for those before it.
    pub(crate) ordered: bool,
    /// The objects of the release before that this one prunes.
    pub(crate) pruned: Vec<(String, String)>,
}

impl Goal {
    /// An object that only has to be written, or deleted.
    pub(crate) fn written(kind: &str, name: &str) -> Self {
        let pointer = match kind {
            "ConfigMap" => "/data/release",
            "ClusterOperator" => "/status/versions",
            "ControllerConfig" => "/spec/images",
            "MachineConfigPool" => "/status/configuration/name",
            _ => "/spec/template/spec/containers/0/image",
        };
        Self {
            key: (kind.into(), name.into()),
            pointer,
            awaited: false,
        }
    }

    /// An object that has to become ready.
    pub(crate) fn ready(kind: &str, name: &str) -> Self {
        Self {
            awaited: true,
            ..Self::written(kind, name)
        }
    }

    pub(crate) fn kind(&self) -> &str {
        &self.key.0
    }

    pub(crate) fn name(&self) -> &str {
        &self.key.1
    }

    pub(crate) fn runs_pods(&self) -> bool {
        matches!(self.kind(), "Deployment" | "DaemonSet" | "Job")
    }

    pub(crate) fn has_moved(&self, before: &Objects, now: &Objects) -> bool {
        let [before, now] = [before, now].map(|objects| {
            let value = objects.get(&self.key)?.pointer(self.pointer);
            value.filter(|value| !value.is_null() && **value != "")
        });
        before != now
    }

    pub(crate) fn is_met(&self, before: &Objects, now: &Objects) -> bool {
        self.has_moved(before, now)
            && (!self.awaited || now.get(&self.key).is_some_and(|now| self.is_ready(now)))
    }

    fn is_ready(&self, object: &Value) -> bool {
        let status = &object["status"];
        let is = |type_| condition(object, type_)["status"] == "True";
        let observed = status["observedGeneration"] == object["metadata"]["generation"];
        let all = |wanted: &Value, counts: &[&str]| counts.iter().all(|key| status[key] == *wanted);
        match self.kind() {
            "Deployment" => {
                let counts = ["replicas", "updatedReplicas", "availableReplicas"];
                observed && all(&object["spec"]["replicas"], &counts)
            }
            "DaemonSet" => {
                let counts = ["updatedNumberScheduled", "numberAvailable"];
                observed && all(&status["desiredNumberScheduled"], &counts)
            }
            "Job" => is("Complete"),
            "ClusterOperator" => is("Available"),
            "ControllerConfig" => observed,
            _ => {
                is("Updated")
                    && status["configuration"]["name"] == object["spec"]["configuration"]["name"]
            }
        }
    }
}

impl Plan {
    pub(crate) fn goals(&self) -> impl Iterator<Item = &Goal> {
        self.levels.iter().flatten()
    }

    /// The first goal that is not met, and its level.
    pub(crate) fn first_unmet(&self, is_met: impl Fn(&Goal) -> bool) -> Option<(usize, &Goal)> {
        self.levels
            .iter()
            .enumerate()
            .find_map(|(level, goals)| Some((level, goals.iter().find(|goal| !is_met(goal))?)))
    }
}
