//! What must survive a restart, kept in `status.extension`.

use std::collections::BTreeMap;

use jiff::Timestamp;
use plimsoll_api::ClusterOperatorStatus;
use plimsoll_conditions::{Status, bound_message};
use plimsoll_tasks::{Deadlines, GRACE, failure_reason};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

/// The entry of `status.extension` that holds the [`State`].
pub const STATE_KEY: &str = "plimsoll.dev/state";
/// The entry of `status.extension` that names what is awaited.
pub const LAST_SYNC_ERROR: &str = "lastSyncError";

/// The waits, failures and outages that stand. A healthy operator at rest has none.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct State {
    #[serde(flatten)]
    pub(crate) deadlines: Deadlines,
    /// The operator's version that the waits began under. Another version gets the whole of each time limit.
    #[serde(rename = "waitsOfVersion", skip_serializing_if = "Option::is_none")]
    waits_of: Option<String>,
    /// The task that holds the pass up, where a later one has waited for longer.
    #[serde(skip_serializing_if = "Option::is_none")]
    awaited: Option<String>,
    /// The earliest task's comes first.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub(crate) failures: Vec<StandingFailure>,
    /// Since when each operand has had no ready replica.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub(crate) down: BTreeMap<String, Timestamp>,
    #[serde(skip_serializing_if = "Map::is_empty")]
    pub(crate) notes: Map<String, Value>,
    /// Bad statuses of Available, Progressing and Degraded that the operator set itself, by type.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub(crate) overrides: BTreeMap<String, Override>,
    /// The task lists of the passes that have a standing failure or wait.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    unfinished: Vec<TaskList>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Override {
    pub(crate) status: Status,
    pub(crate) reason: String,
    pub(crate) message: String,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct TaskList {
    version: String,
    tasks: Vec<String>,
}

impl TaskList {
    /// Whether `tasks` is more than this list with tasks added, or with tasks removed.
    fn is_separate_from(&self, version: &str, tasks: &[String]) -> bool {
        self.version == version
            && self.tasks.iter().any(|task| !tasks.contains(task))
            && tasks.iter().any(|task| !self.tasks.contains(task))
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct StandingFailure {
    pub(crate) reason: String,
    pub(crate) error: String,
    #[serde(flatten)]
    pub(crate) attempt: Attempt,
}

/// What the operator was doing when a task failed.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Attempt {
    /// The operator's version; empty if that is not known.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub(crate) version: String,
    /// Whether that version had been reported already.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub(crate) resync: bool,
}

impl Attempt {
    /// Degraded's message.
    pub(crate) fn failed(&self, error: &str) -> String {
        let version = &self.version;
        match self.resync {
            true => format!("Failed to resync {version} because: {error}"),
            false => format!("Unable to apply {version}: {error}"),
        }
    }

    /// The reverse of [`failed`](Self::failed), for a predecessor that stored neither part.
    fn read(message: &str) -> Option<(Self, &str)> {
        let (head, error) = message.split_once(": ")?;
        let applying = head.strip_prefix("Unable to apply ");
        let version = applying.or(head.strip_prefix("Failed to resync "))?;
        let attempt = Self {
            version: version.trim_end_matches(" because").to_owned(),
            resync: applying.is_none(),
        };
        Some((attempt, error))
    }

    pub(crate) fn is_of(&self, version: &str) -> bool {
        self.version.is_empty() || self.version == version
    }
}

impl State {
    /// The state that a status holds.
    pub fn of(status: &ClusterOperatorStatus) -> Self {
        let stored = status
            .extension
            .as_ref()
            .and_then(|extension| extension.get(STATE_KEY));
        let mut state = stored
            .and_then(|stored| Self::deserialize(stored).ok())
            .unwrap_or_default();
        let Some(degraded) = status.condition("Degraded").filter(|c| c.is_true()) else {
            return state;
        };
        if state.overrides.contains_key("Degraded") {
            return state;
        }
        let (attempt, error) = Attempt::read(&degraded.message).unwrap_or_else(|| {
            let version = status.version("operator").unwrap_or_default().to_owned();
            let resync = !version.is_empty();
            (Attempt { version, resync }, &degraded.message)
        });
        // A predecessor's failure is known only from its condition.
        if state.failures.is_empty() {
            state.fail(degraded.reason.clone(), error, attempt.clone());
        }
        for failure in &mut state.failures {
            if failure.attempt.version.is_empty() {
                failure.attempt = attempt.clone();
            }
        }
        state
    }

    /// The clocks of the tasks that wait.
    pub fn deadlines(&self) -> &Deadlines {
        &self.deadlines
    }

    /// What the operator last gave to [`Pass::set_notes`](crate::Pass::set_notes).
    pub fn notes(&self) -> &Map<String, Value> {
        &self.notes
    }

    /// Whether the last [`Pass::set_down`](crate::Pass::set_down) named this operand.
    pub fn is_down(&self, operand: &str) -> bool {
        self.down.contains_key(operand)
    }

    /// When the status would next change with no event.
    pub fn next_deadline(&self, now: Timestamp) -> Option<Timestamp> {
        self.outage_deadlines()
            .filter(|deadline| *deadline > now)
            .chain(self.deadlines.next_after(now))
            .min()
    }

    pub(crate) fn has_outage(&self, now: Timestamp) -> bool {
        self.outage_deadlines().any(|deadline| deadline <= now)
    }

    fn outage_deadlines(&self) -> impl Iterator<Item = Timestamp> {
        self.down
            .values()
            .filter_map(|since| since.checked_add(GRACE).ok())
    }

    pub(crate) fn fail(&mut self, reason: String, error: &str, attempt: Attempt) {
        let error = bound_message(error.to_owned());
        let failure = StandingFailure {
            reason,
            error,
            attempt,
        };
        match (self.failures.iter_mut()).find(|known| known.reason == failure.reason) {
            Some(known) => *known = failure,
            None => self.failures.insert(0, failure),
        }
    }

    fn is_unfinished(&self, task: &str) -> bool {
        let reason = failure_reason(task);
        self.deadlines
            .wait(task)
            .or(self.deadlines.retry(task))
            .is_some()
            || self.failures.iter().any(|failure| failure.reason == reason)
    }

    /// The tasks that have failed or wait in the passes of other controllers than the one that runs `tasks`.
    pub(crate) fn tasks_of_others(&self, version: &str, tasks: &[String]) -> Vec<String> {
        let lists = (self.unfinished.iter()).filter(|list| list.is_separate_from(version, tasks));
        let others = lists.flat_map(|list| &list.tasks);
        let unfinished = others.filter(|task| !tasks.contains(task) && self.is_unfinished(task));
        unfinished.cloned().collect()
    }

    /// Remember which tasks belong to one pass. An exclusive list has no others to be told from.
    pub(crate) fn note_tasks(&mut self, version: &str, tasks: &[String], exclusive: bool) {
        (self.unfinished).retain(|list| !exclusive && list.is_separate_from(version, tasks));
        self.unfinished.extend((!exclusive).then(|| TaskList {
            version: version.to_owned(),
            tasks: tasks.to_vec(),
        }));
        self.unfinished.sort_by(|a, b| a.tasks.cmp(&b.tasks));
    }

    /// Every task that is known, in an order that does not depend on which pass came last.
    pub(crate) fn listed_tasks(&self) -> Vec<String> {
        self.unfinished
            .iter()
            .flat_map(|list| list.tasks.clone())
            .collect()
    }

    /// Drop the clocks that were started under another version.
    pub(crate) fn enter(&mut self, version: &str) {
        let failed = self.failures.first().map(|failure| &failure.attempt);
        let is_new = match self.waits_of.replace(version.to_owned()) {
            Some(before) => before != version,
            None => failed.is_some_and(|attempt| !attempt.is_of(version)),
        };
        if is_new {
            self.deadlines = Deadlines::new();
        }
    }

    /// A later task's wait keeps its clock, but nobody has looked at it since the pass stopped before it.
    pub(crate) fn note_stop(&mut self, task: Option<&str>) {
        let task = task.map(str::to_owned).or(self.awaited.take());
        let oldest = self.deadlines.oldest_wait();
        let younger = |wait| Some(wait) != oldest;
        self.awaited = task.filter(|task| self.deadlines.wait(task).is_some_and(younger));
    }

    pub(crate) fn store(mut self, status: &mut ClusterOperatorStatus) {
        self.waits_of.take_if(|_| self.deadlines.is_empty());
        let mut lists = std::mem::take(&mut self.unfinished);
        lists.retain(|list| list.tasks.iter().any(|task| self.is_unfinished(task)));
        self.unfinished = lists;
        let mut entries = extension_of(status);
        entries.retain(|key, _| key != STATE_KEY && key != LAST_SYNC_ERROR);
        let awaited = self.awaited.as_ref();
        let awaited = awaited.and_then(|task| self.deadlines.wait(task));
        if let Some(wait) = awaited.or(self.deadlines.oldest_wait()) {
            entries.insert(
                LAST_SYNC_ERROR.to_owned(),
                bound_message(wait.message().to_owned()).into(),
            );
        }
        if self != Self::default() {
            entries.insert(
                STATE_KEY.to_owned(),
                serde_json::to_value(self).unwrap_or_default(),
            );
        }
        status.extension = (!entries.is_empty()).then_some(entries.into());
    }
}

pub(crate) fn extension_of(status: &ClusterOperatorStatus) -> Map<String, Value> {
    status
        .extension
        .as_ref()
        .and_then(Value::as_object)
        .cloned()
        .unwrap_or_default()
}
