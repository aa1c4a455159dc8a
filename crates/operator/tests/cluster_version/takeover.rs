//! Taking over from the Go operator, under its flags, and serving its metrics.

use std::process::Command;

use plimsoll_sandbox::{Operators, eventually, real_inputs, yaml};
use serde_json::{Value, json};

use crate::{
    listener::start_listening,
    release::{Release, cluster_operator, deployment, object, with},
    site::{NAMESPACE, Site, describe, history, stop},
};

#[tokio::test]
async fn a_cluster_that_the_go_operator_ran_is_taken_over_without_a_restart() {
    let site = Site::new().await;
    let operators = site.operators();
    operators.report_all("4.14.1");
    let env = json!([{"name": "OLD", "value": "1"}]);
    let of = |version, env| {
        Release::new(version)
            .with("10_web_1-deployment", deployment("web", env))
            .with("10_web_2-operator", cluster_operator("web", version))
    };
    let (mut old, new) = (of("4.14.1", env.clone()), of("4.14.2", json!([])));

    // Its status, objects written by update, and a lease that its holder released.
    let status = status_left_by_go();
    let before = with(site.version().await, "status", status.clone());
    let path = "/apis/config.openshift.io/v1/clusterversions/version/status";
    site.request("PUT", path, Some(&before)).await.unwrap();
    old.image = status["desired"]["image"].as_str().unwrap().into();
    site.apply(&object("v1", "Namespace", "shop")).await;
    let path = "/apis/apps/v1/namespaces/shop/deployments?fieldManager=cluster-version-operator";
    let web = site
        .request("POST", path, Some(&deployment("web", env)))
        .await
        .unwrap();
    site.create(&cluster_operator("web", "4.14.1")).await;
    site.wait_for_condition("ClusterOperator", "web", "Available", "True")
        .await;
    leave_a_released_lease(&site).await;
    let revisions = site.record("ClusterVersion", "version").await;
    let (operator, url, _) = start_listening(&site, &old).await;
    let is_owned = |operator: &Value| operator["metadata"]["ownerReferences"].is_array();
    site.wait_for("ClusterOperator", "web", "its owner", is_owned)
        .await;
    let version = site.reports("RetrievedUpdates", "False NoChannel").await;
    assert_eq!(version["status"]["history"], before["status"]["history"]);
    for type_ in ["Available", "Progressing", "Failing"] {
        let condition = |version: &Value| plimsoll_sandbox::condition(version, type_).clone();
        assert_eq!(
            revisions.changes(condition).await.len(),
            1,
            "{type_} changed"
        );
    }
    assert_eq!(
        site.get("Deployment", "shop/web").await["spec"],
        web["spec"]
    );

    serves_the_go_operators_metrics(&site, &operators, &url, &old.image).await;
    operators.release("web");
    stop(operator).await;

    // A field that the Go operator wrote goes when a release drops it.
    let _operator = site.start(&new);
    operators.report_all("4.14.2");
    let version = site.completes("4.14.2").await;
    assert_eq!(
        history(&version),
        format!("4.14.2 Completed, {}", history(&before))
    );
    assert!(describe(&version, "ReleaseAccepted").starts_with("True PayloadLoaded"));
    let web = site.get("Deployment", "shop/web").await;
    assert_eq!(
        web["spec"]["template"]["spec"]["containers"][0]["env"],
        Value::Null
    );
}

/// A real cluster's where the real data is used, and otherwise one of the same shape.
fn status_left_by_go() -> Value {
    if let Some(data) = real_inputs() {
        let path = data.join("clusters/not-upgrading/clusterversion.yaml");
        let dump = yaml(&std::fs::read_to_string(path).unwrap()).remove(0);
        return dump.pointer("/items/0").unwrap_or(&dump)["status"].clone();
    }
    let (image, time) = ("127.0.0.1:1/release:4.14.1", "2023-11-01T10:00:00Z");
    let condition = |type_, status, message: &str| {
        let mut condition = json!({"type": type_, "status": status, "lastTransitionTime": time});
        if !message.is_empty() {
            condition["message"] = message.into();
        }
        condition
    };
    json!({
        "availableUpdates": null, "observedGeneration": 1, "versionHash": "c3RhbmQtaW4=",
        "desired": {"version": "4.14.1", "image": image},
        "history": [{
            "state": "Completed", "version": "4.14.1", "image": image, "verified": false,
            "startedTime": "2023-11-01T09:30:00Z", "completionTime": time,
        }],
        "conditions": [
            condition("Available", "True", "Done applying 4.14.1"),
            condition("Failing", "False", ""),
            condition("Progressing", "False", "Cluster version is 4.14.1"),
        ],
    })
}

/// `kubectl` serves as the HTTPS client.
async fn scrape(site: &Site, url: &str) -> Option<String> {
    let mut kubectl = Command::new(plimsoll_sandbox::Program::Kubectl.locate().await.unwrap());
    kubectl.args([
        "get",
        "--raw=/metrics",
        "--insecure-skip-tls-verify",
        "--token=none",
        "--server",
        url.trim(),
    ]);
    let output = site.run(kubectl.env("KUBECONFIG", "/dev/null")).await;
    output
        .status
        .success()
        .then(|| String::from_utf8(output.stdout).unwrap())
}

async fn serves_the_go_operators_metrics(
    site: &Site,
    operators: &Operators,
    url: &str,
    image: &str,
) {
    operators.degrade("web");
    site.reports("Failing", "True").await;
    let expected = [
        format!(r#"cluster_version{{type="completed",version="4.14.1",image="{image}","#),
        format!(
            r#"cluster_version{{type="failure",version="4.14.1",image="{image}",from_version="4.14.1"}} 1"#
        ),
        r#"cluster_version_payload{version="4.14.1",type="applied"} 3"#.into(),
        r#"cluster_version_payload{version="4.14.1",type="pending"} 0"#.into(),
        r#"cluster_operator_payload_errors{version="4.14.1"} 0"#.into(),
        r#"cluster_version_capability{name="Console"} 1"#.into(),
        r#"cluster_operator_up{name="version",version="4.14.1",reason=""} 1"#.into(),
        r#"cluster_operator_up{name="web",version="4.14.1",reason="AsExpected"} 1"#.into(),
        r#"cluster_operator_conditions{name="web",condition="Degraded",reason="OperandFailing"} 1"#
            .into(),
        r#"cluster_operator_condition_transitions{name="web",condition="Degraded"} 1"#.into(),
        r#"cluster_installer{type="",version="",invoker=""} 1"#.into(),
    ];
    let metrics = eventually("metrics", async || scrape(site, url).await).await;
    for line in expected {
        assert!(
            metrics.lines().any(|have| have.starts_with(&line)),
            "no {line} in\n{metrics}"
        );
    }
}

async fn leave_a_released_lease(site: &Site) {
    let lease = object(
        "coordination.k8s.io/v1",
        "Lease",
        &format!("{NAMESPACE}/version"),
    );
    site.apply(&with(
        lease,
        "spec",
        json!({"holderIdentity": "", "leaseDurationSeconds": 1, "leaseTransitions": 7}),
    ))
    .await;
}
