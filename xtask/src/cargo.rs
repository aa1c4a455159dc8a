//! Runs cargo from within `cargo xtask`.

use std::{
    env,
    path::{Path, PathBuf},
    process::{Command, Stdio},
};

use anyhow::{Context, ensure};
use plimsoll_sandbox::workspace_root;
use serde_json::Value;

/// A cargo command in the workspace's root.
pub(crate) fn command(args: &[&str]) -> Command {
    let mut command = Command::new(env::var_os("CARGO").unwrap_or_else(|| "cargo".into()));
    command.current_dir(workspace_root()).args(args);
    // `cargo run` describes xtask in these. Some build scripts watch them, and would run again.
    for (name, _) in env::vars_os() {
        let prefixes = ["CARGO_PKG_", "CARGO_MANIFEST_"];
        if prefixes
            .iter()
            .any(|prefix| name.to_string_lossy().starts_with(prefix))
        {
            command.env_remove(name);
        }
    }
    command
}

/// Runs a command to its end, which must be a success.
pub(crate) fn run(command: &mut Command) -> anyhow::Result<()> {
    let words = command
        .get_args()
        .map(|word| word.to_string_lossy())
        .collect::<Vec<_>>()
        .join(" ");
    let status = command.status().context("cannot run cargo")?;
    ensure!(status.success(), "`cargo {words}` ended with {status}");
    Ok(())
}

/// The standard output of a command, which must succeed.
pub(crate) fn output(command: &mut Command) -> anyhow::Result<String> {
    let words = [command.get_program()]
        .into_iter()
        .chain(command.get_args());
    let words = Vec::from_iter(words.map(|word| word.to_string_lossy())).join(" ");
    let output = command
        .stderr(Stdio::inherit())
        .output()
        .with_context(|| format!("cannot run `{words}`"))?;
    ensure!(
        output.status.success(),
        "`{words}` ended with {}",
        output.status
    );
    Ok(String::from_utf8(output.stdout)?.trim_end().to_owned())
}

/// What `cargo metadata` says of the members of the workspace at `root`.
pub(crate) fn metadata(root: &Path) -> anyhow::Result<Value> {
    let mut command = command(&["metadata", "--no-deps", "--format-version=1"]);
    Ok(output(command.current_dir(root))?.parse()?)
}

/// The packages of the workspace at `root` that are published.
pub(crate) fn published(root: &Path) -> anyhow::Result<Vec<String>> {
    let metadata = metadata(root)?;
    let packages = metadata["packages"].as_array().into_iter().flatten();
    let published = packages.filter(|package| package["publish"].is_null());
    Ok(published
        .filter_map(|package| Some(package["name"].as_str()?.to_owned()))
        .collect())
}

/// The Kubernetes version that the binary chooses, for `K8S_OPENAPI_ENABLED_VERSION`: no library chooses one.
pub(crate) fn kubernetes_version() -> anyhow::Result<String> {
    let args = [
        "tree",
        "--package=plimsoll",
        "--invert=k8s-openapi",
        "--depth=0",
        "--format={f}",
    ];
    let features = output(&mut command(&args))?;
    let minor = features
        .split(',')
        .find_map(|feature| feature.strip_prefix("v1_"));
    Ok(format!(
        "1.{}",
        minor.context("k8s-openapi has no version feature")?
    ))
}

/// How to build.
#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub(crate) enum Profile {
    Dev,
    Release,
}

/// Builds the `plimsoll` binary and returns its path. `$PLIMSOLL_BINARY` names one to use instead.
pub(crate) fn plimsoll(profile: Profile) -> anyhow::Result<PathBuf> {
    if let Some(path) = env::var_os("PLIMSOLL_BINARY") {
        return Ok(std::path::absolute(path)?);
    }
    let mut build = command(&[
        "build",
        "--package=plimsoll",
        "--message-format=json-render-diagnostics",
    ]);
    match profile {
        // With xtask's features, so that what was built for xtask is not built again.
        Profile::Dev => build.args(["--package=xtask", "--bin=plimsoll"]),
        Profile::Release => build.arg("--release"),
    };
    let output = build
        .stderr(Stdio::inherit())
        .output()
        .context("cannot run cargo")?;
    ensure!(output.status.success(), "plimsoll does not build");
    serde_json::Deserializer::from_slice(&output.stdout)
        .into_iter::<Value>()
        .map_while(Result::ok)
        .filter(|message| message["target"]["name"] == "plimsoll")
        .find_map(|message| message["executable"].as_str().map(PathBuf::from))
        .context("cargo built no plimsoll binary")
}
