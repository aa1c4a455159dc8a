//! `cargo xtask semver REV`: whether the libraries' versions allow what changed in their API.

use anyhow::ensure;

use crate::cargo;

#[derive(Debug, clap::Args)]
pub(crate) struct Args {
    /// The commit or tag to compare with
    #[arg(value_name = "REV")]
    revision: String,

    /// Check only this crate [default: every published library]
    #[arg(long, short)]
    package: Vec<String>,
}

pub(crate) fn run(args: Args) -> anyhow::Result<()> {
    let version = cargo::command(&["semver-checks", "--version"]).output()?;
    ensure!(
        version.status.success(),
        "this needs cargo-semver-checks: run `cargo install --locked cargo-semver-checks`"
    );
    let mut command = cargo::command(&["semver-checks", "--baseline-rev", &args.revision]);
    command.args(args.package.is_empty().then_some("--workspace"));
    command.args(args.package.iter().map(|name| format!("--package={name}")));
    cargo::run(command.env("K8S_OPENAPI_ENABLED_VERSION", cargo::kubernetes_version()?))
}
