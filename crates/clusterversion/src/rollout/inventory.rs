//! What a rollout does with the inventory.

use std::time::{Duration, Instant};

use plimsoll_api::ClusterOperator;
use plimsoll_inventory::{Keeper, LEFT_BEHIND};
use plimsoll_runtime::ApiError;
use serde_json::json;

use super::context::RolloutContext;
use crate::status::Mode;

/// In mid-rollout it is written no more often than this. What it misses is applied again after a restart.
const SAVE_INTERVAL: Duration = Duration::from_secs(10);

impl RolloutContext {
    /// Records what has been applied, and prunes if that is everything. It says whether the release may be completed.
    pub(super) async fn keep_inventory(&self, saved: &mut Instant) -> bool {
        self.wait_until_accepted().await;
        let (is_rolled_out, mode) = {
            let state = self.state.lock();
            (state.is_rolled_out(), state.mode())
        };
        let mut keeper = self.access.keeper.lock().await;
        if !is_rolled_out {
            if mode == Mode::Reconciling || saved.elapsed() > SAVE_INTERVAL {
                keeper.save().await;
                *saved = Instant::now();
            }
            return false;
        }
        let is_settled = keeper.prune(&self.pruning).await;
        if is_settled {
            let mut remarks = self.mark_left_behind(&keeper).await;
            remarks.extend_from_slice(keeper.remarks());
            self.state.lock().left_behind = remarks;
        }
        is_settled
    }

    /// Annotates the ClusterOperators that have left the release, so that `wait` does not count on them.
    async fn mark_left_behind(&self, keeper: &Keeper) -> Vec<String> {
        let mut remarks = Vec::new();
        let departed = keeper.departed().into_iter();
        for id in departed.filter(|id| id.is("config.openshift.io", "ClusterOperator")) {
            let Ok(Some(live)) = self.access.operators.get("", id.name()) else {
                continue;
            };
            if let Err(error) = self.set_left_behind(&live, true).await {
                tracing::warn!("cannot mark {id} as left behind: {error}");
            }
            let name = id.name();
            remarks.push(format!(
                "the operator {name} is left behind: it is no longer in the release"
            ));
        }
        remarks
    }

    pub(super) async fn set_left_behind(
        &self,
        live: &ClusterOperator,
        is_left: bool,
    ) -> Result<(), ApiError> {
        let annotations = live.metadata.annotations.as_ref();
        if annotations.is_some_and(|all| all.contains_key(LEFT_BEHIND)) == is_left {
            return Ok(());
        }
        let patch = json!({"metadata": {"annotations": {LEFT_BEHIND: is_left.then_some("true")}}});
        let request = self.access.client.patch("", live.name(), &patch);
        self.write(request).await.map(drop)
    }
}
