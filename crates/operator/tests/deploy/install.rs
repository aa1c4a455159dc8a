//! `plimsoll install`, on a cluster with no node. The tutorial's test has the pods.

use std::process::Output;

use base64::prelude::{BASE64_STANDARD, Engine};
use plimsoll_sandbox::{Registry, Request, Sandbox, yaml};
use serde_json::{Value, json};

use crate::{
    folder::{Folder, stdout},
    release::{base, platform, plimsoll, push, stderr_of},
};

const OPERATOR: &str = "openshift-cluster-version/cluster-version-operator";

/// A cluster with no release, and two versions to install on it.
struct Site {
    cluster: Sandbox,
    registry: Registry,
    folder: Folder,
    base: String,
    /// The pull specs by digest.
    first: String,
    second: String,
    /// The first version by its tag.
    tag: String,
}

impl Site {
    async fn install(&self, args: &[&str]) -> Output {
        let mut command = plimsoll(&self.folder, &["install"]);
        command.env("KUBECONFIG", self.cluster.kubeconfig_for("installer"));
        self.cluster.run(command.args(args)).await
    }

    async fn refuses(&self, image: &str, code: i32, cause: &str) {
        let mut audit = self.cluster.audit("installer").await;
        audit.take().await;
        let stderr = stderr_of(&self.install(&[image]).await, code);
        assert!(stderr.contains(cause), "{stderr}");
        assert!(
            !audit.take().await.iter().any(Request::is_write),
            "{stderr}"
        );
    }
}

/// The steps share one API server, since the names of a release are fixed.
#[tokio::test]
async fn it_can_be_run_twice_and_refuses_a_cluster_that_is_taken() {
    let (registry, folder) = (Registry::start().await, platform());
    let base = base(&registry).await;
    let [first, second] = ["1.0.0", "2.0.0"]
        .map(|version| push(&folder, version, &base, &registry.pull_spec("shop")));
    let site = Site {
        cluster: Sandbox::start().await.unwrap(),
        tag: registry.pull_spec("shop:1.0.0"),
        registry,
        folder,
        base,
        first,
        second,
    };
    what_is_not_a_release_is_refused(&site).await;
    let printed = yaml(&stdout(site.install(&[&site.tag, "--dry-run"]).await));
    assert!(site.cluster.get("Deployment", OPERATOR).await.is_null());
    another_operator_is_not_replaced(&site, &printed).await;
    it_creates_what_it_printed_and_says_why_the_wait_timed_out(&site, &printed).await;
    site.refuses(&site.first, 0, "already").await;
    site.refuses(&site.second, 1, &format!("another release, {}", site.first))
        .await;
    a_later_run_corrects_the_pull_secret(&site).await;
}

async fn what_is_not_a_release_is_refused(site: &Site) {
    let Site { registry, base, .. } = site;
    let foreign = registry
        .push_release("foreign:1", Folder::payload().path())
        .await;
    site.refuses(&foreign, 2, "was not made by `plimsoll release build`")
        .await;
    site.refuses(base, 2, "it is not a release image").await;
    site.refuses("./shop", 2, "plimsoll release build").await;
}

async fn another_operator_is_not_replaced(site: &Site, printed: &[Value]) {
    let Site { cluster, tag, .. } = site;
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
    site.refuses(tag, 1, "another cluster-version operator, the Deployment")
        .await;
    cluster.delete("Deployment", OPERATOR).await;
    let lease = |renewed: jiff::Timestamp| {
        let spec = json!({"holderIdentity": "other", "leaseDurationSeconds": 3600, "renewTime": format!("{renewed:.6}")});
        json!({"apiVersion": "coordination.k8s.io/v1", "kind": "Lease", "metadata": {"namespace": "openshift-cluster-version", "name": "version"}, "spec": spec})
    };
    cluster.apply(&lease(jiff::Timestamp::now())).await;
    site.refuses(tag, 1, "other, which holds the Lease").await;
    cluster.apply(&lease(jiff::Timestamp::UNIX_EPOCH)).await;
}

async fn it_creates_what_it_printed_and_says_why_the_wait_timed_out(
    site: &Site,
    printed: &[Value],
) {
    let Site {
        cluster,
        tag,
        first,
        ..
    } = site;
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
    let output = site.install(&[tag, "--wait", "--timeout=3s"]).await;
    assert!(stderr_of(&output, 1).contains(&format!("Installing 1.0.0 from {first}")));
    assert!(
        stderr_of(&output, 1)
            .contains("does not run: pod pod: container operator: ImagePullBackOff")
    );
    for object in printed {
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
}

async fn a_later_run_corrects_the_pull_secret(site: &Site) {
    let Site {
        cluster,
        registry,
        folder,
        tag,
        ..
    } = site;
    // A pull secret that was forgotten or wrong reaches the operator's pod on the next run.
    for password in ["wrong", "right"] {
        let secret =
            json!({"auths": {registry.address(): {"username": "a", "password": password}}});
        folder.write("secret.json", secret.to_string());
        stderr_of(&site.install(&[tag, "--pull-secret=secret.json"]).await, 0);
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
        assert!(stderr_of(&site.install(&[tag, flag, "release.yaml"]).await, 2).contains(cause));
    }
}
