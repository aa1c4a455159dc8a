//! Reading the gates at start and stopping when they change, on kube's own runtime.
//!
//! ```no_run
//! use plimsoll_featuregates::{Mapping, watch};
//!
//! # async fn example(client: kube::Client) -> Result<(), kube::Error> {
//! let startup = watch::read(&client, "4.16.0", Mapping::identity(["GatewayAPI"])).await?;
//! println!("{startup}");
//! // Race this against the controllers; when it wins, flush, release the lease and exit 0.
//! let restart = watch::changed(&client, &startup).await;
//! println!("stopping: {restart}");
//! # Ok(())
//! # }
//! ```
//!
//! The account needs `get`, `list` and `watch` on `featuregates.config.openshift.io`.

use std::{borrow::Cow, pin::pin};

use futures::StreamExt;
use kube::{
    Api, Client, Resource,
    core::{ClusterResourceScope, ObjectMeta},
    runtime::{WatchStreamExt, watcher},
};

use crate::{FeatureGate, Gates, Mapping, Restart, Startup};

/// Reads the gates of `version` once, without waiting for them to be listed.
///
/// An absent FeatureGate, or a cluster that does not serve the kind, is `UnknownVersion`.
///
/// # Errors
///
/// Any other failed read. Retry it: assuming the defaults would select the wrong features.
pub async fn read<F: Clone + Ord>(
    client: &Client,
    version: &str,
    mapping: Mapping<F>,
) -> Result<Startup<F>, kube::Error> {
    let feature_gate = match Api::<FeatureGate>::all(client.clone())
        .get(FeatureGate::NAME)
        .await
    {
        Ok(found) => Some(found),
        // By code, not by reason: a kind that is not served gives a 404 in plain text.
        Err(kube::Error::Api(status)) if status.code == 404 => None,
        Err(error) => return Err(error),
    };
    Ok(Startup::new(
        Gates::resolve(feature_gate.as_ref(), version),
        mapping,
    ))
}

/// Resolves when the FeatureGate calls for a restart, even if it changed before this was called.
///
/// A failed watch is logged and retried with back-off; it never counts as a change.
pub async fn changed<F: Clone + Ord>(client: &Client, startup: &Startup<F>) -> Restart<F> {
    let config = watcher::Config::default().fields(&format!("metadata.name={}", FeatureGate::NAME));
    let mut events =
        pin!(watcher(Api::<FeatureGate>::all(client.clone()), config).default_backoff());
    let mut listed = None;
    while let Some(event) = events.next().await {
        let current = match event {
            Ok(watcher::Event::Init) => {
                listed = None;
                continue;
            }
            Ok(watcher::Event::InitApply(found)) => {
                listed = Some(found);
                continue;
            }
            Ok(watcher::Event::InitDone) => listed.take(),
            Ok(watcher::Event::Apply(found)) => Some(found),
            Ok(watcher::Event::Delete(_)) => None,
            // The cluster does not serve the kind, which is an absence like any other.
            Err(watcher::Error::InitialListFailed(kube::Error::Api(status)))
                if status.code == 404 =>
            {
                None
            }
            Err(error) => {
                tracing::warn!(%error, "cannot watch the FeatureGate; retrying");
                continue;
            }
        };
        if let Some(restart) = startup.restart_needed(current.as_ref()) {
            return restart;
        }
    }
    // kube's default back-off never gives up, so the stream does not end.
    std::future::pending().await
}

impl Resource for FeatureGate {
    type DynamicType = ();
    type Scope = ClusterResourceScope;

    fn kind(_: &()) -> Cow<'_, str> {
        Self::KIND.into()
    }

    fn group(_: &()) -> Cow<'_, str> {
        Self::GROUP.into()
    }

    fn version(_: &()) -> Cow<'_, str> {
        Self::VERSION.into()
    }

    fn plural(_: &()) -> Cow<'_, str> {
        Self::PLURAL.into()
    }

    fn meta(&self) -> &ObjectMeta {
        &self.metadata
    }

    fn meta_mut(&mut self) -> &mut ObjectMeta {
        &mut self.metadata
    }
}
