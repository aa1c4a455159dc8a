//! The floor: one server-side apply for each manifest, 16 at a time, with no logic and no waiting.

use std::{collections::HashMap, time::Instant};

use futures::{StreamExt, stream};
use plimsoll_manifest::Manifest;
use plimsoll_runtime::{ConnectArgs, Request, Resource};
use plimsoll_sandbox::Cluster;

const AT_A_TIME: usize = 16;

/// The seconds that it took, and how many manifests the server refused.
///
/// Namespaces and CRDs go first, so that hardly anything is refused for want of them. Paths and bodies are ready
/// before the clock starts.
pub(super) async fn measure(
    cluster: &Cluster,
    manifests: &[Manifest],
) -> anyhow::Result<(f64, usize)> {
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
    let replies = stream::iter(&requests)
        .map(|request| client.send(request))
        .buffer_unordered(AT_A_TIME);
    let refused = replies
        .filter(|reply| std::future::ready(reply.is_err()))
        .count()
        .await;
    Ok((started.elapsed().as_secs_f64(), refused))
}
