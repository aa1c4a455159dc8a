//! Turns the state of one applied object into its effect on the task.

use plimsoll_apply::{Action, Applied};
use plimsoll_health::{Awaiting, Live, Readiness, Severity};
use serde::{Deserialize, Serialize};
use serde_json::Value;

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Verdict {
    Done,
    /// Nothing is rolling out, and some pods do not run, for this cause. The task does not wait for them.
    ShortOfPods(String),
    Waiting(String),
    /// Nothing is rolling out, and no pod is ready.
    Down(String),
    Failed(String),
    /// It cannot be brought up to date while it is suspended.
    Suspended,
}

/// What is stored in the status about an object, under its id, so that a restarted operator reaches
/// the same verdict.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) enum ObjectNote {
    /// We changed it, and it has not been ready since.
    RollingOut,
    /// In this change of version, it has been ready at this generation.
    RolledOut(i64),
    /// The Job of this manifest digest has completed, so its TTL may remove it.
    Finished(String),
}

impl ObjectNote {
    pub(crate) fn read(note: Value) -> Option<Self> {
        serde_json::from_value(note).ok()
    }

    pub(crate) fn write(self) -> Value {
        serde_json::to_value(self).unwrap_or_default()
    }
}

pub(crate) fn judge(
    applied: &Applied,
    awaiting: &Awaiting,
    note: Option<ObjectNote>,
    changing_version: bool,
) -> (Verdict, Option<ObjectNote>) {
    let suspension = applied.suspension();
    if suspension.is_some_and(|suspension| suspension.holds_back(changing_version)) {
        return (Verdict::Suspended, note);
    }
    let (verdict, note) = match (applied.live(), applied.readiness()) {
        (Some(live), _) if *awaiting != Awaiting::Never => {
            judge_state(applied, live, note, changing_version)
        }
        (_, Readiness::Waiting(text)) if applied.is_terminating() => (Verdict::Waiting(text), None),
        (None, Readiness::Waiting(text)) if suspension.is_some() => (Verdict::Failed(text), None),
        (Some(job), Readiness::Failed(text)) if job.is_job() => (Verdict::Failed(text), None),
        _ => (Verdict::Done, None),
    };
    match applied.contention() {
        Some(text) => (Verdict::Failed(text.to_owned()), note),
        None => (verdict, note),
    }
}

fn judge_state(
    applied: &Applied,
    live: &Live,
    note: Option<ObjectNote>,
    changing_version: bool,
) -> (Verdict, Option<ObjectNote>) {
    let rolled_out = ObjectNote::RolledOut(live.generation());
    let started = live.is_job() && matches!(applied.action(), Action::Created | Action::Recreated);
    let changed_by_us = started || applied.is_rolling_out() || note == Some(ObjectNote::RollingOut);
    let note = if changed_by_us {
        Some(ObjectNote::RollingOut)
    } else {
        note.filter(|note| *note == rolled_out)
    };
    let awaited = changed_by_us
        || !live.runs_replicas()
        || applied.is_terminating()
        || changing_version && note.is_none();
    let verdict = match (applied.readiness(), applied.pod_trouble()) {
        (Readiness::Failed(text), _) => Verdict::Failed(text),
        (Readiness::Waiting(text), _) if awaited => Verdict::Waiting(text),
        (Readiness::Waiting(text), Some(pods)) if pods.severity() == Severity::CrashLoop => {
            Verdict::Failed(text)
        }
        (Readiness::Waiting(_), pods) if live.is_down() => Verdict::Down(match pods {
            Some(pods) => format!("no pod is ready: {}", pods.text()),
            None => "no pod is ready".to_owned(),
        }),
        (Readiness::Waiting(text), Some(_)) => Verdict::ShortOfPods(text),
        (Readiness::Waiting(_), None) => Verdict::Done,
        _ => {
            let note = (changing_version && live.runs_replicas()).then_some(rolled_out);
            return (Verdict::Done, note);
        }
    };
    (verdict, note)
}
