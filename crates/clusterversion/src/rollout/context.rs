//! What the groups and repairs of one rollout share.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::OwnerReference;
use parking_lot::Mutex;
use plimsoll_api::Release;
use plimsoll_apply::Options;
use plimsoll_inventory::{Contents, Pruning};
use plimsoll_payload::Stage;

use super::{
    access::ClusterAccess, index::Index, retries::Retries, settings::SettingsWatch,
    state::RolloutState, wait_policy::WaitPolicy,
};
use crate::prepare::Step;

pub(super) struct RolloutContext {
    pub(super) access: ClusterAccess,
    pub(super) release: Release,
    pub(super) steps: Vec<Step>,
    /// What the inventory will list. It is moved to the keeper when the rollout starts.
    pub(super) contents: Mutex<Contents>,
    pub(super) pruning: Pruning,
    /// One for each step.
    pub(super) wait_policies: Vec<WaitPolicy>,
    /// Whether an earlier process may have known of a crash loop that the workload's status does not show.
    pub(super) was_failing: bool,
    pub(super) index: Index,
    pub(super) stages: Vec<Stage>,
    pub(super) settings: SettingsWatch,
    /// The ClusterVersion, as the owner of what is created.
    pub(super) owner: Option<OwnerReference>,
    pub(super) options: Options,
    pub(super) retries: Mutex<Retries>,
    pub(super) state: Mutex<RolloutState>,
}
