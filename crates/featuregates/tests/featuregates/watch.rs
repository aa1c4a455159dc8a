//! Reading and watching on a real API server.

use plimsoll_featuregates::{Mapping, Restart, Startup, watch};
use plimsoll_sandbox::{PATIENCE, Sandbox, eventually};
use serde_json::{Value, json};
use tokio::time::timeout;

fn listing(version: &str, enabled: &[&str]) -> Value {
    let enabled: Vec<_> = enabled.iter().map(|name| json!({"name": name})).collect();
    json!({"featureGates": [{"version": version, "enabled": enabled}]})
}

async fn set(cluster: &Sandbox, status: Value) {
    cluster.patch_status("FeatureGate", "cluster", status).await;
}

async fn create_feature_gate(cluster: &Sandbox) {
    cluster
        .install_schemaless_crd("featuregates.config.openshift.io", "FeatureGate")
        .await;
    cluster.apply(&json!({"apiVersion": "config.openshift.io/v1", "kind": "FeatureGate", "metadata": {"name": "cluster"}})).await;
}

async fn cluster_with(enabled: &[&str]) -> Sandbox {
    let cluster = Sandbox::start().await.unwrap();
    create_feature_gate(&cluster).await;
    set(&cluster, listing("2.0", enabled)).await;
    cluster
}

async fn read(client: &kube::Client) -> Result<Startup<String>, kube::Error> {
    watch::read(client, "2.0", Mapping::identity(["Ours"])).await
}

#[tokio::test]
async fn gates_are_read_without_their_kind_and_the_watch_ends_when_the_version_is_listed() {
    let cluster = Sandbox::start().await.unwrap();
    let client = cluster.client();
    let unknown = read(&client).await.unwrap();
    assert!(unknown.gates().is_unknown_version());
    let arrival = async {
        create_feature_gate(&cluster).await;
        set(&cluster, listing("1.0", &["Ours"])).await;
        set(&cluster, listing("2.0", &["Theirs"])).await;
    };
    let (restart, ()) = tokio::join!(
        timeout(PATIENCE, watch::changed(&client, &unknown)),
        arrival
    );
    assert_eq!(restart, Ok(Restart::VersionListed));
}

#[tokio::test]
async fn a_refused_read_is_an_error_and_not_the_default_gates() {
    let cluster = Sandbox::shared().await.unwrap();
    let kubeconfig = cluster.kubeconfig_for_unprivileged("reader-of-gates");
    let refused = read(&cluster.through(&kubeconfig).await.client()).await;
    assert!(matches!(refused, Err(kube::Error::Api(status)) if status.code == 403));
}

/// The watch sees each write in turn, so the first to end it is the first that matters.
#[tokio::test]
async fn only_a_change_to_our_own_gates_ends_the_watch() {
    let cluster = cluster_with(&["Theirs"]).await;
    let off = read(&cluster.client()).await.unwrap();
    let watcher = cluster
        .through(&cluster.kubeconfig_for("watcher"))
        .await
        .client();
    let changed = timeout(PATIENCE, watch::changed(&watcher, &off));
    let writes = async {
        let listed = || async {
            cluster
                .requests("watcher")
                .await
                .into_iter()
                .find(|request| request.verb == "list")
        };
        eventually("the watch has listed", listed).await;
        set(&cluster, listing("2.0", &["More", "Theirs"])).await;
        set(&cluster, listing("2.0", &["Theirs", "More"])).await;
        set(&cluster, listing("2.0", &["Ours"])).await;
    };
    let (restart, ()) = tokio::join!(changed, writes);
    assert_eq!(
        restart,
        Ok(Restart::Flags {
            on: vec!["Ours".to_owned()],
            off: vec![]
        })
    );
}

#[tokio::test]
async fn changes_from_before_the_watch_began_count_even_the_loss_of_the_kind() {
    let cluster = cluster_with(&["Ours"]).await;
    let client = cluster.client();
    let on = read(&client).await.unwrap();
    assert!(on.is_on("Ours"));
    cluster
        .patch(
            "FeatureGate",
            "cluster",
            json!({"spec": {"featureSet": "TechPreviewNoUpgrade"}}),
        )
        .await;
    let restart = timeout(PATIENCE, watch::changed(&client, &on)).await;
    assert!(
        matches!(restart, Ok(Restart::FeatureSet { .. })),
        "{restart:?}"
    );
    cluster
        .delete(
            "CustomResourceDefinition",
            "featuregates.config.openshift.io",
        )
        .await;
    let list = "/apis/config.openshift.io/v1/featuregates";
    eventually("the kind is gone", || async {
        cluster
            .request("GET", list, None)
            .await
            .err()
            .filter(|error| error.code() == Some(404))
    })
    .await;
    assert_eq!(
        timeout(PATIENCE, watch::changed(&client, &on)).await,
        Ok(Restart::VersionUnlisted)
    );
}
