//! A component: its `component.yaml`, rendered RBAC, field managers and `plimsoll.dev/state`.

use std::{fs, process::Command};

use plimsoll_sandbox::{Cluster, PATIENCE, Process, Rollout, Sandbox, condition};
use serde_json::{Value, json};

use crate::{PLIMSOLL, fixture};

const RENDERED: &str = "released/component-rendered.yaml";
const HEALTHY: &str = "released/component-healthy.yaml";
const FAILING: &str = "released/component-failing.yaml";
const SAVED: &[(&str, &str)] = &[
    ("ClusterOperator", "shop"),
    ("Lease", "shop/shop"),
    ("ConfigMap", "shop/settings"),
    ("ConfigMap", "shop/banner"),
    ("Deployment", "shop/web"),
];

/// A cluster with what the released `component render` printed.
async fn cluster_with_rbac() -> Sandbox {
    let cluster = fixture::empty_cluster().await;
    cluster.apply_yaml(&fixture::read(RENDERED)).await;
    cluster
}

/// Runs an operator with the permissions of that RBAC.
async fn start(cluster: &Cluster, binary: &str, version: &str) -> Process {
    let account = "shop/shop-operator";
    let kubeconfig = cluster.kubeconfig_for_service_account(account).await;
    Process::spawn(
        Command::new(binary)
            .args(["component", "start"])
            .arg(fixture::path("inputs/component"))
            .env("RELEASE_VERSION", version)
            .env("KUBECONFIG", kubeconfig),
    )
}

async fn wait_for(cluster: &Cluster, what: &str, test: impl FnMut(&Value) -> bool) -> Value {
    (cluster.wait_for_within(PATIENCE * 3, "ClusterOperator", "shop", what, test)).await
}

async fn wait_for_version(cluster: &Cluster, version: &str) -> Value {
    let message = format!("Cluster version is {version}");
    wait_for(cluster, &message, |operator| {
        condition(operator, "Progressing")["message"] == *message
    })
    .await
}

async fn wait_for_failure(cluster: &Cluster, reason: &str) -> Value {
    wait_for(cluster, reason, |operator| {
        condition(operator, "Degraded")["reason"] == reason
    })
    .await
}

fn state(operator: &Value) -> &Value {
    &operator["status"]["extension"]["plimsoll.dev/state"]
}

#[tokio::test]
async fn a_healthy_component_is_taken_over_without_a_rollout_and_then_updated() {
    let cluster = cluster_with_rbac().await;
    let before = fixture::restore(&cluster, &fixture::read(HEALTHY)).await;
    let _kubelet = cluster.kubelet("shop");
    let reports = cluster.record("ClusterOperator", "shop").await;
    let job = cluster.record("Job", "shop/migrate").await;

    let operator = start(&cluster, PLIMSOLL, "1.0.0").await;
    fixture::cause_and_await_a_repair(&cluster).await;
    let edit = json!({"data": {"text": "edited"}});
    (cluster.patch("ConfigMap", "shop/banner", edit)).await;
    let repaired = |map: &Value| map["data"]["text"] == "Welcome";
    (cluster.wait_for("ConfigMap", "shop/banner", "the last task", repaired)).await;
    assert!(operator.terminate().await.success());
    for type_ in ["Available", "Progressing", "Degraded"] {
        let seen = reports.changes(|now| condition(now, type_).clone()).await;
        assert_eq!(seen, [condition(&before[0], type_).clone()]);
    }

    let _operator = start(&cluster, PLIMSOLL, "3.0.0").await;
    wait_for_version(&cluster, "3.0.0").await;
    let settings = cluster.get("ConfigMap", "shop/settings").await;
    assert_eq!(settings["data"], json!({"greeting": "hello"}));
    let web = cluster.get("Deployment", "shop/web").await;
    assert_eq!(web["metadata"]["generation"], 1, "its pods were replaced");
    assert_eq!(job.revisions().await, [Value::Null], "the Job ran again");
}

#[tokio::test]
async fn a_failing_update_keeps_its_waits_failures_and_outage_and_then_recovers() {
    let cluster = cluster_with_rbac().await;
    let before = fixture::restore(&cluster, &fixture::read(FAILING)).await;
    let kubelet = cluster.kubelet("shop");
    kubelet.set("web", Rollout::Down);
    let reports = cluster.record("ClusterOperator", "shop").await;
    let stored = |operator: &Value| {
        let failures = state(operator)["failures"].as_array().into_iter().flatten();
        json!({
            "failures": Vec::from_iter(failures.map(|failure| &failure["reason"])),
            "waitingSince": state(operator)["waits"]["Web"]["since"],
            "down": state(operator)["down"],
            "available": condition(operator, "Available"),
            "degradedSince": condition(operator, "Degraded")["lastTransitionTime"],
        })
    };
    let released = stored(&before[0]);
    assert_eq!(released["failures"], json!(["WebFailed", "BannerFailed"]));
    assert_eq!(released["available"]["status"], "False");
    assert!(released["waitingSince"].is_string() && released["down"].is_object());

    let operator = start(&cluster, PLIMSOLL, "2.0.0").await;
    // The second repair belongs to a later pass than the first, whose status has been written.
    fixture::cause_and_await_a_repair(&cluster).await;
    fixture::cause_and_await_a_repair(&cluster).await;
    let names_lease = |now: &Value| !now["status"]["extension"]["plimsoll.dev/lease"].is_null();
    wait_for(&cluster, "this program's status", names_lease).await;
    assert_eq!(reports.changes(stored).await, [released]);

    kubelet.release("web");
    wait_for(&cluster, "only the later failure to remain", |now| {
        condition(now, "Degraded")["reason"] == "BannerFailed" && state(now)["down"].is_null()
    })
    .await;
    assert!(operator.terminate().await.success());
    let _operator = start(&cluster, PLIMSOLL, "3.0.0").await;
    let recovered = wait_for_version(&cluster, "3.0.0").await;
    assert_eq!(condition(&recovered, "Available")["status"], "True");
    assert_eq!(condition(&recovered, "Degraded")["status"], "False");
}

#[tokio::test]
#[ignore = "rewrites the fixtures, and needs the released binary"]
async fn capture() {
    let binary = fixture::released_binary();
    let rendered = Command::new(&binary)
        .args(["component", "render", "--release-version=1.0.0"])
        .arg("--image=registry.example.com/plimsoll:0.1.0")
        .arg(fixture::path("inputs/component"))
        .output()
        .unwrap();
    assert!(rendered.status.success(), "{rendered:?}");
    fs::write(fixture::path(RENDERED), rendered.stdout).unwrap();
    let cluster = cluster_with_rbac().await;
    let kubelet = cluster.kubelet("shop");
    let stop_and_save = async |operator: Process, name| {
        assert!(operator.terminate().await.success());
        fs::write(fixture::path(name), fixture::save(&cluster, SAVED).await).unwrap();
    };

    let operator = start(&cluster, &binary, "1.0.0").await;
    wait_for_version(&cluster, "1.0.0").await;
    // As its TTL would.
    cluster.delete("Job", "shop/migrate").await;
    stop_and_save(operator, HEALTHY).await;

    let operator = start(&cluster, &binary, "2.0.0").await;
    wait_for_failure(&cluster, "BannerFailed").await;
    kubelet.set("web", Rollout::Down);
    wait_for(&cluster, "the outage", |operator| {
        condition(operator, "Available")["status"] == "False"
            && condition(operator, "Degraded")["reason"] == "WebFailed"
    })
    .await;
    stop_and_save(operator, FAILING).await;
}
