//! The command line, which is the Go operator's.

use std::{path::PathBuf, time::Duration};

use clap::builder::{NonEmptyStringValueParser, PossibleValuesParser};
use plimsoll_payload::{Capabilities, DEFAULT_PROFILE};
use plimsoll_runtime::{ProcessArgs, parse_duration};

use crate::status::IssuesFormat;

/// Install, update and maintain a release payload
#[derive(Clone, Debug, clap::Args)]
#[non_exhaustive]
pub struct Args {
    /// What to do.
    #[command(subcommand)]
    pub command: Command,
    /// Accepted for the Go operator's Deployment; it has no effect
    #[arg(long = "v", value_name = "LEVEL", global = true, hide = true)]
    verbosity: Option<u8>,
}

/// The operator's commands.
#[derive(Clone, Debug, clap::Subcommand)]
#[non_exhaustive]
pub enum Command {
    /// Run the operator
    Start(Box<StartArgs>),
    /// Write the manifests that a cluster needs before the operator runs
    Render(RenderArgs),
    /// Print the pull spec of one of the release's images
    Image(ImageArgs),
    /// Print the operator's own version
    Version,
}

/// Where the operator's own payload is, and for which kind of cluster.
#[derive(Clone, Debug, clap::Args)]
pub(crate) struct PayloadArgs {
    /// The folder that holds the release's manifests/ and release-manifests/
    #[arg(
        long = "payload",
        value_name = "DIR",
        env = "PAYLOAD_OVERRIDE",
        default_value = "/"
    )]
    pub(crate) root: PathBuf,
    /// The cluster profile whose manifests are included
    #[arg(long, value_name = "NAME", env = "CLUSTER_PROFILE", default_value = DEFAULT_PROFILE)]
    pub(crate) profile: String,
}

/// The flags of `start`.
#[derive(Clone, Debug, clap::Args)]
#[non_exhaustive]
pub struct StartArgs {
    /// The pull spec of the release image that this process came in
    #[arg(long, value_name = "IMAGE", value_parser = NonEmptyStringValueParser::new())]
    pub(crate) release_image: String,
    /// The node that this process runs on
    #[arg(long, value_name = "NAME", env = "NODE_NAME")]
    pub(crate) node_name: String,
    #[command(flatten)]
    pub(crate) payload: PayloadArgs,
    /// Where to keep the payloads of other releases; if it cannot be written, they stay in memory
    #[arg(long, value_name = "DIR", default_value = "/etc/cvo/updatepayloads")]
    pub(crate) payload_cache: PathBuf,
    /// The namespace of the lease and of events
    #[arg(long, value_name = "NAME", env = "CVO_NAMESPACE", default_value = crate::NAMESPACE)]
    pub(crate) namespace: String,
    /// The name of the ClusterVersion and of the lease
    #[arg(long, value_name = "NAME", env = "CVO_NAME", default_value = "version")]
    pub(crate) name: String,
    /// Leave out the manifests annotated exclude.release.openshift.io/NAME
    #[arg(long, value_name = "NAME", env = "EXCLUDE_MANIFESTS")]
    pub(crate) exclude_manifests: Option<String>,
    /// Capabilities that are on whatever the ClusterVersion says
    #[arg(long, value_name = "NAMES", value_delimiter = ',')]
    #[arg(value_parser = PossibleValuesParser::new(Capabilities::all()), hide_possible_values = true)]
    pub(crate) always_enable_capabilities: Vec<String>,
    /// The form of the ReconciliationIssues condition's message
    #[arg(long, value_name = "FORMAT", value_enum, default_value_t)]
    pub(crate) issues_format: IssuesFormat,
    /// Run in a hosted control plane, where /metrics asks for no client certificate
    #[arg(long, value_name = "BOOL", num_args = 0..=1, require_equals = true, default_missing_value = "true")]
    pub(crate) hypershift: Option<bool>,
    #[command(flatten)]
    pub(crate) process: ProcessArgs,
    #[command(flatten)]
    pub(crate) graph: GraphArgs,
}

/// The flags for the update graph and its risks.
#[derive(Clone, Debug, clap::Args)]
#[command(next_help_heading = "Updates")]
pub(crate) struct GraphArgs {
    /// Request the newest recommended release whenever there is one
    #[arg(long, value_name = "BOOL", num_args = 0..=1, require_equals = true, default_missing_value = "true")]
    pub(crate) enable_auto_update: Option<bool>,
    /// The update service, in place of the ClusterVersion's spec.upstream
    #[arg(long, value_name = "URL")]
    pub(crate) update_service: Option<String>,
    /// How often to ask the update service; by default a time between 2 and 4 minutes
    #[arg(long, value_name = "DURATION", value_parser = parse_duration)]
    pub(crate) update_interval: Option<Duration>,
    /// The Prometheus that evaluates update risks; by default OpenShift's thanos-querier
    #[arg(long, value_name = "URL")]
    pub(crate) metrics_url: Option<String>,
    /// Its certificate authorities; by default /etc/tls/service-ca/service-ca.crt, or else the system's
    #[arg(long, value_name = "FILE")]
    pub(crate) metrics_ca_bundle_file: Option<String>,
    /// Its bearer token; by default the operator's own, and only over HTTPS
    #[arg(long, value_name = "FILE")]
    pub(crate) metrics_token_file: Option<String>,
    /// The namespace of the Service at whose ClusterIP it is reached
    #[arg(long, value_name = "NAME")]
    pub(crate) metrics_namespace: Option<String>,
    /// The name of that Service
    #[arg(long, value_name = "NAME")]
    pub(crate) metrics_service: Option<String>,
    /// Look the host of --metrics-url up in DNS, and read no Service
    #[arg(long, value_name = "BOOL", num_args = 0..=1, require_equals = true, default_missing_value = "true")]
    pub(crate) use_dns_for_services: Option<bool>,
}

/// Write the manifests that a cluster needs before the operator runs
#[derive(Clone, Debug, clap::Args)]
#[non_exhaustive]
pub struct RenderArgs {
    /// The folder to write manifests/ and bootstrap/ into
    #[arg(long, value_name = "DIR")]
    pub(crate) output_dir: PathBuf,
    /// The pull spec of the release image
    #[arg(long, value_name = "IMAGE", value_parser = NonEmptyStringValueParser::new())]
    pub(crate) release_image: String,
    /// A ClusterVersion whose overrides leave manifests out
    #[arg(long, value_name = "FILE")]
    pub(crate) cluster_version_manifest_path: Option<PathBuf>,
    /// A FeatureGate whose feature set and gates select manifests
    #[arg(long, value_name = "FILE")]
    pub(crate) feature_gate_manifest_path: Option<PathBuf>,
    #[command(flatten)]
    pub(crate) payload: PayloadArgs,
}

/// Print the pull spec of one of the release's images
#[derive(Clone, Debug, clap::Args)]
#[non_exhaustive]
pub struct ImageArgs {
    /// The image's name in image-references, such as cli
    pub(crate) name: String,
    #[command(flatten)]
    pub(crate) payload: PayloadArgs,
}
