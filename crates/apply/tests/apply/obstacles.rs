//! What can block an apply: another object, the operator's own access, or fields saved from a cluster.

use plimsoll_apply::{
    Action, Applier, CREATE_ONLY, DELETE, Deletion, LABEL, Options, RECREATE, Settings,
};
use plimsoll_runtime::{ConnectArgs, Trigger};
use plimsoll_sandbox::eventually;
use serde_json::{Value, json};

use crate::{fixture::*, pairs::merge};

#[tokio::test]
async fn a_marked_service_goes_first_if_it_holds_the_new_ones_node_port() {
    let fixture = Fixture::new().await;
    let service = |name, port: &Value| {
        json!({"apiVersion": "v1", "kind": "Service", "metadata": {"name": name},
        "spec": {"type": "NodePort", "ports": [{"port": 80, "nodePort": port}]}})
    };
    let (mut old, bystander) = (
        service("old", &Value::Null),
        service("bystander", &Value::Null),
    );
    old["metadata"]["finalizers"] = json!(["example.com/hold"]);
    fixture.apply(&old).await;
    fixture.apply(&bystander).await;
    let new = service(
        "new",
        &fixture.live(&old).await["spec"]["ports"][0]["nodePort"],
    );
    let error = fixture.try_apply(&new).await.unwrap_err();
    assert!(
        !error.is_transient() && error.message().contains(DELETE),
        "{error}"
    );

    let marked = [&bystander, &old].map(|object| {
        let mut object = object.clone();
        object["metadata"]["annotations"] = json!({DELETE: "true"});
        manifest(&object)
    });
    fixture.applier.expect(&marked);
    let error = fixture.try_apply(&new).await.unwrap_err();
    assert!(
        error.is_transient() && error.message().contains("Service old must go first"),
        "{error}"
    );
    fixture
        .edit(&old, |live| live["metadata"]["finalizers"] = json!([]))
        .await;
    assert_eq!(fixture.apply(&new).await, Action::Created);
    assert!(fixture.live(&bystander).await.is_object());
}

#[tokio::test]
async fn the_operator_never_removes_its_own_access() {
    let fixture = Fixture::new().await;
    let (name, rbac) = (&fixture.name, "rbac.authorization.k8s.io");
    let object = |kind, suffix, mut content: Value| {
        merge(
            &mut content,
            &json!({"apiVersion": format!("{rbac}/v1"), "kind": kind, "metadata": {"name": format!("{name}{suffix}")}}),
        );
        content
    };
    let binding = |suffix, role: &str, account| {
        object(
            "ClusterRoleBinding",
            suffix,
            json!({
        "roleRef": {"apiGroup": rbac, "kind": "ClusterRole", "name": role},
        "subjects": [{"kind": "ServiceAccount", "namespace": name, "name": account}]}),
        )
    };
    let role = |verb| {
        object(
            "ClusterRole",
            "",
            json!({"rules": [{"apiGroups": ["*"], "resources": ["*"], "verbs": [verb]}]}),
        )
    };
    let account = json!({"apiVersion": "v1", "kind": "ServiceAccount", "metadata": {"name": "operator", "namespace": name}});
    let own = binding("", name, "operator");
    for object in [&account, &role("*"), &own] {
        fixture.apply(object).await;
    }
    let kubeconfig = fixture
        .cluster
        .kubeconfig_for_service_account(&format!("{name}/operator"))
        .await;
    let client = ConnectArgs::default()
        .with_kubeconfig(kubeconfig)
        .connect()
        .await
        .unwrap();
    let applier = Applier::new(&client, Settings::new(name), &Trigger::new());
    let apply = async |object: &Value| applier.apply(&manifest(object), &Options::new()).await;
    eventually("the binding is in force", || async {
        apply(&own).await.ok()
    })
    .await;

    let rebound = binding("", "cluster-admin", "operator");
    for change in [&rebound, &binding("", name, "another"), &role("get")] {
        let error = apply(change).await.unwrap_err();
        assert!(
            !error.is_transient() && error.message().contains("its own access"),
            "{error}"
        );
    }
    let namespace = json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name}});
    for object in [&own, &role("*"), &account, &namespace] {
        let error = applier.delete(&manifest(object)).await.unwrap_err();
        assert!(error.message().contains("the operator"), "{error}");
    }

    // The remedy that the message gives.
    apply(&binding("-next", "cluster-admin", "operator"))
        .await
        .unwrap();
    assert_eq!(apply(&rebound).await.unwrap().action(), Action::Recreated);
    assert_eq!(
        applier.delete(&manifest(&own)).await.unwrap(),
        Deletion::Gone
    );
}

#[tokio::test]
async fn a_create_only_object_does_without_the_label_if_admission_refuses_it() {
    let fixture = Fixture::new().await;
    let rules = json!([{"apiGroups": [""], "apiVersions": ["v1"], "resources": ["configmaps"], "operations": ["CREATE", "UPDATE"]}]);
    let here = json!({"matchLabels": {"kubernetes.io/metadata.name": fixture.name}});
    for (kind, spec) in [
        (
            "ValidatingAdmissionPolicy",
            json!({"matchConstraints": {"resourceRules": rules, "namespaceSelector": here},
            "validations": [{"expression": "!has(object.metadata.labels)"}]}),
        ),
        (
            "ValidatingAdmissionPolicyBinding",
            json!({"policyName": fixture.name, "validationActions": ["Deny"]}),
        ),
    ] {
        fixture.apply(&json!({"apiVersion": "admissionregistration.k8s.io/v1", "kind": kind, "metadata": {"name": fixture.name}, "spec": spec})).await;
    }
    let mut map = config_map(json!({"a": "ours"}));
    fixture
        .create_as("installer", &config_map(json!({"a": "theirs"})))
        .await;
    let (path, label) = (
        fixture.path(&map).await + "?dryRun=All",
        json!({"metadata": {"labels": {"a": "1"}}}),
    );
    eventually("the policy is in force", || async {
        fixture
            .cluster
            .request("PATCH", &path, Some(&label))
            .await
            .err()
    })
    .await;

    map["metadata"]["annotations"] = json!({CREATE_ONLY: "true"});
    assert_eq!(fixture.apply(&map).await, Action::Unchanged);
    assert_eq!(fixture.live(&map).await["data"]["a"], "theirs");
    fixture
        .cluster
        .request("DELETE", &fixture.path(&map).await, None)
        .await
        .unwrap();
    assert_eq!(fixture.repair(&map).await, Action::Created);
    let live = fixture.live(&map).await;
    assert_eq!(
        (&live["data"]["a"], &live["metadata"]["labels"][LABEL]),
        (&json!("ours"), &Value::Null)
    );
}

#[tokio::test]
async fn a_manifest_that_was_saved_from_a_cluster_applies_beside_its_original() {
    let fixture = Fixture::new().await;
    let service = json!({"apiVersion": "v1", "kind": "Service", "metadata": {"name": "web"}, "spec": {"ports": [{"port": 80}]}});
    let job = json!({"apiVersion": "batch/v1", "kind": "Job", "metadata": {"name": "web"},
        "spec": {"template": {"spec": {"restartPolicy": "Never", "containers": [{"name": "a", "image": "a"}]}}}});
    let revision = "deployment.kubernetes.io/revision";
    for original in [service, job, deployment()] {
        fixture.create_as("admin", &original).await;
        let mut saved = fixture.live(&original).await;
        let owner =
            json!({"apiVersion": "v1", "kind": "ConfigMap", "name": "elsewhere", "uid": "1"});
        merge(
            &mut saved["metadata"],
            &json!({"name": "copy", "annotations": {revision: "7", "ours": "1"}, "ownerReferences": [owner]}),
        );
        assert_eq!(fixture.apply(&saved).await, Action::Created);
        let live = fixture.live(&saved).await["metadata"].take();
        assert_eq!(
            (&live["annotations"], &live["ownerReferences"]),
            (&json!({"ours": "1"}), &Value::Null)
        );
        fixture
            .edit(&saved, |live| {
                live["metadata"]["annotations"][revision] = json!("1")
            })
            .await;
        assert!(!fixture.has_drifted(&saved).await);
    }
}

#[tokio::test]
async fn a_stateful_set_that_owns_its_claims_is_recreated_without_them() {
    let (fixture, mut set) = (Fixture::new().await, deployment());
    merge(
        &mut set,
        &json!({"kind": "StatefulSet", "metadata": {"annotations": {RECREATE: "true"}},
        "spec": {"serviceName": "a", "persistentVolumeClaimRetentionPolicy": {"whenDeleted": "Delete"}}}),
    );
    fixture.apply(&set).await;
    let mut reselected = set.clone();
    merge(
        &mut reselected["spec"],
        &json!({"selector": {"matchLabels": {"a": "1"}}, "template": {"metadata": {"labels": {"a": "1"}}}}),
    );
    let error = fixture.try_apply(&reselected).await.unwrap_err();
    assert!(error.message().contains("whenDeleted to Retain"), "{error}");

    set["spec"]["serviceName"] = json!("b");
    assert!(fixture.try_apply(&set).await.unwrap_err().is_transient());
    // The garbage collector would now free its pods and claims, and let it go.
    assert_eq!(
        fixture.live(&set).await["metadata"]["finalizers"],
        json!(["orphan"])
    );
    fixture
        .edit(&set, |live| live["metadata"]["finalizers"] = json!([]))
        .await;
    fixture.apply(&set).await;
    assert_eq!(fixture.live(&set).await["spec"]["serviceName"], "b");
}
