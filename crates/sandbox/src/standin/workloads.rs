//! The status that a workload's controller writes when its rollout goes a given way.

use serde_json::{Value, json};

use super::{Rollout, next_condition, now};
use crate::cluster::text;

struct Pods {
    all: i64,
    updated: i64,
    ready: i64,
}

impl Pods {
    /// `held` is how they stand while no new pod becomes ready.
    fn new(rollout: Rollout, wanted: i64, held: Self) -> Self {
        let ready = match rollout {
            Rollout::Complete => wanted,
            Rollout::ShortOfOne => (wanted - 1).max(0),
            Rollout::Down => 0,
            Rollout::Hold | Rollout::Fail | Rollout::Unobserved => return held,
        };
        Self {
            all: wanted,
            updated: wanted,
            ready,
        }
    }
}

/// Names the pod template of this generation.
fn revision(object: &Value) -> String {
    let metadata = &object["metadata"];
    format!("{}-{}", text(&metadata["name"]), metadata["generation"])
}

fn replicas(object: &Value) -> i64 {
    object["spec"]["replicas"].as_i64().unwrap_or(1)
}

/// The ready pods that remain when the strategy has taken `taken` of the `wanted` away.
fn remaining(were_ready: &Value, wanted: i64, taken: i64) -> i64 {
    were_ready.as_i64().unwrap_or(0).min(wanted - taken).max(0)
}

/// A number, or a percentage of `wanted` that is rounded up or down.
fn share(value: &Value, wanted: i64, round_up: bool) -> i64 {
    let percent = text(value).trim_end_matches('%').parse::<i64>();
    let of_wanted = |percent| (wanted * percent + if round_up { 99 } else { 0 }) / 100;
    value.as_i64().or(percent.ok().map(of_wanted)).unwrap_or(0)
}

pub(super) fn deployment(object: &Value, rollout: Rollout) -> Value {
    let (wanted, strategy) = (replicas(object), &object["spec"]["strategy"]);
    let surge = share(&strategy["rollingUpdate"]["maxSurge"], wanted, true);
    let unavailable = share(&strategy["rollingUpdate"]["maxUnavailable"], wanted, false);
    let old = match text(&strategy["type"]) {
        "Recreate" => 0,
        _ => remaining(&object["status"]["readyReplicas"], wanted, unavailable),
    };
    let updated = wanted.min(wanted + surge - old);
    let held = Pods {
        all: old + updated,
        updated,
        ready: old,
    };
    let pods = Pods::new(rollout, wanted, held);
    let available = pods.ready >= wanted - unavailable;
    let availability = if available {
        "MinimumReplicasAvailable"
    } else {
        "MinimumReplicasUnavailable"
    };
    let (progressing, progress, message) = match rollout {
        Rollout::Fail => (
            false,
            "ProgressDeadlineExceeded",
            "has timed out progressing",
        ),
        Rollout::Hold => (true, "ReplicaSetUpdated", "is progressing"),
        _ => (
            true,
            "NewReplicaSetAvailable",
            "has successfully progressed",
        ),
    };
    // Its name tells this rollout's missed deadline from the last one's.
    let message = format!("ReplicaSet \"{}\" {message}.", revision(object));
    let mut conditions = [
        next_condition(
            object,
            "Available",
            available,
            availability,
            &format!("{} of {} replicas are available.", pods.ready, wanted),
        ),
        next_condition(object, "Progressing", progressing, progress, &message),
    ];
    for condition in &mut conditions {
        condition["lastUpdateTime"] = now().into();
    }
    json!({
        "observedGeneration": object["metadata"]["generation"],
        "replicas": pods.all,
        "updatedReplicas": pods.updated,
        "readyReplicas": pods.ready,
        "availableReplicas": pods.ready,
        "unavailableReplicas": pods.all - pods.ready,
        "conditions": conditions,
    })
}

pub(super) fn daemon_set(object: &Value, rollout: Rollout, nodes: i64) -> Value {
    // A pod that surges beside an old one is not counted.
    let rolling = &object["spec"]["updateStrategy"]["rollingUpdate"];
    let taken = share(&rolling["maxUnavailable"], nodes, true);
    let old = remaining(&object["status"]["numberReady"], nodes, taken);
    let held = Pods {
        all: nodes,
        updated: nodes - old,
        ready: old,
    };
    let pods = Pods::new(rollout, nodes, held);
    json!({
        "observedGeneration": object["metadata"]["generation"],
        "desiredNumberScheduled": pods.all,
        "currentNumberScheduled": pods.all,
        "updatedNumberScheduled": pods.updated,
        "numberMisscheduled": 0,
        "numberReady": pods.ready,
        "numberAvailable": pods.ready,
        "numberUnavailable": pods.all - pods.ready,
    })
}

pub(super) fn stateful_set(object: &Value, rollout: Rollout) -> Value {
    // Pods are replaced one at a time, and unless the policy says otherwise are created so too.
    let wanted = replicas(object);
    let old = remaining(&object["status"]["readyReplicas"], wanted, 1);
    let updated = match text(&object["spec"]["podManagementPolicy"]) {
        "Parallel" => wanted - old,
        _ => wanted.min(1),
    };
    let held = Pods {
        all: old + updated,
        updated,
        ready: old,
    };
    let pods = Pods::new(rollout, wanted, held);
    let revision = Value::from(revision(object));
    let done = pods.updated == wanted && pods.ready == wanted;
    json!({
        "observedGeneration": object["metadata"]["generation"],
        "replicas": pods.all,
        "currentReplicas": if done { wanted } else { pods.all - pods.updated },
        "updatedReplicas": pods.updated,
        "readyReplicas": pods.ready,
        "availableReplicas": pods.ready,
        "currentRevision": if done { &revision } else { &object["status"]["currentRevision"] },
        "updateRevision": revision,
    })
}

/// The API server accepts a Job's end only together with the condition that announces it.
pub(super) fn job(object: &Value, rollout: Rollout) -> Value {
    if object["spec"]["suspend"] == true {
        let suspended = next_condition(object, "Suspended", true, "JobSuspended", "Job suspended");
        return json!({"active": 0, "ready": 0, "conditions": [suspended]});
    }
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
        _ => json!({"startTime": started, "active": 1, "conditions": []}),
    }
}
