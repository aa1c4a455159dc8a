//! Where each kind of workload holds the spec of its pods.

use serde_json::Value;

/// Where objects of this kind hold the spec of their pods.
pub(crate) fn pod_spec_path(group: &str, kind: &str) -> Option<&'static [&'static str]> {
    match (group, kind) {
        ("apps", "Deployment" | "DaemonSet" | "StatefulSet" | "ReplicaSet")
        | ("batch", "Job")
        | ("", "ReplicationController") => Some(&["spec", "template", "spec"]),
        ("batch", "CronJob") => Some(&["spec", "jobTemplate", "spec", "template", "spec"]),
        _ => None,
    }
}

pub(crate) fn pod_spec<'v>(
    group: &str,
    kind: &str,
    object: &'v mut Value,
) -> Option<&'v mut Value> {
    let mut path = pod_spec_path(group, kind)?.iter();
    (path.try_fold(object, |value, name| value.get_mut(name))).filter(|pod| pod.is_object())
}
