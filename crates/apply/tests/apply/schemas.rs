//! Custom resources whose CRD changes under them.

use futures::future::join_all;
use plimsoll_apply::{Action, Options};
use plimsoll_sandbox::Action as Fault;
use serde_json::{Value, json};

use crate::fixture::*;

fn crd(fixture: &Fixture, spec: Value) -> Value {
    let group = format!("{}.example.com", fixture.name);
    let schema = json!({"openAPIV3Schema": {"type": "object", "properties": {"spec": spec}}});
    json!({"apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition", "metadata": {"name": format!("ovens.{group}")},
        "spec": {"group": group, "scope": "Namespaced", "names": {"kind": "Oven", "plural": "ovens"},
            "versions": [{"name": "v1", "served": true, "storage": true, "schema": schema}]}})
}

fn fields(names: &[&str]) -> Value {
    let properties = Value::from_iter(names.iter().map(|name| (*name, json!({"type": "integer"}))));
    json!({"type": "object", "properties": properties})
}

fn oven(fixture: &Fixture, name: &str, spec: Value) -> Value {
    json!({"apiVersion": format!("{}.example.com/v1", fixture.name), "kind": "Oven", "metadata": {"name": name}, "spec": spec})
}

/// Answer the next applies of ovens as a server does that has yet to notice their new CRD: by giving it the old one
/// back for the length of each request.
fn lag(fixture: &Fixture, old: &Value, new: &Value, probe: Value, mut requests: usize) {
    let (cluster, schemas) = (fixture.cluster.clone(), [old.clone(), new.clone()]);
    let path = format!(
        "/apis/{0}.example.com/v1/namespaces/{0}/ovens/probe?dryRun=All&fieldManager=probe",
        fixture.name
    );
    fixture.proxy.set_rule(move |call| {
        if call.resource != "ovens" || !call.is_write() || requests == 0 {
            return Fault::pass();
        }
        requests -= 1;
        let switch = |index: usize| {
            let (cluster, crd, path, probe) = (
                cluster.clone(),
                schemas[index].clone(),
                path.clone(),
                probe.clone(),
            );
            async move {
                let name = crd["metadata"]["name"].as_str().unwrap();
                let patch = json!({"spec": {"versions": crd["spec"]["versions"]}});
                cluster.patch("CustomResourceDefinition", name, patch).await;
                plimsoll_sandbox::eventually("the schema is in use", || async {
                    let stored = cluster.request("APPLY", &path, Some(&probe)).await;
                    let is_new = stored.is_ok_and(|stored| stored["spec"] == probe["spec"]);
                    (is_new == (index == 1)).then_some(())
                })
                .await;
            }
        };
        Fault::pass().before(switch(0)).after(switch(1))
    });
}

#[tokio::test]
async fn what_a_changed_crd_allows_arrives_though_the_server_lags() {
    let limited = |maximum| json!({"type": "object", "properties": {"fan": {"type": "integer", "maximum": maximum}}});
    for (lenient, create_only, old, new) in [
        (true, false, fields(&["heat"]), fields(&["heat", "fan"])),
        (false, false, fields(&["heat"]), fields(&["heat", "fan"])),
        (true, true, fields(&["heat"]), fields(&["heat", "fan"])),
        // Here the server refuses nothing, and prunes in silence.
        (true, false, json!({"type": "object"}), fields(&["fan"])),
        (false, false, limited(1), limited(9)),
    ] {
        let fixture = Fixture::with(|settings| {
            if lenient {
                settings.lenient()
            } else {
                settings
            }
        })
        .await;
        let (old, new) = (crd(&fixture, old), crd(&fixture, new));
        fixture.cluster.install_crd(&old).await;
        fixture.apply(&old).await;
        fixture.apply(&new).await;
        lag(
            &fixture,
            &old,
            &new,
            oven(&fixture, "probe", json!({"fan": 2})),
            2,
        );
        let wanted = oven(&fixture, "a", json!({"fan": 2}));
        let options = Options::new().create_only(create_only);
        fixture
            .applier
            .apply(&manifest(&wanted), &options)
            .await
            .unwrap();
        assert_eq!(fixture.live(&wanted).await["spec"], wanted["spec"], "{old}");
    }
}

#[tokio::test]
async fn a_field_that_the_very_next_manifests_set_is_lost_on_none_of_them() {
    let fixture = Fixture::with(|settings| settings.lenient()).await;
    fixture
        .cluster
        .install_crd(&crd(&fixture, fields(&["heat"])))
        .await;
    let ovens = |spec: Value| {
        Vec::from_iter((0..40).map(|n| oven(&fixture, &format!("o{n}"), spec.clone())))
    };
    join_all(ovens(json!({"heat": 1})).iter().map(|it| fixture.apply(it))).await;
    fixture
        .apply(&crd(&fixture, fields(&["heat", "fan"])))
        .await;
    join_all(ovens(json!({"fan": 2})).iter().map(|it| fixture.apply(it))).await;
    let stored = fixture
        .cluster
        .list(
            &format!("ovens.{}.example.com", fixture.name),
            &fixture.name,
        )
        .await;
    assert_eq!(
        Vec::from_iter(stored.iter().map(|it| &it["spec"])),
        [&json!({"fan": 2}); 40]
    );
}

#[tokio::test]
async fn a_dropped_field_has_no_proof_and_is_sent_again_when_its_crd_may_have_changed() {
    let fixture = Fixture::with(|settings| settings.lenient()).await;
    let wanted = oven(&fixture, "a", json!({"heat": 1, "fan": 2, "light": 3}));
    let proof = || {
        fixture
            .applier
            .receipts()
            .iter()
            .find(|it| it.id().kind() == "Oven")
            .unwrap()
            .proof()
    };
    fixture
        .cluster
        .install_crd(&crd(&fixture, fields(&["heat"])))
        .await;
    fixture.apply(&wanted).await;
    assert_eq!(fixture.live(&wanted).await["spec"], json!({"heat": 1}));
    assert_eq!(
        (fixture.apply(&wanted).await, proof()),
        (Action::Unchanged, None)
    );

    // By somebody else, so that no watch of ours shows it.
    fixture
        .cluster
        .install_crd(&crd(&fixture, fields(&["heat", "fan"])))
        .await;
    assert_eq!(
        fixture.applier.retry_dropped_fields(),
        [manifest(&wanted).id().clone()]
    );
    fixture.apply(&wanted).await;
    assert_eq!(
        fixture.live(&wanted).await["spec"],
        json!({"heat": 1, "fan": 2})
    );

    fixture
        .apply(&crd(&fixture, fields(&["heat", "fan", "light"])))
        .await;
    fixture.repair(&wanted).await;
    assert_eq!(fixture.live(&wanted).await["spec"], wanted["spec"]);
    assert!(proof().is_some() && fixture.applier.retry_dropped_fields().is_empty());
}

#[tokio::test]
async fn versions_in_managed_fields_that_are_gone_block_nothing() {
    let fixture = Fixture::new().await;
    let group = format!("{}.example.com", fixture.name);
    let mut definition = oven_crd(&group);
    fixture.cluster.install_crd(&definition).await;
    let mut wanted = oven(&fixture, "a", json!({"heat": 1, "door": {"open": true}}));
    fixture.apply(&wanted).await;
    let mut theirs = oven(&fixture, "a", json!({}));
    theirs["metadata"]["annotations"] = json!({"theirs": "1"});
    let path = format!("{}?fieldManager=admin", fixture.path(&wanted).await);
    fixture
        .cluster
        .request("APPLY", &path, Some(&theirs))
        .await
        .unwrap();

    definition["spec"]["versions"]
        .as_array_mut()
        .unwrap()
        .remove(0);
    fixture.apply(&definition).await;
    plimsoll_sandbox::eventually("v1 is gone", || async {
        fixture.cluster.request("GET", &path, None).await.err()
    })
    .await;
    wanted["apiVersion"] = json!(format!("{group}/v2"));
    wanted["spec"] = json!({"heat": 2});
    fixture.apply(&wanted).await;
    let live = fixture.live(&wanted).await;
    assert_eq!(live["spec"], json!({"heat": 2, "fan": true}));
    assert_eq!(live["metadata"]["annotations"], json!({"theirs": "1"}));
    assert_eq!(
        fixture
            .applier
            .receipts()
            .iter()
            .filter(|it| it.id().kind() == "Oven")
            .count(),
        1
    );
}

#[tokio::test]
async fn a_kind_whose_crd_is_expected_is_applied_while_its_discovery_fails() {
    let fixture = Fixture::new().await;
    let (definition, wanted) = (
        crd(&fixture, fields(&["heat"])),
        oven(&fixture, "a", json!({"heat": 1})),
    );
    fixture.cluster.install_crd(&definition).await;
    fixture.proxy.set_rule(|call| {
        match call.resource.is_empty() && call.uri.contains("example.com") {
            true => Fault::status(503),
            false => Fault::pass(),
        }
    });
    assert!(
        fixture
            .try_apply(&wanted)
            .await
            .unwrap_err()
            .message()
            .contains("cannot discover")
    );
    fixture.applier.expect([&manifest(&definition)]);
    assert_eq!(fixture.apply(&wanted).await, Action::Created);
    fixture
        .edit(&wanted, |live| live["spec"]["heat"] = json!(2))
        .await;
    fixture.repair(&wanted).await;
}

#[tokio::test]
async fn an_addition_to_a_custom_resource_stays_unless_extensions_are_enforced() {
    for (enforced, left) in [
        (false, json!({"heat": 1, "fan": 2})),
        (true, json!({"heat": 1})),
    ] {
        let fixture = Fixture::with(|it| {
            if enforced {
                it.enforce_extensions()
            } else {
                it
            }
        })
        .await;
        fixture
            .cluster
            .install_crd(&crd(&fixture, fields(&["heat", "fan"])))
            .await;
        let wanted = oven(&fixture, "a", json!({"heat": 1}));
        fixture.apply(&wanted).await;
        fixture
            .edit(&wanted, |live| live["spec"]["fan"] = json!(2))
            .await;
        assert_eq!(fixture.has_drifted(&wanted).await, enforced);
        assert_eq!(fixture.live(&wanted).await["spec"], left);
    }
}
