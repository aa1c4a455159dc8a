//! Small payloads, written in a few lines.

use plimsoll_featuregates::{FeatureGate, Gates};
use plimsoll_payload::{DEFAULT_PROFILE, LoadError, Payload, Selector, Source, layout};
use serde_json::{Value, json};

pub(crate) const INCLUDE: &str = "include.release.openshift.io/self-managed-high-availability";

/// The files of release 4.22.0. A path with no folder is in `release-manifests/`.
pub(crate) fn files(files: &[(&str, &str)]) -> Vec<(String, String)> {
    let tags = "[{name: dns, from: {kind: DockerImage, name: example.com/dns}}, \
                 {name: alias, from: {kind: ImageStreamTag, name: dns}}]";
    let references =
        format!("{{kind: ImageStream, metadata: {{name: 4.22.0}}, spec: {{tags: {tags}}}}}");
    let metadata = r#"{"kind": "cincinnati-metadata-v0", "version": "4.22.0"}"#;
    let release = [
        (layout::RELEASE_METADATA, metadata),
        (layout::IMAGE_REFERENCES, &references),
    ];
    (release.iter().chain(files))
        .map(|(path, text)| {
            let folder = if path.contains('/') {
                ""
            } else {
                "release-manifests/"
            };
            (format!("{folder}{path}"), (*text).into())
        })
        .collect()
}

pub(crate) fn load(extra: &[(&str, &str)]) -> Result<Payload, LoadError> {
    let source = Source::memory("test", files(extra));
    Payload::load(source, "example.com/release", DEFAULT_PROFILE)
}

/// An object in the namespace `ns`, included in the default profile unless `annotations` say not.
pub(crate) fn object(kind: &str, name: &str, mut annotations: Value) -> String {
    let api_version = match kind {
        "Job" => "batch/v1",
        "CustomResourceDefinition" => "apiextensions.k8s.io/v1",
        "FeatureGate" => "config.openshift.io/v1",
        _ => "v1",
    };
    if let Some(annotations) = annotations.as_object_mut() {
        annotations.entry(INCLUDE).or_insert("true".into());
    }
    let namespace = matches!(kind, "ConfigMap" | "Job").then_some("ns");
    let metadata = json!({"name": name, "namespace": namespace, "annotations": annotations});
    json!({"apiVersion": api_version, "kind": kind, "metadata": metadata}).to_string()
}

pub(crate) fn config_map(name: &str) -> String {
    object("ConfigMap", name, json!({}))
}

pub(crate) fn gates(enabled: &[&str]) -> Gates {
    let gate = FeatureGate::new("").with_version("4.22.0", enabled, &["Off"]);
    Gates::resolve(Some(&gate), "4.22.0")
}

/// A Default cluster on which the gate `On` is on.
pub(crate) fn selector() -> Selector {
    Selector::new(gates(&["On"]))
}
