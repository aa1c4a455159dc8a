//! What a task can use and record during one pass.

use std::fmt;

use parking_lot::Mutex;
use plimsoll_api::{ClusterOperatorStatus, RelatedObject};
use plimsoll_apply::{Applier, Target};
use plimsoll_clusteroperator::{Pass, State};
use plimsoll_versionstore::VersionStore;
use serde_json::{Map, Value};

/// A message names this many objects, and counts the rest.
const MAX_NAMED_OBJECTS: usize = 10;
/// The note that says, by workload, why some of its pods do not run.
const SHORT_OF_PODS: &str = "shortOfPods";
/// The note that lists the suspended objects.
const SUSPENDED: &str = "suspended";
/// The note that names what should have been pruned.
const LEFT_BEHIND: &str = "leftBehind";

/// One pass's access to the cluster, and to the notes that are kept in the status.
pub struct Context {
    applier: Applier,
    versions: VersionStore,
    reported: ClusterOperatorStatus,
    /// The notes that the cluster is known to hold.
    stored: Map<String, Value>,
    pub(crate) changing_version: bool,
    /// Whether the ClusterOperator is suspended, and with it every object.
    pub(crate) all_suspended: bool,
    findings: Mutex<Findings>,
}

#[derive(Default)]
struct Findings {
    rolling_out: bool,
    related: Vec<RelatedObject>,
    notes: Map<String, Value>,
}

impl fmt::Debug for Context {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Context")
            .field("changing_version", &self.changing_version)
            .field("all_suspended", &self.all_suspended)
            .finish_non_exhaustive()
    }
}

impl Context {
    pub(crate) fn new(
        applier: &Applier,
        versions: &VersionStore,
        reported: ClusterOperatorStatus,
        stored: Map<String, Value>,
    ) -> Self {
        let findings = Findings {
            notes: State::of(&reported).notes().clone(),
            ..Findings::default()
        };
        Self {
            applier: applier.clone(),
            versions: versions.clone(),
            reported,
            stored,
            changing_version: false,
            all_suspended: false,
            findings: Mutex::new(findings),
        }
    }

    /// The applier, for what [`roll_out`](Self::roll_out) does not cover.
    pub fn applier(&self) -> &Applier {
        &self.applier
    }

    /// Where a task records each operand that has rolled out. It is kept across passes, and the
    /// status reports it once every task is done.
    pub fn versions(&self) -> &VersionStore {
        &self.versions
    }

    /// The status as the pass began. It has no versions while installing.
    pub fn reported(&self) -> &ClusterOperatorStatus {
        &self.reported
    }

    /// Whether the plan's versions differ from those reported. It is false during `render`.
    pub fn is_changing_version(&self) -> bool {
        self.changing_version
    }

    /// Report that this task waits for a change that we made, which sets Progressing. Call it on
    /// every pass in which that holds.
    pub fn set_rolling_out(&self) {
        self.findings.lock().rolling_out = true;
    }

    /// Something remembered across passes and restarts.
    pub fn note(&self, key: &str) -> Option<Value> {
        self.findings.lock().notes.get(key).cloned()
    }

    /// Remember something in the status, or with `None` forget it. Each change costs a write.
    pub fn set_note(&self, key: &str, value: Option<Value>) {
        let notes = &mut self.findings.lock().notes;
        match value {
            Some(value) => notes.insert(key.to_owned(), value),
            None => notes.remove(key),
        };
    }

    pub(crate) fn retain_notes(&self, keep: impl FnMut(&String, &mut Value) -> bool) {
        self.findings.lock().notes.retain(keep);
    }

    /// Whether a note would survive a crash.
    pub(crate) fn is_stored(&self, key: &str) -> bool {
        self.stored.get(key) == self.findings.lock().notes.get(key)
    }

    pub(crate) fn is_short_of_pods(&self, workload: &str) -> bool {
        let notes = &self.findings.lock().notes;
        (notes.get(SHORT_OF_PODS)).is_some_and(|causes| causes.get(workload).is_some())
    }

    pub(crate) fn set_short_of_pods(&self, workload: &str, cause: Option<&str>) {
        self.set_remark(SHORT_OF_PODS, workload, cause);
    }

    pub(crate) fn set_suspended(&self, object: &str, is_suspended: bool) {
        let remark = (is_suspended && !self.all_suspended).then_some("it is suspended");
        self.set_remark(SUSPENDED, object, remark);
    }

    pub(crate) fn set_left_behind(&self, remarks: Vec<String>) {
        self.set_note(LEFT_BEHIND, join(remarks).map(Into::into));
    }

    pub(crate) fn retain_remarks(&self, keep: impl Fn(&String) -> bool) {
        for note in [SHORT_OF_PODS, SUSPENDED] {
            self.edit_remarks(note, |remarks| remarks.retain(|object, _| keep(object)));
        }
    }

    fn set_remark(&self, note: &str, object: &str, text: Option<&str>) {
        self.edit_remarks(note, |remarks| match text {
            Some(text) => drop(remarks.insert(object.to_owned(), text.into())),
            None => drop(remarks.remove(object)),
        });
    }

    fn edit_remarks(&self, note: &str, edit: impl FnOnce(&mut Map<String, Value>)) {
        let notes = &mut self.findings.lock().notes;
        let mut remarks = match notes.remove(note) {
            Some(Value::Object(remarks)) => remarks,
            _ => Map::new(),
        };
        edit(&mut remarks);
        if !remarks.is_empty() {
            notes.insert(note.to_owned(), remarks.into());
        }
    }

    pub(crate) fn relate(&self, target: &Target) {
        let (resource, key) = (target.resource(), target.key());
        let related = &mut self.findings.lock().related;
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
        let findings = &mut *self.findings.lock();
        let by_object =
            [SHORT_OF_PODS, SUSPENDED].map(|note| findings.notes.get(note)?.as_object());
        let by_object = (by_object.into_iter().flatten().flatten())
            .filter_map(|(object, text)| Some(format!("{object}: {}", text.as_str()?)));
        let whole = "the ClusterOperator is suspended, so nothing is applied or repaired";
        let remarks = [
            self.all_suspended.then(|| whole.to_owned()),
            join(by_object.collect()),
            (findings.notes.get(LEFT_BEHIND).and_then(Value::as_str)).map(Into::into),
        ];
        pass.set_rolling_out(findings.rolling_out)
            .set_remark(Vec::from_iter(remarks.into_iter().flatten()).join("; "))
            .relate(findings.related.drain(..))
            .set_notes(findings.notes.clone());
    }
}

/// Sorted, so that the same problems in another order give the same message.
pub(crate) fn join(mut texts: Vec<String>) -> Option<String> {
    texts.sort();
    if texts.len() > MAX_NAMED_OBJECTS {
        let more = texts.split_off(MAX_NAMED_OBJECTS).len();
        texts.push(format!("and {more} more"));
    }
    (!texts.is_empty()).then(|| texts.join("; "))
}
