//! Annotations, overrides, capabilities, settings and health, through the operator.

use plimsoll_sandbox::{Action, Process, Recorder};
use serde_json::{Value, json};

use crate::{
    release::{
        Release, annotated, config_map, crd, create_only, deleted, deployment, object, with,
    },
    site::{Site, USER, describe, history, stop},
};

fn release() -> Release {
    let needs = |name, capability| {
        annotated(
            config_map(name, "1"),
            "capability.openshift.io/name",
            capability,
        )
    };
    let pod = json!({"restartPolicy": "Never", "containers": [{"name": "run", "image": "example.com/run:1"}]});
    let job = json!({"ttlSecondsAfterFinished": 60, "template": {"spec": pod}});
    Release::new("1.0.0")
        .with("10_a_1-seed", create_only(config_map("seed", "1")))
        .with("10_a_2-plain", config_map("plain", "1"))
        .with("10_a_3-disputed", config_map("disputed", "1"))
        .with("10_b_delete", deleted(config_map("disputed", "")))
        .with("10_c_console", needs("console", "Console"))
        .with("10_c_ingress", needs("ingress", "Ingress"))
        .with(
            "10_d_web",
            annotated(
                deployment("web", json!([])),
                "config.openshift.io/inject-proxy",
                "web",
            ),
        )
        .with(
            "20_e_job",
            with(object("batch/v1", "Job", "shop/migrate"), "spec", job),
        )
        .with(
            "30_f_elsewhere",
            object("v1", "ConfigMap", "elsewhere/guest"),
        )
        .with(
            "30_g_widget",
            object("example.com/v1", "Widget", "shop/one"),
        )
}

fn start(site: &Site, release: &Release) -> Process {
    let flags = ["--listen=", "--always-enable-capabilities=Ingress"];
    Process::spawn(site.command(release.path(), &release.image).args(flags))
}

async fn without_capabilities() -> Site {
    let site = Site::new().await;
    site.edit_spec(json!({"capabilities": {"baselineCapabilitySet": "None"}}))
        .await;
    site
}

/// Creates the kind and the namespace that the release needs and does not bring.
async fn add_dependencies(site: &Site) {
    site.install_crd(&crd("example.com", "v1", "Widget", "Namespaced"))
        .await;
    site.apply(&object("v1", "Namespace", "elsewhere")).await;
}

#[tokio::test]
async fn a_missing_namespace_or_kind_is_waited_for_and_fails_after_two_minutes() {
    let (site, release) = (without_capabilities().await, release());
    let _kubelet = site.kubelet("shop");
    let operator = start(&site, &release);
    let waiting =
        r#"8 of 11 done (72% complete), waiting on configmap "elsewhere/guest", widget "shop/one""#;
    assert_eq!(
        describe(&site.reports("Progressing", waiting).await, "Failing"),
        "False : "
    );
    let warning = operator
        .wait_for_log("ConfigMap shop/disputed is applied by")
        .await;
    assert!(
        warning.contains("0000_10_a_3-disputed") && warning.contains("0000_10_b_delete"),
        "{warning}"
    );
    stop(operator).await;
    site.backdate(&release.image, "Widget.example.com shop/one", 118)
        .await;
    let _operator = start(&site, &release);
    site.reports("Failing", r#"True UpdatePayloadResourceTypeMissing: Could not update widget "shop/one" (11 of 11): the server does not recognize this resource"#).await;
    add_dependencies(&site).await;
    let version = site.completes("1.0.0").await;
    assert_eq!(describe(&version, "Failing"), "False : ");
}

#[tokio::test]
async fn each_manifest_is_treated_as_its_annotations_and_the_spec_say() {
    let (site, release) = (without_capabilities().await, release());
    let _kubelet = site.kubelet("shop");
    add_dependencies(&site).await;
    let operator = start(&site, &release);
    let version = site.completes("1.0.0").await;

    let disputed = site.record("ConfigMap", "shop/disputed").await;

    create_only_and_drift(&site, &version).await;
    capabilities(&site).await;
    overrides(&site, &operator).await;
    proxy(&site).await;
    refused_write(&site).await;
    is_never_touched(&disputed).await;

    // A ClusterVersion that is created again is installed again, and owns what the old one did.
    site.delete("ClusterVersion", "version").await;
    site.create_cluster_version().await;
    let uid = site.completes("1.0.0").await["metadata"]["uid"].take();
    assert_eq!(
        site.get("ConfigMap", "shop/plain").await["metadata"]["ownerReferences"][0]["uid"],
        uid
    );
}

#[tokio::test]
async fn a_restart_keeps_a_failure_and_runs_no_finished_job_again() {
    let (site, release) = (without_capabilities().await, release());
    let kubelet = site.kubelet("shop");
    add_dependencies(&site).await;
    let operator = start(&site, &release);
    site.completes("1.0.0").await;

    // A finished Job that its TTL removed is not run again, even by a new process.
    let is_noted = |v: &Value| {
        v["metadata"]["annotations"]
            .to_string()
            .contains("Job.batch shop/migrate")
    };
    site.wait_for("ClusterVersion", "version", "the finished Job", is_noted)
        .await;
    site.delete("Job", "shop/migrate").await;

    // A failure outlasts a restart without a flicker, and holds no repair up.
    kubelet.fail("web");
    let restart =
        json!({"spec": {"template": {"metadata": {"annotations": {"restarted": "now"}}}}});
    site.patch("Deployment", "shop/web", restart).await;
    let stuck = "True WorkloadNotProgressing: deployment shop/web is Progressing=False: ProgressDeadlineExceeded";
    site.reports("Failing", stuck).await;
    let revisions = site.record("ClusterVersion", "version").await;
    stop(operator).await;
    site.delete("ConfigMap", "elsewhere/guest").await;
    let _operator = start(&site, &release);
    site.wait_for("ConfigMap", "elsewhere/guest", "the repair", |map| {
        !map.is_null()
    })
    .await;
    assert_eq!(
        revisions
            .changes(|version| version["status"].clone())
            .await
            .len(),
        1
    );
    assert_eq!(site.get("Job", "shop/migrate").await, Value::Null);
    kubelet.release("web");
    assert_eq!(history(&site.completes("1.0.0").await), "1.0.0 Completed");
}

async fn edit(site: &Site, name: &str) {
    site.patch(
        "ConfigMap",
        &format!("shop/{name}"),
        json!({"data": {"value": "edited"}}),
    )
    .await;
}

async fn create_only_and_drift(site: &Site, version: &Value) {
    let owner =
        async |name| site.get("ConfigMap", name).await["metadata"]["ownerReferences"][0].take();
    let (plain, seed) = (owner("shop/plain").await, owner("shop/seed").await);
    assert_eq!(
        [&plain["uid"], &seed["uid"]],
        [&version["metadata"]["uid"]; 2]
    );
    assert!(plain["controller"] == true && seed["controller"] != true);

    let mut audit = site.audit(USER).await;
    edit(site, "seed").await;
    edit(site, "plain").await;
    site.gets_value("plain", "1").await;
    assert_eq!(site.value("seed").await, "edited");
    let requests = audit
        .take()
        .await
        .into_iter()
        .filter(|r| r.is_write() && r.is_work());
    let objects = requests
        .filter(|r| r.resource != "clusterversions")
        .map(|r| r.name);
    assert_eq!(Vec::from_iter(objects), ["plain"]);
    site.delete("ConfigMap", "shop/seed").await;
    site.gets_value("seed", "1").await;
}

async fn capabilities(site: &Site) {
    const IMPLICIT: &str = "ImplicitlyEnabledCapabilities";
    site.reports(IMPLICIT, "True CapabilitiesImplicitlyEnabled: The following capabilities could not be disabled: Ingress").await;
    assert_eq!(
        [site.value("console").await, site.value("ingress").await],
        [Value::Null, "1".into()]
    );
    site.edit_spec(
        json!({"capabilities": {"additionalEnabledCapabilities": ["Console", "Ingress"]}}),
    )
    .await;
    site.gets_value("console", "1").await;
    site.reports(
        IMPLICIT,
        "False AsExpected: Capabilities match configured spec",
    )
    .await;
    site.edit_spec(json!({"capabilities": {"additionalEnabledCapabilities": null}}))
        .await;
    let version = site
        .reports(IMPLICIT, "could not be disabled: Console, Ingress")
        .await;
    assert_eq!(
        version["status"]["capabilities"]["enabledCapabilities"],
        json!(["Console", "Ingress"])
    );
    site.completes("1.0.0").await;
}

async fn overrides(site: &Site, operator: &Process) {
    let unmanaged = |name| json!({"group": "", "kind": "ConfigMap", "namespace": "shop", "name": name, "unmanaged": true});
    site.edit_spec(json!({"overrides": [unmanaged("plain"), unmanaged("plian")]}))
        .await;
    operator
        .wait_for_log("the override for ConfigMap shop/plian matches no manifest")
        .await;
    site.reports("Upgradeable", "False ClusterVersionOverridesSet")
        .await;
    edit(site, "plain").await;
    edit(site, "console").await;
    site.gets_value("console", "1").await;
    assert_eq!(site.value("plain").await, "edited");
    site.edit_spec(json!({"overrides": null})).await;
    site.gets_value("plain", "1").await;
    site.reports("Upgradeable", "absent").await;
}

/// A refusal is a failure at once, in the server's words, and is retried.
async fn refused_write(site: &Site) {
    let make_immutable = json!({"immutable": true, "data": {"value": "edited"}});
    site.patch("ConfigMap", "shop/plain", make_immutable).await;
    let version = site.reports("Failing", r#"True UpdatePayloadResourceInvalid: Could not update configmap "shop/plain" (3 of 11)"#).await;
    assert!(describe(&version, "Failing").contains("immutable"));
    assert!(
        describe(&version, "Progressing")
            .ends_with("Error while reconciling 1.0.0: some cluster configuration is invalid")
    );
    site.delete("ConfigMap", "shop/plain").await;
    site.gets_value("plain", "1").await;
    site.reports("Failing", "False").await;
}

/// The Proxy's CRD arrives late, as it does in an install.
async fn proxy(site: &Site) {
    site.install_openshift_crds(&["proxies"]).await;
    let proxy = with(
        object("config.openshift.io/v1", "Proxy", "cluster"),
        "spec",
        json!({}),
    );
    site.apply(&with(proxy, "status", json!({"noProxy": ".svc"})))
        .await;
    let has_proxy = |web: &Value| {
        web["spec"]["template"]["spec"]
            .to_string()
            .contains("NO_PROXY")
    };
    site.wait_for("Deployment", "shop/web", "the proxy", has_proxy)
        .await;
    site.delete("Proxy", "cluster").await;
    site.wait_for("Deployment", "shop/web", "no proxy", |web| !has_proxy(web))
        .await;
}

/// Several passes have run by run level, which is when deletions happen.
async fn is_never_touched(disputed: &Recorder) {
    let revisions = disputed.revisions().await;
    assert_eq!(
        Vec::from_iter(revisions.iter().map(|map| &map["data"]["value"])),
        ["1"]
    );
}

#[tokio::test]
async fn many_groups_that_hang_on_one_api_block_no_other() {
    let site = Site::new().await;
    let hanging = |release: Release, index| {
        let widget = object("example.com/v1", "Widget", &format!("shop/w{index}"));
        release.with(&format!("10_hanging-{index}_widget"), widget)
    };
    let release = (0..20)
        .fold(Release::new("1.0.0"), hanging)
        .with("20_last_config", config_map("last", "1"));
    let proxy = site.proxy(&site.kubeconfig()).await;
    proxy.set_rule(|call| match call.uri.starts_with("/apis/example.com") {
        true => Action::hang(),
        false => Action::pass(),
    });
    let mut command = site.command(release.path(), &release.image);
    command
        .args(["--listen=", "--request-timeout=1h"])
        .env("KUBECONFIG", proxy.kubeconfig());
    let _operator = Process::spawn(&command);
    site.gets_value("last", "1").await;
}
