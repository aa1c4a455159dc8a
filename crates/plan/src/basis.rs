//! What a plan is based on.

use plimsoll_payload::Payload;
use plimsoll_source::Missing;
use serde::Serialize;

/// The release, what it is compared with, and how its manifests were selected.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Basis {
    /// What the release is compared with.
    pub mode: Mode,
    /// The release.
    pub release: Release,
    /// The release that it would replace, if that is known.
    pub from: Option<Release>,
    /// The feature set.
    pub feature_set: String,
    /// The cluster profile.
    pub profile: String,
    /// The capabilities that are on, sorted.
    pub enabled_capabilities: Vec<String>,
    /// The capabilities that are known and off, sorted.
    pub disabled_capabilities: Vec<String>,
    /// Assumptions, and likely mistakes in the release.
    pub notes: Vec<String>,
    /// What was absent or could not be read.
    pub missing: Vec<Missing>,
}

/// What a release is compared with.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub enum Mode {
    /// A cluster, by server-side dry run.
    Cluster,
    /// Objects saved from a cluster.
    Saved,
    /// Another release.
    Releases,
    /// Nothing.
    Offline,
}

/// A version and its image.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Release {
    /// The version.
    pub version: String,
    /// The pull spec, or a placeholder for that of a folder.
    pub image: String,
}

impl Release {
    pub(crate) fn new(payload: &Payload) -> Self {
        Self {
            version: payload.release().version().into(),
            image: payload.image().into(),
        }
    }
}
