//! What an administrator adds: kept where it only places pods, removed where it grants or limits something.

use serde_json::{Value, json};

use crate::{fixture::*, pairs::merge};

fn placed(tolerations: &[&str], selector: Value) -> Value {
    let mut web = deployment();
    let tolerations = Value::from_iter(
        tolerations
            .iter()
            .map(|key| json!({"key": key, "operator": "Exists"})),
    );
    merge(
        &mut web["spec"]["template"]["spec"],
        &json!({"tolerations": tolerations, "nodeSelector": selector}),
    );
    web
}

async fn placement(fixture: &Fixture) -> (Vec<Value>, Value) {
    let mut pod = fixture.live(&deployment()).await["spec"]["template"]["spec"].take();
    let keys = pod["tolerations"]
        .as_array()
        .into_iter()
        .flatten()
        .map(|it| it["key"].clone());
    (keys.collect(), pod["nodeSelector"].take())
}

#[tokio::test]
async fn added_tolerations_and_node_labels_outlive_repairs_restarts_and_updates() {
    let (mut fixture, first) = (Fixture::new().await, placed(&["old"], json!({"old": "1"})));
    fixture.apply(&first).await;
    let theirs = placed(&["theirs", "old"], json!({"old": "1", "theirs": "1"}));
    fixture.edit(&first, |live| merge(&mut live["spec"]["template"]["spec"], &json!({
        "tolerations": theirs["spec"]["template"]["spec"]["tolerations"], "nodeSelector": {"theirs": "1"}}))).await;
    let edited = fixture.live(&first).await["spec"].take();
    fixture.repair(&first).await;
    assert_eq!(
        fixture.live(&first).await["spec"],
        edited,
        "no pod is rolled"
    );
    assert!(!fixture.has_drifted(&first).await);

    fixture
        .edit(&first, |live| {
            live["spec"]["template"]["spec"]["nodeSelector"]["old"] = json!("2")
        })
        .await;
    fixture.repair(&first).await;
    assert_eq!(fixture.live(&first).await["spec"], edited);

    fixture.restart();
    fixture.apply(&placed(&["new"], json!({"new": "1"}))).await;
    let both = (
        vec![json!("theirs"), json!("new")],
        json!({"new": "1", "theirs": "1"}),
    );
    assert_eq!(placement(&fixture).await, both);
    fixture.restart();
    fixture.apply(&deployment()).await;
    assert_eq!(
        placement(&fixture).await,
        (vec![json!("theirs")], json!({"theirs": "1"}))
    );
}

#[tokio::test]
async fn a_toleration_stays_when_a_manifest_brings_its_first() {
    let fixture = Fixture::new().await;
    fixture.apply(&deployment()).await;
    let theirs = json!([{"key": "theirs", "operator": "Exists"}]);
    fixture
        .edit(&deployment(), |live| {
            live["spec"]["template"]["spec"]["tolerations"] = theirs
        })
        .await;
    fixture.apply(&placed(&["new"], Value::Null)).await;
    assert_eq!(placement(&fixture).await.0, ["theirs", "new"]);
}

#[tokio::test]
async fn a_pull_secret_that_a_manifest_drops_goes_and_a_linked_one_stays() {
    let mut fixture = Fixture::new().await;
    let account = |names: &[&str]| {
        let secrets = Value::from_iter(names.iter().map(|name| json!({"name": name})));
        json!({"apiVersion": "v1", "kind": "ServiceAccount", "metadata": {"name": "a"}, "imagePullSecrets": secrets})
    };
    fixture.apply(&account(&["old"])).await;
    let linked = account(&["old", "linked"])["imagePullSecrets"].take();
    fixture
        .edit(&account(&[]), |live| live["imagePullSecrets"] = linked)
        .await;
    for (wanted, left) in [(&["new"][..], &["linked", "new"][..]), (&[], &["linked"])] {
        fixture.restart();
        fixture.apply(&account(wanted)).await;
        assert_eq!(
            fixture.live(&account(&[])).await["imagePullSecrets"],
            account(left)["imagePullSecrets"]
        );
    }
}

#[tokio::test]
async fn additions_that_grant_or_limit_something_are_removed() {
    let fixture = Fixture::new().await;
    let object = |version, kind, mut content: Value| {
        merge(
            &mut content,
            &json!({"apiVersion": version, "kind": kind, "metadata": {"name": fixture.name}}),
        );
        content
    };
    let hook = |name| {
        json!({"name": name, "sideEffects": "None", "admissionReviewVersions": ["v1"],
        "clientConfig": {"url": "https://127.0.0.1:1/"},
        "rules": [{"apiGroups": ["none.example.com"], "apiVersions": ["v1"], "resources": ["as"], "operations": ["CREATE"]}]})
    };
    let hooks = object(
        "admissionregistration.k8s.io/v1",
        "ValidatingWebhookConfiguration",
        json!({"webhooks": [hook("a.example.com")]}),
    );
    let (mut second, mut narrowed) = (hook("b.example.com"), hook("a.example.com"));
    second["clientConfig"]["caBundle"] = json!("Y2E=");
    narrowed["objectSelector"] = json!({"matchLabels": {"a": "1"}});
    let pod = json!({"restartPolicy": "Never", "containers": [{"name": "a", "image": "a"}]});
    let cron = object(
        "batch/v1",
        "CronJob",
        json!({"spec": {"schedule": "@daily", "jobTemplate": {"spec": {"template": {"spec": pod}}}}}),
    );
    let deny_all = object(
        "networking.k8s.io/v1",
        "NetworkPolicy",
        json!({"spec": {"podSelector": {}, "policyTypes": ["Ingress"]}}),
    );

    fixture.cluster.install_crd(&constraints_crd()).await;
    let restricted = object(
        "security.openshift.io/v1",
        "SecurityContextConstraints",
        json!({"allowHostPID": false}),
    );
    for (object, addition) in [
        (deny_all, json!({"spec": {"ingress": [{}]}})),
        (
            restricted,
            json!({"allowedUnsafeSysctls": ["*"], "users": ["mallory"]}),
        ),
        (
            deployment(),
            json!({"spec": {"template": {"spec": {"hostNetwork": true, "hostPID": true}}}}),
        ),
        (
            hooks.clone(),
            json!({"webhooks": [hook("a.example.com"), second]}),
        ),
        (hooks, json!({"webhooks": [narrowed]})),
        (cron, json!({"spec": {"suspend": true}})),
        (
            object("v1", "ServiceAccount", json!({})),
            json!({"automountServiceAccountToken": true}),
        ),
    ] {
        let content = async || {
            let mut live = fixture.live(&object).await;
            live["metadata"].take();
            live
        };
        fixture.apply(&object).await;
        let wanted = content().await;
        fixture.edit(&object, |live| merge(live, &addition)).await;
        fixture.repair(&object).await;
        assert_eq!(content().await, wanted, "{addition}");
    }
}

#[tokio::test]
async fn a_webhook_that_is_shipped_without_rules_may_register_them() {
    let fixture = Fixture::new().await;
    let hooks = json!({"apiVersion": "admissionregistration.k8s.io/v1", "kind": "MutatingWebhookConfiguration", "metadata": {"name": fixture.name},
        "webhooks": [{"name": "a.example.com", "sideEffects": "None", "admissionReviewVersions": ["v1"], "clientConfig": {"url": "https://127.0.0.1:1/"}}]});
    fixture.apply(&hooks).await;
    let rules = json!([{"apiGroups": ["none.example.com"], "apiVersions": ["v1"], "resources": ["as"], "operations": ["CREATE"]}]);
    fixture
        .edit(&hooks, |live| live["webhooks"][0]["rules"] = rules)
        .await;
    assert!(!fixture.has_drifted(&hooks).await);
}

#[tokio::test]
async fn what_kubectl_adds_to_an_object_that_an_operator_already_applies_is_no_predecessors() {
    let map = config_map(json!({"ours": "1"}));
    for by_go in [false, true] {
        let mut fixture = Fixture::new().await;
        match by_go {
            true => fixture.create_as("cluster-version-operator", &map).await,
            false => drop(fixture.apply(&map).await),
        }
        let path = format!("{}?fieldManager=kubectl", fixture.path(&map).await);
        let theirs = config_map(json!({"ours": "1", "theirs": "2"}));
        fixture
            .cluster
            .request("APPLY", &path, Some(&theirs))
            .await
            .unwrap();
        fixture.restart();
        fixture.apply(&map).await;
        fixture.apply(&config_map(json!({"next": "3"}))).await;
        assert_eq!(
            fixture.live(&map).await["data"],
            json!({"next": "3", "theirs": "2"})
        );
    }
}

fn constraints_crd() -> Value {
    let mut constraints = oven_crd("security.openshift.io");
    merge(
        &mut constraints,
        &json!({"metadata": {"name": "securitycontextconstraints.security.openshift.io"},
        "spec": {"names": {"kind": "SecurityContextConstraints", "plural": "securitycontextconstraints"}, "versions": [{"name": "v1",
            "served": true, "storage": true, "schema": {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": true}}}]}}),
    );
    constraints["spec"]["scope"] = json!("Cluster");
    constraints
}
