//! What an operator has found out in one pass over its tasks.

use plimsoll_api::RelatedObject;
use plimsoll_conditions::{Reason, Update};
use plimsoll_tasks::Outcome;
use plimsoll_versionstore::Versions;
use serde_json::{Map, Value};

/// A pass, finished or not. Report it after each task, so that a success is seen before the next task starts.
#[derive(Clone, Debug)]
pub struct Pass {
    pub(crate) versions: Versions,
    pub(crate) tasks: Option<Vec<String>>,
    pub(crate) outcomes: Vec<(String, Outcome)>,
    pub(crate) rolling_out: bool,
    pub(crate) down: Option<Vec<String>>,
    pub(crate) remark: String,
    pub(crate) related: Vec<RelatedObject>,
    pub(crate) conditions: Vec<Update>,
    pub(crate) extension: Option<Map<String, Value>>,
    pub(crate) notes: Option<Map<String, Value>>,
}

impl Pass {
    /// A pass towards these versions, one of which is named `operator`.
    ///
    /// Until [`set_tasks`](Self::set_tasks) is called, the versions count as incomplete and the pass cannot finish.
    pub fn new(versions: Versions) -> Self {
        Self {
            versions,
            tasks: None,
            outcomes: Vec::new(),
            rolling_out: false,
            down: None,
            remark: String::new(),
            related: Vec::new(),
            conditions: Vec::new(),
            extension: None,
            notes: None,
        }
    }

    /// Name every task, in order. The versions are reported when all are done.
    pub fn set_tasks(&mut self, tasks: impl IntoIterator<Item = impl Into<String>>) -> &mut Self {
        self.tasks = Some(tasks.into_iter().map(Into::into).collect());
        self
    }

    /// Replace the versions that the pass set out for with those that its tasks have found.
    pub fn set_versions(&mut self, versions: Versions) -> &mut Self {
        self.versions = versions;
        self
    }

    /// Record how a task ended.
    pub fn record(&mut self, task: impl Into<String>, outcome: Outcome) -> &mut Self {
        self.outcomes.push((task.into(), outcome));
        self
    }

    /// Say that a change we made is rolling out, which is Progressing even at a steady version.
    pub fn set_rolling_out(&mut self, yes: bool) -> &mut Self {
        self.rolling_out = yes;
        self
    }

    /// Name the operands that should have replicas and have none ready. If not called, what was known stands.
    pub fn set_down(&mut self, operands: impl IntoIterator<Item = impl Into<String>>) -> &mut Self {
        self.down = Some(operands.into_iter().map(Into::into).collect());
        self
    }

    /// Name trouble that is no failure. It is the message of Degraded while that is False.
    pub fn set_remark(&mut self, text: impl Into<String>) -> &mut Self {
        self.remark = text.into();
        self
    }

    /// Add to `relatedObjects`. Those that a finished pass does not name go.
    pub fn relate(&mut self, objects: impl IntoIterator<Item = RelatedObject>) -> &mut Self {
        self.related.extend(objects);
        self
    }

    /// Set `Upgradeable`: True for `None`, or False with this reason and message.
    pub fn set_upgradeable(&mut self, blocker: Option<(Reason, String)>) -> &mut Self {
        self.set_condition(match blocker {
            None => Update::new("Upgradeable", true).with_reason(Reason::AS_EXPECTED),
            Some((reason, message)) => Update::new("Upgradeable", false)
                .with_reason(reason)
                .with_message(message),
        })
    }

    /// Set a condition other than Available, Progressing and Degraded, which are the machine's own.
    pub fn set_condition(&mut self, update: Update) -> &mut Self {
        self.conditions
            .retain(|earlier| earlier.type_() != update.type_());
        if !crate::machine::OWN_CONDITIONS.contains(&update.type_()) {
            self.conditions.push(update);
        }
        self
    }

    /// Replace the entries of `status.extension`, the machine's own aside. If not called, they stay.
    pub fn set_extension(&mut self, entries: Map<String, Value>) -> &mut Self {
        self.extension = Some(entries);
        self
    }

    /// Replace what the operator wants to remember across restarts; see [`State::notes`](crate::State::notes).
    pub fn set_notes(&mut self, notes: Map<String, Value>) -> &mut Self {
        self.notes = Some(notes);
        self
    }

    /// Whether every task is done.
    pub fn is_complete(&self) -> bool {
        let done = |task: &String| self.outcomes.iter().any(|(name, _)| name == task);
        self.stop().is_none()
            && self
                .tasks
                .as_ref()
                .is_some_and(|tasks| tasks.iter().all(done))
    }

    /// The first task that is not done, and why.
    pub fn stop(&self) -> Option<(&str, &Outcome)> {
        self.outcomes
            .iter()
            .find(|(_, outcome)| !outcome.is_done())
            .map(|(task, outcome)| (task.as_str(), outcome))
    }

    pub(crate) fn version(&self) -> &str {
        self.versions.get("operator").unwrap_or_default()
    }
}
