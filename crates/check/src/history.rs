//! The rules that only a series of writes can break.

use std::collections::{BTreeMap, VecDeque};

use jiff::Timestamp;
use plimsoll_api::{ClusterOperator, ClusterOperatorStatus, Condition};
use plimsoll_source::Snapshot;

use crate::{
    empty_write::empty_write,
    rule::{Breaches, Rule},
    state::{because, holds, too_slow},
};

/// A condition flaps when it changes this often within [`FLAP_SECONDS`], which is three failures.
const FLAP_CHANGES: usize = 5;
/// Each rollout of new configuration is two changes of Progressing, so it is allowed more.
const FLAP_CHANGES_PROGRESSING: usize = 9;
const FLAP_SECONDS: i64 = 300;

/// Times have whole seconds, and clocks differ: a change this soon may share the old time.
const SAME_TIME_SECONDS: i64 = 10;

/// What is remembered of one operator's writes. It does not grow with their number.
#[derive(Clone, Debug)]
pub(crate) struct History {
    pub(crate) last: ClusterOperator,
    /// When each condition's status was seen to change, within the last [`FLAP_SECONDS`].
    changes: BTreeMap<String, VecDeque<Timestamp>>,
    was_available: bool,
    /// The rollout that was seen since the version last changed.
    rollout: Option<Rollout>,
    /// Whether nothing can have been missed since the version last changed.
    saw_every_write: bool,
}

#[derive(Clone, Debug)]
struct Rollout {
    since: Timestamp,
    /// The first Progressing messages, which should name the target.
    messages: Vec<String>,
}

impl History {
    pub(crate) fn new(operator: ClusterOperator, now: Timestamp) -> Self {
        let mut history = Self {
            was_available: holds(&operator.status, "Available"),
            last: operator,
            changes: BTreeMap::new(),
            rollout: None,
            saw_every_write: true,
        };
        history.note_rollout(now);
        history
    }

    /// Starts again from `operator` if writes may have been missed, since no rule can span a gap.
    pub(crate) fn resume(&mut self, operator: ClusterOperator, now: Timestamp) {
        let missed = operator.metadata.resource_version != self.last.metadata.resource_version;
        if missed {
            *self = Self {
                saw_every_write: false,
                ..Self::new(operator, now)
            };
        }
    }

    /// Checks the next write.
    pub(crate) fn advance(&mut self, operator: ClusterOperator, snapshot: &Snapshot) -> Breaches {
        let before = std::mem::replace(&mut self.last, operator);
        let mut found = Vec::from_iter(empty_write(&before, &self.last));
        let (old, new) = (&before.status, self.last.status.clone());
        // The server's record of when the write came does not depend on how late its event is.
        let managers = self.last.metadata.managed_fields.iter().flatten();
        let written = managers
            .filter_map(|entry| Some(entry.time.as_ref()?.0))
            .max();
        self.versions(old, &new, snapshot.now, &mut found);
        for condition in &new.conditions {
            if let Some(previous) = old.condition(&condition.type_) {
                self.transition(
                    previous,
                    condition,
                    written.unwrap_or(snapshot.now),
                    &mut found,
                );
            }
        }
        self.availability(old, &new, snapshot, &mut found);
        found.extend(self.late_start(old, snapshot));
        self.note_rollout(snapshot.now);
        found
    }

    fn note_rollout(&mut self, now: Timestamp) {
        let Some(progressing) = self
            .last
            .status
            .condition("Progressing")
            .filter(|c| c.is_true())
        else {
            return;
        };
        let since = progressing.last_transition_time.unwrap_or(now);
        let rollout = self.rollout.get_or_insert(Rollout {
            since,
            messages: Vec::new(),
        });
        if rollout.since != since {
            *rollout = Rollout {
                since,
                messages: Vec::new(),
            };
        }
        if rollout.messages.len() < 16 && !rollout.messages.contains(&progressing.message) {
            rollout.messages.push(progressing.message.clone());
        }
    }

    fn transition(
        &mut self,
        old: &Condition,
        new: &Condition,
        now: Timestamp,
        found: &mut Breaches,
    ) {
        let type_ = &new.type_;
        let changed = old.status != new.status;
        if let (Some(from), Some(to)) = (old.last_transition_time, new.last_transition_time) {
            let (status, stale) = (
                &new.status,
                now.as_second() - from.as_second() > SAME_TIME_SECONDS,
            );
            let text = match () {
                () if !changed && from != to => Some(format!(
                    "{type_} stayed {status}, but its transition time moved"
                )),
                () if changed && from == to && stale => Some(format!(
                    "{type_} turned {status}, but its transition time stayed"
                )),
                _ => None,
            };
            found.extend(text.map(|text| (Rule::TransitionTime, text)));
        }
        if !changed {
            return;
        }
        let most = if type_ == "Progressing" {
            FLAP_CHANGES_PROGRESSING
        } else {
            FLAP_CHANGES
        };
        let changes = self.changes.entry(type_.clone()).or_default();
        changes.retain(|time| now.as_second() - time.as_second() <= FLAP_SECONDS);
        changes.push_back(now);
        if changes.len() >= most {
            changes.clear();
            let text = format!(
                "{type_} changed {most} times within {} minutes",
                FLAP_SECONDS / 60
            );
            found.push((Rule::Flapping, text));
        }
    }

    fn versions(
        &mut self,
        old: &ClusterOperatorStatus,
        new: &ClusterOperatorStatus,
        now: Timestamp,
        found: &mut Breaches,
    ) {
        let (from, to) = (old.version("operator"), new.version("operator"));
        if from == to {
            return;
        }
        // Each update has a rollout of its own.
        self.changes.remove("Progressing");
        let (rollout, saw_every_write) = (
            self.rollout.take(),
            std::mem::replace(&mut self.saw_every_write, true),
        );
        let (Some(from), Some(to)) = (from, to) else {
            let dropped = from.map(|from| {
                format!("it stopped reporting {from} without reporting another version")
            });
            return found.extend(dropped.map(|text| (Rule::EarlyVersion, text)));
        };
        if holds(new, "Progressing") {
            found.push((
                Rule::EarlyVersion,
                format!("it reported {to} in place of {from} while still progressing"),
            ));
        } else if !holds(new, "Available") {
            found.push((
                Rule::EarlyVersion,
                format!("it reported {to} in place of {from} while not available"),
            ));
        }
        match rollout {
            Some(rollout) => {
                found.extend(too_slow(
                    self.last.name(),
                    now.as_second() - rollout.since.as_second(),
                ));
                if !rollout.messages.iter().any(|message| message.contains(to)) {
                    found.push((
                        Rule::Message,
                        format!("Progressing's message never named the target {to}"),
                    ));
                }
            }
            None if saw_every_write && !holds(new, "Progressing") => {
                found.push((
                    Rule::Progressing,
                    format!("it went from {from} to {to} without showing Progressing"),
                ));
            }
            None => {}
        }
    }

    fn availability(
        &mut self,
        old: &ClusterOperatorStatus,
        new: &ClusterOperatorStatus,
        snapshot: &Snapshot,
        found: &mut Breaches,
    ) {
        let available = holds(new, "Available");
        if available
            && !std::mem::replace(&mut self.was_available, true)
            && holds(new, "Progressing")
        {
            found.push((
                Rule::EarlyAvailable,
                "Available first turned True while it was still progressing".into(),
            ));
        }
        let updating = holds(old, "Progressing")
            || holds(new, "Progressing")
            || update_start(snapshot).is_some();
        if holds(old, "Available") && !available && updating {
            let now = new
                .condition("Available")
                .map_or("was removed".into(), |c| {
                    format!("turned {}{}", c.status, because(c))
                });
            found.push((
                Rule::AvailableInUpdate,
                format!("in an update, Available {now}"),
            ));
        }
    }

    /// Nodes reboot while machine-config updates, which is not a rollout of the other operators.
    fn late_start(
        &self,
        old: &ClusterOperatorStatus,
        snapshot: &Snapshot,
    ) -> Option<(Rule, String)> {
        let start = update_start(snapshot)?;
        let rebooting = snapshot
            .operators
            .get("machine-config")?
            .status
            .condition("Progressing")?;
        let started = !holds(old, "Progressing") && holds(&self.last.status, "Progressing");
        (started
            && self.last.name() != "machine-config"
            && rebooting.is_true()
            && rebooting.last_transition_time? >= start)
            .then(|| {
                (
                    Rule::Progressing,
                    "in an update, it turned Progressing after machine-config did".into(),
                )
            })
    }
}

/// When the cluster's update began, while one is under way. An install is not an update.
fn update_start(snapshot: &Snapshot) -> Option<Timestamp> {
    let status = &snapshot.cluster_version.as_ref()?.status;
    status.last_completed()?;
    status
        .history
        .first()
        .filter(|entry| !entry.is_completed())
        .map(|entry| entry.started_time)
}
