//! A kind's plural and scope, without a server to ask.

use std::collections::HashMap;

use kube::core::{ApiResource, GroupVersionKind};
use plimsoll_apply::is_custom;
use plimsoll_manifest::{Manifest, ObjectId};
use plimsoll_runtime::{ApiError, Client, ErrorKind};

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

    /// Asks the server about an object's kind, unless it is built in or its CRD is known. It says whether the kind is
    /// now more than a guess.
    pub(crate) async fn learn(
        &mut self,
        client: &Client,
        manifest: &Manifest,
    ) -> Result<bool, ApiError> {
        let (id, version) = (manifest.id(), manifest.api_version());
        let key = (id.group().to_owned(), id.kind().to_owned());
        if !is_custom(id.group()) || self.0.contains_key(&key) {
            return Ok(true);
        }
        let served = match client.discover(version, id.kind()).await {
            Err(error) if error.kind() == ErrorKind::NoSuchKind => return Ok(false),
            served => served?,
        };
        let plural = served.resource().plural().to_owned();
        self.0.insert(key, (plural, served.is_namespaced()));
        Ok(true)
    }

    /// The plural, and the namespace in which rights on the object belong; empty for the whole cluster.
    pub(crate) fn locate<'a>(&self, id: &'a ObjectId, default: &'a str) -> (String, &'a str) {
        match self.find(id) {
            (plural, false) => (plural, ""),
            (plural, true) if id.namespace().is_empty() => (plural, default),
            (plural, true) => (plural, id.namespace()),
        }
    }

    /// A stranger's kind with no namespace counts as cluster-scoped: those rights serve in either case.
    fn find(&self, id: &ObjectId) -> (String, bool) {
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
