//! What `plimsoll component render` prints.

use plimsoll_sandbox::{Sandbox, yaml};
use serde_json::{Map, Value, json};

use crate::{
    folder::{Folder, config_map},
    pod::{files, text},
};

/// Strings that YAML 1.1, as kubectl reads it, takes for something else unless they are quoted.
#[rustfmt::skip]
const AWKWARD: &[&str] = &[
    "on", "Off", "y", "N", "yes", "true", "~", "null", "NULL", "0744", "0o17", "089", "0x1F", "0b11", "-0b1", "1_000", "4.10", "1e3", "1.", ".5",
    "+1", ".inf", "-.Inf", ".NaN", "1:30", "2026-01-01", "2026-01-01T00:00:00Z", "=", "<<", "-", "- a", "a: b", "a:", "a #b", "#", "*a", "&a",
    "!a", "%a", "@a", "`a", "|", ">", "? a", "[", "{}", "'", "\"", "\\", "", " ", " a", "a ", "\ta", "---", "...", "a\n---\nb\n", "a\n\n", "\n",
    "\n a\n", "  a\nb\n", "a \nb", "a\r\nb\r\n", "a\n\tb\n", "\ta\n", "\u{1b}[2J", "a\n\u{1b}\n", "\u{7f}", "\u{85}", "a\n\u{85}b\n", "a\u{2028}b",
    "a\n\u{2029}b\n", "\u{feff}a", "a\n\u{fffe}\n", "é🦀",
];

#[tokio::test]
async fn kubectl_reads_every_string_back_as_it_was() {
    let cluster = Sandbox::shared().await.unwrap();
    let namespace = cluster.namespace("deploy").await;
    let long = [
        "word ".repeat(60),
        "word  ".repeat(60) + "\n",
        "word ".repeat(60) + "word",
    ];
    let values = AWKWARD
        .iter()
        .copied()
        .chain(long.iter().map(String::as_str));
    let mut data: Map<_, _> = values
        .enumerate()
        .map(|(index, value)| (format!("k{index}"), json!(value)))
        .collect();
    let is_key = |key: &&&str| {
        !["", "..."].contains(key)
            && key
                .chars()
                .all(|c| c.is_ascii_alphanumeric() || "-._".contains(c))
    };
    data.extend(
        AWKWARD
            .iter()
            .filter(is_key)
            .map(|key| (key.to_string(), json!(key))),
    );
    let object = json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "a", "namespace": namespace}, "data": data});
    let folder = Folder::new(&[("a.yaml", &plimsoll_component::to_yaml(&[object]).unwrap())]);
    cluster
        .kubectl(&["create", "-f", folder.path().to_str().unwrap()])
        .await;
    let stored = cluster.get("ConfigMap", &format!("{namespace}/a")).await;
    let changed: Vec<_> = data
        .iter()
        .map(|(key, value)| (value, &stored["data"][key]))
        .filter(|(value, stored)| value != stored)
        .collect();
    assert!(changed.is_empty(), "{changed:?}");
}

#[tokio::test]
async fn the_pod_gets_the_files_and_the_version_as_they_were() {
    let cluster = Sandbox::shared().await.unwrap();
    let secret =
        "{apiVersion: v1, kind: Secret, metadata: {name: a}, stringData: {password: hunter2}}";
    for (first, kind) in [(&*config_map("a"), "configMap"), (secret, "secret")] {
        let name = cluster.namespace("deploy").await;
        let config = format!(
            "name: {name}\ntasks: [{{name: A, manifests: [./a/, a_b.yaml, 'a b.yaml']}}]\n"
        );
        let given = [
            ("a/b.yaml", first),
            ("a b.yaml", &config_map("b")),
            ("a_b.yaml", &format!("  # é \n\n{}\n\n", config_map("c"))),
            ("component.yaml", &config),
        ];
        let folder = Folder::new(&given);
        folder.write("unused.yaml", "]");
        folder.deploy(&cluster, "4.10").await;

        let pod = cluster
            .get("Deployment", &format!("{name}/{name}-operator"))
            .await["spec"]["template"]["spec"]
            .take();
        assert_eq!(
            pod["containers"][0]["env"][0],
            json!({"name": "RELEASE_VERSION", "value": "4.10"})
        );
        assert!(pod["volumes"][0][kind].is_object(), "{pod}");
        assert_eq!(
            files(&cluster, &name, &pod["volumes"][0]).await,
            given.map(|(path, text)| (path.to_owned(), text.to_owned()))
        );
    }
}

#[test]
fn deleting_what_was_rendered_would_take_no_one_elses_namespace() {
    let manifests = [
        config_map("a, namespace: theirs"),
        config_map("a, namespace: ours"),
        "{apiVersion: v1, kind: Namespace, metadata: {name: ours}}".into(),
    ];
    let folder = Folder::new(&[
        (
            "component.yaml",
            "name: shop\ntasks: [{name: A, manifests: [a.yaml]}]",
        ),
        ("a.yaml", &manifests.join("---\n")),
    ]);
    let objects: Vec<Value> = yaml(&folder.output("render", &[]));
    let namespaces = objects
        .iter()
        .filter(|object| object["kind"] == "Namespace");
    assert_eq!(
        Vec::from_iter(namespaces.map(|object| text(&object["metadata"]["name"]))),
        ["ours", "shop"]
    );
}

#[test]
fn what_could_not_run_is_refused() {
    let outside = Folder::new(&[("b.yaml", &config_map("b"))]);
    let outside = format!(
        "../{}/b.yaml",
        outside.path().file_name().unwrap().display()
    );
    for (path, manifest, cause) in [
        (
            &*outside,
            config_map("a"),
            "only files inside DIR can be mounted",
        ),
        (
            "a.yaml",
            config_map("shop-operator").replace("ConfigMap", "ServiceAccount"),
            "DIR/a.yaml:1",
        ),
        (
            "a.yaml",
            format!("{}# {}\n", config_map("a"), "x".repeat(1 << 20)),
            "do not fit a ConfigMap's 1048576; pass --push",
        ),
    ] {
        let config = format!("name: shop\ntasks: [{{name: A, manifests: [{path}]}}]");
        let stderr = Folder::new(&[("component.yaml", &config), ("a.yaml", &manifest)])
            .refusal("render", &[]);
        assert!(stderr.contains(cause), "{stderr}");
    }
}

#[test]
fn the_files_are_immutable_and_named_by_their_content() {
    let rendered = |key: &str, args: &[&str]| {
        let config = "name: shop\ntasks: [{name: A, manifests: [a.yaml]}]";
        let folder = Folder::new(&[("component.yaml", config), ("a.yaml", &config_map(key))]);
        let mut objects = yaml(&folder.output("render", args)).into_iter();
        let files = objects
            .find(|object| object["kind"] == "ConfigMap")
            .unwrap();
        assert_eq!(files["immutable"], true);
        text(&files["metadata"]["name"]).to_owned()
    };
    let first = rendered("a", &["--release-version=1"]);
    assert_eq!(rendered("a", &["--release-version=2"]), first);
    assert_ne!(rendered("b", &["--release-version=1"]), first);
    // A release tool that replaces this version in the files replaces it in their name too.
    assert_eq!(rendered("a", &[]), format!("{first}-0.0.1-snapshot"));
}
