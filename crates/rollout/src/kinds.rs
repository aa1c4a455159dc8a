//! A kind's plural and scope, without a server to ask.

use std::collections::HashMap;

use kube::core::{ApiResource, GroupVersionKind};
use plimsoll_manifest::{Manifest, ObjectId};

/// The kinds of Kubernetes itself that belong to no namespace.
const CLUSTER_SCOPED: &[&str] = &[
    "APIService",
    "CSIDriver",
    "CSINode",
    "CertificateSigningRequest",
    "ClusterRole",
    "ClusterRoleBinding",
    "ClusterTrustBundle",
    "CustomResourceDefinition",
    "DeviceClass",
    "FlowSchema",
    "IPAddress",
    "IngressClass",
    "MutatingAdmissionPolicy",
    "MutatingAdmissionPolicyBinding",
    "MutatingWebhookConfiguration",
    "Namespace",
    "Node",
    "PersistentVolume",
    "PriorityClass",
    "PriorityLevelConfiguration",
    "ResourceSlice",
    "RuntimeClass",
    "ServiceCIDR",
    "StorageClass",
    "StorageVersionMigration",
    "ValidatingAdmissionPolicy",
    "ValidatingAdmissionPolicyBinding",
    "ValidatingWebhookConfiguration",
    "VolumeAttachment",
    "VolumeAttributesClass",
];

/// For each manifest, whether its kind is namespaced, as far as can be told without a cluster.
pub fn are_namespaced(manifests: &[Manifest]) -> Vec<bool> {
    let kinds = Kinds::new(manifests);
    Vec::from_iter((manifests.iter()).map(|manifest| kinds.find(manifest.id()).1))
}

/// By group and kind, the plural and whether it is namespaced.
pub(crate) struct Kinds(HashMap<(String, String), (String, bool)>);

impl Kinds {
    /// Learn from the CRDs among these manifests.
    pub(crate) fn new(manifests: &[Manifest]) -> Self {
        let crds = manifests.iter().filter(|manifest| {
            manifest
                .id()
                .is("apiextensions.k8s.io", "CustomResourceDefinition")
        });
        let describe = |crd: &Manifest| {
            let spec = crd.to_value()["spec"].take();
            let text = |value: &serde_json::Value| value.as_str().unwrap_or_default().to_owned();
            (
                (text(&spec["group"]), text(&spec["names"]["kind"])),
                (text(&spec["names"]["plural"]), spec["scope"] != "Cluster"),
            )
        };
        Self(crds.map(describe).collect())
    }

    /// A stranger's kind with no namespace counts as cluster-scoped: those rights serve in either case.
    pub(crate) fn find(&self, id: &ObjectId) -> (String, bool) {
        let (group, kind) = (id.group(), id.kind());
        self.0
            .get(&(group.to_owned(), kind.to_owned()))
            .cloned()
            .unwrap_or_else(|| {
                let built_in = !group.contains('.')
                    || group.ends_with(".k8s.io") && group.matches('.').count() == 2
                    || group == "rbac.authorization.k8s.io"
                    || group == "flowcontrol.apiserver.k8s.io";
                let namespaced = if built_in {
                    !CLUSTER_SCOPED.contains(&kind)
                } else {
                    !id.namespace().is_empty()
                };
                let plural = match kind {
                    "SecurityContextConstraints" => kind.to_lowercase(),
                    _ => ApiResource::from_gvk(&GroupVersionKind::gvk(group, "v1", kind)).plural,
                };
                (plural, namespaced)
            })
    }
}
