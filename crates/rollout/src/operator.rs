//! What an operator supplies to the loop.

use plimsoll_apply::IgnoreRule;
use plimsoll_clusteroperator::Pass;
use plimsoll_inventory::{Owner, Pruning};
use plimsoll_manifest::Manifest;
use plimsoll_tasks::Outcome;
use plimsoll_versionstore::VersionStore;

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

    /// What its inventory says that it is. Only a component can be uninstalled.
    fn owner(&self) -> Owner {
        Owner::Operator
    }

    /// Asked between passes. True ends the process cleanly, as a change of feature gates must.
    fn must_restart(&self) -> bool {
        false
    }
}

/// What one pass is to do.
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct Plan {
    operands: Vec<(String, String)>,
    pub(crate) tasks: Vec<String>,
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

    pub(crate) fn versions(&self, operator: &str) -> plimsoll_versionstore::Versions {
        let store = VersionStore::new();
        store.replace(self.operands.iter().cloned());
        store.set("operator", operator);
        store.snapshot()
    }
}
