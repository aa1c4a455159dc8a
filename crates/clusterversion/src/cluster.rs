//! What the operator reads from a cluster before it pulls or applies a release.

use std::{collections::BTreeMap, sync::Arc, time::Duration};

use k8s_openapi::{
    api::core::v1::{ConfigMap, Secret},
    apimachinery::pkg::apis::meta::v1::OwnerReference,
};
use plimsoll_api::{ApiServer, ClusterVersion, Image, ImageDigestMirrorSet, Infrastructure, Proxy};
use plimsoll_apply::Options;
use plimsoll_registry::{Mirrors, PullSecret, Puller};
use plimsoll_runtime::{ApiError, Client, ErrorKind, Object, Query, Resource};
use plimsoll_tasks::Backoff;
use serde_json::{Value, json};
use tokio::time::{Instant, sleep};

use crate::{NAME, prepare::Settings};

const CONFIG_NAMESPACE: &str = "openshift-config";
/// For how long one read of a pull's settings is repeated.
const PATIENCE: Duration = Duration::from_secs(5);

/// A puller with the cluster's pull secret, mirrors, proxy and extra certificate authorities. A
/// cluster need have none of them.
pub async fn puller(client: &Client) -> Result<Puller, ApiError> {
    let invalid = |error| ApiError::new(ErrorKind::Invalid, error);
    let mut puller = Puller::new();

    let secret = patiently(|| optional::<Secret>(client, CONFIG_NAMESPACE, "pull-secret")).await?;
    if let Some(json) = secret.and_then(|secret| secret.data?.remove(".dockerconfigjson")) {
        puller = puller.with_pull_secret(PullSecret::parse(&json.0).map_err(invalid)?);
    }

    let older = Resource::new(
        "operator.openshift.io/v1alpha1",
        "ImageContentSourcePolicy",
        "imagecontentsourcepolicies",
    );
    let mut sets = Vec::<Value>::new();
    for query in [Query::of::<ImageDigestMirrorSet>(), Query::new(older)] {
        let list = || async { unless_unserved(client.list(&query).await, query.resource()) };
        sets.extend(patiently(list).await?);
    }
    puller = puller.with_mirrors(Mirrors::from_sets(sets).map_err(invalid)?);

    let proxy = (patiently(|| optional::<Proxy>(client, "", "cluster")).await?).unwrap_or_default();
    if !proxy.status.https_proxy.is_empty() {
        puller = puller.with_proxy(proxy.status.https_proxy, proxy.status.no_proxy);
    }
    let policy =
        (patiently(|| optional::<Image>(client, "", "cluster")).await?).unwrap_or_default();
    let bundles = [proxy.spec.trusted_ca, policy.spec.additional_trusted_ca];
    for bundle in bundles.iter().filter(|bundle| !bundle.name.is_empty()) {
        let found =
            patiently(|| optional::<ConfigMap>(client, CONFIG_NAMESPACE, &bundle.name)).await?;
        for pem in (found.and_then(|map| map.data).into_iter()).flat_map(BTreeMap::into_values) {
            puller = puller.with_authorities(pem);
        }
    }
    Ok(puller)
}

/// Repeats a read that meets passing trouble. On a bad network, a row of reads that must all succeed at the first try
/// seldom does.
async fn patiently<T, F>(read: impl Fn() -> F) -> Result<T, ApiError>
where
    F: Future<Output = Result<T, ApiError>>,
{
    let end = Instant::now() + PATIENCE;
    let mut backoff = Backoff::new(Duration::from_millis(50), Duration::from_secs(1));
    loop {
        match read().await {
            Err(error) if error.is_transient() && Instant::now() < end => {}
            result => return result,
        }
        sleep(backoff.next_delay()).await;
    }
}

/// The settings that go into manifests, as they are now.
pub async fn settings(client: &Client) -> Result<Settings, ApiError> {
    let (proxy, api_server, infrastructure) = tokio::try_join!(
        optional::<Proxy>(client, "", "cluster"),
        optional::<ApiServer>(client, "", "cluster"),
        optional::<Infrastructure>(client, "", "cluster"),
    )?;
    Ok(Settings::default()
        .with_proxy(proxy.as_ref())
        .with_api_server(api_server.as_ref())
        .with_infrastructure(infrastructure.as_ref()))
}

/// How the operator, running in `namespace`, applies.
pub fn apply_settings(namespace: &str) -> plimsoll_apply::Settings {
    let settings = plimsoll_apply::Settings::new("cluster-version").adopt_only(NAME);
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

/// `None` if the object is absent, or its kind is not served.
pub(crate) async fn optional<K: Object>(
    client: &Client,
    namespace: &str,
    name: &str,
) -> Result<Option<K>, ApiError> {
    unless_unserved(client.get(namespace, name).await, &Resource::of::<K>())
}

fn unless_unserved<T: Default>(read: Result<T, ApiError>, what: &Resource) -> Result<T, ApiError> {
    match read {
        Err(error) if error.kind() == ErrorKind::NoSuchKind => Ok(T::default()),
        read => read.map_err(|error| error.context(format_args!("cannot read {what}"))),
    }
}
