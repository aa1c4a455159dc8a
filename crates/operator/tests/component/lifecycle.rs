//! Install, update, failure and recovery.

use plimsoll_sandbox::{Sandbox, condition, data_or_skip, workspace_root};
use serde_json::{Value, json};

use crate::site::*;

#[tokio::test]
async fn an_install_reports_its_version_and_related_objects_once_it_is_ready() {
    let site = Site::new().await;
    site.kubelet.hold("web");
    let _operator = site.start("1.0");
    let installing = site.awaiting("0 of 2 pods").await;
    assert_eq!(installing["status"]["versions"], Value::Null);
    site.kubelet.release("web");
    let installed = site.settled("1.0").await;
    let row = site
        .cluster
        .kubectl(&["get", "clusteroperators", &site.name, "--no-headers"])
        .await;
    assert_eq!(
        row.split_whitespace().collect::<Vec<_>>()[1..5],
        ["1.0", "True", "False", "False"]
    );
    let related = |resource: &str, name: &str| {
        let mut objects = installed["status"]["relatedObjects"]
            .as_array()
            .unwrap()
            .iter();
        objects.any(|object| object["resource"] == resource && object["name"] == name)
    };
    assert!(
        related("namespaces", &site.name)
            && related("deployments", "web")
            && related("configmaps", "settings")
    );
}

#[tokio::test]
async fn an_install_and_a_failing_update_give_upstreams_conditions_and_events() {
    let site = Site::new().await;
    let (history, check) = (
        site.history().await,
        site.cluster.check(PLIMSOLL, &[&site.name]).await,
    );
    site.kubelet.hold("web");
    let first = site.start("1.0");
    site.awaiting("0 of 2 pods").await;
    site.kubelet.release("web");
    let installed = site.settled("1.0").await;
    assert!(first.terminate().await.success());

    site.release("web:2");
    site.kubelet.hold("web");
    let _second = site.start("2.0");
    site.awaiting("pods are updated").await;
    site.kubelet.fail("web");
    let failed = site.failing("WebFailed").await;
    assert_eq!(
        condition(&failed, "Available"),
        condition(&installed, "Available")
    );
    assert_eq!(
        failed["status"]["versions"],
        installed["status"]["versions"]
    );
    let cause = condition(&failed, "Degraded")["message"]
        .as_str()
        .unwrap()
        .strip_prefix("Unable to apply 2.0: ")
        .unwrap();
    assert!(
        cause.starts_with("Deployment.apps web: ProgressDeadlineExceeded"),
        "{cause}"
    );
    site.kubelet.release("web");
    let updated = site.settled("2.0").await;
    assert_eq!(
        (version(&updated, "web"), &updated["status"]["extension"]),
        ("web:2", &site.extension_at_rest())
    );

    let row = |now: &Value| {
        format!(
            "{} | {} | {} | {}",
            version(now, "operator"),
            reads(now, "Available"),
            reads(now, "Progressing"),
            is(now, "Degraded")
        )
    };
    assert_eq!(
        history.changes(row).await[1..],
        [
            " | False/:  | True/: Cluster is bootstrapping 1.0 | false",
            "1.0 | True/AsExpected: Cluster has deployed 1.0 | False/AsExpected: Cluster version is 1.0 | false",
            "1.0 | True/AsExpected: Cluster has deployed 1.0 | True/: Working towards 2.0 | false",
            "1.0 | True/AsExpected: Cluster has deployed 1.0 | True/: Unable to apply 2.0 | true",
            "2.0 | True/AsExpected: Cluster has deployed 2.0 | False/AsExpected: Cluster version is 2.0 | false",
        ]
    );
    let (one, two) = (
        "[{operator 1.0} {web web:1}]",
        "[{operator 2.0} {web web:2}]",
    );
    let changed = "OperatorVersionChanged: clusteroperator/shop";
    assert_eq!(
        site.events(5).await,
        [
            format!("{changed} is bootstrapping to {one}"),
            format!("{changed} version changed from [] to {one}"),
            format!("{changed} started a version change from {one} to {two}"),
            format!("OperatorDegraded: WebFailed: Unable to apply 2.0: {cause}"),
            format!("{changed} version changed from {one} to {two}"),
        ]
    );
    check.passes().await;
}

#[tokio::test]
async fn tasks_run_without_the_crd_and_status_appears_with_it() {
    let sandbox = Sandbox::start().await.unwrap();
    let site = Site::on((*sandbox).clone()).await;
    let operator = site.start("1.0");
    operator.wait_for_log("Cluster has deployed 1.0").await;
    site.round_trip().await;
    assert_eq!(
        operator
            .logs()
            .matches("has no ClusterOperator CRD")
            .count(),
        1
    );

    site.cluster
        .install_crds(workspace_root().join("deploy/crds"))
        .await;
    assert!(is(&site.settled("1.0").await, "Available"));
    let row = site
        .cluster
        .kubectl(&["get", "clusteroperators", "--no-headers"])
        .await;
    assert_eq!(row.split_whitespace().nth(1), Some("1.0"));
}

#[tokio::test]
async fn a_custom_resource_follows_its_crd_in_one_pass_and_a_marked_object_is_deleted() {
    let site = Site::new().await;
    let group = format!("{}.example.com", site.name);
    let schema = json!({"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": true}});
    let crd = json!({"apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition",
        "metadata": {"name": format!("geese.{group}")},
        "spec": {"group": group, "scope": "Namespaced", "names": {"kind": "Goose", "plural": "geese"},
            "versions": [{"name": "v1", "served": true, "storage": true, "schema": schema}]}});
    let goose = json!({"apiVersion": format!("{group}/v1"), "kind": "Goose", "metadata": {"name": "one"}, "size": 3});
    let mut retired = json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "old", "namespace": site.name}});
    site.cluster.create(&retired).await;
    retired["metadata"]["annotations"] = json!({"release.openshift.io/delete": "true"});
    site.write(
        "config.yaml",
        &format!("{goose}\n---\n{crd}\n---\n{retired}"),
    );
    let history = site.history().await;
    let _operator = site.install().await;
    assert_eq!(
        site.cluster
            .get(&format!("geese.{group}"), &site.id("one"))
            .await["size"],
        3
    );
    assert_eq!(
        site.cluster.get("Secret", &site.id("old")).await,
        Value::Null
    );
    assert_eq!(history.changes(|now| is(now, "Degraded")).await, [false]);
}

#[tokio::test]
async fn the_dns_operators_own_manifests_roll_out() {
    let data = data_or_skip!();
    let payload = data.join("payload/release-manifests");
    let sandbox = Sandbox::start().await.unwrap();
    sandbox
        .install_real_crds(&data, &["clusteroperators"])
        .await;
    let site = Site::on((*sandbox).clone()).await;
    let _kubelet = sandbox.kubelet("openshift-dns-operator");
    let mut files: Vec<_> = payload
        .read_dir()
        .unwrap()
        .map(|entry| entry.unwrap().path().display().to_string())
        .collect();
    files.retain(|file| {
        file.contains("0000_70_dns-operator_") && !file.contains("ibm-cloud-managed")
    });
    assert_eq!(files.len(), 11);
    site.describe(
        "unused",
        &json!([{"name": "Operator", "manifests": files}]).to_string(),
    );
    let operator = site.install().await;
    assert!(is(&site.settled("1.0").await, "Available"));
    operator
        .wait_for_log("skipping ClusterOperator.config.openshift.io dns")
        .await;
    assert_eq!(sandbox.get("ClusterOperator", "dns").await, Value::Null);
    assert_eq!(
        sandbox
            .get("Deployment", "openshift-dns-operator/dns-operator")
            .await["metadata"]["generation"],
        1
    );
}
