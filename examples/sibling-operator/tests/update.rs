//! The operator on a real API server, under `plimsoll check --watch`.
#![cfg(test)]

use std::process::Command;

use plimsoll_sandbox::{Kubelet, Process, Sandbox, condition};
use serde_json::{Value, json};

const OPERATOR: &str = env!("CARGO_BIN_EXE_sibling-operator");

fn version(operator: &Value) -> &Value {
    &operator["status"]["versions"][0]["version"]
}

struct Fixture {
    cluster: Sandbox,
    kubelet: Kubelet,
    /// The operands' `namespace/name`.
    operand: String,
}

impl Fixture {
    async fn new() -> Self {
        let cluster = Sandbox::start().await.unwrap();
        cluster.install_openshift_crds(&["clusteroperators"]).await;
        cluster
            .install_crds(concat!(env!("CARGO_MANIFEST_DIR"), "/crd.yaml"))
            .await;
        cluster
            .install_schemaless_crd("featuregates.config.openshift.io", "FeatureGate")
            .await;
        let namespace = cluster.namespace("greeter").await;
        let spec = json!({"namespace": namespace, "greeting": "Hello"});
        cluster.apply(&json!({"apiVersion": "examples.plimsoll.dev/v1", "kind": "Greeter", "metadata": {"name": "cluster"}, "spec": spec})).await;
        Self {
            kubelet: cluster.kubelet(&namespace),
            operand: format!("{namespace}/greeter"),
            cluster,
        }
    }

    fn start(&self, version: &str) -> Process {
        let image = format!("registry.example.com/greeter:{version}");
        Process::spawn(
            Command::new(OPERATOR)
                .env("KUBECONFIG", self.cluster.kubeconfig())
                .env("RELEASE_VERSION", version)
                .env("SERVER_IMAGE", image),
        )
    }

    async fn reaches(&self, wanted: &str) -> Value {
        let reached = |operator: &Value| version(operator) == wanted;
        (self.cluster)
            .wait_for("ClusterOperator", "greeter", wanted, reached)
            .await
    }
}

#[tokio::test]
async fn it_passes_the_check_through_an_update_and_a_failure() {
    let fixture = Fixture::new().await;
    let cluster = &fixture.cluster;
    // Strictly, but for the rule that any Degraded=True breaks.
    let check = cluster
        .watch_operators(&["greeter", "--strict", "--skip=healthy"])
        .await;

    let first = fixture.start("1.0.0");
    let installed = fixture.reaches("1.0.0").await;
    cluster
        .wait_for_condition("Greeter", "cluster", "Ready", "True")
        .await;
    assert!(first.terminate().await.success());

    fixture.kubelet.fail(&fixture.operand);
    let _second = fixture.start("2.0.0");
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

    fixture.kubelet.release(&fixture.operand);
    let updated = fixture.reaches("2.0.0").await;
    assert_eq!(condition(&updated, "Degraded")["status"], "False");
    cluster.delete("ClusterOperator", "greeter").await;
    fixture.reaches("2.0.0").await;
    assert!(check.passes().await["writes"].as_u64().unwrap() >= 6);
}

#[tokio::test]
async fn a_change_of_gates_ends_the_process_and_the_next_one_follows_them() {
    let fixture = Fixture::new().await;
    let cluster = &fixture.cluster;
    let check = cluster.watch_operators(&["greeter", "--strict"]).await;
    let first = fixture.start("1.0.0");
    fixture.reaches("1.0.0").await;

    let gates =
        json!({"featureGates": [{"version": "1.0.0", "enabled": [{"name": "LoudGreeter"}]}]});
    cluster.apply(&json!({"apiVersion": "config.openshift.io/v1", "kind": "FeatureGate", "metadata": {"name": "cluster"}, "status": gates})).await;
    assert!(first.wait().await.success());
    let _second = fixture.start("1.0.0");
    cluster
        .wait_for("ConfigMap", &fixture.operand, "the gate's effect", |map| {
            map["data"]["greeting"] == "HELLO"
        })
        .await;
    check.passes().await;
}
