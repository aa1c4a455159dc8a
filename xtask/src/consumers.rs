//! `cargo xtask consumers`: the library crates, as a project outside the checkout gets them.

use std::{fs, path::PathBuf, process::Command};

use anyhow::{Context, ensure};
use plimsoll_sandbox::workspace_root;
use tempfile::TempDir;

use crate::cargo;

#[derive(Debug, clap::Args)]
pub(crate) struct Args {
    /// Also check each of the other library crates alone
    #[arg(long)]
    all: bool,
}

/// One use of one crate.
#[derive(Clone, Copy)]
struct Consumer<'a> {
    package: &'a str,
    features: &'a [&'a str],
    /// The table of `Cargo.toml` that names it.
    table: &'a str,
    /// What it must not depend on, however indirectly.
    without: &'a [&'a str],
    /// Another dependency that `code` names.
    also: &'a str,
    code: &'a str,
}

const PLAIN: Consumer<'static> = Consumer {
    package: "",
    features: &[],
    table: "dependencies",
    without: &[],
    also: "",
    code: "",
};

/// These need no Kubernetes version.
const WITHOUT_KUBERNETES: &[Consumer<'static>] = &[
    Consumer {
        package: "plimsoll-versionstore",
        without: &["k8s-openapi", "kube", "tokio"],
        code: r#"pub fn f() -> bool { plimsoll_versionstore::VersionStore::new().set("operator", "1") }"#,
        ..PLAIN
    },
    Consumer {
        package: "plimsoll-versionstore",
        features: &["serde"],
        without: &["k8s-openapi", "kube", "tokio"],
        also: r#"serde_json = "1""#,
        code: r#"pub fn f() -> Option<plimsoll_versionstore::Versions> { serde_json::from_str("{}").ok() }"#,
        ..PLAIN
    },
    Consumer {
        package: "plimsoll-conditions",
        without: &["k8s-openapi", "kube", "tokio"],
        code: "pub use plimsoll_conditions::{Inertia, Union};",
        ..PLAIN
    },
    Consumer {
        package: "plimsoll-conditions",
        features: &["schemars"],
        without: &["k8s-openapi", "kube", "tokio"],
        ..PLAIN
    },
    Consumer {
        package: "plimsoll-tasks",
        without: &["k8s-openapi", "kube"],
        code: r#"
            use plimsoll_tasks::{Outcome, Sequence};
            pub async fn f() -> Option<(String, Outcome)> {
                Sequence::new().task("A", async { Outcome::Done }).next().await
            }"#,
        ..PLAIN
    },
    Consumer {
        package: "plimsoll-featuregates",
        without: &["k8s-openapi", "kube", "tokio"],
        code: r#"pub fn f() -> bool { plimsoll_featuregates::Gates::resolve(None, "1").is_enabled("A") }"#,
        ..PLAIN
    },
];

const WITH_KUBERNETES: &[Consumer<'static>] = &[
    Consumer {
        package: "plimsoll-conditions",
        features: &["k8s-openapi", "serde"],
        without: &["kube", "tokio"],
        code: r#"
            use k8s_openapi::{apimachinery::pkg::apis::meta::v1::Condition, jiff::Timestamp};
            pub fn f(list: &mut Vec<Condition>, now: Timestamp) -> bool {
                plimsoll_conditions::set(list, plimsoll_conditions::Update::new("Ready", true), now)
            }"#,
        ..PLAIN
    },
    Consumer {
        package: "plimsoll-featuregates",
        features: &["watch"],
        also: r#"kube = { version = "5", default-features = false, features = ["client"] }"#,
        code: r#"
            use plimsoll_featuregates::{Mapping, watch};
            pub async fn f(client: &kube::Client) -> kube::Result<bool> {
                Ok(watch::read(client, "1", Mapping::identity(["A"])).await?.is_on("A"))
            }"#,
        ..PLAIN
    },
    Consumer {
        package: "plimsoll-clusteroperator",
        without: &["clap", "notify", "prometheus-client"],
        code: r#"
            use plimsoll_clusteroperator::{Pass, next_status};
            pub fn f(pass: &Pass, now: k8s_openapi::jiff::Timestamp) -> usize {
                next_status(&Default::default(), pass, now).conditions.len()
            }"#,
        ..PLAIN
    },
    Consumer {
        package: "plimsoll-sandbox",
        features: &["check"],
        table: "dev-dependencies",
        without: &[
            "plimsoll-clusterversion",
            "plimsoll-component",
            "cel",
            "pgp",
        ],
        code: r#"
            #[cfg(test)]
            pub async fn f() -> Result<(), plimsoll_sandbox::Error> {
                let cluster = plimsoll_sandbox::Sandbox::start().await?;
                cluster.install_openshift_crds(&["clusteroperators"]).await;
                cluster.watch_operators(&["--strict"]).await.passes().await;
                Ok(())
            }"#,
        ..PLAIN
    },
];

/// Checks what is committed, since that is what a git URL gives.
pub(crate) fn run(args: Args) -> anyhow::Result<()> {
    let project = Project::new()?;
    for consumer in WITHOUT_KUBERNETES {
        project.check(&[*consumer], None)?;
    }
    for consumer in WITH_KUBERNETES {
        project.check(&[*consumer], Some("latest"))?;
    }
    // Together, because each set of features costs another check of k8s-openapi.
    project.check(WITH_KUBERNETES, Some("earliest"))?;
    if args.all {
        let is_done = |package: &str| {
            (WITHOUT_KUBERNETES.iter().chain(WITH_KUBERNETES)).any(|done| done.package == package)
        };
        for package in &cargo::published(workspace_root())? {
            if !is_done(package) {
                project.check(&[Consumer { package, ..PLAIN }], Some("latest"))?;
            }
        }
    }
    Ok(())
}

/// A package in a temporary folder. It uses the workspace's lockfile and build folder, so that
/// nothing is resolved or checked twice.
struct Project {
    dir: TempDir,
    build_dir: PathBuf,
    /// The keys of a dependency that name this repository's HEAD.
    source: String,
    /// The workspace's version requirement for k8s-openapi.
    openapi: String,
}

impl Project {
    fn new() -> anyhow::Result<Self> {
        let root = workspace_root();
        let mut git = Command::new("git");
        let head = cargo::output(git.args(["rev-parse", "HEAD"]).current_dir(root))?;
        let metadata = cargo::metadata(root)?;
        let packages = metadata["packages"].as_array().into_iter().flatten();
        let openapi = (packages.flat_map(|package| package["dependencies"].as_array()))
            .flatten()
            .find(|dependency| dependency["name"] == "k8s-openapi")
            .and_then(|dependency| dependency["req"].as_str());
        let build_dir = metadata["build_directory"].as_str();
        Ok(Self {
            dir: tempfile::tempdir()?,
            build_dir: build_dir.context("cargo names no build folder")?.into(),
            source: format!("git = \"file://{}\"\nrev = \"{head}\"", root.display()),
            openapi: openapi.context("nothing depends on k8s-openapi")?.into(),
        })
    }

    /// `kubernetes` is the feature of k8s-openapi that chooses a version.
    fn check(&self, consumers: &[Consumer], kubernetes: Option<&str>) -> anyhow::Result<()> {
        let names = (consumers.iter())
            .map(|consumer| format!("{} {:?}", consumer.package, consumer.features));
        let mut name = Vec::from_iter(names).join(", ");
        name.extend(kubernetes.map(|version| format!(" with the {version} Kubernetes")));
        self.write(consumers, kubernetes)?;
        cargo::run(&mut self.cargo(&["check", "--quiet", "--tests"]))
            .with_context(|| name.clone())?;
        // Beside other crates, one gets the features that they ask for too.
        if let [consumer] = consumers {
            (self.check_dependencies(consumer)).with_context(|| name.clone())?;
        }
        println!("ok: {name}");
        Ok(())
    }

    fn write(&self, consumers: &[Consumer], kubernetes: Option<&str>) -> anyhow::Result<()> {
        let mut manifest = "[package]\nname = \"consumer\"\nedition = \"2024\"\n\
                            [lib]\npath = \"lib.rs\"\n[workspace]\n[dependencies]\n"
            .to_owned();
        manifest.extend(kubernetes.map(|version| {
            let openapi = &self.openapi;
            format!("k8s-openapi = {{ version = \"{openapi}\", features = [\"{version}\"] }}\n")
        }));
        manifest.extend(consumers.iter().flat_map(|consumer| [consumer.also, "\n"]));
        let mut code = String::new();
        for (index, consumer) in consumers.iter().enumerate() {
            let (table, package) = (consumer.table, consumer.package);
            manifest += &format!(
                "[{table}.{package}]\n{}\nfeatures = {:?}\n",
                self.source, consumer.features
            );
            code += &format!("pub mod case{index} {{ {} }}\n", consumer.code);
        }
        let dir = self.dir.path();
        fs::write(dir.join("Cargo.toml"), manifest)?;
        fs::write(dir.join("lib.rs"), format!("#![allow(dead_code)]\n{code}"))?;
        fs::copy(workspace_root().join("Cargo.lock"), dir.join("Cargo.lock"))?;
        Ok(())
    }

    fn check_dependencies(&self, consumer: &Consumer) -> anyhow::Result<()> {
        let mut command = self.cargo(&["tree", "--edges=normal,dev", "--prefix=none"]);
        let tree = cargo::output(&mut command)?;
        let names = Vec::from_iter(tree.lines().filter_map(|line| line.split(' ').next()));
        ensure!(names.contains(&consumer.package), "cargo tree omits it");
        for name in consumer.without {
            ensure!(!names.contains(name), "it depends on {name}");
        }
        Ok(())
    }

    fn cargo(&self, args: &[&str]) -> Command {
        let mut command = cargo::command(args);
        (command.current_dir(self.dir.path()))
            .env("CARGO_TARGET_DIR", self.dir.path().join("target"))
            .env("CARGO_BUILD_BUILD_DIR", &self.build_dir)
            .env("CARGO_PROFILE_DEV_DEBUG", "false");
        command
    }
}
