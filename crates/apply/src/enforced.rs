//! Which fields that someone adds to an object are drift, and which are theirs to keep.

use plimsoll_runtime::Resource;

use crate::{Settings, fieldset::FieldSet, pod_spec::pod_spec_path, schema::is_custom};

const POD: &[&str] = &[
    "containers",
    "dnsPolicy",
    "hostIPC",
    "hostNetwork",
    "hostPID",
    "hostUsers",
    "initContainers",
    "securityContext",
    "shareProcessNamespace",
    "terminationGracePeriodSeconds",
    "volumes",
];

/// The parts of an object that its manifest gives in full, so that anything more is drift.
#[derive(Clone, Copy)]
pub(crate) enum Enforced {
    /// Everything but the metadata and the status.
    Content,
    Parts {
        fields: &'static [&'static str],
        /// The path of a pod's spec, if the kind has one.
        pod: Option<&'static [&'static str]>,
    },
}

impl Enforced {
    pub(crate) fn of(resource: &Resource, settings: &Settings) -> Self {
        let fields: &[_] = match (resource.group(), resource.kind()) {
            ("apps", "Deployment") => &["spec.paused", "spec.minReadySeconds", "spec.strategy"],
            ("batch", "CronJob") => &[
                "spec.concurrencyPolicy",
                "spec.failedJobsHistoryLimit",
                "spec.jobTemplate.spec.activeDeadlineSeconds",
                "spec.jobTemplate.spec.backoffLimit",
                "spec.jobTemplate.spec.completions",
                "spec.jobTemplate.spec.parallelism",
                "spec.jobTemplate.spec.suspend",
                "spec.jobTemplate.spec.ttlSecondsAfterFinished",
                "spec.startingDeadlineSeconds",
                "spec.successfulJobsHistoryLimit",
                "spec.suspend",
                "spec.timeZone",
            ],
            ("", "Service") => &["spec.ports", "spec.selector", "spec.type"],
            ("", "ServiceAccount") => &["automountServiceAccountToken"],
            // Their whole content allows or limits something.
            ("", "LimitRange" | "ResourceQuota")
            | ("networking.k8s.io", "NetworkPolicy")
            | ("policy", "PodDisruptionBudget")
            | ("security.openshift.io", "SecurityContextConstraints")
            | (
                "admissionregistration.k8s.io"
                | "flowcontrol.apiserver.k8s.io"
                | "rbac.authorization.k8s.io"
                | "scheduling.k8s.io",
                _,
            ) => return Self::Content,
            // Their controllers add tags and namespaces to the spec.
            ("image.openshift.io", "ImageStream") | ("operators.coreos.com", "OperatorGroup") => {
                &[]
            }
            ("apiextensions.k8s.io" | "apiregistration.k8s.io", _) if settings.extensions => {
                return Self::Content;
            }
            (group, _) if settings.extensions && is_custom(group) => return Self::Content,
            _ => &[],
        };
        // A Job's pod cannot be edited.
        let pod = pod_spec_path(resource.group(), resource.kind());
        let pod = pod.filter(|_| resource.kind() != "Job");
        Self::Parts { fields, pod }
    }

    pub(crate) fn is_empty(self) -> bool {
        matches!(
            self,
            Self::Parts {
                fields: [],
                pod: None
            }
        )
    }

    pub(crate) fn covers(self, path: &[String]) -> bool {
        let names = || path.iter().map(|key| key.strip_prefix("f:").unwrap_or(key));
        let Self::Parts { fields, pod } = self else {
            return !matches!(names().next(), None | Some("metadata" | "status"));
        };
        let is_in_field = |field: &&str| {
            let mut names = names();
            field.split('.').all(|name| names.next() == Some(name))
        };
        let is_in_pod = |pod: &[&str]| {
            let mut names = names();
            pod.iter().all(|name| names.next() == Some(name))
                && names.next().is_some_and(|name| POD.contains(&name))
        };
        fields.iter().any(is_in_field) || pod.is_some_and(is_in_pod)
    }
}

/// What controllers and people maintain, even where a predecessor happened to write it last. `all` holds every
/// manager's fields.
pub(crate) fn is_left_to_others(
    resource: &Resource,
    ours: &FieldSet,
    all: &FieldSet,
    path: &[String],
) -> bool {
    let keys = Vec::from_iter(path.iter().map(String::as_str));
    match (resource.kind(), keys.as_slice()) {
        (_, ["f:status", ..] | [.., "f:caBundle" | "f:nodePort"]) => !ours.contains(path),
        ("ServiceAccount", ["f:secrets", ..]) => true,
        ("ClusterRole", ["f:rules", ..]) => all.touches(&["f:aggregationRule".to_owned()]),
        // A webhook that is shipped without rules registers the rest of itself.
        (_, ["f:webhooks", _, _, ..]) => {
            let rules = [path[0].clone(), path[1].clone(), "f:rules".to_owned()];
            ours.touches(&path[..2]) && !ours.touches(&rules) && !ours.contains(path)
        }
        _ => false,
    }
}
