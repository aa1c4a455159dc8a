//! The checks that a release must pass before it is accepted.
//!
//! They judge the step from `status.desired`, the release being applied, which in mid-update is
//! not the last one that completed.

use std::fmt;

use plimsoll_api::{ClusterVersion, ClusterVersionStatus, Condition};
use plimsoll_updates::{Check, Waiver};
use semver::Version;

use crate::{
    status::condition::{PROGRESSING, RETRIEVED_UPDATES, UPGRADEABLE},
    upgradeable::{OVERRIDES_MESSAGE, OVERRIDES_REASON, has_overrides},
};

/// One check's objection to an update.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Finding {
    name: &'static str,
    reason: String,
    message: String,
    blocks: bool,
}

impl Finding {
    fn blocker(name: &'static str, reason: &str, message: String) -> Self {
        Self {
            name,
            reason: reason.into(),
            message,
            blocks: true,
        }
    }

    fn warning(name: &'static str, reason: &str, message: String) -> Self {
        Self {
            blocks: false,
            ..Self::blocker(name, reason, message)
        }
    }

    /// The check, such as `ClusterVersionRollback`.
    pub fn name(&self) -> &str {
        self.name
    }

    /// The cause, in CamelCase.
    pub fn reason(&self) -> &str {
        &self.reason
    }

    /// The explanation.
    pub fn message(&self) -> &str {
        &self.message
    }

    /// Whether it refuses an unforced update, rather than warn.
    pub fn blocks(&self) -> bool {
        self.blocks
    }
}

impl fmt::Display for Finding {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (name, reason, message) = (self.name, &self.reason, &self.message);
        write!(
            f,
            "Precondition {name:?} failed because of {reason:?}: {message}"
        )
    }
}

/// The combined result of the findings.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Verdict {
    /// There are none.
    Passed,
    /// The update goes ahead, and this is recorded among its accepted risks.
    Warned(String),
    /// The update is refused.
    Blocked(String),
}

/// Sums `findings` up. `force` passes those that block.
pub fn verdict(findings: &[Finding], force: bool) -> Verdict {
    verdict_with(findings, force, &[])
}

/// Like [`verdict`], but the checks in `waived` do not block.
pub fn verdict_with(findings: &[Finding], force: bool, waived: &[Check]) -> Verdict {
    let is_waived = |f: &&Finding| f.blocks && waived.iter().any(|check| check.name() == f.name);
    let (passed, standing): (Vec<_>, Vec<_>) = findings.iter().partition(is_waived);
    let text = match standing[..] {
        [] => None,
        [finding] => Some(finding.to_string()),
        _ => Some(
            (standing.iter()).fold("Multiple precondition checks failed:".into(), |list, f| {
                format!("{list}\n* {f}")
            }),
        ),
    };
    let text = match (standing.iter().any(|finding| finding.blocks), force) {
        (false, _) => text,
        (true, true) => text.map(|text| format!("Forced through blocking failures: {text}")),
        (true, false) => return Verdict::Blocked(text.unwrap_or_default()),
    };
    let passed = (passed.iter()).map(|f| format!("Waived by {}: {f}", Waiver::ANNOTATION));
    match Vec::from_iter(passed.chain(text)) {
        lines if lines.is_empty() => Verdict::Passed,
        lines => Verdict::Warned(lines.join("\n")),
    }
}

const ROLLBACK: &str = Check::Rollback.name();
const GIANT_HOP: &str = Check::GiantHop.name();
const UPGRADEABLE_CHECK: &str = Check::Upgradeable.name();

/// Runs every check on an update of `cluster_version` to the version `target`.
pub fn check(cluster_version: &ClusterVersion, target: &str) -> Vec<Finding> {
    let status = &cluster_version.status;
    let unreadable = |text: &str, error| format!("{text:?} is not a semantic version: {error}");
    let current = &status.desired.version;
    let findings = match (parse(current), parse(target)) {
        (_, Err(error)) => {
            let message = unreadable(target, error);
            vec![Some(Finding::blocker(
                ROLLBACK,
                "InvalidDesiredVersion",
                message,
            ))]
        }
        // Only an update can fix this, so it must not block one.
        (Err(error), _) => {
            let message = unreadable(current, error);
            vec![Some(Finding::warning(
                ROLLBACK,
                "InvalidCurrentVersion",
                message,
            ))]
        }
        (Ok(current), Ok(target)) => vec![
            rollback(status, &current, &target),
            giant_hop(&current, &target),
            upgradeable(cluster_version, &current, &target),
        ],
    };
    let findings = findings.into_iter().flatten();
    (findings.chain(recommended(cluster_version, target))).collect()
}

/// Build metadata takes no part in the order of versions.
fn parse(text: &str) -> Result<Version, semver::Error> {
    Version::parse(text).map(|version| Version {
        build: semver::BuildMetadata::EMPTY,
        ..version
    })
}

fn minor(version: &Version) -> (u64, u64) {
    (version.major, version.minor)
}

fn rollback(status: &ClusterVersionStatus, current: &Version, target: &Version) -> Option<Finding> {
    if target >= current {
        return None;
    }
    let desired = &status.desired;
    let previous = (status.history.iter())
        .find(|entry| entry.version != desired.version || entry.image != desired.image)
        .and_then(|entry| Some((parse(&entry.version).ok()?, &entry.image)));
    let why = match previous {
        None => ", and the cluster has no previous Semantic Version".into(),
        Some((previous, image)) if previous != *target => format!(
            ", and the only supported rollback is to the cluster's previous version \
             {previous} ({image})"
        ),
        Some(_) if minor(target) == minor(current) => return None,
        Some(_) => " and matches the cluster's previous version, but rollbacks that change major \
                    or minor versions are not recommended"
            .into(),
    };
    let message = format!("{target} is less than the current target {current}{why}");
    Some(Finding::blocker(ROLLBACK, "LowDesiredVersion", message))
}

fn giant_hop(current: &Version, target: &Version) -> Option<Finding> {
    let ((from_major, from_minor), (to_major, to_minor)) = (minor(current), minor(target));
    if to_major > from_major {
        let or_five = match (from_major, to_major, to_minor) {
            (4, 5, 0) => return None,
            (4, 5, _) => "or to 5.0 ",
            _ => "",
        };
        let message = format!(
            "{target} has a larger major version than the current target {current} ({to_major} > \
             {from_major}), and only updates within the current major version {or_five}are \
             supported."
        );
        return Some(Finding::blocker(GIANT_HOP, "MajorVersionUpdate", message));
    }
    (to_major == from_major && to_minor > from_minor.saturating_add(1)).then(|| {
        let message = format!(
            "{target} is more than one minor version beyond the current target {current} \
             ({to_major}.{to_minor} > {from_major}.({from_minor}+1)), and only updates within the \
             current minor version or to the next minor version are supported."
        );
        Finding::blocker(GIANT_HOP, "MultipleMinorVersionsUpdate", message)
    })
}

fn upgradeable(
    cluster_version: &ClusterVersion,
    current: &Version,
    target: &Version,
) -> Option<Finding> {
    let status = &cluster_version.status;
    let condition = status.condition(UPGRADEABLE).filter(|c| c.is_false())?;
    if minor(target) > minor(current) {
        let (reason, message) = (&condition.reason, condition.message.clone());
        return Some(Finding::blocker(UPGRADEABLE_CHECK, reason, message));
    }
    if has_overrides(&cluster_version.spec) {
        let message = format!(
            "The update from {current} to {target} goes ahead, and leaves the overridden objects \
             to whoever overrode them: {OVERRIDES_MESSAGE}"
        );
        return Some(Finding::warning(
            UPGRADEABLE_CHECK,
            OVERRIDES_REASON,
            message,
        ));
    }
    status.condition(PROGRESSING).filter(|c| c.is_true())?;
    let completed = parse(&status.last_completed()?.version).ok()?;
    if minor(target) != minor(current) || minor(&completed) >= minor(current) {
        return None;
    }
    let (reason, size) = match completed.major < current.major {
        true => ("MajorVersionClusterUpdateInProgress", "major"),
        false => ("MinorVersionClusterUpdateInProgress", "minor"),
    };
    let message = format!(
        "Retarget to {target} while a {size} version update from {completed} to {current} is in \
         progress"
    );
    Some(Finding::warning(UPGRADEABLE_CHECK, reason, message))
}

fn recommended(cluster_version: &ClusterVersion, target: &str) -> Option<Finding> {
    let status = &cluster_version.status;
    if (status.available_updates.iter().flatten()).any(|release| release.version == target) {
        return None;
    }
    let step = format!("from {} to {target}", status.desired.version);
    let unknown =
        |why: &str| format!("{why}, so the recommended status of updating {step} is unknown.");
    let conditional = (status.conditional_updates.iter())
        .find(|update| update.release.version == target)
        .map(|update| update.conditions.iter().find(|c| c.type_ == "Recommended"));
    let (reason, message) = match conditional {
        Some(Some(advice)) if advice.status == "True" => return None,
        Some(Some(advice)) if advice.status == "False" => (
            advice.reason.as_str(),
            format!("Update {step} is not recommended:\n\n{}", advice.message),
        ),
        Some(Some(advice)) => (
            advice.reason.as_str(),
            format!(
                "Update {step} is Recommended={}: {}: {}",
                advice.status, advice.reason, advice.message
            ),
        ),
        Some(None) => (
            "UnknownConditionType",
            format!(
                "Update {step} has a status.conditionalUpdates entry, but no Recommended condition."
            ),
        ),
        None if cluster_version.spec.channel.is_empty() => {
            ("NoChannel", unknown("Configured channel is unset"))
        }
        None => {
            let describe_condition =
                |c: &Condition| format!("RetrievedUpdates={} ({})", c.status, c.reason);
            let message = match status.condition(RETRIEVED_UPDATES) {
                Some(c) if c.is_true() => format!(
                    "{}, so the update {step} is probably neither recommended nor supported.",
                    describe_condition(c)
                ),
                Some(c) => unknown(&describe_condition(c)),
                None => unknown("No RetrievedUpdates"),
            };
            ("UnknownUpdate", message)
        }
    };
    let name = Check::RecommendedUpdate.name();
    Some(Finding::warning(name, reason, message))
}
