//! What an operator supplies to the loop.

use plimsoll_apply::IgnoreRule;
use plimsoll_clusteroperator::Pass;
use plimsoll_inventory::{Owner, Pruning};
use plimsoll_manifest::Manifest;
use plimsoll_tasks::{Failure, Outcome};
use plimsoll_versionstore::{VersionStore, Versions};

use crate::Context;

/// The first task of every operator, in which it reads its inputs.
pub const RENDER_CONFIG: &str = "RenderConfig";

/// An operator that works in named tasks. Every method is called on each pass, so none should send a request unless
/// something has changed.
pub trait Operator: Sync {
    /// The task [`RENDER_CONFIG`]: read the inputs, and say what the pass is to do. An error is how the task ended.
    fn render(&mut self, context: &Context) -> impl Future<Output = Result<Plan, Outcome>>;

    /// Run one task of the plan. A task that must wait says so and returns.
    fn run(&self, task: &str, context: &Context) -> impl Future<Output = Outcome> + Send;

    /// Add to the pass before each report: `Upgradeable`, `extension`, more related objects.
    fn annotate(&self, _pass: &mut Pass) {}

    /// The kind of operator, as its inventory records it. Only a component can be uninstalled.
    fn owner(&self) -> Owner {
        Owner::Operator
    }

    /// Checked between passes. Returning true ends the process cleanly, as a change of feature
    /// gates requires.
    fn must_restart(&self) -> bool {
        false
    }
}

/// What one pass is to do.
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct Plan {
    operands: Vec<(String, String)>,
    /// The operands whose versions a task records.
    recorded: Vec<String>,
    tasks: Vec<String>,
    independent: Vec<String>,
    pub(crate) manifests: Vec<Manifest>,
    /// Where each task's manifests end.
    ends: Vec<usize>,
    pub(crate) skipped: Vec<Manifest>,
    pub(crate) pruning: Pruning,
    pub(crate) ignore: Vec<IgnoreRule>,
}

impl Plan {
    /// A plan of no tasks.
    pub fn new() -> Self {
        Self::default()
    }

    /// Report this version once every task is done.
    pub fn operand(mut self, name: impl Into<String>, version: impl Into<String>) -> Self {
        self.operands.push((name.into(), version.into()));
        self
    }

    /// Like [`operand`](Self::operand), but a task must first record this version in [`Context::versions`].
    pub fn recorded_operand(mut self, name: &str, version: impl Into<String>) -> Self {
        self.recorded.push(name.to_owned());
        self.operand(name, version)
    }

    /// Add a task, with every manifest that it may apply. Drift in any other object is no longer repaired.
    pub fn task<'m>(
        mut self,
        name: impl Into<String>,
        manifests: impl IntoIterator<Item = &'m Manifest>,
    ) -> Self {
        self.tasks.push(name.into());
        self.manifests.extend(manifests.into_iter().cloned());
        self.ends.push(self.manifests.len());
        self
    }

    /// Add a task that runs on every pass, after the others and regardless of their outcomes. It
    /// blocks no task, but the versions are not reported until it is done.
    pub fn independent_task<'m>(
        mut self,
        name: impl Into<String>,
        manifests: impl IntoIterator<Item = &'m Manifest>,
    ) -> Self {
        let name = name.into();
        self.independent.push(name.clone());
        self.task(name, manifests)
    }

    /// Name the manifests of a task that is switched off. Their objects are neither applied nor pruned.
    pub fn skip<'m>(mut self, manifests: impl IntoIterator<Item = &'m Manifest>) -> Self {
        self.skipped.extend(manifests.into_iter().cloned());
        self
    }

    /// Whether to delete, once every task is done, what an earlier plan held and this one does not.
    pub fn pruning(mut self, pruning: Pruning) -> Self {
        self.pruning = pruning;
        self
    }

    /// Leave the fields that these rules name to others.
    pub fn ignore(mut self, rules: &[IgnoreRule]) -> Self {
        self.ignore.extend_from_slice(rules);
        self
    }

    /// The number of the task that holds a manifest.
    pub(crate) fn task_of(&self, manifest: usize) -> usize {
        self.ends.partition_point(|end| *end <= manifest)
    }

    pub(crate) fn has_tasks(&self) -> bool {
        !self.tasks.is_empty()
    }

    /// The tasks, in runs that each end at the first task that is not done.
    pub(crate) fn sequences(&self) -> Vec<Vec<String>> {
        let ordered = (self.tasks.iter()).filter(|task| !self.independent.contains(task));
        let alone = self.independent.iter().map(|task| vec![task.clone()]);
        std::iter::once(ordered.cloned().collect())
            .chain(alone)
            .collect()
    }

    /// The versions that the plan rolls out.
    pub(crate) fn versions(&self, operator: &str) -> Versions {
        let operands = (self.operands.iter()).map(|(name, version)| (&**name, &**version));
        operands.chain([("operator", operator)]).collect()
    }

    /// Once every task is done, adds what no task records to `store`, and drops what has left the plan.
    pub(crate) fn complete(&self, operator: &str, store: &VersionStore) -> Result<(), Failure> {
        let wanted = self.versions(operator);
        for (name, version) in wanted.iter() {
            let is_recorded = self.recorded.iter().any(|recorded| recorded == name);
            if is_recorded && store.get(name).as_deref() != Some(version) {
                return Err(Failure::new(format!(
                    "no task has rolled out {name} {version}"
                )));
            }
        }
        store.replace(wanted.iter());
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_recorded_operand_is_reported_only_once_a_task_has_recorded_it() {
        let plan = Plan::new()
            .operand("plain", "1")
            .recorded_operand("web", "2");
        let store = VersionStore::new();
        store.replace([("web", "1"), ("gone", "1")]);
        let refusal = Failure::new("no task has rolled out web 2");
        assert_eq!(plan.complete("3", &store), Err(refusal));
        store.set("web", "2");
        assert_eq!(plan.complete("3", &store), Ok(()));
        assert_eq!(store.snapshot(), plan.versions("3"));
    }
}
