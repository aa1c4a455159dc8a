//! What is put back.

use plimsoll_apply::{Action, Deletion, LABEL, Options};
use plimsoll_sandbox::Action as Fault;
use serde_json::{Value, json};

use crate::fixture::*;

#[tokio::test]
async fn what_the_server_defaults_or_normalises_is_never_written_again() {
    let (fixture, web) = (Fixture::new().await, deployment());
    assert_eq!(fixture.apply(&web).await, Action::Created);
    let mut live = fixture.live(&web).await;
    assert_eq!(live["metadata"]["labels"][LABEL], *fixture.name);
    assert_eq!(container(&mut live)["resources"]["requests"]["cpu"], "1");
    assert!(!fixture.has_drifted(&web).await);
    assert_eq!(
        fixture
            .proxy
            .take_calls()
            .iter()
            .filter(|call| call.name == "web")
            .count(),
        1
    );
}

#[tokio::test]
async fn an_administrators_changes_to_a_deployment_are_reverted() {
    let (fixture, web) = (Fixture::new().await, deployment());
    fixture.apply(&web).await;
    let wanted = fixture.live(&web).await["spec"].take();
    let edits: [fn(&mut Value); 9] = [
        |live| container(live)["image"] = json!("other"),
        |live| container(live)["envFrom"] = json!([{"secretRef": {"name": "x"}}]),
        |live| {
            container(live)["env"]
                .as_array_mut()
                .unwrap()
                .push(json!({"name": "B", "value": "2"}))
        },
        |live| {
            container(live)["env"] =
                json!([{"name": "A", "valueFrom": {"fieldRef": {"fieldPath": "metadata.name"}}}])
        },
        |live| {
            live["spec"]["template"]["spec"]["containers"]
                .as_array_mut()
                .unwrap()
                .push(json!({"name": "b", "image": "b"}))
        },
        |live| live["spec"]["template"]["spec"]["volumes"] = json!([{"name": "v", "emptyDir": {}}]),
        |live| live["spec"]["replicas"] = json!(0),
        |live| live["spec"]["paused"] = json!(true),
        |live| live["metadata"]["labels"] = json!({}),
    ];
    for (number, edit) in edits.into_iter().enumerate() {
        fixture.edit(&web, edit).await;
        fixture.repair(&web).await;
        assert_eq!(fixture.live(&web).await["spec"], wanted, "edit {number}");
    }
}

#[tokio::test]
async fn added_rules_and_subjects_and_an_edited_secret_are_put_back() {
    let fixture = Fixture::new().await;
    let rbac = "rbac.authorization.k8s.io";
    let role =
        json!({"apiVersion": format!("{rbac}/v1"), "kind": "Role", "metadata": {"name": "r"}});
    let binding = json!({"apiVersion": format!("{rbac}/v1"), "kind": "RoleBinding", "metadata": {"name": "b"},
        "roleRef": {"apiGroup": rbac, "kind": "Role", "name": "r"}, "subjects": [{"kind": "User", "name": "one"}]});
    let secret = json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "s"}, "stringData": {"key": "value"}});
    for (object, field, edited) in [
        (
            role,
            "rules",
            json!([{"apiGroups": [""], "resources": ["pods"], "verbs": ["get"]}]),
        ),
        (
            binding,
            "subjects",
            json!([{"kind": "User", "name": "one"}, {"kind": "User", "name": "two"}]),
        ),
        (secret, "data", json!({"key": "b3RoZXI="})),
    ] {
        fixture.apply(&object).await;
        let wanted = fixture.live(&object).await[field].take();
        fixture.edit(&object, |live| live[field] = edited).await;
        fixture.repair(&object).await;
        assert_eq!(fixture.live(&object).await[field], wanted);
    }
}

#[tokio::test]
async fn what_changed_while_the_watch_was_away_is_applied_again_and_nothing_else() {
    let fixture = Fixture::new().await;
    let [edited, deleted, untouched] = ["a", "b", "c"].map(|name| {
        let mut map = config_map(json!({"key": "value"}));
        map["metadata"]["name"] = json!(name);
        map
    });
    for object in [&edited, &deleted, &untouched] {
        fixture.apply(object).await;
    }
    assert!(!fixture.has_drifted(&untouched).await);
    fixture.proxy.set_rule(|_| Fault::status(503));
    fixture.proxy.expire_watches();
    fixture
        .edit(&edited, |live| live["data"]["key"] = json!("other"))
        .await;
    fixture
        .cluster
        .request("DELETE", &fixture.path(&deleted).await, None)
        .await
        .unwrap();
    fixture.proxy.clear_rule();
    assert_eq!(fixture.repair(&deleted).await, Action::Created);
    assert_eq!(fixture.apply(&edited).await, Action::Applied);
    assert_eq!(fixture.apply(&untouched).await, Action::Unchanged);
}

#[tokio::test]
async fn a_create_only_object_keeps_its_edits_and_is_created_again() {
    let fixture = Fixture::new().await;
    let mut map = config_map(json!({"key": "theirs"}));
    fixture.create_as("installer", &map).await;
    map["data"]["key"] = json!("ours");
    map["metadata"]["annotations"] = json!({"release.openshift.io/create-only": "True"});
    fixture.apply(&map).await;
    let live = fixture.live(&map).await;
    assert_eq!(
        (&live["data"]["key"], &live["metadata"]["annotations"]),
        (&json!("theirs"), &Value::Null)
    );
    fixture
        .edit(&map, |live| live["data"]["key"] = json!("edited"))
        .await;
    assert!(!fixture.has_drifted(&map).await);
    fixture
        .cluster
        .request("DELETE", &fixture.path(&map).await, None)
        .await
        .unwrap();
    assert_eq!(fixture.repair(&map).await, Action::Created);
    assert_eq!(fixture.live(&map).await["data"]["key"], "ours");
}

#[tokio::test]
async fn a_create_only_object_of_a_new_kind_avoids_the_held_verb_and_overwrites_nothing() {
    let fixture = Fixture::new().await;
    let group = format!("{}.example.com", fixture.name);
    let schema = json!({"type": "object", "properties": {"owner": {"type": "string"}}});
    let crd = json!({"apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition",
        "metadata": {"name": format!("seeds.{group}")},
        "spec": {"group": group, "scope": "Namespaced", "names": {"kind": "Seed", "plural": "seeds"},
            "versions": [{"name": "v1", "served": true, "storage": true, "schema": {"openAPIV3Schema": schema}}]}});
    fixture.cluster.install_crd(&crd).await;
    fixture.apply(&crd).await;
    let seed = |name, owner| {
        json!({"apiVersion": format!("{group}/v1"), "kind": "Seed", "owner": owner,
            "metadata": {"name": name, "namespace": fixture.name, "annotations": {"release.openshift.io/create-only": "true"}}})
    };

    fixture.proxy.take_calls();
    assert_eq!(fixture.apply(&seed("new", "us")).await, Action::Created);
    assert!(
        fixture
            .proxy
            .take_calls()
            .iter()
            .all(|call| call.verb != "create")
    );

    // An apply refuses a field that a create drops.
    let mut odd = seed("odd", "us");
    odd["surplus"] = json!(1);
    assert_eq!(fixture.apply(&odd).await, Action::Created);

    // Another client creates it between our read and our write.
    let mut race = Some((fixture.cluster.clone(), seed("raced", "them")));
    fixture
        .proxy
        .set_rule(move |call| match race.take_if(|_| call.is_write()) {
            Some((cluster, theirs)) => {
                Fault::pass().before(async move { drop(cluster.apply(&theirs).await) })
            }
            None => Fault::pass(),
        });
    let ours = seed("raced", "us");
    assert!(fixture.try_apply(&ours).await.unwrap_err().is_transient());
    fixture.apply(&ours).await;
    assert_eq!(fixture.live(&ours).await["owner"], "them");
}

#[tokio::test]
async fn a_deletion_is_followed_until_its_finalizer_goes() {
    let (fixture, mut map) = (Fixture::new().await, config_map(json!({})));
    map["metadata"]["finalizers"] = json!(["example.com/hold"]);
    fixture
        .applier
        .apply(&manifest(&map), &Options::new())
        .await
        .unwrap();
    let marked = manifest(&map);
    assert_eq!(
        fixture.applier.deletion(&marked).await.unwrap(),
        Deletion::NotStarted
    );
    assert_eq!(
        fixture.applier.delete(&marked).await.unwrap(),
        Deletion::InProgress
    );
    fixture
        .edit(&map, |live| live["metadata"]["finalizers"] = json!([]))
        .await;
    while fixture.applier.delete(&marked).await.unwrap() != Deletion::Gone {
        tokio::time::timeout(plimsoll_sandbox::PATIENCE, fixture.trigger.fired())
            .await
            .unwrap();
    }
    assert_eq!(
        fixture
            .proxy
            .take_calls()
            .iter()
            .filter(|call| call.verb == "delete")
            .count(),
        1
    );
}
