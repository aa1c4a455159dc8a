//! Pools that grow, lag, pause and fail.

use plimsoll_sandbox::{
    MCO_NAMESPACE, MachineConfigRelease as Release, Process, Rollout, condition, eventually,
};
use serde_json::{Value, json};

use crate::site::{Site, assert_smooth, extension, flag, flags, versions, versions_of};

const STATE: &str = "plimsoll.dev/state";

#[tokio::test]
async fn a_new_node_moves_no_condition_and_degraded_pools_are_all_named() {
    let (site, pools, _operator) = Site::installed().await;
    let history = site.record_status().await;
    for (pool, count) in [("master", 4), ("worker", 3)] {
        pools.hold(pool);
        site.kubelet.set_nodes(count + 2);
        site.kubelet.set_default(Rollout::ShortOfOne);
        pools.add_nodes(pool, 1).await;
        site.reports(pool, &format!("out of {count} nodes are updating"))
            .await;
        site.kubelet.set_default(Rollout::Complete);
        pools.release(pool);
        site.reports(pool, &format!("all {count} nodes")).await;
    }
    assert_eq!(history.changes(flags).await, ["True False False"]);
    assert_eq!(
        history
            .changes(|operator| condition(operator, "Upgradeable").clone())
            .await
            .len(),
        1
    );

    pools.add_pool("infra").await;
    pools.add_nodes("infra", 1).await;
    site.reports("infra", "all 1 nodes").await;
    pools.degrade("infra-0", "disk is full");
    pools.degrade("master-1", "unexpected on-disk state");
    site.reports("infra", "disk is full").await;
    let status = site.reports("master", "unexpected on-disk state").await;
    let upgradeable = condition(&status, "Upgradeable");
    assert_eq!(
        [&upgradeable["status"], &upgradeable["reason"]],
        ["False", "DegradedPool"]
    );
    assert_eq!(
        upgradeable["message"],
        "One or more machine config pools are degraded, please see `oc get mcp` for further details and resolve before upgrading: infra, master"
    );
    site.reports(
        "lastSyncError",
        r#"; pool infra is degraded: "Node infra-0 is reporting: \"disk is full\""; pool master is degraded: "Node master-1"#,
    )
    .await;

    pools.mend("master-1");
    site.delete("MachineConfigPool", "infra").await;
    pools.mend("infra-0");
    let clean = |operator: &Value| {
        flag(operator, "Upgradeable") == "True"
            && ["infra", "lastSyncError"]
                .iter()
                .all(|key| extension(operator, key).is_empty())
    };
    site.status_until("nothing stale is left", clean).await;
    assert_eq!(history.changes(flags).await, ["True False False"]);
}

#[tokio::test]
async fn an_update_waits_for_stale_paused_and_slow_masters_but_not_for_workers() {
    let (site, pools, operator) = Site::installed().await;
    let [one, two] = ["1", "2"].map(Release::new);
    let old = site.target("master").await;
    let history = site.record_status().await;

    pools.freeze(true);
    pools.hold("worker");
    let operator = site.replace(operator, &two).await;
    let status = site
        .reports(
            "lastSyncError",
            "pool master has not progressed to latest configuration",
        )
        .await;
    assert_eq!(
        extension(&status, "master"),
        format!("all 3 nodes are at latest configuration {old}")
    );
    assert_eq!(
        (flags(&status).as_str(), versions(&status)),
        ("True True False", versions_of(&one))
    );

    pools.pause("master", true).await;
    pools.freeze(false);
    site.reports("master", "pool is paused").await;
    let held = format!(
        "required pool master is paused, and holds back configuration {} from 3 of 3 nodes",
        site.target("master").await
    );
    site.reports("lastSyncError", &held).await;

    // The wait holds nothing else up: earlier tasks still repair what is theirs.
    pools.allow("master", 1);
    pools.pause("master", false).await;
    site.reports("master", "1 (ready 1) out of 3").await;
    let daemon = format!("{MCO_NAMESPACE}/machine-config-daemon");
    site.kubelet.hold("machine-config-daemon");
    site.delete("DaemonSet", &daemon).await;
    site.reports("lastSyncError", "machine-config-daemon").await;
    site.kubelet.release("machine-config-daemon");
    site.wait_for("DaemonSet", &daemon, "it is back", |daemon| {
        daemon["status"]["numberReady"] == 3
    })
    .await;
    site.patch(
        "ControllerConfig",
        "machine-config-controller",
        json!({"spec": {"releaseImage": "edited"}}),
    )
    .await;
    site.wait_for(
        "ControllerConfig",
        "machine-config-controller",
        "it is put back",
        |config| config["spec"]["releaseImage"] == "",
    )
    .await;
    site.reports("lastSyncError", "pool master has not progressed")
        .await;

    // A worker never comes back, and takes its daemon's pod with it. The operator's node reboots too.
    site.kubelet
        .set("machine-config-daemon", Rollout::ShortOfOne);
    site.wait_for("DaemonSet", &daemon, "a pod is missing", |daemon| {
        daemon["status"]["numberReady"] == 2
    })
    .await;
    let _operator = site.replace(operator, &two).await;
    pools.release("master");
    let status = site.at(&two).await;
    assert!(extension(&status, "worker").starts_with("0 (ready 0) out of 2 nodes are updating"));
    assert_smooth(&history, &[&one, &two]).await;
    site.assert_permissions_suffice().await;
}

#[tokio::test]
async fn the_wait_for_pools_ends_half_an_hour_after_a_node_last_finished() {
    let (site, pools, operator) = Site::installed().await;
    let two = Release::new("2");
    pools.hold("master");
    let operator = site.replace(operator, &two).await;
    site.reports("master", "0 (ready 0) out of 3").await;
    site.reports("lastSyncError", "pool master has not progressed")
        .await;

    let operator = idle_for(&site, operator, &two, 29).await;
    let clock =
        |operator: &Value| operator["status"]["extension"][STATE]["waits"]["RequiredPools"].clone();
    let before = clock(&site.get("ClusterOperator", "machine-config").await);
    let history = site.record_status().await;
    pools.degrade("worker-0", "seen by the new process");
    site.reports("lastSyncError", "seen by the new process")
        .await;
    assert_eq!(
        clock(&site.get("ClusterOperator", "machine-config").await)["since"],
        before["since"]
    );
    pools.mend("worker-0");
    pools.allow("master", 1);
    site.status_until("the clock starts again", |operator| {
        clock(operator)["since"].as_str() > before["since"].as_str()
    })
    .await;
    assert_eq!(history.changes(flags).await, ["True True False"]);

    let _operator = idle_for(&site, operator, &two, 31).await;
    let status = site.fails("RequiredPoolsFailed", ", retrying").await;
    let message = condition(&status, "Degraded")["message"].as_str().unwrap();
    let start = "Unable to apply 2: timed out waiting for the condition during syncRequiredMachineConfigPools: pool master has not";
    assert!(message.starts_with(start), "{message}");
    assert_eq!(flags(&status), "True True True");
    pools.release("master");
    site.at(&two).await;
}

/// Restarts the operator as if its wait for the pools had begun `minutes` ago.
async fn idle_for(site: &Site, operator: Process, release: &Release, minutes: i64) -> Process {
    let target = site.target("master").await;
    eventually("the wait is for the new configuration", || async {
        let status = site.get("ClusterOperator", "machine-config").await;
        status["status"]["extension"][STATE]["waits"]["RequiredPools"]["progress"]
            .as_str()?
            .contains(&target)
            .then_some(())
    })
    .await;
    operator.terminate().await;
    let since = jiff::Timestamp::now() - jiff::SignedDuration::from_mins(minutes);
    let since = since.strftime("%FT%TZ").to_string();
    site.patch_status(
        "ClusterOperator",
        "machine-config",
        json!({"extension": {STATE: {"waits": {"RequiredPools": {"since": since}}}}}),
    )
    .await;
    Process::spawn(&site.command(release))
}
