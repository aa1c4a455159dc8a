//! What belongs to people, controllers and other operators.

use plimsoll_apply::{Action, Applier, LABEL, Options, Settings};
use plimsoll_runtime::Trigger;
use serde_json::{Value, json};

use crate::fixture::*;

#[tokio::test]
async fn what_controllers_fill_in_and_people_add_is_kept() {
    let fixture = Fixture::new().await;
    let name = &fixture.name;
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
        fixture.apply(&object).await;
        fixture
            .edit(&object, |live| {
                live.pointer_mut(parent).unwrap()[field] = theirs.clone()
            })
            .await;
        assert!(!fixture.has_drifted(&object).await, "{field}");
        let mut next = object.clone();
        next["metadata"]["labels"] = json!({"release": "next"});
        assert_eq!(fixture.apply(&next).await, Action::Applied);
        assert_eq!(
            fixture.live(&object).await.pointer(parent).unwrap()[field],
            theirs
        );
    }
}

#[tokio::test]
async fn a_linked_pull_secret_stays_beside_the_manifests_own() {
    let fixture = Fixture::new().await;
    let account = json!({"apiVersion": "v1", "kind": "ServiceAccount", "metadata": {"name": "a"}, "imagePullSecrets": [{"name": "ours"}]});
    fixture.apply(&account).await;
    fixture
        .edit(&account, |live| {
            live["imagePullSecrets"] = json!([{"name": "linked"}])
        })
        .await;
    fixture.repair(&account).await;
    assert_eq!(
        fixture.live(&account).await["imagePullSecrets"],
        json!([{"name": "linked"}, {"name": "ours"}])
    );
}

#[tokio::test]
async fn two_operators_that_apply_one_object_settle() {
    let (fixture, map) = (Fixture::new().await, config_map(json!({"key": "value"})));
    let other = Applier::new(
        &fixture.client,
        Settings::new("other").default_namespace(&fixture.name),
        &Trigger::new(),
    );
    fixture.apply(&map).await;
    other.apply(&manifest(&map), &Options::new()).await.unwrap();
    fixture.repair(&map).await;
    assert_eq!(
        fixture.live(&map).await["metadata"]["labels"][LABEL],
        "other"
    );
    assert!(!fixture.has_drifted(&map).await);
    fixture
        .cluster
        .request("DELETE", &fixture.path(&map).await, None)
        .await
        .unwrap();
    fixture.repair(&map).await;
    assert_eq!(
        fixture.live(&map).await["metadata"]["labels"][LABEL],
        *fixture.name
    );
}

#[tokio::test]
async fn a_program_that_undoes_every_repair_is_still_answered() {
    let (fixture, map) = (Fixture::new().await, config_map(json!({"key": "value"})));
    fixture.apply(&map).await;
    for _ in 0..13 {
        fixture
            .edit(&map, |live: &mut Value| {
                live["data"]["key"] = json!("theirs")
            })
            .await;
        assert_eq!(fixture.repair(&map).await, Action::Applied);
    }
}

#[tokio::test]
async fn two_operators_share_an_object_that_has_no_field_but_the_label() {
    let fixture = Fixture::new().await;
    let account = json!({"apiVersion": "v1", "kind": "ServiceAccount", "metadata": {"name": "a"}});
    fixture.apply(&account).await;
    let settings = Settings::new("other").default_namespace(&fixture.name);
    let other = Applier::new(&fixture.client, settings, &Trigger::new());
    (other.apply(&manifest(&account), &Options::new()).await).unwrap();
    assert!(!fixture.has_drifted(&account).await);
    let managers = fixture.live(&account).await["metadata"]["managedFields"].take();
    assert_eq!(managers.as_array().map(Vec::len), Some(2), "{managers}");
}
