//! Defaults that the server derives from other fields.
//!
//! It derives each once and stores it with no owner, so it would go stale when the manifest changes. Sent with the
//! manifest, it follows.

use serde_json::{Value, json};

use crate::pod_spec::pod_spec;

pub(crate) fn add_derived(group: &str, kind: &str, object: &mut Value) {
    if let Some(pod) = pod_spec(group, kind, object)
        && pod["serviceAccountName"].is_null()
        && pod["serviceAccount"].is_string()
    {
        pod["serviceAccountName"] = pod["serviceAccount"].clone();
    }
    // A Job's pod never changes in place.
    if let Some(pod) = pod_spec(group, kind, object).filter(|_| kind != "Job") {
        for list in ["containers", "initContainers"] {
            entries(pod, list).for_each(|entry| set_pull_policy(entry, "image", "imagePullPolicy"));
        }
        (entries(pod, "volumes").filter_map(|volume| volume.get_mut("image")))
            .for_each(|image| set_pull_policy(image, "reference", "pullPolicy"));
    }
    // In this version an annotation holds the metrics that were set through another.
    if object["apiVersion"] == "autoscaling/v1" && kind == "HorizontalPodAutoscaler" {
        let others =
            &mut object["metadata"]["annotations"]["autoscaling.alpha.kubernetes.io/metrics"];
        if others.is_null() {
            *others = "[]".into();
        }
    }
    let is_autoscaler = object["apiVersion"] == "autoscaling/v2";
    let Some(spec) = object.get_mut("spec").filter(|spec| spec.is_object()) else {
        return;
    };
    let is_empty = |list: &Value| list.is_null() || *list == json!([]);
    // The server would keep a target that was set through `autoscaling/v1`.
    if is_autoscaler && is_empty(&spec["metrics"]) {
        let target = json!({"type": "Utilization", "averageUtilization": 80});
        spec["metrics"] =
            json!([{"type": "Resource", "resource": {"name": "cpu", "target": target}}]);
    }
    if (group, kind) == ("networking.k8s.io", "NetworkPolicy") && is_empty(&spec["policyTypes"]) {
        spec["policyTypes"] = match is_empty(&spec["egress"]) {
            true => json!(["Ingress"]),
            false => json!(["Ingress", "Egress"]),
        };
    }
}

fn entries<'v>(parent: &'v mut Value, list: &str) -> impl Iterator<Item = &'v mut Value> {
    let entries = parent.get_mut(list).and_then(Value::as_array_mut);
    entries.into_iter().flatten()
}

fn set_pull_policy(holder: &mut Value, image: &str, policy: &str) {
    let derived = holder[image].as_str().map(pull_policy);
    if let Some(derived) = derived.filter(|_| holder[policy].is_null() || holder[policy] == "") {
        holder[policy] = derived.into();
    }
}

/// `Always` for the tag `latest`, stated or implied, of a well-formed reference.
fn pull_policy(image: &str) -> &'static str {
    let (name, digest) = image.split_once('@').unwrap_or((image, ""));
    let (name, tag) = match name.rsplit_once(':') {
        Some((name, tag)) if !tag.contains('/') => (name, Some(tag)),
        _ => (name, None),
    };
    let path = match name.split_once('/') {
        Some((host, path)) if host.contains(['.', ':']) || host != host.to_lowercase() => path,
        _ => name,
    };
    let is_plain = |c: char| c.is_ascii_lowercase() || c.is_ascii_digit();
    let is_well_formed = path.split('/').all(|part| {
        part.starts_with(is_plain)
            && part.ends_with(is_plain)
            && part.chars().all(|c| is_plain(c) || "._-".contains(c))
    });
    match is_well_formed && tag.map_or(digest.is_empty(), |tag| tag == "latest") {
        true => "Always",
        false => "IfNotPresent",
    }
}
