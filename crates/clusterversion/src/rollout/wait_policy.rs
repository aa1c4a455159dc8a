//! Whether the release waits for an object itself, or leaves it to a ClusterOperator.

use std::collections::HashSet;

use plimsoll_health::{Awaiting, Kind, Rule};
use plimsoll_manifest::ObjectId;
use plimsoll_payload::{Selected, Selection};

use crate::prepare::{Action, Step, awaiting};

#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) enum WaitPolicy {
    /// A ClusterOperator reports its health, or its kind has no pods.
    LeftToOperator,
    /// Its manifest opts out of being awaited.
    Exempt,
    /// The release waits for it.
    Awaited(Option<Box<Rule>>),
}

impl WaitPolicy {
    pub(super) fn is_awaited(&self) -> bool {
        matches!(self, Self::Awaited(_))
    }

    pub(super) fn rule(&self) -> Option<&Rule> {
        match self {
            Self::Awaited(rule) => rule.as_deref(),
            Self::LeftToOperator | Self::Exempt => None,
        }
    }
}

/// One for each step. The release always waits for `own`, the Deployment that runs the operator.
pub(super) fn wait_policies(
    selection: &Selection,
    steps: &[Step],
    own: &ObjectId,
) -> Vec<WaitPolicy> {
    let all = || selection.manifests().iter().zip(steps);
    let operators = all().filter(|(_, step)| step.action == Action::AwaitOperator);
    let with_operator: HashSet<_> = operators.map(|(selected, _)| owner(selected)).collect();
    let wait_policy = |(selected, step): (&Selected, &Step)| {
        let id = step.manifest.id();
        let has_pods = Kind::of(id.group(), id.kind()).has_pods();
        match awaiting(&step.manifest).unwrap_or_default() {
            Awaiting::Never => WaitPolicy::Exempt,
            Awaiting::By(rule) => WaitPolicy::Awaited(Some(Box::new(rule))),
            Awaiting::AsUsual
                if id == own || has_pods && !with_operator.contains(&owner(selected)) =>
            {
                WaitPolicy::Awaited(None)
            }
            Awaiting::AsUsual => WaitPolicy::LeftToOperator,
        }
    };
    all().map(wait_policy).collect()
}

/// Its run level and component. A file whose name gives neither stands for itself.
fn owner(selected: &Selected) -> (Option<&str>, &str) {
    let component = selected.component().unwrap_or(selected.file_name());
    (selected.run_level(), component)
}
