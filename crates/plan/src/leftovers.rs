//! What becomes of the objects that have left the manifests.

use plimsoll_clusterversion::prepare::{Action::AwaitOperator, Step};
use plimsoll_inventory::{Contents, Fate, Inventory, Leftover, PRUNE, Pruning, may_delete};
use plimsoll_manifest::ObjectId;
use plimsoll_source::Source;
use serde::Serialize;

use crate::{compare, item::Object};

/// The objects that are no longer applied.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Leftovers {
    /// Those that would be deleted.
    pub pruned: Vec<Object>,
    /// Those that would stay on the cluster. Under pruning, a note says why.
    pub abandoned: Vec<Object>,
}

/// An operator, and what its next version holds.
pub(crate) struct Successor<'a> {
    pub(crate) operator: &'a str,
    pub(crate) namespace: &'a str,
    pub(crate) contents: Contents,
    pub(crate) pruning: Pruning,
}

impl Leftovers {
    /// `reason` is why it would stay even under pruning.
    fn add(&mut self, id: &ObjectId, reason: Option<String>, pruning: &Pruning) {
        let (list, reason) = match (pruning, reason) {
            (Pruning::Off, _) => (&mut self.abandoned, None),
            (Pruning::Withheld(why), _) => (&mut self.abandoned, Some(why.clone())),
            (_, Some(why)) => (&mut self.abandoned, Some(why)),
            (_, None) => (&mut self.pruned, None),
        };
        list.push(Object {
            note: reason,
            ..Object::new(id)
        });
    }

    /// Decides by its annotation alone, for when there is no live object.
    fn add_by_annotation(&mut self, id: &ObjectId, annotation: Option<&str>, pruning: &Pruning) {
        let reason = match annotation {
            _ if may_delete(id, annotation) => None,
            Some(value) => Some(format!("it has the annotation {PRUNE}: {value:?}")),
            None => Some("it may hold data".to_owned()),
        };
        self.add(id, reason, pruning);
    }

    pub(crate) fn add_surveyed(&mut self, survey: &[Leftover], pruning: &Pruning) {
        for leftover in survey {
            let is_deleted = matches!(leftover.fate(), Fate::Deleting(_));
            let reason = leftover.fate().reason().filter(|_| !is_deleted);
            self.add(leftover.id(), reason, pruning);
        }
    }

    /// On a cluster that is exactly as `before` left it. `home` is the namespace of manifests that name none.
    pub(crate) fn between(
        before: &[Step],
        steps: &[Step],
        next: &Successor<'_>,
        home: &str,
    ) -> Self {
        let mut found = Self::default();
        let applied = before
            .iter()
            .filter(|step| compare::is_applied(step) || step.action == AwaitOperator);
        let mut seen = std::collections::HashSet::new();
        let still = compare::named(steps, home);
        for manifest in applied.map(|step| &step.manifest) {
            let id = manifest.id();
            if still.contains(&compare::placed(id, home)) || !seen.insert(id) {
                continue;
            }
            match next.contents.holds(id) {
                true => found.add(id, Some("it is only skipped".to_owned()), &next.pruning),
                false => found.add_by_annotation(id, manifest.annotation(PRUNE), &next.pruning),
            }
        }
        found
    }

    /// Reads the operator's inventory. If that fails, the cause is added to `notes`.
    pub(crate) async fn on(source: &Source, next: &Successor<'_>, notes: &mut Vec<String>) -> Self {
        let (operator, namespace) = (next.operator, next.namespace);
        let read = match source {
            Source::Live(client) => Inventory::read(client, operator, namespace).await,
            Source::Saved(dump) => {
                let id = ObjectId::new("", "ConfigMap", namespace, Inventory::name_for(operator));
                (dump.get(&id).map(|map| Inventory::decode(operator, map))).transpose()
            }
        };
        let mut found = Self::default();
        match (read, source) {
            (Ok(Some(inventory)), Source::Live(client)) => {
                found.add_surveyed(
                    &inventory.survey(client, &next.contents).await,
                    &next.pruning,
                );
            }
            (Ok(Some(inventory)), Source::Saved(dump)) => {
                for id in inventory.departed_ids(&next.contents) {
                    let saved = dump
                        .get(id)
                        .or_else(|| dump.get(&compare::placed(id, namespace)));
                    let annotation =
                        saved.and_then(|o| o["metadata"]["annotations"][PRUNE].as_str());
                    found.add_by_annotation(id, annotation, &next.pruning);
                }
            }
            _ if next.pruning == Pruning::Off => {}
            (Ok(None), Source::Live(_)) => {}
            (Ok(None), _) => notes.push(format!(
                "What {operator} would prune is not known, since its inventory was not saved"
            )),
            (Err(error), _) => {
                notes.push(format!("What {operator} would prune is not known: {error}"))
            }
        }
        found
    }
}
