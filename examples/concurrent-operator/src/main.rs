//! An operator of the shape that most of OpenShift's have. Two controllers run at once under a lease, each sets its
//! own conditions on the operator's resource, and a `Syncer` folds them into the ClusterOperator.

mod controller;
mod notary;
mod operands;
mod status;

use std::{sync::Arc, time::Duration};

use clap::Parser;
use futures::FutureExt;
use k8s_openapi::api::{apps::v1::Deployment, core::v1::ConfigMap};
use kube::CustomResourceExt;
use plimsoll_featuregates::{Mapping, Startup, watch};
use plimsoll_runtime::{Process, ProcessArgs, parse_duration};
use plimsoll_versionstore::VersionStore;

/// The name of the ClusterOperator, and of each operand.
const NAME: &str = "notary";

/// Runs a signing service. With `--crd` alone, prints the CustomResourceDefinition.
#[derive(Debug, Parser)]
struct Args {
    /// The version of the release
    #[arg(long = "release-version", env = "RELEASE_VERSION")]
    version: String,
    /// The image of the server
    #[arg(long, env = "SERVER_IMAGE")]
    server_image: String,
    /// Where the lease and the operands are
    #[arg(long, default_value = "default")]
    namespace: String,
    /// How long a controller may fail before the operator is Degraded
    #[arg(long, default_value = "2m", value_parser = parse_duration)]
    inertia: Duration,
    #[command(flatten)]
    process: ProcessArgs,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Flag {
    PostQuantum,
}

struct Context {
    args: Args,
    /// It has time-outs, and writes only while the lease is held.
    client: kube::Client,
    gates: Startup<Flag>,
    versions: VersionStore,
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> anyhow::Result<()> {
    if std::env::args_os().skip(1).eq(["--crd"]) {
        println!("{}", serde_json::to_string_pretty(&notary::Notary::crd())?);
        return Ok(());
    }
    let args = Args::parse();
    tracing_subscriber::fmt()
        .with_writer(std::io::stderr)
        .init();
    let process = Process::start("notary-operator", &args.process).await?;
    let client = process.client().guarded_kube();
    let mapping = Mapping::new().gate("PostQuantumNotary", [Flag::PostQuantum]);
    let context = Arc::new(Context {
        gates: watch::read(&client, &args.version, mapping).await?,
        versions: VersionStore::new(),
        args,
        client,
    });
    let work = operate(&process, &context);
    let ended = process
        .lead(&context.args.namespace, "notary-operator", work)
        .await?;
    Ok(ended.unwrap_or(Ok(()))?)
}

/// Runs until a signal comes or the gates change. Then the syncer writes the last status.
async fn operate(
    process: &Process,
    context: &Arc<Context>,
) -> Result<(), plimsoll_runtime::ApiError> {
    let syncer = status::syncer(process, context);
    let [signer, server] = ["Signer", "Server"].map(|name| syncer.controller(name));
    let signer = controller::run::<ConfigMap>(context, signer, |notary, context| {
        operands::signer(notary, context).boxed()
    });
    let server = controller::run::<Deployment>(context, server, |notary, context| {
        operands::server(notary, context).boxed()
    });
    let controllers = async {
        tokio::select! {
            _ = futures::future::join(signer, server) => {}
            restart = watch::changed(&context.client, &context.gates) => tracing::info!("stopping: {restart}"),
            () = process.stopping() => {}
        }
    };
    // The syncer polls its `stop` only between syncs, so the controllers are also polled beside it.
    let controllers = controllers.shared();
    tokio::join!(syncer.run(controllers.clone()), controllers).0
}
