//! During an update: which operators count, what is awaited, and how long is left.
#![cfg(test)]

use plimsoll_inspect::{
    source::Kind,
    status::{Estimate, Report, Stage, State},
    wait::outstanding,
};
use serde_json::{Value, json};

use crate::given::{Cluster, text};

fn report(cluster: &Cluster) -> Report {
    Report::new(&cluster.snapshot())
}

fn awaited(cluster: &Cluster) -> Vec<String> {
    let waits = report(cluster).waiting_for.into_iter();
    waits
        .filter(|wait| wait.kind == "ClusterOperator")
        .map(|wait| wait.name)
        .collect()
}

fn history(cluster: &mut Cluster) -> &mut Vec<Value> {
    cluster.get("version")["status"]["history"]
        .as_array_mut()
        .unwrap()
}

#[test]
fn an_operator_without_the_annotation_counts_unless_it_has_a_version_of_its_own() {
    let owner = json!([{"apiVersion": "config.openshift.io/v1", "kind": "ClusterVersion", "name": "version", "uid": "a"}]);
    for (name, version, owners, stage) in [
        ("etcd", "4.22.0", json!([]), Some(Stage::Updated)),
        ("etcd", "4.21.6", json!([]), Some(Stage::Waiting)),
        ("etcd", "4.21.2", json!([]), None),
        ("etcd", "1.0", json!([]), None),
        ("etcd", "1.0", owner, Some(Stage::Waiting)),
        // The release says that it waits for this one.
        ("machine-config", "1.0", json!([]), Some(Stage::Updating)),
    ] {
        let mut cluster = Cluster::updating();
        let operator = cluster.get(name);
        operator["metadata"] = json!({"name": name, "ownerReferences": owners});
        operator["status"]["versions"][0]["version"] = version.into();
        let items = report(&cluster).operators.items;
        let item = items.iter().find(|item| item.name == name).unwrap();
        assert_eq!(item.stage, stage, "{name} {version}");
    }
}

#[test]
fn an_operator_that_progresses_for_its_own_reasons_is_not_awaited() {
    for (message, expected) in [
        ("Have 46 pods, want 47", &["machine-config"][..]),
        ("Moving to 4.22.0", &["dns", "machine-config"]),
    ] {
        let mut cluster = Cluster::updating();
        cluster.get("dns")["status"]["versions"][0]["version"] = "4.21.6".into();
        cluster.set("dns", "Progressing", "True", message);
        assert_eq!(awaited(&cluster), expected);
        let page = text(&report(&cluster).page(false));
        assert_eq!(
            page.contains("Progressing, but not awaited: dns"),
            expected.len() == 1,
            "{page}"
        );
    }
}

#[test]
fn no_operator_is_awaited_while_only_nodes_are_left_to_update() {
    let mut cluster = Cluster::control_plane_done();
    cluster.set("dns", "Progressing", "True", "Have 46 pods, want 47");
    assert_eq!(awaited(&cluster), [""; 0]);
    assert!(text(&report(&cluster).page(false)).contains("not awaited: dns"));
}

#[test]
fn an_operator_that_has_finished_is_not_awaited_though_the_release_still_names_it() {
    let mut cluster = Cluster::updating().without(&[Kind::MachineConfigPool]);
    let message =
        "Working towards 4.22.0: 5 of 9 done (55% complete), waiting on dns, machine-config";
    cluster.set("version", "Progressing", "True", message);
    assert_eq!(awaited(&cluster), ["machine-config"]);
    assert!(!text(&report(&cluster).page(false)).contains("dns"));
}

/// Every operator has 4.22.0, and the cluster moves to another image of it.
fn changing_image() -> Cluster {
    let mut cluster = Cluster::updating();
    history(&mut cluster)[1]["version"] = "4.22.0".into();
    cluster.get("machine-config")["status"]["versions"][0]["version"] = "4.22.0".into();
    cluster.set(
        "kube-apiserver",
        "Progressing",
        "True",
        "3 nodes are at revision 7",
    );
    cluster
}

#[test]
fn an_update_to_multi_architecture_is_named_and_waits_only_for_what_the_release_names() {
    let marks: [fn(&mut Cluster); 3] = [
        |c| {
            c.get("version")["spec"]["desiredUpdate"] =
                json!({"version": "4.22.0", "architecture": "Multi"})
        },
        |c| c.get("version")["status"]["desired"]["architecture"] = "Multi".into(),
        |c| {
            c.set(
                "version",
                "ReleaseAccepted",
                "True",
                r#"Payload loaded architecture="Multi""#,
            )
        },
    ];
    for mark in marks {
        let mut cluster = changing_image();
        mark(&mut cluster);
        let report = report(&cluster);
        let verdict = "Updating to 4.22.0 (multi-architecture): 85% applied, waiting on machine-config, 2 problems";
        assert_eq!(report.verdict, verdict);
        assert_eq!(report.operators.updating, 1);
        assert_eq!(report.release.unwrap().estimate, None);
    }
    let page = text(&report(&changing_image()).page(false));
    assert!(
        page.contains("another image of the same version") && !page.contains("multi"),
        "{page}"
    );
}

#[test]
fn a_node_with_the_single_architecture_image_is_not_updated() {
    let mut cluster = changing_image();
    cluster.get("version")["status"]["desired"]["architecture"] = "Multi".into();
    for (created, updated) in [("2026-03-12T14:40:00Z", 3), ("2026-03-01T00:00:00Z", 0)] {
        cluster.get("rendered-worker-new")["metadata"]["creationTimestamp"] = created.into();
        assert_eq!(report(&cluster).pools[1].updated, updated);
    }
}

#[test]
fn a_request_for_multi_architecture_is_outstanding_until_it_is_accepted() {
    for (architecture, state) in [("amd64", State::Progressing), ("Multi", State::Healthy)] {
        let mut cluster = Cluster::at_rest();
        cluster.get("version")["spec"]["desiredUpdate"] =
            json!({"version": "4.22.0", "architecture": "Multi"});
        let message = format!("Payload loaded architecture={architecture:?}");
        cluster.set("version", "ReleaseAccepted", "True", &message);
        assert_eq!(report(&cluster).state, state);
        assert_eq!(
            outstanding(&cluster.snapshot(), None, false).is_empty(),
            state == State::Healthy
        );
    }
}

/// `earlier` has each entry's version and minutes, newest first; no minutes means unfinished.
fn estimate(earlier: &[(&str, Option<u8>)]) -> (Option<Estimate>, String) {
    let mut cluster = Cluster::updating();
    history(&mut cluster).truncate(1);
    history(&mut cluster).extend(earlier.iter().map(|(version, minutes)| json!({
        "version": version, "state": minutes.map_or("Partial", |_| "Completed"),
        "startedTime": "2026-01-01T00:00:00Z", "completionTime": format!("2026-01-01T00:{:02}:00Z", minutes.unwrap_or(1)),
    })));
    let report = report(&cluster);
    let page = text(&report.page(false));
    (report.release.unwrap().estimate, page)
}

#[test]
fn there_is_no_estimate_without_a_comparable_update() {
    for earlier in [
        &[("1", Some(30))][..],
        &[("2", None), ("1", Some(30))],
        &[("2", Some(30)), ("1", None)],
        &[("1", Some(30)), ("1", Some(30))],
    ] {
        let (estimate, page) = estimate(earlier);
        assert_eq!(estimate, None, "{earlier:?}");
        assert!(
            page.contains("52m elapsed\n")
                && !page.contains("expected")
                && !page.contains("typically"),
            "{page}"
        );
    }
}

#[test]
fn one_unusual_update_does_not_decide_the_estimate() {
    let (estimate, page) = estimate(&[
        ("4", Some(2)),
        ("3", Some(55)),
        ("2", Some(50)),
        ("1", Some(9)),
    ]);
    assert_eq!(
        estimate.map(|e| (e.expected_seconds, e.samples)),
        Some((3000, 3))
    );
    assert!(
        page.contains("about 7m left (the median of the last 3 updates is 50m)"),
        "{page}"
    );
}

#[test]
fn the_cause_at_the_end_of_a_long_message_is_shown() {
    for filler in ["cannot sync: ", "another line\n"] {
        let message = format!("Failed: {}i/o-timeout", filler.repeat(100));
        let mut cluster = Cluster::updating();
        cluster.set("ingress", "Degraded", "True", &message);
        cluster.set("version", "Failing", "True", &message);
        let report = report(&cluster);
        assert!(
            report.verdict.ends_with("i/o-timeout"),
            "{}",
            report.verdict
        );
        let page = text(&report.page(false));
        assert_eq!(page.matches("i/o-timeout").count(), 2, "{page}");
        assert!(
            page.contains("--details shows") && page.len() < 4000,
            "{page}"
        );
        let left = outstanding(&cluster.snapshot(), None, false);
        let ingress = left.iter().find(|item| item.name == "ingress").unwrap();
        assert!(ingress.message.ends_with("i/o-timeout)"), "{ingress}");
    }
}
