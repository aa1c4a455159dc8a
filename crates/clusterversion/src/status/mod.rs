//! ClusterVersion's status, as one pure function of the last status, the rollout and the time.

mod acceptance;
mod history;
mod issues;
mod progress;
mod summary;
mod updates;

use jiff::Timestamp;
use plimsoll_api::{CapabilitiesStatus, ClusterVersion, ClusterVersionStatus, Release};
use plimsoll_conditions::{Reason, Update, remove, set};
use plimsoll_updates::{Evidence, Retrieval};

pub use acceptance::{Acceptance, Refusal, Target};
pub use issues::{IssuesCondition, IssuesFormat};

use crate::{
    Issue, request,
    upgradeable::{self, Risks},
};

/// The types of the conditions that the operator maintains.
pub mod condition {
    /// A release has been applied in full.
    pub const AVAILABLE: &str = "Available";
    /// The release cannot be applied or kept.
    pub const FAILING: &str = "Failing";
    /// An install or update is under way.
    pub const PROGRESSING: &str = "Progressing";
    /// The spec has errors.
    pub const INVALID: &str = "Invalid";
    /// Capabilities are on that the spec does not ask for.
    pub const IMPLICIT_CAPABILITIES: &str = "ImplicitlyEnabledCapabilities";
    /// The requested release has been accepted.
    pub const RELEASE_ACCEPTED: &str = "ReleaseAccepted";
    /// The update service has answered.
    pub const RETRIEVED_UPDATES: &str = "RetrievedUpdates";
    /// Nothing speaks against a minor or major update.
    pub const UPGRADEABLE: &str = "Upgradeable";
    /// Something holds a manifest up, if only a wait.
    pub const RECONCILIATION_ISSUES: &str = "ReconciliationIssues";
}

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
            .is_some_and(|newest| newest.is_completed() && history::is_entry_of(newest, release));
        // A complete release progresses again when a capability or an override changes.
        let progressing = plimsoll_conditions::is_true(&status.conditions, condition::PROGRESSING);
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
    /// The process is still going over ground that an earlier one may have covered, so the absence
    /// of an issue means nothing yet.
    pub catching_up: bool,
    /// What holds nothing up, and is worth knowing: pods that do not run, and what is suspended or left behind.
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
    /// What speaks against a minor update.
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

/// The status that `cluster_version` should have. Conditions of other types and unknown fields are
/// kept, and the same input gives the same status, so a caller writes only when it differs.
pub fn next_status(
    cluster_version: &ClusterVersion,
    pass: &Pass,
    now: Timestamp,
) -> ClusterVersionStatus {
    let mut status = cluster_version.status.clone();
    let complete = pass.progress.mode == Mode::Reconciling;
    let is_new = history::record(&mut status.history, pass, complete, now);
    let mut desired = updates::desired(&cluster_version.status, pass);
    if is_new {
        // These were advice about the release that the cluster is leaving.
        plimsoll_updates::clear_advice(&mut status);
    } else {
        desired.extra = std::mem::take(&mut status.desired.extra);
    }
    status.desired = desired;
    status.observed_generation = cluster_version.metadata.generation.unwrap_or_default();
    if let Some(hash) = &pass.version_hash {
        status.version_hash.clone_from(hash);
    }

    let version = display_version(&pass.release);
    let errors = request::validate(cluster_version, pass.accept_risks);
    let conditions = &mut status.conditions;
    if let Some(retrieved) = updates::condition(cluster_version, pass) {
        set(conditions, retrieved, now);
    }
    if let Some(capabilities) = &pass.capabilities {
        let current = &mut status.capabilities;
        (current.enabled_capabilities).clone_from(&capabilities.enabled_capabilities);
        (current.known_capabilities).clone_from(&capabilities.known_capabilities);
        set(conditions, implicit(&pass.implicit_capabilities), now);
    }
    if let Some(acceptance) = &pass.acceptance {
        set(conditions, acceptance.condition(), now);
    }
    if errors.is_empty() {
        remove(conditions, condition::INVALID);
    } else {
        set(conditions, invalid(&errors), now);
    }

    if complete {
        let message = format!("Done applying {version}");
        let available = Update::new(condition::AVAILABLE, true).with_message(message);
        set(conditions, available, now);
    } else if plimsoll_conditions::find(conditions, condition::AVAILABLE).is_none() {
        set(conditions, Update::new(condition::AVAILABLE, false), now);
    }

    let (failing, progressing) =
        progress::conditions(&pass.progress, version, !errors.is_empty(), now);
    let keep = pass.progress.catching_up
        && !is_new
        && failing.status() == false.into()
        && plimsoll_conditions::status_of(conditions, condition::PROGRESSING)
            == progressing.status();
    if !keep {
        set(conditions, failing, now);
        set(conditions, progressing, now);
    }
    issues::maintain(conditions, pass, keep, now);

    let updating = plimsoll_conditions::is_true(conditions, condition::PROGRESSING);
    // Only the rollout finds unfinished deletions, and a restart must not open the way meanwhile.
    let deletions_unknown = pass.progress.catching_up
        && plimsoll_conditions::find(conditions, condition::UPGRADEABLE)
            .is_some_and(|c| c.message.contains(upgradeable::DELETIONS));
    match pass.risks.condition(&cluster_version.spec, updating) {
        _ if deletions_unknown => false,
        Some(upgradeable) => set(conditions, upgradeable, now),
        None => remove(conditions, condition::UPGRADEABLE),
    };
    // The Go operator wrote one of these for each kind of risk, and nothing would clear them.
    conditions.retain(|c| !RETIRED.contains(&c.type_.as_str()));
    updates::advise(cluster_version, &mut status, pass, now);
    status
}

const RETIRED: [&str; 6] = [
    "ImplicitlyEnabled",
    "UpgradeableAdminAckRequired",
    "UpgradeableClusterOperators",
    "UpgradeableClusterVersionOverrides",
    "UpgradeableDeletesInProgress",
    "UpgradeableUpgradeInProgress",
];

/// The next moment at which [`next_status`] gives another answer for the same `progress`.
pub fn next_deadline(progress: &Progress, now: Timestamp) -> Option<Timestamp> {
    let deadlines = progress.issues.iter().filter_map(Issue::deadline);
    deadlines.filter(|deadline| *deadline > now).min()
}

/// Whether `status` already records `release` as the accepted one.
pub fn is_recorded(status: &ClusterVersionStatus, release: &Release) -> bool {
    (status.history.first()).is_some_and(|newest| history::is_entry_of(newest, release))
}

fn display_version(release: &Release) -> &str {
    let known = [&release.version, &release.image].into_iter();
    let mut known = known.filter(|text| !text.is_empty());
    known.next().map_or("<unknown>", String::as_str)
}

fn explained(
    type_: &str,
    status: impl Into<plimsoll_conditions::Status>,
    reason: &str,
    message: impl Into<String>,
) -> Update {
    let reason = Reason::new(reason).unwrap_or_else(|_| Reason::camel_case(reason));
    (Update::new(type_, status).with_reason(reason)).with_message(message)
}

fn implicit(names: &[String]) -> Update {
    let type_ = condition::IMPLICIT_CAPABILITIES;
    if names.is_empty() {
        let message = "Capabilities match configured spec";
        return explained(type_, false, "AsExpected", message);
    }
    let names = summary::join(names.iter().map(String::as_str));
    let message = format!("The following capabilities could not be disabled: {names}");
    explained(type_, true, "CapabilitiesImplicitlyEnabled", message)
}

fn invalid(errors: &[request::FieldError]) -> Update {
    let list = match errors {
        [error] => format!(" {error}"),
        _ => (errors.iter()).fold("\n".into(), |list, error| format!("{list}* {error}\n")),
    };
    let message = format!("The cluster version is invalid:{list}");
    explained(condition::INVALID, true, progress::INVALID_REASON, message)
}
