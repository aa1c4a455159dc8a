use plimsoll_health::{Live, Rule};
use serde_json::json;

use crate::{conditions, oven, shown};

#[test]
#[rustfmt::skip]
fn a_custom_resource_is_judged_by_the_conventions() {
    let stale = |r#type| json!({"conditions": [{"type": r#type, "status": "True", "observedGeneration": 1}]});
    for (status, expected) in [
        (json!(null), "waiting: its controller has not reported on it"),
        (json!({}), "waiting: its controller has not reported on it"),
        (json!("odd"), "waiting: its controller has not reported on it"),
        (json!({"observedGeneration": 1}), "waiting: generation 2 has not been observed"),
        (json!({"observedGeneration": 2}), "ready"),
        (json!({"conditions": 7}), "ready"),
        (stale("Ready"), "waiting: generation 2 has not been observed"),
        (stale("Stalled"), "waiting: generation 2 has not been observed"),
        (conditions(&[("Ready", "True", "R")]), "ready"),
        (conditions(&[("Ready", "False", "R")]), "waiting: Ready=False: R: m"),
        (conditions(&[("Ready", "Unknown", "")]), "waiting: Ready=Unknown: m"),
        (conditions(&[("Ready", "True", ""), ("Reconciling", "True", "R")]), "waiting: Reconciling=True: R: m"),
        (conditions(&[("Ready", "False", ""), ("Stalled", "True", "R")]), "failed: Stalled=True: R: m"),
        (conditions(&[("Stalled", "False", ""), ("Reconciling", "False", "")]), "ready"),
    ] {
        assert_eq!(oven(&Rule::new(), status.clone()), expected, "{status}");
    }
}

#[test]
#[rustfmt::skip]
fn built_in_kinds_are_judged_by_their_own_fields() {
    for (group, kind, status, expected) in [
        ("", "PersistentVolumeClaim", json!({"phase": "Pending"}), "waiting: it is Pending"),
        ("", "PersistentVolumeClaim", json!({"phase": "Bound"}), "ready"),
        ("", "PersistentVolumeClaim", json!({"phase": "Lost"}), "failed: it is Lost"),
        ("", "Pod", json!({}), "waiting: it is Pending"),
        ("", "Pod", json!({"phase": "Running", "conditions": [{"type": "Ready", "status": "False"}]}), "waiting: Ready=False"),
        ("", "Pod", json!({"phase": "Succeeded", "conditions": [{"type": "Ready", "status": "False"}]}), "ready"),
        ("", "ConfigMap", json!(null), "ready"),
        ("apiregistration.k8s.io", "APIService", conditions(&[("Available", "False", "R")]), "waiting: Available=False: R: m"),
        ("batch", "Job", json!({"active": 1}), "waiting: it has not completed"),
    ] {
        let json = json!({"status": status}).to_string();
        let live = Live::by_rule(group, kind, json.as_bytes(), &Rule::new()).unwrap();
        assert_eq!(shown(live.readiness()), expected, "{kind} {status}");
    }
}
