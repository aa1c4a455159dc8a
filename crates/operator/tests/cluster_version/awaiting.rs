//! What a release waits for when it belongs to no ClusterOperator.

use plimsoll_sandbox::{Process, Registry, Rollout};
use serde_json::{Value, json};

use crate::{
    release::{Release, annotated, cluster_operator, config_map, crd, deployment, object, with},
    site::{Site, describe, history, stop},
};

/// `subject` at run level 10, between a ConfigMap of its own component and one of another; and `last` at 20.
fn around(version: &str, subject: Value) -> Release {
    Release::new(version)
        .with("10_app_1-subject", subject)
        .with("10_app_2-config", config_map("own", version))
        .with("10_other_config", config_map("other", version))
        .with("20_last_config", config_map("last", version))
}

fn web(version: &str) -> Value {
    deployment("web", json!([{"name": "VERSION", "value": version}]))
}

fn job(name: &str) -> Value {
    let pod = json!({"restartPolicy": "Never", "containers": [{"name": "main", "image": "example.com/job:1"}]});
    let spec = json!({"ttlSecondsAfterFinished": 0, "template": {"spec": pod}});
    with(
        object("batch/v1", "Job", &format!("shop/{name}")),
        "spec",
        spec,
    )
}

/// Installs 1.0.0, which holds `subject`, and stops its operator.
async fn installed(site: &Site, subject: Value) {
    let release = around("1.0.0", subject);
    let operator = site.start(&release);
    site.completes("1.0.0").await;
    stop(operator).await;
}

/// The rest of run level 10 is at 1.1.0, and the next level is not.
async fn only_the_next_level_waits(site: &Site) {
    site.gets_value("own", "1.1.0").await;
    site.gets_value("other", "1.1.0").await;
    // A repair shows that the operator has done all that it is going to do.
    let edit = json!({"data": {"value": "edited"}});
    site.patch("ConfigMap", "shop/other", edit).await;
    site.gets_value("other", "1.1.0").await;
    assert_eq!(site.value("last").await, "1.0.0");
    assert_eq!(
        history(&site.version().await),
        "1.1.0 Partial, 1.0.0 Completed"
    );
}

#[tokio::test]
async fn a_workload_holds_the_end_of_an_install_and_the_next_level_of_an_update() {
    let site = Site::new().await;
    let kubelet = site.kubelet("");
    kubelet.hold("web");
    let release = around("1.0.0", web("1.0.0"));
    let operator = site.start(&release);
    let waiting = "4 of 5 done (80% complete), waiting on deployment \"shop/web\"\n\
        * deployment \"shop/web\": 0 of 1 pods are available";
    let version = site.reports("Progressing", waiting).await;
    assert_eq!(
        (&*history(&version), &*describe(&version, "Failing")),
        ("1.0.0 Partial", "False : ")
    );
    kubelet.release("web");
    site.completes("1.0.0").await;
    stop(operator).await;

    kubelet.hold("web");
    let release = around("1.1.0", web("1.1.0"));
    let _operator = site.start(&release);
    site.reports("Progressing", "waiting on deployment \"shop/web\"")
        .await;
    only_the_next_level_waits(&site).await;
    kubelet.fail("web");
    site.reports(
        "Failing",
        "True WorkloadNotProgressing: deployment shop/web",
    )
    .await;
    kubelet.release("web");
    site.completes("1.1.0").await;
}

#[tokio::test]
async fn a_workload_is_not_awaited_if_it_has_a_cluster_operator_or_opts_out() {
    let site = Site::new().await;
    let (kubelet, operators) = (site.kubelet(""), site.operators());
    kubelet.set_default(Rollout::Hold);
    operators.report_all("1.0.0");
    let named = |name| deployment(name, json!([]));
    let mut own = named("cluster-version-operator");
    own["metadata"]["namespace"] = crate::site::NAMESPACE.into();
    let release = Release::new("1.0.0")
        .with("10_app_1-vouched", named("vouched"))
        .with("10_app_2-own", own)
        .with("10_app_3-operator", cluster_operator("app", "1.0.0"))
        .with("10_other_neighbour", named("neighbour"))
        .with("20_app_later", named("later"))
        .with(
            "30_free_web",
            annotated(named("free"), "plimsoll.dev/wait", "false"),
        );
    let _operator = site.start(&release);
    let awaited = "4 of 7 done (57% complete), waiting on deployment \"openshift-cluster-version/cluster-version-operator\", \
        deployment \"shop/later\", deployment \"shop/neighbour\"\n";
    site.reports("Progressing", awaited).await;
    for name in ["cluster-version-operator", "later", "neighbour"] {
        kubelet.release(name);
    }
    site.completes("1.0.0").await;
}

#[tokio::test]
async fn a_job_runs_once_and_gets_its_ttl_when_its_end_is_on_record() {
    let site = Site::new().await;
    let kubelet = site.kubelet("");
    installed(&site, config_map("subject", "")).await;
    kubelet.hold("migrate");
    let release = around("1.1.0", job("migrate"));
    let operator = site.start(&release);
    site.reports("Progressing", "job \"shop/migrate\": it has not completed")
        .await;
    only_the_next_level_waits(&site).await;
    let ttl = |job: &Value| job["spec"]["ttlSecondsAfterFinished"].clone();
    assert_eq!(ttl(&site.get("Job", "shop/migrate").await), Value::Null);

    kubelet.fail("migrate");
    site.reports(
        "Failing",
        "True UpdatePayloadFailed: Could not update job \"shop/migrate\"",
    )
    .await;
    let failed = site.get("Job", "shop/migrate").await;
    assert_eq!(ttl(&failed), Value::Null);
    kubelet.release("migrate");
    site.kubectl(&["delete", "job", "-n", "shop", "migrate"])
        .await;
    site.completes("1.1.0").await;
    site.wait_for("Job", "shop/migrate", "its TTL", |job| ttl(job) == 0)
        .await;

    site.kubectl(&["delete", "job", "-n", "shop", "migrate"])
        .await;
    stop(operator).await;
    let _operator = site.start(&release);
    site.patch(
        "ConfigMap",
        "shop/last",
        json!({"data": {"value": "edited"}}),
    )
    .await;
    site.gets_value("last", "1.1.0").await;
    assert_eq!(site.get("Job", "shop/migrate").await, Value::Null);
}

#[tokio::test]
async fn a_custom_resource_is_awaited_as_its_annotations_say() {
    let site = Site::new().await;
    site.apply(&crd("example.com", "v1", "Oven", "Namespaced"))
        .await;
    let oven = object("example.com/v1", "Oven", "shop/big");
    installed(&site, oven.clone()).await;
    let oven = annotated(oven, "plimsoll.dev/ready", "status.phase == 'Hot'");
    let oven = annotated(oven, "plimsoll.dev/failed", "status.phase == 'Broken'");
    let release = around("1.1.0", oven);
    let _operator = site.start(&release);
    site.reports(
        "Progressing",
        "oven \"shop/big\": `status.phase == 'Hot'` is not true",
    )
    .await;
    only_the_next_level_waits(&site).await;

    let phase = |phase| site.patch("Oven", "shop/big", json!({"status": {"phase": phase}}));
    phase("Broken").await;
    let failure = "True UpdatePayloadFailed: oven \"shop/big\" has failed: `status.phase == 'Broken'` is true";
    site.reports("Failing", failure).await;
    phase("Hot").await;
    site.completes("1.1.0").await;
    phase("Broken").await;
    site.reports("Failing", failure).await;
}

#[tokio::test]
async fn a_release_with_a_bad_expression_is_refused_before_any_of_it_is_applied() {
    let (site, registry) = tokio::join!(Site::new(), Registry::start());
    let bad = annotated(
        config_map("subject", ""),
        "plimsoll.dev/ready",
        "status.phase == Hot",
    );
    let bad = around("1.1.0", bad);
    let cause =
        "0000_10_app_1-subject.json:1: in the annotation plimsoll.dev/ready, the expression";
    let refused = Process::spawn(site.command(bad.path(), &bad.image).arg("--listen="));
    assert_eq!(refused.wait().await.code(), Some(2));
    assert!(refused.logs().contains(cause), "{}", refused.logs());

    let release = around("1.0.0", config_map("subject", ""));
    let _operator = site.start(&release);
    site.completes("1.0.0").await;
    let image = registry.push_release("release:1.1.0", bad.path()).await;
    site.request_update(&image, true).await;
    let version = site.reports("ReleaseAccepted", cause).await;
    assert_eq!(history(&version), "1.0.0 Completed");
}

#[tokio::test]
async fn an_object_that_is_being_deleted_holds_an_update_whose_stored_wait_starts_tomorrow() {
    let site = Site::new().await;
    installed(&site, config_map("subject", "")).await;
    let held = |finalizers: &[&str]| json!({"metadata": {"finalizers": finalizers}});
    site.patch("ConfigMap", "shop/subject", held(&["example.com/hold"]))
        .await;
    site.delete("ConfigMap", "shop/subject").await;
    let release = around("1.1.0", config_map("subject", ""));
    site.backdate(&release.image, "ConfigMap shop/subject", -86_400)
        .await;
    let _operator = site.start(&release);
    let cause = "it is being deleted, and the finalizer example.com/hold holds it";
    site.reports("Progressing", cause).await;

    let waits = |version: &Value| {
        let text = version["metadata"]["annotations"]["plimsoll.dev/waits"].as_str();
        text.unwrap_or("null").parse::<Value>().unwrap()["waits"]["ConfigMap shop/subject"].take()
    };
    let recorded = |now: &Value| waits(now)["waitingFor"].is_string();
    let version = site
        .wait_for("ClusterVersion", "version", "the wait", recorded)
        .await;
    let since: jiff::Timestamp = waits(&version)["since"].as_str().unwrap().parse().unwrap();
    assert!(since <= jiff::Timestamp::now(), "{since}");
    assert_eq!(site.value("last").await, "1.0.0");
    site.patch("ConfigMap", "shop/subject", held(&[])).await;
    site.completes("1.1.0").await;
}

#[tokio::test]
async fn a_repair_that_does_not_hold_is_failing_and_names_the_other_writer() {
    let site = Site::new().await;
    let release = around("1.0.0", config_map("subject", "ours"));
    let _operator = site.start(&release);
    site.completes("1.0.0").await;
    for _ in 0..11 {
        let patch = r#"--patch={"data": {"value": "theirs"}}"#;
        site.kubectl(&[
            "patch",
            "-n=shop",
            "cm/subject",
            "--field-manager=rival",
            patch,
        ])
        .await;
        site.gets_value("subject", "ours").await;
    }
    let failing = describe(&site.reports("Failing", "True").await, "Failing");
    assert!(
        failing.starts_with(
            "True UpdatePayloadResourceConflict: Could not update configmap \"shop/subject\""
        ),
        "{failing}"
    );
    assert!(failing.ends_with("rival keeps changing it"), "{failing}");
}
