//! Against a real API server, on which the real operator has installed the first release.

use std::{collections::BTreeMap, process::Command};

use insta::assert_snapshot;
use plimsoll_sandbox::{Process, Registry, Sandbox, condition, workspace_root};
use serde_json::{Value, json};

use crate::given::{
    Ended, PLIMSOLL, Release, config_map, first, namespace, object, plan, plan_on, second,
};

const KINDS: &str = "namespaces,crds,configmaps,secrets,rolebindings,deployments";

/// Runs the operator of `release` until it says that the release is complete.
async fn roll_out(cluster: &Sandbox, release: &Release, image: &str, version: &str) {
    let mut command = Command::new(PLIMSOLL);
    command
        .args([
            "cluster-version",
            "start",
            "--listen=",
            "--node-name=master-0",
        ])
        .arg(format!("--release-image={image}"))
        .env("KUBECONFIG", cluster.kubeconfig_for("cluster-version"))
        .env("PAYLOAD_OVERRIDE", release.path());
    let (operator, _kubelet) = (Process::spawn(&command), cluster.kubelet("shop"));
    let message = format!("Cluster version is {version}");
    let done = |object: &Value| condition(object, "Progressing")["message"] == message;
    cluster
        .wait_for("ClusterVersion", "version", &message, done)
        .await;
    operator.terminate().await;
}

async fn installed(release: &Release, image: &str, mut spec: Value) -> Sandbox {
    let cluster = Sandbox::start().await.unwrap();
    cluster
        .install_crds(workspace_root().join("deploy/crds"))
        .await;
    cluster
        .apply_yaml(&namespace("openshift-cluster-version"))
        .await;
    spec["clusterID"] = "0e5c8b62-5f4e-4c53-9b1a-6d1c7a3f2e90".into();
    let (kind, metadata) = ("ClusterVersion", json!({"name": "version"}));
    let api = "config.openshift.io/v1";
    (cluster.create(&json!({"apiVersion": api, "kind": kind, "metadata": metadata, "spec": spec})))
        .await;
    // An install has no order, so a namespace may come after what is in it.
    let backwards = Release::new("1.0.0")
        .with("10_a_1", &config_map("early", "", "1"))
        .with("20_a_1", &namespace("shop"));
    let install = plan_on(&cluster.kubeconfig(), &[backwards.path()]).await;
    assert!(
        install.code == 0 && install.out.contains("this is an install"),
        "{install:?}"
    );
    roll_out(&cluster, release, image, "1.0.0").await;
    cluster
}

/// No stand-in reports for the shop's ClusterOperator.
fn unattended(release: Release) -> Release {
    release.without("60_shop_operator")
}

async fn stored(cluster: &Sandbox, kinds: &str) -> BTreeMap<String, Value> {
    let list: Value = cluster
        .kubectl(&["get", kinds, "-A", "-ojson"])
        .await
        .parse()
        .unwrap();
    let items = list["items"].as_array().unwrap().iter();
    let key = |item: &Value| format!("{} {}", item["kind"], item["metadata"]["name"]);
    items.map(|item| (key(item), item.clone())).collect()
}

fn actions(ended: &Ended) -> BTreeMap<String, String> {
    let action = |item: &Value| item["action"].as_str().unwrap().to_owned();
    (ended.items().iter())
        .map(|item| (format!("{} {}", item["kind"], item["name"]), action(item)))
        .collect()
}

#[tokio::test]
async fn the_operator_does_what_the_plan_said_and_the_plan_changes_nothing() {
    let (old, new) = (unattended(first()), unattended(second()));
    let cluster = installed(&old, "example.com/shop:1.0.0", json!({})).await;
    let (planner, before) = (
        cluster.kubeconfig_for("planner"),
        stored(&cluster, KINDS).await,
    );

    let at_rest = plan_on(&planner, &[old.path(), "-ojson"]).await.json();
    assert_eq!(
        (&at_rest["summary"], &at_rest["preconditions"]),
        (&json!({"unchanged": 10}), &json!([]))
    );
    let text = plan_on(&planner, &[new.path()]).await;
    assert_eq!((text.code, &*text.err), (0, ""));
    assert_snapshot!("cluster", text.out);
    let planned = plan_on(&planner, &[new.path(), "-ojson"]).await;
    let requests = cluster.requests("planner").await;
    assert!(requests.iter().any(|request| request.verb == "patch"));
    assert!(!requests.iter().any(|request| request.is_write()));
    assert_eq!(stored(&cluster, KINDS).await, before);

    // Saved files give the same answer for what they hold, less what only a server knows.
    let file = cluster.dir().join("saved.yaml");
    let kinds = format!("{KINDS},clusterversions");
    std::fs::write(
        &file,
        cluster.kubectl(&["get", &kinds, "-A", "-oyaml"]).await,
    )
    .unwrap();
    let saved = plan(&[new.path(), "-ojson", "--from-dir", file.to_str().unwrap()]).await;
    for (live, saved) in planned.items().iter().zip(saved.items()) {
        let action = match live["action"].as_str().unwrap() {
            "create" => "unknown",
            "recreate" => "change",
            same => same,
        };
        assert_eq!(
            (&saved["action"], &saved["changes"]),
            (&json!(action), &live["changes"])
        );
    }

    roll_out(&cluster, &new, "example.com/shop:1.1.0", "1.1.0").await;
    let after = stored(&cluster, &format!("{KINDS},coupons")).await;
    for (key, action) in actions(&planned) {
        let (was, is) = (before.get(&key), after.get(&key));
        let happened = match (was, is) {
            (None, None) => "leftOut",
            (None, Some(_)) => "create",
            (Some(_), None) => "delete",
            (Some(was), Some(is)) if was["metadata"]["uid"] != is["metadata"]["uid"] => "recreate",
            _ if was == is => "unchanged",
            _ => "change",
        };
        assert_eq!(action, happened, "{key}");
    }
    for name in ["web", "worker"] {
        let template = |all: &BTreeMap<String, Value>| {
            all[&format!("\"Deployment\" {name:?}")]["spec"]["template"].clone()
        };
        assert_eq!(
            planned.item("Deployment", name)["restarts"],
            template(&before) != template(&after)
        );
    }
    let again = plan_on(&planner, &[new.path(), "-ojson"]).await.json();
    assert_eq!(again["summary"], json!({"unchanged": 14, "leftOut": 1}));
}

#[tokio::test]
async fn overrides_refuse_the_update_and_the_running_release_decides_capabilities() {
    let (registry, old) = (Registry::start().await, unattended(first()));
    let image = registry.push_release("shop:1.0.0", old.path()).await;
    let unmanaged = json!({"group": "apps", "kind": "Deployment", "namespace": "shop", "name": "worker", "unmanaged": true});
    let spec = json!({"overrides": [unmanaged], "capabilities": {"baselineCapabilitySet": "None"}});
    let cluster = installed(&old, &image, spec).await;
    let admin = cluster.kubeconfig();

    let refused = plan_on(&admin, &[second().path(), "-ojson"]).await;
    let check = &refused.json()["preconditions"][0];
    assert_eq!((refused.code, &check["blocks"]), (1, &json!(true)));
    assert_eq!(check["reason"], "ClusterVersionOverridesSet");
    assert_eq!(refused.item("Deployment", "worker")["rule"], 9);
    assert_eq!(refused.item("ConfigMap", "theme")["rule"], 8);

    // That Console comes on shows only beside the current release, which is pulled for it.
    let console = config_map("same", "capability.openshift.io/name: Console", "same");
    let attached = plan_on(
        &admin,
        &[second().with("20_config_same", &console).path(), "-ojson"],
    )
    .await;
    assert_eq!(attached.item("ConfigMap", "theme")["action"], "create");
}

/// A cluster with no release, and only the shop's namespace.
async fn empty_shop() -> Sandbox {
    let cluster = Sandbox::start().await.unwrap();
    cluster.apply_yaml(&namespace("shop")).await;
    cluster
}

#[tokio::test]
async fn a_manifest_fails_if_and_only_if_the_server_would_refuse_it() {
    let cluster = empty_shop().await;
    let admin = cluster.kubeconfig();
    let elsewhere = |name| config_map(name, "", "1").replace("shop", name);
    let tls = "type: kubernetes.io/dockerconfigjson, stringData: {.dockerconfigjson: hunter2}";
    let faulty = Release::new("1.0.1")
        .with(
            "10_a_1",
            &(elsewhere("nowhere") + &elsewhere("late") + &elsewhere("beside")),
        )
        .with("10_a_2", &object("Coupon", "kindless", "", ""))
        .with(
            "10_a_3",
            &object("Service", "invalid", "", "spec: {ports: [{port: 0}]}"),
        )
        .with("10_a_4", &object("Secret", "malformed", "", tls))
        .with("10_b_1", &namespace("beside"))
        .with("20_a_1", &namespace("late"));
    let failing = plan_on(&admin, &[faulty.path(), "-ojson"]).await;
    assert_eq!(failing.code, 1);
    for (kind, name, action, note) in [
        ("ConfigMap", "nowhere", "fail", "nowhere"),
        (
            "ConfigMap",
            "late",
            "fail",
            "only later, in release-manifests/0000_20_a_1.yaml",
        ),
        ("ConfigMap", "beside", "create", "its namespace is new too"),
        ("Coupon", "kindless", "fail", "Coupon"),
        ("Service", "invalid", "fail", "spec.ports[0].port"),
        ("Secret", "malformed", "fail", ".dockerconfigjson"),
    ] {
        let item = failing.item(kind, name);
        assert!(
            item["action"] == action && item["note"].as_str().unwrap().contains(note),
            "{item}"
        );
    }

    // The operator fills in what this kind requires, so the dry run must too.
    let schema = json!({"type": "object", "required": ["priority"], "x-kubernetes-preserve-unknown-fields": true});
    let version = json!({"name": "v1", "served": true, "storage": true, "schema": {"openAPIV3Schema": schema}});
    let (group, kind) = ("security.openshift.io", "SecurityContextConstraints");
    let names = json!({"kind": kind, "plural": kind.to_lowercase()});
    let crd = json!({
        "apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition",
        "metadata": {"name": format!("{}.{group}", kind.to_lowercase())},
        "spec": {"group": group, "scope": "Cluster", "names": names, "versions": [version]},
    });
    cluster.install_crd(&crd).await;
    let sparse = format!("{{apiVersion: {group}/v1, kind: {kind}, metadata: {{name: a}}}}");
    let sparse = Release::new("1.0.1").with("10_a_1", &sparse);
    let item = plan_on(&admin, &[sparse.path(), "-ojson"])
        .await
        .item(kind, "a");
    assert_eq!(item["action"], "create", "{item}");
}

#[tokio::test]
async fn a_user_who_may_only_read_gets_a_partial_plan() {
    let cluster = empty_shop().await;
    cluster.apply_yaml(&config_map("settings", "", "old")).await;
    let reader = cluster.kubeconfig_for_unprivileged("reader");
    let role = [
        "create",
        "clusterrole",
        "reader",
        "--verb=get",
        "--resource=configmaps",
    ];
    cluster.kubectl(&role).await;
    cluster
        .kubectl(&[
            "create",
            "clusterrolebinding",
            "reader",
            "--clusterrole=reader",
            "--user=reader",
        ])
        .await;
    let new = second();
    let partial = plimsoll_sandbox::eventually("the role takes effect", async || {
        let partial = plan_on(&reader, &[new.path(), "-ojson"]).await;
        (partial.item("ConfigMap", "settings")["action"] == "change").then_some(partial)
    })
    .await;
    assert_eq!(partial.item("ConfigMap", "settings")["unconfirmed"], true);
    assert_eq!(partial.item("Secret", "login")["action"], "unknown");
    assert_eq!(partial.json()["missing"][0]["cause"], "Forbidden");
    let text = plan_on(&reader, &[new.path()]).await;
    assert!(
        text.code == 1 && text.out.starts_with("1.1.0 could be checked only in part"),
        "{text:?}"
    );
}
