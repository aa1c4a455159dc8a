use plimsoll_health::{Kind, Kind::*, Live};
use serde_json::{Value, json};

use crate::{conditions, shown};

fn live(kind: Kind, object: Value) -> Live {
    Live::parse(kind, object.to_string().as_bytes()).unwrap()
}

fn verdict(kind: Kind, spec: Value, status: Value) -> String {
    let object = json!({"metadata": {"generation": 2}, "spec": spec, "status": status});
    shown(live(kind, object).readiness())
}

fn counts(all: i64, updated: i64, available: i64, list: &[(&str, &str, &str)]) -> Value {
    json!({"observedGeneration": 2, "replicas": all, "updatedReplicas": updated, "availableReplicas": available,
        "conditions": conditions(list)["conditions"]})
}

#[test]
#[rustfmt::skip]
fn a_workload_is_ready_when_every_pod_is_updated_and_available() {
    let (three, paused) = (json!({"replicas": 3}), json!({"replicas": 3, "paused": true}));
    let (late, quota) = (("Progressing", "False", "ProgressDeadlineExceeded"), ("ReplicaFailure", "True", "FailedCreate"));
    let mut unobserved = counts(3, 3, 3, &[late]);
    unobserved["observedGeneration"] = json!(1);
    let daemons = |updated, available| json!({"observedGeneration": 2, "desiredNumberScheduled": 3,
        "currentNumberScheduled": 3, "updatedNumberScheduled": updated, "numberAvailable": available});
    let partitioned = json!({"replicas": 3, "updateStrategy": {"rollingUpdate": {"partition": 2}}});
    for (kind, spec, status, expected) in [
        (Deployment, &three, counts(3, 3, 3, &[]), "ready"),
        (Deployment, &three, unobserved, "waiting: generation 2 has not been observed"),
        (Deployment, &three, counts(4, 1, 3, &[]), "waiting: 1 of 3 pods are updated"),
        (Deployment, &three, counts(4, 3, 3, &[]), "waiting: 1 of 4 pods are old"),
        (Deployment, &three, counts(3, 3, 2, &[]), "waiting: 2 of 3 pods are available"),
        (Deployment, &three, counts(0, 0, 0, &[quota]), "waiting: 0 of 3 pods are updated: m"),
        (Deployment, &three, counts(4, 1, 3, &[late]), "failed: ProgressDeadlineExceeded: m"),
        (Deployment, &three, counts(0, 0, 0, &[late, quota]), "failed: ProgressDeadlineExceeded: m: m"),
        (Deployment, &three, counts(3, 3, 3, &[late]), "ready"),
        (Deployment, &paused, counts(3, 0, 3, &[]), "waiting: it is paused, and 0 of 3 pods are updated"),
        (Deployment, &paused, counts(3, 0, 3, &[late]), "waiting: it is paused, and 0 of 3 pods are updated"),
        (Deployment, &paused, counts(3, 3, 3, &[]), "ready"),
        (Deployment, &json!({"replicas": 0}), counts(0, 0, 0, &[]), "ready"),
        (Deployment, &three, counts(i64::MIN, i64::MAX, 3, &[]), "ready"),
        (DaemonSet, &json!({}), daemons(3, 3), "ready"),
        (DaemonSet, &json!({}), daemons(2, 3), "waiting: 2 of 3 pods are updated"),
        (DaemonSet, &json!({"updateStrategy": {"type": "OnDelete"}}), daemons(0, 3), "ready"),
        (StatefulSet, &partitioned, counts(3, 1, 3, &[]), "ready"),
        (StatefulSet, &partitioned, counts(3, 0, 3, &[]), "waiting: 0 of 3 pods are updated"),
    ] {
        assert_eq!(verdict(kind, spec.clone(), status.clone()), expected, "{spec} {status}");
    }
}

#[test]
#[rustfmt::skip]
fn jobs_and_definitions_are_judged_by_their_conditions() {
    let (plain, suspended) = (json!({}), json!({"suspend": true}));
    let mut one_success = conditions(&[("Failed", "True", "R")]);
    one_success["succeeded"] = json!(1);
    for (kind, spec, status, expected) in [
        (Job, &plain, json!({"failed": 1}), "waiting: it has not completed"),
        (Job, &plain, conditions(&[("Complete", "True", "")]), "ready"),
        (Job, &plain, one_success, "failed: R: m"),
        (Job, &plain, conditions(&[("FailureTarget", "True", "R")]), "failed: R: m"),
        (Job, &suspended, json!({}), "ready"),
        (Job, &suspended, conditions(&[("Failed", "True", "R")]), "failed: R: m"),
        (Crd, &plain, json!({"conditions": null}), "waiting: it is not established"),
        (Crd, &plain, conditions(&[("Established", "True", "")]), "ready"),
        (Crd, &plain, conditions(&[("NamesAccepted", "False", "R")]), "failed: R: m"),
    ] {
        assert_eq!(verdict(kind, spec.clone(), status.clone()), expected, "{spec} {status}");
    }
}

#[test]
fn whatever_is_being_deleted_is_named_with_its_finalizers() {
    let deleted = |kind, finalizers: &[&str], status| {
        let metadata =
            json!({"deletionTimestamp": "2026-01-01T00:00:00Z", "finalizers": finalizers});
        shown(live(kind, json!({"metadata": metadata, "status": status})).readiness())
    };
    for kind in [Deployment, DaemonSet, StatefulSet, Job, Crd, Other] {
        assert_eq!(
            deleted(kind, &["a/b"], json!({})),
            "waiting: it is being deleted, and the finalizer a/b holds it"
        );
    }
    assert_eq!(
        deleted(Other, &["a", "b"], json!(7)),
        "waiting: it is being deleted, and the finalizers a, b hold it"
    );
    let complete = conditions(&[("Complete", "True", "")]);
    assert_eq!(deleted(Job, &["foregroundDeletion"], complete), "ready");
}

#[test]
fn a_selector_is_written_as_a_list_request_takes_it() {
    let requirement = |key, operator, values: &[&str]| json!({"key": key, "operator": operator, "values": values});
    let selector = json!({"matchLabels": {"app": "web"}, "matchExpressions": [
        requirement("a", "In", &["1", "2"]), requirement("b", "NotIn", &["3"]),
        requirement("c", "Exists", &[]), requirement("d", "DoesNotExist", &[]),
    ]});
    let query = |selector| live(Deployment, json!({"spec": {"selector": selector}})).pod_selector();
    assert_eq!(
        query(selector).as_deref(),
        Some("app=web,a in (1,2),b notin (3),c,!d")
    );
    assert_eq!(query(json!({})), None);
}
