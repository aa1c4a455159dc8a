use serde_json::{Value, json};

use crate::{config_map, shared};

#[tokio::test]
async fn a_service_account_may_do_only_what_its_role_grants() {
    let (cluster, ns) = shared().await;
    cluster
        .kubectl(&["-n", &ns, "create", "serviceaccount", "reader"])
        .await;
    let reader = cluster
        .through(
            &cluster
                .kubeconfig_for_service_account(&format!("{ns}/reader"))
                .await,
        )
        .await;
    let path = format!("/api/v1/namespaces/{ns}/configmaps");
    assert_eq!(
        reader.request("GET", &path, None).await.unwrap_err().code(),
        Some(403)
    );

    cluster
        .kubectl(&[
            "-n",
            &ns,
            "create",
            "role",
            "r",
            "--verb=list",
            "--resource=configmaps",
        ])
        .await;
    let subject = format!("--serviceaccount={ns}:reader");
    cluster
        .kubectl(&[
            "-n",
            &ns,
            "create",
            "rolebinding",
            "r",
            "--role=r",
            &subject,
        ])
        .await;
    plimsoll_sandbox::eventually("the role holds", || async {
        reader.request("GET", &path, None).await.ok()
    })
    .await;
    assert_eq!(
        reader
            .try_apply(&config_map(&ns, "1"))
            .await
            .unwrap_err()
            .code(),
        Some(403)
    );

    let stranger = cluster
        .through(&cluster.kubeconfig_for_unprivileged("stranger"))
        .await;
    assert_eq!(
        stranger
            .request("GET", &path, None)
            .await
            .unwrap_err()
            .code(),
        Some(403)
    );
}

#[tokio::test]
async fn the_audit_log_gives_each_request_of_one_user_once() {
    let (cluster, ns) = shared().await;
    let user = cluster.through(&cluster.kubeconfig_for(&ns)).await;
    cluster.apply(&config_map(&ns, "by another user")).await;
    let mut audit = cluster.audit(&ns).await;
    user.patch(
        "ConfigMap",
        &format!("{ns}/a"),
        json!({"data": {"key": "2"}}),
    )
    .await;
    user.get("ConfigMap", &format!("{ns}/b")).await;

    let requests = audit.take().await;
    let seen: Vec<_> = requests
        .iter()
        .map(|r| (r.verb.as_str(), r.name.as_str(), r.code, r.is_write()))
        .collect();
    assert_eq!(seen, [("patch", "a", 200, true), ("get", "b", 404, false)]);
    assert_eq!(audit.take().await, []);
}

#[tokio::test]
async fn a_request_that_is_under_way_when_an_audit_begins_is_not_in_it() {
    let (cluster, ns) = shared().await;
    let user = cluster.through(&cluster.kubeconfig_for(&ns)).await;
    // The server deletes them one by one, in the order of their names.
    for number in 100..200 {
        let mut object = config_map(&ns, "1");
        object["metadata"]["name"] = format!("a{number}").into();
        cluster.apply(&object).await;
    }
    let (all, first) = (
        format!("/api/v1/namespaces/{ns}/configmaps"),
        format!("{ns}/a100"),
    );
    let under_way = async {
        cluster
            .wait_for("ConfigMap", &first, "the first deletion", Value::is_null)
            .await;
        cluster.audit(&ns).await
    };
    let (mut audit, deleted) = tokio::join!(under_way, user.request("DELETE", &all, None));
    deleted.unwrap();
    assert_eq!(audit.take().await, []);
}

#[tokio::test]
async fn a_recorder_misses_no_revision() {
    let (cluster, ns) = shared().await;
    let name = format!("{ns}/a");
    let recorder = cluster.record("ConfigMap", &name).await;
    for value in ["1", "2", "1"] {
        cluster.apply(&config_map(&ns, value)).await;
    }
    cluster.delete("ConfigMap", &name).await;
    let values = recorder
        .changes(|object| object["data"]["key"].clone())
        .await;
    assert_eq!(Value::from(values), json!([null, "1", "2", "1", null]));
}
