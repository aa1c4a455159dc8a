//! What counts as a rollout, and how long it may take.

use jiff::{SignedDuration, Timestamp};
use plimsoll_sandbox::{Action, Rollout, condition};
use serde_json::{Value, json};

use crate::site::*;

fn time(value: &Value) -> Timestamp {
    value.as_str().unwrap().parse().unwrap()
}

/// Make the stored waits and outages this much older, while no operator runs.
async fn age(site: &Site, by: SignedDuration) {
    fn shift(value: &mut Value, by: SignedDuration) {
        match value
            .as_str()
            .and_then(|text| text.parse::<Timestamp>().ok())
        {
            Some(time) => *value = json!(time - by),
            None => value
                .as_object_mut()
                .into_iter()
                .flat_map(|map| map.values_mut())
                .for_each(|child| shift(child, by)),
        }
    }
    let mut extension = site.until("its status", |_| true).await["status"]["extension"].take();
    shift(&mut extension, by);
    site.cluster
        .patch_status(
            "ClusterOperator",
            &site.name,
            json!({"extension": extension}),
        )
        .await;
}

#[tokio::test]
async fn a_new_digest_at_the_same_version_is_reported_once_it_has_rolled_out() {
    let site = Site::new().await;
    let _operator = site.install().await;
    site.kubelet.set("web", Rollout::Unobserved);
    site.release("web@sha256:2");
    // The old pods are healthy, and say nothing of the new generation.
    let waiting = site.awaiting("generation 2 has not been observed").await;
    assert_eq!(
        (
            version(&waiting, "web"),
            reads(&waiting, "Progressing").as_str()
        ),
        ("web:1", "True/: Working towards 1.0")
    );
    site.kubelet.release("web");
    assert_eq!(version(&site.settled("1.0").await, "web"), "web@sha256:2");
}

#[tokio::test]
async fn a_restart_resets_no_deadline_and_health_is_judged_before_it() {
    let site = Site::new().await;
    let stored = |operator: &Value| operator["status"]["extension"][STATE]["waits"]["Web"].clone();
    site.kubelet.hold("web");
    let operator = site.start("1.0");
    let first = stored(&site.awaiting("0 of 2 pods").await);
    assert_eq!(
        time(&first["deadline"]),
        time(&first["since"]) + SignedDuration::from_mins(10)
    );
    operator.terminate().await;

    age(&site, SignedDuration::from_mins(8)).await;
    let operator = site.start("1.0");
    operator.wait_for_log("Web is waiting").await;
    let resumed = site.awaiting("0 of 2 pods").await;
    assert_eq!(
        time(&stored(&resumed)["deadline"]),
        time(&first["since"]) + SignedDuration::from_mins(2)
    );
    assert!(!is(&resumed, "Degraded"));
    operator.terminate().await;

    // Past the deadline, but finished.
    age(&site, SignedDuration::from_mins(3)).await;
    site.kubelet.release("web");
    site.cluster
        .wait_for("Deployment", &site.id("web"), "its pods", |web| {
            web["status"]["availableReplicas"] == 2
        })
        .await;
    let history = site.history().await;
    let _operator = site.install().await;
    assert_eq!(history.changes(|now| is(now, "Degraded")).await, [false]);
}

#[tokio::test]
async fn a_stored_wait_that_starts_tomorrow_counts_from_now() {
    let site = Site::new().await;
    site.kubelet.hold("web");
    let operator = site.start("1.0");
    site.awaiting("0 of 2 pods").await;
    operator.terminate().await;
    age(&site, SignedDuration::from_hours(-24)).await;
    let _operator = site.start("1.0");
    site.until("a deadline in ten minutes", |now| {
        let deadline = time(&now["status"]["extension"][STATE]["waits"]["Web"]["deadline"]);
        deadline <= Timestamp::now() + SignedDuration::from_mins(10)
    })
    .await;
}

#[tokio::test]
async fn a_wait_fails_at_its_time_out_with_no_event() {
    let site = Site::new().await;
    site.describe(
        "web:1",
        "[{name: Web, manifests: [web.yaml.gotmpl], timeout: 1500ms}]",
    );
    site.kubelet.hold("web");
    let _operator = site.start("1.0");
    let expected = "True/WebFailed: Unable to apply 1.0: timed out waiting for the condition during \
        waitForDeploymentRollout: Deployment.apps web: 0 of 2 pods are available";
    site.until("the time-out", |now| reads(now, "Degraded") == expected)
        .await;
    site.kubelet.release("web");
    site.settled("1.0").await;
}

#[tokio::test]
async fn a_reboot_a_new_node_or_a_scale_up_is_not_progressing() {
    let site = Site::new().await;
    let both = |deployment: String| format!("{deployment}---\n{}", workload("DaemonSet", "agent"));
    site.write("web.yaml.gotmpl", &both(workload("Deployment", "web")));
    let operator = site.install().await;
    let history = site.history().await;
    site.kubelet.set_default(Rollout::ShortOfOne);
    site.kubelet.set_nodes(4);
    site.write(
        "web.yaml.gotmpl",
        &both(workload("Deployment", "web").replace("replicas: 2", "replicas: 5")),
    );
    site.cluster
        .wait_for("Deployment", &site.id("web"), "the scale-up", |web| {
            web["status"]["availableReplicas"] == 4
        })
        .await;
    site.cluster
        .wait_for("DaemonSet", &site.id("agent"), "the new node", |set| {
            set["status"]["numberUnavailable"] == 1
        })
        .await;
    site.round_trip().await;
    // Nor after a restart.
    operator.terminate().await;
    let operator = site.start("1.0");
    site.round_trip().await;
    site.round_trip().await;
    operator.terminate().await;
    assert_eq!(history.revisions().await.len(), 1);
}

#[tokio::test]
async fn a_changed_pod_template_is_progressing_also_across_a_restart() {
    let site = Site::new().await;
    let operator = site.install().await;
    let history = site.history().await;
    site.kubelet.set("web", Rollout::ShortOfOne);
    site.write(
        "web.yaml.gotmpl",
        &workload("Deployment", "web").replace("name: main,", "name: main, args: [-v],"),
    );
    site.awaiting("1 of 2 pods are available").await;
    operator.terminate().await;
    let operator = site.start("1.0");
    operator.wait_for_log("Web is waiting").await;
    site.kubelet.release("web");
    site.settled("1.0").await;
    assert_eq!(
        history.changes(|now| is(now, "Progressing")).await,
        [false, true, false]
    );
}

#[tokio::test]
async fn an_operand_with_no_pod_for_two_minutes_is_unavailable() {
    let site = Site::new().await;
    let operator = site.install().await;
    site.kubelet.set("web", Rollout::Down);
    let brief = site.awaiting("no pod is ready").await;
    assert_eq!(
        ["Available", "Progressing", "Degraded"].map(|r#type| is(&brief, r#type)),
        [true, false, false]
    );
    operator.terminate().await;

    age(&site, SignedDuration::from_mins(2)).await;
    let _operator = site.start("1.0");
    let down = site.failing("WebFailed").await;
    assert_eq!(
        reads(&down, "Available"),
        "False/: Cluster not available for 1.0"
    );
    site.kubelet.release("web");
    assert_eq!(
        condition(&site.settled("1.0").await, "Available")["status"],
        "True"
    );
}

#[tokio::test]
async fn a_job_is_awaited_and_is_not_run_again_once_its_ttl_has_removed_it() {
    let site = Site::new().await;
    let job = "{apiVersion: batch/v1, kind: Job, metadata: {name: migrate}, spec: {ttlSecondsAfterFinished: 1,
        template: {spec: {restartPolicy: Never, containers: [{name: main, image: migrate}]}}}}";
    site.write(
        "web.yaml.gotmpl",
        &format!("{job}\n---\n{}", workload("StatefulSet", "store")),
    );
    site.kubelet.hold("migrate");
    site.kubelet.hold("store");
    let operator = site.start("1.0");
    site.awaiting("Job.batch migrate: it has not completed; StatefulSet.apps store")
        .await;
    site.kubelet.release("migrate");
    site.kubelet.release("store");
    site.settled("1.0").await;

    let path = site.cluster.path("Job", &site.id("migrate")).await;
    site.cluster
        .request(
            "DELETE",
            &path,
            Some(&json!({"propagationPolicy": "Background"})),
        )
        .await
        .unwrap();
    site.round_trip().await;
    operator.terminate().await;
    let _operator = site.start("1.0");
    site.round_trip().await;
    site.round_trip().await;
    assert_eq!(
        site.cluster.get("Job", &site.id("migrate")).await,
        Value::Null
    );
}

#[tokio::test]
async fn a_deleted_operand_that_cannot_be_recreated_is_down() {
    let mut site = Site::new().await;
    let proxy = site.proxy().await;
    let _operator = site.install().await;
    proxy.set_rule(|call| {
        if call.is_write() && call.resource == "deployments" {
            Action::status(403)
        } else {
            Action::pass()
        }
    });
    site.cluster.delete("Deployment", &site.id("web")).await;
    let failed = site.failing("WebFailed").await;
    assert!(
        failed["status"]["extension"][STATE]["down"]["Deployment.apps web"].is_string(),
        "{failed}"
    );
}

#[tokio::test]
async fn a_webhook_is_registered_only_when_its_pods_are_ready() {
    let site = Site::new().await;
    let hook = format!(
        "{{apiVersion: admissionregistration.k8s.io/v1, kind: ValidatingWebhookConfiguration, metadata: {{name: {}}}}}",
        site.name
    );
    site.write(
        "web.yaml.gotmpl",
        &format!("{hook}\n---\n{}", workload("Deployment", "web")),
    );
    site.kubelet.hold("web");
    let _operator = site.start("1.0");
    site.awaiting("0 of 2 pods").await;
    assert_eq!(
        site.cluster
            .get("ValidatingWebhookConfiguration", &site.name)
            .await,
        Value::Null
    );
    site.kubelet.release("web");
    site.settled("1.0").await;
    assert_ne!(
        site.cluster
            .get("ValidatingWebhookConfiguration", &site.name)
            .await,
        Value::Null
    );
}
