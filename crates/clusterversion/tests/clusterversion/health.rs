use plimsoll_api::{ClusterOperator, OperandVersion};
use plimsoll_clusterversion::{Cause::*, Effect::*, health::operator, status::Mode};
use serde_json::json;

use crate::minute;

#[test]
#[rustfmt::skip]
fn the_first_thing_wrong_with_an_operator_is_judged_by_the_mode() {
    let expected = [OperandVersion::new("operator", "2"), OperandVersion::new("operand", "2")];
    let all = |cause, effect| [Some((cause, effect)); 3];
    // Available, Degraded and the reported versions; then Initializing, Updating and Reconciling.
    for (available, degraded, versions, verdicts) in [
        ("True", "False", &["2", "2"][..], [None; 3]),
        ("True", "False", &["2", "1"], [None, Some((OperatorUpdating, Wait)), Some((OperatorUpdating, Wait))]),
        ("True", "False", &["2"], [None, Some((OperatorUpdating, Wait)), Some((OperatorUpdating, FailAfterGrace))]),
        ("False", "True", &[], all(OperatorNotAvailable, FailAfterGrace)),
        ("Unknown", "True", &["1", "1"], [FailAfterGrace, Fail, Fail].map(|e| Some((OperatorNotAvailable, e)))),
        ("True", "Unknown", &["1", "1"], [Report, FailAfterInterval, FailAfterInterval].map(|e| Some((OperatorDegraded, e)))),
    ] {
        let versions = Vec::from_iter(expected.iter().zip(versions).map(|(e, v)| OperandVersion::new(&e.name, *v)));
        let conditions = json!([{"type": "Available", "status": available}, {"type": "Degraded", "status": degraded}]);
        let live: ClusterOperator = serde_json::from_value(json!({"status": {"conditions": conditions, "versions": versions}})).unwrap();
        let actual = [Mode::Initializing, Mode::Updating, Mode::Reconciling]
            .map(|mode| operator("dns", &expected, Some(&live), mode, minute(0)).map(|i| (i.cause(), i.effect())));
        assert_eq!(actual, verdicts, "{available} {degraded} {versions:?}");
    }
    let absent = |expected| operator("dns", expected, None, Mode::Updating, minute(0)).map(|i| (i.cause(), i.effect()));
    assert_eq!(absent(&expected), Some((OperatorNotAvailable, FailAfterGrace)));
    assert_eq!(absent(&[]), Some((OperatorNoVersions, Fail)));
}
