//! ClusterVersion's status, as one pure function of the last status, the rollout and the time.

mod acceptance;
mod history;
mod issues;
mod pass;
mod progress;
mod recorded;
mod summary;
mod updates;

use jiff::Timestamp;
use plimsoll_api::{ClusterVersion, ClusterVersionStatus, Release};
use plimsoll_conditions::{Update, remove, set};

pub use self::{
    acceptance::{Acceptance, Refusal},
    pass::{IssuesCondition, IssuesFormat, Mode, Pass, Progress},
    recorded::is_recorded,
};
pub use crate::target::Target;
use crate::{Issue, conditions::explained, request, upgradeable};

/// The types of the conditions that the operator maintains.
pub mod condition {
    pub use crate::conditions::{
        AVAILABLE, FAILING, IMPLICIT_CAPABILITIES, INVALID, PROGRESSING, RECONCILIATION_ISSUES,
        RELEASE_ACCEPTED, RETRIEVED_UPDATES, UPGRADEABLE,
    };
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
    // After a restart, updates stay blocked until the rollout has checked the deletions again.
    let deletions_unknown = pass.progress.catching_up
        && !pass.progress.deletions_checked
        && plimsoll_conditions::find(conditions, condition::UPGRADEABLE)
            .is_some_and(upgradeable::may_report_deletions);
    match pass.risks.condition(&cluster_version.spec, updating) {
        _ if deletions_unknown => false,
        Some(upgradeable) => set(conditions, upgradeable, now),
        None => remove(conditions, condition::UPGRADEABLE),
    };
    // The Go operator wrote one of these for each kind of risk, and nothing would clear them.
    conditions.retain(|c| !OBSOLETE_CONDITIONS.contains(&c.type_.as_str()));
    updates::advise(cluster_version, &mut status, pass, now);
    status
}

const OBSOLETE_CONDITIONS: [&str; 6] = [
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

fn display_version(release: &Release) -> &str {
    let known = [&release.version, &release.image].into_iter();
    let mut known = known.filter(|text| !text.is_empty());
    known.next().map_or("<unknown>", String::as_str)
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
