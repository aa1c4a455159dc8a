//! The listener's flags.

use std::path::PathBuf;

/// The common name in the client certificate of OpenShift's Prometheus.
pub const PROMETHEUS_CLIENT: &str = "system:serviceaccount:openshift-monitoring:prometheus-k8s";

/// Where and how to serve health and metrics.
#[derive(Clone, Debug, Default, clap::Args)]
#[command(next_help_heading = "Health and metrics")]
pub struct ServeArgs {
    /// Serve /healthz, /readyz and /metrics on this address; empty for no listener
    #[arg(long, value_name = "HOST:PORT")]
    listen: Option<String>,

    /// Write the listener's address to this file, for `plimsoll probe`; with port 0, any free port is taken
    #[arg(long, value_name = "FILE")]
    pub(super) address_file: Option<PathBuf>,

    /// Serve HTTPS with this PEM certificate chain, which is reread when it changes
    #[arg(long, value_name = "FILE", requires = "serving_key_file")]
    pub(super) serving_cert_file: Option<PathBuf>,

    /// The PEM key of that certificate
    #[arg(long, value_name = "FILE", requires = "serving_cert_file")]
    pub(super) serving_key_file: Option<PathBuf>,

    /// The oldest TLS version to accept; nothing older than 1.2 is ever spoken
    #[arg(long, value_name = "VERSION", value_parser = ["VersionTLS10", "VersionTLS11", "VersionTLS12", "VersionTLS13"])]
    pub(super) tls_min_version: Option<String>,

    /// The TLS 1.2 cipher suites to accept, by their IANA names
    #[arg(long, value_name = "NAMES", value_delimiter = ',')]
    pub(super) tls_cipher_suites: Vec<String>,

    /// Serve /metrics only to a client certificate with this common name; empty for anyone
    #[arg(long, value_name = "NAME")]
    metrics_client_name: Option<String>,

    /// The CAs of that certificate [default: those of ConfigMap kube-system/extension-apiserver-authentication]
    #[arg(long, value_name = "FILE")]
    pub(super) client_ca_file: Option<PathBuf>,
}

impl ServeArgs {
    /// Listen here unless `--listen` was given.
    pub fn default_listen(&mut self, address: &str) {
        self.listen.get_or_insert_with(|| address.to_owned());
    }

    /// Serve metrics only to this client unless `--metrics-client-name` was given.
    pub fn default_metrics_client(&mut self, common_name: &str) {
        self.metrics_client_name
            .get_or_insert_with(|| common_name.to_owned());
    }

    /// The address to listen on, if any.
    pub fn address(&self) -> Option<String> {
        let address = self
            .listen
            .as_deref()
            .filter(|address| !address.is_empty())?;
        Some(if address.starts_with(':') {
            format!("0.0.0.0{address}")
        } else {
            address.to_owned()
        })
    }

    /// Whether a certificate and key were given.
    pub fn has_certificate(&self) -> bool {
        self.serving_cert_file.is_some() && self.serving_key_file.is_some()
    }

    /// Whether an empty `--metrics-client-name` explicitly opened the metrics to anyone.
    pub fn is_open(&self) -> bool {
        self.metrics_client_name.as_deref() == Some("")
    }

    pub(super) fn client_name(&self) -> Option<&str> {
        self.metrics_client_name
            .as_deref()
            .filter(|name| !name.is_empty())
    }
}
