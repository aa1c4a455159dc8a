//! What becomes of the objects that leave a release, and of those that are suspended.

use std::{fs, process::Command};

use plimsoll_sandbox::Process;
use serde_json::{Value, json};

use crate::{
    release::{Release, annotated, cluster_operator, config_map, crd, deployment, object, with},
    site::{NAMESPACE, Site, USER, describe, stop},
};

const PLIMSOLL: &str = env!("CARGO_BIN_EXE_plimsoll");

fn pruning(version: &str) -> Release {
    let release = Release::new(version);
    let metadata = json!({"kind": "cincinnati-metadata-v0", "version": version, "metadata": {"plimsoll.dev/prune": "true"}});
    release.write("release-manifests/release-metadata", &metadata.to_string());
    release
}

/// Runs a release until it is completed, and gives what Failing says then.
async fn roll_out(site: &Site, release: &Release) -> String {
    let operator = site.start(release);
    let version = release.image.rsplit(':').next().unwrap();
    let completed = site.completes(version).await;
    stop(operator).await;
    describe(&completed, "Failing")
}

/// The exit code and the output of `plimsoll`.
async fn ask(site: &Site, args: &str) -> (i32, String) {
    let output = site.run(Command::new(PLIMSOLL).args(args.split(' '))).await;
    let text = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
    (output.status.code().unwrap(), text)
}

#[tokio::test]
async fn only_what_has_left_is_pruned_and_never_the_operator_itself() {
    let site = Site::new().await;
    let _kubelet = site.kubelet("");
    let mut own = deployment("cluster-version-operator", json!([]));
    own["metadata"]["namespace"] = NAMESPACE.into();
    let first = Release::new("1.0.0")
        .with("10_a_1", config_map("left", "1"))
        .with("10_a_2", config_map("overridden", "1"))
        .with("10_a_3", config_map("preview", "1"))
        .with("10_a_4", own)
        .with("10_a_5", crd("example.com", "v1", "Oven", "Cluster"));
    roll_out(&site, &first).await;
    let entry = json!({"kind": "ConfigMap", "group": "", "namespace": "shop", "name": "overridden", "unmanaged": true});
    site.edit_spec(json!({"overrides": [entry]})).await;

    let set = "release.openshift.io/feature-set";
    let rest = |release: Release| {
        let preview = annotated(config_map("preview", "2"), set, "TechPreviewNoUpgrade");
        (release.with("10_a_2", config_map("overridden", "2"))).with("10_a_3", preview)
    };
    assert_eq!(
        roll_out(&site, &rest(Release::new("1.0.1"))).await,
        "False : "
    );
    assert_eq!(site.value("left").await, "1");
    assert_eq!(
        roll_out(&site, &rest(pruning("1.0.2"))).await,
        "False : * Deployment.apps openshift-cluster-version/cluster-version-operator is left behind: the operator itself runs on it\n\
         * CustomResourceDefinition.apiextensions.k8s.io ovens.example.com is left behind: it may hold data"
    );
    assert_eq!(site.value("left").await, Value::Null);
    assert_eq!(
        [site.value("overridden").await, site.value("preview").await],
        ["1", "1"]
    );
}

#[tokio::test]
async fn a_dropped_component_is_left_behind_or_with_pruning_uninstalled() {
    let site = Site::new().await;
    let _kubelet = site.kubelet("");
    let folder = tempfile::tempdir().unwrap();
    let config = json!({"name": "shop", "tasks": [{"name": "All", "manifests": ["all.json"]}]});
    let manifests = [
        config_map("operand", "1"),
        crd("example.com", "v1", "Oven", "Cluster"),
    ];
    fs::write(folder.path().join("component.yaml"), config.to_string()).unwrap();
    fs::write(
        folder.path().join("all.json"),
        manifests.map(|m| m.to_string()).concat(),
    )
    .unwrap();
    let mut command = Command::new(PLIMSOLL);
    command.args(["component", "start", "--release-version=1.0.0"]);
    let component = Process::spawn(
        command
            .arg(folder.path())
            .env("KUBECONFIG", site.kubeconfig()),
    );
    let first = Release::new("1.0.0")
        .with("10_shop_1", deployment("shop-operator", json!([])))
        .with("10_shop_2", cluster_operator("shop", "1.0.0"));
    roll_out(&site, &first).await;
    let (code, text) = ask(&site, "component uninstall shop --yes").await;
    assert!(
        code == 1 && text.contains("drop it from that release first"),
        "{text}"
    );

    let without = Release::new("1.1.0");
    let operator = site.start(&without);
    let (code, text) = ask(&site, "wait --version 1.1.0 --timeout 1m").await;
    assert_eq!(code, 0, "{text}");
    let (_, text) = ask(&site, "status").await;
    assert!(text.contains("operator shop is left behind"), "{text}");
    assert_eq!(ask(&site, "component uninstall shop --dry-run").await.0, 0);
    assert_eq!(
        (site.value("operand").await, component.status()),
        (json!("1"), None)
    );
    stop(operator).await;

    let next = pruning("1.2.0");
    let (_, text) = ask(&site, &format!("plan {}", next.path().display())).await;
    let uninstalled =
        "would be uninstalled\n\nNo longer applied by shop, and pruned\n  ConfigMap shop/operand\n";
    assert!(text.contains(uninstalled), "{text}");
    let crd = "ovens.example.com is left behind";
    assert!(roll_out(&site, &next).await.contains(crd));
    assert_eq!(component.wait().await.code(), Some(1));
    for (kind, name) in [
        ("ConfigMap", "shop/operand"),
        ("Deployment", "shop/shop-operator"),
        ("ClusterOperator", "shop"),
    ] {
        assert_eq!(site.get(kind, name).await, Value::Null, "{kind}");
    }
    let later = roll_out(&site, &pruning("1.3.0")).await;
    assert!(
        later.ends_with(&format!("{crd}: it was kept when shop was uninstalled")),
        "{later}"
    );
}

#[tokio::test]
async fn a_suspended_object_is_named_and_holds_an_update_that_changes_it() {
    let site = Site::new().await;
    let release = |version| {
        (Release::new(version).with("10_a_1", config_map("held", version)))
            .with("20_b_1", config_map("last", version))
    };
    let (old, new) = (release("1.0.0"), release("1.1.0"));
    let operator = site.start(&old);
    site.completes("1.0.0").await;
    let suspend =
        |value: Value| json!({"metadata": {"annotations": {"plimsoll.dev/suspend": value}}});
    (site.patch("ConfigMap", "shop/held", suspend("true".into()))).await;
    site.reports(
        "Failing",
        "False : * configmap \"shop/held\": it is suspended",
    )
    .await;
    stop(operator).await;

    let _operator = site.start(&new);
    site.reports(
        "Progressing",
        "\"shop/held\": it is suspended, and must change",
    )
    .await;
    assert_eq!(
        [site.value("held").await, site.value("last").await],
        ["1.0.0", "1.0.0"]
    );
    (site.patch("ConfigMap", "shop/held", suspend(Value::Null))).await;
    assert_eq!(
        describe(&site.completes("1.1.0").await, "Failing"),
        "False : "
    );
}

#[tokio::test]
async fn a_restart_applies_nothing_and_reads_no_crd_by_itself() {
    let site = Site::new().await;
    let release = (0..20).fold(Release::new("1.0.0"), |release, n| {
        release.with(
            &format!("10_a_{n}"),
            crd("example.com", "v1", &format!("Kind{n}"), "Cluster"),
        )
    });
    let release = release.with("20_b_1", config_map("last", "1"));
    roll_out(&site, &release).await;
    let edit = json!({"data": {"value": "edited"}});
    site.patch("ConfigMap", "shop/last", edit).await;

    let mut audit = site.audit(USER).await;
    let operator = site.start(&release);
    site.gets_value("last", "1").await;
    stop(operator).await;
    let mut requests = audit.take().await;
    let is_ours = |resource: &str| ["namespaces", "customresourcedefinitions"].contains(&resource);
    requests.retain(|r| is_ours(&r.resource) && !["list", "watch"].contains(&&*r.verb));
    assert!(requests.is_empty(), "{requests:#?}");
}

#[tokio::test]
async fn a_field_that_its_crd_gains_at_a_later_run_level_arrives_before_completed() {
    let site = Site::new().await;
    let release = |version, fields: Value| {
        let mut definition = crd("example.com", "v1", "Oven", "Cluster");
        let spec = json!({"type": "object", "properties": fields});
        definition["spec"]["versions"][0]["schema"]["openAPIV3Schema"] =
            json!({"type": "object", "properties": {"spec": spec}});
        let oven = with(
            object("example.com/v1", "Oven", "big"),
            "spec",
            json!({"heat": 200}),
        );
        (Release::new(version).with("10_a_1", oven)).with("20_b_1", definition)
    };
    roll_out(&site, &release("1.0.0", json!({}))).await;
    assert_eq!(site.get("Oven", "big").await["spec"], json!({}));
    roll_out(
        &site,
        &release("1.1.0", json!({"heat": {"type": "integer"}})),
    )
    .await;
    assert_eq!(site.get("Oven", "big").await["spec"], json!({"heat": 200}));
}
