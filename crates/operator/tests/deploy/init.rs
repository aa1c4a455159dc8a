//! `plimsoll component init`.

use plimsoll_sandbox::{Process, Sandbox, yaml};
use serde_json::json;

use crate::folder::{Folder, config_map};

#[tokio::test]
async fn a_folder_of_manifests_becomes_a_component_that_starts() {
    let cluster = Sandbox::shared().await.unwrap();
    let name = cluster.namespace("deploy").await;
    let folder = Folder::new(&[
        ("on: #1.yaml", &config_map("top")),
        ("10-data-base/a.yml", &config_map("first")),
        (
            "20-data_base/deep/a.yaml.gotmpl",
            &config_map("'v{{ .Version }}'"),
        ),
        ("30/a.yaml", &config_map("digits")),
        ("render-config/a.yaml", &config_map("reserved")),
        ("docs/README.md", ""),
        (".git/a.yaml", "]"),
    ]);
    folder.output("init", &["--name", &name]);
    let tasks = json!([
        {"name": "Manifests", "manifests": ["on: #1.yaml"]},
        {"name": "DataBase", "manifests": ["10-data-base/"]},
        {"name": "DataBase2", "manifests": ["20-data_base/"]},
        {"name": "Manifests2", "manifests": ["30/"]},
        {"name": "RenderConfig2", "manifests": ["render-config/"]},
    ]);
    let expected = json!({"apiVersion": "plimsoll.dev/v1", "kind": "Component", "name": name, "namespace": name, "prune": true, "tasks": tasks});
    assert_eq!(yaml(&folder.read("component.yaml")), [expected]);

    let process = Process::spawn(
        folder
            .command("start", &["--release-version=1"])
            .env("KUBECONFIG", cluster.kubeconfig()),
    );
    process.wait_for_log("Cluster version is 1").await;
    let mut maps = cluster.list("ConfigMap", &name).await;
    maps.retain(|map| map["metadata"]["labels"]["plimsoll.dev/inventory"].is_null());
    let names: Vec<_> = maps.iter().map(|map| &map["metadata"]["name"]).collect();
    assert_eq!(names, ["digits", "first", "reserved", "top", "v1"]);
}

#[test]
fn the_name_is_the_folders_and_the_namespace_is_the_one_that_the_manifests_agree_on() {
    for (namespaces, expected) in [
        (["on", "on"], "on"),
        (["a", "b"], "my-shop"),
        (["", ""], "my-shop"),
    ] {
        let parent = Folder::new(&[]);
        for (index, namespace) in namespaces.iter().enumerate() {
            parent.write(
                &format!("My_Shop/{index}.yaml"),
                config_map(&format!("m{index}, namespace: '{namespace}'")),
            );
        }
        let mut command = std::process::Command::new(crate::folder::BINARY);
        crate::folder::stdout(
            command
                .args(["component", "init", "."])
                .current_dir(parent.path().join("My_Shop"))
                .output()
                .unwrap(),
        );
        let config = &yaml(&parent.read("My_Shop/component.yaml"))[0];
        assert_eq!(
            [&config["name"], &config["namespace"]],
            ["my-shop", expected]
        );
    }
}

#[test]
fn a_refusal_says_why_and_writes_nothing() {
    for (file, text, cause) in [
        (
            "component.yaml",
            "mine",
            "DIR: component.yaml is there already",
        ),
        ("README.md", "", "DIR: it holds no .yaml"),
        ("a.yaml", "kind: [", "DIR/a.yaml:"),
        ("a.yaml", "replicas: 3", "DIR/a.yaml:1"),
    ] {
        let folder = Folder::new(&[(file, text)]);
        let stderr = folder.refusal("init", &["--name=shop"]);
        assert!(stderr.contains(cause), "{stderr}");
        assert_eq!(
            (folder.path().read_dir().unwrap().count(), folder.read(file)),
            (1, text.to_owned())
        );
    }
}
