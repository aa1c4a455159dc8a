use jiff::Timestamp;
use plimsoll_health::{Diagnosis, Kind, Live, Pod, Severity, Severity::*};
use serde_json::{Value, json};

fn at(second: i64) -> Timestamp {
    Timestamp::from_second(1_800_000_000 + second).unwrap()
}

fn pod(name: &str, owner: &str, created: i64, status: Value) -> Pod {
    let owners = [json!({"kind": owner, "name": "web-5d8f", "uid": "u"})];
    let metadata =
        json!({"name": name, "creationTimestamp": at(created), "ownerReferences": owners});
    serde_json::from_value(json!({"metadata": metadata, "status": status})).unwrap()
}

fn container(ready: bool, restarts: u32, state: Value, last: Value) -> Value {
    json!({"containerStatuses": [{"name": "c", "ready": ready, "restartCount": restarts, "state": state, "lastState": last}]})
}

fn waiting(reason: &str) -> Value {
    json!({"waiting": {"reason": reason, "message": "m"}})
}

fn running(since: i64) -> Value {
    json!({"running": {"startedAt": at(since)}})
}

fn ended(code: i32, reason: &str, ran: i64) -> Value {
    json!({"terminated": {"exitCode": code, "reason": reason, "message": "m", "startedAt": at(0), "finishedAt": at(ran)}})
}

fn diagnosis(owner: &str, status: &Value, now: i64) -> Option<(Severity, String)> {
    let found = Diagnosis::of([&pod("p", owner, 0, status.clone())], at(now))?;
    Some((found.severity(), found.text().replace("pod p: ", "")))
}

#[test]
#[rustfmt::skip]
fn a_pod_that_does_not_start_gives_the_kubelets_reason() {
    let none = || json!({});
    let unscheduled = json!({"conditions": [{"type": "PodScheduled", "status": "False", "reason": "Unschedulable", "message": "m"}]});
    let mut init = container(false, 0, waiting("PodInitializing"), none());
    init["initContainerStatuses"] = json!([{"name": "i", "state": waiting("ErrImagePull")}]);
    for (status, now, expected) in [
        (none(), 99, None),
        (unscheduled, 0, Some((Blocked, "Unschedulable: m"))),
        (init, 99, Some((Blocked, "container i: ErrImagePull: m"))),
        (container(false, 0, waiting("ImagePullBackOff"), none()), 0, Some((Blocked, "container c: ImagePullBackOff: m"))),
        (container(false, 0, waiting("CreateContainerConfigError"), none()), 0, Some((Blocked, "container c: CreateContainerConfigError: m"))),
        (container(false, 0, waiting("ContainerCreating"), none()), 29, None),
        (container(false, 0, waiting("ContainerCreating"), none()), 30, Some((Delayed, "container c: ContainerCreating: m"))),
        (container(false, 0, running(10), none()), 39, None),
        (container(false, 0, running(10), none()), 40, Some((Delayed, "container c: running, but not ready"))),
        (container(true, 0, running(10), none()), 99, None),
    ] {
        let expected = expected.map(|(severity, text)| (severity, text.to_owned()));
        assert_eq!(diagnosis("ReplicaSet", &status, now), expected, "{status}");
    }
}

#[test]
#[rustfmt::skip]
fn a_crash_loop_lasts_through_the_moments_at_which_the_pod_is_ready() {
    let (crash, looping) = (|| ended(3, "Error", 20), Some((CrashLoop, "container c: CrashLoopBackOff: exit code 3 (Error)")));
    for (status, now, expected) in [
        (container(false, 0, crash(), json!({})), 21, Some((Delayed, "container c: exit code 3 (Error)"))),
        (container(true, 1, running(100), crash()), 101, None),
        (container(false, 1, crash(), crash()), 101, looping),
        (container(false, 1, waiting("CrashLoopBackOff"), crash()), 101, looping),
        (container(true, 2, running(100), crash()), 159, looping),
        (container(true, 2, running(100), crash()), 160, None),
        (container(true, 9, running(100), ended(3, "Error", 600)), 101, None),
        (container(true, 9, running(100), ended(255, "Unknown", 5)), 101, None),
        (container(true, 3, running(100), ended(0, "Completed", 5)), 101, None),
        (container(true, 4, running(100), ended(0, "Completed", 5)), 101, Some((CrashLoop, "container c: CrashLoopBackOff: exit code 0 (Completed)"))),
        (container(false, 1, ended(128, "StartError", 0), json!({})), 1, Some((CrashLoop, "container c: CrashLoopBackOff: exit code 128 (StartError: m)"))),
    ] {
        let expected = expected.map(|(severity, text)| (severity, text.to_owned()));
        assert_eq!(diagnosis("ReplicaSet", &status, now), expected, "{status}");
    }
    let recovering = pod("p", "ReplicaSet", 0, container(true, 2, running(100), crash()));
    assert_eq!([101, 160].map(|now| recovering.next_change(at(now))), [Some(at(160)), None]);
}

#[test]
fn a_pod_that_is_over_counts_only_for_a_job() {
    let mut failed = container(false, 0, ended(3, "Error", 1), json!({}));
    failed["phase"] = json!("Failed");
    let evicted = json!({"phase": "Failed", "reason": "Evicted", "message": "m"});
    let text = |owner, status| diagnosis(owner, status, 99).map(|(_, text)| text);
    assert_eq!(
        text("Job", &failed).as_deref(),
        Some("container c: exit code 3 (Error)")
    );
    assert_eq!(text("Job", &evicted).as_deref(), Some("Evicted: m"));
    assert_eq!(text("ReplicaSet", &evicted), None);
    let done = container(false, 5, ended(0, "Completed", 1), ended(3, "Error", 1));
    assert_eq!(text("Job", &done), None);
}

#[test]
fn the_newest_of_the_worst_pods_is_named() {
    let with = |name, created, reason| {
        let status = container(false, 0, waiting(reason), json!({}));
        pod(name, "ReplicaSet", created, status)
    };
    let pods = [
        with("old", 0, "ErrImagePull"),
        with("new", 1, "InvalidImageName"),
        with("newest", 2, "ContainerCreating"),
    ];
    let found = Diagnosis::of(&pods, at(99)).unwrap();
    assert_eq!(found.text(), "pod new: container c: InvalidImageName: m");
}

#[test]
fn a_pod_belongs_to_the_workload_that_made_it() {
    let belongs = |owner, kind, name: &str, uid: &str| {
        let json = json!({"metadata": {"name": name, "uid": uid}}).to_string();
        pod("p", owner, 0, json!({})).belongs_to(&Live::parse(kind, json.as_bytes()).unwrap())
    };
    assert!(belongs("ReplicaSet", Kind::Deployment, "web", "x"));
    assert!(!belongs("ReplicaSet", Kind::Deployment, "we", "x"));
    assert!(belongs("Job", Kind::Job, "other", "u"));
    assert!(!belongs("Job", Kind::Job, "web-5d8f", "x"));
}
