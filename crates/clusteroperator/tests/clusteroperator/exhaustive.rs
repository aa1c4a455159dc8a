//! Every sequence of passes, version changes and pauses, up to a depth, against a model of the invariants.
//!
//! The machine keeps nothing but the status, so each step is also a restart, and each prefix a cancelled pass.

use std::{collections::HashSet, time::Duration};

use plimsoll_clusteroperator::next_status;
use plimsoll_conditions::Reason;
use plimsoll_tasks::{Failure, Outcome, Wait};

use crate::story::{Story, TASKS, pass};

const LIMIT: i64 = 240;
const GRACE: i64 = 120;

#[derive(Clone, Copy, Debug, PartialEq)]
enum End {
    Done,
    Waiting,
    RollingOut,
    Transient,
    Failed,
}

#[derive(Clone, Copy, Debug)]
struct Step {
    pause: i64,
    version: &'static str,
    /// The tasks before this one are done.
    task: usize,
    end: End,
    down: bool,
}

/// What is true, as ages in seconds.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
struct Truth {
    deployed: Option<&'static str>,
    /// The version that each task's standing failure happened to.
    failing: [Option<&'static str>; 3],
    /// The version of the last pass, which the clocks belong to.
    version: &'static str,
    waiting: [Option<i64>; 3],
    retrying: [Option<i64>; 3],
    down: Option<i64>,
}

impl Truth {
    fn advance(&mut self, step: Step) {
        let clocks = self
            .waiting
            .iter_mut()
            .chain(&mut self.retrying)
            .chain([&mut self.down]);
        clocks
            .flatten()
            .for_each(|age| *age = (*age + step.pause).min(LIMIT));
        if std::mem::replace(&mut self.version, step.version) != step.version {
            (self.waiting, self.retrying) = Default::default();
        }
        let task = step.task;
        for done in 0..task + usize::from(step.end == End::Done) {
            (self.failing[done], self.waiting[done], self.retrying[done]) = (None, None, None);
        }
        let retrying = self.retrying[task].take();
        let fails = match step.end {
            End::Done => false,
            End::Failed => true,
            End::Transient => *self.retrying[task].insert(retrying.unwrap_or(0)) >= GRACE,
            End::Waiting | End::RollingOut => *self.waiting[task].get_or_insert(0) >= LIMIT,
        };
        if fails {
            self.failing[task] = Some(step.version);
        }
        if step.finishes() {
            (self.deployed, self.down) = (Some(step.version), None);
        } else if step.end != End::Done {
            self.down = (step.down && self.deployed.is_some()).then(|| self.down.unwrap_or(0));
        }
    }
}

impl Step {
    fn all() -> Vec<Self> {
        let mut steps = Vec::new();
        for (pause, version) in [(0, "1"), (0, "2"), (GRACE, "1"), (GRACE, "2")] {
            for task in 0..TASKS.len() {
                let ends = [
                    End::Done,
                    End::Transient,
                    End::Failed,
                    End::Waiting,
                    End::RollingOut,
                ];
                for end in ends.into_iter().take(if task == 0 { 3 } else { 5 }) {
                    let downs =
                        [false, true]
                            .into_iter()
                            .take(if end == End::Done { 1 } else { 2 });
                    steps.extend(downs.map(|down| Self {
                        pause,
                        version,
                        task,
                        end,
                        down,
                    }));
                }
            }
        }
        steps
    }

    fn finishes(self) -> bool {
        self.task == TASKS.len() - 1 && self.end == End::Done
    }

    fn pass(self) -> plimsoll_clusteroperator::Pass {
        let mut outcomes = vec![Outcome::Done; self.task];
        outcomes.push(match self.end {
            End::Done => Outcome::Done,
            End::Waiting | End::RollingOut => Wait::new("pods")
                .with_limit(Duration::from_secs(LIMIT as u64))
                .into(),
            End::Transient => Wait::transient("a conflict").into(),
            End::Failed => Failure::new("error: text").into(),
        });
        let mut pass = pass(self.version, &outcomes);
        pass.set_rolling_out(self.end == End::RollingOut);
        if self.end != End::Done {
            pass.set_down(self.down.then_some("web"));
        }
        pass
    }
}

fn check(before: &Story, after: &Story, truth: &Truth, step: Step) -> Result<(), &'static str> {
    let holds = |invariant, ok: bool| if ok { Ok(()) } else { Err(invariant) };
    let status = &after.status;
    let earliest = truth
        .failing
        .iter()
        .position(Option::is_some)
        .map(|task| format!("{}Failed", TASKS[task]));
    let outage = earliest.is_some() && truth.down.is_some_and(|age| age >= GRACE);
    let degraded = status.condition("Degraded").ok_or("no Degraded")?;

    holds(
        "versions are those of the last finished pass",
        status.version("operator") == truth.deployed,
    )?;
    holds(
        "versions change together",
        status.version("web")
            == truth
                .deployed
                .map(|version| format!("web:{version}"))
                .as_deref(),
    )?;
    holds(
        "Degraded shows the earliest standing failure",
        degraded.is_true().then(|| degraded.reason.clone()) == earliest,
    )?;
    let mut blamed = truth.failing.iter().flatten();
    holds(
        "a failure keeps the version that it happened to",
        blamed
            .next()
            .is_none_or(|version| degraded.message.split([' ', ':']).nth(3) == Some(*version)),
    )?;
    holds(
        "Progressing speaks of a failure only if its own version has failed",
        truth.failing.contains(&Some(step.version))
            || !["Unable", "Error"]
                .iter()
                .any(|word| after.reads("Progressing").contains(word)),
    )?;
    holds(
        "nothing is Available before it is deployed",
        truth.deployed.is_some() || !after.is("Available"),
    )?;
    holds(
        "Available drops only for an outage",
        !before.is("Available") || after.is("Available") || outage,
    )?;
    holds(
        "an outage is not Available",
        !outage || !after.is("Available"),
    )?;
    holds(
        "what has its pods is Available",
        truth.deployed.is_none() || truth.down.is_some() || after.is("Available"),
    )?;
    if truth.deployed != Some(step.version) {
        holds(
            "a change of version is Progressing",
            after.is("Progressing"),
        )?;
    } else if !before.is("Progressing") && step.end != End::RollingOut {
        holds("a resync is not Progressing", !after.is("Progressing"))?;
    } else if step.end == End::RollingOut && earliest.is_none() {
        holds("a rollout is Progressing", after.is("Progressing"))?;
    }
    if step.finishes() {
        holds(
            "a finished pass leaves nothing behind",
            !after.is("Progressing") && status.extension.is_none(),
        )?;
    }
    for condition in &status.conditions {
        let kept = before
            .status
            .condition(&condition.type_)
            .filter(|old| old.status == condition.status);
        holds(
            "the time moves with the status",
            condition.last_transition_time
                == kept.map_or(Some(after.now), |old| old.last_transition_time),
        )?;
        holds(
            "a reason is a token",
            condition.reason.is_empty() || Reason::is_valid(&condition.reason),
        )?;
        holds(
            "a message starts with a capital",
            !condition.message.starts_with(char::is_lowercase),
        )?;
    }
    holds(
        "Progressing names the target",
        after.reads("Progressing").ends_with(step.version),
    )?;
    holds(
        "the same pass again changes nothing",
        next_status(status, &step.pass(), after.now) == *status,
    )
}

/// `PLIMSOLL_DEPTH` sets how many steps follow an empty status, and an installed one.
#[test]
fn every_short_sequence_keeps_the_invariants() {
    let depth = std::env::var("PLIMSOLL_DEPTH").map_or(2, |depth| depth.parse().unwrap());
    let (steps, mut seen, mut checked) = (Step::all(), HashSet::new(), 0);
    let installed = Truth {
        deployed: Some("1"),
        ..Truth::default()
    };
    let mut frontier = vec![
        (Story::new(), Truth::default(), Vec::new()),
        (Story::installed(), installed, Vec::new()),
    ];
    for _ in 0..depth {
        for (before, truth, path) in std::mem::take(&mut frontier) {
            for step in &steps {
                let (mut after, mut truth, path) = (
                    before.clone(),
                    truth.clone(),
                    [&path[..], &[*step]].concat(),
                );
                after.wait(step.pause).tell(&step.pass());
                truth.advance(*step);
                if let Err(invariant) = check(&before, &after, &truth, *step) {
                    panic!("broken: {invariant}\n{path:#?}\n{:#?}", after.status);
                }
                checked += 1;
                if seen.insert((
                    truth.clone(),
                    after.is("Available"),
                    after.is("Progressing"),
                )) {
                    frontier.push((after, truth, path));
                }
            }
        }
    }
    println!(
        "{} states, {checked} steps, {} states unexplored",
        seen.len(),
        frontier.len()
    );
}
