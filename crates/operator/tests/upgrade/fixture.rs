//! Saves objects from a cluster, and puts them into another with their field managers.

use std::{
    env, fs,
    path::{Path, PathBuf},
};

use plimsoll_sandbox::{Cluster, Sandbox, workspace_root, yaml};
use serde_json::{Value, json};

/// Replaces the day of the capture, so that every stored deadline has passed on any machine.
const DAY: &str = "2020-01-01T";

/// A path in this test's folder.
pub(crate) fn path(name: &str) -> PathBuf {
    (Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/upgrade")).join(name)
}

pub(crate) fn read(name: &str) -> String {
    fs::read_to_string(path(name)).unwrap()
}

pub(crate) fn released_binary() -> String {
    env::var("PLIMSOLL_RELEASED_BINARY")
        .expect("PLIMSOLL_RELEASED_BINARY names the released binary")
}

pub(crate) async fn empty_cluster() -> Sandbox {
    let cluster = Sandbox::start().await.unwrap();
    (cluster.install_crds(workspace_root().join("deploy/crds"))).await;
    cluster
}

/// The objects of these kinds and names as JSON documents, one to a line.
pub(crate) async fn save(cluster: &Cluster, objects: &[(&str, &str)]) -> String {
    let mut text = String::new();
    for (kind, name) in objects {
        let mut object = cluster.get(kind, name).await;
        let metadata = object["metadata"].as_object_mut().expect(name);
        metadata.remove("resourceVersion");
        text += &format!("---\n{object}\n");
    }
    text.replace(&jiff::Timestamp::now().strftime("%FT").to_string(), DAY)
}

/// Creates what [`save`] gave, and returns the objects as they are now stored.
pub(crate) async fn restore(cluster: &Cluster, text: &str) -> Vec<Value> {
    let mut uids = Vec::<(Value, Value)>::new();
    let mut restored = Vec::new();
    for mut saved in yaml(text) {
        // The server chooses each UID, and an owner is saved before what it owns.
        let mut text = saved.to_string();
        for (old, new) in &uids {
            text = text.replace(old.as_str().unwrap(), new.as_str().unwrap());
        }
        saved = text.parse().unwrap();
        let mut created = create_at_its_generation(cluster, &saved).await;
        let metadata = &saved["metadata"];
        uids.push((metadata["uid"].clone(), created["metadata"]["uid"].clone()));
        let (kind, name) = (saved["kind"].as_str().unwrap(), name_of(&saved));
        if saved["status"] != created["status"] {
            // A patch would drop the fields that are null.
            created["status"] = saved["status"].clone();
            let path = format!("{}/status", cluster.path(kind, &name).await);
            cluster.request("PUT", &path, Some(&created)).await.unwrap();
        }
        // Those requests made the sandbox the manager of every field.
        let managers = &metadata["managedFields"];
        // The API server takes one empty entry to mean none, and null to mean no change.
        let patch =
            json!({"metadata": {"managedFields": managers.as_array().unwrap_or(&vec![json!({})])}});
        let stored = cluster.patch(kind, &name, patch).await;
        assert_eq!(stored["metadata"]["managedFields"], *managers);
        assert_eq!(stored["status"], saved["status"]);
        restored.push(stored);
    }
    restored
}

/// Only a change to the spec raises the generation, so a field is added and later removed.
async fn create_at_its_generation(cluster: &Cluster, saved: &Value) -> Value {
    let generation = saved["metadata"]["generation"].as_u64().unwrap_or(1);
    let mut object = saved.clone();
    if generation > 1 {
        object["spec"]["restoring"] = 1.into();
    }
    object = cluster.create(&object).await;
    for next in 2..=generation {
        let patch = json!({"spec": {"restoring": (next < generation).then_some(next)}});
        let kind = saved["kind"].as_str().unwrap();
        object = cluster.patch(kind, &name_of(saved), patch).await;
    }
    assert_eq!(
        object["metadata"]["generation"],
        saved["metadata"]["generation"]
    );
    object
}

fn name_of(object: &Value) -> String {
    let parts = ["namespace", "name"].map(|key| object["metadata"][key].as_str());
    Vec::from_iter(parts.into_iter().flatten()).join("/")
}

/// Edits `greeting` in the ConfigMap `shop/settings`, and waits until the operator has put it back.
pub(crate) async fn cause_and_await_a_repair(cluster: &Cluster) {
    let edit = json!({"data": {"greeting": "edited"}});
    cluster.patch("ConfigMap", "shop/settings", edit).await;
    let repaired = |map: &Value| map["data"]["greeting"] == "hello";
    (cluster.wait_for("ConfigMap", "shop/settings", "the repair", repaired)).await;
}
