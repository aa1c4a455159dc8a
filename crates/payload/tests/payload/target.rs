//! A release that is older or newer than the program that reads it.

use plimsoll_manifest::ObjectId;
use plimsoll_payload::{Capabilities, DEFAULT_PROFILE, LoadError, Payload, Source};
use serde_json::{Value, json};

use crate::fixture::{config_map, files, gates, load, object, selector};

fn target(template: &str) -> Result<Payload, LoadError> {
    let extra = [
        ("a.yaml", &*config_map("a")),
        ("manifests/b.yaml", template),
    ];
    Payload::load_target(
        Source::memory("test", files(&extra)),
        "image",
        DEFAULT_PROFILE,
    )
}

#[test]
fn only_a_name_that_another_program_may_know_defers_a_template() {
    for (action, defers) in [
        (".New", true),
        (".New.Inner", true),
        ("$.New", true),
        ("index . \"New\"", true),
        ("if .New }}a{{ end", true),
        ("shout .ReleaseImage", true),
        (".Images.absent", false),
        ("index .Images \"absent\"", false),
        (".New }}{{ (", false),
    ] {
        let template = config_map("b").replace("\"b\"", &format!("\"{{{{ {action} }}}}\""));
        assert!(load(&[("manifests/b.yaml", &template)]).is_err());
        let loaded = target(&template);
        assert_eq!(loaded.is_ok(), defers, "{action}: {loaded:?}");
        let Ok(payload) = loaded else { continue };
        assert_eq!(payload.deferred()[0].file(), "manifests/b.yaml");
        assert_eq!(
            (payload.entries().len(), payload.ignored_files().len()),
            (1, 0)
        );
        let warning = payload.select(&selector()).warnings()[0].to_string();
        assert!(warning.starts_with("manifests/b.yaml:1"), "{warning}");
    }
}

#[test]
fn a_deferred_file_tells_which_objects_it_holds() {
    let ours = ObjectId::new("apps", "Deployment", "any", "ours");
    let deployment = |name: &str, rest: &str| {
        format!("apiVersion: apps/v1\nkind: Deployment\nmetadata:\n  name: {name}\n{rest}\n")
    };
    let branches = "{{ if .New }}\nspec: {}\n{{ else }}\nspec: {}\n{{ end }}";
    for (template, holds) in [
        (deployment("ours", "spec: {replicas: {{ .New }} }"), true),
        (deployment("'ours'", branches), true),
        (
            deployment("other", "") + "---\n" + &deployment("ours", branches),
            true,
        ),
        (deployment("ours-too", branches), false),
        (
            deployment("other", "  labels: {name: ours, a: '{{ .New }}'}"),
            false,
        ),
        (
            deployment("ours", branches).replace("Deployment", "Service"),
            false,
        ),
    ] {
        assert_eq!(
            target(&template).unwrap().deferred()[0].may_hold(&ours),
            holds,
            "{template}"
        );
    }
}

#[test]
fn the_known_capabilities_are_those_of_the_crd_that_is_selected() {
    let crd = |set: &str, names: Value| {
        let annotations = json!({"release.openshift.io/feature-set": set});
        let name = "clusterversions.config.openshift.io";
        let mut crd: Value = object("CustomResourceDefinition", name, annotations)
            .parse()
            .unwrap();
        let schema = (["knownCapabilities", "capabilities", "status"].into_iter()).fold(
            json!({"items": {"enum": names}}),
            |inner, key| json!({"properties": {key: inner}}),
        );
        crd["spec"] = json!({"versions": [{"name": "v1", "schema": {"openAPIV3Schema": schema}}]});
        crd.to_string()
    };
    let default = crd("Default", json!(["Console", "ClusterAPI", "Novel"]));
    let payload = load(&[
        ("a.json", &default),
        ("b.json", &crd("OKD", json!(["Build"]))),
    ])
    .unwrap();
    let names = payload.known_capabilities(&selector()).unwrap();
    let known = Capabilities::new(&gates(&[])).with_known(names);

    assert!(
        known.known().eq(["Console", "Novel"]),
        "a gate still rules ClusterAPI out"
    );
    assert!(
        known
            .clone()
            .with_baseline("")
            .enabled()
            .eq(["Console", "Novel"])
    );
    assert!(known.with_baseline("v4.18").enabled().eq(["Console"]));
    let without = load(&[("a.json", &config_map("a"))]).unwrap();
    assert_eq!(without.known_capabilities(&selector()), None);
}
