//! The inclusion rules, capabilities and warnings.

use plimsoll_manifest::ObjectId;
use plimsoll_payload::annotation::{CAPABILITY, DELETE, FEATURE_GATE, FEATURE_SET, MAJOR_VERSION};
use plimsoll_payload::{Capabilities, Exclusion, Override, Selection, Selector};
use serde_json::{Value, json};

use crate::fixture::{INCLUDE, config_map, gates, load, object, selector};

fn select(selector: &Selector, objects: &[String]) -> Selection {
    let names: Vec<_> = (0..objects.len()).map(|n| format!("{n}.yaml")).collect();
    let files: Vec<_> = (names.iter().zip(objects))
        .map(|(n, o)| (&**n, &**o))
        .collect();
    load(&files).unwrap().select(selector)
}

fn exclusion(selector: &Selector, kind: &str, annotations: Value) -> Option<Exclusion> {
    let selection = select(selector, &[object(kind, "a", annotations)]);
    let only = selection
        .manifests()
        .iter()
        .chain(selection.excluded())
        .next();
    only.unwrap().exclusion().cloned()
}

fn with_only(capability: &str) -> Selector {
    selector().with_capabilities(Capabilities::new(&gates(&[])).with_requested([capability]))
}

#[test]
fn the_first_failing_rule_excludes_and_says_why() {
    const EXCLUDE: &str = "exclude.release.openshift.io/hosted";
    let selector = with_only("Console").with_exclude("hosted");
    let cases = [
        (json!({}), 0, ""),
        (json!(null), 1, "no annotations"),
        (
            json!({EXCLUDE: "true", FEATURE_SET: "OKD"}),
            2,
            "hosted is \"true\"",
        ),
        (
            json!({EXCLUDE: "false", "exclude.release.openshift.io/other": "true"}),
            0,
            "",
        ),
        (
            json!({FEATURE_SET: "Default", FEATURE_GATE: "On"}),
            3,
            "both",
        ),
        (json!({FEATURE_SET: "OKD,Default"}), 0, ""),
        (
            json!({FEATURE_SET: "OKD", INCLUDE: "false"}),
            4,
            "set OKD, not Default",
        ),
        (
            json!({FEATURE_SET: "Default, OKD"}),
            4,
            "set \" OKD\"; did you mean \"OKD\"?",
        ),
        (json!({FEATURE_SET: ""}), 4, "unknown feature set \"\""),
        (json!({FEATURE_GATE: " On , -Off,-Unlisted,"}), 0, ""),
        (json!({FEATURE_GATE: "On,Unlisted"}), 5, "Unlisted is off"),
        (json!({FEATURE_GATE: "-On"}), 5, "On is on"),
        (json!({FEATURE_GATE: "\u{1b}[2J"}), 5, "\\u{1b}[2J is off"),
        (
            json!({MAJOR_VERSION: "4"}),
            6,
            "only a CustomResourceDefinition",
        ),
        (
            json!({INCLUDE: "True", CAPABILITY: "Build"}),
            7,
            "availability is not \"true\"",
        ),
        (json!({CAPABILITY: "Console"}), 0, ""),
        (json!({CAPABILITY: "Console+Build"}), 8, "Build is disabled"),
        (
            json!({CAPABILITY: "Build+ClusterAPI"}),
            8,
            "\"ClusterAPI\" is not known",
        ),
    ];
    for (annotations, rule, text) in cases {
        let found = exclusion(&selector, "ConfigMap", annotations.clone());
        let (number, why) = found.map_or((0, String::new()), |e| (e.rule(), e.to_string()));
        assert!(
            number == rule && why.contains(text),
            "{annotations}: rule {number}: {why}"
        );
    }
}

#[test]
fn major_versions_are_judged_against_the_payloads_own() {
    let of = |list| {
        let annotations = json!({MAJOR_VERSION: list});
        exclusion(&selector(), "CustomResourceDefinition", annotations)
    };
    for list in ["4", "3, 4", "-5", "4,-5", "4,4", ""] {
        assert_eq!(of(list), None, "{list}");
    }
    for list in ["5", "-4", "5,-3"] {
        assert!(
            matches!(of(list), Some(Exclusion::MajorVersion { .. })),
            "{list}"
        );
    }
    for list in ["4,-4", "4,5,-5", "v4", "4.1", "--4", "+4"] {
        assert_eq!(
            of(list),
            Some(Exclusion::MalformedMajorVersion(list.into()))
        );
    }
}

#[test]
fn the_first_matching_override_decides_and_the_manifest_stays_in_the_total() {
    let id = |kind, namespace, name| ObjectId::new("", kind, namespace, name);
    let selector = selector().with_overrides([
        Override::new(id("ConfigMap", "ns", "managed"), false),
        Override::new(id("ConfigMap", "ns", "managed"), true),
        Override::new(id("ConfigMap", "ns", "unmanaged"), true),
        Override::new(id("ConfigMap", "", "elsewhere"), true),
        Override::new(id("Namespace", "ignored", "global"), true),
    ]);
    let [a, b, c] = ["managed", "unmanaged", "elsewhere"].map(config_map);
    let selection = select(
        &selector,
        &[a, b, c, object("Namespace", "global", json!({}))],
    );

    assert_eq!(selection.manifests().len(), 4);
    assert!(
        selection
            .included()
            .map(|m| m.id().name())
            .eq(["managed", "elsewhere"])
    );
    let warnings = selection.warnings().iter().map(ToString::to_string);
    assert!(warnings.eq(["the override for ConfigMap elsewhere matches no manifest"]));
}

#[test]
fn likely_mistakes_are_warned_of_and_ordinary_exclusions_are_not() {
    let config_map = |name, annotations| object("ConfigMap", name, annotations);
    let selection = select(
        &selector(),
        &[
            config_map("typo", json!({FEATURE_SET: "TechPreveiwNoUpgrade"})),
            config_map("torn", json!({})),
            config_map("torn", json!({DELETE: "true"})),
            config_map("fine", json!({})),
            config_map("fine", json!({DELETE: "true", FEATURE_SET: "OKD"})),
            config_map("gated", json!({CAPABILITY: "ClusterAPI"})),
            config_map("lost", json!({CAPABILITY: "console"})),
            String::new(),
            "# on purpose".into(),
        ],
    );
    assert_eq!(
        selection
            .warnings()
            .iter()
            .map(ToString::to_string)
            .collect::<Vec<_>>(),
        [
            "release-manifests/0.yaml:1: ConfigMap ns/typo is left out, because it names the unknown \
             feature set \"TechPreveiwNoUpgrade\"; did you mean \"TechPreviewNoUpgrade\"?",
            "release-manifests/6.yaml:1: ConfigMap ns/lost is left out, because the capability \
             \"console\" is not known",
            "ConfigMap ns/torn is applied by release-manifests/1.yaml:1 and deleted by \
             release-manifests/2.yaml:1",
            "release-manifests/7.yaml is empty",
        ]
    );
}

#[test]
fn baselines_accumulate_and_gated_capabilities_need_their_gate() {
    let count = |enabled: &[&str], baseline| {
        let capabilities = Capabilities::new(&gates(enabled)).with_baseline(baseline);
        (capabilities.enabled().count(), capabilities.known().count())
    };
    let enabled: Vec<_> = Capabilities::baselines()
        .map(|name| count(&[], name).0)
        .collect();
    assert_eq!(enabled, [0, 4, 8, 9, 12, 14, 16, 16, 17, 17]);
    assert_eq!(count(&[], ""), (17, 17));
    assert_eq!(
        count(&["CRDCompatibilityRequirementOperator"], ""),
        (18, 18)
    );
    assert_eq!(count(&["ClusterAPIMachineManagement"], "v4.18"), (17, 19));
    let unknown = Capabilities::new(&gates(&[])).with_implicit(["ClusterAPI", "Nothing"]);
    assert_eq!(unknown.enabled().count(), 0);
}

#[test]
fn an_update_enables_what_it_attaches_to_objects_that_are_applied_now() {
    let needs = |name, capabilities| object("ConfigMap", name, json!({CAPABILITY: capabilities}));
    let selector = with_only("Console");
    let current = select(&selector, &[needs("on", "Console"), needs("off", "Build")]);
    let next = [
        needs("on", "Console+Ingress"),
        needs("off", "Build+Storage"),
        needs("new", "Insights"),
    ];
    let attached = select(&selector, &next).capabilities_attached_since(&current);
    assert!(attached.iter().eq(["Ingress"]));
}

#[test]
fn shipped_gates_are_those_of_the_feature_set_profile_and_major_version() {
    let shipped = |major, gate| {
        let annotations = json!({INCLUDE: "no", FEATURE_SET: "Default,OKD", MAJOR_VERSION: major});
        let mut object: Value = object("FeatureGate", "cluster", annotations)
            .parse()
            .unwrap();
        object["status"] = json!({"featureGates": [{"version": "", "enabled": [{"name": gate}]}]});
        object.to_string()
    };
    let payload = load(&[
        ("a.json", &shipped("5", "Five")),
        ("b.json", &shipped("4", "Four")),
    ]);
    let payload = payload.unwrap();
    let gates = payload.shipped_gates("OKD");
    assert!(gates.enabled().eq(["Four"]));
    assert_eq!((gates.feature_set(), gates.version()), ("OKD", "4.22.0"));
    assert!(
        payload
            .shipped_gates("CustomNoUpgrade")
            .is_unknown_version()
    );
}
