//! What belongs to people, controllers and other operators.

use plimsoll_apply::{Action, Applier, LABEL, Options, Settings};
use plimsoll_runtime::Trigger;
use serde_json::{Value, json};

use crate::desk::*;

#[tokio::test]
async fn what_controllers_fill_in_and_people_add_is_not_fought_over() {
    let desk = Desk::new().await;
    let name = &desk.name;
    let aggregated = json!({"apiVersion": "rbac.authorization.k8s.io/v1", "kind": "ClusterRole", "metadata": {"name": name},
        "aggregationRule": {"clusterRoleSelectors": [{"matchLabels": {"a": name}}]}, "rules": []});
    let webhook = json!({"apiVersion": "admissionregistration.k8s.io/v1", "kind": "ValidatingWebhookConfiguration",
        "metadata": {"name": name, "annotations": {"service.beta.openshift.io/inject-cabundle": "true"}},
        "webhooks": [{"name": "a.example.com", "sideEffects": "None", "admissionReviewVersions": ["v1"],
            "clientConfig": {"service": {"namespace": name, "name": "hook"}, "caBundle": ""}}]});
    let account = json!({"apiVersion": "v1", "kind": "ServiceAccount", "metadata": {"name": "a"}, "imagePullSecrets": []});
    let rules = json!([{"apiGroups": [""], "resources": ["pods"], "verbs": ["get"]}]);
    for (object, parent, field, theirs) in [
        (aggregated, "", "rules", rules),
        (
            webhook,
            "/webhooks/0/clientConfig",
            "caBundle",
            json!("Y2E="),
        ),
        (account, "", "imagePullSecrets", json!([{"name": "linked"}])),
        (deployment(), "/spec", "replicas", json!(7)),
        (
            deployment(),
            "/spec/template/metadata",
            "annotations",
            json!({"kubectl.kubernetes.io/restartedAt": "now"}),
        ),
        (
            config_map(json!({"ours": "1"})),
            "/data",
            "extra",
            json!("2"),
        ),
    ] {
        desk.apply(&object).await;
        desk.edit(&object, |live| {
            live.pointer_mut(parent).unwrap()[field] = theirs.clone()
        })
        .await;
        assert!(!desk.has_drifted(&object).await, "{field}");
        let mut next = object.clone();
        next["metadata"]["labels"] = json!({"release": "next"});
        assert_eq!(desk.apply(&next).await, Action::Applied);
        assert_eq!(
            desk.live(&object).await.pointer(parent).unwrap()[field],
            theirs
        );
    }
}

#[tokio::test]
async fn a_linked_pull_secret_stays_beside_the_manifests_own() {
    let desk = Desk::new().await;
    let account = json!({"apiVersion": "v1", "kind": "ServiceAccount", "metadata": {"name": "a"}, "imagePullSecrets": [{"name": "ours"}]});
    desk.apply(&account).await;
    desk.edit(&account, |live| {
        live["imagePullSecrets"] = json!([{"name": "linked"}])
    })
    .await;
    desk.repair(&account).await;
    assert_eq!(
        desk.live(&account).await["imagePullSecrets"],
        json!([{"name": "linked"}, {"name": "ours"}])
    );
}

#[tokio::test]
async fn two_operators_that_apply_one_object_settle() {
    let (desk, map) = (Desk::new().await, config_map(json!({"key": "value"})));
    let other = Applier::new(
        &desk.client,
        Settings::new("other").default_namespace(&desk.name),
        &Trigger::new(),
    );
    desk.apply(&map).await;
    other.apply(&manifest(&map), &Options::new()).await.unwrap();
    desk.repair(&map).await;
    assert_eq!(desk.live(&map).await["metadata"]["labels"][LABEL], "other");
    assert!(!desk.has_drifted(&map).await);
    desk.cluster
        .request("DELETE", &desk.path(&map).await, None)
        .await
        .unwrap();
    desk.repair(&map).await;
    assert_eq!(
        desk.live(&map).await["metadata"]["labels"][LABEL],
        *desk.name
    );
}

#[tokio::test]
async fn a_program_that_undoes_every_repair_is_still_answered() {
    let (desk, map) = (Desk::new().await, config_map(json!({"key": "value"})));
    desk.apply(&map).await;
    for _ in 0..13 {
        desk.edit(&map, |live: &mut Value| {
            live["data"]["key"] = json!("theirs")
        })
        .await;
        assert_eq!(desk.repair(&map).await, Action::Applied);
    }
}

#[tokio::test]
async fn two_operators_share_an_object_that_has_no_field_but_the_label() {
    let desk = Desk::new().await;
    let account = json!({"apiVersion": "v1", "kind": "ServiceAccount", "metadata": {"name": "a"}});
    desk.apply(&account).await;
    let settings = Settings::new("other").default_namespace(&desk.name);
    let other = Applier::new(&desk.client, settings, &Trigger::new());
    (other.apply(&manifest(&account), &Options::new()).await).unwrap();
    assert!(!desk.has_drifted(&account).await);
    let managers = desk.live(&account).await["metadata"]["managedFields"].take();
    assert_eq!(managers.as_array().map(Vec::len), Some(2), "{managers}");
}
