//! The options of `plimsoll update`.

use std::{path::PathBuf, time::Duration};

use clap::ArgGroup;
use plimsoll_inspect::{source::SourceArgs, term::OutputArgs};
use plimsoll_registry::Reference;
use plimsoll_runtime::parse_duration;
use plimsoll_updates::{Check, InvalidWindow, Window};

const EXAMPLES: &str = "\
Examples:
  plimsoll update --list --all                    The next releases, with the risks of each
  plimsoll update --to-latest --wait              Take the newest recommended one, and follow it
  plimsoll update --to-image registry.example.com/platform:1.1.0
  plimsoll update --rollback --waive Rollback     Go back, even to an earlier minor version
  plimsoll update --window 'Sat,Sun 02:00-06:00 Europe/Berlin'

Exit code: 0 done, 1 the cluster or the registry says no, 2 bad usage or input.";

const REQUEST: &str = "Request";
const SETTINGS: &str = "Settings";
const ACTIONS: [&str; 6] = ["target", "clear", "waive", "channel", "window", "wait"];

/// The options of `plimsoll update`.
#[derive(Clone, Debug, clap::Args)]
#[command(
    after_help = EXAMPLES,
    group = ArgGroup::new("target").args(["to", "to_latest", "to_image", "rollback"]),
    group = ArgGroup::new("reading").args(["list", "all", "from_dir"]).multiple(true).conflicts_with_all(ACTIONS),
)]
pub struct Args {
    /// Show the recommended next releases; this is the default
    #[arg(long)]
    list: bool,

    /// Also show those that are not recommended, with their risks
    #[arg(long)]
    pub(super) all: bool,

    /// Follow the update, and exit 1 if it is refused or fails
    #[arg(long, conflicts_with = "clear")]
    pub(super) wait: bool,

    /// Give up waiting after this long [default: never]
    #[arg(long, value_name = "DURATION", requires = "wait", value_parser = parse_duration)]
    pub(super) timeout: Option<Duration>,

    #[command(flatten)]
    pub(super) output: OutputArgs,

    /// Update to this version, which must be listed
    #[arg(long, value_name = "VERSION", value_parser = version, help_heading = REQUEST)]
    pub(super) to: Option<String>,

    /// Update to the newest recommended version
    #[arg(long, help_heading = REQUEST)]
    pub(super) to_latest: bool,

    /// Update to this release image; a tag is resolved to its digest first
    #[arg(long, value_name = "REF", value_parser = image, help_heading = REQUEST)]
    pub(super) to_image: Option<Reference>,

    /// Go back to the release before this one
    #[arg(long, help_heading = REQUEST)]
    pub(super) rollback: bool,

    /// Withdraw the request; an update that has started continues
    #[arg(long, conflicts_with_all = ["target", "waive"], help_heading = REQUEST)]
    pub(super) clear: bool,

    /// Skip this precondition, for this target only: Rollback, GiantHop, Upgradeable or RecommendedUpdate
    #[arg(long, value_name = "CHECK", value_delimiter = ',', help_heading = REQUEST)]
    pub(super) waive: Vec<Check>,

    /// Skip the signature check, every precondition and the window, for this request only
    #[arg(long, requires = "target", help_heading = REQUEST)]
    pub(super) force: bool,

    /// A pull secret for resolving a tag [default: the cluster's]
    #[arg(short = 'a', long, value_name = "FILE", env = "REGISTRY_AUTH_FILE", help_heading = REQUEST)]
    pub(super) registry_config: Option<PathBuf>,

    /// Look for updates in this channel; `none` stops looking
    #[arg(long, value_name = "NAME", conflicts_with_all = ["to", "to_latest"], help_heading = SETTINGS)]
    pub(super) channel: Option<String>,

    /// Start updates only in these hours, such as 'Sat,Sun 02:00-06:00 Europe/Berlin'; `none` allows any
    #[arg(long, value_name = "WINDOW", value_parser = window, help_heading = SETTINGS)]
    pub(super) window: Option<Hours>,

    #[command(flatten)]
    pub(super) source: SourceArgs,
}

/// When an update may start.
#[derive(Clone, Debug)]
pub(super) enum Hours {
    Any,
    Within(Window),
}

impl Args {
    pub(super) fn only_lists(&self) -> bool {
        let targets = self.to.is_some() || self.to_image.is_some() || self.to_latest;
        let sets = self.channel.is_some() || self.window.is_some() || !self.waive.is_empty();
        !(targets || sets || self.rollback || self.clear || self.wait)
    }
}

fn version(text: &str) -> Result<String, String> {
    let version = text.strip_prefix('v').unwrap_or(text);
    match semver::Version::parse(version) {
        Ok(_) => Ok(version.into()),
        Err(_) if text.contains('/') => Err("it is not a version; use --to-image".into()),
        Err(_) => Err("it is not a version such as 4.16.2".into()),
    }
}

/// A typo must not become a request to Docker Hub.
fn image(text: &str) -> Result<Reference, String> {
    let image: Reference = text.parse().map_err(|error| format!("{error}"))?;
    match text
        .to_ascii_lowercase()
        .contains(&format!("{}/", image.registry()))
    {
        true => Ok(image),
        false => Err("it must name its registry, as in registry.example.com/NAME:TAG".into()),
    }
}

fn window(text: &str) -> Result<Hours, InvalidWindow> {
    match text.trim().eq_ignore_ascii_case("none") {
        true => Ok(Hours::Any),
        false => text.parse().map(Hours::Within),
    }
}
