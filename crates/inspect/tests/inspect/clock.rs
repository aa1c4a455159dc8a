//! What "now" is for saved files, which need not have been saved together.
#![cfg(test)]

use jiff::{SignedDuration, Timestamp};
use plimsoll_inspect::{
    source::{Dump, Kind, Scope},
    status::{Report, State},
};
use serde_json::{Value, json};

use crate::given::{Cluster, text};

/// The newest timestamp of the example's ClusterVersion and ClusterOperators, plus some minutes.
fn after(minutes: i64) -> Timestamp {
    "2026-03-12T14:50:00Z".parse::<Timestamp>().unwrap() + SignedDuration::from_mins(minutes)
}

fn saved(objects: &[Value], now: Option<Timestamp>) -> Report {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, json!(objects).to_string()).unwrap();
    let dump = Dump::read(file.path(), Scope::Release).unwrap();
    Report::new(&dump.taken_at(now).snapshot().unwrap())
}

fn lease(namespace: &str, name: &str, renewed: Timestamp) -> Value {
    json!({
        "apiVersion": "coordination.k8s.io/v1", "kind": "Lease", "metadata": {"namespace": namespace, "name": name},
        "spec": {"holderIdentity": "a", "renewTime": renewed, "leaseDurationSeconds": 137},
    })
}

const MONTHS: i64 = 90 * 24 * 60;

#[test]
fn objects_from_much_later_are_named_and_do_not_set_now() {
    let expected = saved(&Cluster::updating().0, None);
    assert_eq!(expected.time_gap, None);
    for (name, kind) in [
        ("gpu", Kind::MachineConfigPool),
        ("rendered-gpu-new", Kind::MachineConfig),
        ("cluster", Kind::FeatureGate),
    ] {
        let mut cluster = Cluster::updating();
        cluster.get(name)["metadata"]["creationTimestamp"] = json!(after(MONTHS));
        let report = saved(&cluster.0, None);
        assert_eq!(
            (report.now, &report.verdict),
            (expected.now, &expected.verdict)
        );
        let page = text(&report.page(false));
        assert!(
            page.contains(&format!(
                "Warning    Some objects ({kind}s) are 89d23h newer"
            )),
            "{page}"
        );
        assert!(page.contains("2026-06-10T14:50:00Z."), "{page}");
        assert_eq!(saved(&cluster.0, Some(after(MONTHS))).time_gap, None);
    }
}

#[test]
fn an_unrelated_object_sets_now_only_if_it_is_close() {
    for (minutes, now) in [(30, after(30)), (MONTHS, after(4))] {
        let mut objects = Cluster::updating().0;
        objects.push(json!({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "a", "creationTimestamp": after(minutes)}}));
        let report = saved(&objects, None);
        assert_eq!((report.now, report.time_gap), (now, None));
    }
}

#[test]
fn nodes_from_much_earlier_are_named() {
    let mut objects = Cluster::updating().0;
    for node in objects.iter_mut().filter(|object| object["kind"] == "Node") {
        node["metadata"]["creationTimestamp"] = json!(after(-MONTHS));
        node["status"]["conditions"] =
            json!([{"type": "Ready", "status": "True", "lastHeartbeatTime": after(-MONTHS)}]);
    }
    let gap = saved(&objects, None).time_gap.unwrap().to_string();
    assert!(gap.contains("(Nodes)") && gap.contains("older"), "{gap}");
}

#[test]
fn a_node_that_failed_long_after_the_last_status_is_still_reported() {
    let mut cluster = Cluster::at_rest();
    cluster.get("worker-2")["status"]["conditions"] = json!([
        {"type": "Ready", "status": "False", "lastTransitionTime": after(MONTHS), "lastHeartbeatTime": after(MONTHS + 20)},
    ]);
    let page = text(&saved(&cluster.0, None).page(false));
    assert!(
        page.contains("pool worker has 1 unhealthy node for 20m"),
        "{page}"
    );
}

#[test]
fn the_releases_lease_dates_a_quiet_cluster_and_other_leases_show_that_it_expired() {
    for (renewed, state, has_gap) in [(MONTHS, State::Healthy, false), (4, State::Unknown, true)] {
        let mut objects = Cluster::at_rest().without(&[Kind::Node]).0;
        objects.push(lease("kube-node-lease", "worker-2", after(MONTHS)));
        objects.push(lease(
            "openshift-cluster-version",
            "version",
            after(renewed),
        ));
        let report = saved(&objects, None);
        assert_eq!(
            (report.now, report.state, report.time_gap.is_some()),
            (after(renewed), state, has_gap)
        );
    }
}
