//! When Degraded is set and cleared.

use plimsoll_sandbox::{Action, condition};
use serde_json::{Value, json};

use crate::site::*;

fn reason(operator: &Value) -> String {
    condition(operator, "Degraded")["reason"]
        .as_str()
        .unwrap_or_default()
        .to_owned()
}

#[tokio::test]
async fn a_failure_is_cleared_by_its_own_task_at_once_and_by_no_other() {
    let site = Site::new().await;
    let history = site.history().await;
    site.kubelet.hold("web");
    site.write("config.yaml", &config_map("not a key", "x"));
    let _operator = site.start("1.0");
    let failed = site.failing("ConfigFailed").await;
    assert_eq!(
        reads(&failed, "Available"),
        "False/: Cluster not available for 1.0"
    );

    // Cleared before the next task has so much as started.
    site.write("config.yaml", &config_map("greeting", "hello"));
    assert!(!is(&site.awaiting("0 of 2 pods").await, "Degraded"));
    let revisions = history.revisions().await;
    let cleared = revisions
        .iter()
        .skip_while(|now| !is(now, "Degraded"))
        .find(|now| !is(now, "Degraded"))
        .unwrap();
    assert_eq!(awaited(cleared), "");

    site.kubelet.fail("web");
    site.failing("WebFailed").await;
    site.round_trip().await;
    // Both fail, and the earlier is shown; it recovers, and the other is still there.
    site.write("config.yaml", &config_map("not a key", "x"));
    site.failing("ConfigFailed").await;
    site.write("config.yaml", &config_map("greeting", "hello"));
    site.failing("WebFailed").await;
    // Waiting again is not success.
    site.kubelet.hold("web");
    site.round_trip().await;
    site.kubelet.release("web");
    let done = site.settled("1.0").await;
    assert_eq!(done["status"]["extension"], site.extension_at_rest());
    assert_eq!(
        history.changes(reason).await,
        [
            "",
            "AsExpected",
            "ConfigFailed",
            "AsExpected",
            "WebFailed",
            "ConfigFailed",
            "WebFailed",
            "AsExpected"
        ]
    );
}

#[tokio::test]
async fn a_folder_that_goes_bad_leaves_the_workloads_alone() {
    let site = Site::new().await;
    let _operator = site.install().await;
    let mut audit = site.cluster.audit(&site.name).await;
    site.write("web.yaml.gotmpl", "kind: [\n");
    let failed = site.failing("RenderConfigFailed").await;
    assert!(
        reads(&failed, "Degraded").contains("Failed to resync 1.0 because: "),
        "{failed}"
    );
    assert!(
        reads(&failed, "Degraded").contains("web.yaml.gotmpl:"),
        "{failed}"
    );
    assert_eq!(
        reads(&failed, "Progressing"),
        "False/: Error while reconciling 1.0"
    );
    assert_eq!(
        (is(&failed, "Available"), version(&failed, "web")),
        (true, "web:1")
    );

    site.write("web.yaml.gotmpl", &workload("Deployment", "web"));
    site.settled("1.0").await;
    let written: Vec<_> = audit
        .take()
        .await
        .into_iter()
        .filter(|request| request.is_work() && request.namespace == site.name)
        .collect();
    assert_eq!(written, []);
}

#[tokio::test]
async fn a_huge_error_is_cut_to_a_valid_message() {
    let site = Site::new().await;
    let label = json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "big", "labels": {"a": "€".repeat(34_000)}}});
    site.write("config.yaml", &label.to_string());
    let _operator = site.start("1.0");
    let failed = site.failing("ConfigFailed").await;
    let message = condition(&failed, "Degraded")["message"].as_str().unwrap();
    assert!(
        (32_000..=32_768).contains(&message.len()) && message.contains("€€€"),
        "{}",
        message.len()
    );
}

#[tokio::test]
async fn a_conflicting_write_is_decided_again_and_keeps_the_other_writers_part() {
    let mut site = Site::new().await;
    let proxy = site.proxy().await;
    let (cluster, name, mut raced) = (site.cluster.clone(), site.name.clone(), false);
    proxy.set_rule(move |call| {
        if call.subresource != "status" || std::mem::replace(&mut raced, true) {
            return Action::pass();
        }
        let (cluster, name) = (cluster.clone(), name.clone());
        let theirs = json!({"type": "Theirs", "status": "True", "lastTransitionTime": "2020-01-01T00:00:00Z"});
        let status = json!({"conditions": [theirs], "extension": {"theirs": 1}});
        Action::pass().before(async move { drop(cluster.patch_status("ClusterOperator", &name, status).await) })
    });
    let _operator = site.install().await;
    let done = site.settled("1.0").await;
    assert!(is(&done, "Theirs"));
    assert_eq!(
        done["status"]["extension"],
        json!({"theirs": 1, LEASE: site.id(&site.name)})
    );
    assert!(
        site.cluster
            .requests(&site.name)
            .await
            .iter()
            .any(|request| request.code == 409)
    );
}

#[tokio::test]
async fn transient_errors_are_not_degraded_and_a_rejection_is_at_once() {
    let mut site = Site::new().await;
    let (proxy, history) = (site.proxy().await, site.history().await);
    let mut codes = vec![409, 500, 503, 429];
    proxy.set_rule(
        move |call| match call.is_write() && call.resource == "configmaps" {
            true => codes.pop().map_or_else(Action::pass, Action::status),
            false => Action::pass(),
        },
    );
    let _operator = site.install().await;
    assert_eq!(history.changes(|now| is(now, "Degraded")).await, [false]);

    proxy.set_rule(|call| {
        if call.is_write() && call.resource == "configmaps" {
            Action::status(403)
        } else {
            Action::pass()
        }
    });
    site.write("config.yaml", &config_map("greeting", "new"));
    site.failing("ConfigFailed").await;
    proxy.clear_rule();
    assert_eq!(
        site.settled("1.0").await["status"]["extension"],
        site.extension_at_rest()
    );
}
