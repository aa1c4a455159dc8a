//! The state of each manifest of a rollout. It does no I/O and reads no clock.

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;
use plimsoll_manifest::{Manifest, ObjectId};

use crate::{
    Cause, Issue,
    prepare::{Action, Step},
    status::{Mode, Progress},
    waits::Waits,
};

/// What the status needs to know of a rollout.
#[derive(Clone, Debug, Default)]
pub(crate) struct Report {
    pub(crate) progress: Progress,
    /// The objects that were deleted and are still there.
    pub(crate) deleting: Vec<ObjectId>,
    /// The Jobs that have run, and the recorded waits for manifests that are yet to be reached.
    pub(crate) stored_waits: Waits,
    /// The manifests that are to be applied and are not done.
    pub(crate) pending: usize,
    /// How many visits have ended in an error.
    pub(crate) errors: usize,
}

/// How one visit to a manifest ended.
#[derive(Debug)]
pub(super) enum Visit {
    Done,
    /// The object was deleted, and a finalizer holds it. Nothing waits for that.
    Deleting,
    /// The object matches its manifest and is unhealthy. A watch event ends the wait.
    Unhealthy(Issue),
    /// The same, but it may need the rest of its run level, so it blocks only later levels and completion.
    Awaited(Issue),
    /// Nothing waits for the object, but it is suspended or some of its pods do not run.
    Remarked(String),
    /// The manifest cannot be applied as it is.
    Refused(Issue),
    /// A request failed, and is to be tried again.
    Failed(Issue),
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
enum Position {
    /// Its group has not reached it, or is about to retry it.
    #[default]
    Ahead,
    /// It is being visited. `stale` says that something changed after the visit began.
    Busy { stale: bool },
    /// Its group is blocked on it.
    Blocking,
    /// Its group has continued past it.
    Behind,
}

/// What a change to a manifest's object calls for.
#[derive(Debug, PartialEq, Eq)]
pub(super) enum Wake {
    Nothing,
    ResumeGroup,
    Repair,
}

pub(super) struct RolloutState {
    mode: Mode,
    positions: Vec<Position>,
    passed: Vec<bool>,
    done: usize,
    included: usize,
    errors: usize,
    issues: BTreeMap<usize, Issue>,
    /// The manifests whose issue is that they are [awaited](Visit::Awaited).
    awaited: BTreeSet<usize>,
    remarks: BTreeMap<usize, String>,
    /// What has left the release and is still there.
    pub(super) left_behind: Vec<String>,
    /// The files that only the release's own operator can apply. They block only completion.
    pub(super) deferred: Vec<Issue>,
    /// The workloads that have been ready in this rollout.
    pub(super) rolled_out: BTreeSet<usize>,
    /// The Jobs with a TTL that have completed, and whether the server holds that fact.
    finished: BTreeMap<usize, bool>,
    deleting: BTreeSet<ObjectId>,
    /// The manifests that delete an object, and have not been passed yet.
    unchecked_deletions: BTreeSet<usize>,
    pub(super) stored_waits: Waits,
    catching_up: bool,
}

impl RolloutState {
    /// `resumed` says that the status already reports on this release.
    pub(super) fn new(steps: &[Step], mode: Mode, waits: Waits, resumed: bool) -> Self {
        let has_finished = |at: &usize| waits.has_finished(steps[*at].manifest.id());
        Self {
            mode,
            awaited: BTreeSet::new(),
            remarks: BTreeMap::new(),
            left_behind: Vec::new(),
            deferred: Vec::new(),
            rolled_out: BTreeSet::new(),
            finished: ((0..steps.len()).filter(has_finished).map(|at| (at, true))).collect(),
            positions: vec![Position::Ahead; steps.len()],
            passed: vec![false; steps.len()],
            done: 0,
            included: steps.iter().filter(|s| s.action != Action::Skip).count(),
            errors: 0,
            issues: BTreeMap::new(),
            deleting: BTreeSet::new(),
            unchecked_deletions: (0..steps.len())
                .filter(|&at| steps[at].action == Action::Delete)
                .collect(),
            stored_waits: waits,
            catching_up: resumed,
        }
    }

    pub(super) fn mode(&self) -> Mode {
        self.mode
    }

    pub(super) fn has_passed(&self, index: usize) -> bool {
        self.passed[index]
    }

    pub(super) fn has_issue(&self, index: usize) -> bool {
        self.issues.contains_key(&index)
    }

    pub(super) fn note_finished(&mut self, index: usize, job: &ObjectId) {
        self.stored_waits.note_finished(job);
        self.finished.entry(index).or_default();
    }

    /// Whether a restart would know that the Job has run.
    pub(super) fn is_stored_as_finished(&self, index: usize) -> bool {
        self.finished.get(&index) == Some(&true)
    }

    /// The Jobs whose completion has just been stored, and which may now be given their TTL.
    pub(super) fn note_stored(&mut self, stored: &Waits, steps: &[Step]) -> Vec<usize> {
        let mut released = Vec::new();
        for (&at, is_stored) in &mut self.finished {
            if !*is_stored && stored.has_finished(steps[at].manifest.id()) {
                *is_stored = true;
                released.push(at);
            }
        }
        released
    }

    pub(super) fn wake(&mut self, index: usize) -> Wake {
        let (place, wake) = match self.positions[index] {
            Position::Ahead => (Position::Ahead, Wake::Nothing),
            Position::Busy { .. } => (Position::Busy { stale: true }, Wake::Nothing),
            Position::Blocking => (Position::Ahead, Wake::ResumeGroup),
            Position::Behind => (Position::Busy { stale: false }, Wake::Repair),
        };
        self.positions[index] = place;
        wake
    }

    pub(super) fn enter(&mut self, index: usize) {
        self.positions[index] = Position::Busy { stale: false };
    }

    /// Records a visit, and says whether something changed while it lasted.
    pub(super) fn leave(
        &mut self,
        index: usize,
        manifest: &Manifest,
        visit: Visit,
        now: Timestamp,
    ) -> bool {
        let id = manifest.id();
        let recorded = self.stored_waits.take(id);
        let mut before = self.issues.remove(&index);
        self.awaited.remove(&index);
        self.remarks.remove(&index);
        if matches!(visit, Visit::Deleting) {
            self.deleting.insert(id.clone());
        } else if matches!(visit, Visit::Done) {
            self.deleting.remove(id);
        }
        let (passes, issue) = match visit {
            Visit::Done | Visit::Deleting => (true, None),
            Visit::Remarked(cause) => {
                self.remarks.insert(index, cause);
                (true, None)
            }
            Visit::Awaited(issue) => {
                // A problem that begins late in a long rollout gets its own grace period.
                before.take_if(|before| before.effect != issue.effect);
                self.awaited.insert(index);
                (true, Some(issue))
            }
            // An unhealthy operator may need the manifests after it to be repaired.
            Visit::Unhealthy(issue) => (
                !issue.blocks() || self.mode == Mode::Reconciling,
                Some(issue),
            ),
            Visit::Failed(issue) | Visit::Refused(issue) => {
                self.errors += 1;
                (false, Some(issue))
            }
        };
        if let Some(mut issue) = issue {
            let since = before.map(|before| before.since).or(recorded);
            // A start in the future was stored by a process with a wrong clock.
            issue.since = since.unwrap_or(issue.since).min(now);
            self.issues.insert(index, issue.with_manifest(manifest));
        }
        if passes && !std::mem::replace(&mut self.passed[index], true) {
            self.done += 1;
            self.unchecked_deletions.remove(&index);
            // While the rollout advances, a missing namespace or kind may still be created.
            let may_resolve =
                |issue: &&mut Issue| issue.cause.is_missing_dependency() && !issue.is_overdue(now);
            if !self.catching_up {
                (self.issues.values_mut().filter(may_resolve)).for_each(|issue| issue.since = now);
            }
        }
        let stale = self.positions[index] == Position::Busy { stale: true };
        self.positions[index] = match self.passed[index] {
            true => Position::Behind,
            false => Position::Blocking,
        };
        stale
    }

    /// Whether a stage must wait, because an earlier one has become unhealthy since it was passed, or an earlier run
    /// level is still awaited. `stage` and `level` are the first manifests of the stage and of its run level.
    pub(super) fn holds(&self, stage: usize, level: usize) -> bool {
        let holds = |(at, issue): (&usize, &Issue)| {
            issue.blocks() && (*at < level || !self.awaited.contains(at))
        };
        self.mode == Mode::Updating && self.issues.range(..stage).any(holds)
    }

    /// Whether every manifest is done, and still is.
    pub(super) fn is_rolled_out(&self) -> bool {
        self.done == self.included
            && self.deferred.is_empty()
            && !self.issues.values().any(Issue::blocks)
    }

    pub(super) fn is_about_to_complete(&self) -> bool {
        self.mode != Mode::Reconciling && self.is_rolled_out()
    }

    /// Notes that nothing is being visited, and says whether the rollout has just completed.
    pub(super) fn settle(&mut self, may_complete: bool) -> bool {
        // After a transient error, later manifests have not been tried, so their state is unknown.
        let is_transient = |issue: &Issue| {
            use Cause::{ClusterDown, ClusterError, Conflict, Overloaded};
            matches!(
                issue.cause,
                ClusterDown | ClusterError | Conflict | Overloaded
            )
        };
        self.catching_up &= self.issues.values().any(is_transient);
        if self.done < self.included {
            return false;
        }
        self.stored_waits.clear_waits();
        let completes = may_complete && self.is_about_to_complete();
        if completes {
            self.mode = Mode::Reconciling;
        }
        completes
    }

    pub(super) fn report(&self) -> Report {
        let done = match self.mode {
            Mode::Reconciling => self.done,
            Mode::Initializing | Mode::Updating => self.done - self.awaited.len(),
        };
        Report {
            progress: Progress {
                mode: self.mode,
                done,
                remarks: (self.remarks.values().chain(&self.left_behind))
                    .cloned()
                    .collect(),
                total: self.positions.len() + self.deferred.len(),
                issues: self
                    .issues
                    .values()
                    .chain(&self.deferred)
                    .cloned()
                    .collect(),
                catching_up: self.catching_up,
                deletions_checked: self.unchecked_deletions.is_empty(),
            },
            deleting: self.deleting.iter().cloned().collect(),
            stored_waits: self.stored_waits.clone(),
            pending: self.included - done + self.deferred.len(),
            errors: self.errors,
        }
    }
}
