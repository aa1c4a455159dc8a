//! A release in mid-update: its history, `plimsoll.dev/waits`, field managers and payload cache.

use std::{fs, path::Path, process::Command};

use plimsoll_sandbox::{Cluster, Process, Registry, condition};
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::{PLIMSOLL, fixture};

const UPDATING: &str = "released/release-updating.yaml";
const CACHE: &str = "released/payload-cache";
/// Stands for the registry's address in the fixture. Each test puts in that of its own.
const REGISTRY: &str = "registry.invalid";
const SAVED: &[(&str, &str)] = &[
    ("ClusterVersion", "version"),
    ("Namespace", "openshift-cluster-version"),
    ("Lease", "openshift-cluster-version/version"),
    ("Namespace", "shop"),
    ("ConfigMap", "shop/settings"),
    ("ClusterOperator", "database"),
    ("ConfigMap", "shop/last"),
];

/// A payload whose last run level waits for the ClusterOperator `database`.
fn payload(version: &str) -> TempDir {
    let object = |api_version: &str, kind: &str, mut metadata: Value, mut rest: Value| {
        let profile = "include.release.openshift.io/self-managed-high-availability";
        metadata["annotations"] = json!({profile: "true"});
        (rest["apiVersion"], rest["kind"]) = (api_version.into(), kind.into());
        rest["metadata"] = metadata;
        rest
    };
    let in_shop = |name: &str| json!({"namespace": "shop", "name": name});
    let containers = json!([{"name": "main", "image": "registry.example.com/migrate:1"}]);
    let pod = json!({"spec": {"restartPolicy": "Never", "containers": containers}});
    let job = json!({"spec": {"ttlSecondsAfterFinished": 60, "template": pod}});
    let operator =
        json!({"spec": {}, "status": {"versions": [{"name": "operator", "version": version}]}});
    #[rustfmt::skip]
    let files = [
        ("manifests/0000_00_shop_namespace.json", object("v1", "Namespace", json!({"name": "shop"}), json!({}))),
        ("release-manifests/0000_10_shop_settings.json", object("v1", "ConfigMap", in_shop("settings"), json!({"data": {"greeting": "hello"}}))),
        ("release-manifests/0000_20_shop_migrate.json", object("batch/v1", "Job", in_shop(&format!("migrate-{version}")), job)),
        ("release-manifests/0000_30_database_operator.json", object("config.openshift.io/v1", "ClusterOperator", json!({"name": "database"}), operator)),
        ("release-manifests/0000_40_shop_last.json", object("v1", "ConfigMap", in_shop("last"), json!({"data": {version: "applied"}}))),
        ("release-manifests/release-metadata", json!({"kind": "cincinnati-metadata-v0", "version": version})),
        ("release-manifests/image-references", json!({"apiVersion": "image.openshift.io/v1", "kind": "ImageStream", "metadata": {"name": version}, "spec": {"tags": []}})),
    ];
    let folder = TempDir::new().unwrap();
    for (name, content) in files {
        let path = folder.path().join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, format!("{content}\n")).unwrap();
    }
    folder
}

/// Runs the operator of the release 1.0.0.
fn start(
    cluster: &Cluster,
    binary: &str,
    registry: &Registry,
    own: &Path,
    cache: &Path,
) -> Process {
    Process::spawn(
        Command::new(binary)
            .args(["cluster-version", "start", "--listen=", "--node-name=node"])
            .args(["--release-image", &registry.pull_spec("release:1.0.0")])
            .arg("--payload-cache")
            .arg(cache)
            .env("PAYLOAD_OVERRIDE", own)
            .env("KUBECONFIG", cluster.kubeconfig()),
    )
}

async fn wait_for(cluster: &Cluster, what: &str, test: impl FnMut(&Value) -> bool) -> Value {
    (cluster.wait_for("ClusterVersion", "version", what, test)).await
}

async fn wait_for_version(cluster: &Cluster, version: &str) -> Value {
    let message = format!("Cluster version is {version}");
    wait_for(cluster, &message, |now| {
        condition(now, "Progressing")["message"] == *message
    })
    .await
}

fn waits(version: &Value) -> Value {
    let text = version["metadata"]["annotations"]["plimsoll.dev/waits"].as_str();
    text.map_or(Value::Null, |text| text.parse().unwrap())
}

fn copy_folder(from: &Path, to: &Path) {
    let copied = Command::new("cp").arg("-R").args([from, to]).status();
    assert!(copied.unwrap().success());
}

#[tokio::test]
async fn an_update_goes_on_from_the_cached_payload_and_keeps_its_waits() {
    let cluster = fixture::empty_cluster().await;
    // It holds no image, so the payload can only come from the cache.
    let registry = Registry::start().await;
    let saved = fixture::read(UPDATING).replace(REGISTRY, registry.address());
    let before = fixture::restore(&cluster, &saved).await;
    assert_eq!(condition(&before[0], "Failing")["status"], "False");
    let (own, cache) = (payload("1.0.0"), cluster.dir().join("payloads"));
    copy_folder(&fixture::path(CACHE), &cache);
    let job = cluster.record("Job", "shop/migrate-2.0.0").await;

    let _operator = start(&cluster, PLIMSOLL, &registry, own.path(), &cache);
    // A wait that began with this process would take 30 minutes to be called slow.
    wait_for(&cluster, "the stored wait's deadline", |now| {
        condition(now, "Failing")["reason"] == "SlowClusterOperator"
    })
    .await;
    fixture::cause_and_await_a_repair(&cluster).await;
    let last = async || cluster.get("ConfigMap", "shop/last").await["data"].take();
    assert_eq!(last().await, json!({"1.0.0": "applied"}));

    let operators = cluster.operators();
    operators.report_all("2.0.0");
    let completed = wait_for_version(&cluster, "2.0.0").await;
    assert_eq!(last().await, json!({"2.0.0": "applied"}));
    assert_eq!(job.revisions().await, [Value::Null], "the Job ran again");
    let [old, new] = [&before[0], &completed].map(|version| &version["status"]["history"]);
    assert_eq!(new.as_array().unwrap().len(), 2);
    assert_eq!(new[0]["state"], "Completed");
    assert_eq!(new[0]["startedTime"], old[0]["startedTime"]);
    assert_eq!(new[1], old[1]);
}

#[tokio::test]
#[ignore = "rewrites the fixtures, and needs the released binary"]
async fn capture() {
    let (cluster, registry) = (fixture::empty_cluster().await, Registry::start().await);
    let (_kubelet, operators) = (cluster.kubelet("shop"), cluster.operators());
    operators.report_all("1.0.0");
    cluster
        .apply_yaml(
            "{apiVersion: v1, kind: Namespace, metadata: {name: openshift-cluster-version}}
---
apiVersion: config.openshift.io/v1
kind: ClusterVersion
metadata: {name: version}
spec: {clusterID: 0e5c8b62-5f4e-4c53-9b1a-6d1c7a3f2e90}",
        )
        .await;
    let (own, cache) = (payload("1.0.0"), cluster.dir().join("payloads"));
    let binary = fixture::released_binary();
    let operator = start(&cluster, &binary, &registry, own.path(), &cache);
    wait_for_version(&cluster, "1.0.0").await;

    let image = (registry.push_release("release:2.0.0", payload("2.0.0"))).await;
    let update = json!({"spec": {"desiredUpdate": {"image": image, "force": true}}});
    cluster.patch("ClusterVersion", "version", update).await;
    wait_for(&cluster, "the wait to be stored", |now| {
        let waits = waits(now);
        waits["image"] == *image
            && waits["waits"].to_string().contains("database")
            && waits["finishedJobs"].is_array()
    })
    .await;
    assert!(operator.terminate().await.success());

    // The Job is left out, as if its TTL had removed it.
    let saved = fixture::save(&cluster, SAVED).await;
    let saved = saved.replace(registry.address(), REGISTRY);
    fs::write(fixture::path(UPDATING), saved).unwrap();
    let _ = fs::remove_dir_all(fixture::path(CACHE));
    copy_folder(&cache, &fixture::path(CACHE));
}
