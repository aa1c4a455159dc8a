//! Replays one round's changes, and checks each against the promises.

use std::collections::{BTreeMap, BTreeSet};

use plimsoll_sandbox::{Entry, Objects, condition};
use serde_json::Value;

use crate::{
    Promise, Violation,
    goal::{Goal, Plan},
};

/// The entries that a ClusterVersion's history holds at most.
const HISTORY: usize = 100;

#[derive(Debug)]
pub(crate) struct Judge {
    pub(crate) plan: Plan,
    /// The ClusterOperator or ClusterVersion.
    report: (String, String),
    pub(crate) before: Objects,
    pub(crate) now: Objects,
    /// The goals that have been met. One that becomes unready afterwards stays met.
    met: BTreeSet<(String, String)>,
    /// The start of each wait, as first recorded.
    waits: BTreeMap<String, String>,
    /// The uid and generation of each workload's rollouts.
    rollouts: BTreeMap<String, BTreeSet<String>>,
}

impl Judge {
    pub(crate) fn new(plan: Plan, report: (String, String), before: Objects) -> Self {
        Self {
            plan,
            report,
            now: before.clone(),
            before,
            met: BTreeSet::new(),
            waits: BTreeMap::new(),
            rollouts: BTreeMap::new(),
        }
    }

    /// Whether the status in `objects` reports a release other than the one that the round found.
    pub(crate) fn reports_new_version(&self, objects: &Objects) -> bool {
        reported_version(self.report_in(objects)) != reported_version(self.report_in(&self.before))
    }

    pub(crate) fn report_in<'a>(&self, objects: &'a Objects) -> &'a Value {
        objects.get(&self.report).unwrap_or(&Value::Null)
    }

    pub(crate) fn first_unmet(&self) -> Option<(usize, &Goal)> {
        self.plan.first_unmet(|goal| self.met.contains(&goal.key))
    }

    pub(crate) fn see(&mut self, entry: Entry) -> Result<(), Violation> {
        let (key, revision) = (entry.key.clone(), entry.revision);
        let previous = replay(&mut self.now, entry);
        let result = if key == self.report {
            self.judge_report(&previous)
        } else {
            self.judge_deletion(&key)
                .and_then(|()| self.judge_goal(&key))
        };
        result.map_err(|violation| violation.with(&format!("at revision {revision}")))
    }

    fn judge_deletion(&self, key: &(String, String)) -> Result<(), Violation> {
        // A goal may be a deletion or a Job that is recreated, as the binding is.
        let is_expected = key.0 == "RoleBinding"
            || self.plan.goals().any(|goal| {
                goal.key == *key && (goal.kind() == "Job" || goal.name().contains("/note-"))
            });
        if self.now.contains_key(key) || self.plan.pruned.is_empty() || is_expected {
            return Ok(());
        }
        Promise::Pruning.require(self.plan.pruned.contains(key), || {
            format!("{key:?} was deleted, though the release holds it")
        })?;
        let unmet = self.first_unmet().map(|(_, goal)| &goal.key);
        Promise::Pruning.require(unmet.is_none(), || {
            format!("{key:?} was pruned before {unmet:?} was done")
        })
    }

    /// An object that should have been pruned by the end of the round.
    pub(crate) fn forgotten(&self) -> Option<&(String, String)> {
        (self.plan.pruned.iter()).find(|key| self.now.contains_key(key))
    }

    fn judge_goal(&mut self, key: &(String, String)) -> Result<(), Violation> {
        let (before, now) = (&self.before, &self.now);
        let moved = (self.plan.levels.iter().enumerate()).find_map(|(level, goals)| {
            let goal = goals.iter().find(|goal| goal.key == *key)?;
            goal.has_moved(before, now).then_some((level, goal))
        });
        let Some((level, goal)) = moved else {
            return Ok(());
        };
        if goal.is_met(before, now) {
            self.met.insert(key.clone());
        }
        if let Some((first, unmet)) = self.first_unmet() {
            Promise::Order.require(!self.plan.ordered || first >= level, || {
                format!("{key:?} changed before {:?} was done", unmet.key)
            })?;
        }
        let Some(object) = now.get(key).filter(|_| goal.runs_pods()) else {
            return Ok(());
        };
        let metadata = &object["metadata"];
        let rollouts = self.rollouts.entry(key.1.clone()).or_default();
        rollouts.insert(format!("{} {}", metadata["uid"], metadata["generation"]));
        Promise::OneRollout.require(rollouts.len() == 1, || {
            format!("{key:?} rolled out as each of {rollouts:?}")
        })
    }

    fn judge_report(&mut self, previous: &Value) -> Result<(), Violation> {
        let (before, now) = (&self.before, &self.now);
        let (report, is_reported) = (self.report_in(now), self.reports_new_version(now));
        let old = reported_version(self.report_in(before));
        if reported_version(report) != reported_version(previous) {
            let unmet = self.first_unmet().map(|(_, goal)| goal);
            Promise::NoEarlyVersion.require(
                reported_version(previous) == old && unmet.is_none(),
                || {
                    let (from, to) = (reported_version(previous), reported_version(report));
                    format!("{from} became {to}, with this not done: {unmet:?}")
                },
            )?;
        }

        let is = |object, type_| condition(object, type_)["status"] == "True";
        let begun = self.plan.goals().any(|goal| goal.has_moved(before, now));
        let has_progressing = !condition(report, "Progressing").is_null();
        let expectations = [
            ("Degraded", !is(report, "Degraded")),
            ("Failing", !is(report, "Failing")),
            (
                "Available",
                is(report, "Available") != reported_version(report).is_null(),
            ),
            ("Progressing", !is_reported || !is(report, "Progressing")),
            (
                "Progressing",
                is_reported || !begun || !has_progressing || is(report, "Progressing"),
            ),
        ];
        for (type_, kept) in expectations {
            Promise::TrueConditions.require(kept, || condition(report, type_).to_string())?;
        }

        let histories = [self.report_in(before), previous, report].map(history);
        Promise::History.require(follows(histories), || {
            format!("{:?} became {:?}", histories[1], histories[2])
        })?;

        for (wait, since) in waits(report) {
            let first = self.waits.entry(wait.clone()).or_insert(since.clone());
            Promise::Deadlines.require(since == *first, || {
                format!("the wait {wait} began at {first}, and again at {since}")
            })?;
        }
        Ok(())
    }
}

/// Applies a change, and returns what it replaced.
fn replay(objects: &mut Objects, entry: Entry) -> Value {
    let previous = match entry.object {
        Value::Null => objects.remove(&entry.key),
        object => objects.insert(entry.key, object),
    };
    previous.unwrap_or_default()
}

/// What a ClusterOperator or ClusterVersion says has rolled out, or null.
fn reported_version(report: &Value) -> &Value {
    let completed = history(report).iter().find(|e| e["state"] == "Completed");
    match (completed, &report["status"]["versions"]) {
        (Some(entry), _) => &entry["version"],
        (None, Value::Array(versions)) if versions.is_empty() => &Value::Null,
        (None, versions) => versions,
    }
}

fn history(report: &Value) -> &[Value] {
    (report["status"]["history"].as_array()).map_or(&[], Vec::as_slice)
}

/// A round adds one entry, which keeps its start and, once it is completed, all else.
fn follows([found, previous, next]: [&[Value]; 3]) -> bool {
    let Some((head, tail)) = next.split_first().filter(|_| next != found) else {
        return previous == next;
    };
    let mut older = found.iter();
    let kept = next.len() == HISTORY.min(found.len() + 1)
        && tail.iter().all(|entry| older.any(|old| old == entry))
        && tail.last() == found.last()
        && tail.iter().all(|entry| entry["version"] != head["version"]);
    let same = |was: &Value| match was["state"].as_str() {
        Some("Completed") => was == head,
        _ => (["version", "image", "startedTime", "acceptedRisks"].iter())
            .all(|key| was[key] == head[key]),
    };
    kept && (previous == found || previous.first().is_some_and(same))
}

/// When each recorded wait began. A wait that has made progress is another wait.
pub(crate) fn waits(report: &Value) -> BTreeMap<String, String> {
    let annotation = report["metadata"]["annotations"]["plimsoll.dev/waits"].as_str();
    let annotation = annotation.and_then(|text| serde_json::from_str(text).ok());
    let state = &report["status"]["extension"]["plimsoll.dev/state"];
    let waits = annotation.as_ref().unwrap_or(state)["waits"].as_object();
    let start = |(name, wait): (&String, &Value)| {
        let name = format!("{name} {}", wait["progress"]);
        (name, wait["since"].to_string())
    };
    waits.into_iter().flatten().map(start).collect()
}
