//! Cluster-wide settings. A cluster has one object of each kind, named `cluster`.

use crate::{
    Extra,
    wire::{object, record},
};

object! {
    /// The platform that the cluster runs on.
    Infrastructure("config.openshift.io", "Infrastructure", "infrastructures")
    spec: Extra, status: InfrastructureStatus
}

record! {
    /// The status of an [`Infrastructure`].
    InfrastructureStatus
    optional {
        /// The platform's name, where `platform_status` predates the cluster.
        platform: String,
        /// The platform and its details.
        platform_status: Option<PlatformStatus>,
        /// The domain of etcd's SRV records.
        etcd_discovery_domain: String,
        /// The URL at which nodes reach the API server.
        #[serde(rename = "apiServerInternalURI")]
        api_server_internal_uri: String,
        /// `HighlyAvailable`, `SingleReplica`, `External` or another.
        control_plane_topology: String,
    }
}

record! {
    /// A platform. Its details are in `extra`.
    PlatformStatus
    optional {
        /// `AWS`, `BareMetal`, `None` or another.
        #[serde(rename = "type")]
        type_: String,
    }
}

object! {
    /// The cluster's address ranges and network plug-in.
    Network("config.openshift.io", "Network", "networks")
    spec: NetworkSpec, status: NetworkStatus
}

record! {
    /// The spec of a [`Network`].
    NetworkSpec
    optional {
        /// The address ranges of Services, the primary family first.
        service_network: Vec<String>,
        /// The plug-in to deploy.
        network_type: String,
    }
}

record! {
    /// The status of a [`Network`].
    NetworkStatus
    optional {
        /// The plug-in that is deployed.
        network_type: String,
        /// A migration that is under way.
        migration: Option<NetworkMigration>,
    }
}

record! {
    /// A change of network plug-in or MTU.
    NetworkMigration
    optional {
        /// The plug-in being moved to.
        network_type: String,
        /// The old and new MTUs.
        mtu: Option<serde_json::Value>,
    }
}

object! {
    /// The cluster's DNS zones. Plimsoll only passes it on.
    Dns("config.openshift.io", "DNS", "dnses")
    spec: Extra, status: Extra
}

object! {
    /// The proxy through which the cluster reaches the outside.
    Proxy("config.openshift.io", "Proxy", "proxies")
    spec: ProxySpec, status: ProxyStatus
}

record! {
    /// The spec of a [`Proxy`].
    ProxySpec
    optional {
        /// The CAs by which to trust the proxy.
        #[serde(rename = "trustedCA")]
        trusted_ca: ConfigMapName,
    }
}

record! {
    /// The proxy settings in effect.
    ProxyStatus
    optional {
        /// The proxy for HTTP.
        http_proxy: String,
        /// The proxy for HTTPS.
        https_proxy: String,
        /// Hosts and ranges to reach directly, joined by commas.
        no_proxy: String,
    }
}

impl ProxyStatus {
    /// Whether none of the three settings is set.
    pub fn is_empty(&self) -> bool {
        self.http_proxy.is_empty() && self.https_proxy.is_empty() && self.no_proxy.is_empty()
    }
}

record! {
    /// Names a ConfigMap in `openshift-config`.
    ConfigMapName
    required {
        /// Its name; empty for none.
        name: String,
    }
}

object! {
    /// Settings shared by the cluster's API servers.
    ApiServer("config.openshift.io", "APIServer", "apiservers")
    spec: ApiServerSpec, status: Extra
}

record! {
    /// The spec of an [`ApiServer`].
    ApiServerSpec
    optional {
        /// The TLS settings of every server; `Intermediate` if unset.
        tls_security_profile: Option<TlsSecurityProfile>,
    }
}

record! {
    /// A named or custom set of TLS settings.
    TlsSecurityProfile
    optional {
        /// `Old`, `Intermediate`, `Modern` or `Custom`.
        #[serde(rename = "type")]
        type_: String,
        /// The settings, when the type is `Custom`.
        custom: Option<TlsProfile>,
    }
}

record! {
    /// TLS settings.
    TlsProfile
    optional {
        /// Cipher suites, by their OpenSSL names.
        ciphers: Vec<String>,
        /// The oldest protocol to accept, such as `VersionTLS12`.
        #[serde(rename = "minTLSVersion")]
        min_tls_version: String,
    }
}

object! {
    /// The cluster's policy on image registries.
    Image("config.openshift.io", "Image", "images")
    spec: ImageSpec, status: Extra
}

record! {
    /// The spec of an [`Image`].
    ImageSpec
    optional {
        /// Further CAs by which to trust registries, keyed by host.
        #[serde(rename = "additionalTrustedCA")]
        additional_trusted_ca: ConfigMapName,
    }
}

object! {
    /// Mirrors from which to pull images that are named by digest. A cluster may have many.
    ImageDigestMirrorSet("config.openshift.io", "ImageDigestMirrorSet", "imagedigestmirrorsets")
    spec: ImageDigestMirrorSetSpec, status: Extra
}

record! {
    /// The spec of an [`ImageDigestMirrorSet`].
    ImageDigestMirrorSetSpec
    optional {
        /// The mirrors of each source.
        image_digest_mirrors: Vec<ImageDigestMirrors>,
    }
}

record! {
    /// The mirrors of one registry or repository.
    ImageDigestMirrors
    required {
        /// The registry or repository that is mirrored.
        source: String,
    }
    optional {
        /// Where to try first, in order.
        mirrors: Vec<String>,
        /// `NeverContactSource`, or else the source is tried last.
        mirror_source_policy: String,
    }
}
