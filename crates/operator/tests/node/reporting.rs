//! Who is reporting, when an operator's pod or container goes away.

use jiff::{SignedDuration, Timestamp};
use plimsoll_sandbox::{Node, node_or_skip};
use serde_json::{Value, json};

use crate::shop::{PLIMSOLL, Shop, ask};

/// Installs a component of one ConfigMap, whose pod's spec `edit` may change. It gives the name.
async fn install(node: &Node, prefix: &str, edit: impl Fn(&mut Value)) -> String {
    let shop = Shop::new(node, prefix).await;
    let map = json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "settings"}});
    let mut objects = shop.render("1.0.0", &[map]).await;
    for deployment in objects.iter_mut().filter(|o| o["kind"] == "Deployment") {
        edit(&mut deployment["spec"]["template"]["spec"]);
    }
    shop.apply(&objects).await;
    shop.settles("1.0.0").await;
    shop.name
}

#[tokio::test]
async fn nobody_is_reporting_once_a_components_namespace_is_deleted() {
    let node = node_or_skip!(shared);
    let name = install(&node, "deleted", |_| {}).await;
    assert_eq!(ask(&node, &format!("check {name}")).await.0, 0);

    node.delete("Namespace", &name).await;
    node.wait_for("Namespace", &name, "its end", Value::is_null)
        .await;
    let absent = format!("Lease {name}/{name} is absent");
    for args in [format!("wait {name} --timeout 0"), format!("check {name}")] {
        let (code, text) = ask(&node, &args).await;
        assert!(code == 1 && text.contains(&absent), "{args}: {text}");
    }
    let (_, text) = ask(&node, "status").await;
    assert!(
        !text.starts_with("Healthy") && text.contains(&absent),
        "{text}"
    );
}

#[tokio::test]
async fn a_killed_container_leads_again_within_five_seconds_of_its_start() {
    let node = node_or_skip!(shared);
    // Pods that the last release rendered, and upstream's, have no POD_UID.
    for has_variable in [true, false] {
        let name = install(&node, "killed", |pod| {
            let env = pod["containers"][0]["env"].as_array_mut().unwrap();
            env.retain(|variable| has_variable || variable["name"] != "POD_UID");
        })
        .await;
        let lease = format!("{name}/{name}");
        let holder = |lease: &Value| lease["spec"]["holderIdentity"].as_str().map(str::to_owned);
        let before = holder(&node.get("Lease", &lease).await);
        let pod = node.pods(&name, "").await.remove(0);
        let id = format!("{name}/{}", pod["metadata"]["name"].as_str().unwrap());
        // The operator can report before the kubelet does.
        let runs = |pod: &Value| pod["status"]["phase"] == "Running";
        node.wait_for("Pod", &id, "its start", runs).await;
        let check = node.check(PLIMSOLL, &[&name, "--strict"]).await;

        let killed = Timestamp::now();
        assert!(node.kill_container(&id).await);
        let taken = |now: &Value| holder(now) != before;
        let after = node.wait_for("Lease", &lease, "a new holder", taken).await;
        assert!(
            holder(&after)
                .unwrap()
                .contains(pod["metadata"]["uid"].as_str().unwrap())
        );
        let container = |pod: &Value| pod["status"]["containerStatuses"][0].clone();
        let runs_again = |pod: &Value| {
            container(pod)["restartCount"] == 1 && container(pod)["state"]["running"].is_object()
        };
        let pod = node.wait_for("Pod", &id, "the restart", runs_again).await;
        let time = |value: &Value| value.as_str().unwrap().parse::<Timestamp>().unwrap();
        let started = time(&container(&pod)["state"]["running"]["startedAt"]);
        let acquired = time(&after["spec"]["acquireTime"]);
        println!(
            "it led again {:#} after the kill",
            acquired.duration_since(killed)
        );
        assert!(acquired.duration_since(started) < SignedDuration::from_secs(5));
        check.passes().await;
        node.delete("Namespace", &name).await;
    }
}
