//! What a task can use and say during one pass.

use parking_lot::Mutex;
use plimsoll_api::{ClusterOperatorStatus, RelatedObject};
use plimsoll_apply::{Applier, Target};
use plimsoll_clusteroperator::{Pass, State};
use serde_json::{Map, Value};

/// One pass's access to the cluster, and its memory.
pub struct Context {
    applier: Applier,
    reported: ClusterOperatorStatus,
    pub(crate) changing_version: bool,
    found: Mutex<Found>,
}

#[derive(Default)]
struct Found {
    rolling_out: bool,
    related: Vec<RelatedObject>,
    notes: Map<String, Value>,
}

impl Context {
    pub(crate) fn new(applier: &Applier, reported: ClusterOperatorStatus) -> Self {
        let found = Found {
            notes: State::of(&reported).notes().clone(),
            ..Found::default()
        };
        Self {
            applier: applier.clone(),
            reported,
            changing_version: false,
            found: Mutex::new(found),
        }
    }

    /// The applier, for what [`roll_out`](Self::roll_out) does not cover.
    pub fn applier(&self) -> &Applier {
        &self.applier
    }

    /// The status as the pass began. It has no versions while installing.
    pub fn reported(&self) -> &ClusterOperatorStatus {
        &self.reported
    }

    /// Whether the plan's versions differ from those reported. It is false during `render`.
    pub fn is_changing_version(&self) -> bool {
        self.changing_version
    }

    /// Say that this task waits for a change that we made, which is Progressing. Say it on each such pass.
    pub fn set_rolling_out(&self) {
        self.found.lock().rolling_out = true;
    }

    /// Something remembered across passes and restarts.
    pub fn note(&self, key: &str) -> Option<Value> {
        self.found.lock().notes.get(key).cloned()
    }

    /// Remember something in the status, or with `None` forget it. Each change costs a write.
    pub fn set_note(&self, key: &str, value: Option<Value>) {
        let notes = &mut self.found.lock().notes;
        match value {
            Some(value) => notes.insert(key.to_owned(), value),
            None => notes.remove(key),
        };
    }

    pub(crate) fn retain_notes(&self, keep: impl FnMut(&String, &mut Value) -> bool) {
        self.found.lock().notes.retain(keep);
    }

    pub(crate) fn relate(&self, target: &Target) {
        let (resource, key) = (target.resource(), target.key());
        let related = &mut self.found.lock().related;
        if !key.namespace().is_empty() {
            related.push(RelatedObject::new("", "namespaces", "", key.namespace()));
        }
        related.push(RelatedObject::new(
            resource.group(),
            resource.plural(),
            key.namespace(),
            key.name(),
        ));
    }

    /// Move what the tasks have found into the pass.
    pub(crate) fn fill(&self, pass: &mut Pass) {
        let found = &mut *self.found.lock();
        pass.set_rolling_out(found.rolling_out)
            .relate(found.related.drain(..))
            .set_notes(found.notes.clone());
    }
}
