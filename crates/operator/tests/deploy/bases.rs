//! `kubectl apply -k deploy/...`, and each operator under the account that it ships with.

use std::{fs, os::unix::fs::symlink};

use plimsoll_sandbox::{
    Cluster, MCO_NAMESPACE, MachineConfigRelease, Sandbox, condition, workspace_root,
};
use serde_json::json;

use crate::{
    folder::Folder,
    pod::{Pod, reports},
    promtool,
};

async fn apply(cluster: &Cluster, base: &str) {
    let path = workspace_root().join("deploy").join(base);
    cluster
        .kubectl(&["apply", "-k", path.to_str().unwrap()])
        .await;
}

/// Applies a base through an overlay that adds `lines` to its kustomization.
async fn overlay(cluster: &Cluster, base: &str, lines: &str) {
    let folder = Folder::new(&[("kustomization.yaml", &format!("resources: [base]\n{lines}"))]);
    symlink(
        workspace_root().join("deploy").join(base),
        folder.path().join("base"),
    )
    .unwrap();
    cluster
        .kubectl(&["apply", "-k", folder.path().to_str().unwrap()])
        .await;
}

/// The bases have fixed names, so they take turns on one server.
#[tokio::test]
async fn each_base_applies_and_its_operator_works_with_the_rights_that_it_ships() {
    let cluster = Sandbox::start().await.unwrap();
    let _kubelet = cluster.kubelet("");
    apply(&cluster, "crds").await;
    for name in ["clusteroperators", "clusterversions"] {
        let name = format!("{name}.config.openshift.io");
        cluster
            .wait_for_condition("CustomResourceDefinition", &name, "Established", "True")
            .await;
    }
    let mut scrapes = String::new();
    for pod in [
        component(&cluster).await,
        machine_config(&cluster).await,
        cluster_version(&cluster).await,
    ] {
        let scrape = pod.listener.answers("/metrics", 200).await;
        promtool::check_metrics(&scrape);
        scrapes += &scrape;
        pod.stop(&cluster).await;
    }
    promtool::assert_serves_what_the_alerts_read(&scrapes);
    assert_documented(&scrapes);

    for (plural, kind) in [
        ("podmonitors", "PodMonitor"),
        ("prometheusrules", "PrometheusRule"),
    ] {
        cluster
            .install_schemaless_crd(&format!("{plural}.monitoring.coreos.com"), kind)
            .await;
    }
    apply(&cluster, "monitoring").await;
    let selector =
        cluster.get("PodMonitor", "plimsoll").await["spec"]["selector"]["matchLabels"].take();
    let (key, value) = selector.as_object().unwrap().iter().next().unwrap();
    let deployments = cluster.list("Deployment", "").await;
    let scraped = deployments
        .iter()
        .filter(|deployment| deployment["spec"]["template"]["metadata"]["labels"][key] == *value);
    assert_eq!(scraped.count(), 3);
}

fn assert_documented(scrapes: &str) {
    let page = fs::read_to_string(workspace_root().join("docs/metrics.md")).unwrap();
    for name in scrapes
        .lines()
        .filter_map(|line| line.strip_prefix("# TYPE ")?.split(' ').next())
    {
        assert!(
            page.contains(&format!("`{name}`")),
            "docs/metrics.md lacks {name}"
        );
    }
}

async fn component(cluster: &Cluster) -> Pod {
    apply(cluster, "component").await;
    let pod = Pod::start(cluster, "guestbook/guestbook-operator", None).await;
    reports(cluster, "guestbook", "1.0.0").await;
    pod
}

async fn machine_config(cluster: &Cluster) -> Pod {
    let (config, machine) = ("config.openshift.io", "machineconfiguration.openshift.io");
    for (plural, group, kind) in [
        ("infrastructures", config, "Infrastructure"),
        ("networks", config, "Network"),
        ("dnses", config, "DNS"),
        ("controllerconfigs", machine, "ControllerConfig"),
        ("machineconfigs", machine, "MachineConfig"),
        ("machineconfigpools", machine, "MachineConfigPool"),
    ] {
        cluster
            .install_schemaless_crd(&format!("{plural}.{group}"), kind)
            .await;
    }
    cluster.install_machine_config_settings().await;
    let pools = cluster.pools();
    pools.add_nodes("master", 1).await;
    let release = MachineConfigRelease::new("4.22.0");
    release.apply_os_config_map(cluster).await;
    let images = json!({"images.json": release.images().to_string()});
    cluster
        .apply_config_map(
            &format!("{MCO_NAMESPACE}/machine-config-operator-images"),
            images,
        )
        .await;

    let version = "
patches:
  - target: {kind: Deployment}
    patch: |
      - {op: replace, path: /spec/template/spec/containers/0/env/0/value, value: 4.22.0}";
    overlay(cluster, "machine-config", version).await;
    let pod = Pod::start(
        cluster,
        &format!("{MCO_NAMESPACE}/machine-config-operator"),
        None,
    )
    .await;
    reports(cluster, "machine-config", "4.22.0").await;
    pod
}

async fn cluster_version(cluster: &Cluster) -> Pod {
    let payload = Folder::payload();
    let digest = format!("sha256:{}", "1".repeat(64));
    let image =
        format!("images: [{{name: release, newName: '127.0.0.1:1/release', digest: '{digest}'}}]");
    overlay(cluster, "cluster-version", &image).await;
    let spec = json!({"clusterID": "0e5c8b62-5f4e-4c53-9b1a-6d1c7a3f2e90"});
    cluster.create(&json!({"apiVersion": "config.openshift.io/v1", "kind": "ClusterVersion", "metadata": {"name": "version"}, "spec": spec})).await;

    let pod = Pod::start(
        cluster,
        "openshift-cluster-version/cluster-version-operator",
        Some(payload.path()),
    )
    .await;
    let done = |version: &_| condition(version, "Available")["status"] == "True";
    let version = cluster
        .wait_for("ClusterVersion", "version", "the install", done)
        .await;
    assert_eq!(
        version["status"]["desired"]["image"],
        format!("127.0.0.1:1/release@{digest}")
    );
    assert!(cluster.get("Namespace", "shop").await.is_object());
    pod
}
