//! Ignored fields, and suspended objects.

use plimsoll_apply::{Action, Deletion, IgnoreRule, SUSPEND, Suspension};
use serde_json::{Value, json};

use crate::desk::*;

fn ignore(desk: &Desk, group: &str, kind: &str, fields: &[&str]) {
    let fields = fields.iter().map(|field| field.parse().unwrap());
    let others = IgnoreRule::new(group, kind, ["/spec".parse().unwrap()]).name("another");
    desk.applier
        .ignore(&[IgnoreRule::new(group, kind, fields), others]);
}

#[tokio::test]
async fn an_ignored_field_is_set_on_creation_and_never_put_back() {
    let (mut desk, mut web) = (Desk::new().await, deployment());
    web["spec"]["replicas"] = json!(2);
    let main = "/spec/template/spec/containers/0";
    let fields = [
        "/spec/replicas",
        "/spec/paused",
        &format!("{main}/image"),
        &format!("{main}/resources"),
    ];
    ignore(&desk, "apps", "Deployment", &fields);
    desk.apply(&web).await;
    assert_eq!(desk.live(&web).await["spec"]["replicas"], 2);
    desk.edit(&web, |live| {
        (live["spec"]["replicas"], live["spec"]["paused"]) = (json!(0), json!(true));
        container(live)["image"] = json!("web:hotfix");
        container(live)["resources"] = json!({"limits": {"memory": "1Gi"}});
    })
    .await;
    let edited = desk.live(&web).await["spec"].take();
    assert!(!desk.has_drifted(&web).await);

    // Neither a repair nor an update touches them, though the edit moves the container.
    desk.edit(&web, |live| {
        let containers = live["spec"]["template"]["spec"]["containers"].as_array_mut();
        containers
            .unwrap()
            .insert(0, json!({"name": "added", "image": "added"}));
    })
    .await;
    desk.repair(&web).await;
    assert_eq!(desk.live(&web).await["spec"], edited);
    desk.restart();
    ignore(&desk, "apps", "Deployment", &fields);
    (web["spec"]["replicas"], web["metadata"]["labels"]) = (json!(5), json!({"release": "2"}));
    desk.apply(&web).await;
    let live = desk.live(&web).await;
    assert_eq!(
        (&live["spec"], &live["metadata"]["labels"]["release"]),
        (&edited, &json!("2"))
    );

    desk.applier.ignore(&[]);
    desk.apply(&web).await;
    let mut live = desk.live(&web).await;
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
    let desk = Desk::new().await;
    ignore(
        &desk,
        "",
        "ConfigMap",
        &["/data/deleted", "/data/a~1b", "/data/untouched"],
    );
    let map = config_map(json!({"deleted": "1", "untouched": "1", "kept": "1"}));
    desk.apply(&map).await;
    desk.edit(&map, |live| live["data"] = json!({"untouched": "1"}))
        .await;
    desk.apply(&config_map(json!({"deleted": "2", "kept": "2"})))
        .await;
    assert_eq!(
        desk.live(&map).await["data"],
        json!({"untouched": "1", "kept": "2"})
    );

    ignore(
        &desk,
        "rbac.authorization.k8s.io",
        "Role",
        &["/rules/0/verbs"],
    );
    let rules =
        |resource, verb| json!([{"apiGroups": [""], "resources": [resource], "verbs": [verb]}]);
    let role = json!({"apiVersion": "rbac.authorization.k8s.io/v1", "kind": "Role", "metadata": {"name": "r"}, "rules": rules("pods", "get")});
    desk.apply(&role).await;
    desk.edit(&role, |live| live["rules"] = rules("secrets", "list"))
        .await;
    desk.repair(&role).await;
    assert_eq!(desk.live(&role).await["rules"], rules("pods", "list"));
}

/// Apply on each event until the object stands so.
async fn comes_to(desk: &Desk, object: &Value, wanted: Option<Suspension>) {
    while desk.try_apply(object).await.unwrap().suspension() != wanted {
        let event = tokio::time::timeout(plimsoll_sandbox::PATIENCE, desk.trigger.fired());
        event.await.expect("no event came");
    }
}

#[tokio::test]
async fn a_suspended_object_is_not_repaired_updated_or_deleted_until_it_is_resumed() {
    let (mut desk, map) = (Desk::new().await, config_map(json!({"a": "1"})));
    desk.apply(&map).await;
    desk.edit(&map, |live| {
        live["metadata"]["annotations"] = json!({SUSPEND: "true"});
        live["data"]["a"] = json!("hotfix");
    })
    .await;
    desk.proxy.take_calls();
    comes_to(&desk, &map, Some(Suspension::Current)).await;
    let next = config_map(json!({"a": "2"}));
    comes_to(&desk, &next, Some(Suspension::Outdated)).await;
    comes_to(
        &desk,
        &config_map(json!({"a": "hotfix"})),
        Some(Suspension::Current),
    )
    .await;
    desk.restart();
    comes_to(&desk, &next, Some(Suspension::Differs)).await;
    assert_eq!(
        desk.applier.delete(&manifest(&map)).await.unwrap(),
        Deletion::Suspended
    );
    assert!(!desk.proxy.take_calls().iter().any(|call| call.is_write()));

    desk.edit(&map, |live| live["metadata"]["annotations"] = json!({}))
        .await;
    assert_eq!(desk.repair(&next).await, Action::Applied);
    assert_eq!(desk.live(&map).await["data"]["a"], "2");
}

#[tokio::test]
async fn a_suspension_holds_on_an_object_that_lacks_the_label() {
    let (desk, mut theirs) = (Desk::new().await, config_map(json!({"a": "theirs"})));
    theirs["metadata"]["annotations"] = json!({SUSPEND: "true"});
    desk.create_as("admin", &theirs).await;
    let map = config_map(json!({"a": "1"}));
    comes_to(&desk, &map, Some(Suspension::Differs)).await;
    assert_eq!(desk.live(&map).await["data"]["a"], "theirs");
    desk.edit(&map, |live| live["metadata"]["annotations"] = json!({}))
        .await;
    comes_to(&desk, &map, None).await;
    assert_eq!(desk.live(&map).await["data"]["a"], "1");
    desk.cluster
        .request("DELETE", &desk.path(&map).await, None)
        .await
        .unwrap();
    assert_eq!(desk.repair(&map).await, Action::Created);
}
