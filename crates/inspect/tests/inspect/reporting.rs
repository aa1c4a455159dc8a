//! Whether a running operator keeps each status up to date.

use std::{fs, path::Path};

use jiff::Timestamp;
use plimsoll_inspect::{
    check::{Checker, Rule},
    source::{Dump, Kind, LeaseState, Scope, Snapshot},
    status::{Report, State},
    wait::outstanding,
};
use serde_json::{Value, json};

use crate::given::{Cluster, good_operator, text, time};

fn lease(id: &str, holder: &str, renewed: Timestamp) -> Value {
    let (namespace, name) = id.split_once('/').unwrap_or_default();
    json!({
        "apiVersion": "coordination.k8s.io/v1", "kind": "Lease", "metadata": {"namespace": namespace, "name": name},
        "spec": {"holderIdentity": holder, "renewTime": renewed, "leaseDurationSeconds": 137},
    })
}

fn naming(mut operator: Value, extension: bool, related: bool) -> Value {
    (operator["apiVersion"], operator["kind"]) =
        ("config.openshift.io/v1".into(), "ClusterOperator".into());
    if extension {
        operator["status"]["extension"] = json!({"plimsoll.dev/lease": "dns/dns"});
    }
    if related {
        let entry = json!({"group": "coordination.k8s.io", "resource": "leases", "namespace": "dns", "name": "dns"});
        operator["status"]["relatedObjects"][1] = entry;
    }
    operator
}

#[cfg(test)]
fn at(now: i64, operator: &Value, lease: &Value) -> Snapshot {
    let mut snapshot = Snapshot::new(time(now));
    snapshot.put(Kind::ClusterOperator, operator).unwrap();
    snapshot.put(Kind::Lease, lease).unwrap();
    snapshot
}

#[test]
fn the_three_commands_agree_on_each_state_of_a_lease() {
    use LeaseState::*;
    let ours = naming(good_operator(), true, true);
    let mut never_renewed = lease("dns/dns", "a", time(0));
    never_renewed["spec"]["renewTime"] = Value::Null;
    let unheld = lease("dns/dns", "", time(0));
    for (index, (operator, lease, now, state, is_healthy)) in [
        (&ours, lease("dns/dns", "a", time(0)), 136, Some(Held), true),
        (
            &ours,
            lease("dns/dns", "a", time(0)),
            137,
            Some(Expired),
            false,
        ),
        (
            &ours,
            lease("dns/dns", "a", time(9000)),
            0,
            Some(Held),
            true,
        ),
        (&ours, never_renewed, 0, Some(Expired), false),
        (&ours, unheld.clone(), 0, Some(Unheld), false),
        (
            &ours,
            lease("other/dns", "", time(0)),
            0,
            Some(Unknown),
            true,
        ),
        // Another program lists a Lease, or has taken over and left the extension as it was.
        (
            &naming(good_operator(), false, true),
            unheld.clone(),
            0,
            None,
            true,
        ),
        (
            &naming(good_operator(), true, false),
            unheld.clone(),
            0,
            None,
            true,
        ),
    ]
    .into_iter()
    .enumerate()
    {
        let snapshot = at(now, operator, &lease);
        let report = Report::new(&snapshot);
        let found = report.operators.items[0]
            .lease
            .as_ref()
            .map(|lease| lease.state);
        let mut checker = Checker::default();
        checker.list(&snapshot);
        let verdicts = [
            report.state == State::Healthy,
            outstanding(&snapshot, None, false).is_empty(),
            checker.finish(&snapshot, None).passed,
        ];
        assert_eq!((found, verdicts), (state, [is_healthy; 3]), "case {index}");
    }
}

#[test]
fn status_says_since_when_and_why() {
    let operator = naming(good_operator(), true, true);
    let snapshot = at(437, &operator, &lease("dns/dns", "a", time(0)));
    insta::assert_snapshot!("expired", text(&Report::new(&snapshot).page(false)));
}

#[test]
fn an_update_whose_operator_is_gone_is_not_updating() {
    let mut cluster = Cluster::updating();
    let long_ago = Timestamp::UNIX_EPOCH;
    (cluster.0).push(lease("openshift-cluster-version/version", "a", long_ago));
    // Another program's Lease of that name does not stand in for it.
    cluster
        .0
        .push(lease("stranger/version", "b", cluster.snapshot().now));
    let snapshot = cluster.snapshot();
    let verdict = Report::new(&snapshot).verdict;
    assert_eq!(
        verdict,
        "Unknown at 4.22.0: nobody is reporting on the release"
    );
    let finish = |mut checker: Checker| {
        checker.list(&snapshot);
        checker.finish(&snapshot, None)
    };
    let junit = finish(Checker::default()).junit();
    assert!(
        junit.contains(r#"<testsuite name="version" tests="1" failures="1">"#),
        "{junit}"
    );
    assert!(finish(Checker::new(["dns"])).passed);
    assert!(finish(Checker::default().skipping([Rule::Reporting])).passed);
}

#[test]
fn a_vacancy_that_outlasts_a_handover_is_a_warning() {
    let operator = naming(good_operator(), true, true);
    for (holder, taken_at, warned) in [
        ("", 320, false),
        ("", 321, true),
        ("dead", 205, false),
        ("dead", 206, true),
    ] {
        let mut checker = Checker::default();
        let vacant = at(200, &operator, &lease("dns/dns", holder, time(0)));
        checker.list(&vacant);
        checker.see_leases(&vacant);
        let taken = at(taken_at, &operator, &lease("dns/dns", "b", time(taken_at)));
        checker.see_leases(&taken);
        let report = checker.finish(&taken, Some(1));
        let rules = Vec::from_iter(report.findings.iter().map(|finding| finding.rule));
        let expected = Vec::from_iter(warned.then_some(Rule::ReportingGap));
        assert_eq!(
            (report.passed, rules),
            (true, expected),
            "{holder} {taken_at}"
        );
    }
}

#[test]
fn a_saved_lease_expires_by_the_newest_time_in_the_files() {
    let folder = tempfile::tempdir().unwrap();
    let write = |path: &str, object: Value| {
        let path = folder.path().join(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, object.to_string()).unwrap();
    };
    let read = |root: &str, now| {
        let dump = Dump::read(&folder.path().join(Path::new(root)), Scope::Release)?;
        dump.taken_at(now).snapshot()
    };
    let state = |root, now| Report::new(&read(root, now).unwrap()).state;
    let operator = naming(good_operator(), true, true);
    let node = lease("kube-node-lease/n", "n", time(600));
    write(
        "plain/all.json",
        json!([operator, lease("dns/dns", "a", time(100))]),
    );
    assert_eq!(state("plain", None), State::Healthy);
    assert_eq!(state("plain", Some(time(600))), State::Unknown);
    write("plain/node.json", node.clone());
    assert_eq!(state("plain", None), State::Unknown);
    assert!(read("plain/node.json", None).is_err());

    // The parts of a must-gather are saved minutes apart.
    let ours = "gather/namespaces/dns/coordination.k8s.io/leases/dns.yaml";
    write(
        "gather/cluster-scoped-resources/config.openshift.io/clusteroperators.yaml",
        operator,
    );
    write(
        "gather/namespaces/kube-node-lease/coordination.k8s.io/leases.yaml",
        node,
    );
    write(ours, lease("dns/dns", "a", time(100)));
    assert_eq!(state("gather", None), State::Healthy);
    assert_eq!(state("gather", Some(time(600))), State::Unknown);
    write(ours, lease("dns/dns", "", time(100)));
    assert_eq!(state("gather", None), State::Unknown);

    let mut garbled = lease("dns/dns", "a", time(100));
    garbled["spec"]["renewTime"] = "noon".into();
    write(ours, garbled);
    let error = read("gather", None).unwrap_err().to_string();
    assert!(
        error.contains("dns.yaml") && error.contains("spec.renewTime: "),
        "{error}"
    );
}
