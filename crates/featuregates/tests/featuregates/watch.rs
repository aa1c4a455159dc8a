//! Reading and watching on a real API server.

use plimsoll_featuregates::{Mapping, Restart, watch};
use plimsoll_sandbox::{PATIENCE, Sandbox, eventually};
use serde_json::{Value, json};
use tokio::time::timeout;

fn listing(version: &str, enabled: &[&str]) -> Value {
    let enabled: Vec<_> = enabled.iter().map(|name| json!({"name": name})).collect();
    json!({"featureGates": [{"version": version, "enabled": enabled}]})
}

#[tokio::test]
async fn gates_are_read_without_waiting_and_only_what_matters_ends_the_watch() {
    let cluster = Sandbox::start().await.unwrap();
    let client = cluster.client();
    let read = async || {
        watch::read(&client, "2.0", Mapping::identity(["Ours"]))
            .await
            .unwrap()
    };
    let set = async |status| drop(cluster.patch_status("FeatureGate", "cluster", status).await);

    // Without even the kind, start-up goes on; the kind and then the version arrive later.
    let unknown = read().await;
    assert!(unknown.gates().is_unknown_version());
    let arrival = async {
        cluster
            .install_schemaless_crd("featuregates.config.openshift.io", "FeatureGate")
            .await;
        cluster.apply(&json!({"apiVersion": "config.openshift.io/v1", "kind": "FeatureGate", "metadata": {"name": "cluster"}})).await;
        set(listing("1.0", &["Ours"])).await;
        set(listing("2.0", &["Theirs"])).await;
    };
    let (restart, ()) = tokio::join!(
        timeout(PATIENCE, watch::changed(&client, &unknown)),
        arrival
    );
    assert_eq!(restart, Ok(Restart::VersionListed));

    let unprivileged = cluster
        .through(&cluster.kubeconfig_for_unprivileged("unprivileged"))
        .await
        .client();
    let refused = watch::read(&unprivileged, "2.0", Mapping::identity(["Ours"])).await;
    assert!(
        matches!(refused, Err(kube::Error::Api(status)) if status.code == 403),
        "a failed read is never Default"
    );

    // The watch sees each write in turn, so the first to end it is the first that matters.
    let off = read().await;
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
        set(listing("2.0", &["More", "Theirs"])).await;
        set(listing("2.0", &["Theirs", "More"])).await;
        set(listing("2.0", &["Ours"])).await;
    };
    let (restart, ()) = tokio::join!(changed, writes);
    assert_eq!(
        restart,
        Ok(Restart::Flags {
            on: vec!["Ours".to_owned()],
            off: vec![]
        })
    );

    // Changes from before the watch began count too, even the loss of the kind.
    let on = read().await;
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
