//! Waivers, which skip named preconditions for one target.

use std::{fmt, str::FromStr};

use plimsoll_api::ClusterVersion;

use crate::same_image;

/// A precondition of an update.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[non_exhaustive]
pub enum Check {
    /// The target is not older than the release before.
    Rollback,
    /// The target is at most one minor version ahead.
    GiantHop,
    /// `Upgradeable` is not false, if the target has another minor version.
    Upgradeable,
    /// The update service recommends the target. The operator only warns of this one.
    RecommendedUpdate,
}

/// Why a waiver or the name of a check cannot be read.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum InvalidWaiver {
    /// It does not name a target and checks.
    #[error("{0:?} is not of the form TARGET=CHECK[,CHECK], where TARGET is a version or an image")]
    Form(String),
    /// There is no such check.
    #[error(
        "{0:?} is not a precondition; they are Rollback, GiantHop, Upgradeable and \
         RecommendedUpdate, and a signature cannot be waived"
    )]
    Check(String),
}

impl Check {
    /// The name in conditions and events, such as `ClusterVersionRollback`.
    pub const fn name(self) -> &'static str {
        match self {
            Self::Rollback => "ClusterVersionRollback",
            Self::GiantHop => "ClusterVersionGiantHop",
            Self::Upgradeable => "ClusterVersionUpgradeable",
            Self::RecommendedUpdate => "ClusterVersionRecommendedUpdate",
        }
    }
}

impl FromStr for Check {
    type Err = InvalidWaiver;

    /// Reads a name in any case, with or without its `ClusterVersion`.
    fn from_str(text: &str) -> Result<Self, InvalidWaiver> {
        let name = text.trim().to_ascii_lowercase();
        match name.strip_prefix("clusterversion").unwrap_or(&name) {
            "rollback" => Ok(Self::Rollback),
            "gianthop" => Ok(Self::GiantHop),
            "upgradeable" => Ok(Self::Upgradeable),
            "recommendedupdate" => Ok(Self::RecommendedUpdate),
            _ => Err(InvalidWaiver::Check(text.trim().into())),
        }
    }
}

impl fmt::Display for Check {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

/// The preconditions that one target may fail. It prints as `TARGET=CHECK,CHECK`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Waiver {
    target: String,
    checks: Vec<Check>,
}

impl Waiver {
    /// The ClusterVersion's annotation that holds it.
    pub const ANNOTATION: &str = "plimsoll.dev/waive";

    /// A waiver for `target`, which is a pull spec or a version.
    pub fn new(target: impl Into<String>, checks: impl IntoIterator<Item = Check>) -> Self {
        let (target, mut checks) = (target.into(), Vec::from_iter(checks));
        checks.sort();
        checks.dedup();
        Self { target, checks }
    }

    /// The waiver of `cluster_version`, if it has one.
    pub fn of(cluster_version: &ClusterVersion) -> Result<Option<Self>, InvalidWaiver> {
        let text = cluster_version.annotation(Self::ANNOTATION).map(str::trim);
        (text.filter(|text| !text.is_empty()).map(str::parse)).transpose()
    }

    /// Whether it is for the release with this version and pull spec.
    pub fn covers(&self, version: &str, image: &str) -> bool {
        self.target == version || same_image(&self.target, image)
    }

    /// The checks that it skips.
    pub fn checks(&self) -> &[Check] {
        &self.checks
    }
}

impl FromStr for Waiver {
    type Err = InvalidWaiver;

    fn from_str(text: &str) -> Result<Self, InvalidWaiver> {
        let parts = (text.split_once('=')).filter(|(target, _)| !target.trim().is_empty());
        let (target, checks) = parts.ok_or_else(|| InvalidWaiver::Form(text.into()))?;
        let checks: Result<Vec<_>, _> = checks.split(',').map(str::parse).collect();
        Ok(Self::new(target.trim(), checks?))
    }
}

impl fmt::Display for Waiver {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let checks = Vec::from_iter(self.checks.iter().map(|check| check.name()));
        write!(f, "{}={}", self.target, checks.join(","))
    }
}
