//! The real node: pods run, nothing leads out of it, and nothing of it is left.

use std::{env, fs, path::Path, process::Command};

use plimsoll_sandbox::{Node, Process, Workload, eventually, node_or_skip};
use serde_json::{Value, json};

const HOLD: &str = "PLIMSOLL_HOLD_NODE";

/// Starts a pod of one container, and returns its `namespace/name`.
async fn run(node: &Node, restart: &str, mut container: Value) -> String {
    let namespace = node.namespace("node").await;
    let account = format!("{namespace}/default");
    node.wait_for("ServiceAccount", &account, "it exists", Value::is_object)
        .await;
    container["name"] = json!("main");
    node.create(&json!({
        "apiVersion": "v1",
        "kind": "Pod",
        "metadata": {"namespace": namespace, "name": "pod"},
        "spec": {"restartPolicy": restart, "containers": [container], "terminationGracePeriodSeconds": 600},
    }))
    .await;
    format!("{namespace}/pod")
}

fn container(pod: &Value) -> &Value {
    &pod["status"]["containerStatuses"][0]
}

/// The machine's processes in a user namespace, but for those that have ended.
fn processes_in(namespace: &str) -> usize {
    let inside = |process: &fs::DirEntry| {
        let link = |name| fs::read_link(process.path().join(name));
        link("ns/user").is_ok_and(|link| link == Path::new(namespace)) && link("ns/net").is_ok()
    };
    let processes = fs::read_dir("/proc").unwrap().flatten();
    processes.filter(inside).count()
}

/// Runs a pod, and returns the node's user namespace and folder.
async fn occupy(node: &Node) -> (String, String) {
    let image = node.push_workload("lifetime:1", Workload::Serve).await;
    let pod = run(node, "Always", json!({"image": image})).await;
    node.wait_for_condition("Pod", &pod, "Ready", "True").await;
    let link = node
        .run(node.command("readlink").arg("/proc/self/ns/user"))
        .await;
    let namespace = String::from_utf8(link.stdout).unwrap().trim().to_owned();
    assert!(processes_in(&namespace) >= 10);
    (namespace, node.dir().display().to_string())
}

async fn goes_away(namespace: &str, dir: &str) {
    let is_gone = || processes_in(namespace) == 0 && !Path::new(dir).exists();
    eventually("the node is gone", || async { is_gone().then_some(()) }).await;
}

#[tokio::test]
async fn a_killed_container_restarts_and_a_deleted_pod_stops_at_once() {
    let node = node_or_skip!(shared);
    let image = node.push_workload("killed:1", Workload::Serve).await;
    let pod = run(&node, "Always", json!({"image": image})).await;
    node.wait_for_condition("Pod", &pod, "Ready", "True").await;

    assert!(node.kill_container(&pod).await);
    let restarted =
        |pod: &Value| container(pod)["restartCount"] == 1 && container(pod)["ready"] == true;
    let seen = node.wait_for("Pod", &pod, "a restart", restarted).await;
    assert_eq!(container(&seen)["lastState"]["terminated"]["exitCode"], 137);
    let both_runs =
        || async { (node.logs(&pod).await == "killed:1: serve\n".repeat(2)).then_some(()) };
    eventually("both runs have logged", both_runs).await;

    // Its grace period is longer than this wait.
    node.delete("Pod", &pod).await;
    node.wait_for("Pod", &pod, "its end", Value::is_null).await;
}

#[tokio::test]
async fn a_workload_ends_as_its_image_or_its_arguments_say() {
    let node = node_or_skip!(shared);
    let exits = node.push_workload("ends:1", Workload::Exit(3)).await;
    let crashes = node.push_workload("ends:2", Workload::CrashAfter(1)).await;
    let mut pods = Vec::new();
    for (spec, code) in [
        (json!({"image": exits}), 3),
        (json!({"image": exits, "args": ["exit", "0"]}), 0),
        (json!({"image": crashes}), 1),
    ] {
        pods.push((run(&node, "Never", spec).await, code));
    }
    for (pod, code) in pods {
        let end = |pod: &Value| container(pod)["state"]["terminated"]["exitCode"].as_i64();
        let seen = node.wait_for("Pod", &pod, "its end", |pod| end(pod).is_some());
        assert_eq!(end(&seen.await), Some(code));
    }
}

#[tokio::test]
async fn the_node_has_no_route_out_and_its_root_is_not_the_machines() {
    let node = node_or_skip!(shared);
    let print = async |program: &str, args: &[&str]| {
        let output = node.run(node.command(program).args(args)).await;
        assert!(output.status.success(), "{output:?}");
        String::from_utf8(output.stdout).unwrap()
    };
    for map in ["/proc/self/uid_map", "/proc/self/gid_map"] {
        let map = print("cat", &[map]).await;
        let fields: Vec<_> = map.split_whitespace().collect();
        assert!(
            matches!(fields[..], ["0", first, "65536"] if first != "0"),
            "{map}"
        );
    }
    let routes = print("busybox", &["ip", "route"]).await;
    assert!(
        routes.lines().all(|route| route.starts_with("10.1.0.")),
        "{routes}"
    );
}

#[tokio::test]
async fn nothing_of_a_node_outlives_a_panic() {
    let node = node_or_skip!();
    let (namespace, dir) = occupy(&node).await;
    let test = tokio::spawn(async move {
        let _node = node;
        panic!("as a failing test does");
    });
    assert!(test.await.unwrap_err().is_panic());
    goes_away(&namespace, &dir).await;
}

#[tokio::test]
async fn nothing_of_a_node_outlives_a_killed_test() {
    if env::var_os(HOLD).is_some() {
        let node = Node::start().await.unwrap();
        let (namespace, dir) = occupy(&node).await;
        println!("\nholding {namespace} {dir}");
        std::future::pending::<()>().await;
    }
    let _ = node_or_skip!(shared);
    let mut this_test = Command::new(env::current_exe().unwrap());
    this_test
        .args(["nothing_of_a_node_outlives_a_killed_test", "--nocapture"])
        .env(HOLD, "1");
    let test = Process::spawn(&this_test);
    let line = test.wait_for_log("holding ").await;
    let (namespace, dir) = line.trim_start_matches("holding ").split_once(' ').unwrap();
    assert!(processes_in(namespace) >= 10);
    test.kill().await;
    goes_away(namespace, dir).await;
}

#[tokio::test]
async fn a_machine_that_can_run_no_node_says_why() {
    if env::var_os(HOLD).is_some() {
        println!("\n{}", Node::start().await.unwrap_err());
        return;
    }
    let mut this_test = Command::new(env::current_exe().unwrap());
    this_test
        .args(["a_machine_that_can_run_no_node_says_why", "--nocapture"])
        .envs([(HOLD, "1"), ("PATH", "/nonexistent")]);
    let test = Process::spawn(&this_test);
    let reason = test.wait_for_log("this machine cannot run a node: ").await;
    assert!(
        reason.ends_with("is not on PATH") || reason.ends_with("needs Linux"),
        "{reason}"
    );
    assert!(test.wait().await.success());
}
