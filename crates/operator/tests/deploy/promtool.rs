//! Prometheus's own checks of our rules and metrics.

use std::{
    env,
    fs::{self, File},
    path::PathBuf,
    process::Command,
};

use plimsoll_sandbox::{Need, skip, workspace_root};

use crate::folder::{Folder, stdout};

/// conda-forge has no build of it, so it cannot be installed as the other programs are.
fn promtool() -> Option<Command> {
    let path = env::var_os("PATH").unwrap_or_default();
    let found = env::split_paths(&path)
        .map(|folder| folder.join("promtool"))
        .find(|file| file.is_file());
    if found.is_none() {
        skip(Need::Promtool, "promtool is not on PATH");
    }
    found.map(Command::new)
}

fn alerts() -> PathBuf {
    workspace_root().join("deploy/monitoring/alerts.yaml")
}

/// Parses and lints a scrape.
pub(crate) fn check_metrics(scrape: &str) {
    let Some(mut promtool) = promtool() else {
        return;
    };
    let folder = Folder::new(&[("scrape", scrape)]);
    let input = File::open(folder.path().join("scrape")).unwrap();
    stdout(
        promtool
            .args(["check", "metrics"])
            .stdin(input)
            .output()
            .unwrap(),
    );
}

/// A rule on a metric that nobody serves would never fire.
pub(crate) fn assert_serves_what_the_alerts_read(scrapes: &str) {
    let rules = fs::read_to_string(alerts()).unwrap();
    let words = rules.split(|c: char| !c.is_ascii_alphanumeric() && c != '_');
    let names: Vec<_> = words
        .filter(|word| word.starts_with("plimsoll_") || word.starts_with("cluster_"))
        .collect();
    assert!(!names.is_empty());
    for name in names {
        assert!(
            scrapes
                .lines()
                .any(|line| line.split(['{', ' ']).next() == Some(name)),
            "no {name} in\n{scrapes}"
        );
    }
}

#[test]
fn the_alert_rules_are_valid_and_fire_when_they_should() {
    let cases = workspace_root().join("crates/operator/tests/deploy/alerts.test.yaml");
    for (verb, file) in [("check", alerts()), ("test", cases)] {
        let Some(mut promtool) = promtool() else {
            return;
        };
        stdout(promtool.args([verb, "rules"]).arg(file).output().unwrap());
    }
}
