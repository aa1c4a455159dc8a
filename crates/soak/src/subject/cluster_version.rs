//! A payload of four run levels, with two operators.

use std::{ffi::OsString, path::Path};

use plimsoll_sandbox::{Cluster, Registry};
use serde_json::json;

use super::{
    Release,
    manifests::{Manifests, annotated, note, write},
};
use crate::goal::{Goal, Plan};

pub(super) const NAMESPACE: &str = "platform";
pub(super) const OPERATORS: [&str; 2] = ["first", "second"];

const PROFILE: &str = "include.release.openshift.io/self-managed-high-availability";

pub(super) async fn deliver(
    cluster: &Cluster,
    registry: &Registry,
    dir: &Path,
    release: Release,
) -> Vec<OsString> {
    let payload = dir.join(release.version());
    write_payload(&payload, release);
    let image = (registry.push_release(&format!("release:{}", release.version()), &payload)).await;
    let mut spec = json!({"clusterID": "0e5c8b62-5f4e-4c53-9b1a-6d1c7a3f2e90"});
    if release != Release::INSTALL {
        spec["desiredUpdate"] = json!({"image": image, "force": true});
    }
    let version = json!({
        "apiVersion": "config.openshift.io/v1", "kind": "ClusterVersion",
        "metadata": {"name": "version"}, "spec": spec,
    });
    cluster.apply(&version).await;
    let image = format!("--release-image={image}");
    let words = [
        "cluster-version",
        "start",
        "--node-name=master-0",
        &image,
        "--payload",
    ];
    let paths = [
        payload.into(),
        "--payload-cache".into(),
        dir.join("cache").into(),
    ];
    words.map(OsString::from).into_iter().chain(paths).collect()
}

fn write_payload(dir: &Path, release: Release) {
    let (make, version) = (Manifests(NAMESPACE, release), release.version());
    let operator = |name: &str| {
        let status = json!({"versions": [{"name": "operator", "version": version}]});
        json!({
            "apiVersion": "config.openshift.io/v1", "kind": "ClusterOperator",
            "metadata": {"name": name}, "spec": {}, "status": status,
        })
    };
    let first = vec![
        make.config_map("first"),
        make.workload("Deployment", "first"),
        operator("first"),
    ];
    let files = [
        ("10_first", first),
        ("20_account", vec![make.account()]),
        ("20_permissions", make.permissions()),
        (
            "20_second",
            vec![make.config_map("second"), operator("second")],
        ),
        ("30_migrate", vec![make.workload("Job", "migrate")]),
        ("40_notes", make.notes()),
    ];
    let folder = dir.join("release-manifests");
    for (name, objects) in files {
        let objects = Vec::from_iter(objects.into_iter().map(|object| annotated(object, PROFILE)));
        write(&folder.join(format!("0000_{name}_all.json")), &objects);
    }
    let metadata = json!({"kind": "cincinnati-metadata-v0", "version": version, "metadata": {"plimsoll.dev/prune": "true"}});
    let images =
        json!({"kind": "ImageStream", "metadata": {"name": version}, "spec": {"tags": []}});
    write(&folder.join("release-metadata"), &[metadata]);
    write(&folder.join("image-references"), &[images]);
    write(&dir.join("manifests/empty"), &[]);
}

/// An install applies every level at once. Only ClusterOperators are awaited.
pub(super) fn plan(release: Release) -> Plan {
    let written = |kind, name: &str| Goal::written(kind, &format!("{NAMESPACE}/{name}"));
    let ordered = release != Release::INSTALL;
    let notes = (0..release.number.min(2)).map(|age| written("ConfigMap", &note(release, age)));
    let levels = vec![
        vec![written("ConfigMap", "first")],
        vec![written("Deployment", "first")],
        vec![Goal::ready("ClusterOperator", "first")],
        vec![written("ConfigMap", "second")],
        vec![Goal::ready("ClusterOperator", "second")],
        vec![written("Job", "migrate")],
        notes.collect(),
    ];
    Plan {
        levels,
        ordered,
        pruned: Manifests(NAMESPACE, release).pruned(),
    }
}
