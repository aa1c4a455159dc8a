//! A small operator on kube's `Controller` that reports a ClusterOperator with Plimsoll's crates.
//!
//! `RELEASE_VERSION` and `SERVER_IMAGE` say what to roll out. Run one copy at a time: it holds no lease.

mod greeter;
mod operands;
mod status;

use std::{env, sync::Arc, time::Duration};

use futures::{StreamExt, stream};
use k8s_openapi::api::{apps::v1::Deployment, core::v1::ConfigMap};
use kube::{
    Api,
    runtime::{Controller, controller::Action, watcher},
};
use plimsoll_clusteroperator::Reporter;
use plimsoll_featuregates::{Mapping, Startup, watch};
use plimsoll_runtime::{ApiError, ConnectArgs, Recorder, Trigger};
use plimsoll_versionstore::VersionStore;
use tokio::sync::Mutex;

use greeter::Greeter;

const RETRY: Duration = Duration::from_secs(10);

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Flag {
    Shout,
}

struct Context {
    client: kube::Client,
    versions: VersionStore,
    gates: Startup<Flag>,
    reporter: Mutex<Reporter>,
}

#[derive(Debug, thiserror::Error)]
enum Error {
    #[error(transparent)]
    Kube(#[from] kube::Error),
    #[error(transparent)]
    Report(#[from] ApiError),
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    let setting = |name| env::var(name).map_err(|error| format!("{name}: {error}"));
    let version = setting("RELEASE_VERSION")?;
    let versions = VersionStore::new();
    versions.replace([
        ("operator", &version),
        ("server", &setting("SERVER_IMAGE")?),
    ]);

    let connection = ConnectArgs::default().connect().await?;
    let client = connection.kube();
    let gates = watch::read(
        &client,
        &version,
        Mapping::new().gate("LoudGreeter", [Flag::Shout]),
    )
    .await?;
    eprintln!("starting: {gates}");

    let (events, edited) = (
        Recorder::new(&connection, "greeter-operator"),
        Trigger::new(),
    );
    let reporter = Mutex::new(Reporter::new(&connection, operands::NAME, &events, &edited));
    // A ClusterOperator that is edited or deleted is put back by the next pass.
    let edits = stream::unfold(edited, |edited| async {
        Some((edited.fired().await, edited))
    });

    let (stop, stopped) = tokio::sync::oneshot::channel();
    let (watching, started_with) = (client.clone(), gates.clone());
    tokio::spawn(async move {
        eprintln!(
            "stopping: {}",
            watch::changed(&watching, &started_with).await
        );
        stop.send(())
    });

    let ours = watcher::Config::default().labels(&format!("app={}", operands::NAME));
    let context = Context {
        client: client.clone(),
        versions,
        gates,
        reporter,
    };
    Controller::new(
        Api::<Greeter>::all(client.clone()),
        watcher::Config::default(),
    )
    .owns(Api::<ConfigMap>::all(client.clone()), ours.clone())
    .owns(Api::<Deployment>::all(client), ours)
    .reconcile_all_on(edits)
    .graceful_shutdown_on(async { drop(stopped.await) })
    .shutdown_on_signal()
    .run(
        status::reconcile,
        |_, _, _| Action::requeue(RETRY),
        Arc::new(context),
    )
    .for_each(async |result| {
        if let Err(error) = result {
            eprintln!("will retry: {error}");
        }
    })
    .await;
    events.flush().await;
    Ok(())
}
