//! With no cluster: selecting, comparing two releases, explaining and drawing.

use insta::assert_snapshot;
use plimsoll_sandbox::{Registry, data_or_skip};
use serde_json::json;

use crate::given::{Release, command, config_map, end, first, object, plan, second};

#[tokio::test]
async fn two_releases_are_compared_field_by_field() {
    let (old, new) = (first(), second());
    let compared = plan(&[new.path(), "--from", old.path()]).await;
    assert_eq!((compared.code, &*compared.err), (0, ""));
    assert_snapshot!("from", compared.out);

    let mut narrow = command(&[new.path(), "--from", old.path(), "--details"]);
    narrow.env("COLUMNS", "60");
    let narrow = end(narrow).await.out;
    assert!(narrow.lines().all(|line| line.chars().count() <= 60));
    assert!(narrow.contains("unchanged ConfigMap shop/same") && !narrow.contains("--details"));
}

#[tokio::test]
async fn the_json_has_a_stable_shape() {
    let gated = "release.openshift.io/feature-gate: Faster";
    let old = Release::new("1.0.0").with(
        "10_a_1",
        &(config_map("a", "", "1") + &config_map("gone", "", "1")),
    );
    let new = Release::new("1.0.1").with(
        "10_a_1",
        &(config_map("a", "", "2") + &config_map("b", gated, "1")),
    );
    let arguments = [
        new.path(),
        "--from",
        old.path(),
        "--capabilities=v4.18",
        "-ojson",
    ];
    let mut report = plan(&arguments).await.json();
    assert_eq!(report["enabledCapabilities"].as_array().unwrap().len(), 17);
    report["enabledCapabilities"] = json!(["..."]);
    assert_snapshot!("json", format!("{report:#}"));
}

#[tokio::test]
async fn a_diff_tells_absent_from_empty_only_where_that_matters() {
    let pod = |metadata: &str, spec: &str| {
        let spec = format!("spec: {{template: {{metadata: {{{metadata}}}, spec: {{{spec}}}}}}}");
        Release::new("1.0.0").with("10_a_1", &object("Deployment", "a", "", &spec))
    };
    let [a, b] = ["{name: a}", "{name: b}"];
    let old = pod(
        "",
        &format!("initContainers: [{a}, {b}], volumes: [{a}], hostAliases: [{{ip: a}}]"),
    );
    let new = pod(
        "labels: {}, creationTimestamp: null, annotations: {a.b/c: d}",
        &format!(
            "initContainers: [{b}, {a}], volumes: [{{name: a, emptyDir: {{}}}}], tolerations: [], hostAliases: [{{ip: b}}]"
        ),
    );
    let item = plan(&[new.path(), "--from", old.path(), "-ojson"])
        .await
        .item("Deployment", "a");
    let paths = item["changes"]
        .as_array()
        .unwrap()
        .iter()
        .map(|change| &change["path"]);
    assert_eq!(
        Vec::from_iter(paths),
        [
            r#"spec.template.metadata.annotations["a.b/c"]"#,
            "spec.template.spec.hostAliases[0].ip",
            "spec.template.spec.initContainers[*].name",
            "spec.template.spec.volumes[name=a].emptyDir",
        ]
    );
    assert_eq!(item["restarts"], true);
}

#[tokio::test]
async fn a_long_diff_is_cut_short_unless_details_are_asked_for() {
    let release = |word: &str| {
        let lines = String::from_iter((0..20).map(|n| format!("{word} {n}\n")));
        let keys = String::from_iter((0..12).map(|n| format!("k{n}: {}, ", word.repeat(100))));
        let data = format!("data: {{a: {lines:?}, {keys}}}");
        Release::new("1.0.0").with("10_a_1", &object("ConfigMap", "a", "", &data))
    };
    let (old, new) = (release("old"), release("new"));
    let short = plan(&[new.path(), "--from", old.path()]).await.out;
    let whole = plan(&[new.path(), "--from", old.path(), "--details"])
        .await
        .out;
    for cut in ["and 30 more lines", "and 5 more fields", "…"] {
        assert!(
            short.contains(cut) && !whole.contains(cut),
            "{cut}: {short}"
        );
    }
    assert!(whole.contains("+ new 19") && whole.contains("data.k9"));
}

#[tokio::test]
async fn offline_selects_by_feature_set_and_capabilities() {
    let release = second();
    let default = plan(&[release.path(), "--offline", "--capabilities=None,Ingress"]).await;
    assert_snapshot!("offline", default.out);
    for (option, preview, theme) in [
        ("--feature-set=Default", json!(4), json!(null)),
        (
            "--feature-set=TechPreviewNoUpgrade",
            json!(null),
            json!(null),
        ),
        ("--capabilities=v4.11", json!(4), json!(8)),
        ("--capabilities=Console", json!(4), json!(null)),
    ] {
        let selected = plan(&[release.path(), "--offline", "-ojson", option]).await;
        let rule = |name| selected.item("ConfigMap", name)["rule"].take();
        assert_eq!(
            (rule("preview"), rule("theme")),
            (preview, theme),
            "{option}"
        );
    }
}

#[tokio::test]
async fn a_capability_that_an_update_attaches_is_enabled_and_noted() {
    let console = "capability.openshift.io/name: Console";
    let (old, new) = (
        first(),
        second().with("20_config_same", &config_map("same", console, "same")),
    );
    let compared = plan(&[
        new.path(),
        "--from",
        old.path(),
        "--capabilities=None",
        "-ojson",
    ])
    .await;
    assert_eq!(compared.item("ConfigMap", "theme")["action"], "create");
    assert!(
        compared
            .out
            .contains("The update enables the capability Console")
    );
}

#[tokio::test]
async fn explain_takes_the_name_of_a_file_or_of_an_object() {
    let release = second().raw("notes.txt", "");
    let explain = async |name| plan(&[release.path(), "--offline", "--explain", name]).await;
    let mut pages = Vec::new();
    for (name, code) in [
        ("preview", 0),
        ("0000_20_config_theme.yaml", 0),
        ("configmap/retired", 0),
        ("web", 0),
        ("notes.txt", 0),
        ("setings", 1),
    ] {
        let explained = explain(name).await;
        assert_eq!(explained.code, code, "{explained:?}");
        pages.push(explained.out);
    }
    assert_snapshot!("explain", pages.join("~~~~\n"));
    let by_path = format!(
        "{}/release-manifests/0000_50_web_deployment.yaml",
        release.path()
    );
    for name in [
        "Deployment shop/web",
        "deployment.apps/shop/web",
        "0000_50_web_deployment",
        &by_path,
    ] {
        let json = plan(&[release.path(), "--offline", "-ojson", "--explain", name])
            .await
            .json();
        assert_eq!(json["matches"].as_array().unwrap().len(), 1, "{name}");
        assert_eq!(json["matches"][0]["kind"], "Deployment");
    }
}

#[tokio::test]
async fn the_graph_is_mermaid_whatever_a_file_is_called() {
    let release = second().with("\"]; click <b>\u{1b}", &config_map("odd", "", "1"));
    assert_snapshot!(
        "graph",
        plan(&[release.path(), "--offline", "--graph"]).await.out
    );
    let json = plan(&[release.path(), "--offline", "--graph", "-ojson"])
        .await
        .json();
    let last = json!([{"name": "60_shop", "runLevel": "60", "manifests": 1, "awaits": ["shop"]}]);
    assert_eq!(json["stages"][4], last);
}

#[tokio::test]
async fn images_give_the_same_plan_as_their_folders() {
    let (registry, old, new) = (Registry::start().await, first(), second());
    let old_image = registry.push_release("shop:1.0.0", old.path()).await;
    registry.push_release("shop:1.1.0", new.path()).await;

    let pulled = plan(&[&registry.pull_spec("shop:1.1.0"), "--from", &old_image]).await;
    assert_eq!(
        pulled.out,
        plan(&[new.path(), "--from", old.path()]).await.out
    );
    let absent = plan(&[&registry.pull_spec("shop:9"), "--offline"]).await;
    assert!(
        absent.code == 1 && absent.err.contains("MANIFEST_UNKNOWN"),
        "{absent:?}"
    );
}

#[tokio::test]
async fn the_real_payload_is_selected_as_its_sources_count_it() {
    let payload = data_or_skip!().join("payload");
    for (set, included, deleted) in [("Default", 668, 7), ("TechPreviewNoUpgrade", 682, 4)] {
        let arguments = [
            payload.to_str().unwrap(),
            "--offline",
            "-ojson",
            "--feature-set",
            set,
        ];
        let report = plan(&arguments).await.json();
        let apply = included - deleted - 19;
        let summary =
            json!({"apply": apply, "delete": deleted, "await": 19, "leftOut": 813 - included});
        assert_eq!(
            (&report["summary"], &report["notes"]),
            (&summary, &json!([]))
        );
    }
}
