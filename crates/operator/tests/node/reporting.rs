//! Who is reporting, when an operator's pod or container goes away.

use std::{fs, process::Command};

use jiff::{SignedDuration, Timestamp};
use plimsoll_sandbox::{Image, Node, Process, node_or_skip, workspace_root, yaml};
use serde_json::{Value, json};

const PLIMSOLL: &str = env!("CARGO_BIN_EXE_plimsoll");

/// Renders a component of one ConfigMap, lets `edit` change its pod's spec, and applies it.
async fn install(node: &Node, name: &str, edit: impl Fn(&mut Value)) {
    let crds = workspace_root().join("deploy/crds");
    node.install_crds(crds).await;
    let image = Image::program(PLIMSOLL);
    let image = node.push("reporting/plimsoll:1", &image).await;
    let folder = tempfile::tempdir().unwrap();
    let write = |file, object: Value| fs::write(folder.path().join(file), object.to_string());
    let tasks = json!([{"name": "Config", "manifests": ["config.yaml"]}]);
    write("component.yaml", json!({"name": name, "tasks": tasks})).unwrap();
    let map = json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "settings"}});
    write("config.yaml", map).unwrap();

    let mut render = Command::new(PLIMSOLL);
    render.args(["component", "render", "--image", &image]);
    let render = Process::spawn(render.arg(folder.path()).env("RELEASE_VERSION", "1.0.0"));
    assert!(render.wait().await.success());
    for mut object in yaml(&render.stdout()) {
        if object["kind"] == "Deployment" {
            edit(&mut object["spec"]["template"]["spec"]);
        }
        node.apply(&object).await;
    }
    let (code, text) = ask(node, &format!("wait {name} --version 1.0.0 --fail-fast")).await;
    assert_eq!(code, 0, "{text}");
}

/// The exit code and the output.
async fn ask(node: &Node, args: &str) -> (i32, String) {
    let mut command = Command::new(PLIMSOLL);
    let command =
        Process::spawn((command.args(args.split(' '))).env("KUBECONFIG", node.kubeconfig()));
    (command.wait().await.code().unwrap(), command.stdout())
}

#[tokio::test]
async fn nobody_is_reporting_once_a_components_namespace_is_deleted() {
    let node = node_or_skip!(shared);
    let name = node.namespace("deleted").await;
    install(&node, &name, |_| {}).await;
    assert_eq!(ask(&node, &format!("check {name}")).await.0, 0);

    node.delete("Namespace", &name).await;
    node.wait_for("Namespace", &name, "its end", Value::is_null)
        .await;
    let absent = format!("Lease {name}/{name} is absent");
    for args in [format!("wait {name} --timeout 0"), format!("check {name}")] {
        let (code, text) = ask(&node, &args).await;
        assert!(code == 1 && text.contains(&absent), "{args}: {text}");
    }
    let (_, text) = ask(&node, "status").await;
    assert!(
        !text.starts_with("Healthy") && text.contains(&absent),
        "{text}"
    );
}

#[tokio::test]
async fn a_killed_container_leads_again_within_five_seconds_of_its_start() {
    let node = node_or_skip!(shared);
    // Pods that the last release rendered, and upstream's, have no POD_UID.
    for has_variable in [true, false] {
        let name = node.namespace("killed").await;
        install(&node, &name, |pod| {
            let env = pod["containers"][0]["env"].as_array_mut().unwrap();
            env.retain(|variable| has_variable || variable["name"] != "POD_UID");
        })
        .await;
        let lease = format!("{name}/{name}");
        let holder = |lease: &Value| lease["spec"]["holderIdentity"].as_str().map(str::to_owned);
        let before = holder(&node.get("Lease", &lease).await);
        let pod = node.pods(&name, "").await.remove(0);
        let id = format!("{name}/{}", pod["metadata"]["name"].as_str().unwrap());
        // The operator can report before the kubelet does.
        let runs = |pod: &Value| pod["status"]["phase"] == "Running";
        node.wait_for("Pod", &id, "its start", runs).await;
        let check = node.check(PLIMSOLL, &[&name, "--strict"]).await;

        let killed = Timestamp::now();
        assert!(node.kill_container(&id).await);
        let taken = |now: &Value| holder(now) != before;
        let after = node.wait_for("Lease", &lease, "a new holder", taken).await;
        assert!(
            holder(&after)
                .unwrap()
                .contains(pod["metadata"]["uid"].as_str().unwrap())
        );
        let container = |pod: &Value| pod["status"]["containerStatuses"][0].clone();
        let runs_again = |pod: &Value| {
            container(pod)["restartCount"] == 1 && container(pod)["state"]["running"].is_object()
        };
        let pod = node.wait_for("Pod", &id, "the restart", runs_again).await;
        let time = |value: &Value| value.as_str().unwrap().parse::<Timestamp>().unwrap();
        let started = time(&container(&pod)["state"]["running"]["startedAt"]);
        let acquired = time(&after["spec"]["acquireTime"]);
        println!(
            "it led again {:#} after the kill",
            acquired.duration_since(killed)
        );
        assert!(acquired.duration_since(started) < SignedDuration::from_secs(5));
        check.passes().await;
        node.delete("Namespace", &name).await;
    }
}
