//! What we know of one object: what we wrote, and what the server has shown since.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use plimsoll_health::{LiveCondition, Rule};
use plimsoll_manifest::ObjectId;
use plimsoll_runtime::Watch;
use serde::de::IgnoredAny;

use crate::{
    Live, Proof, Readiness, Suspension, ignore::Ignored, json_hash::JsonHash, live::State,
    pods::PodWatch, proof::keyed, repairs::Repairs, snapshot::Snapshot, sticky::Sticky,
};

/// Whether one of our writes has started a rollout.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
enum Rollout {
    /// A predecessor may have begun one; the workload's status will tell.
    #[default]
    Unknown,
    Pending,
    Settled,
}

#[derive(Debug)]
struct Written {
    digest: JsonHash,
    revision: u64,
    /// `None` for a create-only object, which may be anything but absent.
    fingerprint: Option<JsonHash>,
}

/// What is known of an object before it is written.
#[derive(Default)]
pub(crate) struct Known {
    /// It exists, with an operator's label.
    pub(crate) present: bool,
    /// The other operator that keeps that label.
    pub(crate) foreign: Option<Box<str>>,
    /// This process has taken over what its predecessors wrote.
    pub(crate) adopted: bool,
    pub(crate) sticky: Sticky,
    /// The entries of shared lists in the manifest that this process applied last.
    pub(crate) own_entries: Option<Box<str>>,
    /// The revision that the watch has shown.
    pub(crate) revision: u64,
}

/// A write that succeeded.
pub(crate) struct Write {
    pub(crate) digest: JsonHash,
    pub(crate) created: bool,
    pub(crate) create_only: bool,
    /// Whether the object has the label, without which the watch of its kind does not show it.
    pub(crate) labelled: bool,
    /// If the server dropped a field, the [epoch](crate::schema::Definitions::epoch) in which it did.
    pub(crate) dropped_in: Option<i64>,
    pub(crate) own_entries: Option<Box<str>>,
    pub(crate) ignored: Option<Arc<Ignored>>,
}

/// What stays of the last write that succeeded, whatever has happened since.
struct Last {
    uid: Arc<str>,
    proof: Proof,
    revision: u64,
    sticky: Sticky,
    dropped_in: Option<i64>,
    own_entries: Option<Box<str>>,
}

#[derive(Default)]
pub(crate) struct Record {
    /// The manifest that asks for the object, if any does.
    pub(crate) id: Option<ObjectId>,
    pub(crate) in_flight: u32,
    /// Whether the list in progress has shown it.
    pub(crate) listed: bool,
    /// The latest revision that was known when that list began.
    before_list: u64,
    written: Option<Written>,
    last: Option<Last>,
    seen: Option<Snapshot>,
    pub(crate) ignored: Option<Arc<Ignored>>,
    /// The watch on an object that may lack the label.
    pub(crate) by_name: Option<Box<Watch<IgnoredAny>>>,
    /// A read, and not a watch, showed that it is suspended.
    pub(crate) found_suspended: bool,
    /// How it compared with its manifest while suspended, keyed by a hash of both.
    pub(crate) suspension: Option<(JsonHash, Suspension)>,
    /// The last known state, and its revision. It outlives the object, so a Job is known to have finished.
    live: Option<(u64, State)>,
    /// The latest revision that is known, and its finalizers if it was being deleted.
    deletion: (u64, Option<Box<[String]>>),
    pub(crate) rule: Option<Box<Rule>>,
    pub(crate) pods: Option<PodWatch>,
    pub(crate) pods_inspected: bool,
    /// The deadline that a Deployment had missed before we changed its pods. Its controller takes that back only
    /// when it sees progress.
    old_deadline: Option<Box<LiveCondition>>,
    /// The pod template before the write that has not yet succeeded.
    baseline: Option<Option<JsonHash>>,
    rollout: Rollout,
    adopted: bool,
    repairs: Option<Repairs>,
}

/// What a new revision of an object means to the caller that applied it.
#[derive(Debug, PartialEq, Eq)]
pub(crate) enum Observation {
    None,
    Health,
    Drift,
    /// Drift, to be repaired after a pause. The contention is over if there is no more drift within `lasts`.
    Contention {
        pause: Duration,
        lasts: Duration,
    },
}

impl Record {
    /// Whether nothing needs to be written for the manifest of this digest.
    pub(crate) fn is_current(&self, digest: JsonHash, now: Instant) -> bool {
        let is_paused = self.repairs.as_ref().is_some_and(|r| r.is_pausing(now));
        self.written
            .as_ref()
            .is_some_and(|written| written.digest == digest)
            && (is_paused || !self.has_drifted())
    }

    pub(crate) fn has_drifted(&self) -> bool {
        let (Some(written), Some(seen)) = (&self.written, &self.seen) else {
            return false;
        };
        match seen.fingerprint {
            None if self.by_name.is_some() => false,
            None => seen.revision >= written.revision && !self.is_expired_job(),
            Some(found) => {
                seen.revision > written.revision
                    && written.fingerprint.is_some_and(|ours| ours != found)
            }
        }
    }

    fn is_expired_job(&self) -> bool {
        self.live().is_some_and(|job| {
            let failed = job.condition("Failed").is_some_and(|c| c.status == "True");
            job.ttl().is_some() && (job.has_completed() || failed)
        })
    }

    pub(crate) fn live(&self) -> Option<&Arc<Live>> {
        self.live.as_ref().map(|(_, state)| &state.live)
    }

    /// Its finalizers, if it is being deleted.
    pub(crate) fn finalizers(&self) -> Option<&[String]> {
        self.deletion.1.as_deref()
    }

    pub(crate) fn contention(&self, now: Instant) -> Option<String> {
        self.repairs.as_ref()?.contention(now)
    }

    /// Stop keeping the object as it was written.
    pub(crate) fn stop_enforcing(&mut self) {
        (self.written, self.pods) = (None, None);
    }

    /// A CRD's watch shows only that it changed, so one that was not ready must be read again.
    pub(crate) fn needs_reading(&self) -> bool {
        if self.live.is_none()
            && self
                .last
                .as_ref()
                .is_some_and(|last| last.proof.established)
        {
            return false;
        }
        self.live.as_ref().is_none_or(|(revision, state)| {
            state.live.readiness() != Readiness::Ready && self.seen_revision() > *revision
        })
    }

    pub(crate) fn is_present(&self) -> bool {
        self.seen
            .as_ref()
            .is_some_and(|seen| seen.fingerprint.is_some())
    }

    /// Whether the watch has shown it gone since we last knew its state.
    pub(crate) fn is_gone(&self) -> bool {
        !self.is_present()
            && self
                .live
                .as_ref()
                .is_none_or(|(revision, _)| *revision <= self.seen_revision())
    }

    pub(crate) fn seen_revision(&self) -> u64 {
        self.seen.as_ref().map_or(0, |seen| seen.revision)
    }

    /// Our last write, if the watch has yet to show it.
    fn unseen_write(&self) -> Option<&Last> {
        (self.last.as_ref()).filter(|last| last.revision > self.seen_revision())
    }

    /// Whether this process has neither written it nor tried to.
    pub(crate) fn is_untouched(&self) -> bool {
        self.last.is_none() && self.baseline.is_none()
    }

    pub(crate) fn exists(&self) -> bool {
        self.is_present() || self.unseen_write().is_some()
    }

    pub(crate) fn is_suspended(&self) -> bool {
        self.found_suspended || self.seen.as_ref().is_some_and(|seen| seen.suspended)
    }

    pub(crate) fn seen_state(&self) -> Option<JsonHash> {
        self.seen.as_ref().map(|seen| seen.proven)
    }

    /// Whether the manifest that was applied last, by this process or that of `seed`, has this digest.
    pub(crate) fn has_applied(&self, digest: JsonHash, seed: Option<Proof>) -> Option<bool> {
        match &self.last {
            Some(last) => Some(last.proof.digest == keyed(digest, &last.uid)),
            None => {
                let seen = self.seen.as_ref().filter(|_| self.is_present())?;
                Some(seed?.digest == keyed(digest, &seen.uid))
            }
        }
    }

    /// Which manifest was applied last, and to which object.
    pub(crate) fn receipt_key(&self) -> Option<(JsonHash, bool)> {
        let last = self.last.as_ref()?;
        Some((last.proof.digest, last.dropped_in.is_some()))
    }

    pub(crate) fn dropped_in(&self) -> Option<i64> {
        self.last.as_ref()?.dropped_in
    }

    /// The object's UID, and its proof unless a field was dropped.
    pub(crate) fn receipt(&self) -> Option<(&str, Option<Proof>)> {
        let last = self.last.as_ref()?;
        let is_established = self.live().is_some_and(|live| {
            live.kind() == plimsoll_health::Kind::Crd && live.readiness() == Readiness::Ready
        });
        let proof = Proof {
            established: last.proof.established || is_established,
            ..last.proof
        };
        Some((&last.uid, last.dropped_in.is_none().then_some(proof)))
    }

    /// Count the object as written if the way it was listed proves that. For a create-only one, being there does.
    pub(crate) fn restore(
        &mut self,
        digest: JsonHash,
        seed: Option<Proof>,
        create_only: bool,
    ) -> bool {
        let untouched = self.is_untouched();
        let Some(seen) =
            (self.seen.as_ref()).filter(|seen| untouched && seen.fingerprint.is_some())
        else {
            return false;
        };
        let mut proof = Proof {
            digest: keyed(digest, &seen.uid),
            state: seen.proven,
            established: false,
        };
        match seed.filter(|seed| (seed.digest, seed.state) == (proof.digest, seen.proven)) {
            // A rule is judged on the whole object, which the list may not have shown.
            Some(_) if self.rule.is_some() && self.live.is_none() => return false,
            Some(seed) => proof = seed,
            None if create_only => proof.state = JsonHash::default(),
            None => return false,
        }
        self.written = Some(Written {
            digest,
            revision: seen.revision,
            fingerprint: seen.fingerprint.filter(|_| !create_only),
        });
        self.last = Some(Last {
            uid: seen.uid.clone(),
            proof,
            revision: seen.revision,
            sticky: seen.sticky,
            dropped_in: None,
            own_entries: None,
        });
        self.adopted |= !create_only;
        self.set_state(0, None);
        true
    }

    pub(crate) fn is_rolling_out(&self) -> bool {
        self.rollout == Rollout::Pending
    }

    /// A write begins. Until it is known to have succeeded, the object may be in either state.
    pub(crate) fn begin(&mut self) -> Known {
        self.in_flight += 1;
        self.written = None;
        let template = self.live.as_ref().map(|(_, state)| state.spec.template);
        self.baseline.get_or_insert(template);
        let unseen = self.unseen_write();
        let seen = self.seen.as_ref();
        Known {
            present: self.exists(),
            foreign: seen.and_then(|seen| seen.foreign.clone()),
            adopted: self.adopted,
            sticky: (unseen.map(|last| last.sticky))
                .or(seen.map(|seen| seen.sticky))
                .unwrap_or_default(),
            own_entries: self.last.as_ref().and_then(|last| last.own_entries.clone()),
            revision: self.seen_revision(),
        }
    }

    pub(crate) fn wrote(&mut self, write: Write, reply: Snapshot) {
        let Write {
            digest,
            created,
            create_only,
            ..
        } = write;
        self.last = Some(Last {
            // Shared with the snapshot, since there is one of each for every object.
            uid: (self.seen.as_ref().map(|seen| &seen.uid))
                .filter(|uid| **uid == reply.uid)
                .unwrap_or(&reply.uid)
                .clone(),
            proof: Proof {
                digest: keyed(digest, &reply.uid),
                state: if create_only {
                    JsonHash::default()
                } else {
                    reply.proven
                },
                established: false,
            },
            revision: reply.revision,
            sticky: reply.sticky,
            dropped_in: write.dropped_in,
            own_entries: write.own_entries,
        });
        (self.ignored, self.suspension) = (write.ignored, None);
        self.by_name.take_if(|_| write.labelled);
        let fingerprint = reply.fingerprint.filter(|_| !create_only);
        self.written = Some(Written {
            digest,
            revision: reply.revision,
            fingerprint,
        });
        self.adopted |= !create_only;
        let before = self.baseline.take().flatten();
        let changed = |state: &&State| {
            state.live.runs_replicas()
                && (created || before.is_some_and(|old| old != state.spec.template))
        };
        if let Some(state) = reply.state.as_ref().filter(changed) {
            self.rollout = Rollout::Pending;
            self.old_deadline = state.live.missed_deadline().cloned().map(Box::new);
        }
        self.note_deletion(reply.revision, reply.deletion);
        // The watch may have shown a later revision already.
        match (self.live.take(), reply.state) {
            (_, None) => {}
            (Some((known, later)), Some(_)) if known > reply.revision => {
                self.set_state(known, Some(later));
            }
            (_, state) => self.set_state(reply.revision, state),
        }
    }

    /// Returns whether the finalizers changed.
    fn note_deletion(&mut self, revision: u64, finalizers: Option<Box<[String]>>) -> bool {
        revision >= self.deletion.0
            && std::mem::replace(&mut self.deletion, (revision, finalizers)).1 != self.deletion.1
    }

    pub(crate) fn set_state(&mut self, revision: u64, state: Option<State>) {
        if let Some(mut state) = state.filter(|_| {
            self.live
                .as_ref()
                .is_none_or(|(known, _)| *known <= revision)
        }) {
            (self.old_deadline).take_if(|old| state.live.missed_deadline() != Some(old));
            if self.old_deadline.is_some() {
                Arc::make_mut(&mut state.live).forget_missed_deadline();
            }
            self.live = Some((revision, state));
        }
        let Some(live) = self
            .live()
            .filter(|live| self.written.is_some() && live.is_observed())
        else {
            return;
        };
        self.rollout = match self.rollout {
            _ if live.readiness() == Readiness::Ready => Rollout::Settled,
            Rollout::Unknown if live.has_old_pods() => Rollout::Pending,
            Rollout::Unknown => Rollout::Settled,
            known => known,
        };
    }

    pub(crate) fn observe(&mut self, mut snapshot: Snapshot, now: Instant) -> Observation {
        let (drifted, before) = (self.has_drifted(), self.live().cloned());
        let whole = snapshot.state.is_some();
        self.set_state(snapshot.revision, snapshot.state.take());
        let deletion = self.note_deletion(snapshot.revision, snapshot.deletion.take());
        let was_suspended = self.is_suspended();
        if let Some(last) = self.last.as_ref().filter(|last| last.uid == snapshot.uid) {
            snapshot.uid = last.uid.clone();
        }
        let is_other = self.seen_state() != Some(snapshot.proven);
        self.seen = Some(snapshot);
        if !drifted && self.has_drifted() {
            self.count_repair(now)
        } else if deletion
            || was_suspended != self.is_suspended()
            || self.suspension.is_some() && is_other
            || before.as_ref() != self.live()
            || !whole && before.is_some() && self.needs_reading()
        {
            Observation::Health
        } else {
            Observation::None
        }
    }

    pub(crate) fn count_repair(&mut self, now: Instant) -> Observation {
        let writer = self.seen.as_ref().and_then(|seen| seen.writer.clone());
        let repairs = Repairs::next(self.repairs.take(), writer, now);
        let lasts = repairs.window();
        let pause = self.repairs.insert(repairs).pause();
        pause.map_or(Observation::Drift, |pause| Observation::Contention {
            pause,
            lasts,
        })
    }

    /// Whether the contention has just begun, and so is worth a line in the log.
    pub(crate) fn is_new_contention(&self) -> bool {
        self.repairs
            .as_ref()
            .is_some_and(Repairs::is_new_contention)
    }

    /// Who wrote last, us aside.
    pub(crate) fn writer(&self) -> &str {
        let writer = self.seen.as_ref().and_then(|seen| seen.writer.as_deref());
        writer.unwrap_or("another client")
    }

    pub(crate) fn begin_list(&mut self) {
        (self.listed, self.before_list) = (false, self.deletion.0);
    }

    /// Whether a list that shows the object, or its absence, at this revision has gone back in
    /// time. Only a restore of etcd does that.
    pub(crate) fn is_rewound_to(&self, revision: u64) -> bool {
        revision < self.before_list
    }

    /// Forget all but which manifest asks for the object.
    pub(crate) fn reset(&mut self) {
        *self = Self {
            id: self.id.take(),
            in_flight: self.in_flight,
            rule: self.rule.take(),
            ..Self::default()
        };
    }
}
