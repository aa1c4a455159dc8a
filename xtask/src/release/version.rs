//! The workspace's one version, as the root `Cargo.toml` states it.

use anyhow::{Context, ensure};
use semver::Version;

/// That of `[workspace.package]`, the only line that begins so.
pub(super) fn get(manifest: &str) -> anyhow::Result<Version> {
    let found = manifest
        .lines()
        .find_map(|line| line.strip_prefix("version = "));
    Ok(found
        .context("Cargo.toml states no version")?
        .trim_matches('"')
        .parse()?)
}

/// Sets the workspace's version, and that by which its crates require each other.
pub(super) fn set(manifest: &str, new: &Version) -> anyhow::Result<String> {
    let old = get(manifest)?;
    ensure!(*new >= old, "{new} is older than the workspace's {old}");
    let [old, new] = [&old, new].map(|version| format!("version = \"{version}\""));
    let ours = |line: &str| line.starts_with("version = ") || line.contains("path = \"crates/");
    let lines = manifest.split_inclusive('\n');
    Ok(lines
        .map(|line| {
            if ours(line) {
                line.replace(&old, &new)
            } else {
                line.to_owned()
            }
        })
        .collect())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_our_own_versions_move_and_only_forward() {
        let manifest = |ours| {
            format!(
                "[workspace.package]\nrust-version = \"0.1.0\"\nversion = \"{ours}\"\n\
                 a = {{ path = \"crates/a\", version = \"{ours}\" }}\nb = {{ version = \"0.1.0\" }}\n"
            )
        };
        let set = |new: &str| set(&manifest("0.1.0"), &new.parse().unwrap());
        assert_eq!(set("0.2.0-rc.1").unwrap(), manifest("0.2.0-rc.1"));
        assert_eq!(
            set("0.0.9").unwrap_err().to_string(),
            "0.0.9 is older than the workspace's 0.1.0"
        );
    }
}
