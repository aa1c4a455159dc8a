//! The plan as data. This is the JSON output.

use std::collections::BTreeMap;

use plimsoll_clusterversion::preconditions::Finding;
use plimsoll_manifest::ObjectId;
use plimsoll_payload::{Payload, Selected, Selection};
use serde::Serialize;

use super::{
    Action, Advice, Component, Effect, Leftovers, Signature, SignatureState, choose::Choice,
};
use crate::source::Missing;

/// What an update would do.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Report {
    /// What the plan rests on.
    #[serde(flatten)]
    pub basis: Basis,
    /// What the operator's checks have against the update.
    pub preconditions: Vec<Precondition>,
    /// Its signature, where an image is held against a cluster.
    pub signature: Option<Signature>,
    /// The update graph's advice, where the cluster has a channel.
    pub advice: Option<Advice>,
    /// How many manifests there are of each action that occurs.
    pub summary: BTreeMap<Action, usize>,
    /// Every manifest, in order.
    pub run_levels: Vec<RunLevel>,
    /// What has left the release, and stays on the cluster.
    pub abandoned: Vec<Object>,
    /// What has left the release, and would be deleted.
    pub pruned: Vec<Object>,
    /// What each component's operator would go on to do. The summary counts these manifests too.
    pub components: Vec<Component>,
}

/// The release, what it is held against, and how its manifests were selected.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Basis {
    /// What the release is held against.
    pub mode: Mode,
    /// The release.
    pub release: Release,
    /// The release that it would replace, if that is known.
    pub from: Option<Release>,
    /// The feature set.
    pub feature_set: String,
    /// The cluster profile.
    pub profile: String,
    /// The capabilities that are on, sorted.
    pub enabled_capabilities: Vec<String>,
    /// The capabilities that are known and off, sorted.
    pub disabled_capabilities: Vec<String>,
    /// Assumptions, and likely mistakes in the release.
    pub notes: Vec<String>,
    /// What the plan had to do without.
    pub missing: Vec<Missing>,
}

/// What a release is held against.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub enum Mode {
    /// A cluster, by server-side dry run.
    Cluster,
    /// Objects saved from a cluster.
    Saved,
    /// Another release.
    Releases,
    /// Nothing.
    Offline,
}

/// A version and its image.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Release {
    /// The version.
    pub version: String,
    /// The pull spec, or a placeholder for that of a folder.
    pub image: String,
}

/// What one check has against the update.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Precondition {
    /// The check.
    pub name: String,
    /// The cause, in CamelCase.
    pub reason: String,
    /// The explanation.
    pub message: String,
    /// Whether it refuses an update that is not forced.
    pub blocks: bool,
}

/// Adjacent manifests of one run level.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct RunLevel {
    /// The level; none for files whose names give none.
    pub run_level: Option<String>,
    /// Its manifests, in order.
    pub manifests: Vec<Item>,
}

/// A manifest, and what would become of it.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Item {
    /// Its object.
    #[serde(flatten)]
    pub object: Object,
    /// Its file, from the payload's root.
    pub file: String,
    /// The line that it starts on.
    pub line: usize,
    /// The inclusion rule that leaves it out, from 1 to 9.
    pub rule: Option<u8>,
    /// What would become of it.
    #[serde(flatten)]
    pub effect: Effect,
}

/// An object's identity. The core group, and the namespace of a cluster-scoped object, are empty.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Object {
    /// The API group.
    pub group: String,
    /// The kind.
    pub kind: String,
    /// The namespace.
    pub namespace: String,
    /// The name.
    pub name: String,
    /// Of an object that is abandoned, why it stays.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub note: Option<String>,
}

impl Object {
    pub(super) fn id(&self) -> ObjectId {
        ObjectId::new(&self.group, &self.kind, &self.namespace, &self.name)
    }

    pub(super) fn new(id: &ObjectId) -> Self {
        Self {
            group: id.group().into(),
            kind: id.kind().into(),
            namespace: id.namespace().into(),
            name: id.name().into(),
            note: None,
        }
    }

    /// Such as `Deployment shop/web`.
    pub(super) fn label(&self) -> String {
        let slash = if self.namespace.is_empty() { "" } else { "/" };
        format!("{} {}{slash}{}", self.kind, self.namespace, self.name)
    }
}

impl Release {
    pub(super) fn new(payload: &Payload) -> Self {
        Self {
            version: payload.release().version().into(),
            image: payload.image().into(),
        }
    }
}

impl Report {
    /// `effects` has one for each of the selection's manifests.
    pub(super) fn new(
        choice: &Choice,
        effects: Vec<Effect>,
        findings: Vec<Finding>,
        leftovers: Leftovers,
    ) -> Self {
        let (mut summary, mut run_levels) = (BTreeMap::new(), Vec::<RunLevel>::new());
        let mut effects = effects.into_iter();
        for selected in in_reading_order(&choice.selection) {
            let exclusion = selected.exclusion();
            let in_total = exclusion.is_none_or(|exclusion| exclusion.counts_in_total());
            let effect = match (exclusion, in_total.then(|| effects.next()).flatten()) {
                (Some(exclusion), _) => Effect::new(Action::LeftOut).noting(exclusion),
                (None, effect) => effect.unwrap_or(Effect::new(Action::Unknown)),
            };
            *summary.entry(effect.action).or_default() += 1;
            let origin = selected.manifest().origin();
            let item = Item {
                object: Object::new(selected.id()),
                file: origin.file().into(),
                line: origin.line(),
                rule: exclusion.map(|exclusion| exclusion.rule()),
                effect,
            };
            match run_levels.last_mut() {
                Some(last) if last.run_level.as_deref() == selected.run_level() => {
                    last.manifests.push(item)
                }
                _ => run_levels.push(RunLevel {
                    run_level: selected.run_level().map(Into::into),
                    manifests: vec![item],
                }),
            }
        }
        let preconditions = findings.iter().map(|finding| Precondition {
            name: finding.name().into(),
            reason: finding.reason().into(),
            message: finding.message().into(),
            blocks: finding.blocks(),
        });
        Self {
            basis: choice.basis.clone(),
            preconditions: preconditions.collect(),
            signature: None,
            advice: None,
            summary,
            run_levels,
            abandoned: leftovers.abandoned,
            pruned: leftovers.pruned,
            components: Vec::new(),
        }
    }

    pub(super) fn of_component(basis: Basis, component: Component) -> Self {
        let empty = Self {
            basis,
            preconditions: Vec::new(),
            signature: None,
            advice: None,
            summary: BTreeMap::new(),
            run_levels: Vec::new(),
            abandoned: Vec::new(),
            pruned: Vec::new(),
            components: Vec::new(),
        };
        empty.with_components(vec![component])
    }

    pub(super) fn with_components(mut self, components: Vec<Component>) -> Self {
        let tasks = components.iter().flat_map(|component| &component.tasks);
        for item in tasks.flat_map(|task| &task.manifests) {
            *self.summary.entry(item.effect.action).or_default() += 1;
        }
        Self { components, ..self }
    }

    /// Every manifest, in order, and then those of the components.
    pub fn items(&self) -> impl Iterator<Item = &Item> {
        let tasks = self
            .components
            .iter()
            .flat_map(|component| &component.tasks);
        let own = self.run_levels.iter().flat_map(|level| &level.manifests);
        own.chain(tasks.flat_map(|task| &task.manifests))
    }

    /// Whether a precondition or the signature would refuse the update.
    pub fn is_refused(&self) -> bool {
        self.preconditions.iter().any(|check| check.blocks)
            || (self.signature.as_ref()).is_some_and(|s| s.state == SignatureState::Refused)
    }

    /// Whether a live cluster kept something from us.
    pub fn is_incomplete(&self) -> bool {
        let unchecked =
            |item: &Item| item.effect.unconfirmed || item.effect.action == Action::Unknown;
        self.basis.missing.iter().any(Missing::is_unread)
            || (self.basis.mode == Mode::Cluster && self.items().any(unchecked))
    }

    /// Whether the update would neither be refused nor fail, as far as can be told.
    pub fn is_clear(&self) -> bool {
        !self.is_refused() && !self.summary.contains_key(&Action::Fail) && !self.is_incomplete()
    }
}

/// Included and excluded manifests together. Files are read in the order of their paths.
pub(super) fn in_reading_order(selection: &Selection) -> impl Iterator<Item = &Selected> {
    let mut manifests = selection.manifests().iter().peekable();
    let mut excluded = selection.excluded().iter().peekable();
    std::iter::from_fn(move || match (manifests.peek(), excluded.peek()) {
        (Some(a), Some(b)) if b.manifest().origin() < a.manifest().origin() => excluded.next(),
        _ => manifests.next().or_else(|| excluded.next()),
    })
}
