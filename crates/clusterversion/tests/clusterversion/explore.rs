//! Every sequence of five outcomes, version changes and restarts, held to what a
//! reader of the status relies on.

use plimsoll_api::{ClusterVersion, ClusterVersionStatus};
use plimsoll_clusterversion::{
    Cause, Effect, Issue,
    status::{IssuesCondition, Mode, Pass, next_status},
};
use serde_json::json;

use crate::{cluster, minute, pass, release};

#[derive(Clone, Copy, Debug, PartialEq)]
enum Event {
    Advance,
    Wait,
    Fail,
    Complete,
    Retarget,
    Restart,
    AnHourPasses,
}
use Event::*;

const EVENTS: [Event; 7] = [
    Advance,
    Wait,
    Fail,
    Complete,
    Retarget,
    Restart,
    AnHourPasses,
];

#[derive(Clone)]
struct World {
    cluster: ClusterVersion,
    pass: Pass,
    minutes: i64,
    /// Each accepted version, oldest first, and whether the server was told that it completed.
    truth: Vec<(String, bool)>,
    trail: Vec<Event>,
}

impl World {
    fn start(&mut self, version: &str, mode: Mode) {
        self.pass = pass(version, mode);
        self.pass.progress.total = 9;
        self.pass.issues_condition = IssuesCondition::Maintain;
    }

    fn after(&self, event: Event) -> Option<Self> {
        let mut next = self.clone();
        next.trail.push(event);
        next.minutes += 1;
        let version = self.pass.release.version.clone();
        let issue =
            |cause, effect| vec![Issue::operator(cause, effect, "etcd", minute(self.minutes))];
        let progress = &mut next.pass.progress;
        progress.catching_up &= matches!(event, Advance | AnHourPasses);
        match event {
            Advance => progress.done += 1,
            Wait => progress.issues = issue(Cause::OperatorDegraded, Effect::FailAfterInterval),
            Fail => progress.issues = issue(Cause::OperatorNotAvailable, Effect::Fail),
            Complete => {
                (progress.mode, progress.issues) = (Mode::Reconciling, Vec::new());
                next.truth.last_mut()?.1 = true;
            }
            Retarget if progress.mode == Mode::Initializing => return None,
            Retarget => {
                let version = format!("4.1.{}", self.truth.len());
                next.start(&version, Mode::Updating);
                next.truth.push((version, false));
            }
            Restart => {
                next.start(
                    &version,
                    Mode::at_start(&self.cluster.status, &release(&version)),
                );
                next.pass.progress.catching_up = true;
                assert_eq!(
                    next.pass.progress.mode, self.pass.progress.mode,
                    "{:?}",
                    next.trail
                );
            }
            AnHourPasses => next.minutes += 60,
        }
        next.cluster.status = next_status(&self.cluster, &next.pass, minute(next.minutes));
        next.check(&self.cluster.status, event);
        Some(next)
    }

    fn check(&self, before: &ClusterVersionStatus, event: Event) {
        let (status, trail, now) = (&self.cluster.status, &self.trail, minute(self.minutes));
        assert_eq!(
            next_status(&self.cluster, &self.pass, now),
            *status,
            "a second write: {trail:?}"
        );
        if event == Restart {
            assert_eq!(status, before, "a restart wrote: {trail:?}");
        }

        let history = status
            .history
            .iter()
            .rev()
            .map(|e| (e.version.clone(), e.is_completed()));
        assert_eq!(Vec::from_iter(history), self.truth, "{trail:?}");
        let newest = &status.history[0];
        assert_eq!(status.desired.image, newest.image, "{trail:?}");
        assert_eq!(
            newest.completion_time.is_some(),
            newest.is_completed(),
            "{trail:?}"
        );
        for (old, new) in before.history.iter().rev().zip(status.history.iter().rev()) {
            assert_eq!(old.started_time, new.started_time, "{trail:?}");
            assert!(
                old.completion_time
                    .is_none_or(|at| new.completion_time == Some(at)),
                "{trail:?}"
            );
        }
        assert!(
            status.history[1..]
                .iter()
                .all(|e| e.completion_time.is_some()),
            "{trail:?}"
        );

        let condition = |type_| status.condition(type_).unwrap();
        let done = status
            .last_completed()
            .map(|e| format!("Done applying {}", e.version));
        assert_eq!(
            condition("Available").is_true(),
            done.is_some(),
            "{trail:?}"
        );
        assert_eq!(
            condition("Available").message,
            done.unwrap_or_default(),
            "{trail:?}"
        );
        assert_eq!(
            condition("Progressing").is_true(),
            !newest.is_completed(),
            "{trail:?}"
        );
        assert!(
            condition("Progressing").message.contains(&newest.version),
            "{trail:?}"
        );
        assert_eq!(
            status.condition("Upgradeable").is_some(),
            !newest.is_completed(),
            "{trail:?}"
        );

        let progress = &self.pass.progress;
        if !progress.catching_up {
            let fails = progress.issues.iter().any(|issue| {
                issue.effect() == Effect::Fail
                    || newest.is_completed()
                    || issue.deadline() <= Some(now)
            });
            assert_eq!(condition("Failing").is_true(), fails, "{trail:?}");
            let has_issues = !progress.issues.is_empty();
            assert_eq!(
                condition("ReconciliationIssues").is_true(),
                has_issues,
                "{trail:?}"
            );
            assert_eq!(
                condition("Progressing").message.contains("etcd"),
                has_issues,
                "{trail:?}"
            );
        }
        for new in &status.conditions {
            let unmoved = before
                .condition(&new.type_)
                .filter(|old| old.status == new.status);
            let expected = unmoved.map_or(Some(now), |old| old.last_transition_time);
            assert_eq!(
                new.last_transition_time, expected,
                "{}: {trail:?}",
                new.type_
            );
        }
    }

    fn explore(&self, depth: usize) -> usize {
        let next = EVENTS
            .iter()
            .filter(|_| depth > 0)
            .filter_map(|&event| self.after(event));
        1 + next.map(|world| world.explore(depth - 1)).sum::<usize>()
    }
}

#[test]
fn no_short_sequence_of_events_gives_a_wrong_status() {
    let mut world = World {
        cluster: cluster(json!({}), &[]),
        pass: Pass::default(),
        minutes: 0,
        truth: vec![("4.1.0".into(), false)],
        trail: Vec::new(),
    };
    world.start("4.1.0", Mode::Initializing);
    world.cluster.status = next_status(&world.cluster, &world.pass, minute(0));
    let installed = world.after(Complete).unwrap();
    assert!(world.explore(5) + installed.explore(5) > 20_000);
}
