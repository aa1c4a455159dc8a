//! The verdict, and the page, for each state of a cluster.

use insta::assert_snapshot;
use plimsoll_inspect::{
    source::Kind,
    status::{PoolState, Report, State},
    term::{Terminal, json},
};
use serde_json::json;

use crate::given::{Cluster, example_dir, plain_kubernetes, read, text};

fn report(cluster: &Cluster) -> Report {
    Report::new(&cluster.snapshot())
}

#[test]
fn an_update_in_each_form() {
    let report = Report::new(&read(&example_dir()));
    assert_snapshot!("updating", text(&report.page(false)));
    assert_snapshot!("updating_details", text(&report.page(true)));
    assert_snapshot!(
        "updating_narrow",
        Terminal::plain().with_width(48).draw(&report.page(false))
    );
    assert_snapshot!("updating_json", json(&report, true).unwrap());
}

#[test]
fn a_healthy_cluster_takes_a_few_lines() {
    assert_snapshot!("healthy", text(&report(&Cluster::at_rest()).page(false)));
}

#[test]
fn a_request_that_waits_for_its_window_is_named_and_is_no_rollout() {
    let mut cluster = Cluster::at_rest();
    cluster.get("version")["spec"]["desiredUpdate"] = json!({"version": "4.22.1", "image": "a"});
    cluster.set(
        "version",
        "ReleaseAccepted",
        "Unknown",
        "It starts at 02:00",
    );
    assert_eq!(report(&cluster).state, State::Progressing);

    let conditions = cluster.get("version")["status"]["conditions"].as_array_mut();
    conditions.unwrap().last_mut().unwrap()["reason"] = "WaitingForMaintenanceWindow".into();
    let page = text(&report(&cluster).page(false));
    let verdict = "Healthy at 4.22.0: the update to 4.22.1 waits for the maintenance window";
    assert!(
        page.starts_with(verdict) && page.contains("It starts at 02:00"),
        "{page}"
    );
}

#[test]
fn nodes_that_fail_alike_are_listed_together() {
    let mut cluster = Cluster::control_plane_done();
    for node in ["worker-2", "worker-3"] {
        cluster.annotate(node, "currentConfig", "rendered-worker-old");
        cluster.annotate(node, "desiredDrain", "drain-rendered-worker-new");
        cluster.annotate(node, "state", "Degraded");
        cluster.annotate(
            node,
            "reason",
            &format!("cannot drain {node}: a pod may not be evicted"),
        );
    }
    assert_snapshot!("drain_blocked", text(&report(&cluster).page(false)));
}

#[test]
fn plain_kubernetes_has_only_operators() {
    let mut snapshot = plain_kubernetes().snapshot();
    assert_snapshot!("only_operators", text(&Report::new(&snapshot).page(true)));
    for saved in [false, true] {
        snapshot.saved = saved;
        assert_eq!(Report::new(&snapshot).missing, []);
    }
}

#[test]
fn a_release_on_plain_kubernetes_gets_no_openshift_advice() {
    let mut cluster = plain_kubernetes();
    cluster
        .0
        .retain(|object| object["metadata"]["name"] != "kube-apiserver");
    cluster.0.push(Cluster::at_rest().get("version").take());
    let page = text(&report(&cluster).page(true));
    assert!(
        page.contains("See: kubectl describe clusteroperator ingress"),
        "{page}"
    );
    assert!(
        !page.contains("Missing") && !page.contains("runbooks"),
        "{page}"
    );
}

#[test]
fn pools_that_were_not_saved_from_openshift_are_missing() {
    let mut snapshot = Cluster::at_rest()
        .without(&[Kind::MachineConfigPool])
        .snapshot();
    snapshot.saved = true;
    let page = text(&Report::new(&snapshot).page(false));
    assert!(
        page.contains("Missing  MachineConfigPool: none was saved"),
        "{page}"
    );
}

/// A state to start from, a change to it, and the verdict.
type Case = (fn() -> Cluster, fn(&mut Cluster), State, &'static str);

fn assert_verdicts(cases: &[Case]) {
    for (start, change, state, verdict) in cases {
        let mut cluster = start();
        change(&mut cluster);
        let report = report(&cluster);
        assert_eq!((report.state, report.verdict.as_str()), (*state, *verdict));
    }
}

#[test]
fn the_verdict_during_an_update() {
    assert_verdicts(&[
        (
            Cluster::control_plane_done,
            |_| {},
            State::UpdatingNodes,
            "Updating to 4.22.0: the control plane is done, 3 nodes to go",
        ),
        (
            Cluster::control_plane_done,
            |c| c.get("gpu")["spec"]["paused"] = true.into(),
            State::Stalled,
            "Update to 4.22.0 is stalled with 3 nodes to go: pool gpu is paused",
        ),
        (
            Cluster::updating,
            |c| {
                c.set(
                    "version",
                    "Failing",
                    "True",
                    "Cluster operator etcd is degraded",
                )
            },
            State::Stalled,
            "Update to 4.22.0 is stalled: Cluster operator etcd is degraded",
        ),
        (
            Cluster::updating,
            |c| {
                c.get("version")["status"]["history"][0]["startedTime"] =
                    "2026-03-12T12:00:00Z".into()
            },
            State::Updating,
            "Updating to 4.22.0: 85% applied, waiting on machine-config, slower than expected, 2 problems",
        ),
        (
            Cluster::updating,
            |c| {
                c.get("version")["status"]["history"]
                    .as_array_mut()
                    .unwrap()
                    .truncate(1)
            },
            State::Installing,
            "Installing 4.22.0: 85% applied, waiting on machine-config, 2 problems",
        ),
    ]);
}

#[test]
fn the_verdict_between_updates() {
    assert_verdicts(&[
        (
            Cluster::at_rest,
            |c| c.get("dns")["status"] = json!({}),
            State::Progressing,
            "Progressing at 4.22.0: waiting on dns",
        ),
        (
            Cluster::at_rest,
            |c| c.set("dns", "Available", "False", "No pods"),
            State::Degraded,
            "Degraded at 4.22.0: operator dns is unavailable",
        ),
        (
            Cluster::at_rest,
            |c| c.set("dns", "Progressing", "True", "New config"),
            State::Progressing,
            "Progressing at 4.22.0: waiting on dns",
        ),
        (
            Cluster::at_rest,
            |c| c.get("version")["spec"]["desiredUpdate"] = json!({"version": "4.23.0"}),
            State::Progressing,
            "Progressing at 4.22.0: waiting on release 4.23.0",
        ),
        (
            Cluster::at_rest,
            |c| {
                c.get("version")["spec"]["desiredUpdate"] = json!({"version": "4.23.0"});
                c.set(
                    "version",
                    "ReleaseAccepted",
                    "False",
                    "Preconditions failed",
                );
            },
            State::Degraded,
            "Degraded at 4.22.0: the update to 4.23.0 is refused",
        ),
        (
            Cluster::at_rest,
            |c| c.get("worker")["spec"]["configuration"]["name"] = "rendered-worker-tuned".into(),
            State::Progressing,
            "Progressing at 4.22.0: waiting on pool worker",
        ),
        (
            Cluster::at_rest,
            |c| c.get("gpu")["spec"]["paused"] = true.into(),
            State::Healthy,
            "Healthy at 4.22.0: nothing is updating",
        ),
    ]);
}

#[test]
fn the_verdict_when_too_little_can_be_read() {
    assert_verdicts(&[
        (
            Cluster::at_rest,
            |c| c.get("dns")["status"]["conditions"] = 7.into(),
            State::Unknown,
            "Unknown at 4.22.0: cannot read clusteroperators",
        ),
        (
            Cluster::at_rest,
            |c| c.0.clear(),
            State::Unknown,
            "Unknown: no ClusterOperator reports",
        ),
    ]);
}

#[test]
fn lagging_workers_are_noticed_with_whatever_is_left_to_read() {
    for gone in [
        &[Kind::Node][..],
        &[Kind::MachineConfig],
        &[Kind::Node, Kind::MachineConfig],
    ] {
        let report = report(&Cluster::control_plane_done().without(gone));
        assert_eq!(
            report.verdict, "Updating to 4.22.0: the control plane is done, 3 nodes to go",
            "{gone:?}"
        );
        assert_eq!(report.missing.len(), gone.len());
        assert_eq!(
            self::report(&Cluster::at_rest().without(gone)).state,
            State::Healthy
        );
    }
}

#[test]
fn pools_that_still_say_updated_from_the_old_release_are_not() {
    for gone in [
        &[][..],
        &[Kind::Node],
        &[Kind::MachineConfig],
        &[Kind::Node, Kind::MachineConfig],
    ] {
        let mut cluster = Cluster::at_rest();
        let status = &mut cluster.get("version")["status"];
        status["desired"]["version"] = "4.22.1".into();
        let entry =
            json!({"state": "Partial", "version": "4.22.1", "startedTime": "2026-03-12T14:53:00Z"});
        status["history"].as_array_mut().unwrap().insert(0, entry);
        let pools = report(&cluster.without(gone)).pools;
        let states: Vec<_> = pools
            .iter()
            .map(|pool| (pool.state, pool.updated))
            .collect();
        assert_eq!(states, [(PoolState::Pending, 0); 3], "{gone:?}");
    }
}

#[test]
fn each_wording_of_a_wait_names_its_operators() {
    for message in [
        "Working towards 4.22.0: 5 of 9 done (55% complete), waiting on dns, machine-config",
        "Working towards 4.22.0: 5 of 9 done (55% complete), waiting up to 40 minutes on dns, machine-config",
        "Working towards 4.22.0: waiting on dns over 30 minutes and machine-config over 90 minutes which is longer than expected",
        "Unable to apply 4.22.0: wait has exceeded 40 minutes for these operators: dns, machine-config",
    ] {
        let mut cluster = Cluster::updating().without(&[Kind::MachineConfigPool]);
        cluster.set("version", "Progressing", "True", message);
        cluster.set("dns", "Degraded", "True", "No pods");
        let names: Vec<_> = report(&cluster)
            .waiting_for
            .into_iter()
            .map(|wait| wait.name)
            .collect();
        assert_eq!(names, ["dns", "machine-config"], "{message}");
    }
}

#[test]
fn what_an_operator_awaits_in_turn_is_shown() {
    let mut cluster = Cluster::updating();
    cluster.get("machine-config")["status"]["extension"] =
        json!({"lastSyncError": "pool master is not ready"});
    assert_eq!(
        report(&cluster).waiting_for[0].message,
        "Working towards 4.22.0\npool master is not ready"
    );
}

#[test]
fn recorded_waits_count_only_for_their_own_release() {
    for (image, expected) in [
        ("registry.example.com/release:4.22.0", true),
        ("another", false),
    ] {
        let mut cluster = Cluster::updating();
        let waits = json!({"image": image, "waits": {
            "ClusterOperator.config.openshift.io machine-config": {"since": "2026-03-12T14:34:00Z"},
            "Job.batch etcd/backup": {"since": "2026-03-12T14:51:00Z", "waitingFor": "The job is running"},
        }});
        cluster.get("version")["metadata"]["annotations"] =
            json!({"plimsoll.dev/waits": waits.to_string()});
        let page = text(&report(&cluster).page(false));
        for line in [
            "machine-config: updating for 20m",
            "job etcd/backup: awaited for 3m\n    The job is running",
        ] {
            assert_eq!(page.contains(line), expected, "{page}");
        }
    }
}

#[test]
fn no_time_left_is_given_while_what_is_awaited_is_unhealthy() {
    let has_estimate = |cluster: &Cluster| {
        let estimate = Report::new(&cluster.snapshot()).release.unwrap().estimate;
        estimate.unwrap().remaining_seconds.is_some()
    };
    // `ingress` is degraded, but the release is past it.
    assert!(has_estimate(&Cluster::updating()));
    let crash = "Working towards 4.22.0\n* pod web-1: CrashLoopBackOff: exit code 3";
    for (name, type_, message) in [
        ("machine-config", "Degraded", "Boom"),
        ("machine-config", "Progressing", crash),
        ("version", "Progressing", crash),
    ] {
        let mut cluster = Cluster::updating();
        cluster.set(name, type_, "True", message);
        assert!(!has_estimate(&cluster), "{name} {type_}");
    }
}

#[test]
fn an_awaited_workload_is_not_taken_for_an_operator() {
    let mut cluster = Cluster::updating();
    let message = "Working towards 4.22.0: 5 of 9 done (55% complete), waiting on machine-config, \
        deployment \"shop/web\" and 2 more; waiting up to 40 minutes on ingress\n* a cause, and another";
    cluster.set("version", "Progressing", "True", message);
    let waits = Report::new(&cluster.snapshot()).waiting_for.into_iter();
    let waits = waits.filter(|wait| wait.kind != "MachineConfigPool");
    let names = Vec::from_iter(waits.map(|wait| wait.name));
    assert_eq!(names, ["ingress", "machine-config", "shop/web"]);
}
