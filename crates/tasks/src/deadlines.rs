//! How long each task has been waiting.

use std::{collections::BTreeMap, time::Duration};

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::{Outcome, Wait};

/// A wait that has not ended.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Standing {
    #[serde(default)]
    waiting_for: String,
    since: Timestamp,
    #[serde(default, skip_serializing_if = "String::is_empty")]
    progress: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    deadline: Option<Timestamp>,
}

impl Standing {
    /// A wait that began at `since` and has no deadline.
    pub fn new(message: impl Into<String>, since: Timestamp) -> Self {
        Self {
            waiting_for: message.into(),
            since,
            progress: String::new(),
            deadline: None,
        }
    }

    /// The latest message of the wait.
    pub fn message(&self) -> &str {
        &self.waiting_for
    }

    /// When the wait began, or last made progress.
    pub fn since(&self) -> Timestamp {
        self.since
    }

    /// When the wait becomes a failure.
    pub fn deadline(&self) -> Option<Timestamp> {
        self.deadline
    }
}

/// The clocks of all waiting tasks. Store it with the status, and a restart resets no deadline.
///
/// A task has two clocks: one for what it waits on, and one for [transient](Wait::transient) errors. So a lost
/// connection nine minutes into a rollout neither fails the task nor gives it ten more minutes.
///
/// ```
/// use std::time::Duration;
/// use plimsoll_tasks::{Deadlines, Outcome, Wait};
///
/// let start = jiff::Timestamp::UNIX_EPOCH;
/// let limit = Duration::from_secs(600);
/// let waiting = Outcome::from(Wait::new("deployment web").with_limit(limit));
///
/// let mut deadlines = Deadlines::new();
/// assert_eq!(deadlines.judge("Web", waiting.clone(), start), waiting);
/// assert_eq!(deadlines.next_after(start), Some(start + limit));
/// assert!(matches!(deadlines.judge("Web", waiting, start + limit), Outcome::Failed(_)));
/// ```
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Deadlines {
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    waits: BTreeMap<String, Standing>,
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    retries: BTreeMap<String, Standing>,
}

impl Deadlines {
    /// No task is waiting.
    pub fn new() -> Self {
        Self::default()
    }

    /// Record an outcome, and give it back: as a failure, if it is a wait at or past its limit.
    ///
    /// The task has already looked, so work that finishes as its deadline passes is done. A failure leaves the wait's
    /// clock running; only success or progress resets it.
    pub fn judge(&mut self, task: &str, outcome: Outcome, now: Timestamp) -> Outcome {
        if !matches!(&outcome, Outcome::Waiting(wait) if wait.is_transient()) {
            self.retries.remove(task);
        }
        match &outcome {
            Outcome::Done => drop(self.waits.remove(task)),
            Outcome::Failed(_) => {}
            Outcome::Waiting(wait) => {
                let clocks = if wait.is_transient() {
                    &mut self.retries
                } else {
                    &mut self.waits
                };
                let standing = advance(clocks.get(task), wait, now);
                let expired = standing.deadline.is_some_and(|deadline| deadline <= now);
                clocks.insert(task.to_owned(), standing);
                if expired {
                    return wait.timed_out().into();
                }
            }
        }
        outcome
    }

    /// What `task` is waiting on, apart from transient errors.
    pub fn wait(&self, task: &str) -> Option<&Standing> {
        self.waits.get(task)
    }

    /// The transient error that `task` is retrying.
    pub fn retry(&self, task: &str) -> Option<&Standing> {
        self.retries.get(task)
    }

    /// The earliest deadline after `now`: when to run again if no event comes.
    pub fn next_after(&self, now: Timestamp) -> Option<Timestamp> {
        let all = self.waits.values().chain(self.retries.values());
        all.filter_map(Standing::deadline)
            .filter(|deadline| *deadline > now)
            .min()
    }

    /// Forget the tasks for which `keep` is false.
    pub fn retain(&mut self, mut keep: impl FnMut(&str) -> bool) {
        self.waits.retain(|task, _| keep(task));
        self.retries.retain(|task, _| keep(task));
    }

    /// Forget transient errors that began after `time`, which may end before they are worth storing.
    pub fn forget_retries_after(&mut self, time: Timestamp) {
        self.retries.retain(|_, standing| standing.since <= time);
    }

    /// The wait that began first, apart from transient errors.
    pub fn oldest_wait(&self) -> Option<&Standing> {
        self.waits.values().min_by_key(|standing| standing.since)
    }

    /// Whether no task is waiting.
    pub fn is_empty(&self) -> bool {
        self.waits.is_empty() && self.retries.is_empty()
    }
}

fn advance(before: Option<&Standing>, wait: &Wait, now: Timestamp) -> Standing {
    let since = before
        .filter(|before| before.progress == wait.progress())
        // A start that lies ahead was stored by a process with a wrong clock.
        .map_or(now, |before| before.since.min(now));
    let after = |limit: Duration| since.checked_add(limit).ok();
    Standing {
        waiting_for: wait.message().to_owned(),
        since,
        progress: wait.progress().to_owned(),
        deadline: wait.limit().and_then(after),
    }
}
