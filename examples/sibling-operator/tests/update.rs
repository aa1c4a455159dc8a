//! The operator on a real API server, under `plimsoll check --watch`.
#![cfg(test)]

use std::process::Command;

use plimsoll_sandbox::{Process, Sandbox, condition};
use serde_json::{Value, json};

const OPERATOR: &str = env!("CARGO_BIN_EXE_sibling-operator");

fn version(operator: &Value) -> &Value {
    &operator["status"]["versions"][0]["version"]
}

#[tokio::test]
async fn it_passes_the_check_through_an_update_and_a_failure() {
    let cluster = Sandbox::start().await.unwrap();
    cluster.install_openshift_crds(&["clusteroperators"]).await;
    cluster
        .install_crds(concat!(env!("CARGO_MANIFEST_DIR"), "/crd.yaml"))
        .await;
    cluster
        .install_schemaless_crd("featuregates.config.openshift.io", "FeatureGate")
        .await;
    let namespace = cluster.namespace("greeter").await;
    let (kubelet, operand) = (cluster.kubelet(&namespace), format!("{namespace}/greeter"));
    let spec = json!({"namespace": namespace, "greeting": "Hello"});
    cluster.apply(&json!({"apiVersion": "examples.plimsoll.dev/v1", "kind": "Greeter", "metadata": {"name": "cluster"}, "spec": spec})).await;
    let start = |version: &str| {
        let mut command = Command::new(OPERATOR);
        command
            .env("KUBECONFIG", cluster.kubeconfig())
            .env("RELEASE_VERSION", version);
        Process::spawn(command.env(
            "SERVER_IMAGE",
            format!("registry.example.com/greeter:{version}"),
        ))
    };
    let reaches = async |wanted: &str| {
        cluster
            .wait_for("ClusterOperator", "greeter", wanted, |co| {
                version(co) == wanted
            })
            .await
    };
    // Strictly, but for the rule that any Degraded=True breaks.
    let check = cluster
        .watch_operators(&["greeter", "--strict", "--skip=healthy"])
        .await;

    let first = start("1.0.0");
    let installed = reaches("1.0.0").await;
    cluster
        .wait_for_condition("Greeter", "cluster", "Ready", "True")
        .await;
    assert!(first.terminate().await.success());

    kubelet.fail(&operand);
    let second = start("2.0.0");
    let failing = cluster
        .wait_for_condition("ClusterOperator", "greeter", "Degraded", "True")
        .await;
    assert_eq!(
        (
            &condition(&failing, "Degraded")["reason"],
            version(&failing)
        ),
        (&json!("ServerFailed"), &json!("1.0.0"))
    );
    assert_eq!(
        condition(&failing, "Available"),
        condition(&installed, "Available")
    );
    cluster
        .wait_for("Greeter", "cluster", "the failure", |greeter| {
            condition(greeter, "Ready")["reason"] == "ServerFailed"
        })
        .await;

    kubelet.release(&operand);
    assert_eq!(
        condition(&reaches("2.0.0").await, "Degraded")["status"],
        "False"
    );
    cluster.delete("ClusterOperator", "greeter").await;
    reaches("2.0.0").await;

    let gates =
        json!({"featureGates": [{"version": "2.0.0", "enabled": [{"name": "LoudGreeter"}]}]});
    cluster.apply(&json!({"apiVersion": "config.openshift.io/v1", "kind": "FeatureGate", "metadata": {"name": "cluster"}, "status": gates})).await;
    assert!(
        second.wait().await.success(),
        "a change of gates ends the process cleanly"
    );
    let _third = start("2.0.0");
    cluster
        .wait_for("ConfigMap", &operand, "the gate's effect", |map| {
            map["data"]["greeting"] == "HELLO"
        })
        .await;

    assert!(check.passes().await["writes"].as_u64().unwrap() >= 6);
}
