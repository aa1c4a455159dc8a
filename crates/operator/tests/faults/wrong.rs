//! Runs that are made to go wrong. Each must be caught, and by the check that is meant for it.

use std::time::Duration;

use plimsoll_sandbox::{Cluster, Sandbox};
use plimsoll_soak::{Lane, Operator, Promise, Release, Round, Scenario, Trial, Violation, outage};
use serde_json::{Value, json};

fn assert_broken<T: std::fmt::Debug>(result: Result<T, Violation>, promise: Promise) {
    let violation = result.unwrap_err();
    assert_eq!(violation.promise(), promise, "{violation}");
}

/// An update that waits for its first rollout, with the operator out of the way.
async fn waiting_update(lane: &mut Lane) -> Round<'_> {
    lane.make_ready().await.unwrap();
    lane.roll_out(Release::INSTALL).await.unwrap();
    let mut round = lane.begin(Release::UPDATE).await.unwrap();
    round.wait_until_waiting().await.unwrap();
    round.lane.kill().await;
    round.judge().await.unwrap();
    round
}

/// Writes a status as the operator left it, but for one value.
async fn forge(cluster: &Cluster, report: &Value, pointer: &str, value: Value) {
    let mut status = report["status"].clone();
    *status.pointer_mut(pointer).unwrap() = value;
    let [kind, name] = [&report["kind"], &report["metadata"]["name"]].map(|v| v.as_str().unwrap());
    // A merge patch would drop the nulls that a ClusterVersion must have.
    let mut live = cluster.get(kind, name).await;
    live["status"] = status;
    let path = cluster.path(kind, name).await + "/status";
    cluster.request("PUT", &path, Some(&live)).await.unwrap();
}

fn condition(report: &Value, type_: &str, field: &str) -> String {
    let mut conditions = report["status"]["conditions"].as_array().unwrap().iter();
    let index = conditions.position(|condition| condition["type"] == type_);
    format!("/conditions/{}/{field}", index.unwrap())
}

async fn component(cluster: &Cluster, lane: &mut Lane) {
    let mut round = waiting_update(lane).await;
    let report = round.report();
    let reason = condition(&report, "Available", "reason");
    forge(cluster, &report, &reason, json!("not camel case")).await;
    assert_broken(round.judge_with_check().await, Promise::Check);

    let status = |type_| condition(&report, type_, "status");
    let since = "/extension/plimsoll.dev~1state/waits/Migrate/since".to_owned();
    for (pointer, value, promise) in [
        (status("Degraded"), "True", Promise::TrueConditions),
        (status("Available"), "False", Promise::TrueConditions),
        (status("Progressing"), "False", Promise::TrueConditions),
        (since, "2099-01-01T00:00:00Z", Promise::Deadlines),
        (
            "/versions/0/version".into(),
            "1.0.2",
            Promise::NoEarlyVersion,
        ),
    ] {
        forge(cluster, &report, &pointer, value.into()).await;
        assert_broken(round.judge().await, promise);
    }

    // The update holds the first, and has not come far enough to prune the second.
    for (kind, name) in [("ServiceAccount", "shop/web"), ("ConfigMap", "shop/only-1")] {
        cluster.delete(kind, name).await;
        assert_broken(round.judge().await, Promise::Pruning);
    }

    let patch = json!({"spec": {"activeDeadlineSeconds": 600}});
    cluster.patch("Job", "shop/migrate", patch).await;
    assert_broken(round.judge().await, Promise::OneRollout);
    let pod = json!({"containers": [{"name": "web", "image": "example.com/web:early"}]});
    cluster
        .patch(
            "Deployment",
            "shop/web",
            json!({"spec": {"template": {"spec": pod}}}),
        )
        .await;
    assert_broken(round.judge().await, Promise::Order);
    drop(round);

    // The operator leaves a key that someone added, so this end differs from an undisturbed one.
    lane.make_ready().await.unwrap();
    let mut round = lane.begin(Release::INSTALL).await.unwrap();
    round.drive().await.unwrap();
    cluster
        .patch(
            "ConfigMap",
            "shop/settings",
            json!({"data": {"stray": "key"}}),
        )
        .await;
    assert_broken(round.finish_within(Duration::ZERO).await, Promise::SameEnd);

    lane.misconfigure(&["--leader-elect=false"]);
    let freeze = Trial::new(Operator::Component, Scenario::Freeze, 1);
    assert_broken(freeze.run(lane).await, Promise::OneWriter);
    lane.misconfigure(&["--no-such-flag"]);
    assert_broken(freeze.run(lane).await, Promise::Converges);
}

async fn cluster_version(cluster: &Cluster, lane: &mut Lane) {
    let mut round = waiting_update(lane).await;
    let report = round.report();
    let [new, old] = [0, 1].map(|index| report["status"]["history"][index].clone());
    for (pointer, value, promise) in [
        (
            "/history/0/startedTime",
            json!("2099-01-01T00:00:00Z"),
            Promise::History,
        ),
        ("/history", json!([new, new, old]), Promise::History),
        ("/history", json!([old]), Promise::History),
        (
            "/history/0/state",
            json!("Completed"),
            Promise::NoEarlyVersion,
        ),
    ] {
        forge(cluster, &report, pointer, value).await;
        assert_broken(round.judge().await, promise);
    }
}

#[tokio::test]
async fn each_check_catches_a_run_that_is_wrong_in_its_way() {
    let mut sandbox = Sandbox::start().await.unwrap();
    let mut lanes = crate::lanes(&sandbox, &[Operator::Component, Operator::ClusterVersion]).await;
    let (first, second) = lanes.split_at_mut(1);
    tokio::join!(
        component(&sandbox, &mut first[0]),
        cluster_version(&sandbox, &mut second[0])
    );

    // A lease that is shorter than the outage.
    first[0].misconfigure(&[
        "--leader-elect-renew-deadline=15s",
        "--leader-elect-retry-period=1s",
    ]);
    let result = outage(&mut sandbox, first, Duration::from_secs(15), 1).await;
    assert_broken(result, Promise::KeepsLease);
}
