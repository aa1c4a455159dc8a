//! Reports on workloads as their controllers would, if there were nodes.

use std::collections::HashMap;

use serde_json::{Value, json};

use super::{
    next_condition, now,
    reporter::{Reporter, Script},
};
use crate::{
    Cluster,
    cluster::{name_of, text},
    condition,
    discovery::Served,
};

/// How a workload's rollout goes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Rollout {
    /// Every pod is new and ready; a Job succeeds.
    #[default]
    Complete,
    /// Nothing is reported, so a new generation is not observed.
    Unobserved,
    /// The generation is observed and no new pod becomes ready. Old pods keep serving; a Job runs on.
    Hold,
    /// As `Hold`, but a Deployment reads `ProgressDeadlineExceeded` and a Job fails. The other kinds
    /// have no way to say so.
    Fail,
    /// Every pod is new and one is not ready, as while a node reboots.
    ShortOfOne,
    /// No pod is ready.
    Down,
}

/// Reports on Deployments, DaemonSets, StatefulSets and Jobs until it is dropped. It creates no pods.
#[derive(Debug)]
pub struct Kubelet(Reporter<Plan>);

#[derive(Debug)]
struct Plan {
    default: Rollout,
    named: HashMap<String, Rollout>,
    nodes: i64,
}

impl Cluster {
    /// Starts completing every rollout in a namespace, or in all for `""`.
    pub fn kubelet(&self, namespace: &str) -> Kubelet {
        let kinds = [
            ("apps/v1", "deployments"),
            ("apps/v1", "daemonsets"),
            ("apps/v1", "statefulsets"),
            ("batch/v1", "jobs"),
        ];
        let kinds = kinds.map(|(api_version, plural)| Served {
            api_version: api_version.into(),
            plural: plural.into(),
            namespaced: true,
        });
        let plan = Plan {
            default: Rollout::Complete,
            named: HashMap::new(),
            nodes: 3,
        };
        Kubelet(Reporter::start(self, kinds.into(), namespace, plan))
    }
}

impl Kubelet {
    /// Sets how a workload goes from now on. It is named `namespace/name`, or `name` in any namespace.
    pub fn set(&self, name: &str, rollout: Rollout) {
        self.0
            .edit(|plan| plan.named.extend([(name.to_owned(), rollout)]));
    }

    /// Sets how the workloads go that were not named.
    pub fn set_default(&self, rollout: Rollout) {
        self.0.edit(|plan| plan.default = rollout);
    }

    /// Sets how many pods a DaemonSet wants; 3 at first.
    pub fn set_nodes(&self, nodes: u32) {
        self.0.edit(|plan| plan.nodes = nodes.into());
    }

    /// Short for [`Rollout::Hold`].
    pub fn hold(&self, name: &str) {
        self.set(name, Rollout::Hold);
    }

    /// Short for [`Rollout::Fail`].
    pub fn fail(&self, name: &str) {
        self.set(name, Rollout::Fail);
    }

    /// Short for [`Rollout::Complete`].
    pub fn release(&self, name: &str) {
        self.set(name, Rollout::Complete);
    }
}

impl Plan {
    fn rollout(&self, object: &Value) -> Rollout {
        let named = self
            .named
            .get(&name_of(object))
            .or_else(|| self.named.get(text(&object["metadata"]["name"])));
        named.copied().unwrap_or(self.default)
    }
}

impl Script for Plan {
    fn cue(&self, object: &Value) -> Option<String> {
        let rollout = self.rollout(object);
        let finished = ["Complete", "Failed"]
            .iter()
            .any(|end| condition(object, end)["status"] == "True");
        // Holding or failing is for a rollout. One that is over stays so until the next generation.
        let over = matches!(rollout, Rollout::Hold | Rollout::Fail) && rolled_out(object);
        let nodes = if object["status"]["desiredNumberScheduled"].is_null() {
            0
        } else {
            self.nodes
        };
        (rollout != Rollout::Unobserved && !finished && !over)
            .then(|| format!("{rollout:?} {nodes}"))
    }

    fn status(&self, plural: &str, object: &Value) -> Value {
        let (rollout, replicas) = (
            self.rollout(object),
            object["spec"]["replicas"].as_i64().unwrap_or(1),
        );
        let status = &object["status"];
        match plural {
            "deployments" => deployment(
                object,
                rollout,
                &Pods::new(rollout, replicas, &status["readyReplicas"]),
            ),
            "daemonsets" => daemon_set(
                object,
                &Pods::new(rollout, self.nodes, &status["numberReady"]),
            ),
            "statefulsets" => stateful_set(
                object,
                &Pods::new(rollout, replicas, &status["readyReplicas"]),
            ),
            _ => job(object, rollout),
        }
    }
}

fn rolled_out(object: &Value) -> bool {
    let status = &object["status"];
    let wanted = if status["desiredNumberScheduled"].is_null() {
        &object["spec"]["replicas"]
    } else {
        &status["desiredNumberScheduled"]
    };
    let all = |fields: [&str; 2]| fields.iter().any(|field| status[field] == *wanted);
    status["observedGeneration"] == object["metadata"]["generation"]
        && all(["updatedReplicas", "updatedNumberScheduled"])
        && all(["readyReplicas", "numberReady"])
        && (status["replicas"] == *wanted || !status["desiredNumberScheduled"].is_null())
}

struct Pods {
    wanted: i64,
    updated: i64,
    ready: i64,
}

impl Pods {
    fn new(rollout: Rollout, wanted: i64, were_ready: &Value) -> Self {
        let old = were_ready.as_i64().unwrap_or(0).min(wanted);
        let (updated, ready) = match rollout {
            Rollout::Complete => (wanted, wanted),
            Rollout::ShortOfOne => (wanted, (wanted - 1).max(0)),
            Rollout::Down => (wanted, 0),
            Rollout::Hold | Rollout::Fail | Rollout::Unobserved => {
                (if old == 0 { wanted } else { 0 }, old)
            }
        };
        Self {
            wanted,
            updated,
            ready,
        }
    }
}

fn deployment(object: &Value, rollout: Rollout, pods: &Pods) -> Value {
    // A rolling update surges by a pod that never gets ready, beside the old ones.
    let surge = i64::from(pods.updated < pods.wanted);
    let (replicas, updated) = (pods.wanted + surge, pods.updated + surge);
    let available = pods.ready >= pods.wanted - pods.wanted / 4;
    let availability = if available {
        "MinimumReplicasAvailable"
    } else {
        "MinimumReplicasUnavailable"
    };
    let (progressing, progress, message) = match rollout {
        Rollout::Fail => (
            false,
            "ProgressDeadlineExceeded",
            "The new ReplicaSet has timed out progressing.",
        ),
        Rollout::Hold => (
            true,
            "ReplicaSetUpdated",
            "The new ReplicaSet is progressing.",
        ),
        _ => (
            true,
            "NewReplicaSetAvailable",
            "The new ReplicaSet has progressed.",
        ),
    };
    let mut conditions = [
        next_condition(
            object,
            "Available",
            available,
            availability,
            &format!("{} of {} replicas are available.", pods.ready, pods.wanted),
        ),
        next_condition(object, "Progressing", progressing, progress, message),
    ];
    for condition in &mut conditions {
        condition["lastUpdateTime"] = now().into();
    }
    json!({
        "observedGeneration": object["metadata"]["generation"],
        "replicas": replicas,
        "updatedReplicas": updated,
        "readyReplicas": pods.ready,
        "availableReplicas": pods.ready,
        "unavailableReplicas": replicas - pods.ready,
        "conditions": conditions,
    })
}

fn daemon_set(object: &Value, pods: &Pods) -> Value {
    json!({
        "observedGeneration": object["metadata"]["generation"],
        "desiredNumberScheduled": pods.wanted,
        "currentNumberScheduled": pods.wanted,
        "updatedNumberScheduled": pods.updated,
        "numberMisscheduled": 0,
        "numberReady": pods.ready,
        "numberAvailable": pods.ready,
        "numberUnavailable": pods.wanted - pods.ready,
    })
}

fn stateful_set(object: &Value, pods: &Pods) -> Value {
    let revision = Value::from(format!(
        "{}-{}",
        text(&object["metadata"]["name"]),
        object["metadata"]["generation"]
    ));
    let done = pods.updated == pods.wanted;
    json!({
        "observedGeneration": object["metadata"]["generation"],
        "replicas": pods.wanted,
        "currentReplicas": pods.wanted,
        "updatedReplicas": pods.updated,
        "readyReplicas": pods.ready,
        "availableReplicas": pods.ready,
        "currentRevision": if done { &revision } else { &object["status"]["currentRevision"] },
        "updateRevision": revision,
    })
}

/// The API server accepts a Job's end only together with the condition that announces it.
fn job(object: &Value, rollout: Rollout) -> Value {
    let started = object["status"]["startTime"]
        .as_str()
        .map_or_else(now, str::to_owned);
    let end = |kinds: [&str; 2], reason, message| {
        kinds.map(|kind| next_condition(object, kind, true, reason, message))
    };
    match rollout {
        Rollout::Complete => json!({
            "startTime": started,
            "completionTime": now(),
            "active": 0,
            "ready": 0,
            "succeeded": object["spec"]["completions"].as_i64().unwrap_or(1),
            "conditions": end(["SuccessCriteriaMet", "Complete"], "CompletionsReached", "Enough pods have succeeded"),
        }),
        Rollout::Fail => json!({
            "startTime": started,
            "active": 0,
            "ready": 0,
            "failed": object["spec"]["backoffLimit"].as_i64().unwrap_or(6) + 1,
            "conditions": end(["FailureTarget", "Failed"], "BackoffLimitExceeded", "Job has reached the specified backoff limit"),
        }),
        _ => json!({"startTime": started, "active": 1}),
    }
}
