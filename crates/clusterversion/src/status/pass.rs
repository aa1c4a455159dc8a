//! The inputs of the status decision.

use plimsoll_api::{CapabilitiesStatus, ClusterVersionStatus, Release};
use plimsoll_updates::{Evidence, Retrieval};

use super::{acceptance::Acceptance, recorded::is_entry_of};
use crate::{Issue, conditions::PROGRESSING, upgradeable::Risks};

/// How a release is being applied.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Mode {
    /// No release has ever completed: everything goes at once.
    #[default]
    Initializing,
    /// Run level by run level.
    Updating,
    /// The release is complete, and is kept so.
    Reconciling,
}

impl Mode {
    /// The mode in which a process that has just started takes up `release`.
    pub fn at_start(status: &ClusterVersionStatus, release: &Release) -> Self {
        let complete = (status.history.first())
            .is_some_and(|newest| newest.is_completed() && is_entry_of(newest, release));
        // A complete release progresses again when a capability or an override changes.
        let progressing = plimsoll_conditions::is_true(&status.conditions, PROGRESSING);
        match status.last_completed() {
            None => Self::Initializing,
            Some(_) if complete && !progressing => Self::Reconciling,
            Some(_) => Self::Updating,
        }
    }
}

/// How far the rollout of the accepted release has got.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Progress {
    /// The mode. It turns to [`Mode::Reconciling`] when every manifest is done.
    pub mode: Mode,
    /// The manifests that are done.
    pub done: usize,
    /// All manifests, those that capabilities and overrides leave out included.
    pub total: usize,
    /// What holds manifests up.
    pub issues: Vec<Issue>,
    /// The process has restarted and has not checked every manifest again, so issues may be missing.
    pub catching_up: bool,
    /// Whether this process has looked at every object that the release deletes.
    pub(crate) deletions_checked: bool,
    /// Notes that block nothing: pods that do not run, and objects that are suspended or left behind.
    pub(crate) remarks: Vec<String>,
}

/// Everything that the status depends on, beside the ClusterVersion itself and the time.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Pass {
    /// The accepted release.
    pub release: Release,
    /// The warnings and forced failures with which it was accepted, one a line.
    pub accepted_risks: String,
    /// Whether its signatures were verified; `false` keeps what the history says.
    pub verified: bool,
    /// Its fingerprint; `None` keeps the one in the status.
    pub version_hash: Option<String>,
    /// Its rollout.
    pub progress: Progress,
    /// What became of the latest request; `None` keeps what the status says.
    pub acceptance: Option<Acceptance>,
    /// The capabilities in effect; `None` keeps those in the status.
    pub capabilities: Option<CapabilitiesStatus>,
    /// Those of them that the spec does not ask for.
    pub implicit_capabilities: Vec<String>,
    /// What blocks a minor update.
    pub risks: Risks,
    /// What the feature gates say about `ReconciliationIssues`.
    pub issues_condition: IssuesCondition,
    /// The form of that condition's message.
    pub issues_format: IssuesFormat,
    /// Whether the gate for `desiredUpdate.acceptRisks` is on.
    pub accept_risks: bool,
    /// What the update service said of the accepted release; `None` keeps what the status says.
    pub retrieval: Option<Retrieval>,
    /// What decides its risks. Those that follow from `risks` and the spec are added to it.
    pub evidence: Evidence,
}

/// What the feature gates say about the condition.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum IssuesCondition {
    /// Its gate is on.
    Maintain,
    /// The FeatureGate does not list our version, so the gate may be either.
    #[default]
    MaintainIfPresent,
    /// Its gate is off.
    Remove,
}

/// The form of the condition's message.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, clap::ValueEnum)]
#[non_exhaustive]
pub enum IssuesFormat {
    /// A sentence.
    #[default]
    Text,
    /// A tree of causes, with each one's manifest.
    Json,
}
