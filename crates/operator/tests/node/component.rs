//! A component's updates and failures, as a real kubelet brings them about.

use plimsoll_sandbox::{Workload, eventually, node_or_skip};
use serde_json::{Value, json};

use crate::shop::*;

async fn web(shop: &Shop<'_>, tag: &str, behaviour: Workload) -> Value {
    let image = format!("{}/web:{tag}", shop.name);
    let image = shop.node.push_workload(&image, behaviour).await;
    workload("Deployment", "web", &image)
}

/// The ConfigMaps that hold a component's files.
async fn files(shop: &Shop<'_>) -> Vec<String> {
    let mut maps = shop.node.list("ConfigMap", &shop.name).await;
    maps.retain(|map| map["data"]["component.yaml"].is_string());
    let name = |map: &Value| map["metadata"]["name"].as_str().unwrap().to_owned();
    maps.iter().map(name).collect()
}

async fn only_files(shop: &Shop<'_>) -> String {
    let one = || async { <[String; 1]>::try_from(files(shop).await).ok() };
    let [name] = eventually("the earlier files are gone", one).await;
    name
}

#[tokio::test]
async fn an_update_names_each_cause_that_holds_it_and_only_its_own_pod_applies_it() {
    let node = node_or_skip!(shared);
    let shop = Shop::new(&node, "causes").await;
    let first = web(&shop, "1", Workload::Serve).await;
    shop.install("1.0.0", std::slice::from_ref(&first)).await;
    let (old_files, check) = tokio::join!(only_files(&shop), async {
        node.check(PLIMSOLL, &[&shop.name]).await
    });
    let history = node.record("ClusterOperator", &shop.name).await;

    let missing = workload("Deployment", "web", &node.pull_spec("absent:1"));
    let mut unschedulable = first.clone();
    unschedulable["spec"]["template"]["spec"]["nodeSelector"] = json!({"disk": "none"});
    let mut paused = first;
    paused["spec"]["paused"] = true.into();
    paused["spec"]["template"]["metadata"]["annotations"] = json!({"changed": "yes"});
    let crashing = web(&shop, "3", Workload::Exit(3)).await;
    for (version, manifest, cause) in [
        ("1.1.0", missing, "ImagePull"),
        ("1.2.0", crashing, "CrashLoopBackOff: exit code 3"),
        (
            "1.3.0",
            unschedulable,
            "Unschedulable: 0/1 nodes are available",
        ),
        ("1.4.0", paused, "paused"),
    ] {
        shop.deploy(version, &[manifest]).await;
        let status = shop.reports(&[version, "Deployment.apps web", cause]).await;
        assert!(is(&status, "Available") && is(&status, "Progressing"));
    }
    assert!(files(&shop).await.contains(&old_files));

    let last = web(&shop, "2", Workload::Serve).await;
    shop.install("2.0.0", &[last]).await;
    assert_ne!(only_files(&shop).await, old_files);
    let reported = history.changes(versions).await;
    assert_eq!(reported, ["1.0.0 1.0.0", "2.0.0 2.0.0"]);
    let progress = (history.changes(|now| message(now, "Progressing").to_owned())).await;
    assert!(!progress.contains(&"Working towards 1.0.0".into()));
    check.passes().await;
    shop.close().await;
}

#[tokio::test]
async fn a_pod_that_is_ready_for_eight_seconds_of_each_crash_cycle_stays_degraded() {
    let node = node_or_skip!(shared);
    let shop = Shop::new(&node, "cycle").await;
    let manifest = web(&shop, "1", Workload::CrashAfter(8)).await;
    shop.deploy("1.0.0", &[manifest]).await;
    let crashing =
        |now: &Value| is(now, "Degraded") && message(now, "Degraded").contains("CrashLoopBackOff");
    shop.until("a crash loop", crashing).await;
    let history = node.record("ClusterOperator", &shop.name).await;

    // The next operator starts while the pod looks healthy.
    shop.scale_operator(0).await;
    let deployment = shop.id("web");
    let becomes = async |ready: bool| {
        let test = |now: &Value| (now["status"]["readyReplicas"] == 1) == ready;
        (node.wait_for_within(LIMIT, "Deployment", &deployment, "a turn", test)).await
    };
    becomes(false).await;
    becomes(true).await;
    shop.scale_operator(1).await;
    let lease = shop.id(&shop.name);
    let is_held = |lease: &Value| lease["spec"]["holderIdentity"].as_str() > Some("");
    node.wait_for("Lease", &lease, "a leader", is_held).await;
    becomes(false).await;
    assert_eq!(history.changes(|now| is(now, "Degraded")).await, [true]);
    shop.close().await;
}

#[tokio::test]
async fn a_job_with_a_ttl_runs_once_though_it_ends_while_no_operator_runs() {
    let node = node_or_skip!(shared);
    let shop = Shop::new(&node, "ttl").await;
    let job = |image: &str| {
        let mut job = workload("Job", "migrate", image);
        job["spec"]["ttlSecondsAfterFinished"] = 0.into();
        job["spec"]["backoffLimit"] = 0.into();
        job
    };
    let (id, name) = (shop.id("migrate"), format!("{}/migrate:1", shop.name));
    let runs = node.record("Job", &id).await;
    let count = async || {
        let uids = runs.changes(|job| job["metadata"]["uid"].clone()).await;
        uids.iter().filter(|uid| uid.is_string()).count()
    };
    shop.deploy("1.0.0", &[job(&node.pull_spec(&name))]).await;
    shop.reports(&["ImagePull"]).await;
    shop.scale_operator(0).await;
    node.push_workload(&name, Workload::Exit(0)).await;
    let is_complete = |job: &Value| is(job, "Complete");
    (node.wait_for_within(LIMIT, "Job", &id, "its end", is_complete)).await;
    shop.scale_operator(1).await;
    shop.settles("1.0.0").await;
    node.wait_for("Job", &id, "its TTL", Value::is_null).await;
    assert_eq!(count().await, 1);

    // A failed one stays, so that deleting it runs it again.
    let name = format!("{}/migrate:2", shop.name);
    let failing = node.push_workload(&name, Workload::Exit(1)).await;
    shop.deploy("1.1.0", &[job(&failing)]).await;
    shop.reports(&["BackoffLimitExceeded"]).await;
    assert_eq!(count().await, 2);
    let failed = node.get("Job", &id).await["metadata"]["uid"].take();
    (node.kubectl(&["delete", "job", "migrate", "-n", &shop.name])).await;
    let has_run_again = |job: &Value| job["metadata"]["uid"] != failed && is(job, "Failed");
    node.wait_for("Job", &id, "another run", has_run_again)
        .await;
    assert_eq!(count().await, 3);
    shop.close().await;
}

#[tokio::test]
async fn a_quota_is_named_whether_it_holds_a_rollout_or_only_more_pods() {
    let node = node_or_skip!(shared);
    let shop = Shop::new(&node, "quota").await;
    let web = web(&shop, "1", Workload::Serve).await;
    shop.install("1.0.0", std::slice::from_ref(&web)).await;
    // The operator's own pod has requests, and so lies outside this scope.
    let spec = json!({"hard": {"pods": "1"}, "scopes": ["BestEffort"]});
    let metadata = json!({"name": "few", "namespace": shop.name});
    let quota =
        json!({"apiVersion": "v1", "kind": "ResourceQuota", "metadata": metadata, "spec": spec});
    node.apply(&quota).await;
    let is_counted = |quota: &Value| quota["status"]["used"]["pods"] == "1";
    (node.wait_for("ResourceQuota", &shop.id("few"), "a count", is_counted)).await;

    let more = json!({"spec": {"replicas": 2}});
    node.patch("Deployment", &shop.id("web"), more).await;
    let short = shop
        .reports(&["Deployment.apps web", "exceeded quota"])
        .await;
    assert!(!is(&short, "Degraded") && !is(&short, "Progressing"));

    let image = web.pointer("/spec/template/spec/containers/0/image");
    let store = workload("StatefulSet", "store", image.unwrap().as_str().unwrap());
    shop.deploy("1.1.0", &[web, store]).await;
    let held = "StatefulSet.apps store: 0 of 1 pods";
    shop.reports(&[held, "pods \"store-0\" is forbidden: exceeded quota"])
        .await;
    shop.close().await;
}

/// Plimsoll 0.1.0 kept the files under the operator's own name, and granted nothing on pods.
fn as_first_rendered(mut objects: Vec<Value>, operator: &str) -> Vec<Value> {
    let is_later = |name: &str| name.starts_with(&format!("plimsoll:{operator}:"));
    objects.retain(|object| !is_later(object["metadata"]["name"].as_str().unwrap()));
    for object in &mut objects {
        match object["kind"].as_str().unwrap() {
            "ConfigMap" => {
                object["metadata"]["name"] = operator.into();
                object["immutable"].take();
            }
            "Role" => (object["rules"].as_array_mut().unwrap()).retain(|rule| {
                !["pods", "configmaps", "secrets", "roles"]
                    .contains(&rule["resources"][0].as_str().unwrap())
            }),
            "Deployment" => {
                let pod = &mut object["spec"]["template"]["spec"];
                pod["volumes"][0]["configMap"]["name"] = operator.into();
                let env = pod["containers"][0]["env"].as_array_mut().unwrap();
                env.truncate(1);
            }
            _ => {}
        }
    }
    objects
}

#[tokio::test]
async fn a_component_that_the_first_release_rendered_moves_over_with_its_pods_untouched() {
    let node = node_or_skip!(shared);
    let shop = Shop::new(&node, "move").await;
    let name = format!("{}/web:1", shop.name);
    let manifests = [workload("Deployment", "web", &node.pull_spec(&name))];
    let rendered = shop.render("1.0.0", &manifests).await;
    let operator = format!("{}-operator", shop.name);
    (shop.apply(&as_first_rendered(rendered.clone(), &operator))).await;
    let history = node.record("ClusterOperator", &shop.name).await;
    shop.reports(&["Deployment.apps web: 0 of 1 pods are available"])
        .await;
    let user = format!("system:serviceaccount:{}:{operator}", shop.name);
    let was_refused = || async {
        let mut requests = node.requests(&user).await.into_iter();
        requests.find(|request| request.resource == "pods" && request.code == 403)
    };
    eventually("it has asked for the pods", was_refused).await;
    node.push_workload(&name, Workload::Serve).await;
    shop.settles("1.0.0").await;
    let pods = async || {
        let pods = node.pods(&shop.name, "app=web").await;
        Vec::from_iter(pods.iter().map(|pod| pod["metadata"]["uid"].clone()))
    };
    let before = pods().await;

    shop.apply(&rendered).await;
    let is_gone = Value::is_null;
    (node.wait_for_within(LIMIT, "ConfigMap", &shop.id(&operator), "its end", is_gone)).await;
    assert_eq!(pods().await, before);
    let web = node.get("Deployment", &shop.id("web")).await;
    assert_eq!(web["metadata"]["generation"], 1);
    assert_eq!(history.changes(|now| is(now, "Degraded")).await, [false]);
    shop.close().await;
}
