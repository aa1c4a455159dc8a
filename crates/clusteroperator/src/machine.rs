//! The status machine: from the previous status and a pass to the next status.

use jiff::Timestamp;
use plimsoll_api::{ClusterOperatorStatus, OperandVersion, RelatedObject};
use plimsoll_conditions::{Reason, Update, is_true, set};
use plimsoll_tasks::{Outcome, failure_reason};
use plimsoll_versionstore::Versions;

use crate::{Pass, State, state::Attempt};

pub(crate) const OWN_CONDITIONS: [&str; 3] = ["Available", "Progressing", "Degraded"];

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
    /// More tasks follow, or passing trouble hides what they would find.
    Undecided,
    Waiting,
    Failed,
    Complete,
}

/// Decide the status. The same pass decided twice gives the same status, so nothing is written twice.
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
        version: pass.version().to_owned(),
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
    for update in own
        .into_iter()
        .flatten()
        .chain(pass.conditions.iter().cloned())
    {
        set(&mut next.conditions, update, now);
    }
    relate(&mut next.related_objects, &pass.related);
    if let Some(entries) = &pass.extension {
        next.extension = Some(entries.clone().into());
    }
    state.store(&mut next);
    next
}

/// Enter the pass's outcomes into what stands.
fn advance(state: &mut State, pass: &Pass, attempt: &Attempt, now: Timestamp) -> Progress {
    state.enter(pass.version());
    let mut progress = if pass.is_complete() {
        Progress::Complete
    } else {
        Progress::Undecided
    };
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
        let rank = |reason: &str| tasks.iter().position(|task| failure_reason(task) == reason);
        state
            .deadlines
            .retain(|task| tasks.iter().any(|known| known == task));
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
    progress
}

pub(crate) fn matches(versions: &Versions, status: &ClusterOperatorStatus) -> bool {
    versions
        .iter()
        .all(|(name, version)| status.version(name) == Some(version))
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
fn relate(objects: &mut Vec<RelatedObject>, more: &[RelatedObject]) {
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
        Update::new("Available", false)
            .with_message(format!("Cluster not available for {}", pass.version()))
    };
    let (current, failing) = (status.condition("Available"), !state.failures.is_empty());
    let serving = current.is_some_and(|available| available.is_true());
    match phase {
        _ if progress == Progress::Complete => Some(deployed()),
        Phase::Bootstrapping if serving => None,
        Phase::Bootstrapping if failing => Some(unavailable()),
        Phase::Bootstrapping => Some(Update::new("Available", false)),
        _ if failing && state.has_outage(now) => Some(unavailable()),
        // The replicas are back, though the task may still be failing.
        _ if !serving && state.down.is_empty() && !State::of(status).down.is_empty() => {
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
    let version = pass.version();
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
