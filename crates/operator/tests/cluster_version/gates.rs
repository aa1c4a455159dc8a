//! Feature sets, gates, and the restart when they change.

use plimsoll_sandbox::{Action, Process, eventually};
use serde_json::{Value, json};

use crate::{
    release::{Release, annotated, config_map, object, with},
    site::{NAMESPACE, Site, describe, history, stop},
};

const ISSUES: &str = "ReconciliationIssues";
const NO_ISSUES: &str = "False NoIssues: No issues found during reconciliation";

fn release(version: &str) -> Release {
    let only = |name, key: &str, value| {
        annotated(
            config_map(name, version),
            &format!("release.openshift.io/{key}"),
            value,
        )
    };
    Release::of_three_levels(version)
        .with(
            "40_preview_config",
            only("preview", "feature-set", "TechPreviewNoUpgrade"),
        )
        .with(
            "40_misspelt_config",
            only("misspelt", "feature-set", "TechPreveiwNoUpgrade"),
        )
        .with("40_gated_config", only("gated", "feature-gate", "Novelty"))
        .with("40_stable_config", only("stable", "feature-set", "Default"))
}

async fn create_feature_gate(site: &Site) {
    let gate = object("config.openshift.io/v1", "FeatureGate", "cluster");
    site.apply(&with(gate, "spec", json!({}))).await;
}

/// Lists these enabled gates, by version.
async fn publish(site: &Site, versions: &[(&str, &[&str])]) {
    let entries = Vec::from_iter(versions.iter().map(|(version, gates)| {
        json!({"version": version, "enabled": Vec::from_iter(gates.iter().map(|name| json!({"name": name})))})
    }));
    site.patch_status("FeatureGate", "cluster", json!({"featureGates": entries}))
        .await;
}

/// The operator stops by itself, cleanly, and leaves the lease free.
async fn stops(site: &Site, operator: Process, why: &str) {
    assert_eq!(operator.wait().await.code(), Some(0));
    operator.wait_for_log(why).await;
    let lease = site.get("Lease", &format!("{NAMESPACE}/version")).await;
    assert_eq!(
        lease["spec"]["holderIdentity"].as_str().unwrap_or_default(),
        ""
    );
}

/// The operator is alive and has caught up with all that happened before.
async fn still_works(site: &Site, version: &str) {
    site.delete("ConfigMap", "shop/first").await;
    site.gets_value("first", version).await;
    let generation = site.version().await["metadata"]["generation"].take();
    let upstream = format!("http://127.0.0.1:1/{generation}");
    site.edit_spec(json!({"upstream": upstream})).await;
    site.reports("RetrievedUpdates", "False NoChannel").await;
}

#[tokio::test]
async fn gates_select_manifests_and_conditions_and_a_change_stops_the_operator() {
    let site = Site::new().await;
    let operators = site.operators();
    operators.report_all("1.0.0");
    let old = release("1.0.0");

    // No FeatureGate: the version is unknown, the condition is not added, and nothing loops.
    let operator = site.start(&old);
    operator
        .wait_for_log("version=1.0.0 featureSet=Default UnknownVersion=true flags=[]")
        .await;
    assert_eq!(describe(&site.completes("1.0.0").await, ISSUES), "absent");
    assert!(
        operator
            .wait_for_log("TechPreveiwNoUpgrade")
            .await
            .contains("0000_40_misspelt_config")
    );
    for absent in ["preview", "misspelt", "gated"] {
        assert_eq!(site.value(absent).await, Value::Null);
    }
    // One that lists only other versions changes nothing.
    create_feature_gate(&site).await;
    publish(&site, &[("0.9.0", &["UpgradeStatus"])]).await;
    operators.degrade("first");
    assert_eq!(
        describe(&site.reports("Failing", "True").await, ISSUES),
        "absent"
    );
    publish(&site, &[("1.0.0", &["Other"])]).await;
    stops(&site, operator, "the FeatureGate now lists this version").await;

    // The version is known, and does not list the gate.
    let operator = site.start(&old);
    still_works(&site, "1.0.0").await;
    assert_eq!(describe(&site.version().await, ISSUES), "absent");
    publish(&site, &[("1.0.0", &["Other", "UpgradeStatus"])]).await;
    stops(&site, operator, "now on [ReconciliationIssues]").await;

    let operator = site.start(&old);
    site.reports(
        ISSUES,
        "True IssuesFound: Issues found during reconciliation: Cluster operator first is degraded",
    )
    .await;
    operators.release("first");
    site.reports(ISSUES, NO_ISSUES).await;
    // Another order is no change, and a gate that only manifests use needs no restart.
    publish(&site, &[("1.0.0", &["UpgradeStatus", "Other"])]).await;
    publish(&site, &[("1.0.0", &["Novelty", "UpgradeStatus", "Other"])]).await;
    site.gets_value("gated", "1.0.0").await;
    site.completes("1.0.0").await;
    stop(operator).await;
}

#[tokio::test]
async fn an_update_keeps_the_condition_until_its_version_has_gates() {
    let site = Site::new().await;
    let operators = site.operators();
    operators.report_all("1.0.0");
    let (old, new) = (release("1.0.0"), release("1.1.0"));
    create_feature_gate(&site).await;
    publish(&site, &[("1.0.0", &["Novelty", "UpgradeStatus"])]).await;
    let operator = site.start(&old);
    site.completes("1.0.0").await;
    stop(operator).await;

    // The next release's operator starts before the FeatureGate lists it, and keeps the condition.
    let revisions = site.record("ClusterVersion", "version").await;
    let operator = site.start(&new);
    operator
        .wait_for_log("version=1.1.0 featureSet=Default UnknownVersion=true")
        .await;
    site.reports(ISSUES, "True IssuesFound: Issues found during reconciliation: Cluster operator first is updating versions").await;
    operators.report("first", &[("operator", "1.1.0")]);
    site.reports("Progressing", "waiting on second, third")
        .await;
    // Gates change in mid-update: it ends on the old ones, with nothing more reported as done.
    publish(&site, &[("1.1.0", &["UpgradeStatus", "Novelty"])]).await;
    stops(&site, operator, "now lists this version").await;
    assert_eq!(
        history(&site.version().await),
        "1.1.0 Partial, 1.0.0 Completed"
    );
    assert_eq!(
        [site.value("last").await, site.value("gated").await],
        ["1.0.0", "1.0.0"]
    );
    let operator = site.start(&new);
    operators.report_all("1.1.0");
    site.completes("1.1.0").await;
    site.reports(ISSUES, NO_ISSUES).await;
    assert!(
        revisions
            .revisions()
            .await
            .iter()
            .all(|version| describe(version, ISSUES) != "absent")
    );

    // A known version with the gate off removes it.
    publish(&site, &[("1.1.0", &[])]).await;
    stops(&site, operator, "now off [ReconciliationIssues]").await;
    let _operator = site.start(&new);
    site.reports(ISSUES, "absent").await;
}

#[tokio::test]
async fn a_new_feature_set_is_applied_after_a_restart_and_never_guessed() {
    let (site, new) = (Site::new().await, release("1.1.0"));
    let operators = site.operators();
    operators.report_all("1.1.0");
    create_feature_gate(&site).await;
    publish(&site, &[("1.1.0", &[])]).await;
    let operator = site.start(&new);
    site.completes("1.1.0").await;

    assert_eq!(site.value("preview").await, Value::Null);
    site.patch(
        "FeatureGate",
        "cluster",
        json!({"spec": {"featureSet": "TechPreviewNoUpgrade"}}),
    )
    .await;
    stops(
        &site,
        operator,
        "the feature set changed from Default to TechPreviewNoUpgrade",
    )
    .await;
    site.delete("ConfigMap", "shop/stable").await;

    // While the FeatureGate cannot be read, nothing is assumed and nothing is written.
    let proxy = site.proxy(&site.kubeconfig()).await;
    proxy.set_rule(|call| match call.resource.as_str() {
        "featuregates" => Action::status(500),
        _ => Action::pass(),
    });
    let mut command = site.command(new.path(), &new.image);
    let _operator = Process::spawn(
        command
            .arg("--listen=")
            .env("KUBECONFIG", proxy.kubeconfig()),
    );
    let mut calls = Vec::new();
    eventually("five failed reads", || {
        calls.extend(proxy.take_calls());
        let reads = calls
            .iter()
            .filter(|call| call.resource == "featuregates")
            .count();
        std::future::ready((reads >= 5).then_some(()))
    })
    .await;
    assert!(!calls.iter().any(|call| call.is_write()));
    proxy.clear_rule();
    site.gets_value("preview", "1.1.0").await;
    still_works(&site, "1.1.0").await;
    assert_eq!(site.value("stable").await, Value::Null);
}
