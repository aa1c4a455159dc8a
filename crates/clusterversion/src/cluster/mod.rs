//! What the operator reads from a cluster before it pulls or applies a release.

mod network;
mod optional;

use std::sync::Arc;

use k8s_openapi::{api::core::v1::Secret, apimachinery::pkg::apis::meta::v1::OwnerReference};
use plimsoll_api::{ApiServer, ClusterVersion, Infrastructure, Proxy};
use plimsoll_apply::Options;
use plimsoll_runtime::{ApiError, Client, ErrorKind};
use serde_json::json;

pub use self::network::{http, puller};
pub(crate) use self::optional::optional;
use crate::{
    NAME,
    prepare::{PULL_SECRET, Settings},
};

/// The operator's name in the label of what it applies, and in that of its inventory.
pub const OPERATOR: &str = "cluster-version";

/// The settings that go into manifests, as they are now.
pub async fn settings(client: &Client) -> Result<Settings, ApiError> {
    let (proxy, api_server, infrastructure) = tokio::try_join!(
        optional::<Proxy>(client, "", "cluster"),
        optional::<ApiServer>(client, "", "cluster"),
        optional::<Infrastructure>(client, "", "cluster"),
    )?;
    // A caller without permission to read it still gets the other settings.
    let pull_secret = match optional::<Secret>(client, PULL_SECRET.0, PULL_SECRET.1).await {
        Err(error) if error.kind() == ErrorKind::Forbidden => None,
        read => read?,
    };
    Ok(Settings::default()
        .with_pull_secret(pull_secret.as_ref())
        .with_proxy(proxy.as_ref())
        .with_api_server(api_server.as_ref())
        .with_infrastructure(infrastructure.as_ref()))
}

/// How the operator, running in `namespace`, applies.
pub fn apply_settings(namespace: &str) -> plimsoll_apply::Settings {
    let settings = plimsoll_apply::Settings::new(OPERATOR).adopt_only(NAME);
    let settings = settings.own_deployment(namespace, NAME).cluster_wide();
    settings.lenient().always_running().enforce_extensions()
}

/// The options that make `cluster_version` the owner of what has no other.
pub fn apply_options(cluster_version: &ClusterVersion) -> Options {
    Options::new().owner(Arc::new(json!(owner_reference(cluster_version))))
}

pub(crate) fn owner_reference(cluster_version: &ClusterVersion) -> OwnerReference {
    OwnerReference {
        api_version: "config.openshift.io/v1".into(),
        kind: "ClusterVersion".into(),
        name: cluster_version.name().into(),
        uid: cluster_version.metadata.uid.clone().unwrap_or_default(),
        controller: Some(true),
        block_owner_deletion: None,
    }
}
