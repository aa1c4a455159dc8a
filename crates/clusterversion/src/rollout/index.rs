//! Finding manifests by what they depend on.

use std::collections::HashMap;

use plimsoll_manifest::ObjectId;

use super::{retries::Retries, signals::Topic};
use crate::{
    Cause, health,
    prepare::{Action, Step, settings_used},
};

/// Which manifests each topic concerns.
#[derive(Default)]
pub(super) struct Index {
    objects: HashMap<ObjectId, Vec<usize>>,
    operators: HashMap<String, Vec<usize>>,
    with_settings: Vec<usize>,
    /// The CRDs of each API group.
    definitions: HashMap<String, Vec<usize>>,
    /// Those whose health is judged.
    pub(super) checked: Vec<usize>,
}

impl Index {
    pub(super) fn new(steps: &[Step]) -> Self {
        let mut index = Self::default();
        for (at, step) in steps.iter().enumerate() {
            let id = step.manifest.id();
            index.objects.entry(id.clone()).or_default().push(at);
            if step.action == Action::AwaitOperator {
                index
                    .operators
                    .entry(id.name().into())
                    .or_default()
                    .push(at);
            }
            if step.action == Action::AwaitOperator || health::is_checked(id) {
                index.checked.push(at);
            }
            if id.is_crd()
                && let Some((_, group)) = id.name().split_once('.')
            {
                index.definitions.entry(group.into()).or_default().push(at);
            }
            if settings_used(&step.manifest).next().is_some() {
                index.with_settings.push(at);
            }
        }
        index
    }

    pub(super) fn of(&self, id: &ObjectId) -> &[usize] {
        self.objects.get(id).map_or(&[], Vec::as_slice)
    }

    /// The manifests of the release that would create the namespace or kind that `id` lacks.
    pub(super) fn providers(&self, steps: &[Step], id: &ObjectId, cause: Cause) -> Vec<usize> {
        let candidates = match cause {
            Cause::NotFound => self.of(&ObjectId::new("", "Namespace", "", id.namespace())),
            Cause::TypeMissing => self
                .definitions
                .get(id.group())
                .map_or(&[][..], Vec::as_slice),
            _ => &[],
        };
        let provides = |&at: &usize| {
            steps[at].action.creates()
                && (cause == Cause::NotFound || steps[at].manifest.defines(id))
        };
        candidates.iter().copied().filter(provides).collect()
    }

    /// The manifests that a change to `topic` concerns.
    pub(super) fn concerned(&self, steps: &[Step], retries: &Retries, topic: &Topic) -> Vec<usize> {
        match topic {
            Topic::Operator(name) => self.operators.get(name).cloned().unwrap_or_default(),
            Topic::EveryOperator => self.operators.values().flatten().copied().collect(),
            Topic::Manifest(at) => vec![*at],
            Topic::Settings => self.with_settings.clone(),
            Topic::Created(name) => {
                let needs = |&at: &usize| {
                    let id = steps[at].manifest.id();
                    id.namespace() == name || id.group() == name
                };
                retries.missing_dependencies().filter(needs).collect()
            }
        }
    }
}
