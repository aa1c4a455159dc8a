//! An update, driven by `oc`.

use std::collections::HashSet;

use plimsoll_sandbox::{Action, Health, Process, Registry};
use serde_json::{Value, json};

use crate::{
    release::{Release, config_map, deleted},
    site::{Site, describe, history, stop},
};

fn releases() -> (Release, Release) {
    let old = Release::of_three_levels("1.0.0")
        .with("20_retired_config", config_map("retired", "1"))
        .with("20_forgotten_config", config_map("forgotten", "1"));
    let new = Release::of_three_levels("1.1.0")
        .with("20_retired_config", deleted(config_map("retired", "")));
    (old, new)
}

#[tokio::test]
async fn an_install_applies_every_level_at_once_and_waits_without_failing() {
    let (site, (old, _)) = (Site::new().await, releases());
    let operators = site.operators();
    operators.report_all("1.0.0");
    operators.set("third", Health::Silent);
    let _operator = site.start(&old);
    let version = site
        .reports(
            "Progressing",
            "9 of 10 done (90% complete), waiting on third",
        )
        .await;
    assert_eq!(describe(&version, "Failing"), "False : ");
    assert_eq!(site.value("last").await, "1.0.0");
    let third = site.get("ClusterOperator", "third").await;
    assert_eq!(third["status"]["relatedObjects"][0]["name"], "shop");
    assert_eq!(
        third["metadata"]["ownerReferences"][0]["uid"],
        version["metadata"]["uid"]
    );
    operators.release("third");
    site.completes("1.0.0").await;
    let printed = site.oc(&["adm", "upgrade"]).await;
    assert!(
        printed.starts_with("Cluster version is 1.0.0\n"),
        "{printed}"
    );
}

#[tokio::test]
async fn oc_drives_an_update_that_keeps_run_level_order() {
    let (site, registry) = tokio::join!(Site::new(), Registry::start());
    let (operators, (old, new)) = (site.operators(), releases());
    operators.report_all("1.0.0");
    let image = registry.push_release("release:1.1.0", new.path()).await;
    let _operator = site.start(&old);
    site.completes("1.0.0").await;

    let keep = json!({"metadata": {"finalizers": ["example.com/keep"]}});
    site.patch("ConfigMap", "shop/retired", keep).await;
    let printed = site
        .oc(&[
            "adm",
            "upgrade",
            "--to-image",
            &image,
            "--allow-explicit-upgrade",
            "--force",
        ])
        .await;
    assert!(
        printed.contains(&format!("Requested update to release image {image}")),
        "{printed}"
    );
    let waiting = "Working towards 1.1.0: 2 of 9 done (22% complete), waiting on first";
    let version = site.reports("Progressing", waiting).await;
    assert_eq!(history(&version), "1.1.0 Partial, 1.0.0 Completed");
    assert_eq!(
        describe(&version, "Available"),
        "True : Done applying 1.0.0"
    );
    assert_eq!(
        [site.value("first").await, site.value("second").await],
        ["1.1.0", "1.0.0"]
    );
    let printed = site.oc(&["adm", "upgrade"]).await;
    assert!(
        printed.starts_with(&format!("info: An upgrade is in progress. {waiting}\n")),
        "{printed}"
    );
    assert_eq!(
        row(&site).await,
        format!("version 1.0.0 True True {waiting}")
    );

    // What is done is kept so while the update waits.
    site.delete("ConfigMap", "shop/first").await;
    site.gets_value("first", "1.1.0").await;

    operators.report_all("1.1.0");
    let version = site.completes("1.1.0").await;
    assert_eq!(history(&version), "1.1.0 Completed, 1.0.0 Completed");
    let risks = version["status"]["history"][0]["acceptedRisks"]
        .as_str()
        .unwrap();
    assert!(
        risks.contains("because the update was forced") && risks.contains("NoChannel"),
        "{risks}"
    );

    assert_eq!(
        [site.value("last").await, site.value("forgotten").await],
        ["1.1.0", "1"]
    );
    assert_eq!(
        row(&site).await,
        "version 1.1.0 True False Cluster version is 1.1.0"
    );
    each_step_has_an_event(&site).await;
    the_deletion_blocks_the_next_minor_update(&site, &version).await;
}

async fn each_step_has_an_event(site: &Site) {
    for (reason, type_) in [
        ("LoadPayload", "Normal"),
        ("PreconditionWarn", "Warning"),
        ("PreconditionsPassed", "Normal"),
        ("PayloadLoaded", "Normal"),
    ] {
        assert_eq!(site.event(reason).await, type_);
    }
}

async fn the_deletion_blocks_the_next_minor_update(site: &Site, version: &Value) {
    let deleting = "False ResourceDeletesInProgress: Cluster minor or major version upgrades are not \
                    allowed while resource deletions are in progress; resources=configmap \"shop/retired\"";
    assert_eq!(describe(version, "Upgradeable"), deleting);
    site.patch(
        "ConfigMap",
        "shop/retired",
        json!({"metadata": {"finalizers": null}}),
    )
    .await;
    site.reports("Upgradeable", "absent").await;
}

#[tokio::test]
async fn an_unhealthy_operator_holds_later_run_levels_across_a_restart() {
    let (site, registry) = tokio::join!(Site::new(), Registry::start());
    let (operators, (old, new)) = (site.operators(), releases());
    operators.report_all("1.0.0");
    let image = registry.push_release("release:1.1.0", new.path()).await;
    let operator = site.start(&old);
    site.completes("1.0.0").await;
    site.request_update(&image, true).await;
    site.reports("Progressing", "waiting on first").await;

    operators.set("first", Health::Unavailable);
    site.reports(
        "Failing",
        "True ClusterOperatorNotAvailable: Cluster operator first is not available",
    )
    .await;
    operators.degrade("first");
    operators.report("first", &[("operator", "1.1.0")]);
    let version = site
        .reports("Progressing", "waiting up to 40 minutes on first")
        .await;
    assert_eq!(describe(&version, "Failing"), "False : ");

    // The wait is recorded, and a restart goes on with its clock and with the accepted release.
    let id = "ClusterOperator.config.openshift.io first";
    let is_recorded = |v: &Value| v["metadata"]["annotations"].to_string().contains(id);
    site.wait_for("ClusterVersion", "version", "the wait's start", is_recorded)
        .await;
    stop(operator).await;
    site.backdate(&image, id, 40 * 60 - 2).await;
    let _operator = site.start(&old);
    site.reports(
        "Progressing",
        "wait has exceeded 40 minutes for these operators: first",
    )
    .await;
    site.reports(
        "Failing",
        "True ClusterOperatorDegraded: Cluster operator first is degraded",
    )
    .await;
    assert_eq!(
        [site.value("first").await, site.value("second").await],
        ["1.1.0", "1.0.0"]
    );

    operators.release("first");
    site.reports("Progressing", "waiting on second, third")
        .await;
    assert_eq!(
        [site.value("second").await, site.value("last").await],
        ["1.1.0", "1.0.0"]
    );

    // An operator that becomes unhealthy after its level was passed still holds back the levels to come.
    operators.degrade("first");
    site.reports(
        "Progressing",
        "waiting on second, third; waiting up to 40 minutes on first",
    )
    .await;
    operators.report_all("1.1.0");
    site.reports(
        "Progressing",
        "8 of 9 done (88% complete), waiting up to 40 minutes on first",
    )
    .await;
    assert_eq!(site.value("last").await, "1.0.0");
    operators.release("first");

    let version = site.completes("1.1.0").await;
    assert_eq!(version["metadata"]["annotations"], Value::Null);

    operators.degrade("second");
    site.reports("Progressing", "False ClusterOperatorDegraded: Error while reconciling 1.1.0: the cluster operator second is degraded").await;
}

/// The row of `oc get clusterversion`, less the age.
async fn row(site: &Site) -> String {
    let table = site.oc(&["get", "clusterversion"]).await;
    let mut words = Vec::from_iter(table.split_whitespace());
    let header = Vec::from_iter(words.drain(..6));
    assert_eq!(
        header,
        [
            "NAME",
            "VERSION",
            "AVAILABLE",
            "PROGRESSING",
            "SINCE",
            "STATUS"
        ]
    );
    words.remove(4);
    words.join(" ")
}

#[tokio::test]
async fn a_pull_outlasts_one_fault_in_each_read_of_its_settings() {
    let (site, registry) = tokio::join!(Site::new(), Registry::start());
    let (old, new) = (Release::new("1.0.0"), Release::new("1.1.0"));
    let image = registry.push_release("release:1.1.0", new.path()).await;
    let proxy = site.proxy(&site.kubeconfig()).await;
    let mut command = site.command(old.path(), &old.image);
    let _operator = Process::spawn(
        command
            .arg("--listen=")
            .env("KUBECONFIG", proxy.kubeconfig()),
    );
    site.completes("1.0.0").await;

    let versions = site.record("ClusterVersion", "version").await;
    let mut seen = HashSet::new();
    proxy.set_rule(
        move |call| match !call.is_write() && seen.insert(call.uri.clone()) {
            true => Action::status(503),
            false => Action::pass(),
        },
    );
    site.request_update(&image, true).await;
    site.completes("1.1.0").await;
    let accepted = versions.changes(|v| describe(v, "ReleaseAccepted")).await;
    assert!(
        !accepted.iter().any(|text| text.starts_with("False")),
        "{accepted:?}"
    );
}
