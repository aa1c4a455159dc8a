//! The operator is killed at each of its writes, before the write lands and after.

use std::collections::HashSet;

use plimsoll_sandbox::{Action, Process, Recorder, Registry, Signal};
use serde_json::Value;

use crate::{
    release::{Release, config_map, deleted},
    site::{Site, describe, history},
};

const HISTORIES: [&str; 5] = [
    "",
    "1.0.0 Partial",
    "1.0.0 Completed",
    "1.1.0 Partial, 1.0.0 Completed",
    "1.1.0 Completed, 1.0.0 Completed",
];

fn revision(object: &Value) -> u64 {
    object["metadata"]["resourceVersion"]
        .as_str()
        .unwrap()
        .parse()
        .unwrap()
}

/// What a write is for. Those of the status differ by what they say, times aside.
fn purpose(call: &plimsoll_sandbox::Call) -> String {
    let body = call.body();
    let content = match call.resource.as_str() {
        "clusterversions" => format!(
            "{} {}",
            history(&body),
            &describe(&body, "ReleaseAccepted")[..4]
        ),
        _ => format!("{} {}", body["metadata"]["name"], body["data"]),
    };
    format!("{} {} {content}", call.verb, call.uri)
}

#[tokio::test]
async fn a_kill_at_any_write_changes_neither_the_order_nor_the_history() {
    let (site, registry) = tokio::join!(Site::new(), Registry::start());
    let old =
        Release::of_three_levels("1.0.0").with("20_retired_config", config_map("retired", "1"));
    let new = Release::of_three_levels("1.1.0")
        .with("20_retired_config", deleted(config_map("retired", "")));
    let image = registry.push_release("release:1.1.0", new.path()).await;
    // The request is there from the start, and must wait for the install.
    site.request_update(&image, true).await;
    let operators = site.operators();
    operators.report_all("1.0.0");
    let versions = site.record("ClusterVersion", "version").await;
    let mut order = Vec::new();
    for name in ["first", "second"] {
        order.push(site.record("ConfigMap", &format!("shop/{name}")).await);
        order.push(site.record("ClusterOperator", name).await);
    }
    order.push(site.record("ConfigMap", "shop/last").await);

    // Each operator moves only once its own ConfigMap has.
    let follow = async {
        for name in ["first", "second", "third"] {
            let is_new = |map: &Value| map["data"]["value"] == "1.1.0";
            let limit = std::time::Duration::from_secs(240);
            site.wait_for_within(limit, "ConfigMap", &format!("shop/{name}"), "1.1.0", is_new)
                .await;
            operators.report(name, &[("operator", "1.1.0")]);
        }
    };
    let proxy = site.proxy(&site.kubeconfig()).await;
    let tried = std::sync::Arc::new(std::sync::Mutex::new(HashSet::new()));
    let crash = async {
        let mut kills = 0;
        loop {
            let mut command = site.command(old.path(), &old.image);
            command
                .args(["--listen=", "--leader-elect=false"])
                .env("KUBECONFIG", proxy.kubeconfig());
            let operator = Process::spawn(&command);
            let (victim, tried, mut dead) = (operator.signaller(), tried.clone(), false);
            proxy.set_rule(move |call| {
                if !call.is_write() || call.resource == "events" {
                    return Action::pass();
                }
                let victim = victim.clone();
                let kill = async move { victim.signal(Signal::KILL) };
                let is_first = |landed| tried.lock().unwrap().insert((purpose(call), landed));
                let action = if dead {
                    return Action::reset();
                } else if is_first(false) {
                    Action::reset().before(kill)
                } else if is_first(true) {
                    Action::lose_reply().after(kill)
                } else {
                    return Action::pass();
                };
                dead = true;
                action
            });
            tokio::select! {
                status = operator.wait() => assert_eq!(status.code(), None, "it ended by itself"),
                _ = site.completes("1.1.0") => return kills,
            }
            kills += 1;
        }
    };
    let ((), kills) = tokio::join!(follow, crash);
    assert!(kills >= 30, "only {kills} kills");

    assert_eq!(versions.changes(history).await, HISTORIES);
    let failing = versions.changes(|v| describe(v, "Failing")).await;
    assert_eq!(failing, ["absent", "False : "]);
    assert_eq!(site.value("retired").await, Value::Null);

    assert_in_order(&versions, &order).await;
}

/// The objects moved to 1.1.0 in this order, between the start of the update and its completion.
async fn assert_in_order(versions: &Recorder, order: &[Recorder]) {
    // One etcd holds every kind, so revisions order changes across kinds.
    let revisions = versions.revisions().await;
    let when = |story: &str| revision(revisions.iter().find(|v| history(v) == story).unwrap());
    let mut moments = vec![when(HISTORIES[3])];
    for recorder in order {
        let is_new = |o: &&Value| {
            o["data"]["value"] == "1.1.0" || o["status"]["versions"][0]["version"] == "1.1.0"
        };
        let revisions = recorder.revisions().await;
        let moved = revisions.iter().position(|object| is_new(&object)).unwrap();
        assert!(
            revisions[moved..].iter().all(|object| is_new(&object)),
            "it turned back"
        );
        moments.push(revision(&revisions[moved]));
    }
    moments.push(when(HISTORIES[4]));
    assert!(moments.is_sorted(), "{moments:?}");
}
