//! Finding manifests by what they depend on.

use std::collections::HashMap;

use plimsoll_manifest::ObjectId;
use serde::Deserialize;

use super::{Topic, Work};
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
            if id.is("apiextensions.k8s.io", "CustomResourceDefinition")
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

    /// The manifests of the release that would bring the namespace or kind that `id` lacks.
    pub(super) fn providers(&self, steps: &[Step], id: &ObjectId, cause: Cause) -> Vec<usize> {
        #[derive(Deserialize)]
        struct Definition {
            spec: Spec,
        }
        #[derive(Deserialize)]
        struct Spec {
            names: serde_json::Value,
        }
        let stem = id.kind().to_lowercase();
        // The name is tried first, since a CRD can be megabytes long.
        let defines = |step: &Step| {
            step.manifest
                .id()
                .name()
                .starts_with(stem.trim_end_matches('y'))
                && serde_json::from_str::<Definition>(step.manifest.json())
                    .is_ok_and(|definition| definition.spec.names["kind"] == id.kind())
        };
        let candidates = match cause {
            Cause::NotFound => self.of(&ObjectId::new("", "Namespace", "", id.namespace())),
            Cause::TypeMissing => self
                .definitions
                .get(id.group())
                .map_or(&[][..], Vec::as_slice),
            _ => &[],
        };
        let provides = |&at: &usize| {
            steps[at].action.creates() && (cause == Cause::NotFound || defines(&steps[at]))
        };
        candidates.iter().copied().filter(provides).collect()
    }

    pub(super) fn concerned(&self, work: &Work, topic: &Topic) -> Vec<usize> {
        match topic {
            Topic::Operator(name) => self.operators.get(name).cloned().unwrap_or_default(),
            Topic::EveryOperator => self.operators.values().flatten().copied().collect(),
            Topic::Manifest(at) => vec![*at],
            Topic::Settings => self.with_settings.clone(),
            Topic::Arrival(name) => {
                let needs = |&at: &usize| {
                    let id = work.steps[at].manifest.id();
                    id.namespace() == name || id.group() == name
                };
                work.retries.lock().lacking().filter(needs).collect()
            }
        }
    }
}
