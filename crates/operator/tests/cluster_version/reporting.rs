//! What `wait`, `status` and `check` tell a pipeline about a release.

use std::process::Command;

use plimsoll_sandbox::Process;
use serde_json::json;

use crate::{
    release::{Release, object, with},
    site::{Site, stop},
};

fn spawn(site: &Site, args: &str) -> Process {
    let mut command = Command::new(env!("CARGO_BIN_EXE_plimsoll"));
    Process::spawn((command.args(args.split(' '))).env("KUBECONFIG", site.kubeconfig()))
}

async fn reports(site: &Site, args: &str, code: i32, text: &str) {
    let command = spawn(site, args);
    assert_eq!(command.wait().await.code(), Some(code), "{args}");
    assert!(command.stdout().contains(text), "{args}");
}

/// A Lease named as the operator's is, which `manager` has just renewed or long abandoned.
async fn lease(site: &Site, namespace: &str, manager: &str, alive: bool) {
    site.apply(&object("v1", "Namespace", namespace)).await;
    let renewed = match alive {
        true => format!("{:.6}", jiff::Timestamp::now()),
        false => "2020-01-01T00:00:00.000000Z".into(),
    };
    let spec = json!({"holderIdentity": "go_1", "leaseDurationSeconds": 600, "renewTime": renewed});
    let lease = with(
        object("coordination.k8s.io/v1", "Lease", "version"),
        "spec",
        spec,
    );
    let path = format!(
        "/apis/coordination.k8s.io/v1/namespaces/{namespace}/leases?fieldManager={manager}"
    );
    site.request("POST", &path, Some(&lease)).await.unwrap();
}

#[tokio::test]
async fn a_release_is_settled_only_while_its_operator_runs_in_whatever_namespace() {
    let (site, release) = (Site::new().await, Release::of_three_levels("1.0.0"));
    let operators = site.operators();
    operators.report_all("1.0.0");
    let mut command = site.command(release.path(), &release.image);
    let operator = Process::spawn(command.args(["--listen=", "--namespace=platform"]));
    reports(&site, "wait --version 1.0.0", 0, "Settled at 1.0.0").await;
    lease(&site, "stranger", "someone-else", true).await;
    reports(&site, "status", 0, "Healthy at 1.0.0").await;

    site.request_update("127.0.0.1:1/release:2.0.0", true).await;
    reports(
        &site,
        "wait --version 2.0.0 --fail-fast",
        1,
        "the request is refused",
    )
    .await;
    site.edit_spec(json!({"desiredUpdate": null})).await;
    reports(&site, "wait --fail-fast", 0, "Settled at 1.0.0").await;

    stop(operator).await;
    let unheld = "Lease platform/version is not held";
    reports(
        &site,
        "status",
        0,
        "Unknown at 1.0.0: nobody is reporting on the release",
    )
    .await;
    reports(&site, "wait --timeout 0", 1, unheld).await;
    reports(&site, "check", 1, unheld).await;
    reports(&site, "wait first", 0, "Settled at 1.0.0").await;

    // With no Lease of its own, the operator may be running without leader election.
    site.delete("Lease", "platform/version").await;
    reports(&site, "wait", 0, "Settled at 1.0.0").await;
    lease(&site, "old", "cluster-version-operator", false).await;
    let waiting = spawn(&site, "wait");
    waiting.wait_for_log("Lease old/version has expired").await;
    lease(&site, "new", "cluster-version-operator", true).await;
    assert!(waiting.wait().await.success());
}
