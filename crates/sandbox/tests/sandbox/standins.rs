use plimsoll_sandbox::{Rollout, condition};
use serde_json::{Value, json};

use crate::shared;

fn workload(kind: &str, namespace: &str, image: &str) -> Value {
    let labels = json!({"app": "a"});
    json!({
        "apiVersion": "apps/v1",
        "kind": kind,
        "metadata": {"namespace": namespace, "name": "a"},
        "spec": {
            "selector": {"matchLabels": labels},
            "template": {"metadata": {"labels": labels}, "spec": {"containers": [{"name": "a", "image": image}]}},
        },
    })
}

#[tokio::test]
async fn kubectl_agrees_with_the_kubelet_on_which_rollouts_are_over() {
    let (cluster, ns) = shared().await;
    let (kubelet, name) = (cluster.kubelet(&ns), format!("{ns}/a"));
    for kind in ["Deployment", "DaemonSet", "StatefulSet"] {
        let target = format!("{kind}/a");
        let (status, wait) = (
            ["-n", &ns, "rollout", "status", &target, "--watch=false"],
            ["-n", &ns, "rollout", "status", &target],
        );
        cluster.apply(&workload(kind, &ns, "one")).await;
        cluster.kubectl(&wait).await;

        kubelet.hold("a");
        cluster.apply(&workload(kind, &ns, "two")).await;
        cluster
            .wait_for(kind, &name, "generation 2 observed", |object| {
                object["status"]["observedGeneration"] == 2
            })
            .await;
        let verdict = cluster.kubectl(&status).await;
        assert!(
            verdict.to_lowercase().starts_with("waiting"),
            "{kind}: {verdict}"
        );
        kubelet.release("a");
        cluster.kubectl(&wait).await;
    }
}

#[tokio::test]
async fn a_failed_deployment_stays_available_and_a_dead_one_does_not() {
    let (cluster, ns) = shared().await;
    let (kubelet, name) = (cluster.kubelet(&ns), format!("{ns}/a"));
    cluster.apply(&workload("Deployment", &ns, "one")).await;
    cluster
        .wait_for_condition("Deployment", &name, "Available", "True")
        .await;
    kubelet.fail("a");
    cluster.apply(&workload("Deployment", &ns, "two")).await;
    let failed = cluster
        .wait_for_condition("Deployment", &name, "Progressing", "False")
        .await;
    assert_eq!(
        condition(&failed, "Progressing")["reason"],
        "ProgressDeadlineExceeded"
    );
    assert_eq!(condition(&failed, "Available")["status"], "True");
    kubelet.set("a", Rollout::Down);
    cluster
        .wait_for_condition("Deployment", &name, "Available", "False")
        .await;
}

#[tokio::test]
async fn a_job_can_fail() {
    let (cluster, ns) = shared().await;
    let kubelet = cluster.kubelet(&ns);
    kubelet.fail("a");
    let pod = json!({"restartPolicy": "Never", "containers": [{"name": "a", "image": "one"}]});
    let metadata = json!({"namespace": ns, "name": "a"});
    cluster.apply(&json!({"apiVersion": "batch/v1", "kind": "Job", "metadata": metadata, "spec": {"template": {"spec": pod}}})).await;
    let job = cluster
        .wait_for_condition("Job", &format!("{ns}/a"), "Failed", "True")
        .await;
    assert_eq!(condition(&job, "Failed")["reason"], "BackoffLimitExceeded");
}

#[tokio::test]
async fn a_held_operator_keeps_its_old_version() {
    let (cluster, name) = shared().await;
    let operators = cluster.operators();
    cluster.install_openshift_crds(&["clusteroperators"]).await;
    let operator = json!({"apiVersion": "config.openshift.io/v1", "kind": "ClusterOperator", "metadata": {"name": name}, "spec": {}});
    cluster.create(&operator).await;
    let version = |object: &Value| object["status"]["versions"][0]["version"].clone();
    operators.report(&name, &[("operator", "1")]);
    cluster
        .wait_for_condition("ClusterOperator", &name, "Available", "True")
        .await;

    operators.hold(&name);
    operators.report(&name, &[("operator", "2")]);
    assert_eq!(
        version(
            &cluster
                .wait_for_condition("ClusterOperator", &name, "Progressing", "True")
                .await
        ),
        "1"
    );
    operators.degrade(&name);
    assert_eq!(
        version(
            &cluster
                .wait_for_condition("ClusterOperator", &name, "Degraded", "True")
                .await
        ),
        "2"
    );
}
