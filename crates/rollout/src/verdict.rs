//! What a task does with the verdict on one of its objects.

use plimsoll_apply::{Action, Applied};
use plimsoll_health::{Awaiting, Live, Readiness, Severity};
use serde::{Deserialize, Serialize};
use serde_json::Value;

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Verdict {
    Fine,
    /// Nothing is rolling out, and some pods do not run, for this cause. The task does not wait for them.
    Short(String),
    Awaited(String),
    /// Nothing is rolling out, and no pod is ready.
    Down(String),
    Failed(String),
    /// It cannot be brought up to date while it is suspended.
    Suspended,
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
    awaiting: &Awaiting,
    mark: Option<Mark>,
    changing_version: bool,
) -> (Verdict, Option<Mark>) {
    let suspension = applied.suspension();
    if suspension.is_some_and(|suspension| suspension.holds_back(changing_version)) {
        return (Verdict::Suspended, mark);
    }
    let (verdict, mark) = match (applied.live(), applied.readiness()) {
        (Some(live), _) if *awaiting != Awaiting::Never => {
            judge_state(applied, live, mark, changing_version)
        }
        (_, Readiness::Waiting(text)) if applied.is_terminating() => (Verdict::Awaited(text), None),
        (None, Readiness::Waiting(text)) if suspension.is_some() => (Verdict::Failed(text), None),
        (Some(job), Readiness::Failed(text)) if job.is_job() => (Verdict::Failed(text), None),
        _ => (Verdict::Fine, None),
    };
    match applied.contention() {
        Some(text) => (Verdict::Failed(text.to_owned()), mark),
        None => (verdict, mark),
    }
}

fn judge_state(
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
        || applied.is_terminating()
        || changing_version && mark.is_none();
    let verdict = match (applied.readiness(), applied.pod_trouble()) {
        (Readiness::Failed(text), _) => Verdict::Failed(text),
        (Readiness::Waiting(text), _) if awaited => Verdict::Awaited(text),
        (Readiness::Waiting(text), Some(pods)) if pods.severity() == Severity::CrashLoop => {
            Verdict::Failed(text)
        }
        (Readiness::Waiting(_), pods) if live.is_down() => Verdict::Down(match pods {
            Some(pods) => format!("no pod is ready: {}", pods.text()),
            None => "no pod is ready".to_owned(),
        }),
        (Readiness::Waiting(text), Some(_)) => Verdict::Short(text),
        (Readiness::Waiting(_), None) => Verdict::Fine,
        _ => {
            let mark = (changing_version && live.runs_replicas()).then_some(rolled_out);
            return (Verdict::Fine, mark);
        }
    };
    (verdict, mark)
}
