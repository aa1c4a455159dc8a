//! What the machine-config operator hands to its controller.

use std::collections::BTreeMap;

use k8s_openapi::ByteString;

use crate::{
    Condition, Dns, Infrastructure, ObjectReference, ProxyStatus,
    wire::{object, record},
};

object! {
    /// The cluster's settings, from which the machine-config controller fills its templates.
    ControllerConfig("machineconfiguration.openshift.io", "ControllerConfig", "controllerconfigs")
    spec: ControllerConfigSpec, status: ControllerConfigStatus
}

record! {
    /// The spec of a [`ControllerConfig`].
    ControllerConfigSpec
    required {
        /// The address of the cluster's DNS service.
        #[serde(rename = "clusterDNSIP")]
        cluster_dns_ip: String,
        /// `IPv4`, `IPv6`, `DualStack` or `DualStackIPv6Primary`.
        ip_families: String,
        /// A network migration that is under way.
        network: Option<NetworkInfo>,
        /// The cluster's whole Infrastructure object.
        infra: Option<Infrastructure>,
        /// The cluster's whole DNS object.
        dns: Option<Dns>,
        /// The proxy in effect.
        proxy: Option<ProxyStatus>,
        /// The cloud provider's configuration file.
        cloud_provider_config: String,
        /// The cloud provider's CA bundle.
        #[serde(rename = "cloudProviderCAData")]
        cloud_provider_ca_data: Option<ByteString>,
        /// The CA of the machine-config server.
        #[serde(rename = "rootCAData")]
        root_ca_data: ByteString,
        /// The CA by which a kubelet trusts the API server.
        #[serde(rename = "kubeAPIServerServingCAData")]
        kube_api_server_serving_ca_data: ByteString,
        /// Further CAs for the nodes' trust store.
        additional_trust_bundle: Option<ByteString>,
        /// The pull spec of the operating system.
        #[serde(rename = "baseOSContainerImage")]
        base_os_container_image: String,
        /// The pull spec of the release.
        release_image: String,
        /// Pull specs that the templates use, by key.
        images: BTreeMap<String, String>,
    }
    optional {
        /// The network plug-in.
        network_type: String,
        /// The platform, in lower case.
        platform: String,
        /// The domain of etcd's SRV records.
        etcd_discovery_domain: String,
        /// The CAs of the cluster's own image registry.
        image_registry_bundle_data: Vec<ImageRegistryBundle>,
        /// The CAs of registries that the administrator trusts.
        image_registry_bundle_user_data: Vec<ImageRegistryBundle>,
        /// The Secret with which nodes pull images.
        pull_secret: Option<ObjectReference>,
        /// Credentials for the cluster's own image registry.
        internal_registry_pull_secret: Option<ByteString>,
        /// The pull spec of the operating system, in the older format.
        #[serde(rename = "osImageURL")]
        os_image_url: String,
        /// The pull spec of the operating system's extensions.
        #[serde(rename = "baseOSExtensionsContainerImage")]
        base_os_extensions_container_image: String,
    }
}

record! {
    /// The network settings that nodes must follow.
    NetworkInfo
    required {
        /// A copy of the Network's `status.migration.mtu`.
        mtu_migration: Option<serde_json::Value>,
    }
}

record! {
    /// The CA bundle of one image registry.
    ImageRegistryBundle
    required {
        /// The file's name, which is the registry's host.
        file: String,
        /// The bundle.
        data: ByteString,
    }
}

record! {
    /// The status of a [`ControllerConfig`].
    ControllerConfigStatus
    optional {
        /// The generation of the spec that this status answers.
        observed_generation: i64,
        /// TemplateControllerRunning, TemplateControllerCompleted and TemplateControllerFailing.
        conditions: Vec<Condition>,
    }
}

impl ControllerConfigStatus {
    /// The condition of the given type.
    pub fn condition(&self, type_: &str) -> Option<&Condition> {
        self.conditions.iter().find(|c| c.type_ == type_)
    }
}
