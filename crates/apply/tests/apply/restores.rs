//! etcd is restored from a backup under a running applier.

use plimsoll_apply::Action;
use plimsoll_sandbox::{Action as Fault, Sandbox, eventually};
use serde_json::{Value, json};

use crate::fixture::*;

fn map(name: &str, value: &str) -> Value {
    json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": name}, "data": {"a": value}})
}

/// What is wanted now. In the backup the first is the same, the second differs and the third is absent.
fn wanted() -> [Value; 3] {
    [map("same", "1"), map("changed", "2"), map("new", "2")]
}

/// Each write takes etcd's revision one further.
async fn write_unrelated(fixture: &Fixture, count: usize) {
    for number in 0..count {
        let mut unrelated = map("unrelated", &number.to_string());
        unrelated["metadata"]["namespace"] = json!(fixture.name);
        fixture.cluster.apply(&unrelated).await;
    }
}

/// The applier's lists and watches fail until the test changes the proxy's rule.
async fn restored() -> (Sandbox, Fixture) {
    let mut sandbox = Sandbox::start().await.unwrap();
    let fixture = Fixture::on((*sandbox).clone(), |settings| settings).await;
    for name in ["same", "changed"] {
        fixture.apply(&map(name, "1")).await;
    }
    sandbox.back_up().unwrap();
    write_unrelated(&fixture, 50).await;
    for object in wanted() {
        fixture.apply(&object).await;
    }
    assert!(!fixture.has_drifted(&map("new", "2")).await);
    fixture.proxy.set_rule(|call| match call.verb {
        "list" | "watch" => Fault::status(503),
        _ => Fault::pass(),
    });
    sandbox.restore().await.unwrap();
    assert_eq!(fixture.live(&map("changed", "2")).await["data"]["a"], "1");
    (sandbox, fixture)
}

/// Applies only what the applier names, as an operator does.
async fn converges_and_rests(fixture: &Fixture) {
    fixture.applier.take_changed();
    fixture.proxy.set_rule(|_| Fault::pass());
    eventually("every object is as it is wanted", async || {
        let (changed, mut is_done) = (fixture.applier.take_changed(), true);
        for object in wanted() {
            if changed.contains(manifest(&object).id()) {
                fixture.apply(&object).await;
            }
            is_done &= fixture.live(&object).await["data"] == object["data"];
        }
        is_done.then_some(())
    })
    .await;
    for object in wanted() {
        assert!(!fixture.has_drifted(&object).await, "{object}");
    }
}

#[tokio::test]
async fn what_a_restore_took_back_is_applied_again_and_the_rest_is_left_alone() {
    let (_sandbox, fixture) = restored().await;
    converges_and_rests(&fixture).await;
}

#[tokio::test]
async fn a_restore_is_noticed_after_etcd_has_passed_its_old_revision() {
    let (_sandbox, fixture) = restored().await;
    write_unrelated(&fixture, 100).await;
    converges_and_rests(&fixture).await;
}

#[tokio::test]
async fn a_write_between_a_restore_and_the_next_list_is_not_taken_for_drift() {
    let (_sandbox, fixture) = restored().await;
    let earlier = map("changed", "1");
    fixture.apply(&earlier).await;
    assert_eq!(fixture.apply(&earlier).await, Action::Unchanged);
}
