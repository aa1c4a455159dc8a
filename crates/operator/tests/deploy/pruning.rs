//! Pruning and uninstalling, with the permissions that `render` grants and no others.

use std::process::Command;

use plimsoll_sandbox::{Cluster, Sandbox, condition, workspace_root};
use serde_json::{Value, json};

use crate::{
    folder::{BINARY, Folder, stdout},
    pod::{Pod, items, reports},
};

const CONFIG: &str = "
name: shop
prune: true
tasks:
- {name: All, manifests: [all.yaml.gotmpl]}
";

/// Version 2 has nothing left in `annex`, or outside any namespace.
const ALL: &str = r#"
{apiVersion: v1, kind: Service, metadata: {name: 'web-{{ .Version }}'}, spec: {ports: [{port: 80}]}}
---
{apiVersion: v1, kind: ConfigMap, metadata: {name: settings}}
{{ if eq .Version "1" }}
---
{apiVersion: v1, kind: Namespace, metadata: {name: annex}}
---
{apiVersion: v1, kind: Secret, metadata: {name: login, namespace: annex}}
---
{apiVersion: v1, kind: Secret, metadata: {name: precious, annotations: {plimsoll.dev/prune: 'false'}}}
---
{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, metadata: {name: shop-reader}}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: geese.example.com}
spec: {group: example.com, scope: Namespaced, names: {kind: Goose, plural: geese},
  versions: [{name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object}}}]}
---
{apiVersion: example.com/v1, kind: Goose, metadata: {name: first}}
{{ end }}
"#;

const PRUNED: [(&str, &str); 4] = [
    ("Service", "shop/web-1"),
    ("Secret", "annex/login"),
    ("ClusterRole", "shop-reader"),
    ("Goose", "shop/first"),
];

async fn run(cluster: &Cluster, folder: &Folder, version: &str) -> Pod {
    folder.deploy(cluster, version).await;
    let pod = Pod::start(cluster, "shop/shop-operator", None).await;
    reports(cluster, "shop", version).await;
    pod
}

async fn installed() -> (Sandbox, Folder) {
    let cluster = Sandbox::start().await.unwrap();
    (cluster.install_crds(workspace_root().join("deploy/crds"))).await;
    let folder = Folder::new(&[("component.yaml", CONFIG), ("all.yaml.gotmpl", ALL)]);
    run(&cluster, &folder, "1").await.stop(&cluster).await;
    (cluster, folder)
}

#[tokio::test]
async fn the_next_version_prunes_what_its_own_roles_no_longer_name() {
    let (cluster, folder) = installed().await;
    let pod = run(&cluster, &folder, "2").await;
    for (kind, name) in PRUNED {
        assert_eq!(cluster.get(kind, name).await, Value::Null, "{kind} {name}");
    }
    let remark = |operator: &Value| condition(operator, "Degraded")["message"].clone();
    let crd = "CustomResourceDefinition.apiextensions.k8s.io geese.example.com is left behind: it may hold data; ";
    let others = "Namespace annex is left behind: it may hold data; \
        Secret shop/precious is left behind: it has the annotation plimsoll.dev/prune: \"false\"";
    let operator = cluster.get("ClusterOperator", "shop").await;
    assert_eq!(remark(&operator), format!("{crd}{others}"));
    assert_eq!(condition(&operator, "Degraded")["status"], "False");

    // What is gone is neither named nor permitted any more.
    (cluster.delete("CustomResourceDefinition", "geese.example.com")).await;
    let is_shorter = |operator: &Value| remark(operator) == others;
    (cluster.wait_for("ClusterOperator", "shop", "the remark", is_shorter)).await;
    let kept = cluster
        .get("ClusterRole", "plimsoll:shop-operator:prune")
        .await;
    let names = items(&kept["rules"]).iter().map(|r| &r["resourceNames"]);
    assert_eq!(Vec::from_iter(names), [&json!(["annex"])]);
    for (resource, namespace, name) in
        [("namespaces", "", "annex"), ("secrets", "shop", "precious")]
    {
        let attributes =
            json!({"verb": "delete", "resource": resource, "namespace": namespace, "name": name});
        assert!(!pod.may(&cluster, attributes).await, "{name}");
    }
    pod.stop(&cluster).await;
}

#[tokio::test]
async fn uninstalling_also_removes_all_that_render_printed_but_the_namespaces() {
    let (cluster, folder) = installed().await;
    let mut command = Command::new(BINARY);
    command.args(["component", "uninstall", "shop", "--yes"]);
    let stderr = stdout(cluster.run(&mut command).await);
    assert!(stderr.contains("Uninstalled shop."), "{stderr}");

    let rendered = folder.output("render", &["--release-version=1"]);
    for object in plimsoll_sandbox::yaml(&rendered) {
        let field = |key: &str| object["metadata"][key].as_str().unwrap_or_default();
        let name = format!("{}/{}", field("namespace"), field("name"));
        let kind = object["kind"].as_str().unwrap();
        let live = cluster.get(kind, name.trim_start_matches('/')).await;
        assert_eq!(live.is_object(), kind == "Namespace", "{kind} {name}");
    }
    for (kind, name) in PRUNED {
        assert_eq!(cluster.get(kind, name).await, Value::Null, "{kind} {name}");
    }
}
