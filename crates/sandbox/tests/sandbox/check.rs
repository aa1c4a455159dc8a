//! `plimsoll check` in the test's own process.

use plimsoll_sandbox::Cluster;
use serde_json::{Value, json};

use crate::shared;

/// A ClusterOperator that the stand-in has reported healthy, and no longer reports on.
async fn healthy_operator() -> (Cluster, String) {
    let (cluster, name) = shared().await;
    cluster.install_openshift_crds(&["clusteroperators"]).await;
    let operators = cluster.operators();
    operators.report(&name, &[("operator", "1.0.0")]);
    let operator = json!({"apiVersion": "config.openshift.io/v1", "kind": "ClusterOperator", "metadata": {"name": name}, "spec": {}});
    cluster.create(&operator).await;
    (cluster.wait_for_condition("ClusterOperator", &name, "Available", "True")).await;
    (cluster, name)
}

fn findings<'a>(report: &'a Value, severity: &str) -> Vec<&'a str> {
    let findings = report["findings"].as_array().unwrap().iter();
    (findings.filter(|finding| finding["severity"] == severity))
        .map(|finding| finding["rule"].as_str().unwrap())
        .collect()
}

#[tokio::test]
async fn a_watch_finds_a_violation_that_is_over_when_it_ends() {
    let (cluster, name) = healthy_operator().await;
    let check = cluster.watch_operators(&[&name]).await;
    let healthy = cluster.get("ClusterOperator", &name).await["status"].take();
    for status in [json!({"versions": null}), healthy] {
        cluster.patch_status("ClusterOperator", &name, status).await;
    }
    let report = check.end().await;
    assert_eq!(report["writes"], 2);
    assert_eq!(report["passed"], false, "{report:#}");
    assert!(!findings(&report, "Violation").is_empty());
    assert_eq!(cluster.check_operators(&[&name]).await["passed"], true);
}

#[tokio::test]
async fn a_warning_fails_only_a_strict_check_that_does_not_skip_its_rule() {
    let (cluster, name) = healthy_operator().await;
    let status = json!({"relatedObjects": [{"group": "absent.example.com", "resource": "things", "name": "a"}]});
    cluster.patch_status("ClusterOperator", &name, status).await;
    let lenient = cluster.watch_operators(&[&name]).await.passes().await;
    let warnings = findings(&lenient, "Warning");
    assert!(warnings.contains(&"related-objects"), "{lenient:#}");
    let strict = cluster.check_operators(&[&name, "--strict"]).await;
    assert_eq!(strict["passed"], false);
    let skip = format!("--skip={}", warnings.join(","));
    let skipping = cluster.watch_operators(&[&name, "--strict", &skip]).await;
    skipping.passes().await;
}
