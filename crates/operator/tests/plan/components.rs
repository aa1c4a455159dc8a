//! A component's folder, and the components inside a release.

use std::{fs, path::Path, process::Command};

use plimsoll_sandbox::{Process, Sandbox, condition, workspace_root};
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::given::{PLIMSOLL, Release, operator, plan, plan_on};

/// Version 2 changes the Deployment's pods and an ignored field, and drops a Secret and a claim.
const MANIFESTS: &str = r#"
apiVersion: apps/v1
kind: Deployment
metadata: {name: web}
spec:
  replicas: {{ if eq .Version "1.0.0" }}1{{ else }}3{{ end }}
  selector: {matchLabels: {app: web}}
  template: {metadata: {labels: {app: web}}, spec: {containers: [{name: main, image: 'web:{{ .Version }}'}]}}
{{ if eq .Version "1.0.0" }}
---
{apiVersion: v1, kind: Secret, metadata: {name: login}}
---
{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: data},
  spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}
{{ end }}
"#;

fn write_component(folder: &Path, name: &str) {
    let ignore = json!([{"kind": "Deployment.apps", "fields": ["/spec/replicas"]}]);
    let tasks = json!([{"name": "Web", "manifests": ["web.yaml.gotmpl"]}]);
    let config = json!({"name": name, "prune": true, "ignore": ignore, "tasks": tasks});
    fs::create_dir_all(folder).unwrap();
    fs::write(folder.join("component.yaml"), config.to_string()).unwrap();
    fs::write(folder.join("web.yaml.gotmpl"), MANIFESTS).unwrap();
}

#[tokio::test]
async fn a_folder_is_compared_with_the_cluster_and_its_inventory() {
    let cluster = Sandbox::shared().await.unwrap();
    (cluster.install_crds(workspace_root().join("deploy/crds"))).await;
    let (folder, name) = (
        TempDir::new().unwrap(),
        format!("plan-{}", std::process::id()),
    );
    let (_kubelet, path) = (cluster.kubelet(&name), folder.path().to_str().unwrap());
    write_component(folder.path(), &name);
    let user = cluster.kubeconfig_for(&name);
    let first = plan_on(&user, &[path, "--release-version=1.0.0"]).await;
    assert!(
        first.code == 0 && first.out.contains("1.0.0: 3 to create"),
        "{first:?}"
    );

    let mut command = Command::new(PLIMSOLL);
    command.args(["component", "start", path, "--release-version=1.0.0"]);
    let operator = Process::spawn(command.env("KUBECONFIG", cluster.kubeconfig()));
    let is_available = |now: &Value| condition(now, "Available")["status"] == "True";
    (cluster.wait_for("ClusterOperator", &name, "the install", is_available)).await;
    operator.terminate().await;
    assert!(
        plan_on(&user, &[path])
            .await
            .out
            .contains("1.0.0: 3 unchanged")
    );

    let next = plan_on(&user, &[path, "--release-version=2.0.0"]).await;
    assert_eq!(
        next.out.replace(&name, "shop"),
        r#"shop 1.0.0 → 2.0.0: 1 to change, 1 to prune

Restarts  Deployment web

Component shop, task Web
  change    Deployment web  restarts
              ~ spec.template.spec.containers[name=main].image: "web:1.0.0" → "web:2.0.0"

No longer applied by shop, and pruned
  Secret shop/login

No longer applied by shop, and left on the cluster
  PersistentVolumeClaim shop/data  it may hold data
"#
    );
    assert!(
        cluster
            .get("Secret", &format!("{name}/login"))
            .await
            .is_object()
    );
}

/// A release that holds the component `shop`, unless it is 3.0.0.
fn release(version: &str, prunes: bool) -> Release {
    let metadata = json!({"kind": "cincinnati-metadata-v0", "version": version, "metadata": {"plimsoll.dev/prune": prunes.to_string()}});
    let release = Release::new(version)
        .raw("release-metadata", metadata.to_string())
        .with("10_base_all", &crate::given::namespace("shop"));
    if version == "3.0.0" {
        return release;
    }
    write_component(
        &Path::new(release.path()).join("release-manifests/components/shop"),
        "shop",
    );
    let own =
        "{apiVersion: apps/v1, kind: Deployment, metadata: {name: shop-operator, namespace: shop}}";
    release.with("50_shop_all", &format!("{own}\n---\n{}", operator(version)))
}

#[tokio::test]
async fn a_release_shows_its_components_own_objects_and_what_dropping_one_does() {
    let first = release("1.0.0", true);
    let against_first = async |next: Release, flags: &[&str]| {
        plan(&[&[next.path(), "--from", first.path()], flags].concat())
            .await
            .out
    };
    let json: Value = against_first(release("2.0.0", true), &["-o", "json"])
        .await
        .parse()
        .unwrap();
    let [shop] = &json["components"].as_array().unwrap()[..] else {
        panic!("{json:#}")
    };
    let web = &shop["tasks"][0]["manifests"][0];
    assert_eq!(
        (&web["action"], &web["restarts"]),
        (&json!("change"), &json!(true))
    );
    assert_eq!(
        web["file"],
        "release-manifests/components/shop/web.yaml.gotmpl"
    );
    assert_eq!(shop["pruned"][0]["name"], "login");
    assert_eq!(shop["abandoned"][0]["note"], "it may hold data");

    let kept = against_first(release("3.0.0", false), &[]).await;
    assert!(
        kept.contains("shop is dropped, and would be left behind") && !kept.contains("prune"),
        "{kept}"
    );
    let removed = against_first(release("3.0.0", true), &[]).await;
    assert!(
        removed.contains("4 to prune")
            && removed.contains("shop is dropped, and would be uninstalled"),
        "{removed}"
    );
}
