//! A status that passes are told to, one after another.

use jiff::{SignedDuration, Timestamp};
use plimsoll_api::ClusterOperatorStatus;
use plimsoll_clusteroperator::{Pass, next_status};
use plimsoll_tasks::Outcome;

pub(crate) const TASKS: [&str; 3] = ["RenderConfig", "A", "B"];

#[derive(Clone)]
pub(crate) struct Story {
    pub(crate) status: ClusterOperatorStatus,
    pub(crate) now: Timestamp,
}

/// A pass in which the tasks end so, in order.
pub(crate) fn pass(version: &str, outcomes: &[Outcome]) -> Pass {
    let known = outcomes.first().is_some_and(Outcome::is_done);
    let operand = known.then(|| ("web", format!("web:{version}")));
    let mut pass = Pass::new(
        [("operator", version.to_owned())]
            .into_iter()
            .chain(operand)
            .collect(),
    );
    if known {
        pass.set_tasks(TASKS);
    }
    for (task, outcome) in TASKS.into_iter().zip(outcomes) {
        pass.record(task, outcome.clone());
    }
    pass
}

impl Story {
    pub(crate) fn new() -> Self {
        Self {
            status: ClusterOperatorStatus::default(),
            now: "2026-01-01T00:00:00Z".parse().unwrap(),
        }
    }

    pub(crate) fn installed() -> Self {
        let mut story = Self::new();
        story.tell(&pass("1", &[Outcome::Done, Outcome::Done, Outcome::Done]));
        story
    }

    pub(crate) fn wait(&mut self, seconds: i64) -> &mut Self {
        self.now += SignedDuration::from_secs(seconds);
        self
    }

    /// The status goes through JSON, as it does in a restart.
    pub(crate) fn tell(&mut self, pass: &Pass) -> &mut Self {
        let next = next_status(&self.status, pass, self.now);
        self.status = serde_json::from_value(serde_json::to_value(next).unwrap()).unwrap();
        self
    }

    pub(crate) fn is(&self, r#type: &str) -> bool {
        self.status
            .condition(r#type)
            .is_some_and(|condition| condition.is_true())
    }

    pub(crate) fn reads(&self, r#type: &str) -> String {
        let condition = self.status.condition(r#type).unwrap();
        format!(
            "{}/{}: {}",
            condition.status, condition.reason, condition.message
        )
    }
}
