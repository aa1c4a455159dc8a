//! A kind's plural and scope, without a server to ask.

use std::collections::HashMap;

use kube::core::{ApiResource, GroupVersionKind};
use plimsoll_apply::is_custom;
use plimsoll_manifest::{DefinedKind, Manifest, ObjectId};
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
    let is_namespaced = |manifest: &Manifest| kinds.find(manifest.id()).is_namespaced;
    manifests.iter().map(is_namespaced).collect()
}

#[derive(Clone)]
struct KindInfo {
    plural: String,
    is_namespaced: bool,
}

/// The custom kinds that are known, by group and kind.
pub(crate) struct Kinds(HashMap<(String, String), KindInfo>);

impl Kinds {
    /// Learn from the CRDs among these manifests.
    pub(crate) fn new(manifests: &[Manifest]) -> Self {
        let entry = |defined: &DefinedKind| {
            let info = KindInfo {
                plural: defined.plural().to_owned(),
                is_namespaced: defined.is_namespaced(),
            };
            (
                (defined.group().to_owned(), defined.kind().to_owned()),
                info,
            )
        };
        let defined = manifests.iter().filter_map(Manifest::defined_kind);
        Self(defined.map(entry).collect())
    }

    /// Asks the server about an object's kind, unless it is built in or its CRD is known. Returns
    /// false if the server does not serve it.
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
        let info = KindInfo {
            plural: served.resource().plural().to_owned(),
            is_namespaced: served.is_namespaced(),
        };
        self.0.insert(key, info);
        Ok(true)
    }

    /// The plural, and the namespace of the role that grants access to the object; empty for a
    /// ClusterRole.
    pub(crate) fn locate<'a>(&self, id: &'a ObjectId, default: &'a str) -> (String, &'a str) {
        let info = self.find(id);
        let scope = match id.namespace() {
            _ if !info.is_namespaced => "",
            "" => default,
            namespace => namespace,
        };
        (info.plural, scope)
    }

    /// An unknown kind whose manifest has no namespace counts as cluster-scoped, since cluster-wide
    /// permissions work in either case.
    fn find(&self, id: &ObjectId) -> KindInfo {
        let (group, kind) = (id.group(), id.kind());
        self.0
            .get(&(group.to_owned(), kind.to_owned()))
            .cloned()
            .unwrap_or_else(|| {
                let built_in = !group.contains('.')
                    || group.ends_with(".k8s.io") && group.matches('.').count() == 2
                    || group == "rbac.authorization.k8s.io"
                    || group == "flowcontrol.apiserver.k8s.io";
                let is_namespaced = if built_in {
                    !CLUSTER_SCOPED.contains(&kind)
                } else {
                    !id.namespace().is_empty()
                };
                let plural = match kind {
                    "SecurityContextConstraints" => kind.to_lowercase(),
                    _ => ApiResource::from_gvk(&GroupVersionKind::gvk(group, "v1", kind)).plural,
                };
                KindInfo {
                    plural,
                    is_namespaced,
                }
            })
    }
}
