//! A payload of components with 30 manifests each, on ten run levels after the release's own.

use std::{fs, path::Path};

use serde_json::{Value, json};

const RBAC: &str = "rbac.authorization.k8s.io";
/// The annotation that names the release in which a manifest last changed.
pub(super) const STAMP: &str = "bench.example.com/release";
pub(super) const CONFIG_MAPS: usize = 18;

/// Writes the payload. Each component's Deployment and ClusterOperator hold `version`, and the other manifests `base`.
pub(super) fn write(
    root: &Path,
    [base, version]: [&str; 2],
    components: usize,
) -> anyhow::Result<()> {
    let folder = root.join("release-manifests");
    fs::create_dir_all(&folder)?;
    fs::create_dir_all(root.join("manifests"))?;
    let metadata = json!({"kind": "cincinnati-metadata-v0", "version": version});
    fs::write(folder.join("release-metadata"), metadata.to_string())?;
    let images = json!({"apiVersion": "image.openshift.io/v1", "kind": "ImageStream", "metadata": {"name": version}, "spec": {"tags": []}});
    fs::write(folder.join("image-references"), images.to_string())?;

    let save = |name: String, mut object: Value| {
        let changes = matches!(
            object["kind"].as_str(),
            Some("Deployment" | "ClusterOperator")
        );
        object["metadata"]["annotations"] = json!({
            "include.release.openshift.io/self-managed-high-availability": "true",
            STAMP: if changes { version } else { base },
        });
        anyhow::Ok(fs::write(
            folder.join(name),
            serde_saphyr::to_string(&object)?,
        )?)
    };
    save(
        "0000_00_release_00.yaml".to_owned(),
        object("v1", "Namespace", "", "bench-release", json!({})),
    )?;
    for number in 0..components {
        let (name, level) = (name(number), 10 + number % 10 * 5);
        for (index, manifest) in component(&name, base, version).into_iter().enumerate() {
            save(format!("0000_{level}_{name}_{index:02}.yaml"), manifest)?;
        }
    }
    Ok(())
}

/// The name of a component, of its namespace and of its ClusterOperator.
pub(super) fn name(number: usize) -> String {
    format!("bench-{number:03}")
}

fn component(name: &str, base: &str, version: &str) -> Vec<Value> {
    let (rbac, labels) = (format!("{RBAC}/v1"), json!({"app": name}));
    let rules = json!({"rules": [{"apiGroups": [""], "resources": ["pods", "configmaps"], "verbs": ["get", "list", "watch"]}]});
    let binding = |kind| {
        json!({
            "roleRef": {"apiGroup": RBAC, "kind": kind, "name": name},
            "subjects": [{"kind": "ServiceAccount", "namespace": name, "name": name}],
        })
    };
    let mut all = vec![object("v1", "Namespace", "", name, json!({}))];
    all.extend(["Alpha", "Beta", "Gamma"].map(|kind| crd(name, kind)));
    all.extend([
        object("v1", "ServiceAccount", name, name, json!({})),
        object(&rbac, "Role", name, name, rules.clone()),
        object(&rbac, "RoleBinding", name, name, binding("Role")),
        object(&rbac, "ClusterRole", "", name, rules),
        object(
            &rbac,
            "ClusterRoleBinding",
            "",
            name,
            binding("ClusterRole"),
        ),
    ]);
    let data = json!({"data": {"version": base, "config.yaml": "setting: value\n".repeat(32)}});
    all.extend((0..CONFIG_MAPS).map(|index| {
        object(
            "v1",
            "ConfigMap",
            name,
            &format!("config-{index}"),
            data.clone(),
        )
    }));
    let container = json!({
        "name": "operator",
        "image": format!("registry.example.com/{name}:{version}"),
        "env": [{"name": "RELEASE_VERSION", "value": version}],
        "resources": {"requests": {"cpu": "10m", "memory": "50Mi"}},
    });
    let pod = json!({"metadata": {"labels": labels}, "spec": {"serviceAccountName": name, "containers": [container]}});
    all.extend([
        object(
            "v1",
            "Service",
            name,
            name,
            json!({"spec": {"selector": labels, "ports": [{"name": "metrics", "port": 8443}]}}),
        ),
        object(
            "apps/v1",
            "Deployment",
            name,
            name,
            json!({"spec": {"replicas": 1, "selector": {"matchLabels": labels}, "template": pod}}),
        ),
        object(
            "config.openshift.io/v1",
            "ClusterOperator",
            "",
            name,
            json!({"spec": {}, "status": {"versions": [{"name": "operator", "version": version}]}}),
        ),
    ]);
    all
}

pub(super) fn object(
    api_version: &str,
    kind: &str,
    namespace: &str,
    name: &str,
    mut rest: Value,
) -> Value {
    (rest["apiVersion"], rest["kind"], rest["metadata"]) =
        (api_version.into(), kind.into(), json!({"name": name}));
    if !namespace.is_empty() {
        rest["metadata"]["namespace"] = namespace.into();
    }
    rest
}

fn crd(component: &str, kind: &str) -> Value {
    let spec = json!({"type": "object", "properties": {"replicas": {"type": "integer"}, "logLevel": {"type": "string"}}});
    custom_resource(
        &format!("{component}.example.com"),
        "v1",
        kind,
        "Namespaced",
        json!({"type": "object", "properties": {"spec": spec}}),
    )
}

pub(super) fn custom_resource(
    group: &str,
    version: &str,
    kind: &str,
    scope: &str,
    schema: Value,
) -> Value {
    let plural = format!("{}s", kind.to_lowercase());
    let versions = json!([{"name": version, "served": true, "storage": true, "schema": {"openAPIV3Schema": schema}}]);
    let spec = json!({"spec": {"group": group, "scope": scope, "names": {"kind": kind, "plural": plural}, "versions": versions}});
    object(
        "apiextensions.k8s.io/v1",
        "CustomResourceDefinition",
        "",
        &format!("{plural}.{group}"),
        spec,
    )
}
