//! A snapshot of everything in the cluster that the ControllerConfig is computed from.

use std::{fmt, sync::Arc};

use base64::{Engine, prelude::BASE64_STANDARD};
use k8s_openapi::api::core::v1::{ConfigMap, Secret};
use plimsoll_api::{ApiServer, ControllerConfig, Dns, Image, Infrastructure, Network, Proxy};
use serde_json::Value;

use crate::names::NAMESPACE;

/// Where administrators keep ConfigMaps, under names of their own choice.
pub(crate) const USER_NAMESPACE: &str = "openshift-config";
pub(crate) const MANAGED: &str = "openshift-config-managed";

/// A ConfigMap's namespace and name.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct ConfigMapName<'a>(pub(crate) &'a str, pub(crate) &'a str);

pub(super) const OS_IMAGES: ConfigMapName = ConfigMapName(NAMESPACE, "machine-config-osimageurl");
pub(super) const SERVER_CA: ConfigMapName = ConfigMapName(NAMESPACE, "machine-config-server-ca");
pub(super) const ROOT_CA: ConfigMapName = ConfigMapName("kube-system", "root-ca");
/// The installer writes it once the bootstrap machine has done its work.
pub(super) const BOOTSTRAP: ConfigMapName = ConfigMapName("kube-system", "bootstrap");
pub(super) const CLIENT_CA: ConfigMapName = ConfigMapName(MANAGED, "kube-apiserver-client-ca");
pub(super) const CLOUD: ConfigMapName = ConfigMapName(MANAGED, "kube-cloud-config");
pub(super) const REGISTRY_CA: ConfigMapName = ConfigMapName(MANAGED, "image-registry-ca");
pub(super) const KUBELET_SIGNER: ConfigMapName = ConfigMapName(
    "openshift-kube-apiserver-operator",
    "kube-apiserver-to-kubelet-client-ca",
);
/// What the API server's certificates are signed by, and the copy of it from which nodes make their kubeconfig.
pub(crate) const API_SERVER_CA: ConfigMapName = ConfigMapName(MANAGED, "kube-apiserver-server-ca");
pub(crate) const KUBECONFIG_DATA: ConfigMapName = ConfigMapName(NAMESPACE, "kubeconfig-data");
pub(crate) const INITIAL_CA: ConfigMapName =
    ConfigMapName(USER_NAMESPACE, "initial-kube-apiserver-server-ca");
pub(super) const USER_CA: ConfigMapName = ConfigMapName(USER_NAMESPACE, "user-ca-bundle");

/// The key of a bundle of certificates.
pub(crate) const BUNDLE: &str = "ca-bundle.crt";

/// The ConfigMaps in [`Sources`]. An empty name means all.
pub(crate) const CONFIG_MAPS: [ConfigMapName; 9] = [
    ConfigMapName(USER_NAMESPACE, ""),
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

impl fmt::Display for ConfigMapName<'_> {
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
    pub(crate) api_server: Option<Arc<ApiServer>>,
    /// The MachineConfiguration.
    pub(crate) configuration: Option<Arc<Value>>,
    /// What nodes have been given so far.
    pub(crate) previous: Option<Arc<ControllerConfig>>,
    /// Whether the OS images come from the OSImageStream.
    pub(crate) os_streams: bool,
    /// The release that the cluster is moving to, or is at.
    pub(crate) release: Release,
    pub(crate) config_maps: Vec<Arc<ConfigMap>>,
    pub(crate) puller_secrets: Vec<Arc<Secret>>,
    pub(crate) pull_secret: Option<Arc<Secret>>,
}

/// ClusterVersion's `status.desired`.
#[derive(Clone, Debug, Default, PartialEq, Eq, serde::Deserialize)]
#[serde(default)]
pub(crate) struct Release {
    pub(crate) version: String,
    pub(crate) image: String,
}

impl Sources {
    pub(super) fn config_map(
        &self,
        ConfigMapName(namespace, name): ConfigMapName,
    ) -> Option<&ConfigMap> {
        self.config_maps
            .iter()
            .map(AsRef::as_ref)
            .find(|ConfigMap { metadata, .. }| {
                metadata.namespace.as_deref() == Some(namespace)
                    && metadata.name.as_deref() == Some(name)
            })
    }

    /// A key's text, unchanged.
    pub(super) fn text(&self, place: ConfigMapName, key: &str) -> Option<&str> {
        Some(self.config_map(place)?.data.as_ref()?.get(key)?)
    }

    /// The certificates under a key, unless it is absent or blank.
    pub(super) fn bundle(&self, place: ConfigMapName, key: &str) -> Option<Vec<u8>> {
        bundle(self.config_map(place)?, key)
    }

    pub(super) fn required(&self, place: ConfigMapName, key: &str) -> Result<Vec<u8>, String> {
        self.bundle(place, key)
            .ok_or_else(|| self.lacks(place, key))
    }

    pub(super) fn lacks(&self, place: ConfigMapName, key: &str) -> String {
        match self.config_map(place) {
            Some(_) => format!("{place} has no {key}"),
            None => format!("{place} is missing"),
        }
    }
}

/// Every key of a ConfigMap of certificates. Text that is valid base64 is decoded, which PEM never is.
pub(super) fn bundles(map: &ConfigMap) -> impl Iterator<Item = (&str, Vec<u8>)> {
    let text = map.data.iter().flatten().map(|(key, text)| {
        let decoded = BASE64_STANDARD.decode(text.replace(['\r', '\n'], ""));
        (
            key.as_str(),
            decoded.unwrap_or_else(|_| text.clone().into_bytes()),
        )
    });
    let binary = map.binary_data.iter().flatten();
    text.chain(binary.map(|(key, bytes)| (key.as_str(), bytes.0.clone())))
}

/// The certificates under a key, unless it is absent or blank.
pub(crate) fn bundle(map: &ConfigMap, key: &str) -> Option<Vec<u8>> {
    let found = bundles(map).find(|(name, value)| *name == key && !value.trim_ascii().is_empty());
    found.map(|(_, value)| value)
}
