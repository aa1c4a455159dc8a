//! `cargo xtask consumers`: the library crates, as a project outside the checkout gets them.

use std::{fs, path::Path, process::Command};

use anyhow::{Context, ensure};
use plimsoll_sandbox::workspace_root;
use serde_json::Value;

use crate::cargo;

#[derive(Debug, clap::Args)]
pub(crate) struct Args {
    /// Also check each of the other library crates alone
    #[arg(long)]
    all: bool,
}

/// A project that uses one crate.
struct Consumer<'a> {
    package: &'a str,
    features: &'a [&'a str],
    /// What it must not depend on, however indirectly.
    without: &'a [&'a str],
    /// Other dependencies that `code` names.
    also: &'a str,
    code: &'a str,
}

const CORE: &[Consumer<'static>] = &[
    Consumer {
        package: "plimsoll-versionstore",
        features: &[],
        without: &["kube", "tokio"],
        also: "",
        code: r#"pub fn f() -> bool { plimsoll_versionstore::VersionStore::new().set("operator", "1") }"#,
    },
    Consumer {
        package: "plimsoll-conditions",
        features: &["k8s-openapi", "serde"],
        without: &["kube", "tokio"],
        also: "",
        code: r#"
            use k8s_openapi::{apimachinery::pkg::apis::meta::v1::Condition, jiff::Timestamp};
            pub fn f(list: &mut Vec<Condition>, now: Timestamp) -> bool {
                plimsoll_conditions::set(list, plimsoll_conditions::Update::new("Ready", true), now)
            }"#,
    },
    Consumer {
        package: "plimsoll-tasks",
        features: &[],
        without: &["kube"],
        also: "",
        code: r#"
            use plimsoll_tasks::{Outcome, Sequence};
            pub async fn f() -> Option<(String, Outcome)> {
                Sequence::new().task("A", async { Outcome::Done }).next().await
            }"#,
    },
    Consumer {
        package: "plimsoll-featuregates",
        features: &[],
        without: &["kube", "tokio"],
        also: "",
        code: r#"pub fn f() -> bool { plimsoll_featuregates::Gates::resolve(None, "1").is_enabled("A") }"#,
    },
    Consumer {
        package: "plimsoll-featuregates",
        features: &["watch"],
        without: &[],
        also: r#"kube = { version = "5", default-features = false, features = ["client"] }"#,
        code: r#"
            use plimsoll_featuregates::{Mapping, watch};
            pub async fn f(client: &kube::Client) -> kube::Result<bool> {
                Ok(watch::read(client, "1", Mapping::identity(["A"])).await?.is_on("A"))
            }"#,
    },
    Consumer {
        package: "plimsoll-clusteroperator",
        features: &[],
        without: &[],
        also: "",
        code: r#"
            use plimsoll_clusteroperator::{Pass, next_status};
            pub fn f(pass: &Pass, now: k8s_openapi::jiff::Timestamp) -> usize {
                next_status(&Default::default(), pass, now).conditions.len()
            }"#,
    },
];

/// Checks what is committed, since that is what a git URL gives.
pub(crate) fn run(args: Args) -> anyhow::Result<()> {
    let head = Command::new("git")
        .args(["rev-parse", "HEAD"])
        .current_dir(workspace_root())
        .output();
    let head = String::from_utf8(head.context("cannot run git")?.stdout)?;
    let source = format!(
        "git = \"file://{}\", rev = \"{}\"",
        workspace_root().display(),
        head.trim()
    );
    let (others, openapi) = workspace()?;
    let scratch = tempfile::tempdir()?;
    for kubernetes in ["earliest", "latest"] {
        let openapi =
            format!("k8s-openapi = {{ version = \"{openapi}\", features = [\"{kubernetes}\"] }}");
        let others = others.iter().filter(|_| args.all && kubernetes == "latest");
        let others: Vec<_> = others
            .map(|package| Consumer {
                package,
                features: &[],
                without: &[],
                also: "",
                code: "",
            })
            .collect();
        for consumer in CORE.iter().chain(&others) {
            let name = format!(
                "{} {:?} with the {kubernetes} Kubernetes",
                consumer.package, consumer.features
            );
            consumer
                .check(scratch.path(), &source, &openapi)
                .with_context(|| name.clone())?;
            println!("ok: {name}");
        }
    }
    Ok(())
}

/// The published libraries that are not among [`CORE`], and the version of k8s-openapi that all need.
fn workspace() -> anyhow::Result<(Vec<String>, String)> {
    let output = cargo::command(&["metadata", "--no-deps", "--format-version=1"]).output()?;
    let metadata: Value =
        serde_json::from_slice(&output.stdout).context("cargo metadata failed")?;
    let packages = metadata["packages"].as_array().into_iter().flatten();
    let published = packages
        .clone()
        .filter(|package| package["publish"].is_null());
    let others = (published.filter_map(|package| package["name"].as_str())).filter(|name| {
        name.starts_with("plimsoll-") && CORE.iter().all(|core| core.package != *name)
    });
    let openapi = (packages
        .flat_map(|package| package["dependencies"].as_array())
        .flatten())
    .find(|dependency| dependency["name"] == "k8s-openapi")
    .and_then(|dependency| dependency["req"].as_str());
    Ok((
        others.map(str::to_owned).collect(),
        openapi
            .context("nothing depends on k8s-openapi")?
            .to_owned(),
    ))
}

impl Consumer<'_> {
    /// Projects take turns in one folder, so that they share what they can of a build.
    fn check(&self, dir: &Path, source: &str, openapi: &str) -> anyhow::Result<()> {
        let Self {
            package,
            features,
            also,
            ..
        } = self;
        let manifest = format!(
            "[package]\nname = \"consumer\"\nedition = \"2024\"\n\n[workspace]\n\n[dependencies]\n\
             {package} = {{ {source}, features = {features:?} }}\n{openapi}\n{also}\n"
        );
        fs::create_dir_all(dir.join("src"))?;
        fs::write(dir.join("Cargo.toml"), manifest)?;
        fs::write(dir.join("src/lib.rs"), self.code)?;
        let command = |args: &[&str]| {
            let mut command = cargo::command(args);
            command
                .current_dir(dir)
                .env("CARGO_TARGET_DIR", dir.join("target"));
            command
        };
        cargo::run(&mut command(&["check", "--quiet"]))?;

        let tree = command(&[
            "tree",
            "--edges=normal",
            "--prefix=none",
            "--package",
            package,
        ])
        .output()?;
        let tree = String::from_utf8(tree.stdout)?;
        ensure!(tree.starts_with(package), "cargo tree failed");
        for name in tree.lines().filter_map(|line| line.split(' ').next()) {
            ensure!(!self.without.contains(&name), "it pulls in {name}");
        }
        Ok(())
    }
}
