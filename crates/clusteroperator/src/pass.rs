//! What an operator has found out in one pass over its tasks.

use plimsoll_api::RelatedObject;
use plimsoll_conditions::{Reason, Update};
use plimsoll_tasks::Outcome;
use plimsoll_versionstore::Versions;
use serde_json::{Map, Value};

/// A pass, finished or not. Report it after each task, so that a success is seen before the next task starts.
///
/// A pass speaks for the whole operator. For controllers that run at once, use a [`Syncer`](crate::Syncer).
#[derive(Clone, Debug)]
pub struct Pass {
    pub(crate) versions: Versions,
    pub(crate) tasks: Option<Vec<String>>,
    /// Whether `tasks` replaces the tasks of every earlier pass.
    pub(crate) exclusive: bool,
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
            exclusive: false,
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
    ///
    /// Tasks may be added or removed between passes. A list that does both at the same version is taken for
    /// another controller's, and clears none of the earlier list's failures or waits.
    pub fn set_tasks(&mut self, tasks: impl IntoIterator<Item = impl Into<String>>) -> &mut Self {
        self.tasks = Some(tasks.into_iter().map(Into::into).collect());
        self
    }

    /// Like [`set_tasks`](Self::set_tasks), and forget every other task. Use it if tasks can be renamed at run time.
    pub fn replace_tasks(
        &mut self,
        tasks: impl IntoIterator<Item = impl Into<String>>,
    ) -> &mut Self {
        self.exclusive = true;
        self.set_tasks(tasks)
    }

    /// Replace the versions that the pass set out for with those that its tasks have found.
    pub fn set_versions(&mut self, versions: Versions) -> &mut Self {
        self.versions = versions;
        self
    }

    /// Record how a task ended, in place of what was recorded for it before.
    pub fn record(&mut self, task: impl Into<String>, outcome: Outcome) -> &mut Self {
        let task = task.into();
        match self.outcomes.iter_mut().find(|(name, _)| *name == task) {
            Some((_, earlier)) => *earlier = outcome,
            None => self.outcomes.push((task, outcome)),
        }
        self
    }

    /// Say that a change we made is rolling out, which is Progressing even at a steady version.
    pub fn set_rolling_out(&mut self, yes: bool) -> &mut Self {
        self.rolling_out = yes;
        self
    }

    /// Name the operands that should have replicas and have none ready. If not called, what was known stands.
    ///
    /// After 2 minutes Available is False, unless no task has failed and one is still within its time limit.
    pub fn set_down(&mut self, operands: impl IntoIterator<Item = impl Into<String>>) -> &mut Self {
        self.down = Some(operands.into_iter().map(Into::into).collect());
        self
    }

    /// Describe a problem that is not a failure. It is the message of Degraded while that is False.
    pub fn set_remark(&mut self, text: impl Into<String>) -> &mut Self {
        self.remark = text.into();
        self
    }

    /// Add to `relatedObjects`. Those that a finished pass does not name are removed.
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

    /// Set a condition.
    ///
    /// Available, Progressing and Degraded are also decided from the tasks, and the worse status of the two is
    /// reported. A bad one that you set stands until you set the good one, or a pass finishes without it.
    pub fn set_condition(&mut self, update: Update) -> &mut Self {
        self.conditions
            .retain(|earlier| earlier.type_() != update.type_());
        self.conditions.push(update);
        self
    }

    /// Replace the entries of `status.extension`, apart from Plimsoll's own. If not called, they stay.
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

    /// What is wrong with the way in which the pass was put together.
    pub(crate) fn mistake(&self) -> Option<String> {
        let tasks = self.tasks.as_ref()?;
        if self.is_complete() {
            let mut names = self
                .versions
                .iter()
                .map(|(name, _)| name)
                .chain(["operator"]);
            let name = names.find(|name| self.versions.get(name).is_none_or(str::is_empty))?;
            return Some(format!(
                "every task is done, but the pass has no version for {name:?}"
            ));
        }
        let (name, _) = self
            .outcomes
            .iter()
            .find(|(name, _)| !tasks.contains(name))?;
        Some(format!(
            "the pass records the task {name:?}, but its tasks are {tasks:?}"
        ))
    }

    pub(crate) fn version(&self) -> Option<&str> {
        self.versions
            .get("operator")
            .filter(|version| !version.is_empty())
    }
}
