//! What we know of one object: what we wrote, and what the server has shown since.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use plimsoll_manifest::ObjectId;
use plimsoll_runtime::Resource;

use crate::{Live, Readiness, Settings, live::Kind, ownership::Metadata, shape::Shape};

/// So many repairs, each within `CALM` of the last, mean that a program is undoing them.
const FIGHT: u32 = 10;
const CALM: Duration = Duration::from_secs(30);
const LONGEST_TRUCE: Duration = Duration::from_secs(10);

/// One revision of an object.
#[derive(Clone, Debug)]
pub(crate) struct Sighting {
    pub(crate) revision: u64,
    /// `None` if it is gone, or has lost the label.
    pub(crate) fingerprint: Option<Shape>,
    pub(crate) live: Option<Arc<Live>>,
    /// It carries the label of another operator, which applies it too.
    pub(crate) foreign: bool,
}

impl Sighting {
    /// `whole` is the object's JSON, if that is more than its metadata.
    pub(crate) fn new(
        metadata: &Metadata<'_>,
        whole: Option<&[u8]>,
        resource: &Resource,
        settings: &Settings,
    ) -> Self {
        let live = whole
            .zip(Kind::of(resource))
            .and_then(|(json, kind)| Live::parse(kind, json));
        // Autoscalers own replicas that the manifest leaves out, but never choose none.
        let stopped = live
            .as_ref()
            .is_some_and(|live| live.spec.replicas == Some(0));
        Self {
            revision: metadata.revision(),
            fingerprint: Some(Shape::of((
                metadata.fingerprint(resource, settings),
                stopped,
            ))),
            live: live.map(Arc::new),
            foreign: metadata
                .labels
                .operator
                .as_ref()
                .is_some_and(|name| *name != settings.operator),
        }
    }

    pub(crate) fn gone(revision: u64) -> Self {
        Self {
            revision,
            fingerprint: None,
            live: None,
            foreign: false,
        }
    }
}

/// Whether new pods are on their way because of us.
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
    digest: Shape,
    revision: u64,
    /// `None` for a create-only object, which may be anything but absent.
    fingerprint: Option<Shape>,
}

#[derive(Debug, Default)]
pub(crate) struct Record {
    /// The manifest that asks for the object, if any does.
    pub(crate) id: Option<ObjectId>,
    pub(crate) in_flight: u32,
    /// Whether the list in progress has shown it.
    pub(crate) listed: bool,
    written: Option<Written>,
    seen: Option<Sighting>,
    /// The last known state, and its revision. It outlives the object, so a Job is known to have finished.
    live: Option<(u64, Arc<Live>)>,
    /// The pod template before the write that has not yet succeeded.
    baseline: Option<Option<Shape>>,
    rollout: Rollout,
    adopted: bool,
    repairs: Option<(u32, Instant)>,
    truce: Option<Instant>,
}

/// What a sighting means to whoever applied the object.
#[derive(Debug, PartialEq, Eq)]
pub(crate) enum News {
    None,
    Health,
    Drift,
    /// Drift, to be repaired after this pause.
    Fight(Duration),
}

impl Record {
    /// Whether nothing needs to be written for the manifest of this digest.
    pub(crate) fn is_current(&self, digest: Shape, now: Instant) -> bool {
        let resting = self.truce.is_some_and(|until| now < until);
        self.written
            .as_ref()
            .is_some_and(|written| written.digest == digest)
            && (resting || !self.has_drifted())
    }

    pub(crate) fn has_drifted(&self) -> bool {
        let (Some(written), Some(seen)) = (&self.written, &self.seen) else {
            return false;
        };
        match seen.fingerprint {
            None => seen.revision >= written.revision && !self.is_expired_job(),
            Some(found) => {
                seen.revision > written.revision
                    && written.fingerprint.is_some_and(|ours| ours != found)
            }
        }
    }

    fn is_expired_job(&self) -> bool {
        self.live().is_some_and(|job| {
            job.spec.ttl_seconds_after_finished.is_some()
                && !matches!(job.readiness(), Readiness::Waiting(_))
        })
    }

    pub(crate) fn live(&self) -> Option<&Arc<Live>> {
        self.live.as_ref().map(|(_, live)| live)
    }

    /// A CRD's watch shows only that it changed, so one that was not ready must be read again.
    pub(crate) fn needs_reading(&self) -> bool {
        self.live.as_ref().is_none_or(|(revision, live)| {
            live.readiness() != Readiness::Ready && self.seen_revision() > *revision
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

    pub(crate) fn is_foreign(&self) -> bool {
        self.seen.as_ref().is_some_and(|seen| seen.foreign)
    }

    pub(crate) fn is_adopted(&self) -> bool {
        self.adopted
    }

    pub(crate) fn is_rolling_out(&self) -> bool {
        self.rollout == Rollout::Pending
    }

    /// A write begins. Until it is known to have succeeded, the object may be in either state.
    pub(crate) fn begin(&mut self) {
        self.in_flight += 1;
        self.written = None;
        let template = self.live().map(|live| live.spec.template);
        self.baseline.get_or_insert(template);
    }

    pub(crate) fn wrote(
        &mut self,
        digest: Shape,
        reply: Sighting,
        created: bool,
        create_only: bool,
    ) {
        let fingerprint = reply.fingerprint.filter(|_| !create_only);
        self.written = Some(Written {
            digest,
            revision: reply.revision,
            fingerprint,
        });
        self.adopted |= !create_only;
        let before = self.baseline.take().flatten();
        let changed = |live: &Arc<Live>| {
            live.runs_replicas() && (created || before.is_some_and(|old| old != live.spec.template))
        };
        if reply.live.as_ref().is_some_and(changed) {
            self.rollout = Rollout::Pending;
        }
        if reply.live.is_none() {
            self.live = None;
        }
        self.learn(reply.revision, reply.live);
    }

    pub(crate) fn learn(&mut self, revision: u64, live: Option<Arc<Live>>) {
        if let Some(live) = live.filter(|_| {
            self.live
                .as_ref()
                .is_none_or(|(known, _)| *known <= revision)
        }) {
            self.live = Some((revision, live));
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

    pub(crate) fn saw(&mut self, mut sighting: Sighting, now: Instant) -> News {
        let (drifted, before) = (self.has_drifted(), self.live().cloned());
        let whole = sighting.live.is_some();
        self.learn(sighting.revision, sighting.live.take());
        self.seen = Some(sighting);
        if !drifted && self.has_drifted() {
            self.count_repair(now)
        } else if before.as_ref() != self.live()
            || !whole && before.is_some() && self.needs_reading()
        {
            News::Health
        } else {
            News::None
        }
    }

    pub(crate) fn count_repair(&mut self, now: Instant) -> News {
        let count = self
            .repairs
            .filter(|(_, last)| now < *last + CALM)
            .map_or(1, |(count, _)| count + 1);
        self.repairs = Some((count, now));
        let Some(excess) = count.checked_sub(FIGHT + 1) else {
            return News::Drift;
        };
        let pause = (Duration::from_millis(100) * (1 << excess.min(10))).min(LONGEST_TRUCE);
        self.truce = Some(now + pause);
        News::Fight(pause)
    }

    /// Whether the fight has just begun, and so is worth a line in the log.
    pub(crate) fn is_new_fight(&self) -> bool {
        self.repairs.is_some_and(|(count, _)| count == FIGHT + 1)
    }

    /// Forget all but which manifest asks for the object.
    pub(crate) fn reset(&mut self) {
        *self = Self {
            id: self.id.take(),
            in_flight: self.in_flight,
            ..Self::default()
        };
    }
}
