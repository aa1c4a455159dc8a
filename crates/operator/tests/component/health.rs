//! What a task waits for, and what it says meanwhile.

use plimsoll_sandbox::{Rollout, condition};
use serde_json::{Value, json};

use crate::site::*;

const CLAIM: &str = "{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: data, annotations:
  {release.openshift.io/create-only: 'true'}}, spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}";

fn job(spec: &str) -> String {
    format!(
        "{{apiVersion: batch/v1, kind: Job, metadata: {{name: migrate}}, spec: {{{spec}
  template: {{spec: {{restartPolicy: Never, containers: [{{name: main, image: migrate}}]}}}}}}}}"
    )
}

/// A component whose one task holds a CRD, an Oven of it and a Deployment. It gives the Oven's kind.
fn bakery(site: &Site, rule: &str) -> String {
    let (name, group) = (&site.name, format!("{}.example.com", site.name));
    site.write("oven.yaml", &format!(
        "{{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {{name: ovens.{group}}},
  spec: {{group: {group}, scope: Namespaced, names: {{kind: Oven, plural: ovens}}, versions: [{{name: v1, served: true,
  storage: true, subresources: {{status: {{}}}}, schema: {{openAPIV3Schema: {{type: object, x-kubernetes-preserve-unknown-fields: true}}}}}}]}}}}
---
{{apiVersion: {group}/v1, kind: Oven, metadata: {{name: big}}, spec: {{heat: 200}}}}"));
    site.write(
        "component.yaml",
        &format!(
            "name: {name}
operands: {{web: 'web:1'}}
tasks: [{{name: All, manifests: [config.yaml, oven.yaml, web.yaml.gotmpl]}}]
health:
- kind: Oven.{group}
  {rule}
"
        ),
    );
    format!("Oven.{group}")
}

#[tokio::test]
async fn an_update_waits_for_an_object_that_is_being_deleted() {
    let site = Site::new().await;
    let both = format!("{}\n---\n{CLAIM}", config_map("greeting", "hello"));
    site.write("config.yaml", &both);
    let _operator = site.install().await;
    let held = |finalizers: &[&str]| json!({"metadata": {"finalizers": finalizers}});
    for (kind, name, image) in [
        ("ConfigMap", "settings", "web:2"),
        ("PersistentVolumeClaim", "data", "web:3"),
    ] {
        let (cluster, id) = (&site.cluster, site.id(name));
        let old = cluster.patch(kind, &id, held(&["example.com/hold"])).await;
        cluster.delete(kind, &id).await;
        let text = "it is being deleted, and the finalizer example.com/hold holds it";
        site.awaiting(&format!("{kind} {name}: {text}")).await;
        site.release(image);
        let waiting = site.until("the update", |now| is(now, "Progressing")).await;
        assert_ne!(version(&waiting, "web"), image);

        cluster.patch(kind, &id, held(&[])).await;
        site.until(image, |now| version(now, "web") == image).await;
        let new = cluster.get(kind, &id).await;
        assert!(new["metadata"]["uid"].is_string());
        assert_ne!(new["metadata"]["uid"], old["metadata"]["uid"]);
    }
}

#[tokio::test]
async fn two_components_that_disagree_about_a_key_name_each_other() {
    let (ours, theirs) = (Site::new().await, Site::new().await);
    let map = config_map("greeting", "goodbye");
    let map = map.replace(
        "name: settings",
        &format!("name: settings, namespace: {}", ours.name),
    );
    theirs.write("config.yaml", &map);
    let _operators = (ours.install().await, theirs.start("1.0"));
    for (site, other) in [(&ours, &theirs), (&theirs, &ours)] {
        let degraded = reads(&site.failing("ConfigFailed").await, "Degraded");
        let expected = format!("settings: plimsoll-{} keeps changing it", other.name);
        assert!(degraded.ends_with(&expected), "{degraded}");
    }

    theirs.write("config.yaml", &map.replace("goodbye", "hello"));
    tokio::join!(ours.settled("1.0"), theirs.settled("1.0"));
}

#[tokio::test]
async fn a_job_is_not_awaited_while_its_own_manifest_suspends_it() {
    let site = Site::new().await;
    site.kubelet.hold("migrate");
    site.write(
        "config.yaml",
        &job("suspend: true, ttlSecondsAfterFinished: 0,"),
    );
    let _operator = site.install().await;

    site.write("config.yaml", &job("ttlSecondsAfterFinished: 0,"));
    site.awaiting("migrate: it has not completed").await;
    let suspend = json!({"spec": {"suspend": true}});
    site.cluster
        .patch("Job", &site.id("migrate"), suspend)
        .await;
    site.awaiting("migrate: it has been suspended").await;
}

#[tokio::test]
async fn a_manifest_can_opt_out_of_being_awaited() {
    let site = Site::new().await;
    site.kubelet.hold("web");
    let opted_out = "{name: web, annotations: {plimsoll.dev/wait: 'false'}}";
    let web = workload("Deployment", "web").replacen("{name: web}", opted_out, 1);
    site.write("web.yaml.gotmpl", &web);
    assert_eq!(
        version(
            &{
                let _operator = site.start("1.0");
                site.settled("1.0").await
            },
            "web"
        ),
        "web:1"
    );
}

#[tokio::test]
async fn a_custom_resource_is_awaited_by_its_expressions() {
    let site = Site::new().await;
    let oven = bakery(
        &site,
        "ready: status.phase == 'Hot'\n  failed: status.phase == 'Broken'",
    );
    let _operator = site.start("1.0");
    site.awaiting("big: `status.phase == 'Hot'` is not true")
        .await;
    // The Deployment may be the Oven's controller.
    let (cluster, id) = (&site.cluster, site.id("big"));
    let exists = |object: &Value| !object.is_null();
    cluster
        .wait_for("Deployment", &site.id("web"), "its creation", exists)
        .await;

    cluster
        .patch_status(&oven, &id, json!({"phase": "Hot"}))
        .await;
    site.settled("1.0").await;
    let mut audit = cluster.audit(&site.name).await;
    cluster
        .patch_status(&oven, &id, json!({"heartbeat": 1}))
        .await;
    cluster
        .patch_status(&oven, &id, json!({"phase": "Broken"}))
        .await;
    let degraded = reads(&site.failing("AllFailed").await, "Degraded");
    assert!(
        degraded.ends_with("big: `status.phase == 'Broken'` is true"),
        "{degraded}"
    );
    let requests = audit.take().await;
    let read = requests
        .iter()
        .find(|r| r.resource == "ovens" && r.is_work());
    assert!(read.is_none(), "{read:?}");

    bakery(&site, "ready: status.phase == 'Broken'");
    site.settled("1.0").await;
}

#[tokio::test]
async fn a_custom_resource_is_awaited_by_the_conventions() {
    let site = Site::new().await;
    let oven = bakery(&site, "");
    let _operator = site.start("1.0");
    site.awaiting("big: its controller has not reported on it")
        .await;
    let ready =
        |status| json!({"conditions": [{"type": "Ready", "status": status, "reason": "Heating"}]});
    site.cluster
        .patch_status(&oven, &site.id("big"), ready("False"))
        .await;
    site.awaiting("big: Ready=False: Heating").await;
    site.cluster
        .patch_status(&oven, &site.id("big"), ready("True"))
        .await;
    site.settled("1.0").await;
}

#[tokio::test]
async fn a_bad_rule_is_refused_at_start_with_its_line() {
    let site = Site::new().await;
    let misspelt = "- kind: Deployment\n- kind: configmap".replacen("- ", "ready: 'true'\n- ", 1);
    for (rule, expected) in [
        (
            "ready: status.phase ==",
            "component.yaml:6:3: the expression \"status.phase ==\" is not valid",
        ),
        (
            "failed: status.phase == Broken",
            "component.yaml:6:3: the expression",
        ),
        (
            &misspelt,
            "component.yaml:7:3: no manifest is a \"Deployment\"; did you mean Deployment.apps?",
        ),
        (
            &misspelt,
            "component.yaml:8:3: no manifest is a \"configmap\"; did you mean ConfigMap?",
        ),
    ] {
        bakery(&site, rule);
        let output = site.command("1.0").output().unwrap();
        let stderr = String::from_utf8(output.stderr).unwrap();
        assert!(stderr.contains(expected), "{stderr}");
        assert_eq!(output.status.code(), Some(2));
    }
    assert!(site.cluster.requests(&site.name).await.is_empty());
}

#[tokio::test]
async fn a_definition_that_etcd_cannot_hold_fails_at_once() {
    let site = Site::new().await;
    // The first is refused by etcd, the second by its client, and the third by the API server itself.
    let mut operator = None;
    for (kibibytes, cause) in [
        (1700, "too large for etcd: etcdserver"),
        (2500, "too large for etcd: rpc error"),
        (3200, "too large"),
    ] {
        let schema = json!({"type": "object", "description": "x".repeat(kibibytes << 10)});
        let versions = [
            json!({"name": "v1", "served": true, "storage": true, "schema": {"openAPIV3Schema": schema}}),
        ];
        let group = format!("{}.example.com", site.name);
        let crd = json!({
            "apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition", "metadata": {"name": format!("tomes.{group}")},
            "spec": {"group": group, "scope": "Cluster", "names": {"kind": "Tome", "plural": "tomes"}, "versions": versions},
        });
        let before = site.cluster.get("ClusterOperator", &site.name).await;
        site.write("config.yaml", &crd.to_string());
        operator.get_or_insert_with(|| site.start("1.0"));
        let is_new = |now: &Value| {
            is(now, "Degraded") && reads(now, "Degraded") != reads(&before, "Degraded")
        };
        let degraded = reads(&site.until("a failure", is_new).await, "Degraded");
        assert!(degraded.contains(cause), "{degraded}");
    }
}

#[tokio::test]
async fn a_failure_is_not_blamed_on_the_next_version() {
    let site = Site::new().await;
    site.install().await.terminate().await;
    site.kubelet.set("web", Rollout::Fail);
    site.release("web:2");
    let operator = site.start("1.2.0");
    let failure = reads(&site.failing("WebFailed").await, "Degraded");
    assert!(failure.contains("Unable to apply 1.2.0: "), "{failure}");
    let events = site.events(4).await;
    operator.terminate().await;

    site.kubelet.set("web", Rollout::Unobserved);
    site.release("web:3");
    let _operator = site.start("1.2.2");
    let waiting = site.awaiting("generation 3 has not been observed").await;
    assert_eq!(reads(&waiting, "Degraded"), failure);
    assert_eq!(
        condition(&waiting, "Progressing")["message"],
        "Working towards 1.2.2"
    );
    site.kubelet.release("web");
    site.settled("1.2.2").await;
    let later = site.events(events.len() + 1).await.split_off(events.len());
    assert!(!later.concat().contains("OperatorDegraded"), "{later:?}");
}
