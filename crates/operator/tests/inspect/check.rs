//! `check` on a real API server, beside operators that are bad on purpose.
#![cfg(test)]

use jiff::Timestamp;
use plimsoll_sandbox::{Cluster, Process, Sandbox, Signal, workspace_root};
use serde_json::{Value, json};

use crate::run::{PLIMSOLL, conditions, end, on};

/// An operator that the test plays, and that starts out keeping every rule.
struct Played {
    cluster: Cluster,
    name: String,
    status: Value,
}

impl Played {
    async fn start() -> Self {
        let cluster = Sandbox::shared().await.unwrap();
        if cluster
            .get(
                "CustomResourceDefinition",
                "clusteroperators.config.openshift.io",
            )
            .await
            .is_null()
        {
            cluster
                .install_crds(workspace_root().join("deploy/crds/clusteroperators.yaml"))
                .await;
        }
        let name = cluster.namespace("checked").await;
        let status = json!({
            "conditions": conditions([true, false, false], "2026-01-01T00:00:00Z"),
            "versions": [{"name": "operator", "version": "1"}],
            "relatedObjects": [
                {"group": "", "resource": "namespaces", "name": name},
                {"group": "apps", "resource": "deployments", "name": ""},
            ],
        });
        let object = json!({"apiVersion": "config.openshift.io/v1", "kind": "ClusterOperator", "metadata": {"name": name}, "spec": {}, "status": status});
        plimsoll_sandbox::eventually("the kind is served", || async {
            cluster.try_apply(&object).await.ok()
        })
        .await;
        Self {
            cluster,
            name,
            status,
        }
    }

    async fn write(&mut self, change: impl FnOnce(&mut Value)) {
        change(&mut self.status);
        self.cluster
            .patch_status("ClusterOperator", &self.name, self.status.clone())
            .await;
    }
}

/// Each write is given a second of its own, so that its time differs from the last.
fn turn(condition: &mut Value, status: &str, second: i64) {
    condition["status"] = status.into();
    condition["message"] = "Towards 2".into();
    condition["lastTransitionTime"] =
        json!(Timestamp::from_second(Timestamp::now().as_second() + second).unwrap());
}

fn violations(report: &Value) -> Vec<&str> {
    let findings = report["findings"].as_array().unwrap().iter();
    findings
        .filter(|finding| finding["severity"] == "Violation")
        .map(|finding| finding["rule"].as_str().unwrap())
        .collect()
}

#[tokio::test]
async fn a_bad_operator_is_caught_up_to_its_very_last_write() {
    let mut bad = Played::start().await;
    let check = bad.cluster.check(PLIMSOLL, &[&bad.name]).await;
    for second in 0..6 {
        bad.write(|s| {
            turn(
                &mut s["conditions"][2],
                if second % 2 == 0 { "True" } else { "False" },
                second,
            )
        })
        .await;
    }
    bad.write(|s| turn(&mut s["conditions"][2], "False", 10))
        .await;
    bad.write(|s| s["relatedObjects"].as_array_mut().unwrap().reverse())
        .await;
    bad.write(|s| turn(&mut s["conditions"][1], "True", 11))
        .await;
    bad.write(|s| s["versions"][0]["version"] = "2".into())
        .await;
    bad.write(|s| turn(&mut s["conditions"][0], "False", 12))
        .await;
    bad.write(|s| s["conditions"][0]["reason"] = "dial tcp: i/o timeout".into())
        .await;
    let report = check.end().await;
    let mut rules = violations(&report);
    rules.dedup();
    assert_eq!(
        rules,
        [
            "reason",
            "flapping",
            "transition-time",
            "early-version",
            "available-in-update",
            "empty-write"
        ]
    );
    assert_eq!(
        (&report["passed"], &report["writes"]),
        (&json!(false), &json!(12))
    );
}

#[tokio::test]
async fn a_good_update_passes_strictly_also_when_its_events_are_late() {
    let mut good = Played::start().await;
    let dir = tempfile::tempdir().unwrap();
    let mut command = on(
        &good.cluster.kubeconfig(),
        &format!("check {} --watch 1h --strict", good.name),
    );
    let check = Process::spawn(command.arg("--junit").arg(dir.path().join("check.xml")));
    check.wait_for_log("Watching ClusterOperators").await;
    check.signal(Signal::STOP);
    good.write(|s| turn(&mut s["conditions"][1], "True", 0))
        .await;
    good.write(|s| {
        turn(&mut s["conditions"][1], "False", 1);
        s["versions"][0]["version"] = "2".into();
    })
    .await;
    check.signal(Signal::INT);
    check.signal(Signal::CONT);
    assert!(check.wait().await.success());
    assert!(
        check
            .stdout()
            .starts_with("Passed: 0 violations, 0 warnings in 1 operator")
            && check.stdout().contains("2 writes")
    );
    let junit = std::fs::read_to_string(dir.path().join("check.xml")).unwrap();
    assert!(junit.contains(r#"tests="19" failures="0""#), "{junit}");
}

#[tokio::test]
async fn a_single_check_finds_what_is_missing_or_not_served_and_a_watch_ends_by_itself() {
    let mut played = Played::start().await;
    played
        .write(|s| {
            s["versions"][0]["name"] = "operand".into();
            s["relatedObjects"][1]["resource"] = "deployment".into();
        })
        .await;
    for option in ["", " --watch 200ms"] {
        let ended = end(on(
            &played.cluster.kubeconfig(),
            &format!("check {} no-such-operator -o json{option}", played.name),
        ))
        .await;
        assert_eq!(
            (ended.code, violations(&ended.json())),
            (Some(1), vec!["operator-version", "present"])
        );
        assert!(
            ended
                .out
                .contains(r#"\"deployment.apps\", which is not served"#),
            "{ended:?}"
        );
    }
}
