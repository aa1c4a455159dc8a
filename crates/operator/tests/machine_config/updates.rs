//! Installs and updates.

use plimsoll_sandbox::{MCO_NAMESPACE, MachineConfigRelease as Release, Process, condition};
use serde_json::{Value, json};

use crate::site::{
    BINARY, Site, USER, assert_smooth, extension, flag, flags, versions, versions_of,
};

#[tokio::test]
async fn a_controller_from_another_commit_installs_and_updates() {
    let (site, pools) = Site::with_nodes().await;
    let [one, two] = ["1", "2"].map(|version| {
        Release::new(version).with_build("machineConfigController", &format!("hotfix of {version}"))
    });
    let (history, check) = (
        site.record_status().await,
        site.check(BINARY, &["machine-config"]).await,
    );
    let operator = site.deploy(&one).await;
    site.at(&one).await;

    pools.stamp_pull_spec(true);
    let _operator = site.replace(operator, &two).await;
    let status = site.at(&two).await;
    assert_eq!(
        history
            .changes(|operator| flag(operator, "Degraded") == "True")
            .await,
        [false]
    );
    assert_eq!(
        history.changes(versions).await,
        [json!({}), versions_of(&one), versions_of(&two)]
    );
    for operand in ["daemon", "controller", "server"] {
        let image =
            &site.workload(operand).await["spec"]["template"]["spec"]["containers"][0]["image"];
        assert_eq!(*image, versions_of(&two)[format!("machineconfig{operand}")]);
    }
    let target = site.target("master").await;
    assert_eq!(
        site.get("MachineConfig", &target).await["spec"]["osImageURL"],
        two.os_image()
    );
    for node in 0..3 {
        let annotations =
            &site.get("Node", &format!("master-{node}")).await["metadata"]["annotations"];
        assert_eq!(
            annotations["machineconfiguration.openshift.io/currentConfig"],
            target
        );
    }
    assert_eq!(
        extension(&status, "master"),
        format!("all 3 nodes are at latest configuration {target}")
    );
    assert_eq!(extension(&status, "lastSyncError"), "");
    assert_eq!(condition(&status, "Upgradeable")["reason"], "AsExpected");
    the_status_leads_to_its_objects(&site, &status).await;
    check.passes().await;

    // Events that change nothing cost no request.
    site.wait_for_workers(2).await;
    drop(pools);
    let audit = site.audit(USER).await;
    for round in 0..30 {
        site.patch(
            "MachineConfigPool",
            "worker",
            json!({"metadata": {"annotations": {"round": round.to_string()}}}),
        )
        .await;
        site.patch(
            "Infrastructure",
            "cluster",
            json!({"metadata": {"labels": {"round": round.to_string()}}}),
        )
        .await;
    }
    site.assert_idle_since(audit).await;
    site.assert_permissions_suffice().await;
}

#[tokio::test]
async fn the_operator_updates_itself() {
    let (site, pools, operator) = Site::installed().await;
    let [one, two, three] = ["1", "2", "3"].map(Release::new);
    site.install_openshift_crds(&["clusterversions"]).await;
    let history = site.record_status().await;

    // As in a real update, the next release's inputs arrive while the old operator still runs.
    let spec = json!({"clusterID": "3b6b1c2e-0000-4000-8000-000000000000"});
    let desired = json!({"version": "2", "image": "registry.example.com/release:2"});
    let status = json!({"desired": desired, "availableUpdates": [], "observedGeneration": 1, "versionHash": ""});
    let kind = json!({"apiVersion": "config.openshift.io/v1", "kind": "ClusterVersion", "metadata": {"name": "version"}, "spec": spec, "status": status});
    site.apply(&kind).await;
    let named = |config: &Value| config["spec"]["releaseImage"] == desired["image"];
    site.wait_for(
        "ControllerConfig",
        "machine-config-controller",
        "the release's image",
        named,
    )
    .await;
    site.stage(&two).await;
    site.reports(
        "lastSyncError",
        "release 2 is about to replace this operator",
    )
    .await;
    assert_eq!(history.changes(flags).await, ["True False False"]);

    pools.allow("master", 1);
    let operator = site.replace(operator, &two).await;
    site.reports("master", "1 (ready 1) out of 3 nodes are updating")
        .await;
    let operator = site.replace(operator, &three).await;
    let status = site
        .reports("lastSyncError", &format!("expected: {}", three.os_image()))
        .await;
    assert_eq!(
        (flags(&status).as_str(), versions(&status)),
        ("True True False", versions_of(&one))
    );
    pools.release("master");
    site.at(&three).await;

    assert_smooth(&history, &[&one, &three]).await;
    assert!(operator.terminate().await.success());
    site.assert_permissions_suffice().await;
}

#[tokio::test]
async fn degraded_clears_as_soon_as_the_os_config_map_catches_up() {
    let (site, pools, operator) = Site::installed().await;
    let [one, two] = ["1", "2"].map(Release::new);
    operator.terminate().await;
    pools.hold("master");
    two.write_images(&site.images_json());
    let _operator = Process::spawn(&site.command(&two));
    let status = site
        .fails(
            "RenderConfigFailed",
            r#"Unable to apply 2: refusing to read osImageURL version "1", operator version "2""#,
        )
        .await;
    assert_eq!(flags(&status), "True True True");
    assert!(extension(&status, "master").starts_with("all 3 nodes"));

    // Held, so that no later task's success can be what clears it.
    site.kubelet.hold("machine-config-daemon");
    let history = site.record_status().await;
    two.apply_os_config_map(&site).await;
    site.wait_for_condition("ClusterOperator", "machine-config", "Degraded", "False")
        .await;
    site.kubelet.release("machine-config-daemon");
    site.reports("master", "0 (ready 0) out of 3 nodes are updating")
        .await;
    assert_eq!(
        history.changes(flags).await,
        ["True True True", "True True False"]
    );
    assert_eq!(history.changes(versions).await, [versions_of(&one)]);
    pools.release("master");
    site.at(&two).await;

    // An image that is not the release's is put back, and a controller that cannot roll out is a failure.
    site.kubelet.fail("machine-config-controller");
    let (controller, edit) = (
        format!("{MCO_NAMESPACE}/machine-config-controller"),
        "machine-config-controller=example.com/own",
    );
    site.kubectl(&[
        "-n",
        MCO_NAMESPACE,
        "set",
        "image",
        "deployment/machine-config-controller",
        edit,
    ])
    .await;
    let put_back = |workload: &Value| {
        workload["spec"]["template"]["spec"]["containers"][0]["image"]
            == two.images()["machineConfigOperator"]
    };
    site.wait_for("Deployment", &controller, "the image is put back", put_back)
        .await;
    let status = site
        .fails("MachineConfigControllerFailed", "timed out progressing.")
        .await;
    assert_eq!(
        (flag(&status, "Available").as_str(), versions(&status)),
        ("True", versions_of(&two))
    );
    site.kubelet.release("machine-config-controller");
    site.at(&two).await;
}

async fn the_status_leads_to_its_objects(site: &Site, status: &Value) {
    let row = site
        .kubectl(&["get", "clusteroperators", "--no-headers"])
        .await;
    assert_eq!(
        row.split_whitespace().take(5).collect::<Vec<_>>(),
        ["machine-config", "2", "True", "False", "False"]
    );

    let related = status["status"]["relatedObjects"].as_array().unwrap();
    for (resource, name) in [
        ("namespaces", "openshift-machine-config-operator"),
        ("machineconfigpools", "master"),
        ("machineconfigpools", "worker"),
        ("controllerconfigs", "machine-config-controller"),
    ] {
        assert!(
            related
                .iter()
                .any(|object| object["resource"] == resource && object["name"] == name),
            "{resource}/{name}"
        );
    }
}

#[tokio::test]
async fn a_new_digest_at_the_same_version_is_an_update() {
    let (site, pools, operator) = Site::installed().await;
    let (one, history) = (Release::new("1"), site.record_status().await);

    // First the controller's, which the pools follow, and then the server's.
    pools.stamp_pull_spec(true);
    pools.hold("master");
    let rebuilt = one.clone().with_build("machineConfigController", "rebuilt");
    let stamped = |config: &Value| {
        !config["metadata"]["annotations"]["machineconfiguration.openshift.io/generated-by-controller-image"].is_null()
    };
    site.wait_for(
        "MachineConfig",
        &site.target("master").await,
        "a stamp",
        stamped,
    )
    .await;
    let _operator = site.replace(operator, &rebuilt).await;
    let status = site
        .reports("lastSyncError", "controller image mismatch for master")
        .await;
    assert_eq!(
        (flags(&status).as_str(), versions(&status)),
        ("True True False", versions_of(&one))
    );
    pools.release("master");
    site.at(&rebuilt).await;

    site.kubelet.hold("machine-config-server");
    let reread = rebuilt.clone().with_build("machineConfigServer", "rebuilt");
    reread.write_images(&site.images_json());
    let status = site.reports("lastSyncError", "machine-config-server").await;
    assert_eq!(
        (flags(&status).as_str(), versions(&status)),
        ("True True False", versions_of(&rebuilt))
    );
    site.kubelet.release("machine-config-server");
    site.at(&reread).await;

    assert_smooth(&history, &[&one, &rebuilt, &reread]).await;
}
