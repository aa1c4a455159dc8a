//! A release to roll out, and the check that a cluster holds it.

use std::{
    collections::{BTreeMap, HashMap},
    path::{Path, PathBuf},
};

use anyhow::ensure;
use plimsoll_clusterversion::prepare::{Settings, prepare};
use plimsoll_manifest::Manifest;
use plimsoll_payload::{DEFAULT_PROFILE, Payload, Selector, Source};
use plimsoll_sandbox::Cluster;
use serde_json::{Value, json};

use super::generated::STAMP;

#[derive(Clone)]
pub(super) struct Release {
    pub(super) folder: PathBuf,
    pub(super) version: String,
    /// The status of the FeatureGate that it ships, if any.
    pub(super) gates: Option<Value>,
    /// The manifests as an operator sends them. Some are invalid as they are written.
    pub(super) manifests: Vec<Manifest>,
}

impl Release {
    pub(super) fn read(folder: &Path) -> anyhow::Result<Self> {
        let payload = Payload::load(
            Source::folder(folder),
            "127.0.0.1:1/release",
            DEFAULT_PROFILE,
        )?;
        let selection = payload.select(&Selector::new(payload.shipped_gates("Default")));
        Ok(Self {
            folder: folder.to_owned(),
            version: payload.release().version().to_string(),
            gates: payload
                .shipped_feature_gate("Default")
                .map(|gate| gate.to_value()["status"].take()),
            manifests: selection
                .included()
                .filter(|entry| !entry.is_deletion())
                .map(|entry| as_sent(entry.manifest()))
                .collect::<anyhow::Result<_>>()?,
        })
    }

    /// The namespaces and CRDs, and then the manifests that may need them.
    pub(super) fn in_two_phases(&self) -> [Vec<&Manifest>; 2] {
        let (mut first, rest): (Vec<_>, Vec<_>) = self.manifests.iter().partition(|manifest| {
            matches!(
                manifest.id().kind(),
                "Namespace" | "CustomResourceDefinition"
            )
        });
        first.sort_by_key(|manifest| manifest.id().kind() != "Namespace");
        [first, rest]
    }

    /// Checks that every manifest's object exists, and that a generated one is at this release.
    pub(super) async fn check_stored(&self, cluster: &Cluster) -> anyhow::Result<()> {
        let mut by_kind = BTreeMap::<String, Vec<&Manifest>>::new();
        for manifest in &self.manifests {
            let kind = format!("{}.{}", manifest.id().kind(), manifest.id().group());
            by_kind.entry(kind).or_default().push(manifest);
        }
        let mut wrong = Vec::new();
        for (kind, manifests) in by_kind {
            let objects = cluster.list(&kind, "").await;
            let stamps: HashMap<_, _> = HashMap::from_iter(objects.iter().map(|object| {
                let metadata = &object["metadata"];
                let key =
                    ["namespace", "name"].map(|key| metadata[key].as_str().unwrap_or_default());
                (key, metadata["annotations"][STAMP].as_str())
            }));
            for manifest in manifests {
                let id = manifest.id();
                // Some manifests give a namespace to a cluster-scoped object.
                let keys = [[id.namespace(), id.name()], ["", id.name()]];
                match keys.iter().find_map(|key| stamps.get(key)) {
                    None => wrong.push(format!("{id} is missing")),
                    // An operator creates a ClusterOperator, and then only waits for it.
                    Some(_) if id.kind() == "ClusterOperator" => {}
                    Some(stamp) if *stamp == manifest.annotation(STAMP) => {}
                    Some(_) => wrong.push(format!("{id} is at another release")),
                }
            }
        }
        ensure!(
            wrong.is_empty(),
            "{} of {} manifests are not stored: {}",
            wrong.len(),
            self.manifests.len(),
            wrong[..wrong.len().min(5)].join("; ")
        );
        Ok(())
    }
}

fn as_sent(manifest: &Manifest) -> anyhow::Result<Manifest> {
    if manifest.id().kind() != "ClusterOperator" {
        return Ok(prepare(manifest, &Settings::default())?);
    }
    // Some leave out the spec, which the CRD requires and an operator adds.
    let mut object = manifest.to_value();
    object["spec"] = json!({});
    Ok(Manifest::from_value(object, manifest.origin().clone())?)
}

#[cfg(test)]
mod tests {
    use plimsoll_sandbox::Sandbox;

    use super::*;
    use crate::bench::generated::object;

    #[tokio::test]
    async fn a_missing_or_outdated_object_fails_the_check() {
        let cluster = Sandbox::shared().await.unwrap();
        let namespace = cluster.namespace("bench").await;
        let config_map = |stamp: &str| {
            let mut map = object("v1", "ConfigMap", &namespace, "settings", json!({}));
            map["metadata"]["annotations"] = json!({STAMP: stamp});
            map
        };
        let text = config_map("2").to_string();
        let release = Release {
            folder: PathBuf::new(),
            version: "2".into(),
            gates: None,
            manifests: plimsoll_manifest::parse("settings.json", text.as_bytes()).unwrap(),
        };
        let problem = async || {
            release
                .check_stored(&cluster)
                .await
                .unwrap_err()
                .to_string()
        };
        assert!(problem().await.ends_with("is missing"));
        cluster.apply(&config_map("1")).await;
        assert!(problem().await.ends_with("is at another release"));
        cluster.apply(&config_map("2")).await;
        release.check_stored(&cluster).await.unwrap();
    }
}
