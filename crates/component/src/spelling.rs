//! Finds misspelt kinds. RBAC rules are derived from the kind, so a wrong one must be caught first.

use plimsoll_manifest::{DefinedKind, Errors, Manifest, typed::closest};

/// Groups that only Kubernetes adds to, and their kinds.
const BUILT_IN: [(&str, &str); 9] = [
    (
        "",
        "Binding ConfigMap Endpoints Event LimitRange Namespace Node PersistentVolume PersistentVolumeClaim Pod \
         PodTemplate ReplicationController ResourceQuota Secret Service ServiceAccount",
    ),
    ("apiextensions.k8s.io", "CustomResourceDefinition"),
    (
        "apps",
        "ControllerRevision DaemonSet Deployment ReplicaSet StatefulSet",
    ),
    ("autoscaling", "HorizontalPodAutoscaler"),
    ("batch", "CronJob Job"),
    (
        "networking.k8s.io",
        "IPAddress Ingress IngressClass NetworkPolicy ServiceCIDR",
    ),
    ("policy", "PodDisruptionBudget"),
    (
        "rbac.authorization.k8s.io",
        "ClusterRole ClusterRoleBinding Role RoleBinding",
    ),
    ("scheduling.k8s.io", "PriorityClass"),
];

pub(crate) fn check_kinds(manifests: &[&Manifest], errors: &mut Errors) {
    let defined = Vec::from_iter(manifests.iter().filter_map(|crd| crd.defined_kind()));
    for manifest in manifests {
        let id = manifest.id();
        if let Some(cause) = mistake(id.group(), id.kind(), &defined) {
            errors.push(manifest.origin().error(cause));
        }
    }
}

/// A kind that is only unknown is accepted, since it may be newer than this program.
fn mistake(group: &str, kind: &str, defined: &[&DefinedKind]) -> Option<String> {
    let built_in = (BUILT_IN.iter().filter(|(name, _)| *name == group))
        .flat_map(|(_, kinds)| kinds.split(' '));
    let custom = (defined.iter().filter(|crd| crd.group() == group)).map(|crd| crd.kind());
    if (built_in.clone().chain(custom.clone())).any(|known| known == kind) {
        return None;
    }
    let is_variant = |known: &&str| {
        let stems = [Some(kind), kind.strip_suffix('s'), kind.strip_suffix("es")];
        (stems.iter().flatten()).any(|stem| stem.eq_ignore_ascii_case(known))
    };
    let near = (built_in.clone()).filter(|known| known.len().abs_diff(kind.len()) <= 2);
    let meant = closest(kind, near).or_else(|| custom.clone().find(is_variant));
    let right_group =
        (BUILT_IN.iter()).find(|(_, kinds)| kinds.split(' ').any(|known| known == kind));
    let is_name = kind.starts_with(|c: char| c.is_ascii_alphabetic())
        && !kind.ends_with('-')
        && kind.chars().all(|c| c.is_ascii_alphanumeric() || c == '-');
    match (meant, right_group) {
        (_, Some((right_group, _))) if built_in.count() > 0 => Some(match *right_group {
            "" => format!("a {kind} has the apiVersion v1, with no group"),
            right_group => {
                format!("a {kind} is in the API group {right_group}; correct its apiVersion")
            }
        }),
        (Some(meant), _) => Some(format!("{kind:?} is not a kind; did you mean {meant}?")),
        _ if is_name => None,
        _ => Some(format!(
            "{kind:?} is not a kind, which has only letters, digits and inner hyphens"
        )),
    }
}
