//! Who may lead: a deleted Lease, and a container that is started again.

use plimsoll_sandbox::{Action, Process};
use serde_json::Value;

use crate::site::*;

#[tokio::test]
async fn a_lease_that_is_deleted_while_two_versions_run_never_gives_two_writers() {
    let mut site = Site::new().await;
    let (direct, proxy) = (site.kubeconfig.clone(), site.proxy().await);
    // No renewal falls due within the test, so only the watch can tell the leader.
    let leader = Process::spawn(site.command("1.0").arg("--leader-elect-retry-period=106s"));
    site.settled("1.0").await;
    let (id, history) = (site.id(&site.name), site.history().await);
    let holder = |lease: &Value| lease["spec"]["holderIdentity"].clone();
    let first = holder(&site.cluster.get("Lease", &id).await);
    site.kubeconfig = direct;

    // A standby that has seen the holder leaves the Lease to it, and the leader puts it back.
    let standby = site.start("2.0");
    standby.wait_for_log("waiting for the lease").await;
    site.cluster.delete("Lease", &id).await;
    let back = |lease: &Value| holder(lease) == first;
    site.cluster
        .wait_for("Lease", &id, "its return", back)
        .await;
    site.round_trip().await;
    standby.terminate().await;
    assert!(!standby.logs().contains("acquired the lease"));

    // One that starts while there is no Lease takes it, and the leader stops.
    proxy.set_rule(|call| match call.resource == "leases" && call.is_write() {
        true => Action::status(503),
        false => Action::pass(),
    });
    site.cluster.delete("Lease", &id).await;
    let _successor = site.start("2.0");
    assert_eq!(leader.wait().await.code(), Some(1));
    assert!(leader.logs().contains(" holds it"));
    site.settled("2.0").await;
    let reported = |now: &Value| version(now, "operator").to_owned();
    assert_eq!(history.changes(reported).await, ["1.0", "2.0"]);
    let progressing = |now: &Value| is(now, "Progressing");
    assert!(history.changes(progressing).await.len() <= 3);
}

#[tokio::test]
async fn the_same_pod_takes_its_dead_predecessors_lease_and_the_same_host_does_not() {
    let site = Site::new().await;
    let start = |version, pod| Process::spawn(site.command(version).env("POD_UID", pod));
    let killed = start("1.0", "pod-a");
    site.settled("1.0").await;
    killed.kill().await;
    for pod in ["pod-b", ""] {
        let neighbour = start("3.0", pod);
        neighbour.wait_for_log("waiting for the lease").await;
        neighbour.terminate().await;
    }
    // The Lease would last for twice as long as this wait.
    let again = start("2.0", "pod-a");
    site.settled("2.0").await;
    assert!(!again.logs().contains("waiting for the lease"));
}

#[tokio::test]
async fn the_status_names_the_lease_only_under_leader_election() {
    let site = Site::new().await;
    let leases = |operator: &Value| {
        let related = operator["status"]["relatedObjects"].as_array().unwrap();
        related.iter().filter(|o| o["resource"] == "leases").count()
    };
    site.install().await.terminate().await;
    let elected = site.settled("1.0").await;
    assert_eq!(elected["status"]["extension"][LEASE], site.id(&site.name));
    assert_eq!(leases(&elected), 1);

    // It is dropped with the first status, though that pass does not finish.
    site.release("web:2");
    site.kubelet.hold("web");
    let _alone = Process::spawn(site.command("2.0").arg("--leader-elect=false"));
    let alone = site.until("the update", |now| is(now, "Progressing")).await;
    assert_eq!(alone["status"]["extension"][LEASE], Value::Null);
    assert_eq!(leases(&alone), 0);
}
