//! The image of the program under test.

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
