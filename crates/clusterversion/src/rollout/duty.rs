//! Who answers for each object of a release: a ClusterOperator, or the release itself.

use std::collections::HashSet;

use plimsoll_health::{Awaiting, Kind, Rule};
use plimsoll_manifest::ObjectId;
use plimsoll_payload::{Selected, Selection};

use crate::prepare::{Action, Step, awaiting};

#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) enum Duty {
    /// A ClusterOperator vouches for it, or its kind has no pods.
    Vouched,
    /// Its manifest opts out of being awaited.
    Exempt,
    /// The release waits for it.
    Awaited(Option<Box<Rule>>),
}

impl Duty {
    pub(super) fn is_awaited(&self) -> bool {
        matches!(self, Self::Awaited(_))
    }

    pub(super) fn rule(&self) -> Option<&Rule> {
        match self {
            Self::Awaited(rule) => rule.as_deref(),
            Self::Vouched | Self::Exempt => None,
        }
    }
}

/// One for each step. Nobody vouches for `own`, the Deployment that runs the operator.
pub(super) fn duties(selection: &Selection, steps: &[Step], own: &ObjectId) -> Vec<Duty> {
    let all = || selection.manifests().iter().zip(steps);
    let operators = all().filter(|(_, step)| step.action == Action::AwaitOperator);
    let vouched: HashSet<_> = operators.map(|(selected, _)| owner(selected)).collect();
    let duty = |(selected, step): (&Selected, &Step)| {
        let id = step.manifest.id();
        let has_pods = Kind::of(id.group(), id.kind()).has_pods();
        match awaiting(&step.manifest).unwrap_or_default() {
            Awaiting::Never => Duty::Exempt,
            Awaiting::By(rule) => Duty::Awaited(Some(Box::new(rule))),
            Awaiting::AsUsual if id == own || has_pods && !vouched.contains(&owner(selected)) => {
                Duty::Awaited(None)
            }
            Awaiting::AsUsual => Duty::Vouched,
        }
    };
    all().map(duty).collect()
}

/// Its run level and component. A file whose name gives neither stands for itself.
fn owner(selected: &Selected) -> (Option<&str>, &str) {
    let component = selected.component().unwrap_or(selected.file_name());
    (selected.run_level(), component)
}
