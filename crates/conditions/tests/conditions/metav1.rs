use k8s_openapi::apimachinery::pkg::apis::meta::v1 as metav1;
use plimsoll_conditions::{Condition, Status, Update, reason, set};
use serde_json::json;

use crate::at;

#[test]
fn kubernetes_conditions_always_have_a_reason_and_track_the_generation() {
    let mut list: Vec<metav1::Condition> = Vec::new();
    let ready = Update::new("Ready", true).with_message("Fine");
    assert!(set(&mut list, ready.clone(), at(1)));
    assert_eq!(list[0].reason, "Unspecified");
    assert!(!set(&mut list, ready.clone(), at(2)));
    assert!(set(
        &mut list,
        ready.clone().with_observed_generation(4),
        at(3)
    ));
    assert!(set(
        &mut list,
        ready.with_observed_generation(4).with_reason(reason!("Up")),
        at(4)
    ));
    assert_eq!(
        serde_json::to_value(&list).unwrap(),
        json!([{
            "type": "Ready", "status": "True", "reason": "Up", "message": "Fine",
            "observedGeneration": 4, "lastTransitionTime": "1970-01-01T00:00:01Z",
        }])
    );
    let c = &list[0];
    assert_eq!(
        (c.status(), c.reason(), c.message()),
        (Status::True, "Up", "Fine")
    );
    assert_eq!(c.observed_generation(), Some(4));
}
