//! Small payloads, written for one test.

use std::{fs, path::Path};

use serde_json::{Value, json};
use tempfile::TempDir;

pub(crate) struct Release {
    /// What the operator is told that it came in. Nothing listens there.
    pub(crate) image: String,
    folder: TempDir,
}

impl Release {
    /// A payload that holds the namespace `shop`.
    pub(crate) fn new(version: &str) -> Self {
        let release = Self {
            image: format!("127.0.0.1:1/release:{version}"),
            folder: TempDir::new().unwrap(),
        };
        for folder in ["manifests", "release-manifests"] {
            fs::create_dir(release.path().join(folder)).unwrap();
        }
        let metadata = json!({"kind": "cincinnati-metadata-v0", "version": version});
        let tags =
            json!([{"name": "cli", "from": {"kind": "DockerImage", "name": "example.com/cli:1"}}]);
        let images =
            json!({"kind": "ImageStream", "metadata": {"name": version}, "spec": {"tags": tags}});
        release.write("release-manifests/release-metadata", &metadata.to_string());
        release.write("release-manifests/image-references", &images.to_string());
        release.with("00_base_namespace", object("v1", "Namespace", "shop"))
    }

    /// The operators `first` at run level 10, and `second` and `third` at 20, each behind a
    /// ConfigMap of its name that holds the version; and the ConfigMap `last` at 30.
    pub(crate) fn of_three_levels(version: &str) -> Self {
        let mut release = Self::new(version).with("30_last_config", config_map("last", version));
        for (level, name) in [(10, "first"), (20, "second"), (20, "third")] {
            release = (release.with(
                &format!("{level}_{name}_1-config"),
                config_map(name, version),
            ))
            .with(
                &format!("{level}_{name}_2-operator"),
                cluster_operator(name, version),
            );
        }
        release
    }

    /// Adds `release-manifests/0000_<name>.json`, for the default profile.
    pub(crate) fn with(self, name: &str, object: Value) -> Self {
        let profile = "include.release.openshift.io/self-managed-high-availability";
        let text = annotated(object, profile, "true").to_string();
        self.write(&format!("release-manifests/0000_{name}.json"), &text);
        self
    }

    pub(crate) fn write(&self, path: &str, text: &str) {
        fs::write(self.path().join(path), text).unwrap();
    }

    pub(crate) fn path(&self) -> &Path {
        self.folder.path()
    }
}

/// `name` is `namespace/name`, or a name.
pub(crate) fn object(api_version: &str, kind: &str, name: &str) -> Value {
    let metadata = match name.split_once('/') {
        Some((namespace, name)) => json!({"namespace": namespace, "name": name}),
        None => json!({"name": name}),
    };
    json!({"apiVersion": api_version, "kind": kind, "metadata": metadata})
}

pub(crate) fn with(mut object: Value, key: &str, value: Value) -> Value {
    object[key] = value;
    object
}

pub(crate) fn annotated(mut object: Value, key: &str, value: &str) -> Value {
    object["metadata"]["annotations"][key] = value.into();
    object
}

pub(crate) fn deleted(object: Value) -> Value {
    annotated(object, "release.openshift.io/delete", "true")
}

pub(crate) fn create_only(object: Value) -> Value {
    annotated(object, "release.openshift.io/create-only", "true")
}

pub(crate) fn config_map(name: &str, value: &str) -> Value {
    with(
        object("v1", "ConfigMap", &format!("shop/{name}")),
        "data",
        json!({"value": value}),
    )
}

pub(crate) fn cluster_operator(name: &str, version: &str) -> Value {
    let status = json!({
        "versions": [{"name": "operator", "version": version}],
        "relatedObjects": [{"group": "", "resource": "namespaces", "name": "shop"}],
    });
    let operator = object("config.openshift.io/v1", "ClusterOperator", name);
    with(with(operator, "spec", json!({})), "status", status)
}

pub(crate) fn deployment(name: &str, env: Value) -> Value {
    let pod = json!({"containers": [{"name": name, "image": "example.com/web:1", "env": env}]});
    let labels = json!({"app": name});
    let spec = json!({"selector": {"matchLabels": labels}, "template": {"metadata": {"labels": labels}, "spec": pod}});
    with(
        object("apps/v1", "Deployment", &format!("shop/{name}")),
        "spec",
        spec,
    )
}

/// A CRD that accepts anything.
pub(crate) fn crd(group: &str, version: &str, kind: &str, scope: &str) -> Value {
    let plural = format!("{}s", kind.to_lowercase());
    let schema = json!({"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": true}});
    let spec = json!({
        "group": group, "scope": scope, "names": {"kind": kind, "plural": plural},
        "versions": [{"name": version, "served": true, "storage": true, "schema": schema}],
    });
    let crd = object(
        "apiextensions.k8s.io/v1",
        "CustomResourceDefinition",
        &format!("{plural}.{group}"),
    );
    annotated(
        with(crd, "spec", spec),
        "api-approved.kubernetes.io",
        "unapproved, for a test",
    )
}
