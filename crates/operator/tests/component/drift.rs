//! Repairs, and silence when there is nothing to repair.

use plimsoll_sandbox::{Process, eventually};
use serde_json::json;

use crate::site::*;

#[tokio::test]
async fn edited_and_deleted_objects_are_put_back() {
    let site = Site::new().await;
    let _operator = site.install().await;
    let (before, history) = (site.settled("1.0").await, site.history().await);
    site.round_trip().await;
    site.cluster.delete("ConfigMap", &site.id("settings")).await;
    site.cluster
        .wait_for("ConfigMap", &site.id("settings"), "its return", |map| {
            map["data"]["greeting"] == "hello"
        })
        .await;
    assert_eq!(
        history.revisions().await.len(),
        1,
        "a repair that needs no rollout does not change the status"
    );

    site.cluster.delete("ClusterOperator", &site.name).await;
    assert_eq!(site.settled("1.0").await["status"], before["status"]);
    site.cluster
        .patch_status(
            "ClusterOperator",
            &site.name,
            json!({"versions": [{"name": "operator", "version": "9"}]}),
        )
        .await;
    assert_eq!(site.settled("1.0").await["status"], before["status"]);
    assert_eq!(site.events(2).await.len(), 2);
}

#[tokio::test]
async fn irrelevant_events_and_idleness_cost_only_renewals_and_reconnects() {
    let mut site = Site::new().await;
    let proxy = site.proxy().await;
    let operator = Process::spawn(site.command("1.0").arg("--leader-elect-retry-period=200ms"));
    site.settled("1.0").await;
    site.events(2).await;
    let (mut audit, logged) = (site.cluster.audit(&site.name).await, operator.logs());
    for round in 0..25 {
        let note = json!({"metadata": {"annotations": {"example.com/round": round.to_string()}}});
        site.cluster
            .patch("ConfigMap", &site.id("settings"), note.clone())
            .await;
        site.cluster
            .patch("Deployment", &site.id("web"), note.clone())
            .await;
        site.cluster
            .patch("ClusterOperator", &site.name, note)
            .await;
        let metadata = json!({"name": format!("other-{round}"), "namespace": site.name});
        site.cluster
            .create(&json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata}))
            .await;
    }
    proxy.take_calls();
    let (cut, mut watches, mut renewals) = (proxy.cut_watches(), 0, 0);
    eventually("reconnects and renewals", || {
        for call in proxy.take_calls() {
            watches += usize::from(call.verb == "watch");
            renewals += usize::from(call.resource == "leases");
        }
        std::future::ready((watches >= cut && renewals >= 3).then_some(()))
    })
    .await;
    assert_eq!(operator.logs(), logged);
    site.round_trip().await;
    operator.terminate().await;
    let work: Vec<_> = audit
        .take()
        .await
        .into_iter()
        .filter(|request| request.is_work())
        .map(|request| request.name)
        .collect();
    assert_eq!(work, ["settings"]);
}
