//! The clients and watches that every rollout of a process uses.

use std::sync::Arc;

use plimsoll_api::{ClusterOperator, ClusterVersion};
use plimsoll_apply::Applier;
use plimsoll_inventory::{Keeper, Owner};
use plimsoll_manifest::ObjectId;
use plimsoll_runtime::{Client, Trigger, Watch};
use tokio::sync::Semaphore;

use super::signals::Signals;
use crate::{StartArgs, cluster};

#[derive(Clone)]
pub(crate) struct ClusterAccess {
    pub(super) client: Client,
    pub(super) cluster_version: Watch<ClusterVersion>,
    /// The name of the ClusterVersion.
    pub(super) name: String,
    pub(super) operators: Watch<ClusterOperator>,
    /// Bounds the writes to ClusterOperators that are in flight, each of which takes a connection.
    pub(super) operator_writes: Arc<Semaphore>,
    pub(super) signals: Signals,
    pub(super) applier: Applier,
    pub(super) keeper: Arc<tokio::sync::Mutex<Keeper>>,
    pub(super) own_deployment: ObjectId,
    /// Fires when the applier or the keeper has seen a change.
    pub(super) drift: Trigger,
}

impl ClusterAccess {
    pub(crate) fn new(
        client: &Client,
        args: &StartArgs,
        cluster_version: &Watch<ClusterVersion>,
        operators: &Watch<ClusterOperator>,
        signals: &Signals,
    ) -> Self {
        let drift = Trigger::new();
        let applier = Applier::new(client, cluster::apply_settings(&args.namespace), &drift);
        let reports = operators.clone();
        let keeper = Keeper::new(
            client,
            &applier,
            Owner::Release,
            cluster::OPERATOR,
            &args.namespace,
            &drift,
        )
        .with_operator_uids(move |name| reports.get("", name).ok()??.metadata.uid.clone());
        Self {
            client: client.clone(),
            cluster_version: cluster_version.clone(),
            name: args.name.clone(),
            operators: operators.clone(),
            operator_writes: Arc::new(Semaphore::new(8)),
            signals: signals.clone(),
            applier,
            keeper: Arc::new(keeper.into()),
            own_deployment: ObjectId::new("apps", "Deployment", &args.namespace, crate::NAME),
            drift,
        }
    }
}
