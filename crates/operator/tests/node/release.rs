//! A release whose operator is `deploy/cluster-version`, in a real pod.

use std::fs;

use plimsoll_sandbox::{
    Image, Layer, Node, Workload, eventually, node_or_skip, workspace_root, yaml,
};
use serde_json::{Value, json};

use crate::shop::{LIMIT, PLIMSOLL, is, message, workload};

const NAMESPACE: &str = "openshift-cluster-version";
const OPERATOR: &str = "cluster-version-operator";

/// In the node's own network, where it can reach the registry. Each release takes another port there.
fn operator(image: &str, minor: u16, edit: fn(&mut Value)) -> Vec<Value> {
    let text = fs::read_to_string(workspace_root().join("deploy/cluster-version/operator.yaml"));
    let mut objects = yaml(&text.unwrap().replace("8080", &(21000 + minor).to_string()));
    for deployment in objects.iter_mut().filter(|o| o["kind"] == "Deployment") {
        let pod = &mut deployment["spec"]["template"];
        pod["metadata"]["annotations"]["plimsoll.dev/release-image"] = image.into();
        pod["spec"]["hostNetwork"] = true.into();
        pod["spec"]["containers"][0]["image"] = image.into();
        edit(deployment);
    }
    objects
}

fn cannot_start(deployment: &mut Value) {
    let args = deployment.pointer_mut("/spec/template/spec/containers/0/args");
    (args.unwrap().as_array_mut().unwrap()).push("--no-such-flag".into());
}

/// Pushes 1.`minor`.0: its operator, then `middle`, then a ConfigMap that holds the version.
async fn publish(node: &Node, minor: u16, edit: fn(&mut Value), middle: Vec<Value>) -> String {
    let version = format!("1.{minor}.0");
    let file = |objects: Vec<Value>| {
        String::from_iter(objects.into_iter().map(|mut object| {
            let profile = "include.release.openshift.io/self-managed-high-availability";
            object["metadata"]["annotations"][profile] = "true".into();
            format!("---\n{object}\n")
        }))
    };
    let last = json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "last"}, "data": {"version": version}});
    let metadata = json!({"kind": "cincinnati-metadata-v0", "version": version});
    let images = json!({"kind": "ImageStream", "metadata": {"name": version}});
    let own = operator("{{.ReleaseImage}}", minor, edit);
    let payload = Layer::new()
        .file("manifests/0000_00_operator_all.yaml", file(own))
        .file("release-manifests/0000_10_middle_all.yaml", file(middle))
        .file("release-manifests/0000_20_last_all.yaml", file(vec![last]))
        .file("release-manifests/release-metadata", metadata.to_string())
        .file("release-manifests/image-references", images.to_string());
    let image = Image::program(PLIMSOLL).layer(payload);
    node.push(&format!("release:{version}"), &image).await
}

/// Installs 1.0.0, and gives its image.
async fn install(node: &Node) -> String {
    node.install_crds(workspace_root().join("deploy/crds"))
        .await;
    let image = publish(node, 0, |_| {}, Vec::new()).await;
    for object in operator(&image, 0, |_| {}) {
        node.apply(&object).await;
    }
    let spec = json!({"clusterID": "0e5c8b62-5f4e-4c53-9b1a-6d1c7a3f2e90"});
    node.apply(&json!({"apiVersion": "config.openshift.io/v1", "kind": "ClusterVersion", "metadata": {"name": "version"}, "spec": spec}))
        .await;
    reports(node, "Progressing", "Cluster version is 1.0.0").await;
    image
}

async fn request(node: &Node, image: &str) {
    let patch = json!({"spec": {"desiredUpdate": {"image": image, "force": true}}});
    node.patch("ClusterVersion", "version", patch).await;
}

async fn reports(node: &Node, type_: &str, text: &str) -> Value {
    let test = |now: &Value| message(now, type_).contains(text);
    (node.wait_for_within(LIMIT, "ClusterVersion", "version", text, test)).await
}

async fn last_level(node: &Node) -> Value {
    node.get("ConfigMap", "default/last").await["data"]["version"].take()
}

#[tokio::test]
async fn a_release_whose_operator_or_job_fails_is_never_completed_and_can_be_left() {
    let node = node_or_skip!();
    let first = install(&node).await;
    let history = node.record("ClusterVersion", "version").await;

    request(&node, &publish(&node, 1, cannot_start, Vec::new()).await).await;
    reports(&node, "Progressing", "CrashLoopBackOff: exit code 2").await;
    assert_eq!(last_level(&node).await, "1.0.0");
    request(&node, &first).await;
    reports(&node, "Progressing", "Cluster version is 1.0.0").await;

    // With upstream's strategy no operator is left, so going back takes both steps of the manual.
    let recreated = |deployment: &mut Value| {
        cannot_start(deployment);
        deployment["spec"]["strategy"] = json!({"type": "Recreate"});
    };
    let broken = publish(&node, 2, recreated, Vec::new()).await;
    request(&node, &broken).await;
    // Before its pod is created it has no revision, and `undo` would go back one too far.
    let is_broken = |pod: &Value| pod["spec"]["containers"][0]["image"] == *broken;
    let has_pod = || async { node.pods(NAMESPACE, "").await.into_iter().find(is_broken) };
    eventually("the broken operator has a pod", has_pod).await;
    request(&node, &first).await;
    let own = format!("deployment/{OPERATOR}");
    (node.kubectl(&["rollout", "undo", "-n", NAMESPACE, &own])).await;
    reports(&node, "Progressing", "Cluster version is 1.0.0").await;

    // The first of its two pods succeeds.
    let image = node.push_workload("migrate:1", Workload::Exit(0)).await;
    let mut job = workload("Job", "migrate", &image);
    let exit = json!(["exit", "$(JOB_COMPLETION_INDEX)"]);
    job["spec"]["template"]["spec"]["containers"][0]["args"] = exit;
    job["spec"]["completionMode"] = "Indexed".into();
    (job["spec"]["completions"], job["spec"]["backoffLimit"]) = (2.into(), 0.into());
    request(&node, &publish(&node, 3, |_| {}, vec![job]).await).await;
    let failing = reports(&node, "Failing", "BackoffLimitExceeded").await;
    assert!(is(&failing, "Failing"));
    let job = node.get("Job", "default/migrate").await;
    assert_eq!(job["status"]["succeeded"], 1);
    assert_eq!(last_level(&node).await, "1.0.0");

    let completed = |now: &Value| {
        let entries = now["status"]["history"].as_array().unwrap().iter();
        entries
            .clone()
            .any(|e| e["state"] == "Completed" && e["version"] != "1.0.0")
    };
    assert_eq!(history.changes(completed).await, [false]);
}
