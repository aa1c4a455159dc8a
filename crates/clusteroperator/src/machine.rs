//! The status machine: from the previous status and a pass to the next status.

use jiff::Timestamp;
use plimsoll_api::{ClusterOperatorStatus, OperandVersion, RelatedObject};
use plimsoll_conditions::{Reason, Status, Update, is_true, reason, set};
use plimsoll_tasks::{Outcome, failure_reason};
use plimsoll_versionstore::Versions;

use crate::{
    Pass, State,
    state::{Attempt, Override},
};

pub(crate) const OWN_CONDITIONS: [&str; 3] = ["Available", "Progressing", "Degraded"];
/// Degraded's reason for a pass that was put together wrongly.
const INVALID_PASS: &str = "InvalidPass";

#[derive(Clone, Copy, PartialEq, Eq)]
enum Phase {
    /// No version has been reported yet.
    Bootstrapping,
    Updating,
    Steady,
}

/// How far the pass has come.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Progress {
    /// More tasks follow, or a transient error has kept them from being tried.
    Undecided,
    Waiting,
    Failed,
    Complete,
}

/// Decide the status. The same pass decided twice gives the same status, so nothing is written twice.
///
/// A pass that records a task that it does not name, or finishes without a version, is Degraded with the reason
/// `InvalidPass`, and leaves the versions as they are.
///
/// ```
/// use plimsoll_clusteroperator::{Pass, next_status};
/// use plimsoll_tasks::{Failure, Outcome};
///
/// let now = jiff::Timestamp::UNIX_EPOCH;
/// let pass = |version: &str, outcome: Outcome| {
///     let mut pass = Pass::new([("operator", version)].into_iter().collect());
///     pass.set_tasks(["Web"]).record("Web", outcome);
///     pass
/// };
/// let installed = next_status(&Default::default(), &pass("1.0", Outcome::Done), now);
/// let stuck = next_status(&installed, &pass("2.0", Failure::new("no quota").into()), now);
///
/// assert_eq!(stuck.version("operator"), Some("1.0"));
/// assert_eq!(stuck.condition("Available"), installed.condition("Available"));
/// assert_eq!(stuck.condition("Degraded").unwrap().reason, "WebFailed");
/// ```
pub fn next_status(
    previous: &ClusterOperatorStatus,
    pass: &Pass,
    now: Timestamp,
) -> ClusterOperatorStatus {
    let mut state = State::of(previous);
    let attempt = Attempt {
        version: target(previous, pass).to_owned(),
        resync: phase(previous, pass) == Phase::Steady,
    };
    let progress = advance(&mut state, pass, &attempt, now);
    let mut next = previous.clone();
    if progress == Progress::Complete {
        next.versions = entries(&pass.versions, previous);
        // Those that stay keep their places: tasks name them in the order in which replies arrive.
        (next.related_objects).retain(|object| pass.related.contains(object));
    }
    let phase = phase(&next, pass);
    if phase == Phase::Bootstrapping {
        state.down.clear();
    }
    let own = [
        available(&next, &state, phase, progress, pass, now),
        Some(progressing(&next, &state, phase, progress, pass)),
        Some(degraded(&state, &attempt, pass)),
    ];
    let own = own.into_iter().zip(OWN_CONDITIONS);
    let own = own.filter_map(|(decided, r#type)| overrule(r#type, decided, &state));
    let extra = (pass.conditions.iter()).filter(|update| !OWN_CONDITIONS.contains(&update.type_()));
    for update in own.chain(extra.cloned()) {
        set(&mut next.conditions, update, now);
    }
    relate(&mut next.related_objects, &pass.related);
    if let Some(entries) = &pass.extension {
        next.extension = Some(entries.clone().into());
    }
    state.store(&mut next);
    next
}

/// The operator's version. A pass that does not know it yet speaks of the reported one.
pub(crate) fn target<'a>(status: &'a ClusterOperatorStatus, pass: &'a Pass) -> &'a str {
    (pass.version().or(status.version("operator"))).unwrap_or("an unknown version")
}

/// Enter the pass's outcomes into the state.
fn advance(state: &mut State, pass: &Pass, attempt: &Attempt, now: Timestamp) -> Progress {
    state.enter(&attempt.version);
    let others = match &pass.tasks {
        Some(tasks) if !pass.exclusive => state.tasks_of_others(&attempt.version, tasks),
        _ => Vec::new(),
    };
    let mut progress = if pass.is_complete() && others.is_empty() {
        Progress::Complete
    } else {
        Progress::Undecided
    };
    state
        .failures
        .retain(|failure| failure.reason != INVALID_PASS);
    if let Some(mistake) = pass.mistake() {
        state.fail(INVALID_PASS.to_owned(), &mistake, attempt.clone());
        progress = Progress::Failed;
    }
    for (task, outcome) in &pass.outcomes {
        let reason = failure_reason(task);
        match state.deadlines.judge(task, outcome.clone(), now) {
            Outcome::Done => state.failures.retain(|failure| failure.reason != reason),
            Outcome::Waiting(wait) if wait.is_transient() || progress == Progress::Failed => {}
            Outcome::Waiting(_) => progress = Progress::Waiting,
            Outcome::Failed(failure) => {
                state.fail(reason, failure.message(), attempt.clone());
                progress = Progress::Failed;
            }
        }
    }
    if let Some(tasks) = &pass.tasks {
        state.note_tasks(&attempt.version, tasks, pass.exclusive);
        let recorded = pass.outcomes.iter().map(|(task, _)| task);
        let mut known = state.listed_tasks();
        known.extend(tasks.iter().chain(recorded).cloned());
        let rank = |reason: &str| match reason {
            INVALID_PASS => Some(known.len()),
            _ => known.iter().position(|task| failure_reason(task) == reason),
        };
        (state.deadlines).retain(|task| known.iter().any(|known| known == task));
        // No success can clear the failure of a task that is gone.
        state
            .failures
            .retain(|failure| progress == Progress::Undecided || rank(&failure.reason).is_some());
        state
            .failures
            .sort_by_key(|failure| rank(&failure.reason).unwrap_or(usize::MAX));
    }
    state.note_stop(pass.stop().map(|(task, _)| task));
    if let Some(down) = &pass.down {
        state.down = down
            .iter()
            .map(|name| {
                (
                    name.clone(),
                    state.down.get(name).map_or(now, |since| now.min(*since)),
                )
            })
            .collect();
    } else if progress == Progress::Complete {
        state.down.clear();
    }
    if let Some(notes) = &pass.notes {
        state.notes.clone_from(notes);
    }
    if progress == Progress::Complete {
        state.overrides.clear();
    }
    for update in (pass.conditions.iter()).filter(|update| OWN_CONDITIONS.contains(&update.type_()))
    {
        state.overrides.remove(update.type_());
        if update.status() != Status::from(update.type_() == "Available") {
            let bad = Override {
                status: update.status(),
                reason: update.reason().to_owned(),
                message: update.message().to_owned(),
            };
            state.overrides.insert(update.type_().to_owned(), bad);
        }
    }
    progress
}

/// The worse of what was decided and what the operator set. If both are bad, the message has both.
fn overrule(r#type: &str, decided: Option<Update>, state: &State) -> Option<Update> {
    let Some(given) = state.overrides.get(r#type) else {
        return decided;
    };
    let good = Status::from(r#type == "Available");
    let (update, message) = match decided.filter(|decided| decided.status() != good) {
        Some(decided) => {
            let message = format!("{}\n{}", decided.message(), given.message);
            (decided, message.trim().to_owned())
        }
        None => (Update::new(r#type, given.status), given.message.clone()),
    };
    let reason = Reason::new(&given.reason)
        .ok()
        .filter(|_| update.reason().is_empty());
    Some(
        reason
            .into_iter()
            .fold(update.with_message(message), Update::with_reason),
    )
}

pub(crate) fn matches(versions: &Versions, status: &ClusterOperatorStatus) -> bool {
    versions
        .iter()
        .all(|(name, version)| version.is_empty() || status.version(name) == Some(version))
}

fn phase(status: &ClusterOperatorStatus, pass: &Pass) -> Phase {
    // Until the operands are known, only the previous status can tell that one of them is changing.
    let was_updating = pass.tasks.is_none() && is_true(&status.conditions, "Progressing");
    match status.version("operator") {
        None => Phase::Bootstrapping,
        Some(_) if was_updating || !matches(&pass.versions, status) => Phase::Updating,
        Some(_) => Phase::Steady,
    }
}

fn entries(versions: &Versions, previous: &ClusterOperatorStatus) -> Vec<OperandVersion> {
    let entry = |(name, version): (&str, &str)| {
        let mut entry = OperandVersion::new(name, version);
        entry.extra.extend(
            previous
                .versions
                .iter()
                .filter(|old| old.name == name)
                .flat_map(|old| old.extra.clone()),
        );
        entry
    };
    versions.iter().map(entry).collect()
}

/// Sorted, because tasks find their objects in whatever order the server answers.
pub(crate) fn relate(objects: &mut Vec<RelatedObject>, more: &[RelatedObject]) {
    fn key(object: &RelatedObject) -> [&String; 4] {
        [
            &object.group,
            &object.resource,
            &object.namespace,
            &object.name,
        ]
    }
    objects.extend_from_slice(more);
    objects.sort_by(|a, b| key(a).cmp(&key(b)));
    objects.dedup_by(|a, b| key(a) == key(b));
}

fn good(r#type: &str, status: bool, message: String) -> Update {
    Update::new(r#type, status)
        .with_reason(Reason::AS_EXPECTED)
        .with_message(message)
}

/// `None` leaves it as it is.
fn available(
    status: &ClusterOperatorStatus,
    state: &State,
    phase: Phase,
    progress: Progress,
    pass: &Pass,
    now: Timestamp,
) -> Option<Update> {
    let deployed = || {
        good(
            "Available",
            true,
            format!(
                "Cluster has deployed {}",
                status.version("operator").unwrap_or_default()
            ),
        )
    };
    let unavailable = || {
        Update::new("Available", false).with_message(format!(
            "Cluster not available for {}",
            target(status, pass)
        ))
    };
    // With no failure, nothing else in the status names the cause.
    let down = || {
        let names: Vec<_> = state.down.keys().map(String::as_str).collect();
        let message = format!(
            "{}: no replica is ready in {}",
            unavailable().message(),
            names.join(", ")
        );
        unavailable()
            .with_reason(reason!("OperandDown"))
            .with_message(message)
    };
    // A wait with a limit becomes a failure. Until then, a slow rollout is not an outage.
    let is_down =
        pass.down.is_some() && !state.down.is_empty() && state.deadlines.next_after(now).is_none();
    let was_unavailable =
        |state: &State| !state.down.is_empty() || state.overrides.contains_key("Available");
    let (current, failing) = (status.condition("Available"), !state.failures.is_empty());
    let serving = current.is_some_and(|available| available.is_true());
    match phase {
        _ if is_down && !failing && (state.has_outage(now) || !serving) => Some(down()),
        _ if progress == Progress::Complete => Some(deployed()),
        Phase::Bootstrapping if serving => None,
        Phase::Bootstrapping if failing => Some(unavailable()),
        Phase::Bootstrapping => Some(Update::new("Available", false)),
        _ if failing && state.has_outage(now) => Some(unavailable()),
        // The replicas are back, though the task may still be failing.
        _ if !serving && !was_unavailable(state) && was_unavailable(&State::of(status)) => {
            Some(deployed())
        }
        _ => current.is_none().then(|| Update::new("Available", false)),
    }
}

fn progressing(
    status: &ClusterOperatorStatus,
    state: &State,
    phase: Phase,
    progress: Progress,
    pass: &Pass,
) -> Update {
    let version = target(status, pass);
    let failing = (state.failures.iter()).any(|failure| failure.attempt.is_of(version));
    let rolling_out = match progress {
        // One task's rollout may be followed by the next one's.
        Progress::Undecided => pass.rolling_out || is_true(&status.conditions, "Progressing"),
        Progress::Waiting => pass.rolling_out,
        Progress::Failed | Progress::Complete => false,
    };
    let (status, text) = match phase {
        Phase::Bootstrapping | Phase::Updating if failing => (true, "Unable to apply"),
        Phase::Bootstrapping => (true, "Cluster is bootstrapping"),
        Phase::Updating => (true, "Working towards"),
        Phase::Steady if rolling_out => (true, "Working towards"),
        Phase::Steady if failing => (false, "Error while reconciling"),
        Phase::Steady => {
            return good(
                "Progressing",
                false,
                format!("Cluster version is {version}"),
            );
        }
    };
    Update::new("Progressing", status).with_message(format!("{text} {version}"))
}

fn degraded(state: &State, attempt: &Attempt, pass: &Pass) -> Update {
    let Some(failure) = state.failures.first() else {
        return good("Degraded", false, pass.remark.clone());
    };
    // A failure stands until its task succeeds, but a version that has not failed is not blamed for it.
    let attempt = match failure.attempt.is_of(&attempt.version) {
        true => attempt,
        false => &failure.attempt,
    };
    let reason =
        Reason::new(&failure.reason).unwrap_or_else(|_| Reason::camel_case(&failure.reason));
    Update::new("Degraded", true)
        .with_reason(reason)
        .with_message(attempt.failed(&failure.error))
}
