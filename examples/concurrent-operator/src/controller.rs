//! One kube `Controller` of the Notary.

use std::{sync::Arc, time::Duration};

use futures::{StreamExt, future::BoxFuture};
use kube::{
    Api,
    runtime::{Controller, controller::Action, reflector::ObjectRef, watcher},
};
use plimsoll_api::ManagementState;
use plimsoll_clusteroperator::ControllerStatus;
use plimsoll_conditions::Update;
use plimsoll_runtime::ApiError;

use crate::{
    Context,
    notary::{CLUSTER, Notary},
    operands::Operand,
};

const RETRY: Duration = Duration::from_secs(10);

type Work = for<'a> fn(&'a Notary, &'a Context) -> BoxFuture<'a, anyhow::Result<Vec<Update>>>;

/// Does `work` whenever the Notary changes, or a `K` in the operator's namespace does. It never returns.
pub(crate) async fn run<K: Operand>(context: &Arc<Context>, status: ControllerStatus, work: Work) {
    let reconcile = move |notary: Arc<Notary>, context: Arc<Context>| {
        let status = status.clone();
        async move {
            if notary.spec.operator.management_state == ManagementState::Unmanaged {
                return Ok::<_, ApiError>(Action::await_change());
            }
            let result = work(&notary, &context).await;
            status.report(&result).await?;
            Ok(result.map_or(Action::requeue(RETRY), |_| Action::await_change()))
        }
    };
    let only_ours = watcher::Config::default().fields(&format!("metadata.name={CLUSTER}"));
    Controller::new(Api::<Notary>::all(context.client.clone()), only_ours)
        .watches(context.api::<K>(), watcher::Config::default(), |_| {
            [ObjectRef::new(CLUSTER)]
        })
        .run(
            reconcile,
            |_, _, _| Action::requeue(RETRY),
            Arc::clone(context),
        )
        .for_each(async |result| match result {
            Ok(_) => tracing::info!("reconciled the {}", K::kind(&())),
            Err(error) => tracing::warn!("will retry: {error}"),
        })
        .await;
}
