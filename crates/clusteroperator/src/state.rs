//! What must survive a restart, kept in `status.extension`.

use std::collections::BTreeMap;

use jiff::Timestamp;
use plimsoll_api::ClusterOperatorStatus;
use plimsoll_conditions::bound_message;
use plimsoll_tasks::{Deadlines, GRACE};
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
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct StandingFailure {
    pub(crate) reason: String,
    pub(crate) error: String,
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
        // A predecessor's failure is known only from its condition.
        if let Some(degraded) = status
            .condition("Degraded")
            .filter(|degraded| degraded.is_true() && state.failures.is_empty())
        {
            let prefixed = ["Unable to apply ", "Failed to resync "]
                .iter()
                .any(|start| degraded.message.starts_with(start));
            let error = degraded
                .message
                .split_once(": ")
                .filter(|_| prefixed)
                .map_or(&*degraded.message, |(_, error)| error);
            state.fail(degraded.reason.clone(), error);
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

    pub(crate) fn fail(&mut self, reason: String, error: &str) {
        let error = bound_message(error.to_owned());
        match self
            .failures
            .iter_mut()
            .find(|failure| failure.reason == reason)
        {
            Some(failure) => failure.error = error,
            None => self.failures.insert(0, StandingFailure { reason, error }),
        }
    }

    /// A later task's wait keeps its clock, but nobody has looked at it since the pass stopped short.
    pub(crate) fn note_stop(&mut self, task: Option<&str>) {
        let task = task.map(str::to_owned).or(self.awaited.take());
        let oldest = self.deadlines.oldest_wait();
        let younger = |wait| Some(wait) != oldest;
        self.awaited = task.filter(|task| self.deadlines.wait(task).is_some_and(younger));
    }

    pub(crate) fn store(&self, status: &mut ClusterOperatorStatus) {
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
        if *self != Self::default() {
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
