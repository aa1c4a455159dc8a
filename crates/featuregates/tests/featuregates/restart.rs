use plimsoll_featuregates::{FeatureGate, Gates, Mapping, Startup};
use proptest::{prelude::*, sample::subsequence, test_runner::RngSeed};

fn start(object: Option<&FeatureGate>) -> Startup<String> {
    Startup::new(Gates::resolve(object, "1"), Mapping::identity(["A", "B"]))
}

fn with(enabled: &[&str]) -> Option<FeatureGate> {
    Some(FeatureGate::new("").with_version("1", enabled, &[]))
}

#[test]
fn only_a_change_that_matters_restarts() {
    let other_version = Some(FeatureGate::new("Default").with_version("2", &["A"], &[]));
    let preview = Some(FeatureGate::new("TechPreviewNoUpgrade"));
    let new_set = "the feature set changed from Default to TechPreviewNoUpgrade";
    let unlisted = "the FeatureGate no longer lists this version";
    for (before, after, expected) in [
        (None, None, None),
        (None, other_version.clone(), None),
        (other_version.clone(), None, None),
        (with(&["A", "B"]), with(&["B", "A"]), None),
        (with(&["A"]), with(&["A", "Unused"]), None),
        (
            None,
            with(&[]),
            Some("the FeatureGate now lists this version"),
        ),
        (with(&[]), None, Some(unlisted)),
        (with(&["A"]), other_version, Some(unlisted)),
        (None, preview.clone(), Some(new_set)),
        (with(&["A"]), preview, Some(new_set)),
        (
            with(&["A"]),
            with(&["B"]),
            Some(r#"flags changed: now on ["B"], now off ["A"]"#),
        ),
    ] {
        let restart = start(before.as_ref())
            .restart_needed(after.as_ref())
            .map(|r| r.to_string());
        assert_eq!(restart.as_deref(), expected, "{before:?} to {after:?}");
    }
}

#[test]
fn start_up_is_one_line_to_log() {
    let startup = start(with(&["A", "Unused"]).as_ref());
    assert_eq!(
        startup.to_string(),
        r#"version=1 featureSet=Default UnknownVersion=false flags=["A"]"#
    );
    assert!(startup.is_on("A") && !startup.is_on("B") && !startup.is_on("Unused"));
    assert!(startup.gates().is_enabled("Unused"));
}

fn object() -> impl Strategy<Value = Option<FeatureGate>> {
    let names = || subsequence(vec!["A", "B", "C"], 0..=3).prop_shuffle();
    let set = prop::sample::select(vec!["", "Default", "OKD"]);
    prop::option::of(
        (set, "[12]", names(), names()).prop_map(|(set, version, on, off)| {
            FeatureGate::new(set).with_version(&version, &on, &off)
        }),
    )
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn it_restarts_exactly_when_a_fresh_start_would_differ(before in object(), after in object()) {
        let (old, new) = (start(before.as_ref()), start(after.as_ref()));
        prop_assert_eq!(old.restart_needed(after.as_ref()).is_some(), old.to_string() != new.to_string());
        prop_assert_eq!(new.restart_needed(after.as_ref()), None, "a restart loop");
    }
}
