//! The flags of `bootstrap`, which are those that OpenShift's installer gives upstream's program.

use std::path::PathBuf;

use clap::builder::NonEmptyStringValueParser;

// The installer gives an empty value for what it does not have, so optional files are text.
#[derive(Debug, clap::Args)]
#[group(skip)]
pub(crate) struct Args {
    /// The folder to write to
    #[arg(long, value_name = "DIR")]
    pub(super) dest_dir: PathBuf,
    /// The release's pull spec
    #[arg(long, value_name = "PULL_SPEC")]
    pub(super) release_image: String,
    /// The Infrastructure
    #[arg(
        long,
        value_name = "FILE",
        default_value = "/assets/manifests/cluster-infrastructure-02-config.yml"
    )]
    pub(super) infra_config_file: PathBuf,
    /// The Network
    #[arg(
        long,
        value_name = "FILE",
        default_value = "/assets/manifests/cluster-network-02-config.yml"
    )]
    pub(super) network_config_file: PathBuf,
    /// The Proxy
    #[arg(
        long,
        value_name = "FILE",
        default_value = "/assets/manifests/cluster-proxy-01-config.yaml"
    )]
    pub(super) proxy_config_file: PathBuf,
    /// The DNS
    #[arg(
        long,
        value_name = "FILE",
        default_value = "/assets/manifests/cluster-dns-02-config.yml"
    )]
    pub(super) dns_config_file: PathBuf,
    /// The pull secret's manifest
    #[arg(
        long,
        value_name = "FILE",
        default_value = "/assets/manifests/pull.json"
    )]
    pub(super) pull_secret: PathBuf,
    /// The machine-config server's CA
    #[arg(
        long,
        value_name = "FILE",
        default_value = "/etc/ssl/kubernetes/ca.crt"
    )]
    pub(super) root_ca: PathBuf,
    /// A ConfigMap of further CAs, which may be absent
    #[arg(
        long,
        value_name = "FILE",
        default_value = "/assets/manifests/user-ca-bundle-config.yaml"
    )]
    pub(super) additional_trust_bundle_config_file: String,
    /// The CA of the API server's client certificates, which may be absent
    #[arg(
        long,
        value_name = "FILE",
        default_value = "",
        hide_default_value = true
    )]
    pub(super) kube_ca: String,
    /// The cloud's CA, which may be absent
    #[arg(
        long,
        value_name = "FILE",
        default_value = "",
        hide_default_value = true
    )]
    pub(super) cloud_provider_ca_file: String,
    /// A ConfigMap with the cloud configuration, if the Infrastructure names one
    #[arg(
        long,
        value_name = "FILE",
        default_value = "",
        hide_default_value = true
    )]
    pub(super) cloud_config_file: String,
    /// The release's ImageStream, whose tags outrank the flags for images
    #[arg(
        long,
        value_name = "FILE",
        default_value = "",
        hide_default_value = true
    )]
    pub(super) image_references: String,
    /// The image of the controller, daemon and server
    #[arg(
        long,
        value_name = "PULL_SPEC",
        default_value = "",
        hide_default_value = true
    )]
    pub(super) machine_config_operator_image: String,
    /// The image of a pod's pause container
    #[arg(
        long,
        value_name = "PULL_SPEC",
        default_value = "",
        hide_default_value = true
    )]
    pub(super) infra_image: String,
    /// The image of keepalived
    #[arg(
        long,
        value_name = "PULL_SPEC",
        default_value = "",
        hide_default_value = true
    )]
    pub(super) keepalived_image: String,
    /// The image of CoreDNS
    #[arg(
        long,
        value_name = "PULL_SPEC",
        default_value = "",
        hide_default_value = true
    )]
    pub(super) coredns_image: String,
    /// The image of HAProxy
    #[arg(
        long,
        value_name = "PULL_SPEC",
        default_value = "",
        hide_default_value = true
    )]
    pub(super) haproxy_image: String,
    /// The image of baremetal-runtimecfg
    #[arg(
        long,
        value_name = "PULL_SPEC",
        default_value = "",
        hide_default_value = true
    )]
    pub(super) baremetal_runtimecfg_image: String,
    /// The image of kube-rbac-proxy
    #[arg(
        long,
        value_name = "PULL_SPEC",
        default_value = "",
        hide_default_value = true
    )]
    pub(super) kube_rbac_proxy_image: String,
    /// The image of the image registry
    #[arg(
        long,
        value_name = "PULL_SPEC",
        default_value = "",
        hide_default_value = true
    )]
    pub(super) docker_registry_image: String,
    /// The image of the operating system
    #[arg(
        long,
        value_name = "PULL_SPEC",
        default_value = "",
        hide_default_value = true
    )]
    pub(super) baseos_image: String,
    /// The image of the operating system's extensions
    #[arg(
        long,
        value_name = "PULL_SPEC",
        default_value = "",
        hide_default_value = true
    )]
    pub(super) baseos_extensions_image: String,
    /// The controller's own build version [default: what --controller-program prints]
    #[arg(long, value_name = "VERSION", value_parser = NonEmptyStringValueParser::new())]
    pub(super) controller_version: Option<String>,
    /// Upstream's controller, which is asked for its version
    #[arg(
        long,
        value_name = "FILE",
        default_value = "/usr/bin/machine-config-controller"
    )]
    pub(super) controller_program: PathBuf,
    /// Accepted and ignored, since upstream's output does not depend on them either
    #[arg(long = "config-file", aliases = ["oauth-proxy-image", "machine-config-oscontent-image"], hide = true)]
    _unused: Vec<String>,
}
