//! The options of `plimsoll plan`.

use std::path::PathBuf;

use clap::builder::PossibleValuesParser;
use plimsoll_payload::{Capabilities, DEFAULT_PROFILE, FEATURE_SETS};
use plimsoll_source::{SourceArgs, answer::OutputArgs};

const EXAMPLES: &str = "\
Examples:
  plimsoll plan registry.example.com/release:4.22.1   What an update would do to the cluster
  plimsoll plan ./4.22.1 --from ./4.22.0              What differs between two releases
  plimsoll plan ./4.22.1 --offline --feature-set OKD  What such a cluster would get
  plimsoll plan ./4.22.1 --explain console            Why a manifest is applied or left out
  plimsoll plan ./4.22.1 --offline --graph            The order, as Mermaid
  plimsoll plan ./shop --release-version 1.1.0        What a component's next version would do

Exit codes: 0 fine, 1 the update would be refused or fail, or could not be checked, 2 bad input.";

const CLUSTER: [&str; 3] = ["from_dir", "kubeconfig", "context"];
const SELECTION: &str = "Selection";

/// The options of `plimsoll plan`.
#[derive(Clone, Debug, clap::Args)]
#[command(after_help = EXAMPLES)]
#[non_exhaustive]
pub struct Args {
    /// The release: a folder that holds release-manifests/, or an image by tag or digest. Or a component's folder
    #[arg(value_name = "PAYLOAD")]
    pub payload: String,

    /// Compare with this release, and use no cluster
    #[arg(long, value_name = "PAYLOAD", conflicts_with_all = CLUSTER)]
    pub from: Option<String>,

    /// Only select manifests, and use no cluster
    #[arg(long, conflicts_with_all = CLUSTER, conflicts_with = "from")]
    pub offline: bool,

    /// Say which rule includes or excludes the file or object of this name
    #[arg(long, value_name = "NAME")]
    pub explain: Option<String>,

    /// Print the order of an update as a Mermaid flowchart
    #[arg(long, conflicts_with = "explain")]
    pub graph: bool,

    /// List every manifest and every changed field
    #[arg(long, conflicts_with_all = ["explain", "graph"])]
    pub details: bool,

    /// A pull secret for images [default: the cluster's, with its mirrors and proxy]
    #[arg(short = 'a', long, value_name = "FILE", env = "REGISTRY_AUTH_FILE")]
    pub registry_config: Option<PathBuf>,

    /// The pull spec that a folder will be published as, which its templates see
    #[arg(long, value_name = "IMAGE")]
    pub release_image: Option<String>,

    /// For a component's folder, the version that its templates see [default: the one that it reports]
    #[arg(long, value_name = "VERSION")]
    pub release_version: Option<String>,

    /// For a component's folder, the namespace in place of the one in component.yaml
    #[arg(long, short)]
    pub namespace: Option<String>,

    /// How to print.
    #[command(flatten)]
    pub output: OutputArgs,

    /// The feature set [default: the cluster's, or Default]
    #[arg(long, value_name = "SET", value_parser = FEATURE_SETS, help_heading = SELECTION)]
    pub feature_set: Option<String>,

    /// The cluster profile
    #[arg(long, value_name = "NAME", default_value = DEFAULT_PROFILE, help_heading = SELECTION)]
    pub profile: String,

    /// Baselines and capabilities, such as None,Console [default: the cluster's, or vCurrent]
    #[arg(
        long,
        value_name = "LIST",
        value_delimiter = ',',
        value_parser = PossibleValuesParser::new(Capabilities::baselines().chain(Capabilities::all())),
        hide_possible_values = true,
        help_heading = SELECTION
    )]
    pub capabilities: Vec<String>,

    /// The operator's EXCLUDE_MANIFESTS
    #[arg(long, value_name = "NAME", help_heading = SELECTION)]
    pub exclude: Option<String>,

    /// What to read.
    #[command(flatten)]
    pub source: SourceArgs,
}
