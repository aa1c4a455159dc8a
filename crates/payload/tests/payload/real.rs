//! A payload joined from the manifests of OpenShift's own operators.

use plimsoll_payload::{DEFAULT_PROFILE, Payload, Selector, Source};

fn joined_payload() -> Option<Payload> {
    let dir = plimsoll_sandbox::test_data()?;
    let source = Source::folder(dir.join("payload"));
    Some(Payload::load(source, "example.com/release:4.22.0", DEFAULT_PROFILE).unwrap())
}

#[test]
fn the_joined_payload_gives_the_counts_of_its_sources() {
    let Some(payload) = joined_payload() else {
        return;
    };
    assert_eq!(payload.release().version(), "4.22.0");
    assert_eq!(payload.release().images().len(), 125);
    assert_eq!(payload.entries().len(), 813);

    for (set, expected) in [
        ("Default", [668, 88, 19, 7]),
        ("TechPreviewNoUpgrade", [682, 97, 19, 4]),
    ] {
        let gates = payload.shipped_gates(set);
        assert!(!gates.is_unknown_version());
        let selection = payload.select(&Selector::new(gates));
        let manifests = selection.manifests();
        let of_kind = |kind| manifests.iter().filter(|m| m.id().kind() == kind).count();
        let counts = [
            manifests.len(),
            of_kind("CustomResourceDefinition"),
            of_kind("ClusterOperator"),
            manifests.iter().filter(|m| m.is_deletion()).count(),
        ];
        assert_eq!(counts, expected, "{set}");
        assert_eq!(selection.warnings(), []);
        assert_eq!(manifests.len() + selection.excluded().len(), 813);
    }
}
