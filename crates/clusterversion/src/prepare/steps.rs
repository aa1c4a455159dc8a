//! What is done with each manifest of a selection.

use std::collections::HashMap;

use plimsoll_health::Awaiting;
use plimsoll_inventory::{Contents, Pruning};
use plimsoll_manifest::{Error, Errors, Manifest, ObjectId};
use plimsoll_payload::{Payload, Selected, Selection, annotation::DELETE};
use serde_json::Value;

const CREATE_ONLY: &str = "release.openshift.io/create-only";

/// What the operator does with a manifest.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Action {
    /// Nothing: a capability or an override leaves it out. It never counts as done.
    Skip,
    /// Makes the object match it, and keeps it so.
    Apply,
    /// Creates the object whenever it is missing.
    CreateOnly,
    /// Deletes the object during an update.
    Delete,
    /// Nothing: it asks to delete an object that another manifest applies.
    Overruled,
    /// Creates the ClusterOperator if it is missing, and waits for it to report.
    AwaitOperator,
    /// Fails, for this cause.
    Refuse(String),
}

impl Action {
    /// Whether the object is created if it is missing, by applying the manifest.
    pub fn creates(&self) -> bool {
        matches!(self, Self::Apply | Self::CreateOnly)
    }
}

/// A manifest and what is done with it.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Step {
    /// The manifest, before [`prepare`](super::prepare).
    pub manifest: Manifest,
    /// What is done with it.
    pub action: Action,
}

impl Step {
    /// A step outside any selection.
    pub fn new(manifest: Manifest, action: Action) -> Self {
        Self { manifest, action }
    }
}

/// One step for each of [`Selection::manifests`].
///
/// Manifests that apply the same object are each given the content of all, the later winning.
/// Under server-side apply, each would otherwise remove what the others set.
pub fn steps(selection: &Selection) -> Vec<Step> {
    let mut steps = Vec::from_iter(selection.manifests().iter().map(|selected| Step {
        manifest: selected.manifest().clone(),
        action: action(selected),
    }));
    let mut writers = HashMap::<ObjectId, Vec<usize>>::new();
    for (index, step) in steps.iter().enumerate() {
        if let Action::Apply | Action::CreateOnly | Action::AwaitOperator = step.action {
            (writers.entry(step.manifest.id().clone()).or_default()).push(index);
        }
    }
    for step in &mut steps {
        if step.action == Action::Delete && writers.contains_key(step.manifest.id()) {
            step.action = Action::Overruled;
        }
    }
    for indices in writers.values().filter(|indices| indices.len() > 1) {
        merge_manifests(&mut steps, indices);
    }
    steps
}

/// What the inventory lists for these steps of a payload, and what else of that payload is never pruned.
pub fn contents(payload: &Payload, steps: &[Step]) -> Contents {
    let is_listed = |step: &&Step| step.action.creates() || step.action == Action::AwaitOperator;
    let listed = steps.iter().filter(is_listed).map(|step| &step.manifest);
    Contents::new(
        listed,
        payload.entries().iter().map(|entry| entry.manifest()),
    )
}

/// Whether a payload deletes what earlier ones held and it does not.
pub fn pruning(payload: &Payload) -> Pruning {
    match payload.empty_files().first() {
        _ if !payload.release().prunes() => Pruning::Off,
        None => Pruning::On,
        Some(file) => Pruning::Withheld(format!("{file} is empty, and so may be half-written")),
    }
}

fn action(selected: &Selected) -> Action {
    let manifest = selected.manifest();
    let create_only = manifest.annotation(CREATE_ONLY);
    match manifest.annotation(DELETE) {
        _ if !selected.is_included() => Action::Skip,
        Some("true") => Action::Delete,
        Some(other) => Action::Refuse(format!("{DELETE} is {other:?}, and may only be \"true\"")),
        None if let Err(cause) = awaiting(manifest) => Action::Refuse(cause),
        None if manifest.id().is("config.openshift.io", "ClusterOperator") => Action::AwaitOperator,
        None if create_only.is_some_and(|v| v.eq_ignore_ascii_case("true")) => Action::CreateOnly,
        None => Action::Apply,
    }
}

pub(crate) fn awaiting(manifest: &Manifest) -> Result<Awaiting, String> {
    Awaiting::read(|key| manifest.annotation(key))
}

/// Refuses a payload whose annotations select nothing or do not say how to await its objects, before any of it is
/// applied.
pub(crate) fn check_awaiting(payload: Payload) -> Result<Payload, Errors> {
    let mut errors = Errors::from_iter(payload.check_profile().err());
    errors.extend(check_deferred(&payload).err());
    for manifest in payload.entries().iter().map(|entry| entry.manifest()) {
        if let Err(cause) = awaiting(manifest) {
            errors.push(manifest.origin().error(cause));
        }
    }
    errors.into_result(payload)
}

/// Fails if the operator's own Deployment is deferred, since the operator that could apply it would never start.
pub fn check_deferred(payload: &Payload) -> Result<(), Error> {
    let own = ObjectId::new("apps", "Deployment", crate::NAMESPACE, crate::NAME);
    let Some(file) = payload.deferred().iter().find(|file| file.may_hold(&own)) else {
        return Ok(());
    };
    let (cause, line) = (file.error().cause(), file.error().line());
    let cause = format!(
        "{cause} (the file holds the operator's own Deployment, so it cannot be left to that operator)"
    );
    Err(Error::new(file.file(), cause).at_line(line.unwrap_or_default()))
}

fn merge_manifests(steps: &mut [Step], indices: &[usize]) {
    // An operator may be awaited at several levels, for other versions each time. A create-only
    // manifest is ignored if another manifest maintains the object.
    let with = |action| Vec::from_iter(indices.iter().filter(|&&at| steps[at].action == action));
    let (maintaining, creating) = (with(Action::Apply), with(Action::CreateOnly));
    let (authors, action) = match maintaining.is_empty() {
        true => (&creating, Action::CreateOnly),
        false => (&maintaining, Action::Apply),
    };
    let mut union = Value::Null;
    for &&index in authors {
        merge(&mut union, steps[index].manifest.to_value());
    }
    for &&index in maintaining.iter().chain(&creating) {
        let step = &mut steps[index];
        match Manifest::from_value(&union, step.manifest.origin().clone()) {
            Ok(manifest) => (step.manifest, step.action) = (manifest, action.clone()),
            Err(errors) => step.action = Action::Refuse(errors.to_string()),
        }
    }
}

fn merge(base: &mut Value, later: Value) {
    match (base, later) {
        (Value::Object(base), Value::Object(later)) => {
            for (key, value) in later {
                merge(base.entry(key).or_insert(Value::Null), value);
            }
        }
        (_, Value::Null) => {}
        (base, later) => *base = later,
    }
}
