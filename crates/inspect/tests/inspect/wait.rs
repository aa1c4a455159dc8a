//! What counts as settled.

use plimsoll_inspect::{
    source::Kind,
    wait::{Goal, outstanding},
};
use serde_json::json;

use crate::given::Cluster;

fn left(cluster: &Cluster, version: Option<&str>, pools: bool) -> Vec<String> {
    outstanding(&cluster.snapshot(), version, pools)
        .iter()
        .map(ToString::to_string)
        .collect()
}

const NOTHING: [&str; 0] = [];

#[test]
fn nodes_count_only_when_asked_for() {
    let cluster = Cluster::control_plane_done();
    assert_eq!(left(&cluster, Some("4.22.0"), false), NOTHING);
    assert_eq!(
        left(&cluster, None, true),
        [
            "MachineConfigPool master: updating, 2 of 3 nodes updated",
            "MachineConfigPool worker: updating, 3 of 4 nodes updated",
            "MachineConfigPool gpu: pending, 0 of 1 nodes updated",
        ]
    );
    assert_eq!(left(&Cluster::at_rest(), None, true), NOTHING);
    let no_pools = Cluster::at_rest().without(&[Kind::MachineConfigPool]);
    assert_eq!(
        left(&no_pools, None, true),
        ["MachineConfigPool: the cluster has none"]
    );
}

#[test]
fn an_update_names_all_that_is_outstanding() {
    assert_eq!(
        left(&Cluster::updating(), None, false),
        [
            "ClusterVersion version: 4.22.0 is being applied (Working towards 4.22.0: 574 of 668 done (85% complete), waiting on machine-config)",
            "ClusterOperator ingress: 4.22.0, available, degraded (1 of 2 router pods cannot be scheduled)",
            "ClusterOperator machine-config: 4.21.6, available, progressing",
        ]
    );
}

#[test]
fn a_cluster_that_has_not_started_yet_is_not_settled() {
    let mut cluster = Cluster::at_rest();
    assert_eq!(
        left(&cluster, Some("4.23.0"), false),
        ["ClusterVersion version: its release is 4.22.0, not 4.23.0"]
    );
    cluster.get("version")["spec"]["desiredUpdate"] = json!({"version": "4.23.0"});
    assert_eq!(
        left(&cluster, None, false),
        ["ClusterVersion version: 4.23.0 is requested, and not accepted"]
    );
    assert_eq!(
        left(&Cluster(Vec::new()), None, false),
        ["ClusterOperator: the cluster has none"]
    );
}

#[test]
fn an_add_on_keeps_its_own_version_unless_there_is_no_release() {
    let mut cluster = Cluster::at_rest();
    cluster.get("dns")["status"]["versions"][0]["version"] = "1.0".into();
    assert_eq!(
        left(&cluster, None, false),
        ["ClusterOperator dns: 1.0, available"]
    );
    cluster.get("dns")["metadata"]["annotations"] = json!({});
    assert_eq!(left(&cluster, Some("4.22.0"), false), NOTHING);
    let plain = cluster.without(&[Kind::ClusterVersion]);
    assert_eq!(left(&plain, None, false), NOTHING);
    assert_eq!(
        left(&plain, Some("4.22.0"), false),
        ["ClusterOperator dns: 1.0, available"]
    );
}

fn goal(names: &[&str], version: Option<&str>) -> Goal {
    let mut goal = Goal::default();
    goal.names = names.iter().map(ToString::to_string).collect();
    goal.version = version.map(str::to_owned);
    goal
}

#[test]
fn files_with_no_operator_are_not_settled_but_a_cluster_that_has_none_is() {
    let mut snapshot = Cluster::at_rest()
        .without(&[Kind::ClusterOperator])
        .snapshot();
    assert_eq!(outstanding(&snapshot, None, false), []);
    snapshot.saved = true;
    let left = outstanding(&snapshot, None, false);
    assert_eq!(left[0].to_string(), "ClusterOperator: none was saved");
}

#[test]
fn named_operators_are_awaited_alone() {
    let mut cluster = Cluster::updating();
    cluster.get("etcd")["status"]["versions"] = "garbled".into();
    let left = |names, version| {
        let left = goal(names, version).outstanding(&cluster.snapshot());
        Vec::from_iter(left.iter().map(ToString::to_string))
    };
    assert_eq!(left(&["dns"], None), NOTHING);
    assert_eq!(left(&["dns"], Some("4.22.0")), NOTHING);
    assert_eq!(
        left(&["dns", "ingres", "shop"], Some("5")),
        [
            "ClusterOperator ingres: it does not exist yet (did you mean ingress?)",
            "ClusterOperator shop: it does not exist yet",
            "ClusterOperator dns: 4.22.0, available, not yet at 5",
        ]
    );
    assert!(left(&["etcd"], None)[0].starts_with("ClusterOperator etcd: it does not decode"));
}

#[test]
fn only_the_awaited_versions_degraded_fails_fast() {
    // The operator reports 4.22.0.
    for (version, degraded, progressing, fails) in [
        (None, "Unable to apply 2: boom", "", true),
        (Some("2"), "Unable to apply 2: boom", "", true),
        (
            Some("2"),
            "Unable to apply 2.1: boom",
            "Working towards 2",
            false,
        ),
        (
            Some("2"),
            "Failed to resync 4.22.0 because: 2 pods",
            "",
            false,
        ),
        (
            Some("4.22.0"),
            "Failed to resync 4.22.0 because: boom",
            "",
            true,
        ),
        (Some("4.22.0"), "Unable to apply 5: boom", "", false),
        (Some("4.22.0"), "Unable to apply manifests: boom", "", true),
        (Some("5.0"), "Boom", "", false),
        (Some("5.0"), "Boom", "Moving to 5.0.1.", false),
        (Some("5.0"), "Boom", "Moving to 5.0.", true),
        (Some("5.0"), "Release \"5.0\" is broken", "", true),
    ] {
        let mut cluster = Cluster::at_rest();
        cluster.set("dns", "Degraded", "True", degraded);
        if !progressing.is_empty() {
            cluster.set("dns", "Progressing", "True", progressing);
        }
        let count = |names| goal(names, version).failures(&cluster.snapshot()).len();
        let counts = [count(&["dns"]), count(&[]), count(&["ingress"])];
        let expected = [fails.into(), fails.into(), 0];
        assert_eq!(counts, expected, "{version:?} {degraded} {progressing}");
    }
}

#[test]
fn only_the_awaited_releases_failure_or_refusal_fails_fast() {
    let failing = ("Failing", "True", "Boom");
    let refused = (
        "ReleaseAccepted",
        "False",
        r#"Loading payload failed version="5" image="r:5" failure=no"#,
    );
    let invalid = ("Invalid", "True", "No such version");
    // The release is 4.22.0.
    for (index, (version, request, seen, (type_, status, message), fails)) in [
        (None, json!(null), true, failing, true),
        (Some("4.22.0"), json!(null), true, failing, true),
        (Some("5"), json!(null), true, failing, false),
        (None, json!({"image": "r:5"}), true, failing, false),
        (None, json!({"image": "r:5"}), true, refused, true),
        (Some("5"), json!({"image": "r:5"}), true, refused, true),
        (Some("5"), json!({"image": "r:5"}), false, refused, false),
        (Some("6"), json!({"image": "r:5"}), true, refused, false),
        (None, json!({"image": "r:6"}), true, refused, false),
        (Some("5"), json!({"version": "5"}), true, invalid, true),
        (Some("6"), json!({"version": "5"}), true, invalid, false),
    ]
    .into_iter()
    .enumerate()
    {
        let mut cluster = Cluster::at_rest();
        cluster.set("version", type_, status, message);
        let object = cluster.get("version");
        object["spec"]["desiredUpdate"] = request;
        object["metadata"]["generation"] = 8.into();
        object["status"]["observedGeneration"] = if seen { 8 } else { 7 }.into();
        let failures = goal(&[], version).failures(&cluster.snapshot());
        assert_eq!(failures.len(), usize::from(fails), "case {index}");
    }
}
