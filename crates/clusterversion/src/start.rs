//! From the command line to a leading operator.

use std::{sync::Arc, time::Duration};

use plimsoll_api::Infrastructure;
use plimsoll_featuregates::{FeatureGate, Gates, Startup};
use plimsoll_payload::{Payload, Selector, Source};
use plimsoll_runtime::{Client, Error, LeaseTiming, PROMETHEUS_CLIENT, Process, Trigger, Watch};
use plimsoll_tasks::Backoff;
use tokio_util::task::AbortOnDropHandle;

use crate::{
    StartArgs, cluster, configuration,
    flags::{self, Flag},
    listener::follow_tls_profile,
    operator::Operator,
    prepare::check_awaiting,
    signatures,
};

pub(crate) async fn start(mut args: StartArgs) -> Result<(), Error> {
    let serve = &mut args.process.serve;
    serve.default_listen("0.0.0.0:9099");
    if serve.address().is_some() && !serve.has_certificate() && !serve.is_open() {
        return Err(Error::usage(
            "metrics need --serving-cert-file and --serving-key-file; or turn them off with --listen=",
        ));
    }
    if args.hypershift != Some(true) {
        serve.default_metrics_client(PROMETHEUS_CLIENT);
    }
    let mut process = Process::start(crate::NAME, &args.process).await?;
    let source = Source::folder(&args.payload.root);
    let own = Payload::load(source, &args.release_image, &args.payload.profile);
    let own = check_awaiting(own.map_err(Error::usage)?).map_err(Error::usage)?;

    let (client, changed) = (process.client().clone(), Trigger::new());
    // It starts before the election, since a standby serves too.
    let serves_tls = args.process.serve.address().is_some() && args.process.serve.has_certificate();
    let _tls_profile = serves_tls.then(|| {
        let follow = follow_tls_profile(client.clone(), process.tls_profile());
        AbortOnDropHandle::new(tokio::spawn(follow))
    });
    let feature_gate = Watch::start(&client, flags::query(), &changed);
    let gates = gates(&feature_gate, &changed, own.release().version());
    let (startup, timing) = tokio::select! {
        read = async { tokio::join!(gates, lease_timing(&client)) } => read,
        () = process.stopping() => return Ok(()),
    };
    let selector = Selector::new(startup.gates().clone());
    let selector = selector.with_exclude(args.exclude_manifests.clone().unwrap_or_default());
    let trust = signatures::trust_of(&own, &selector).map_err(Error::usage)?;
    tracing::info!("{startup} node={}", args.node_name);
    process.set_lease_timing(timing);

    let args = Arc::new(args);
    let operator = async {
        let follow = || AbortOnDropHandle::new(tokio::spawn(configuration::follow(client)));
        let _configuration = startup.is_on(&Flag::Configuration).then(follow);
        let operator = Operator::new(
            &process,
            args.clone(),
            own,
            trust,
            startup,
            feature_gate,
            changed,
        );
        operator.run().await;
    };
    (process.lead(&args.namespace, &args.name, operator).await).map(drop)
}

/// Waits for as long as the FeatureGate cannot be read: assuming Default would select the wrong
/// manifests. An absent one is an answer.
async fn gates(watch: &Watch<FeatureGate>, changed: &Trigger, version: &str) -> Startup<Flag> {
    loop {
        if let Ok(found) = watch.get("", FeatureGate::NAME) {
            return Startup::new(Gates::resolve(found.as_deref(), version), flags::mapping());
        }
        changed.fired().await;
    }
}

async fn lease_timing(client: &Client) -> LeaseTiming {
    let mut backoff = Backoff::new(Duration::from_millis(100), Duration::from_secs(5));
    loop {
        match cluster::optional::<Infrastructure>(client, "", "cluster").await {
            Ok(Some(found)) if found.status.control_plane_topology == "SingleReplica" => {
                return LeaseTiming::SINGLE_REPLICA;
            }
            Ok(_) => return LeaseTiming::HIGHLY_AVAILABLE,
            Err(error) if error.is_transient() => tokio::time::sleep(backoff.next_delay()).await,
            Err(error) => {
                tracing::warn!("{error}; taking the control plane for highly available");
                return LeaseTiming::HIGHLY_AVAILABLE;
            }
        }
    }
}
