//! Whether a task must wait for a workload, Job or CRD.

use plimsoll_apply::{Action, Applied, Live, Readiness};
use serde::{Deserialize, Serialize};
use serde_json::Value;

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Verdict {
    Fine,
    Awaited(String),
    /// Nothing is rolling out, and no pod is ready.
    Down,
    Failed(String),
}

/// What is noted of an object, under its id, so that a restart judges it as we did.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) enum Mark {
    /// We changed it, and it has not been ready since.
    RollingOut,
    /// In this change of version, it has been ready at this generation.
    RolledOut(i64),
    /// The Job of this manifest digest has completed, so its TTL may remove it.
    Finished(String),
}

impl Mark {
    pub(crate) fn read(note: Value) -> Option<Self> {
        serde_json::from_value(note).ok()
    }

    pub(crate) fn write(self) -> Value {
        serde_json::to_value(self).unwrap_or_default()
    }
}

pub(crate) fn judge(
    applied: &Applied,
    live: &Live,
    mark: Option<Mark>,
    changing_version: bool,
) -> (Verdict, Option<Mark>) {
    let rolled_out = Mark::RolledOut(live.generation());
    let started = live.is_job() && matches!(applied.action(), Action::Created | Action::Recreated);
    let ours = started || applied.is_rolling_out() || mark == Some(Mark::RollingOut);
    let mark = if ours {
        Some(Mark::RollingOut)
    } else {
        mark.filter(|mark| *mark == rolled_out)
    };
    let awaited = ours
        || !live.runs_replicas()
        || live.is_terminating()
        || changing_version && mark.is_none();
    match applied.readiness() {
        Readiness::Ready => (
            Verdict::Fine,
            (changing_version && live.runs_replicas()).then_some(rolled_out),
        ),
        Readiness::Failed(text) => (Verdict::Failed(text), mark),
        Readiness::Waiting(text) if awaited => (Verdict::Awaited(text), mark),
        _ if live.is_down() => (Verdict::Down, mark),
        _ => (Verdict::Fine, mark),
    }
}
