//! What a new process skips, on the proofs of the last.

use plimsoll_apply::{Action, CREATE_ONLY, LABEL, Proof};
use plimsoll_sandbox::eventually;
use serde_json::{Value, json};

use crate::{fixture::*, pairs::merge};

/// Carry the proofs over as text.
fn restart_with_proofs(fixture: &mut Fixture) {
    let receipts = fixture.applier.receipts();
    fixture.restart();
    fixture.applier.seed(receipts.iter().map(|receipt| {
        let text = serde_json::to_string(&receipt.proof().unwrap()).unwrap();
        assert_eq!(text.len(), 25);
        (
            receipt.id().clone(),
            serde_json::from_str::<Proof>(&text).unwrap(),
        )
    }));
}

#[tokio::test]
async fn nothing_that_is_unchanged_is_sent_or_read() {
    let mut fixture = Fixture::new().await;
    let (crd, mut seed) = (
        oven_crd(&format!("{}.example.com", fixture.name)),
        config_map(json!({})),
    );
    seed["metadata"] = json!({"name": "seed", "annotations": {CREATE_ONLY: "true"}});
    let objects = [config_map(json!({"a": "1"})), deployment(), seed, crd];
    for object in &objects {
        eventually("it is applied", || async {
            let applied = fixture.try_apply(object).await.unwrap();
            (applied.live())
                .is_none_or(|live| {
                    live.runs_replicas() || live.readiness() == plimsoll_apply::Readiness::Ready
                })
                .then_some(())
        })
        .await;
    }
    let web = format!("{}/web", fixture.name);
    fixture
        .cluster
        .patch_status("Deployment", &web, json!({"observedGeneration": 1}))
        .await;
    let receipts = fixture.applier.receipts();
    for (receipt, object) in receipts
        .iter()
        .zip([2, 0, 3, 1].map(|index| &objects[index]))
    {
        assert_eq!(fixture.live(object).await["metadata"]["uid"], receipt.uid());
    }

    restart_with_proofs(&mut fixture);
    fixture.proxy.take_calls();
    for object in &objects {
        assert_eq!(fixture.apply(object).await, Action::Unchanged);
    }
    let mut calls = fixture.proxy.take_calls();
    calls.retain(|call| !matches!(call.verb, "list" | "watch"));
    assert!(calls.is_empty(), "{calls:?}");
    assert_eq!(fixture.applier.receipts(), receipts);
    assert!(
        fixture
            .try_apply(&objects[1])
            .await
            .unwrap()
            .live()
            .is_some()
    );

    fixture
        .edit(&objects[0], |live| live["data"]["a"] = json!("2"))
        .await;
    assert_eq!(fixture.repair(&objects[0]).await, Action::Applied);
}

#[tokio::test]
async fn whatever_happened_while_no_operator_ran_is_found() {
    let mut web = deployment();
    web["metadata"]["labels"] = json!({"release": "1"});
    let class = |name: &str| json!({"apiVersion": "scheduling.k8s.io/v1", "kind": "PriorityClass", "metadata": {"name": name}, "value": 1, "description": "1"});
    // An earlier release writes under our own name, and here within the second of our write.
    for (object, by_earlier_release, change) in [
        (
            config_map(json!({"a": "1"})),
            true,
            json!({"data": {"a": "2"}}),
        ),
        (
            web.clone(),
            true,
            json!({"metadata": {"labels": {"release": "2"}}}),
        ),
        (
            web.clone(),
            true,
            json!({"spec": {"template": {"spec": {"hostPID": true}}}}),
        ),
        (Value::Null, true, json!({"description": "2"})),
        (
            config_map(json!({"a": "1"})),
            false,
            json!({"data": {"a": "2"}}),
        ),
        (
            web.clone(),
            false,
            json!({"metadata": {"labels": {"release": null}}}),
        ),
        (web.clone(), false, json!({"spec": {"paused": true}})),
        (
            web.clone(),
            false,
            json!({"metadata": {"labels": {LABEL: null}}}),
        ),
    ] {
        let mut fixture = Fixture::new().await;
        let object = if object.is_null() {
            class(&fixture.name)
        } else {
            object
        };
        let content = async |fixture: &Fixture| {
            let mut live = fixture.live(&object).await;
            live["metadata"] = live["metadata"]["labels"].take();
            live
        };
        fixture.apply(&object).await;
        let wanted = content(&fixture).await;
        restart_with_proofs(&mut fixture);
        if by_earlier_release {
            let mut other = object.clone();
            merge(&mut other, &change);
            other["metadata"]["labels"][LABEL] = json!(fixture.name);
            // So that the same fields are owned, and only a value differs.
            if other["kind"] == "Deployment" {
                container(&mut other)["imagePullPolicy"] = json!("IfNotPresent");
            }
            let path = format!(
                "{}?fieldManager=plimsoll-{}",
                fixture.path(&object).await,
                fixture.name
            );
            fixture
                .cluster
                .request("APPLY", &path, Some(&other))
                .await
                .unwrap();
        } else {
            fixture.edit(&object, |live| merge(live, &change)).await;
        }
        assert_eq!(fixture.apply(&object).await, Action::Applied, "{change}");
        assert_eq!(content(&fixture).await, wanted);
    }
}

#[tokio::test]
async fn without_proofs_each_object_costs_one_apply() {
    let mut fixture = Fixture::new().await;
    let service = json!({"apiVersion": "v1", "kind": "Service", "metadata": {"name": "web"}, "spec": {"ports": [{"port": 80}]}});
    for action in [Action::Created, Action::Applied] {
        for object in [&config_map(json!({})), &service, &deployment()] {
            assert_eq!(fixture.apply(object).await, action);
        }
        let calls = fixture.proxy.take_calls().into_iter();
        let verbs = calls
            .filter(|call| !call.name.is_empty())
            .map(|call| call.verb);
        assert_eq!(Vec::from_iter(verbs), ["patch"; 3]);
        fixture.restart();
    }
}

#[tokio::test]
async fn a_proof_holds_for_no_other_manifest_and_no_absent_object() {
    let (mut fixture, map) = (Fixture::new().await, config_map(json!({"a": "1"})));
    fixture.apply(&map).await;
    restart_with_proofs(&mut fixture);
    let next = config_map(json!({"a": "2"}));
    assert_eq!(fixture.apply(&next).await, Action::Applied);
    restart_with_proofs(&mut fixture);
    fixture
        .cluster
        .request("DELETE", &fixture.path(&map).await, None)
        .await
        .unwrap();
    assert_eq!(fixture.apply(&next).await, Action::Created);
    for text in ["", "short", "not base64, of 23 chars", &"A".repeat(24)] {
        assert!(text.parse::<Proof>().is_err(), "{text}");
    }
}
