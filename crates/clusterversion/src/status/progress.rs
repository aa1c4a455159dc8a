//! The `Failing` and `Progressing` conditions.

use jiff::Timestamp;
use plimsoll_conditions::{Status, Update};

use super::{
    pass::{Mode, Progress},
    summary::{self, Group, names},
};
use crate::{
    Effect, Issue,
    conditions::{FAILING, PROGRESSING, explained},
    issue::MACHINE_CONFIG,
};

pub(super) const INVALID_REASON: &str = "InvalidClusterVersion";
/// A message names this many objects: an outage can hold up hundreds.
const MAX_NAMED: usize = 3;

/// Failing and Progressing, in that order.
pub(super) fn conditions(
    progress: &Progress,
    version: &str,
    invalid: bool,
    now: Timestamp,
) -> (Update, Update) {
    let reconciling = progress.mode == Mode::Reconciling;
    let fails = |issue: &Issue| match issue.effect {
        Effect::Fail | Effect::Report => true,
        Effect::FailAfterGrace => issue.is_overdue(now),
        Effect::FailAfterInterval => reconciling || issue.is_overdue(now),
        Effect::Wait => reconciling,
    };
    if progress.issues.iter().any(fails) {
        // Once something fails, every degraded operator is worth naming.
        let shown = |issue: &&Issue| fails(issue) || issue.effect == Effect::FailAfterInterval;
        let groups = summary::group(progress.issues.iter().filter(shown));
        return failure(&groups, progress, version, now);
    }

    let waits = if reconciling { &[] } else { &*progress.issues };
    let slow = slow(waits, now);
    let failing = match &slow {
        Some(slow) => explained(FAILING, Status::Unknown, "SlowClusterOperator", slow),
        // The message of Progressing is fixed once the release is complete, so the causes go here.
        None if reconciling => {
            Update::new(FAILING, false).with_message(causes(progress).trim_start())
        }
        None => Update::new(FAILING, false),
    };
    let progressing = if invalid {
        let state = if reconciling {
            "Stopped at"
        } else {
            "Reconciling"
        };
        let message = format!("{state} {version}: the cluster version is invalid");
        explained(PROGRESSING, !reconciling, INVALID_REASON, message)
    } else if reconciling {
        Update::new(PROGRESSING, false).with_message(format!("Cluster version is {version}"))
    } else {
        working(progress, version, slow)
    };
    (failing, progressing)
}

fn failure(
    groups: &[Group<'_>],
    progress: &Progress,
    version: &str,
    now: Timestamp,
) -> (Update, Update) {
    let (reconciling, reason) = (progress.mode == Mode::Reconciling, summary::reason(groups));
    let short = match groups {
        [group] => {
            let has = |effect| group.members.iter().all(|issue| issue.effect == effect);
            if !reconciling && has(Effect::Report) {
                group.message()
            } else if !reconciling && has(Effect::FailAfterInterval) {
                let overdue = group.members.iter().copied();
                let names = names(overdue.filter(|issue| issue.is_overdue(now)));
                format!("wait has exceeded 40 minutes for these operators: {names}")
            } else {
                group.summary()
            }
        }
        _ => format!("an unknown error has occurred: {reason}"),
    };
    let message = match reconciling {
        true => format!("Error while reconciling {version}: {short}"),
        false => format!("Unable to apply {version}: {short}"),
    };
    (
        explained(
            FAILING,
            true,
            &reason,
            summary::message(groups) + &lines(progress.remarks.clone()),
        ),
        explained(PROGRESSING, !reconciling, &reason, message),
    )
}

fn working(progress: &Progress, version: &str, slow: Option<String>) -> Update {
    let Progress { done, total, .. } = *progress;
    let mut message = format!("Working towards {version}");
    let mut separator = ':';
    if let Some(percent) = (done * 100).checked_div(total).filter(|_| done > 0) {
        message += &format!(": {done} of {total} done ({percent}% complete)");
        separator = ',';
    }
    let (degraded, others): (Vec<_>, Vec<_>) =
        (progress.issues.iter()).partition(|issue| issue.effect == Effect::FailAfterInterval);
    // The reason is that of the most severe wait, since nothing has failed.
    let Some(most_severe) = summary::group(&progress.issues).into_iter().next() else {
        return Update::new(PROGRESSING, true).with_message(message + &causes(progress));
    };
    let waits = [
        (!others.is_empty())
            .then(|| slow.unwrap_or_else(|| format!("waiting on {}", awaited(&others)))),
        (!degraded.is_empty()).then(|| format!("waiting up to 40 minutes on {}", names(degraded))),
    ];
    let waits = Vec::from_iter(waits.into_iter().flatten()).join("; ");
    let message = format!("{message}{separator} {waits}{}", causes(progress));
    explained(PROGRESSING, true, &most_severe.reason(), message)
}

/// The causes found in the objects and their pods, as further lines of a message.
fn causes(progress: &Progress) -> String {
    let detailed = progress.issues.iter().filter(|issue| issue.shows_detail);
    let mut causes = Vec::from_iter(detailed.map(Issue::waiting_for));
    causes.sort();
    causes.dedup();
    causes.extend(progress.remarks.iter().cloned());
    lines(causes)
}

fn lines(mut texts: Vec<String>) -> String {
    if texts.len() > MAX_NAMED {
        let more = texts.split_off(MAX_NAMED).len();
        texts.push(format!("and {more} more"));
    }
    (texts.iter()).fold(String::new(), |all, text| format!("{all}\n* {text}"))
}

/// Every operator, and the first few other objects.
fn awaited(issues: &[&Issue]) -> String {
    let (operators, mut objects): (Vec<&Issue>, Vec<&Issue>) =
        (issues.iter()).partition(|issue| issue.cause.operator_phrases().is_some());
    objects.sort_by_key(|issue| &issue.name);
    let more = objects.len().saturating_sub(MAX_NAMED);
    let list = names(
        operators
            .into_iter()
            .chain(objects.into_iter().take(MAX_NAMED)),
    );
    match more {
        0 => list,
        _ => format!("{list} and {more} more"),
    }
}

fn slow(waits: &[Issue], now: Timestamp) -> Option<String> {
    let (machine_config, others): (Vec<_>, Vec<_>) = (waits.iter())
        .filter(|issue| issue.effect == Effect::Wait && issue.is_overdue(now))
        .partition(|issue| issue.name == MACHINE_CONFIG);
    let parts = [
        (!others.is_empty()).then(|| format!("{} over 30 minutes", names(others))),
        (!machine_config.is_empty()).then(|| format!("{MACHINE_CONFIG} over 90 minutes")),
    ];
    let parts = Vec::from_iter(parts.into_iter().flatten()).join(" and ");
    (!parts.is_empty()).then(|| format!("waiting on {parts} which is longer than expected"))
}
