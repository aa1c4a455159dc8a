//! FeatureGates saved from clusters half-way through an update from 4.15 to 4.16.

use std::fs;

use plimsoll_featuregates::{FeatureGate, Gates, Mapping, Startup};

const OLD: &str = "4.15.0-0.nightly-2024-03-26-221137";
const NEW: &str = "4.16.0-0.test-2024-03-27-061445-ci-ln-xt6n3jt-latest";

#[test]
fn saved_clusters_resolve_by_version_and_feature_set() {
    let dir = plimsoll_sandbox::data_or_skip!();
    let [default, preview] = ["default", "techpreview"].map(|set| {
        let file = dir.join(format!("featuregates/{set}-4.15-to-4.16.json"));
        serde_json::from_slice::<FeatureGate>(&fs::read(file).unwrap()).unwrap()
    });

    for (object, version, counts, upgrade_status) in [
        (&default, OLD, (10, 29), None),
        (&default, NEW, (15, 41), Some(false)),
        (&preview, OLD, (10, 29), None),
        (&preview, NEW, (52, 4), Some(true)),
    ] {
        let gates = Gates::resolve(Some(object), version);
        assert_eq!((gates.enabled().count(), gates.disabled().count()), counts);
        assert_eq!(gates.get("UpgradeStatus"), upgrade_status);
    }
    assert!(Gates::resolve(Some(&preview), "4.16.0").is_unknown_version());

    let startup = Startup::new(
        Gates::resolve(Some(&default), NEW),
        Mapping::identity(["UpgradeStatus"]),
    );
    assert_eq!(startup.restart_needed(Some(&default)), None);
    assert!(startup.restart_needed(Some(&preview)).is_some());
}
