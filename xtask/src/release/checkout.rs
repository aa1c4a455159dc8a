//! The tree that a release is made from: the repository itself, or for a dry run a clone of it.

use std::{
    env, fs,
    path::{Path, PathBuf},
    process::Command,
};

use anyhow::{Context, ensure};
use semver::Version;
use tempfile::TempDir;

use super::{output, repository, version};
use crate::cargo::{self, metadata, published};

pub(super) struct Checkout {
    repository: PathBuf,
    clone: Option<TempDir>,
    /// The repository's, so that a clone reuses the build of the dependencies.
    target_dir: PathBuf,
}

impl Checkout {
    /// The repository as it is.
    pub(super) fn here() -> anyhow::Result<Self> {
        let repository = repository()?;
        let target_dir = metadata(&repository)?["target_directory"]
            .as_str()
            .context("cargo names no target directory")?
            .into();
        Ok(Self {
            repository,
            clone: None,
            target_dir,
        })
    }

    pub(super) fn open(dry_run: bool) -> anyhow::Result<Self> {
        let mut checkout = Self::here()?;
        let changes = checkout.git(&["status", "--porcelain"])?;
        ensure!(
            dry_run || changes.is_empty(),
            "a release is made from a commit; commit or remove these:\n{changes}"
        );
        if dry_run {
            if !changes.is_empty() {
                eprintln!("warning: a dry run leaves uncommitted changes out");
            }
            let clone = tempfile::tempdir()?;
            checkout.git(&[
                "-c",
                "advice.detachedHead=false",
                "clone",
                "--quiet",
                ".",
                &clone.path().to_string_lossy(),
            ])?;
            checkout.clone = Some(clone);
        }
        Ok(checkout)
    }

    pub(super) fn path(&self) -> &Path {
        self.clone.as_ref().map_or(&self.repository, TempDir::path)
    }

    pub(super) fn dist(&self) -> PathBuf {
        self.repository.join("dist")
    }

    pub(super) fn git(&self, args: &[&str]) -> anyhow::Result<String> {
        output(Command::new("git").args(args).current_dir(self.path()))
    }

    pub(super) fn cargo(&self, args: &[&str]) -> Command {
        let mut command = cargo::command(args);
        command
            .current_dir(self.path())
            .env("CARGO_TARGET_DIR", &self.target_dir);
        command
    }

    /// Returns the version to release.
    pub(super) fn set_version(&self, new: Option<&Version>) -> anyhow::Result<String> {
        let path = self.path().join("Cargo.toml");
        let manifest = fs::read_to_string(&path)?;
        let version = new.cloned().map_or_else(|| version::get(&manifest), Ok)?;
        let edited = version::set(&manifest, &version)?;
        let tagged = self.git(&[
            "tag",
            "--list",
            &format!("v{version}"),
            "--format=%(objectname)%(*objectname)",
        ])?;
        ensure!(
            self.clone.is_some()
                || tagged.is_empty()
                || tagged.ends_with(&self.git(&["rev-parse", "HEAD"])?),
            "v{version} is the tag of another commit; give a new version"
        );
        if edited != manifest {
            fs::write(&path, edited)?;
            cargo::run(&mut self.cargo(&["update", "--quiet", "--workspace"]))?;
        }
        Ok(version.to_string())
    }

    /// A cargo command that links statically, and leaves no path of this machine in what it builds.
    pub(super) fn static_cargo(&self, args: &[&str], target: &str) -> anyhow::Result<Command> {
        let home = env::var_os("CARGO_HOME")
            .map(PathBuf::from)
            .or_else(|| Some(env::home_dir()?.join(".cargo")));
        let flags = [
            "-Ctarget-feature=+crt-static".to_owned(),
            // Otherwise it asks the dynamic linker for the call, finds none, and needs /dev/urandom.
            r#"--cfg=getrandom_backend="linux_getrandom""#.to_owned(),
            format!(
                "--remap-path-prefix={}=/cargo",
                home.context("cannot find cargo's home")?.display()
            ),
            format!("--remap-path-prefix={}=/target", self.target_dir.display()),
        ];
        let mut command = self.cargo(args);
        command
            .args(["--locked", "--target", target])
            .env("CARGO_ENCODED_RUSTFLAGS", flags.join("\x1f"));
        Ok(command)
    }

    pub(super) fn build(&self, target: &str) -> anyhow::Result<PathBuf> {
        cargo::run(&mut self.static_cargo(&["build", "--release", "--package=plimsoll"], target)?)?;
        Ok(self.target_dir.join(target).join("release/plimsoll"))
    }

    /// `cargo package` or `cargo publish`, which take the crates in the order of their dependencies.
    pub(super) fn for_crates(&self, verb: &str) -> anyhow::Result<Command> {
        let mut command = self.cargo(&[verb, "--locked"]);
        command.args(
            published(self.path())?
                .iter()
                .map(|name| format!("--package={name}")),
        );
        command.env("K8S_OPENAPI_ENABLED_VERSION", cargo::kubernetes_version()?);
        Ok(command)
    }

    pub(super) fn package(&self, version: &str, verify: bool) -> anyhow::Result<Vec<PathBuf>> {
        // A dry run's new version is not committed.
        let dirty = self.clone.is_some().then_some("--allow-dirty");
        cargo::run(
            self.for_crates("package")?
                .args(dirty)
                .args((!verify).then_some("--no-verify")),
        )?;
        let file = |name| {
            self.target_dir
                .join(format!("package/{name}-{version}.crate"))
        };
        Ok(published(self.path())?.into_iter().map(file).collect())
    }

    /// Commits a new version, unless this is a dry run. Returns the commit at HEAD and its time.
    pub(super) fn commit(&self, version: &str) -> anyhow::Result<(String, jiff::Timestamp)> {
        if self.clone.is_none()
            && !self
                .git(&["status", "--porcelain", "Cargo.toml"])?
                .is_empty()
        {
            self.git(&[
                "commit",
                "--quiet",
                "--message",
                &format!("Release {version}"),
                "Cargo.toml",
                "Cargo.lock",
            ])?;
        }
        let head = self.git(&["log", "-1", "--no-show-signature", "--format=%H %cI"])?;
        let (commit, time) = head.split_once(' ').context("there is no commit")?;
        Ok((commit.to_owned(), time.parse()?))
    }

    pub(super) fn tag(&self, version: &str) -> anyhow::Result<()> {
        let tag = format!("v{version}");
        if self.clone.is_none() && self.git(&["tag", "--list", &tag])?.is_empty() {
            self.git(&[
                "tag",
                "--annotate",
                "--message",
                &format!("Plimsoll {version}"),
                &tag,
            ])?;
            println!("tagged {tag}");
        }
        Ok(())
    }
}
