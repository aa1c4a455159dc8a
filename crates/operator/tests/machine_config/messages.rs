//! The exact messages about pools.

use plimsoll_sandbox::MachineConfigRelease as Release;
use serde_json::{Value, json};

use crate::site::{Site, extension};

const POOL: &str = "MachineConfigPool";
const RELEASE: &str = "machineconfiguration.openshift.io/release-image-version";

async fn reads(site: &Site, key: &str, text: &str) {
    site.status_until(&format!("{key} is {text}"), |operator| {
        extension(operator, key) == text
    })
    .await;
}

async fn is_invalid(site: &Site, error: &str) {
    reads(
        site,
        "lastSyncError",
        &format!("pool master has not progressed to latest configuration: {error}, retrying"),
    )
    .await;
}

#[tokio::test]
async fn each_pool_message_is_upstreams() {
    let (site, pools, _operator) = Site::installed().await;
    let worker = site.target("worker").await;
    reads(
        &site,
        "worker",
        &format!("all 2 nodes are at latest configuration {worker}"),
    )
    .await;
    pools.hold("worker");
    pools.add_nodes("worker", 1).await;
    reads(
        &site,
        "worker",
        &format!("2 (ready 2) out of 3 nodes are updating to latest configuration {worker}"),
    )
    .await;
    pools.degrade("worker-0", "no space");
    let nodes = r#""1 nodes are reporting degraded status on sync": "Node worker-0 is reporting: \"no space\"""#;
    reads(
        &site,
        "worker",
        &format!("pool is degraded because nodes fail with {nodes}"),
    )
    .await;
    pools.fail_rendering("worker", "bad Ignition");
    reads(
        &site,
        "worker",
        r#"pool is degraded because rendering fails with "": "bad Ignition""#,
    )
    .await;

    drop(pools);
    site.patch_status(POOL, "worker", json!({"conditions": []}))
        .await;
    reads(&site, "worker", "<unknown>").await;
}

#[tokio::test]
async fn each_error_about_an_invalid_configuration_is_upstreams() {
    let (site, pools, _operator) = Site::installed().await;
    site.wait_for_workers(2).await;
    // From here on the test acts as a controller that goes wrong.
    drop(pools);

    let name = |name: Value| json!({"configuration": {"name": name}});
    let sources = |names: &[&str]| json!({"configuration": {"source": names.iter().map(|name| json!({"name": name})).collect::<Value>()}});
    site.patch(POOL, "master", json!({"spec": name(Value::Null)}))
        .await;
    is_invalid(&site, "configuration spec for pool master is empty").await;
    let generation = site
        .patch(POOL, "master", json!({"spec": name("new".into())}))
        .await["metadata"]["generation"]
        .clone();
    site.patch_status(POOL, "master", name(Value::Null)).await;
    is_invalid(&site, "configuration status for pool master is empty").await;
    site.patch_status(POOL, "master", name("new".into())).await;
    site.patch_status(POOL, "master", sources(&[])).await;
    is_invalid(
        &site,
        "list of MachineConfigs that were used to generate configuration for pool master is empty",
    )
    .await;
    site.patch_status(POOL, "master", sources(&["00-master", "99-extra"]))
        .await;
    is_invalid(
        &site,
        r#"machineconfig.machineconfiguration.openshift.io "new" not found"#,
    )
    .await;

    // Only MachineConfigs change now, so it is their events that start each pass.
    let config = |name, os: &str| json!({"apiVersion": "machineconfiguration.openshift.io/v1", "kind": "MachineConfig", "metadata": {"name": name}, "spec": {"osImageURL": os}});
    let os = Release::new("1").os_image();
    site.apply(&config("new", "elsewhere")).await;
    is_invalid(
        &site,
        r#"machineconfig.machineconfiguration.openshift.io "99-extra" not found"#,
    )
    .await;
    site.apply(&config("99-extra", "")).await;
    is_invalid(
        &site,
        &format!("osImageURL mismatch for master in new expected: {os} got: elsewhere"),
    )
    .await;
    site.apply(&config("new", &os)).await;
    is_invalid(
        &site,
        &format!("unable to access annotation {RELEASE} for new expected: 1"),
    )
    .await;
    let stamp = |version| json!({"metadata": {"annotations": {RELEASE: version}}});
    site.patch("MachineConfig", "new", stamp("0")).await;
    is_invalid(
        &site,
        "release image version mismatch for master in new expected: 1 got: 0",
    )
    .await;
    site.patch("MachineConfig", "new", stamp("1")).await;

    let unready = "error pool master is not ready, retrying. Status: (pool degraded: false total: 3, ready 3, updated: 3, unavailable: 0)";
    reads(&site, "lastSyncError", unready).await;
    site.patch_status(POOL, "master", json!({"observedGeneration": generation}))
        .await;
    reads(&site, "lastSyncError", "").await;
}
