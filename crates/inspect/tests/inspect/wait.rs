//! What counts as settled.

use plimsoll_inspect::{source::Kind, wait::outstanding};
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
