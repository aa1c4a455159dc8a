//! The manifests that one cluster gets from a payload.

use std::collections::{BTreeSet, HashMap};

use crate::{Exclusion, Order, Payload, Selected, Selector, Stage, Warning, hash, order, warning};

/// The result of the inclusion rules for every manifest of a payload.
#[derive(Clone, Debug)]
pub struct Selection {
    manifests: Vec<Selected>,
    excluded: Vec<Selected>,
    warnings: Vec<Warning>,
    owner_references: bool,
}

impl Payload {
    /// Applies the inclusion rules.
    pub fn select(&self, selector: &Selector) -> Selection {
        Selection::new(self, selector)
    }
}

impl Selection {
    fn new(payload: &Payload, selector: &Selector) -> Self {
        let (manifests, excluded): (Vec<_>, Vec<_>) = (payload.entries().iter())
            .map(|entry| Selected::new(entry.clone(), payload.check(selector, entry).err()))
            .partition(|selected| selected.exclusion().is_none_or(Exclusion::counts_in_total));
        Self {
            warnings: warning::find(payload, &manifests, &excluded, selector),
            owner_references: payload.release().sets_owner_references(),
            manifests,
            excluded,
        }
    }

    /// The manifests that pass rules 1 to 7, in order: the total of a rollout.
    ///
    /// Those that a capability or an override skips are among them, with their exclusion.
    pub fn manifests(&self) -> &[Selected] {
        &self.manifests
    }

    /// The manifests that pass all nine rules, in order.
    pub fn included(&self) -> impl Iterator<Item = &Selected> {
        (self.manifests.iter()).filter(|selected| selected.is_included())
    }

    /// The manifests that fail one of rules 1 to 7, in order.
    pub fn excluded(&self) -> &[Selected] {
        &self.excluded
    }

    /// What looks like a mistake in the payload or the overrides.
    pub fn warnings(&self) -> &[Warning] {
        &self.warnings
    }

    /// Whether the ClusterVersion becomes the owner of what has no other, so that deleting it deletes them. It does
    /// unless the release's metadata says `plimsoll.dev/owner-references: "false"`.
    pub fn sets_owner_references(&self) -> bool {
        self.owner_references
    }

    /// The order of applying [`manifests`](Self::manifests).
    pub fn stages(&self, order: Order) -> Vec<Stage> {
        order::stages(&self.manifests, order)
    }

    /// The ClusterVersion's `versionHash`. Each call reads every manifest, so keep the result.
    pub fn version_hash(&self) -> String {
        hash::version_hash((self.manifests.iter()).map(|selected| selected.manifest().json()))
    }

    /// The capabilities that this release attaches to objects that `current` applies without them.
    ///
    /// They have to be enabled, or those objects would be left behind at the old release.
    pub fn capabilities_attached_since(&self, current: &Self) -> BTreeSet<String> {
        let applied: HashMap<_, _> = (current.included())
            .map(|selected| (selected.id(), selected))
            .collect();
        let mut attached = BTreeSet::new();
        for next in &self.manifests {
            if let Some(before) = applied.get(next.id()) {
                let is_new = |name: &&str| before.capabilities().all(|had| had != *name);
                attached.extend(next.capabilities().filter(is_new).map(String::from));
            }
        }
        attached
    }
}
