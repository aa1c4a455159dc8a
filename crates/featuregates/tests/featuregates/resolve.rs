use plimsoll_featuregates::{FeatureGate, Gates, Mapping};
use serde_json::json;

fn cluster() -> FeatureGate {
    FeatureGate::new("TechPreviewNoUpgrade")
        .with_version("2", &["B", "A", "New"], &["C"])
        .with_version("1", &["A", "Old"], &["C", "B"])
}

#[test]
fn a_version_sees_only_its_own_entry() {
    let gates = Gates::resolve(Some(&cluster()), "2");
    assert_eq!(
        (gates.version(), gates.feature_set()),
        ("2", "TechPreviewNoUpgrade")
    );
    assert!(!gates.is_unknown_version());
    assert_eq!(Vec::from_iter(gates.enabled()), ["A", "B", "New"]);
    assert_eq!(Vec::from_iter(gates.disabled()), ["C"]);
    assert_eq!(Vec::from_iter(cluster().versions()), ["2", "1"]);
}

#[test]
fn a_gate_that_is_not_listed_is_off() {
    let gates = Gates::resolve(Some(&cluster()), "2");
    for (gate, listed, on) in [
        ("A", Some(true), true),
        ("C", Some(false), false),
        ("Old", None, false),
    ] {
        assert_eq!(gates.get(gate), listed, "{gate}");
        assert_eq!(gates.is_enabled(gate), on, "{gate}");
        assert_eq!(gates.allows(gate), on, "{gate}");
        assert_eq!(gates.allows(&format!("-{gate}")), !on, "{gate}");
    }
}

#[test]
fn an_unlisted_version_or_no_object_is_unknown_with_every_gate_off() {
    for (object, set) in [(Some(cluster()), "TechPreviewNoUpgrade"), (None, "Default")] {
        let gates = Gates::resolve(object.as_ref(), "3");
        assert!(gates.is_unknown_version());
        assert_eq!(gates.feature_set(), set);
        assert_eq!(gates.enabled().chain(gates.disabled()).count(), 0);
    }
}

#[test]
fn disabled_beats_enabled_also_across_entries() {
    let object = FeatureGate::new("")
        .with_version("1", &["A"], &["A", "B"])
        .with_version("1", &["B", "C"], &[]);
    assert_eq!(
        Vec::from_iter(Gates::resolve(Some(&object), "1").enabled()),
        ["C"]
    );
}

#[test]
fn null_and_absent_fields_read_as_empty() {
    let read = |value| Gates::resolve(Some(&serde_json::from_value(value).unwrap()), "1");
    for value in [
        json!({}),
        json!({"spec": null, "status": null}),
        json!({"spec": {"featureSet": null, "other": 1}, "status": {"featureGates": null}}),
    ] {
        assert_eq!(read(value), Gates::resolve(None, "1"));
    }
    let listed = read(json!({"status": {"featureGates": [{"version": "1", "enabled": null}]}}));
    assert!(!listed.is_unknown_version());
}

#[test]
fn it_is_written_as_the_api_spells_it() {
    let value = serde_json::to_value(cluster()).unwrap();
    assert_eq!(value["spec"], json!({"featureSet": "TechPreviewNoUpgrade"}));
    assert_eq!(
        value["status"]["featureGates"][0]["disabled"],
        json!([{"name": "C"}])
    );
    assert_eq!(
        serde_json::from_value::<FeatureGate>(value).unwrap(),
        cluster()
    );
}

#[test]
fn a_diff_tells_changed_from_added_and_retired() {
    let [old, new] = ["1", "2"].map(|version| Gates::resolve(Some(&cluster()), version));
    let diff = old.diff(&new);
    assert_eq!(
        Vec::from_iter(diff.iter().map(|d| (d.gate.as_str(), d.from, d.to))),
        [
            ("B", Some(false), Some(true)),
            ("New", None, Some(true)),
            ("Old", Some(true), None)
        ]
    );
}

#[test]
fn a_flag_is_on_when_any_of_its_gates_is() {
    let mapping = Mapping::new()
        .gate("A", [1, 2])
        .gate("C", [2, 3])
        .gate("Unlisted", [4]);
    assert_eq!(
        Vec::from_iter(mapping.flags(&Gates::resolve(Some(&cluster()), "2"))),
        [1, 2]
    );
}
