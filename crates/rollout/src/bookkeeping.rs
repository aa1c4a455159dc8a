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

/// A new permission takes a moment to reach the authorizer. After so many refusals, only a new plan asks again.
const REFUSALS: u8 = 5;

pub(crate) struct Bookkeeping {
    client: Client,
    applier: Applier,
    keeper: Keeper,
    account: String,
    namespace: String,
    /// Of the plan that was last begun.
    digest: Option<u64>,
    /// Whether that plan has been rolled out, so that all of its kinds are served.
    is_rolled_out: bool,
    /// That, and how many objects had left, when the kept roles were last brought up to date.
    roles_cover: Option<(bool, usize)>,
    refusals: u8,
}

impl Bookkeeping {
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
            roles_cover: None,
            refusals: 0,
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
            (self.digest, self.roles_cover, self.refusals) = (Some(hasher.finish()), None, 0);
        }
        self.update_roles(plan).await;
    }

    pub(crate) async fn save(&mut self) {
        self.keeper.save().await;
    }

    /// What is left behind; `None` while the version must wait.
    pub(crate) async fn prune(&mut self, plan: &Plan) -> Option<Vec<String>> {
        self.is_rolled_out = true;
        let is_settled = self.keeper.prune(&plan.pruning).await;
        self.update_roles(plan).await;
        is_settled.then(|| self.keeper.remarks().to_vec())
    }

    /// Whether another pass should try what this one could not do.
    pub(crate) fn must_retry(&self, plan: &Plan) -> bool {
        plan.pruning != Pruning::Off && self.roles_cover.is_none() && self.refusals < REFUSALS
    }

    async fn update_roles(&mut self, plan: &Plan) {
        if plan.pruning == Pruning::Off || self.refusals >= REFUSALS {
            return;
        }
        let state = (self.is_rolled_out, self.keeper.departed().len());
        if self.roles_cover == Some(state) {
            return;
        }
        let (client, all) = (&self.client, [&*plan.manifests, &plan.skipped].concat());
        let update = async {
            let roles = KeptRoles::discover(client, &self.account, &self.namespace, &all).await?;
            roles.update(client, &self.keeper).await
        };
        let result = update.await;
        self.roles_cover = result.is_ok().then_some(state);
        if let Some(error) = result.err().filter(|error| !error.is_transient()) {
            self.refusals += 1;
            if self.refusals == REFUSALS {
                tracing::warn!("the next version may be unable to prune what it drops: {error}");
            }
        }
    }
}
