//! `plimsoll install`, on a cluster with no node. The tutorial's test has the pods.

use base64::prelude::{BASE64_STANDARD, Engine};
use plimsoll_sandbox::{Registry, Request, Sandbox, yaml};
use serde_json::json;

use crate::{
    folder::{Folder, stdout},
    release::{base, platform, plimsoll, push, said},
};

const OPERATOR: &str = "openshift-cluster-version/cluster-version-operator";

#[tokio::test]
async fn it_can_be_run_twice_and_refuses_a_cluster_that_is_taken() {
    let (cluster, registry, folder) = (
        Sandbox::start().await.unwrap(),
        Registry::start().await,
        platform(),
    );
    let base = base(&registry).await;
    let [first, second] = ["1.0.0", "2.0.0"]
        .map(|version| push(&folder, version, &base, &registry.pull_spec("shop")));
    let (tag, user) = (
        registry.pull_spec("shop:1.0.0"),
        cluster.kubeconfig_for("installer"),
    );
    let install = async |args: &[&str]| {
        let mut command = plimsoll(&folder, &["install"]);
        cluster
            .run(command.args(args).env("KUBECONFIG", &user))
            .await
    };
    let mut audit = cluster.audit("installer").await;
    let mut refuses = async |image: &str, code, cause: &str| {
        audit.take().await;
        let said = said(&install(&[image]).await, code);
        assert!(said.contains(cause), "{said}");
        assert!(!audit.take().await.iter().any(Request::is_write), "{said}");
    };

    let foreign = registry
        .push_release("foreign:1", Folder::payload().path())
        .await;
    refuses(&foreign, 2, "was not made by `plimsoll release build`").await;
    refuses(&base, 2, "it is not a release image").await;
    refuses("./shop", 2, "plimsoll release build").await;
    let printed = yaml(&stdout(install(&[&tag, "--dry-run"]).await));
    assert!(cluster.get("Deployment", OPERATOR).await.is_null());

    cluster
        .apply_yaml(
            "{apiVersion: v1, kind: Namespace, metadata: {name: openshift-cluster-version}}",
        )
        .await;
    let mut other = printed
        .iter()
        .find(|object| object["kind"] == "Deployment")
        .unwrap()
        .clone();
    other["metadata"]["labels"] = json!({});
    cluster.apply(&other).await;
    refuses(&tag, 1, "another cluster-version operator, the Deployment").await;
    cluster.delete("Deployment", OPERATOR).await;
    let lease = |renewed: jiff::Timestamp| {
        let spec = json!({"holderIdentity": "other", "leaseDurationSeconds": 3600, "renewTime": format!("{renewed:.6}")});
        json!({"apiVersion": "coordination.k8s.io/v1", "kind": "Lease", "metadata": {"namespace": "openshift-cluster-version", "name": "version"}, "spec": spec})
    };
    cluster.apply(&lease(jiff::Timestamp::now())).await;
    refuses(&tag, 1, "other, which holds the Lease").await;
    cluster.apply(&lease(jiff::Timestamp::UNIX_EPOCH)).await;

    // With no operator running, the wait can only time out, and say why.
    let container = json!({"name": "operator", "image": first});
    let labels = json!({"app.kubernetes.io/name": "cluster-version-operator"});
    let metadata =
        json!({"namespace": "openshift-cluster-version", "name": "pod", "labels": labels});
    cluster.apply(&json!({"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": {"containers": [container]}})).await;
    let status = json!({"name": "operator", "state": {"waiting": {"reason": "ImagePullBackOff"}}});
    cluster
        .patch_status(
            "Pod",
            "openshift-cluster-version/pod",
            json!({"containerStatuses": [status]}),
        )
        .await;
    let output = install(&[&tag, "--wait", "--timeout=3s"]).await;
    assert!(said(&output, 1).contains(&format!("Installing 1.0.0 from {first}")));
    assert!(
        said(&output, 1).contains("does not run: pod pod: container operator: ImagePullBackOff")
    );
    for object in &printed {
        let metadata = &object["metadata"];
        let name = [&metadata["namespace"], &metadata["name"]].map(|part| part.as_str());
        let name = Vec::from_iter(name.into_iter().flatten()).join("/");
        assert!(
            !cluster
                .get(object["kind"].as_str().unwrap(), &name)
                .await
                .is_null(),
            "{name}"
        );
    }
    refuses(&first, 0, "already").await;
    refuses(&second, 1, &format!("another release, {first}")).await;

    // A pull secret that was forgotten or wrong reaches the operator's pod on the next run.
    for password in ["wrong", "right"] {
        let secret =
            json!({"auths": {registry.address(): {"username": "a", "password": password}}});
        folder.write("secret.json", secret.to_string());
        said(&install(&[&tag, "--pull-secret=secret.json"]).await, 0);
        for name in [
            "openshift-config/pull-secret",
            &format!("{OPERATOR}-pull-secret"),
        ] {
            let stored = cluster.get("Secret", name).await;
            assert_eq!(
                stored["data"][".dockerconfigjson"],
                BASE64_STANDARD.encode(secret.to_string())
            );
        }
    }
    for (flag, cause) in [
        ("--pull-secret", "not valid JSON"),
        ("--registry-ca", "no PEM certificate"),
    ] {
        assert!(said(&install(&[&tag, flag, "release.yaml"]).await, 2).contains(cause));
    }
}
