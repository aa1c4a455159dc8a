//! The floor: one server-side apply for each manifest, with no logic, until every one is stored.

use std::collections::HashMap;

use plimsoll_runtime::{ConnectArgs, Resource};

use super::{
    curl::Batch,
    release::Release,
    stage::{Cost, Stage, USER},
};

/// Namespaces and CRDs go first, so that little is refused for lack of them. Paths and bodies are
/// ready before the clock starts.
pub(super) async fn apply(stage: &Stage, release: &Release) -> anyhow::Result<Cost> {
    let discovery = ConnectArgs::default()
        .with_kubeconfig(stage.sandbox.kubeconfig())
        .connect()
        .await?;
    let mut custom = HashMap::new();
    for crd in release
        .manifests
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
    let mut batch = Batch::new(stage, USER)?;
    for manifest in release.in_two_phases().concat() {
        let (id, api_version) = (manifest.id(), manifest.api_version());
        let (resource, namespaced) =
            match custom.get(&(id.group().to_owned(), id.kind().to_owned())) {
                Some((plural, namespaced)) => {
                    (Resource::new(api_version, id.kind(), plural), *namespaced)
                }
                None => discovery
                    .discover(api_version, id.kind())
                    .await
                    .map(|served| (served.resource().clone(), served.is_namespaced()))?,
            };
        let path = resource.path(if namespaced { id.namespace() } else { "" }, id.name());
        batch.apply(&path, manifest.json())?;
    }
    batch.send().await
}
