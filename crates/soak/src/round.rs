//! One install or update, from delivering a release to judging what followed.

use std::{
    fmt,
    time::{Duration, Instant},
};

use plimsoll_sandbox::{Check, Objects, PATIENCE, Process};
use serde_json::Value;
use tokio::time::sleep;

use crate::{
    Lane, Promise, Release, Violation,
    goal::Goal,
    judge::{Judge, waits},
    snapshot::{comparable, difference},
};

/// Just under the two minutes after which transient errors are reported as a failure.
const LIMIT: Duration = Duration::from_secs(115);
/// An operator that has sent nothing for this long is taken to be waiting.
const IDLE: Duration = Duration::from_millis(100);
/// A rollout is held no longer than this for an operator that never becomes idle.
const LONGEST_HOLD: Duration = Duration::from_secs(2);
const POLL_INTERVAL: Duration = Duration::from_millis(10);

/// An install or update that is under way.
#[must_use = "a round that is never finished is not judged"]
pub struct Round<'a> {
    /// The lane that it runs on.
    pub lane: &'a mut Lane,
    release: Release,
    judge: Judge,
    check: Option<Check>,
    deadline: Instant,
    /// The first level that is not done, and since when.
    held: (usize, Instant),
    /// The rollouts of the levels below this one are no longer held.
    freed: usize,
}

impl fmt::Debug for Round<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Round")
            .field("lane", &self.lane)
            .field("release", &self.release)
            .finish_non_exhaustive()
    }
}

impl Lane {
    /// Does what comes before a release is [delivered](Round::deliver): holds each rollout, and
    /// stops an operator that the release replaces.
    pub async fn prepare(&mut self, release: Release) -> Result<Round<'_>, Violation> {
        if self.subject.is_replaced_by(release) {
            self.terminate().await?;
        }
        let plan = self.subject.plan(release);
        plan.goals().for_each(|goal| self.subject.hold(goal));
        let check = self
            .cluster
            .check(&self.binary, self.subject.checked())
            .await;
        Ok(Round {
            judge: Judge::new(plan, self.subject.report(), self.objects.clone()),
            lane: self,
            release,
            check: Some(check),
            deadline: Instant::now() + LIMIT,
            held: (0, Instant::now()),
            freed: 0,
        })
    }

    /// Prepares a round and delivers its release.
    pub async fn begin(&mut self, release: Release) -> Result<Round<'_>, Violation> {
        let mut round = self.prepare(release).await?;
        round.deliver().await;
        Ok(round)
    }

    /// A whole round.
    pub async fn roll_out(&mut self, release: Release) -> Result<(), Violation> {
        self.begin(release).await?.finish().await
    }

    /// Resets the lane. The first call also runs the undisturbed rounds that later ones must match.
    pub async fn make_ready(&mut self) -> Result<(), Violation> {
        if self.end_states.len() < Release::BOTH.len() {
            self.end_states.clear();
            self.reset().await;
            for release in Release::BOTH {
                self.roll_out(release).await?;
                (self.end_states).push(comparable(&self.objects, &self.subject.report()));
            }
        }
        self.reset().await;
        Ok(())
    }
}

impl Round<'_> {
    /// Puts the release in place, and starts the operator unless it is running.
    pub async fn deliver(&mut self) {
        let args = self.lane.subject.deliver(self.release).await;
        if self.lane.process.is_none() {
            self.lane.args = args;
            self.lane.start();
        }
    }

    /// Releases the rollouts, one level at a time, until `stop` holds. Returns false if the round ended first.
    pub(crate) async fn drive_until(
        &mut self,
        mut stop: impl FnMut(&Lane) -> bool,
    ) -> Result<bool, Violation> {
        while !stop(self.lane) {
            let (plan, before) = (&self.judge.plan, &self.judge.before);
            let (unmet, is_reported) = self.lane.journal.peek(|now| {
                let unmet = plan
                    .first_unmet(|goal| goal.is_met(before, now))
                    .map(|(level, _)| level);
                (unmet, self.judge.reports_new_version(now))
            });
            let level = unmet.unwrap_or(plan.levels.len());
            if self.held.0 != level {
                self.held = (level, Instant::now());
            }
            let held = self.held.1.elapsed();
            if held.min(self.lane.interceptor.idle_time()) >= IDLE || held >= LONGEST_HOLD {
                match plan.levels.get(level) {
                    None if is_reported => return Ok(false),
                    Some(goals) if self.freed <= level && self.has_reached(level) => {
                        (goals.iter()).for_each(|goal| self.lane.subject.free(goal, self.release));
                        self.freed = level + 1;
                    }
                    _ => {}
                }
            }
            self.poll().await?;
        }
        Ok(true)
    }

    /// Whether the operator has written the level's workloads, which may then roll out.
    fn has_reached(&self, level: usize) -> bool {
        let mut goals = self.judge.plan.levels[level].iter();
        self.lane.journal.peek(|now| {
            let is_written = |goal: &Goal| {
                now.contains_key(&goal.key) && goal.has_moved(&self.judge.before, now)
            };
            goals.all(|goal| !goal.runs_pods() || is_written(goal))
        })
    }

    /// Waits, with every rollout still held.
    pub(crate) async fn wait_until(
        &mut self,
        mut stop: impl FnMut(&Self) -> bool,
    ) -> Result<(), Violation> {
        while !stop(self) {
            self.poll().await?;
        }
        Ok(())
    }

    /// Waits, with every rollout still held, until the status records a wait.
    pub async fn wait_until_waiting(&mut self) -> Result<(), Violation> {
        self.wait_until(|round| !waits(&round.report()).is_empty())
            .await
    }

    async fn poll(&mut self) -> Result<(), Violation> {
        let problem = match self.lane.process.as_ref().and_then(Process::status) {
            Some(status) => format!("the operator ended by itself, with {status}"),
            None if Instant::now() > self.deadline => format!("the round did not end in {LIMIT:?}"),
            None => {
                sleep(POLL_INTERVAL).await;
                return Ok(());
            }
        };
        self.judge().await?;
        let unmet = self.judge.first_unmet();
        let evidence = format!("not done: {unmet:?}\nstatus: {}", self.report()["status"]);
        Err(Promise::Converges.broken(problem).with(&evidence))
    }

    /// Leaves the time since `start` out of the round's limit.
    pub(crate) fn extend_deadline(&mut self, start: Instant) {
        self.deadline += start.elapsed();
    }

    /// The ClusterOperator or ClusterVersion, as last seen.
    pub fn report(&self) -> Value {
        (self.lane.journal).peek(|now| self.judge.report_in(now).clone())
    }

    /// Judges every change so far.
    pub async fn judge(&mut self) -> Result<(), Violation> {
        let entries = self.lane.journal.take().await;
        self.lane.tally.add("object changes checked", entries.len());
        (entries.into_iter()).try_for_each(|entry| self.judge.see(entry))
    }

    /// Judges every change so far, and ends `plimsoll check`.
    pub async fn judge_with_check(&mut self) -> Result<(), Violation> {
        self.judge().await?;
        let Some(check) = self.check.take() else {
            return Ok(());
        };
        let report = check.end().await;
        Promise::Check.require(report["passed"] == true, || report.to_string())
    }

    /// Releases the rollouts until the operator has reported the version and is idle.
    pub async fn drive(&mut self) -> Result<(), Violation> {
        self.drive_until(|_| false).await.map(drop)
    }

    /// Drives the round to its end, and judges it.
    pub async fn finish(self) -> Result<(), Violation> {
        self.finish_within(PATIENCE).await
    }

    /// Like [`finish`](Self::finish). The objects have `patience` to become as an undisturbed run leaves them.
    pub async fn finish_within(mut self, patience: Duration) -> Result<(), Violation> {
        self.drive().await?;
        self.judge().await?;
        self.await_end_state(patience).await?;
        self.judge_with_check().await?;
        // Judging read more changes, and later rounds must match the objects that are kept here.
        self.await_end_state(patience).await?;
        self.lane.objects = self.judge.now;
        self.lane.tally.add("rounds", 1);
        Ok(())
    }

    async fn await_end_state(&mut self, patience: Duration) -> Result<(), Violation> {
        let deadline = Instant::now() + patience;
        loop {
            let (promise, fault) = match (self.judge.forgotten(), self.difference(&self.judge.now))
            {
                (Some(key), _) => (Promise::Pruning, format!("{key:?} was not pruned")),
                (None, Some(difference)) => (Promise::SameEnd, difference),
                (None, None) => return Ok(()),
            };
            promise.require(Instant::now() < deadline, || fault)?;
            sleep(IDLE).await;
            self.judge().await?;
        }
    }

    fn difference(&self, objects: &Objects) -> Option<String> {
        // Another lane's ClusterVersion can set off a short wait, which must not pass for the end.
        if let Some((wait, _)) = waits(self.judge.report_in(objects)).pop_first() {
            return Some(format!("the wait {wait} is still recorded"));
        }
        let index = Release::BOTH
            .iter()
            .position(|known| *known == self.release)?;
        let found = comparable(objects, &self.lane.subject.report());
        difference(self.lane.end_states.get(index)?, &found)
    }
}
