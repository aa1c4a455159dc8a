//! Ignored fields, and suspended objects.

use plimsoll_apply::{Action, Deletion, IgnoreRule, SUSPEND, Suspension};
use serde_json::{Value, json};

use crate::fixture::*;

fn ignore(fixture: &Fixture, group: &str, kind: &str, fields: &[&str]) {
    let fields = fields.iter().map(|field| field.parse().unwrap());
    let others = IgnoreRule::new(group, kind, ["/spec".parse().unwrap()]).name("another");
    fixture
        .applier
        .ignore(&[IgnoreRule::new(group, kind, fields), others]);
}

#[tokio::test]
async fn an_ignored_field_is_set_on_creation_and_never_put_back() {
    let (mut fixture, mut web) = (Fixture::new().await, deployment());
    web["spec"]["replicas"] = json!(2);
    let main = "/spec/template/spec/containers/0";
    let fields = [
        "/spec/replicas",
        "/spec/paused",
        &format!("{main}/image"),
        &format!("{main}/resources"),
    ];
    ignore(&fixture, "apps", "Deployment", &fields);
    fixture.apply(&web).await;
    assert_eq!(fixture.live(&web).await["spec"]["replicas"], 2);
    fixture
        .edit(&web, |live| {
            (live["spec"]["replicas"], live["spec"]["paused"]) = (json!(0), json!(true));
            container(live)["image"] = json!("web:hotfix");
            container(live)["resources"] = json!({"limits": {"memory": "1Gi"}});
        })
        .await;
    let edited = fixture.live(&web).await["spec"].take();
    assert!(!fixture.has_drifted(&web).await);

    // Neither a repair nor an update touches them, though the edit moves the container.
    fixture
        .edit(&web, |live| {
            let containers = live["spec"]["template"]["spec"]["containers"].as_array_mut();
            containers
                .unwrap()
                .insert(0, json!({"name": "added", "image": "added"}));
        })
        .await;
    fixture.repair(&web).await;
    assert_eq!(fixture.live(&web).await["spec"], edited);
    fixture.restart();
    ignore(&fixture, "apps", "Deployment", &fields);
    (web["spec"]["replicas"], web["metadata"]["labels"]) = (json!(5), json!({"release": "2"}));
    fixture.apply(&web).await;
    let live = fixture.live(&web).await;
    assert_eq!(
        (&live["spec"], &live["metadata"]["labels"]["release"]),
        (&edited, &json!("2"))
    );

    fixture.applier.ignore(&[]);
    fixture.apply(&web).await;
    let mut live = fixture.live(&web).await;
    assert_eq!(
        (&live["spec"]["replicas"], &live["spec"]["paused"]),
        (&json!(5), &Value::Null)
    );
    assert_eq!(
        container(&mut live)["resources"],
        json!({"requests": {"cpu": "1"}})
    );
}

#[tokio::test]
async fn an_ignored_field_may_be_deleted_untouched_or_inside_a_list_that_is_one_value() {
    let fixture = Fixture::new().await;
    ignore(
        &fixture,
        "",
        "ConfigMap",
        &["/data/deleted", "/data/a~1b", "/data/untouched"],
    );
    let map = config_map(json!({"deleted": "1", "untouched": "1", "kept": "1"}));
    fixture.apply(&map).await;
    fixture
        .edit(&map, |live| live["data"] = json!({"untouched": "1"}))
        .await;
    fixture
        .apply(&config_map(json!({"deleted": "2", "kept": "2"})))
        .await;
    assert_eq!(
        fixture.live(&map).await["data"],
        json!({"untouched": "1", "kept": "2"})
    );

    ignore(
        &fixture,
        "rbac.authorization.k8s.io",
        "Role",
        &["/rules/0/verbs"],
    );
    let rules =
        |resource, verb| json!([{"apiGroups": [""], "resources": [resource], "verbs": [verb]}]);
    let role = json!({"apiVersion": "rbac.authorization.k8s.io/v1", "kind": "Role", "metadata": {"name": "r"}, "rules": rules("pods", "get")});
    fixture.apply(&role).await;
    fixture
        .edit(&role, |live| live["rules"] = rules("secrets", "list"))
        .await;
    fixture.repair(&role).await;
    assert_eq!(fixture.live(&role).await["rules"], rules("pods", "list"));
}

/// Apply on each event until the object's suspension is `wanted`.
async fn wait_for_suspension(fixture: &Fixture, object: &Value, wanted: Option<Suspension>) {
    while fixture.try_apply(object).await.unwrap().suspension() != wanted {
        let event = tokio::time::timeout(plimsoll_sandbox::PATIENCE, fixture.trigger.fired());
        event.await.expect("no event came");
    }
}

#[tokio::test]
async fn a_suspended_object_is_not_repaired_updated_or_deleted_until_it_is_resumed() {
    let (mut fixture, map) = (Fixture::new().await, config_map(json!({"a": "1"})));
    fixture.apply(&map).await;
    fixture
        .edit(&map, |live| {
            live["metadata"]["annotations"] = json!({SUSPEND: "true"});
            live["data"]["a"] = json!("hotfix");
        })
        .await;
    fixture.proxy.take_calls();
    wait_for_suspension(&fixture, &map, Some(Suspension::Current)).await;
    let next = config_map(json!({"a": "2"}));
    wait_for_suspension(&fixture, &next, Some(Suspension::Outdated)).await;
    wait_for_suspension(
        &fixture,
        &config_map(json!({"a": "hotfix"})),
        Some(Suspension::Current),
    )
    .await;
    fixture.restart();
    wait_for_suspension(&fixture, &next, Some(Suspension::Differs)).await;
    assert_eq!(
        fixture.applier.delete(&manifest(&map)).await.unwrap(),
        Deletion::Suspended
    );
    assert!(
        !fixture
            .proxy
            .take_calls()
            .iter()
            .any(|call| call.is_write())
    );

    fixture
        .edit(&map, |live| live["metadata"]["annotations"] = json!({}))
        .await;
    assert_eq!(fixture.repair(&next).await, Action::Applied);
    assert_eq!(fixture.live(&map).await["data"]["a"], "2");
}

#[tokio::test]
async fn a_suspension_holds_on_an_object_that_lacks_the_label() {
    let (fixture, mut theirs) = (Fixture::new().await, config_map(json!({"a": "theirs"})));
    theirs["metadata"]["annotations"] = json!({SUSPEND: "true"});
    fixture.create_as("admin", &theirs).await;
    let map = config_map(json!({"a": "1"}));
    wait_for_suspension(&fixture, &map, Some(Suspension::Differs)).await;
    assert_eq!(fixture.live(&map).await["data"]["a"], "theirs");
    fixture
        .edit(&map, |live| live["metadata"]["annotations"] = json!({}))
        .await;
    wait_for_suspension(&fixture, &map, None).await;
    assert_eq!(fixture.live(&map).await["data"]["a"], "1");
    fixture
        .cluster
        .request("DELETE", &fixture.path(&map).await, None)
        .await
        .unwrap();
    assert_eq!(fixture.repair(&map).await, Action::Created);
}
