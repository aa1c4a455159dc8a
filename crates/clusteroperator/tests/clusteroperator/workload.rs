//! The conditions of a workload.

use k8s_openapi::api::{
    apps::v1::{DaemonSet, Deployment},
    core::v1::ConfigMap,
};
use plimsoll_clusteroperator::Workload;
use plimsoll_sandbox::node_or_skip;
use serde_json::{Value, json};

fn object<K: serde::de::DeserializeOwned>(status: Value) -> K {
    let spec = json!({"replicas": 2, "selector": {}, "template": {}});
    let metadata = json!({"name": "web", "namespace": "shop", "generation": 2});
    serde_json::from_value(json!({"metadata": metadata, "spec": spec, "status": status})).unwrap()
}

fn reasons(workload: Workload) -> Vec<String> {
    workload
        .into_iter()
        .map(|update| update.reason().to_owned())
        .collect()
}

#[test]
fn each_state_of_a_deployment_has_its_reasons() {
    const FINE: &str = "AsExpected";
    let (done, going, late) = (
        "NewReplicaSetAvailable",
        "ReplicaSetUpdated",
        "ProgressDeadlineExceeded",
    );
    for (observed, [all, updated, available], progress, expected) in [
        (2, [2, 2, 2], done, [FINE, FINE, FINE]),
        (0, [0, 0, 0], going, ["NoPod", "NewGeneration", FINE]),
        (1, [2, 2, 2], done, [FINE, "NewGeneration", FINE]),
        (2, [3, 1, 2], going, [FINE, "PodsUpdating", FINE]),
        (2, [2, 2, 0], going, ["NoPod", "PodsUpdating", FINE]),
        (2, [3, 1, 2], late, [FINE, "PodsUpdating", late]),
        (2, [2, 2, 1], done, [FINE, FINE, "UnavailablePod"]),
        (2, [2, 2, 0], done, ["NoPod", FINE, "UnavailablePod"]),
    ] {
        let status = json!({
            "observedGeneration": observed, "replicas": all, "updatedReplicas": updated, "availableReplicas": available,
            "conditions": [{"type": "Progressing", "status": "True", "reason": progress}],
        });
        let workload = Workload::of("Web", &object::<Deployment>(status.clone()));
        assert_eq!(workload.is_rolled_out(), expected == [FINE; 3], "{status}");
        for (update, good) in workload.clone().into_iter().zip([true, false, false]) {
            assert_eq!(
                update.status(),
                (good == (update.reason() == FINE)).into(),
                "{status}"
            );
        }
        assert_eq!(reasons(workload), expected, "{status}");
    }
}

#[test]
fn a_daemon_set_is_judged_by_its_nodes() {
    let workload = |observed, wanted, updated| {
        let status = json!({
            "observedGeneration": observed, "desiredNumberScheduled": wanted, "currentNumberScheduled": wanted,
            "updatedNumberScheduled": updated, "numberReady": wanted, "numberAvailable": wanted, "numberMisscheduled": 0,
        });
        Workload::of("Agent", &object::<DaemonSet>(status))
    };
    assert_eq!(
        reasons(workload(0, 0, 0)),
        ["NoPod", "NewGeneration", "AsExpected"]
    );
    assert!(workload(2, 0, 0).is_rolled_out());
    let progressing = workload(2, 3, 1).into_iter().nth(1).unwrap();
    assert_eq!(
        (progressing.type_(), progressing.message()),
        (
            "AgentDaemonSetProgressing",
            "daemonset/web.shop: 1 of 3 pods are updated"
        )
    );
}

#[test]
fn another_kind_is_never_healthy() {
    let workload = Workload::of("Web", &ConfigMap::default());
    assert!(!workload.is_rolled_out());
    assert_eq!(reasons(workload), ["NotAWorkload"; 3]);
}

#[tokio::test]
async fn a_real_deployment_goes_through_the_same_reasons() {
    const FINE: &str = "AsExpected";
    let node = node_or_skip!(shared);
    let namespace = node.namespace("workload").await;
    let (good, missing) = (
        node.push_workload("conditions:1", plimsoll_sandbox::Workload::Serve)
            .await,
        node.pull_spec("conditions:missing"),
    );
    for (image, deadline, expected) in [
        (&missing, 600, ["NoPod", "PodsUpdating", FINE]),
        (&good, 600, [FINE; 3]),
        (&missing, 600, [FINE, "PodsUpdating", FINE]),
        (
            &missing,
            1,
            [FINE, "PodsUpdating", "ProgressDeadlineExceeded"],
        ),
    ] {
        let (labels, metadata) = (
            json!({"app": "web"}),
            json!({"name": "web", "namespace": namespace}),
        );
        let template = json!({"metadata": {"labels": labels}, "spec": {"containers": [{"name": "web", "image": image}]}});
        let spec = json!({"progressDeadlineSeconds": deadline, "selector": {"matchLabels": labels}, "template": template});
        node.apply(&json!({"apiVersion": "apps/v1", "kind": "Deployment", "metadata": metadata, "spec": spec})).await;
        let has_reasons = |live: &Value| {
            let deployment: Deployment = serde_json::from_value(live.clone()).unwrap();
            reasons(Workload::of("Web", &deployment)) == expected
        };
        node.wait_for(
            "Deployment",
            &format!("{namespace}/web"),
            &expected.join(", "),
            has_reasons,
        )
        .await;
    }
}
