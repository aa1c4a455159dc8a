//! A snapshot of everything in the cluster that the ControllerConfig is computed from.

use std::{fmt, sync::Arc};

use k8s_openapi::api::core::v1::{ConfigMap, Secret};
use plimsoll_api::{Dns, Image, Infrastructure, Network, Proxy};

use crate::names::NAMESPACE;

/// Where administrators keep ConfigMaps, under names of their own choice.
pub(crate) const USER_NAMESPACE: &str = "openshift-config";
const MANAGED: &str = "openshift-config-managed";

/// A ConfigMap's namespace and name.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Place<'a>(pub(crate) &'a str, pub(crate) &'a str);

pub(super) const OS_IMAGES: Place = Place(NAMESPACE, "machine-config-osimageurl");
pub(super) const SERVER_CA: Place = Place(NAMESPACE, "machine-config-server-ca");
pub(super) const ROOT_CA: Place = Place("kube-system", "root-ca");
/// The installer writes it once the bootstrap machine has done its work.
pub(super) const BOOTSTRAP: Place = Place("kube-system", "bootstrap");
pub(super) const CLIENT_CA: Place = Place(MANAGED, "kube-apiserver-client-ca");
pub(super) const CLOUD: Place = Place(MANAGED, "kube-cloud-config");
pub(super) const REGISTRY_CA: Place = Place(MANAGED, "image-registry-ca");
pub(super) const KUBELET_SIGNER: Place = Place(
    "openshift-kube-apiserver-operator",
    "kube-apiserver-to-kubelet-client-ca",
);
pub(super) const INITIAL_CA: Place = Place(USER_NAMESPACE, "initial-kube-apiserver-server-ca");
pub(super) const USER_CA: Place = Place(USER_NAMESPACE, "user-ca-bundle");

/// The ConfigMaps that are read outside [`USER_NAMESPACE`].
pub(crate) const CONFIG_MAPS: [Place; 8] = [
    OS_IMAGES,
    SERVER_CA,
    ROOT_CA,
    BOOTSTRAP,
    CLIENT_CA,
    CLOUD,
    REGISTRY_CA,
    KUBELET_SIGNER,
];

/// The cluster's pull secret, in [`USER_NAMESPACE`].
pub(crate) const PULL_SECRET: &str = "pull-secret";

impl fmt::Display for Place<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "ConfigMap {}/{}", self.0, self.1)
    }
}

/// What is absent here is absent from the cluster.
#[derive(Clone, Default)]
pub(crate) struct Sources {
    pub(crate) infrastructure: Option<Arc<Infrastructure>>,
    pub(crate) network: Option<Arc<Network>>,
    pub(crate) dns: Option<Arc<Dns>>,
    pub(crate) proxy: Option<Arc<Proxy>>,
    pub(crate) image: Option<Arc<Image>>,
    /// The release that the cluster is moving to, or is at.
    pub(crate) release: Release,
    pub(crate) config_maps: Vec<Arc<ConfigMap>>,
    /// The puller's Secrets, then the cluster's. Later ones win.
    pub(crate) pull_secrets: Vec<Arc<Secret>>,
}

/// ClusterVersion's `status.desired`.
#[derive(Clone, Debug, Default, PartialEq, Eq, serde::Deserialize)]
#[serde(default)]
pub(crate) struct Release {
    pub(crate) version: String,
    pub(crate) image: String,
}

impl Sources {
    pub(super) fn config_map(&self, Place(namespace, name): Place) -> Option<&ConfigMap> {
        self.config_maps
            .iter()
            .map(AsRef::as_ref)
            .find(|ConfigMap { metadata, .. }| {
                metadata.namespace.as_deref() == Some(namespace)
                    && metadata.name.as_deref() == Some(name)
            })
    }

    /// Every key of a ConfigMap, text or binary.
    pub(super) fn entries(&self, place: Place) -> impl Iterator<Item = (&str, &[u8])> + use<'_> {
        self.config_map(place).into_iter().flat_map(|map| {
            let text = map
                .data
                .iter()
                .flatten()
                .map(|(key, text)| (key.as_str(), text.as_bytes()));
            text.chain(
                map.binary_data
                    .iter()
                    .flatten()
                    .map(|(key, bytes)| (key.as_str(), &*bytes.0)),
            )
        })
    }

    /// The value of a key, unless it is absent or blank.
    pub(super) fn value(&self, place: Place, key: &str) -> Option<&[u8]> {
        let mut entries = self.entries(place);
        entries
            .find(|(name, value)| *name == key && !value.trim_ascii().is_empty())
            .map(|(_, value)| value)
    }

    pub(super) fn text(&self, place: Place, key: &str) -> String {
        String::from_utf8_lossy(self.value(place, key).unwrap_or_default()).into_owned()
    }

    pub(super) fn required(&self, place: Place, key: &str) -> Result<&[u8], String> {
        self.value(place, key)
            .ok_or_else(|| match self.config_map(place) {
                Some(_) => format!("{place} has no {key}"),
                None => format!("{place} is missing"),
            })
    }
}
