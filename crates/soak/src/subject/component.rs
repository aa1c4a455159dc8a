//! A component of four tasks.

use std::{ffi::OsString, path::Path};

use serde_json::json;

use super::{
    Release,
    manifests::{Manifests, note, write},
};
use crate::goal::{Goal, Plan};

/// Its name and its namespace.
pub(super) const NAME: &str = "shop";

pub(super) fn deliver(dir: &Path, release: Release) -> Vec<OsString> {
    let make = Manifests(NAME, release);
    let tasks = [
        (
            "Config",
            [
                vec![make.config_map("settings"), make.account()],
                make.permissions(),
            ]
            .concat(),
        ),
        ("Migrate", vec![make.workload("Job", "migrate")]),
        ("Web", vec![make.workload("Deployment", "web")]),
        (
            "Agent",
            [vec![make.workload("DaemonSet", "agent")], make.notes()].concat(),
        ),
    ];
    // Each release has a folder of its own, so that the one write of component.yaml delivers it.
    let tasks = tasks.map(|(name, objects)| {
        let file = format!("{}/{name}.json", release.number);
        write(&dir.join(&file), &objects);
        json!({"name": name, "manifests": [file]})
    });
    let component = json!({"name": NAME, "prune": true, "operands": {"web": release.version()}, "tasks": tasks});
    write(&dir.join("component.yaml"), &[component]);
    // So it changes as a mounted volume does, and pruning need not wait for its files to stop changing.
    let _ = std::os::unix::fs::symlink(".", dir.join("..data"));
    let _ = std::fs::remove_dir_all(dir.join(release.number.saturating_sub(2).to_string()));
    let version = format!("--release-version={}", release.operator_version());
    let namespace = format!("--namespace={NAME}");
    vec![
        "component".into(),
        "start".into(),
        dir.into(),
        version.into(),
        namespace.into(),
    ]
}

pub(super) fn plan(release: Release) -> Plan {
    let mut last = vec![Goal::ready("DaemonSet", "shop/agent")];
    let ages = 0..release.number.min(2);
    last.extend(
        ages.map(|age| Goal::written("ConfigMap", &format!("shop/{}", note(release, age)))),
    );
    let levels = vec![
        vec![Goal::written("ConfigMap", "shop/settings")],
        vec![Goal::ready("Job", "shop/migrate")],
        vec![Goal::ready("Deployment", "shop/web")],
        last,
    ];
    Plan {
        levels,
        ordered: true,
        pruned: Manifests(NAME, release).pruned(),
    }
}
