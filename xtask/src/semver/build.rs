//! Runs rustdoc on a commit's libraries, reusing the dependencies that clippy has checked.

use std::{
    collections::BTreeSet,
    fs,
    os::unix::fs::PermissionsExt,
    path::{Path, PathBuf},
    process::Command,
};

use anyhow::{Context, ensure};
use plimsoll_sandbox::workspace_root;
use serde_json::Value;

use super::docs::Docs;
use crate::cargo;

/// JSON output is unstable. Build scripts watch `RUSTC_BOOTSTRAP`, so setting it for cargo itself
/// would rebuild every dependency.
const RUSTDOC: &str = "#!/bin/sh\nRUSTC_BOOTSTRAP=1 exec rustdoc \"$@\"\n";
const RUSTDOC_FLAGS: &str = "-Zunstable-options --output-format=json --cap-lints=allow";

/// A workspace member that has a library.
pub(super) struct Library {
    pub(super) package: String,
    /// The crate's name in Rust paths.
    pub(super) name: String,
    /// The features to turn on, besides the default ones.
    pub(super) features: Vec<String>,
    folder: PathBuf,
}

impl Library {
    /// The libraries of the workspace at `root`, each with all of its features.
    pub(super) fn all_in(root: &Path) -> anyhow::Result<Vec<Self>> {
        let metadata = cargo::metadata(root)?;
        let packages = metadata["packages"].as_array().into_iter().flatten();
        Ok(packages.filter_map(Self::of).collect())
    }

    fn of(package: &Value) -> Option<Self> {
        let mut targets = package["targets"].as_array()?.iter();
        let target = targets.find(|target| target["kind"][0] == "lib")?;
        let manifest = Path::new(package["manifest_path"].as_str()?);
        let features = package["features"].as_object()?.keys();
        Some(Self {
            package: package["name"].as_str()?.to_owned(),
            name: target["name"].as_str()?.to_owned(),
            features: features
                .filter(|name| *name != "default")
                .cloned()
                .collect(),
            folder: manifest.parent()?.to_owned(),
        })
    }
}

/// The full hash of a commit, if this checkout has it.
pub(super) fn find_commit(revision: &str) -> Option<String> {
    let commit = format!("{revision}^{{commit}}");
    let mut command = git(&["rev-parse", "--quiet", "--verify", "--end-of-options"]);
    cargo::output(command.arg(commit)).ok()
}

fn git(args: &[&str]) -> Command {
    let mut command = Command::new("git");
    command.args(args).current_dir(workspace_root());
    command
}

pub(super) struct Builder {
    /// `semver` in the target folder.
    scratch: PathBuf,
    /// Where cargo keeps this workspace's intermediate files.
    build_dir: PathBuf,
    /// Lines of a `Cargo.toml` that ask for each third-party crate with the features that clippy's
    /// run gives it. With other features, cargo would check it and its dependents again.
    third_party: String,
}

impl Builder {
    pub(super) fn new() -> anyhow::Result<Self> {
        let metadata = cargo::metadata(workspace_root())?;
        let folder = |key: &str| {
            let path = metadata[key].as_str().map(PathBuf::from);
            path.with_context(|| format!("cargo metadata gives no {key}"))
        };
        let scratch = folder("target_directory")?.join("semver");
        fs::create_dir_all(&scratch)?;
        let rustdoc = scratch.join("rustdoc");
        fs::write(&rustdoc, RUSTDOC)?;
        fs::set_permissions(&rustdoc, fs::Permissions::from_mode(0o755))?;
        Ok(Self {
            scratch,
            build_dir: folder("build_directory")?,
            third_party: third_party()?,
        })
    }

    /// Unpacks a commit, unless an earlier run has, and returns its folder.
    pub(super) fn export(&self, commit: &str) -> anyhow::Result<PathBuf> {
        let folder = self.scratch.join(commit);
        if !folder.exists() {
            let archive = git(&["archive", commit]).output()?;
            let errors = String::from_utf8_lossy(&archive.stderr);
            ensure!(archive.status.success(), "git archive failed: {errors}");
            let partial = tempfile::tempdir_in(&self.scratch)?;
            tar::Archive::new(&*archive.stdout).unpack(partial.path())?;
            fs::rename(partial.keep(), &folder)?;
        }
        Ok(folder)
    }

    /// Documents the libraries as the dependencies of a scratch package named `side`.
    pub(super) fn document(&self, side: &str, libraries: &[Library]) -> anyhow::Result<Docs> {
        let dir = self.scratch.join(side);
        let mut manifest = format!(
            "[package]\nname = \"{side}\"\nedition = \"2024\"\n[lib]\npath = \"lib.rs\"\n\
             [workspace]\n[dependencies]\n{}",
            self.third_party
        );
        for library in libraries {
            manifest += &format!(
                "{} = {{ path = {:?}, features = {:?} }}\n",
                library.package, library.folder, library.features
            );
        }
        fs::create_dir_all(&dir)?;
        fs::write(dir.join("Cargo.toml"), manifest)?;
        fs::write(dir.join("lib.rs"), "")?;
        fs::copy(workspace_root().join("Cargo.lock"), dir.join("Cargo.lock"))?;

        let mut command = cargo::command(&["doc", "--no-deps", "--lib", "--package", side]);
        let packages = libraries.iter().map(|library| &library.package);
        (command.args(packages.map(|package| format!("--package={package}"))))
            // Cargo reads the profiles from it, which must match too.
            .arg("--config")
            .arg(workspace_root().join("Cargo.toml"))
            .current_dir(&dir)
            .env("CARGO_TARGET_DIR", dir.join("target"))
            .env("CARGO_BUILD_BUILD_DIR", &self.build_dir)
            .env("RUSTDOC", self.scratch.join("rustdoc"))
            .env("RUSTDOCFLAGS", RUSTDOC_FLAGS);
        cargo::run(&mut command)?;
        let names = libraries.iter().map(|library| library.name.as_str());
        Docs::read(&dir.join("target/doc"), names)
    }
}

fn third_party() -> anyhow::Result<String> {
    let tree = cargo::output(&mut cargo::command(&[
        "tree",
        "--workspace",
        "--all-features",
        "--edges=normal,dev",
        "--depth=1",
        "--no-dedupe",
        "--prefix=none",
        "--format={p} {f}",
    ]))?;
    let lines = BTreeSet::from_iter(tree.lines().filter_map(|line| {
        // The folder that follows a workspace member's version is absolute.
        let mut words = line.split(' ').filter(|word| !word.starts_with('('));
        let (name, version) = (words.next()?, words.next()?.strip_prefix('v')?);
        let features = Vec::from_iter(words.next().unwrap_or_default().split_terminator(','));
        (!line.contains(" (/")).then(|| {
            format!(
                "{name} = {{ version = \"{version}\", default-features = false, features = {features:?} }}\n"
            )
        })
    }));
    Ok(lines.into_iter().collect())
}
