//! The plan as data. This is the JSON output.

use std::collections::BTreeMap;

use plimsoll_clusterversion::preconditions::Finding;
use plimsoll_payload::{Selected, Selection};
use plimsoll_source::Missing;
use serde::Serialize;

use crate::{
    admission::{Admission, Advice, Signature, SignatureState},
    basis::{Basis, Mode},
    choose::Choice,
    component::Component,
    effect::{Action, Effect},
    item::{Item, Object},
    leftovers::Leftovers,
};

/// What an update would do.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Report {
    /// What the plan is based on.
    #[serde(flatten)]
    pub basis: Basis,
    /// The operator's preconditions that the update does not meet.
    pub preconditions: Vec<Precondition>,
    /// Its signature, where an image is compared with a cluster.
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

/// A precondition that the update does not meet.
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

impl Report {
    /// `effects` has one for each of the selection's manifests.
    pub(crate) fn new(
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

    /// Adds the signature and the advice, and turns each waived precondition into a warning.
    pub(crate) fn add_admission(&mut self, admission: Admission) {
        self.signature = admission.signature;
        self.advice = admission.advice;
        for check in &mut self.preconditions {
            if check.blocks && admission.waived.contains(&check.name) {
                check.blocks = false;
                check.message += " (waived)";
            }
        }
    }

    pub(crate) fn of_component(basis: Basis, component: Component) -> Self {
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

    pub(crate) fn with_components(mut self, components: Vec<Component>) -> Self {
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

    /// Whether something in a live cluster could not be read or checked.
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
pub(crate) fn in_reading_order(selection: &Selection) -> impl Iterator<Item = &Selected> {
    let mut manifests = selection.manifests().iter().peekable();
    let mut excluded = selection.excluded().iter().peekable();
    std::iter::from_fn(move || match (manifests.peek(), excluded.peek()) {
        (Some(a), Some(b)) if b.manifest().origin() < a.manifest().origin() => excluded.next(),
        _ => manifests.next().or_else(|| excluded.next()),
    })
}
