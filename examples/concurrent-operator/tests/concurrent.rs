//! The operator on a real API server, under `plimsoll check --watch --strict`.
#![cfg(test)]

use std::process::Command;

use plimsoll_sandbox::{Check, Kubelet, Process, Rollout, Sandbox, condition};
use serde_json::{Value, json};

const OPERATOR: &str = env!("CARGO_BIN_EXE_concurrent-operator");
const OPERAND: &str = "default/notary";

struct Site {
    cluster: Sandbox,
    kubelet: Kubelet,
    process: Option<Process>,
    version: &'static str,
    inertia: &'static str,
    starts: usize,
}

impl Site {
    /// A cluster with all that the operator needs, and a check that sees each write from now on.
    async fn new() -> (Self, Check) {
        let cluster = Sandbox::start().await.unwrap();
        cluster
            .install_openshift_crds(&["clusteroperators", "featuregates"])
            .await;
        let crd = Command::new(OPERATOR).arg("--crd").output().unwrap().stdout;
        cluster
            .install_crd(&serde_json::from_slice(&crd).unwrap())
            .await;
        cluster.apply_yaml(include_str!("../notary.yaml")).await;
        let check = cluster.watch_operators(&["notary", "--strict"]).await;
        let kubelet = cluster.kubelet("default");
        (
            Self {
                cluster,
                kubelet,
                process: None,
                version: "1.0.0",
                inertia: "2m",
                starts: 0,
            },
            check,
        )
    }

    /// Starts the operator, and waits for both controllers. One that runs is killed and stopped by turns.
    async fn restart(&mut self) {
        self.starts += 1;
        match self.process.take() {
            Some(process) if self.starts.is_multiple_of(2) => drop(process.kill().await),
            Some(process) => assert!(process.terminate().await.success()),
            None => {}
        }
        let mut command = Command::new(OPERATOR);
        command.args(["--release-version", self.version, "--inertia", self.inertia]);
        command.arg(format!(
            "--server-image=registry.example.com/notary:{}",
            self.version
        ));
        // The same pod, so that a restarted container takes its lease back at once.
        command.env("POD_UID", "1b4e28ba-2fa1-11d2-883f-0016d3cca427");
        let process = Process::spawn(command.env("KUBECONFIG", self.cluster.kubeconfig()));
        process.wait_for_log("reconciled the ConfigMap").await;
        process.wait_for_log("reconciled the Deployment").await;
        self.process = Some(process);
    }

    async fn until(&self, r#type: &str, status: &str, part: &str) -> Value {
        let test = |operator: &Value| {
            let found = condition(operator, r#type);
            found["status"] == status
                && found["message"].as_str().unwrap_or_default().contains(part)
        };
        let what = format!("{type}={status}: {part}");
        self.cluster
            .wait_for("ClusterOperator", "notary", &what, test)
            .await
    }

    async fn at_rest(&self) -> Value {
        self.until("Degraded", "False", "All is well").await;
        self.until("Progressing", "False", "All is well").await
    }

    async fn set_state(&self, state: &str) {
        self.cluster
            .patch(
                "Notary",
                "cluster",
                json!({"spec": {"managementState": state}}),
            )
            .await;
    }
}

fn versions(operator: &Value) -> Vec<&str> {
    let entries = operator["status"]["versions"]
        .as_array()
        .into_iter()
        .flatten();
    entries
        .map(|entry| entry["version"].as_str().unwrap())
        .collect()
}

#[tokio::test]
async fn an_install_an_update_and_a_blip_pass_the_strict_check_with_a_restart_at_each_step() {
    let (mut site, check) = Site::new().await;
    let history = site.cluster.record("ClusterOperator", "notary").await;
    for version in ["1.0.0", "2.0.0"] {
        site.kubelet.hold(OPERAND);
        site.version = version;
        site.restart().await;
        site.until("Progressing", "True", "pods are").await;
        site.restart().await;
        site.kubelet.release(OPERAND);
        site.at_rest().await;
        site.restart().await;
    }
    site.cluster
        .delete("ConfigMap", "default/signing-policy")
        .await;
    site.until(
        "Degraded",
        "False",
        "the ConfigMap signing-policy does not exist",
    )
    .await;
    site.restart().await;
    site.cluster
        .apply_yaml(include_str!("../notary.yaml"))
        .await;
    site.at_rest().await;

    assert_eq!(check.passes().await["findings"], json!([]));
    assert_eq!(
        history
            .changes(|operator| versions(operator).join(" "))
            .await,
        [
            "",
            "1.0.0 registry.example.com/notary:1.0.0 1.0.0",
            "2.0.0 registry.example.com/notary:2.0.0 2.0.0"
        ]
    );
}

#[tokio::test]
async fn two_failures_at_once_are_both_named_and_each_ends_by_itself() {
    let (mut site, check) = Site::new().await;
    site.inertia = "1s";
    site.restart().await;
    site.at_rest().await;
    site.cluster
        .delete("ConfigMap", "default/signing-policy")
        .await;
    site.kubelet.set(OPERAND, Rollout::ShortOfOne);
    site.until("Degraded", "True", "1 of 2 pods are available")
        .await;
    let both = site
        .until("Degraded", "True", "signing-policy does not exist")
        .await;
    assert_eq!(
        condition(&both, "Degraded")["reason"],
        "ServerDeployment_UnavailablePod::Signer_SyncError"
    );
    site.restart().await;
    assert_eq!(
        site.cluster.get("ClusterOperator", "notary").await["status"],
        both["status"]
    );

    site.kubelet.release(OPERAND);
    let only_the_signer =
        |operator: &Value| condition(operator, "Degraded")["reason"] == "Signer_SyncError";
    site.cluster
        .wait_for("ClusterOperator", "notary", "one failure", only_the_signer)
        .await;
    site.restart().await;
    site.cluster
        .apply_yaml(include_str!("../notary.yaml"))
        .await;
    site.at_rest().await;

    // The strict check reports any Degraded=True, however true, under the rule `healthy`. It finds nothing else.
    let report = check.end().await;
    let findings = report["findings"].as_array().unwrap();
    assert!(!findings.is_empty());
    for finding in findings {
        assert!(
            finding["message"]
                .as_str()
                .unwrap()
                .starts_with("Degraded is True with"),
            "{finding}"
        );
        assert_eq!(finding["rule"], "healthy");
    }
}

#[tokio::test]
async fn it_follows_the_management_state_and_the_gates() {
    let (mut site, _check) = Site::new().await;
    site.restart().await;
    site.at_rest().await;
    site.set_state("Unmanaged").await;
    assert_eq!(
        versions(&site.until("Available", "Unknown", "").await).len(),
        3
    );
    site.set_state("Removed").await;
    site.cluster
        .wait_for("Deployment", OPERAND, "its removal", Value::is_null)
        .await;
    site.until("Available", "True", "All is well").await;

    site.set_state("Managed").await;
    let gates =
        json!({"featureGates": [{"version": "1.0.0", "enabled": [{"name": "PostQuantumNotary"}]}]});
    let metadata = json!({"name": "cluster"});
    let gate = json!({"apiVersion": "config.openshift.io/v1", "kind": "FeatureGate", "metadata": metadata, "spec": {}, "status": gates});
    site.cluster.apply(&gate).await;
    assert!(site.process.take().unwrap().wait().await.success());
    site.restart().await;
    assert_eq!(
        site.cluster.get("ConfigMap", OPERAND).await["data"]["algorithm"],
        "ML-DSA-65"
    );
}
