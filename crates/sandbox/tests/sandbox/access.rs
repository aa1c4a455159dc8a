use plimsoll_sandbox::{Cluster, Sandbox};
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

/// Runs `meanwhile` once a slow write of the user `ns` has had its first effect.
async fn during_a_write<T>(cluster: &Cluster, ns: &str, meanwhile: impl Future<Output = T>) -> T {
    let user = cluster.through(&cluster.kubeconfig_for(ns)).await;
    // The server deletes them one by one, in the order of their names.
    for number in 100..200 {
        let mut object = config_map(ns, "1");
        object["metadata"]["name"] = format!("a{number}").into();
        cluster.apply(&object).await;
    }
    let first = cluster.record("ConfigMap", &format!("{ns}/a100")).await;
    let under_way = async {
        first.wait_for("the first deletion", Value::is_null).await;
        meanwhile.await
    };
    let all = format!("/api/v1/namespaces/{ns}/configmaps");
    let (result, deleted) = tokio::join!(under_way, user.request("DELETE", &all, None));
    deleted.unwrap();
    result
}

#[tokio::test]
async fn a_request_that_is_under_way_when_an_audit_begins_is_not_in_it() {
    let (cluster, ns) = shared().await;
    let mut audit = during_a_write(&cluster, &ns, cluster.audit(&ns)).await;
    assert_eq!(audit.take().await, []);
}

#[tokio::test]
async fn a_write_that_a_watch_has_shown_is_in_the_audit_once() {
    let (cluster, ns) = shared().await;
    let mut audit = cluster.audit(&ns).await;
    let requests = during_a_write(&cluster, &ns, audit.take()).await;
    let writes = requests.iter().filter(|request| request.is_write());
    let writes = Vec::from_iter(writes.map(|request| (request.verb.as_str(), request.code)));
    assert_eq!(writes, [("deletecollection", 200)]);
    assert_eq!(audit.take().await, []);
}

#[tokio::test]
async fn an_audit_does_not_wait_for_a_write_that_a_killed_server_left_unanswered() {
    let mut cluster = Sandbox::start().await.unwrap();
    // It accepts the server's call and never answers.
    let webhook = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("https://{}", webhook.local_addr().unwrap());
    cluster
        .apply_yaml(&format!(
            "
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata: {{name: silent}}
webhooks:
  - name: silent.example.com
    admissionReviewVersions: [v1]
    sideEffects: None
    clientConfig: {{url: '{url}'}}
    rules: [{{apiGroups: [''], apiVersions: [v1], resources: [secrets], operations: ['*']}}]
"
        ))
        .await;
    let user = cluster.through(&cluster.kubeconfig_for("writer")).await;
    let secret = json!({"metadata": {"generateName": "a"}});
    // The first writes may pass before the server has read the webhook's configuration.
    let writes = async {
        let path = "/api/v1/namespaces/default/secrets";
        while user.request("POST", path, Some(&secret)).await.is_ok() {}
    };
    let restart = async {
        let _call = webhook.accept().await.unwrap();
        cluster.restart_api_server().await.unwrap();
    };
    tokio::join!(writes, restart);
    let requests = cluster.requests("writer").await;
    assert!(requests.iter().all(|request| request.code == 201));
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
