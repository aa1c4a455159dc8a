//! The syncer, and the server's conditions and version.

use k8s_openapi::api::apps::v1::Deployment;
use plimsoll_api::RelatedObject;
use plimsoll_clusteroperator::{StatusWriter, Syncer, Workload};
use plimsoll_conditions::{Inertia, Update};
use plimsoll_runtime::Process;

use crate::{
    Context, NAME,
    notary::{CLUSTER, Notary},
};

pub(crate) fn syncer(process: &Process, context: &Context) -> Syncer {
    let (args, versions) = (&context.args, &context.versions);
    let writer = StatusWriter::new::<Notary>(process.client(), "", CLUSTER);
    Syncer::new(NAME, &args.version, writer, versions, process.recorder())
        .with_operands(["signer", "server"])
        .with_inertia(Inertia::new(args.inertia))
        .with_related([
            RelatedObject::new("", "namespaces", "", &args.namespace),
            RelatedObject::new("examples.plimsoll.dev", "notaries", "", CLUSTER),
        ])
}

pub(crate) fn of_server(context: &Context, live: Option<Deployment>) -> Vec<Update> {
    let workload = match live {
        Some(deployment) => Workload::of("Server", &deployment),
        None => Workload::removed::<Deployment>("Server"),
    };
    if workload.is_rolled_out() {
        context.versions.set("server", &context.args.server_image);
    }
    workload.into_iter().collect()
}
