//! What a pass does with the inventory, before its first task and after its last.

use std::hash::{DefaultHasher, Hash, Hasher};

use plimsoll_apply::Applier;
use plimsoll_inventory::{Contents, Keeper, Pruning};
use plimsoll_manifest::Manifest;
use plimsoll_runtime::Client;

use crate::{
    KeptRoles, Plan,
    batch::{is_deletion, wave},
};

/// A new permission takes a moment to reach the authorizer. After this many rejections, the update
/// is retried only for a new plan.
const MAX_REJECTIONS: u8 = 5;

pub(crate) struct InventorySync {
    client: Client,
    applier: Applier,
    keeper: Keeper,
    account: String,
    namespace: String,
    /// The hash of the plan that was last started.
    digest: Option<u64>,
    /// Whether that plan has been rolled out, so that all of its kinds are served.
    is_rolled_out: bool,
    /// The state for which the prune roles were last updated.
    roles_updated_for: Option<RoleInputs>,
    rejections: u8,
}

/// The prune roles are updated when one of these changes.
#[derive(Clone, Copy, PartialEq, Eq)]
struct RoleInputs {
    is_rolled_out: bool,
    removed_objects: usize,
}

impl InventorySync {
    pub(crate) fn new(
        client: &Client,
        applier: &Applier,
        keeper: Keeper,
        name: &str,
        namespace: &str,
    ) -> Self {
        Self {
            client: client.clone(),
            applier: applier.clone(),
            keeper,
            account: format!("{name}-operator"),
            namespace: namespace.to_owned(),
            digest: None,
            is_rolled_out: false,
            roles_updated_for: None,
            rejections: 0,
        }
    }

    pub(crate) async fn begin(&mut self, plan: &Plan) {
        self.applier.ignore(&plan.ignore);
        let prunes = plan.pruning != Pruning::Off;
        let mut hasher = DefaultHasher::new();
        for list in [&plan.manifests, &plan.skipped] {
            (Vec::from_iter(list.iter().map(Manifest::digest)), prunes).hash(&mut hasher);
        }
        if self.digest != Some(hasher.finish()) {
            self.applier.expect(&plan.manifests);
            let (deleted, mut applied): (Vec<_>, Vec<_>) =
                (plan.manifests.iter().enumerate()).partition(|(_, m)| is_deletion(m));
            applied.sort_by_key(|(at, manifest)| (plan.task_of(*at), wave(manifest)));
            let skipped = deleted.iter().map(|(_, m)| *m).chain(&plan.skipped);
            let contents = Contents::new(applied.iter().map(|(_, m)| *m), skipped);
            self.keeper.begin(contents).await;
            self.is_rolled_out = false;
            (self.digest, self.roles_updated_for, self.rejections) =
                (Some(hasher.finish()), None, 0);
        }
        self.update_roles(plan).await;
    }

    pub(crate) async fn save(&mut self) {
        self.keeper.save().await;
    }

    /// Returns a message for each object that is left behind, or `None` while the version must not
    /// be reported yet.
    pub(crate) async fn prune(&mut self, plan: &Plan) -> Option<Vec<String>> {
        self.is_rolled_out = true;
        let is_settled = self.keeper.prune(&plan.pruning).await;
        self.update_roles(plan).await;
        is_settled.then(|| self.keeper.remarks().to_vec())
    }

    /// Whether another pass should try what this one could not do.
    pub(crate) fn must_retry(&self, plan: &Plan) -> bool {
        plan.pruning != Pruning::Off
            && self.roles_updated_for.is_none()
            && self.rejections < MAX_REJECTIONS
    }

    async fn update_roles(&mut self, plan: &Plan) {
        if plan.pruning == Pruning::Off || self.rejections >= MAX_REJECTIONS {
            return;
        }
        let state = RoleInputs {
            is_rolled_out: self.is_rolled_out,
            removed_objects: self.keeper.departed().len(),
        };
        if self.roles_updated_for == Some(state) {
            return;
        }
        let (client, all) = (&self.client, [&*plan.manifests, &plan.skipped].concat());
        let update = async {
            let roles = KeptRoles::discover(client, &self.account, &self.namespace, &all).await?;
            roles.update(client, &self.keeper).await
        };
        let result = update.await;
        self.roles_updated_for = result.is_ok().then_some(state);
        if let Some(error) = result.err().filter(|error| !error.is_transient()) {
            self.rejections += 1;
            if self.rejections == MAX_REJECTIONS {
                tracing::warn!("the next version may be unable to prune what it drops: {error}");
            }
        }
    }
}
