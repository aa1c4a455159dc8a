//! What one version of a component or a release holds.

use std::{
    collections::{HashMap, HashSet},
    time::Instant,
};

use plimsoll_manifest::{Manifest, ObjectId};

use crate::fate::is_cluster_operator;

/// Whether objects that were removed from the manifests are deleted.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Pruning {
    /// They are kept.
    #[default]
    Off,
    /// They are deleted.
    On,
    /// They are deleted from this time on. Until then, more manifests may still arrive.
    After(Instant),
    /// They are kept because the manifests look incomplete, for this reason.
    Withheld(String),
}

/// The manifests of one version.
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct Contents {
    /// In the order in which they are applied, each once.
    pub(crate) applied: Vec<Manifest>,
    held: HashSet<ObjectId>,
}

impl Contents {
    /// `skipped` are those that a gate, a capability or an override leaves out, and those marked for deletion.
    /// Their objects are not pruned.
    pub fn new<'m>(
        applied: impl IntoIterator<Item = &'m Manifest>,
        skipped: impl IntoIterator<Item = &'m Manifest>,
    ) -> Self {
        let mut held = HashSet::new();
        let is_new = |manifest: &&Manifest| held.insert(manifest.id().clone());
        let applied = applied.into_iter().filter(is_new).cloned().collect();
        held.extend(skipped.into_iter().map(|manifest| manifest.id().clone()));
        Self { applied, held }
    }

    /// The name of the component, if `id` may be its operator's Deployment and this release no
    /// longer has the component. One that only moved to another namespace does not count.
    pub fn dropped_component<'i>(&self, id: &'i ObjectId) -> Option<&'i str> {
        let name = id.name().strip_suffix("-operator")?;
        let is_kept = |held: &ObjectId| {
            is_cluster_operator(held) && held.name() == name
                || held.is("apps", "Deployment") && held.name() == id.name()
        };
        (id.is("apps", "Deployment") && !self.held.iter().any(is_kept)).then_some(name)
    }

    /// Whether an applied or skipped manifest has exactly this id.
    pub fn holds(&self, id: &ObjectId) -> bool {
        self.held.contains(id)
    }

    pub(crate) fn ids(&self) -> impl Iterator<Item = &ObjectId> {
        self.held.iter()
    }

    /// By group, kind and name, the namespaces that the manifests give.
    pub(crate) fn namespaces(&self) -> HashMap<[&str; 3], Vec<&str>> {
        let mut found = HashMap::<_, Vec<_>>::new();
        for id in &self.held {
            let key = [id.group(), id.kind(), id.name()];
            found.entry(key).or_default().push(id.namespace());
        }
        found
    }
}
