//! The layers of `docs/architecture.md`, and what each crate never uses.
#![expect(
    clippy::unwrap_used,
    reason = "a helper that cannot go on fails its test"
)]

use std::{
    collections::{BTreeMap, BTreeSet},
    process::Command,
};

use serde_json::Value;

/// A crate may depend only on earlier rows.
const LAYERS: &[&[&str]] = &[
    &[
        "text",
        "versionstore",
        "conditions",
        "featuregates",
        "tasks",
        "proxy",
    ],
    &["api", "health", "manifest", "term", "verify"],
    &["payload", "updates", "runtime-core"],
    &["runtime", "registry"],
    &["apply", "clusteroperator", "image"],
    &["inventory", "source"],
    &["rollout", "check"],
    &["component", "machineconfig", "clusterversion"],
    &["plan"],
    &["inspect"],
    &["release"],
    &["plimsoll"],
    &["sandbox", "sibling-operator", "concurrent-operator"],
    &["soak"],
    &["xtask"],
];

const CLIENT: &[&str] = &["kube-client", "hyper", "reqwest"];
const NEVER: &[(&str, &[&str])] = &[
    ("versionstore", &["kube", "tokio"]),
    ("conditions", &["kube", "tokio"]),
    ("featuregates", &["kube", "tokio"]),
    ("tasks", &["kube"]),
    ("api", CLIENT),
    ("health", &["kube", "tokio", "cel"]),
    ("manifest", CLIENT),
    ("payload", CLIENT),
    ("updates", CLIENT),
    ("verify", &["kube", "tokio", "hyper", "reqwest"]),
    ("runtime", &["plimsoll-api", "plimsoll-featuregates"]),
    (
        "apply",
        &["plimsoll-conditions", "plimsoll-clusteroperator"],
    ),
    ("registry", &["kube"]),
    ("term", &["kube", "tokio", "clap"]),
    ("check", &["pgp", "cel", "reqwest"]),
    ("clusteroperator", &["clap", "notify", "prometheus-client"]),
    (
        "plimsoll",
        &["plimsoll-sandbox", "openssl", "native-tls", "aws-lc-rs"],
    ),
];

fn cargo(args: &[&str]) -> String {
    let output = Command::new(env!("CARGO"))
        .args(args)
        .env_remove("CARGO_RESOLVER_FEATURE_UNIFICATION")
        .output()
        .unwrap();
    assert!(
        output.status.success(),
        "{}",
        String::from_utf8_lossy(&output.stderr)
    );
    String::from_utf8(output.stdout).unwrap()
}

fn short(package: &str) -> &str {
    package.strip_prefix("plimsoll-").unwrap_or(package)
}

/// Each member's dependencies, those of its tests aside.
fn members() -> BTreeMap<String, Vec<Value>> {
    let metadata: Value = cargo(&["metadata", "--format-version=1", "--no-deps"])
        .parse()
        .unwrap();
    let member = |package: &Value| {
        let built = package["dependencies"]
            .as_array()
            .unwrap()
            .iter()
            .filter(|dependency| dependency["kind"] != "dev");
        (
            package["name"].as_str().unwrap().to_owned(),
            built.cloned().collect(),
        )
    };
    metadata["packages"]
        .as_array()
        .unwrap()
        .iter()
        .map(member)
        .collect()
}

#[test]
fn a_crate_depends_only_on_the_layers_above_it() {
    let layer = |name: &str| {
        LAYERS
            .iter()
            .position(|row| row.contains(&short(name)))
            .unwrap_or_else(|| panic!("{name} has no layer"))
    };
    for (name, dependencies) in members() {
        for ours in dependencies
            .iter()
            .filter(|dependency| dependency["path"].is_string())
        {
            let dependency = ours["name"].as_str().unwrap();
            assert!(
                layer(dependency) < layer(&name),
                "{name} depends on {dependency}"
            );
        }
    }
}

#[test]
fn only_programs_choose_a_kubernetes_version() {
    for (name, dependencies) in members() {
        let chooses = dependencies.iter().any(|dependency| {
            dependency["name"] == "k8s-openapi" && dependency["features"] != serde_json::json!([])
        });
        assert!(
            !chooses
                || [
                    "plimsoll",
                    "xtask",
                    "sibling-operator",
                    "concurrent-operator"
                ]
                .contains(&name.as_str()),
            "{name}"
        );
    }
}

#[test]
fn no_crate_pulls_in_what_it_must_never_use() {
    for (name, banned) in NEVER {
        let package = if *name == "plimsoll" {
            (*name).to_owned()
        } else {
            format!("plimsoll-{name}")
        };
        let tree = cargo(&[
            "tree",
            "--edges=normal",
            "--prefix=none",
            "--package",
            &package,
        ]);
        let used: BTreeSet<_> = tree
            .lines()
            .filter_map(|line| line.split(' ').next())
            .collect();
        assert!(used.contains(package.as_str()));
        assert_eq!(
            banned.iter().find(|banned| used.contains(**banned)),
            None,
            "{name}"
        );
    }
}
