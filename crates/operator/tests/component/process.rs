//! Signals, the lease and a bad connection.

use plimsoll_sandbox::{Action, Process, eventually};
use serde_json::{Value, json};

use crate::site::*;

async fn lease(site: &Site) -> Value {
    site.cluster.get("Lease", &site.id(&site.name)).await["spec"].take()
}

#[tokio::test]
async fn sigterm_in_mid_pass_writes_the_status_releases_the_lease_and_reports_nothing_done() {
    let mut site = Site::new().await;
    let proxy = site.proxy().await;
    let (stuck, mut reached) = tokio::sync::mpsc::unbounded_channel();
    proxy.set_rule(move |call| match call.resource.as_str() {
        "clusteroperators" if call.subresource == "status" => Action::status(503),
        "deployments" if call.is_write() => stuck
            .send(())
            .map_or_else(|_| Action::pass(), |()| Action::hang()),
        _ => Action::pass(),
    });
    let operator = site.start("1.0");
    reached.recv().await;
    let held = lease(&site).await;
    assert_eq!(held["leaseDurationSeconds"], 137);
    assert_eq!(
        held["holderIdentity"]
            .as_str()
            .unwrap()
            .rsplit_once('_')
            .unwrap()
            .1
            .len(),
        36
    );

    proxy.clear_rule();
    assert_eq!(operator.terminate().await.code(), Some(0));
    let last = site.cluster.get("ClusterOperator", &site.name).await;
    assert_eq!(
        reads(&last, "Progressing"),
        "True/: Cluster is bootstrapping 1.0"
    );
    assert_eq!(
        (is(&last, "Available"), &last["status"]["versions"]),
        (false, &Value::Null)
    );
    assert_eq!(lease(&site).await["holderIdentity"], "");
}

#[tokio::test]
async fn a_standby_writes_nothing_until_the_leader_lets_go() {
    let site = Site::new().await;
    let leader = site.install().await;
    let standby = Process::spawn(
        site.command("2.0").env(
            "KUBECONFIG",
            site.cluster
                .kubeconfig_for(&site.id("standby").replace('/', "-")),
        ),
    );
    standby.wait_for_log("waiting for the lease").await;
    site.round_trip().await;
    assert!(
        !site
            .cluster
            .requests(&site.id("standby").replace('/', "-"))
            .await
            .iter()
            .any(|request| request.is_write())
    );
    leader.terminate().await;
    site.settled("2.0").await;
    assert_eq!(lease(&site).await["leaseTransitions"], 1);
}

#[tokio::test]
async fn a_go_operators_lease_is_respected_until_it_expires_and_a_stolen_one_ends_the_process() {
    let site = Site::new().await;
    let theirs = json!({"holderIdentity": "go_1", "leaseDurationSeconds": 2, "renewTime": "2020-01-01T00:00:00.000000Z", "leaseTransitions": 4});
    let metadata = json!({"name": site.name, "namespace": site.name});
    site.cluster.create(&json!({"apiVersion": "coordination.k8s.io/v1", "kind": "Lease", "metadata": metadata, "spec": theirs})).await;
    let started = jiff::Timestamp::now();
    let operator = Process::spawn(site.command("1.0").arg("--leader-elect-retry-period=200ms"));
    site.settled("1.0").await;
    // Its old renewal time counts for nothing: that clock is not ours.
    let ours = lease(&site).await;
    let acquired: jiff::Timestamp = ours["acquireTime"].as_str().unwrap().parse().unwrap();
    assert!(
        acquired >= started + jiff::SignedDuration::from_secs(2),
        "{ours}"
    );
    assert_eq!(ours["leaseTransitions"], 5);

    site.cluster
        .patch("Lease", &site.id(&site.name), json!({"spec": theirs}))
        .await;
    assert_eq!(operator.wait().await.code(), Some(1));
    assert!(operator.logs().contains("go_1 holds it"));
}

#[tokio::test]
async fn the_leader_outlasts_an_absent_api_server() {
    let mut site = Site::new().await;
    let proxy = site.proxy().await;
    let _operator = Process::spawn(site.command("1.0").arg("--leader-elect-retry-period=100ms"));
    site.settled("1.0").await;
    let (before, history) = (lease(&site).await, site.history().await);
    proxy.set_rule(|_| Action::reset());
    proxy.expire_watches();
    proxy.take_calls();
    site.cluster.delete("ConfigMap", &site.id("settings")).await;
    let mut refused = 0;
    eventually("many failed renewals", || {
        refused += proxy
            .take_calls()
            .iter()
            .filter(|call| call.resource == "leases")
            .count();
        std::future::ready((refused >= 10).then_some(()))
    })
    .await;
    proxy.clear_rule();
    site.cluster
        .wait_for(
            "ConfigMap",
            &site.id("settings"),
            "its return",
            Value::is_object,
        )
        .await;
    let renewed = |now: &Value| now["spec"]["renewTime"] != before["renewTime"];
    let after = site
        .cluster
        .wait_for("Lease", &site.id(&site.name), "a renewal", renewed)
        .await;
    assert_eq!(after["spec"]["holderIdentity"], before["holderIdentity"]);
    assert_eq!(history.changes(|now| is(now, "Degraded")).await, [false]);
}

#[tokio::test]
async fn a_hung_connection_is_timed_out_and_a_broken_api_group_holds_up_no_other() {
    let mut site = Site::new().await;
    let proxy = site.proxy().await;
    let mut hung = false;
    proxy.set_rule(move |call| match call.group.as_str() {
        "policy" => Action::status(503),
        "" if call.uri.contains("/configmaps/settings")
            && call.is_write()
            && !std::mem::replace(&mut hung, true) =>
        {
            Action::hang()
        }
        _ => Action::pass(),
    });
    let budget = "{apiVersion: policy/v1, kind: PodDisruptionBudget, metadata: {name: web}}";
    site.write(
        "config.yaml",
        &format!("{budget}\n---\n{}", config_map("greeting", "hello")),
    );
    let operator = Process::spawn(site.command("1.0").arg("--request-timeout=3s"));
    site.cluster
        .wait_for(
            "ConfigMap",
            &site.id("settings"),
            "the retry",
            Value::is_object,
        )
        .await;
    operator.wait_for_log("did not answer within 3s").await;
    operator.wait_for_log("cannot discover policy/v1").await;
    proxy.clear_rule();
    site.settled("1.0").await;
}

#[tokio::test]
async fn nothing_is_decided_from_a_cache_that_has_not_synced() {
    let mut site = Site::new().await;
    site.install().await.terminate().await;
    let (proxy, history) = (site.proxy().await, site.history().await);
    let mut lists = 0;
    proxy.set_rule(move |call| {
        lists += usize::from(call.resource == "clusteroperators");
        if call.resource == "clusteroperators" && lists <= 4 {
            Action::status(500)
        } else {
            Action::pass()
        }
    });
    let operator = site.start("1.0");
    site.round_trip().await;
    site.round_trip().await;
    operator.terminate().await;
    assert_eq!(history.revisions().await.len(), 1);
    assert!(!operator.logs().contains("bootstrapping"));
}
