//! Reaching registries and other servers as the cluster's nodes do.

use std::{collections::BTreeMap, time::Duration};

use k8s_openapi::api::core::v1::{ConfigMap, Secret};
use plimsoll_api::{Image, ImageDigestMirrorSet, Proxy};
use plimsoll_registry::{Http, Mirrors, PullSecret, Puller, RegistrySources};
use plimsoll_runtime::{ApiError, Client, ErrorKind, Object, Query, Resource};
use plimsoll_tasks::Backoff;
use serde_json::{Value, json};
use tokio::time::{Instant, sleep};

use super::optional::{optional, unless_unserved};
use crate::prepare::PULL_SECRET;

const CONFIG: &str = "openshift-config";
const MANAGED: &str = "openshift-config-managed";
/// Where an installer leaves its `additionalTrustBundle`. Nodes trust it, named by the Proxy or not.
const USER_BUNDLE: &str = "user-ca-bundle";
/// The system's certificate authorities merged with the Proxy's.
const MERGED_BUNDLE: &str = "trusted-ca-bundle";
const MERGED_KEY: &str = "ca-bundle.crt";
/// How long a read of the settings is retried after transient errors.
const RETRY_PERIOD: Duration = Duration::from_secs(5);

/// The client for the update service and the signature stores. It uses the Proxy's status, never
/// the environment. A merged trust bundle replaces the system's certificate authorities.
pub async fn http(client: &Client) -> Result<Http, ApiError> {
    let Network { http, merged, .. } = Network::read(client).await?;
    let Some(merged) = merged else {
        return Ok(http);
    };
    Http::check_authorities(&merged).map_err(|error| {
        let cause = format!("{MERGED_KEY} of the ConfigMap {MANAGED}/{MERGED_BUNDLE}: {error}");
        ApiError::new(ErrorKind::Invalid, cause)
    })?;
    Ok(http.without_system_authorities())
}

/// A puller with the cluster's pull secret, mirrors, registry policy, proxy and extra certificate
/// authorities. A cluster need have none of them. It refuses an image for another architecture.
pub async fn puller(client: &Client) -> Result<Puller, ApiError> {
    let invalid = |error| ApiError::new(ErrorKind::Invalid, error);
    let network = Network::read(client).await?;
    let mut puller = Puller::new().with_http(network.for_registries);

    let secret = read::<Secret>(client, PULL_SECRET.0, PULL_SECRET.1).await?;
    if let Some(json) = secret.and_then(|secret| secret.data?.remove(".dockerconfigjson")) {
        puller = puller.with_pull_secret(PullSecret::parse(&json.0).map_err(invalid)?);
    }

    let by_tag = Resource::new(
        "config.openshift.io/v1",
        "ImageTagMirrorSet",
        "imagetagmirrorsets",
    );
    let older = Resource::new(
        "operator.openshift.io/v1alpha1",
        "ImageContentSourcePolicy",
        "imagecontentsourcepolicies",
    );
    let mut sets = Vec::<Value>::new();
    for query in [
        Query::of::<ImageDigestMirrorSet>(),
        Query::new(by_tag),
        Query::new(older),
    ] {
        let list = || async { unless_unserved(client.list(&query).await, query.resource()) };
        sets.extend(with_retries(list).await?);
    }

    let config = (read::<Image>(client, "", "cluster").await?).unwrap_or_default();
    let named = &config.spec.additional_trusted_ca.name;
    for pem in data(client, CONFIG, named).await?.into_values() {
        puller = puller.with_authorities(pem);
    }
    let sources = RegistrySources::from_image_config(&json!(config)).map_err(invalid)?;
    Ok(puller
        .with_mirrors(Mirrors::from_sets(sets).map_err(invalid)?)
        .with_registry_sources(sources)
        .with_architecture_check(true))
}

/// The cluster's proxy and trust.
struct Network {
    http: Http,
    /// The same, but with the environment's proxy on a cluster that names none.
    for_registries: Http,
    merged: Option<String>,
}

impl Network {
    async fn read(client: &Client) -> Result<Self, ApiError> {
        let proxy = (read::<Proxy>(client, "", "cluster").await?).unwrap_or_default();
        let merged = data(client, MANAGED, MERGED_BUNDLE)
            .await?
            .remove(MERGED_KEY);
        let merged = merged.filter(|pem| !pem.trim().is_empty());
        let mut trusting = merged.iter().fold(Http::new(), Http::with_authorities);
        let mut names = vec![USER_BUNDLE, &proxy.spec.trusted_ca.name];
        names.dedup();
        for name in names {
            let bundles = data(client, CONFIG, name).await?.into_values();
            trusting = bundles.fold(trusting, Http::with_authorities);
        }
        let status = &proxy.status;
        let http = (trusting.clone()).with_proxies(
            &status.http_proxy,
            &status.https_proxy,
            &status.no_proxy,
        );
        let unnamed = status.http_proxy.is_empty() && status.https_proxy.is_empty();
        Ok(Self {
            for_registries: if unnamed { trusting } else { http.clone() },
            http,
            merged,
        })
    }
}

/// The data of a ConfigMap that may be absent, or not named at all.
async fn data(
    client: &Client,
    namespace: &str,
    name: &str,
) -> Result<BTreeMap<String, String>, ApiError> {
    if name.is_empty() {
        return Ok(BTreeMap::new());
    }
    let found = read::<ConfigMap>(client, namespace, name).await?;
    Ok(found.and_then(|map| map.data).unwrap_or_default())
}

async fn read<K: Object>(
    client: &Client,
    namespace: &str,
    name: &str,
) -> Result<Option<K>, ApiError> {
    with_retries(|| optional::<K>(client, namespace, name)).await
}

/// Repeats a read that meets a transient error. On a bad network, one of several reads is likely to fail.
async fn with_retries<T, F>(read: impl Fn() -> F) -> Result<T, ApiError>
where
    F: Future<Output = Result<T, ApiError>>,
{
    let end = Instant::now() + RETRY_PERIOD;
    let mut backoff = Backoff::new(Duration::from_millis(50), Duration::from_secs(1));
    loop {
        match read().await {
            Err(error) if error.is_transient() && Instant::now() < end => {}
            result => return result,
        }
        sleep(backoff.next_delay()).await;
    }
}
