//! Manifests that the server does not take as they are.

use plimsoll_apply::{Action, Options, Preview};
use plimsoll_runtime::{ErrorKind, Trigger};
use serde_json::{Value, json};

use crate::fixture::*;

fn reselected() -> Value {
    let mut web = deployment();
    web["spec"]["selector"]["matchLabels"]["app"] = json!("new");
    web["spec"]["template"]["metadata"]["labels"]["app"] = json!("new");
    web
}

#[tokio::test]
async fn an_immutable_change_recreates_a_kind_that_holds_no_data() {
    let fixture = Fixture::new().await;
    let rbac = "rbac.authorization.k8s.io";
    let binding = |role| json!({"apiVersion": format!("{rbac}/v1"), "kind": "RoleBinding", "metadata": {"name": "b"}, "roleRef": {"apiGroup": rbac, "kind": "ClusterRole", "name": role}});
    let job = |image| {
        json!({"apiVersion": "batch/v1", "kind": "Job", "metadata": {"name": "j"},
        "spec": {"template": {"spec": {"restartPolicy": "Never", "containers": [{"name": "main", "image": image}]}}}})
    };
    for (old, new) in [
        (binding("view"), binding("edit")),
        (job("a"), job("b")),
        (deployment(), reselected()),
    ] {
        fixture.apply(&old).await;
        let uid = fixture.live(&old).await["metadata"]["uid"].take();
        assert!(matches!(
            fixture
                .applier
                .preview(&manifest(&new), &Options::new())
                .await
                .unwrap(),
            Preview::Recreate { .. }
        ));
        assert_eq!(fixture.live(&old).await["metadata"]["uid"], uid);
        assert_eq!(fixture.apply(&new).await, Action::Recreated);
        assert_ne!(fixture.live(&new).await["metadata"]["uid"], uid);
    }
}

#[tokio::test]
async fn data_our_own_deployment_and_an_object_with_no_valid_successor_are_never_deleted() {
    let fixture = Fixture::new().await;
    let own = Fixture::with(|settings| settings.own_deployment(&fixture.name, "own")).await;
    let claim = |class| {
        json!({"apiVersion": "v1", "kind": "PersistentVolumeClaim", "metadata": {"name": "c"},
        "spec": {"storageClassName": class, "accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}}})
    };
    let crd = |scope| {
        json!({"apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition", "metadata": {"name": format!("as.{}.example.com", fixture.name)},
        "spec": {"group": format!("{}.example.com", fixture.name), "scope": scope, "names": {"kind": "A", "plural": "as"},
            "versions": [{"name": "v1", "served": true, "storage": true, "schema": {"openAPIV3Schema": {"type": "object"}}}]}})
    };
    let [mine, mine_next] = [deployment(), reselected()].map(|mut web| {
        web["metadata"] = json!({"name": "own", "namespace": fixture.name});
        web
    });
    let mut broken = reselected();
    container(&mut broken)["image"] = json!("");
    for (fixture, old, new, expected) in [
        (&fixture, claim("a"), claim("b"), "spec cannot be changed"),
        (
            &fixture,
            crd("Cluster"),
            crd("Namespaced"),
            "spec.scope cannot be changed",
        ),
        (&own, mine, mine_next, "spec.selector cannot be changed"),
        (&fixture, deployment(), broken, "image: Required value"),
    ] {
        fixture.apply(&old).await;
        while fixture
            .try_apply(&old)
            .await
            .unwrap()
            .live()
            .is_some_and(|live| {
                !live.runs_replicas()
                    && live
                        .condition("Established")
                        .is_none_or(|c| c.status != "True")
            })
        {
            fixture.trigger.fired().await;
        }
        let error = fixture.try_apply(&new).await.unwrap_err();
        assert!(
            !error.is_transient() && error.message().contains(expected),
            "{error}"
        );
        assert!(
            !fixture
                .proxy
                .take_calls()
                .iter()
                .any(|call| call.verb == "delete")
        );
    }
}

#[tokio::test]
async fn a_deployment_can_change_to_the_recreate_strategy() {
    let (fixture, mut web) = (Fixture::new().await, deployment());
    fixture.apply(&web).await;
    web["spec"]["strategy"] = json!({"type": "Recreate"});
    assert_eq!(fixture.apply(&web).await, Action::Applied);
    assert_eq!(
        fixture.live(&web).await["spec"]["strategy"],
        json!({"type": "Recreate"})
    );
}

#[tokio::test]
async fn an_unknown_or_repeated_field_fails_at_once_unless_the_applier_is_lenient() {
    let mut web = deployment();
    container(&mut web)["comand"] = json!(["sh"]);
    container(&mut web)["imagePulPolicy"] = json!("Always");
    container(&mut web)["env"] = json!([{"name": "A", "value": "1"}, {"name": "A", "value": "2"}]);
    let error = Fixture::new().await.try_apply(&web).await.unwrap_err();
    assert_eq!(
        (error.kind(), error.is_transient()),
        (ErrorKind::Invalid, false),
        "{error}"
    );

    let main = ".spec.template.spec.containers[name=\"main\"]";
    let expected = format!(
        "it has the repeated entry {main}.env[name=\"A\"], and the unknown field {main}.comand, and the unknown field {main}.imagePulPolicy"
    );
    assert_eq!(error.message(), expected);

    let lenient = Fixture::with(|settings| settings.lenient()).await;
    lenient.apply(&web).await;
    assert_eq!(
        container(&mut lenient.live(&web).await)["env"],
        json!([{"name": "A", "value": "2"}])
    );
}

#[tokio::test]
async fn an_error_never_shows_a_secrets_value() {
    let fixture = Fixture::new().await;
    for (r#type, field, data) in [
        ("Opaque", "data", json!({"key": "hunter2, not base64"})),
        ("Opaque", "stringData", json!({"key": ["hunter2"]})),
        (
            "kubernetes.io/dockerconfigjson",
            "stringData",
            json!({".dockerconfigjson": "hunter2"}),
        ),
    ] {
        let secret = json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "s"}, "type": r#type, field: data});
        let error = fixture.try_apply(&secret).await.unwrap_err();
        assert!(
            !error.is_transient()
                && !error.message().contains("hunter2")
                && !error.message().contains("aHVudGVy"),
            "{error:?}"
        );
    }
}

#[tokio::test]
async fn a_manifest_is_named_again_when_its_namespace_is_applied() {
    let fixture = Fixture::new().await;
    let (name, mut map) = (format!("{}-later", fixture.name), config_map(json!({})));
    map["metadata"]["namespace"] = json!(name);
    assert_eq!(
        fixture.try_apply(&map).await.unwrap_err().kind(),
        ErrorKind::NamespaceMissing
    );
    fixture
        .apply(&json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name}}))
        .await;
    assert_eq!(fixture.repair(&map).await, Action::Created);
}

#[tokio::test]
async fn a_namespace_that_arrives_while_the_request_is_in_flight_is_not_missed() {
    let fixture = Fixture::new().await;
    let name = format!("{}-meanwhile", fixture.name);
    let [map, marker] = ["map", "marker"].map(|map| {
        json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"namespace": name, "name": map}})
    });
    fixture.try_apply(&marker).await.unwrap_err();

    // The refusal is delivered only after the applier has seen the namespace, as the marker shows.
    let (refused, seen) = (Trigger::new(), Trigger::new());
    let hooks = (refused.clone(), seen.clone());
    fixture.proxy.set_rule(move |call| {
        let ((refused, seen), pass) = (hooks.clone(), plimsoll_sandbox::Action::pass());
        match call.name == "map" {
            true => pass.after(async move {
                refused.fire();
                seen.fired().await;
            }),
            false => pass,
        }
    });
    let meanwhile = async {
        refused.fired().await;
        fixture.proxy.clear_rule();
        let namespace =
            json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name}});
        fixture.apply(&namespace).await;
        fixture.repair(&marker).await;
        seen.fire();
    };
    let (result, ()) = tokio::join!(fixture.try_apply(&map), meanwhile);
    assert_eq!(result.unwrap_err().kind(), ErrorKind::NamespaceMissing);
    assert_eq!(fixture.repair(&map).await, Action::Created);
}
