//! The image of the program under test.

use std::{fs, process::Command};

use plimsoll_sandbox::{Image, Request, condition, node_or_skip, workspace_root};
use serde_json::{Value, json};

#[tokio::test]
async fn in_a_pod_the_program_reaches_the_api_server_as_its_service_account() {
    let node = node_or_skip!(shared);
    let namespace = node.namespace("image").await;
    node.install_crds(workspace_root().join("deploy/crds"))
        .await;
    let image = Image::program(env!("CARGO_BIN_EXE_plimsoll"));
    let image = node.push("image/plimsoll:1", &image).await;
    let container = json!({"name": "main", "image": image, "args": ["status"]});
    node.apply(&json!({
        "apiVersion": "batch/v1",
        "kind": "Job",
        "metadata": {"namespace": namespace, "name": "status"},
        "spec": {"backoffLimit": 0, "template": {"spec": {"restartPolicy": "Never", "containers": [container]}}},
    }))
    .await;
    let failed = |job: &Value| condition(job, "Failed")["status"] == "True";
    node.wait_for("Job", &format!("{namespace}/status"), "its end", failed)
        .await;

    let user = format!("system:serviceaccount:{namespace}:default");
    let requests = node.requests(&user).await;
    let refused = |r: &Request| r.resource == "clusteroperators" && r.code == 403;
    assert!(requests.iter().any(refused), "{requests:?}");
}

#[tokio::test]
async fn a_component_too_large_for_a_config_map_ships_in_an_image() {
    let node = node_or_skip!(shared);
    let (name, folder) = (node.namespace("large").await, tempfile::tempdir().unwrap());
    node.install_crds(workspace_root().join("deploy/crds"))
        .await;
    for part in ["a", "b"] {
        let data = json!({"text": part.repeat(700_000)});
        let map = json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": part}, "data": data});
        fs::write(folder.path().join(format!("{part}.json")), map.to_string()).unwrap();
    }
    let plimsoll = async |args: &[&str]| {
        let mut command = Command::new(env!("CARGO_BIN_EXE_plimsoll"));
        command.args(args).current_dir(&folder);
        let output = node.run(command.env("DOCKER_CONFIG", folder.path())).await;
        let stderr = String::from_utf8_lossy(&output.stderr);
        assert!(output.status.success(), "{stderr}");
        output.stdout
    };
    plimsoll(&["component", "init", ".", "--name", &name]).await;
    let to = node.pull_spec(&name);
    let render = [
        "component",
        "render",
        ".",
        "--release-version=1",
        "--push",
        &to,
    ];
    let rendered = folder.path().join(".rendered");
    fs::write(&rendered, plimsoll(&render).await).unwrap();
    node.kubectl(&["apply", "--server-side", "-f", rendered.to_str().unwrap()])
        .await;
    plimsoll(&["wait", &name, "--version=1"]).await;
    let map = node.get("ConfigMap", &format!("{name}/b")).await;
    assert_eq!(map["data"]["text"].as_str().map(str::len), Some(700_000));
}
