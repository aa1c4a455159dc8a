//! Running the binary, and filling a cluster.
#![cfg(test)]

use std::{
    fs,
    path::{Path, PathBuf},
    process::Command,
};

use plimsoll_sandbox::{Cluster, workspace_root, yaml};
use serde_json::{Value, json};

pub(crate) const PLIMSOLL: &str = env!("CARGO_BIN_EXE_plimsoll");

/// An invented cluster, late in an update from 4.21.6 to 4.22.0.
pub(crate) fn example() -> PathBuf {
    workspace_root().join("examples/saved-cluster")
}

pub(crate) fn plimsoll(args: &str) -> Command {
    let mut command = Command::new(PLIMSOLL);
    command.args(args.split(' '));
    for name in ["COLUMNS", "NO_COLOR", "CLICOLOR_FORCE"] {
        command.env_remove(name);
    }
    command
}

pub(crate) fn on(kubeconfig: &Path, args: &str) -> Command {
    let mut command = plimsoll(args);
    command.arg("--kubeconfig").arg(kubeconfig);
    command
}

pub(crate) fn from_dir(dir: &Path, args: &str) -> Command {
    let mut command = plimsoll(args);
    command.arg("--from-dir").arg(dir);
    command
}

#[derive(Debug)]
pub(crate) struct Ended {
    pub(crate) code: Option<i32>,
    pub(crate) out: String,
    pub(crate) err: String,
}

impl Ended {
    pub(crate) fn json(&self) -> Value {
        serde_json::from_str(&self.out).unwrap_or_else(|_| panic!("not JSON: {self:?}"))
    }
}

pub(crate) async fn end(mut command: Command) -> Ended {
    let output = tokio::task::spawn_blocking(move || command.output())
        .await
        .unwrap()
        .unwrap();
    Ended {
        code: output.status.code(),
        out: String::from_utf8(output.stdout).unwrap(),
        err: String::from_utf8(output.stderr).unwrap(),
    }
}

/// The objects of a folder, without what only their own server could have given them.
pub(crate) fn saved(dir: &Path) -> Vec<Value> {
    let mut objects = Vec::new();
    for file in fs::read_dir(dir).unwrap() {
        for mut document in yaml(&fs::read_to_string(file.unwrap().path()).unwrap()) {
            match document.get_mut("items") {
                Some(Value::Array(items)) => objects.append(items),
                _ => objects.push(document),
            }
        }
    }
    for object in &mut objects {
        let metadata = object["metadata"].as_object_mut().unwrap();
        metadata.retain(|key, _| matches!(key.as_str(), "name" | "labels" | "annotations"));
    }
    objects
}

/// Serves OpenShift's kinds: Plimsoll's own two CRDs, and schemaless ones for the rest.
pub(crate) async fn serve_kinds(cluster: &Cluster) {
    cluster
        .install_crds(workspace_root().join("deploy/crds"))
        .await;
    let machines = "machineconfiguration.openshift.io";
    for (group, kind) in [
        ("config.openshift.io", "FeatureGate"),
        (machines, "MachineConfigPool"),
        (machines, "MachineConfig"),
    ] {
        cluster
            .install_schemaless_crd(&format!("{kind}s.{group}").to_lowercase(), kind)
            .await;
    }
}

/// Applies an object and replaces its status, nulls included, which a merge patch would drop.
pub(crate) async fn restore(cluster: &Cluster, mut object: Value) {
    let status = object.as_object_mut().unwrap().remove("status");
    let mut stored = cluster.apply(&object).await;
    if let Some(status) = status {
        stored["status"] = status;
        let text = |value: &Value| value.as_str().unwrap().to_lowercase();
        let root = if stored["apiVersion"] == "v1" {
            "api"
        } else {
            "apis"
        };
        let (api, kind, name) = (
            text(&stored["apiVersion"]),
            text(&stored["kind"]),
            text(&stored["metadata"]["name"]),
        );
        let path = format!("/{root}/{api}/{kind}s/{name}/status");
        cluster.request("PUT", &path, Some(&stored)).await.unwrap();
    }
}

/// Available, Progressing and Degraded, as of `time`.
pub(crate) fn conditions(holds: [bool; 3], time: &str) -> Value {
    let each = ["Available", "Progressing", "Degraded"].into_iter().zip(holds).map(|(type_, holds)| {
        let status = if holds { "True" } else { "False" };
        json!({"type": type_, "status": status, "reason": "Because", "lastTransitionTime": time})
    });
    each.collect()
}
