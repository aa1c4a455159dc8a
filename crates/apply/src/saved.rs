//! What the server and its controllers wrote into a manifest that was saved from a cluster.

use serde_json::Value;

use crate::{SUSPEND, shared_fields::OWN_ENTRIES};

/// Annotations that record the state of one live object. Applying them would undo their writer's work, for ever.
const ANNOTATIONS: [&str; 21] = [
    "autoscaling.alpha.kubernetes.io/conditions",
    "autoscaling.alpha.kubernetes.io/current-metrics",
    "batch.kubernetes.io/job-tracking",
    "control-plane.alpha.kubernetes.io/leader",
    "deployment.kubernetes.io/desired-replicas",
    "deployment.kubernetes.io/max-replicas",
    "deployment.kubernetes.io/revision",
    "deployment.kubernetes.io/revision-history",
    "deprecated.daemonset.template.generation",
    "endpoints.kubernetes.io/last-change-trigger-time",
    "kubectl.kubernetes.io/last-applied-configuration",
    "kubernetes.io/service-account.uid",
    "pv.kubernetes.io/bind-completed",
    "pv.kubernetes.io/bound-by-controller",
    "service.alpha.openshift.io/serving-cert-signed-by",
    "service.beta.openshift.io/serving-cert-signed-by",
    "volume.beta.kubernetes.io/storage-provisioner",
    "volume.kubernetes.io/selected-node",
    "volume.kubernetes.io/storage-provisioner",
    OWN_ENTRIES,
    SUSPEND,
];
const JOB_LABELS: [&str; 4] = [
    "batch.kubernetes.io/controller-uid",
    "batch.kubernetes.io/job-name",
    "controller-uid",
    "job-name",
];

struct Stripper<'v> {
    object: &'v mut Value,
    dropped: Vec<String>,
}

impl Stripper<'_> {
    /// `parent` is a JSON pointer.
    fn drop(&mut self, parent: &str, keys: &[&str]) {
        let Some(Value::Object(fields)) = self.object.pointer_mut(parent) else {
            return;
        };
        for key in keys.iter().filter(|key| fields.remove(**key).is_some()) {
            self.dropped
                .push(format!("{}.{key}", parent.replace('/', ".")));
        }
    }

    fn has(&self, map: &str, key: &str) -> bool {
        !self.object["metadata"][map][key].is_null()
    }
}

/// Drop those fields, and name them.
pub(crate) fn strip(group: &str, kind: &str, object: &mut Value) -> Vec<String> {
    // Only in a saved object are these known not to be the author's choice.
    let is_saved = (object["metadata"]["uid"].as_str()).is_some_and(|uid| !uid.is_empty());
    let mut it = Stripper {
        object,
        dropped: Vec::new(),
    };
    let was_bound = it.has("annotations", "pv.kubernetes.io/bound-by-controller");
    let spec = |field: &str| it.object["spec"][field].clone();
    match (group, kind) {
        ("", "PersistentVolumeClaim") if was_bound => it.drop("/spec", &["volumeName"]),
        ("", "PersistentVolume") if was_bound => it.drop("/spec", &["claimRef"]),
        ("batch", "Job") if spec("manualSelector") != true => {
            let labels = &spec("selector")["matchLabels"];
            if JOB_LABELS.iter().any(|key| !labels[key].is_null()) {
                it.drop("/spec", &["selector"]);
                it.drop("/metadata/labels", &JOB_LABELS);
                it.drop("/spec/template/metadata/labels", &JOB_LABELS);
            }
        }
        _ if !is_saved => {}
        ("", "Service") => {
            if spec("clusterIP") != "None" {
                it.drop("/spec", &["clusterIP", "clusterIPs"]);
            }
            it.drop("/spec", &["healthCheckNodePort"]);
        }
        ("", "Namespace") => it.drop(
            "/metadata/annotations",
            &[
                "openshift.io/sa.scc.mcs",
                "openshift.io/sa.scc.supplemental-groups",
                "openshift.io/sa.scc.uid-range",
            ],
        ),
        ("", "Secret") if it.object["type"] == "kubernetes.io/service-account-token" => {
            it.drop("/data", &["ca.crt", "namespace", "service-ca.crt", "token"]);
        }
        ("", "ConfigMap") => {
            if it.has("annotations", "service.beta.openshift.io/inject-cabundle") {
                it.drop("/data", &["service-ca.crt"]);
            }
            if it.has("labels", "config.openshift.io/inject-trusted-cabundle") {
                it.drop("/data", &["ca-bundle.crt"]);
            }
        }
        _ => {}
    }
    if is_saved {
        // An owner of another cluster is absent here, so the garbage collector would delete the object.
        it.drop("/metadata", &["ownerReferences", "resourceVersion", "uid"]);
    }
    it.drop("/metadata/annotations", &ANNOTATIONS);
    it.dropped
}
