//! Tasks behind feature gates.

use plimsoll_sandbox::{Action, Sandbox};
use serde_json::{Value, json};

use crate::site::*;

async fn set_gate(site: &Site, version: &str, on: bool) {
    let (list, other) = if on {
        ("enabled", "disabled")
    } else {
        ("disabled", "enabled")
    };
    let gates =
        json!([{"version": version, list: [{"name": "NewWeb"}], other: [{"name": "Unrelated"}]}]);
    let metadata = json!({"name": "cluster"});
    site.cluster.apply(&json!({"apiVersion": "config.openshift.io/v1", "kind": "FeatureGate", "metadata": metadata, "spec": {}, "status": {"featureGates": gates}})).await;
}

#[tokio::test]
async fn gates_choose_tasks_and_a_change_stops_the_process_cleanly() {
    let sandbox = Sandbox::start().await.unwrap();
    sandbox
        .install_openshift_crds(&["clusteroperators", "featuregates"])
        .await;
    let mut site = Site::on((*sandbox).clone()).await;
    let proxy = site.proxy().await;
    site.write("new.yaml", &config_map("greeting", "new"));
    site.describe("web:1", "[{name: Old, manifests: [config.yaml], featureGate: -NewWeb}, {name: New, manifests: [new.yaml], featureGate: NewWeb}]");
    let settings = site.id("settings");
    let greeting = async |wanted: &str| {
        sandbox
            .wait_for("ConfigMap", &settings, wanted, |map| {
                map["data"]["greeting"] == wanted
            })
            .await
    };

    // No FeatureGate: start-up goes on, with every gate off.
    let operator = site.install().await;
    operator.wait_for_log("UnknownVersion").await;
    greeting("hello").await;
    set_gate(&site, "1.0", true).await;
    assert_eq!(operator.wait().await.code(), Some(0));
    assert_eq!(
        sandbox.get("Lease", &site.id(&site.name)).await["spec"]["holderIdentity"],
        ""
    );

    // A failed read is not "off".
    sandbox.delete("ConfigMap", &settings).await;
    let (history, mut reads) = (sandbox.record("ConfigMap", &settings).await, 0);
    proxy.set_rule(move |call| {
        reads += usize::from(call.resource == "featuregates");
        if call.resource == "featuregates" && reads <= 3 {
            Action::status(500)
        } else {
            Action::pass()
        }
    });
    let operator = site.start("1.0");
    greeting("new").await;
    site.until("the note", |now| {
        now["status"]["extension"][STATE]["notes"]["enabledGates"] == json!(["NewWeb"])
    })
    .await;
    operator.terminate().await;

    // The FeatureGate does not list the next version yet, and what is deployed is kept.
    let _operator = site.start("2.0");
    site.settled("2.0").await;
    sandbox.delete("ConfigMap", &settings).await;
    greeting("new").await;
    assert_eq!(
        history.changes(|map| map["data"]["greeting"].clone()).await,
        [Value::Null, json!("new"), Value::Null, json!("new")]
    );
}
