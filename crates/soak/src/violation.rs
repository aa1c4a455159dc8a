//! The promises, and the error for a broken one.

use std::fmt;

/// What the operators promise under any fault.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Promise {
    /// Every round ends, and no process ends by itself.
    Converges,
    /// The objects end as an undisturbed run leaves them.
    SameEnd,
    /// No task or run level starts before those ahead of it are done.
    Order,
    /// No version is reported before it has rolled out, nor taken back.
    NoEarlyVersion,
    /// No workload rolls out twice for one release, and no Job runs twice.
    OneRollout,
    /// Never Degraded or Failing, Available stays, and Progressing is True while a release rolls out.
    TrueConditions,
    /// No history entry is lost, doubled or rewritten.
    History,
    /// No wait starts again.
    Deadlines,
    /// `plimsoll check --watch` finds no violation.
    Check,
    /// Only the leader writes.
    OneWriter,
    /// A leader outlasts an outage.
    KeepsLease,
    /// Memory and open files do not grow.
    Flat,
    /// Whenever a version is reported, its pods are running it.
    Running,
    /// Nothing that a release holds is deleted. What has left it is, but only after the rollout.
    Pruning,
}

/// A broken promise.
#[derive(Clone, Debug)]
pub struct Violation {
    promise: Promise,
    detail: String,
}

impl Promise {
    pub(crate) fn broken(self, detail: impl fmt::Display) -> Violation {
        Violation {
            promise: self,
            detail: detail.to_string(),
        }
    }

    pub(crate) fn require(self, kept: bool, why: impl FnOnce() -> String) -> Result<(), Violation> {
        kept.then_some(()).ok_or_else(|| self.broken(why()))
    }
}

impl Violation {
    /// The promise that was broken.
    pub fn promise(&self) -> Promise {
        self.promise
    }

    pub(crate) fn with(mut self, evidence: &str) -> Self {
        self.detail = format!("{}\n{evidence}", self.detail);
        self
    }
}

impl fmt::Display for Violation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:?}: {}", self.promise, self.detail)
    }
}

impl std::error::Error for Violation {}
