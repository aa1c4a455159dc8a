//! The floor: one server-side apply for each manifest, 16 at a time, with no logic and no waiting.

use std::{
    collections::HashMap,
    time::{Duration, Instant},
};

use anyhow::bail;
use futures::{StreamExt, stream};
use plimsoll_manifest::Manifest;
use plimsoll_runtime::{ApiError, Client, ConnectArgs, ErrorKind, Request, Resource};
use plimsoll_sandbox::Cluster;

const AT_A_TIME: usize = 16;
/// Between the rounds in which what was refused is sent again.
const PAUSE: Duration = Duration::from_millis(50);
const ROUNDS: usize = 600;

pub(super) struct Floor {
    pub(super) seconds: f64,
    /// How many manifests the server refused in that time.
    pub(super) refused: usize,
    /// Until those whose kind was not yet served have been sent again, and stored.
    pub(super) seconds_until_stored: f64,
}

/// Namespaces and CRDs go first, so that hardly anything is refused for want of them. Paths and bodies are ready
/// before the clock starts.
pub(super) async fn measure(cluster: &Cluster, manifests: &[Manifest]) -> anyhow::Result<Floor> {
    let client = ConnectArgs::default()
        .with_kubeconfig(cluster.kubeconfig_for("floor"))
        .connect()
        .await?;
    let mut custom = HashMap::new();
    for crd in manifests
        .iter()
        .filter(|manifest| manifest.id().kind() == "CustomResourceDefinition")
    {
        let spec = crd.to_value()["spec"].take();
        let text = |pointer| {
            spec.pointer(pointer)
                .and_then(|value| value.as_str())
                .unwrap_or_default()
                .to_owned()
        };
        custom.insert(
            (text("/group"), text("/names/kind")),
            (text("/names/plural"), spec["scope"] == "Namespaced"),
        );
    }
    let mut ordered = manifests.to_vec();
    ordered.sort_by_key(|manifest| match manifest.id().kind() {
        "Namespace" => 0,
        "CustomResourceDefinition" => 1,
        _ => 2,
    });
    let mut requests = Vec::new();
    for manifest in &ordered {
        let (id, api_version) = (manifest.id(), manifest.api_version());
        let (resource, namespaced) =
            match custom.get(&(id.group().to_owned(), id.kind().to_owned())) {
                Some((plural, namespaced)) => {
                    (Resource::new(api_version, id.kind(), plural), *namespaced)
                }
                None => client
                    .discover(api_version, id.kind())
                    .await
                    .map(|served| (served.resource().clone(), served.is_namespaced()))?,
            };
        let path = resource.path(if namespaced { id.namespace() } else { "" }, id.name());
        requests.push(Request::apply(path, "floor", manifest.json().to_owned()));
    }
    let started = Instant::now();
    let mut refusals = send(&client, requests).await;
    let (seconds, refused) = (started.elapsed().as_secs_f64(), refusals.len());
    for _ in 0..ROUNDS {
        refusals.retain(|(_, error)| error.kind() == ErrorKind::NoSuchKind || error.is_transient());
        if refusals.is_empty() {
            return Ok(Floor {
                seconds,
                refused,
                seconds_until_stored: started.elapsed().as_secs_f64(),
            });
        }
        tokio::time::sleep(PAUSE).await;
        refusals = send(&client, refusals.into_iter().map(|(request, _)| request)).await;
    }
    let error = refusals.first().map(|(_, error)| error.to_string());
    bail!("the floor is still refused: {}", error.unwrap_or_default())
}

/// Gives the requests that were refused.
async fn send(
    client: &Client,
    requests: impl IntoIterator<Item = Request>,
) -> Vec<(Request, ApiError)> {
    stream::iter(requests)
        .map(async |request| {
            client
                .send(&request)
                .await
                .err()
                .map(|error| (request, error))
        })
        .buffer_unordered(AT_A_TIME)
        .filter_map(std::future::ready)
        .collect()
        .await
}
