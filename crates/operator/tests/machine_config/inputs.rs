//! Inputs that are missing, late or malformed.

use std::fs;

use plimsoll_sandbox::{MachineConfigRelease as Release, Process, real_inputs, yaml};
use serde_json::{Value, json};

use crate::site::{BINARY, MACHINE_KINDS, Site, flags};

#[tokio::test]
async fn bad_usage_is_refused_before_any_request() {
    let dir = tempfile::tempdir().unwrap();
    let (images, nowhere) = (
        dir.path().join("images.json"),
        dir.path().join("no-kubeconfig"),
    );
    for (version, content, message) in [
        ("1", None, "images.json: "),
        (
            "1",
            Some("{\n\"machineConfigOperator\": 7}"),
            "images.json:2:",
        ),
        (
            "",
            Some(r#"{"machineConfigOperator": "a"}"#),
            "--payload-version",
        ),
    ] {
        content
            .into_iter()
            .for_each(|content| fs::write(&images, content).unwrap());
        let operator =
            Process::spawn(&Release::new(version).command(BINARY.as_ref(), &nowhere, &images));
        assert_eq!(operator.wait().await.code(), Some(2));
        assert!(operator.logs().contains(message), "{message}");
    }
}

/// Puts in place the inputs of a release 4.22.0 that has every optional image, and gives its
/// `images.json`. They are OpenShift's own where the real data is used.
async fn stage_every_image(site: &Site) -> String {
    let Some(data) = real_inputs() else {
        let keys = "keepalivedImage corednsImage haproxyImage baremetalRuntimeCfgImage oauthProxy dockerRegistryImage";
        let add = |release: Release, key| release.with_build(key, "1");
        let release = keys.split(' ').fold(Release::new("4.22.0"), add);
        site.stage(&release).await;
        return release.images().to_string();
    };
    let shipped = |name| {
        let file = format!("payload/release-manifests/0000_80_machine-config_{name}.yaml");
        yaml(&fs::read_to_string(data.join(file)).unwrap()).remove(0)
    };
    let images = shipped("02_images.configmap");
    let images = images["data"]["images.json"].as_str().unwrap();
    fs::write(site.images_json(), images).unwrap();
    site.apply(&shipped("05_osimageurl")).await;
    images.to_owned()
}

#[tokio::test]
async fn it_waits_for_the_crds_and_names_what_else_is_missing() {
    let site = Site::bare().await;
    site.delete("DNS", "cluster").await;
    site.delete("ConfigMap", "kube-system/root-ca").await;

    let images = stage_every_image(&site).await;
    let mut command = std::process::Command::new(BINARY);
    command
        .args([
            "machine-config",
            "start",
            "--listen=",
            "--controller-version=v9",
            "-v=2",
            "--images-json",
        ])
        .arg(site.images_json());
    let _operator = Process::spawn(
        command
            .env("KUBECONFIG", &site.kubeconfig)
            .env("RELEASE_VERSION", "4.22.0"),
    );
    let status = site
        .reports(
            "lastSyncError",
            "machineconfigpools.machineconfiguration.openshift.io",
        )
        .await;
    assert_eq!(flags(&status), "False True False");

    site.install_openshift_crds(MACHINE_KINDS).await;
    site.fails(
        "RenderConfigFailed",
        ": DNS cluster is missing; ConfigMap kube-system/root-ca is missing",
    )
    .await;
    assert!(site.workload("daemon").await.is_null());

    // An administrator's pool, and no node at all: an empty pool counts as updated.
    let pool = json!({"maxUnavailable": 5, "machineConfigSelector": {"matchLabels": {"machineconfiguration.openshift.io/role": "worker"}}});
    let metadata = json!({"name": "worker"});
    site.create(&json!({"apiVersion": "machineconfiguration.openshift.io/v1", "kind": "MachineConfigPool", "metadata": metadata, "spec": pool})).await;
    let pools = site.pools();
    pools.require_build_version("v9");
    site.install_machine_config_settings().await;
    let status = site
        .status_until("installed", |operator| {
            flags(operator) == "True False False"
        })
        .await;
    assert_eq!(
        status["status"]["versions"].as_array().unwrap().len(),
        4,
        "no operator-image was given"
    );
    let worker = &site.get("MachineConfigPool", "worker").await["spec"];
    assert_eq!(
        (&worker["maxUnavailable"], &worker["nodeSelector"]),
        (&json!(5), &Value::Null)
    );

    let given: Value = images.parse().unwrap();
    let config = site
        .get("ControllerConfig", "machine-config-controller")
        .await;
    let templates = config["spec"]["images"].as_object().unwrap();
    assert_eq!(templates.len(), 9);
    for (key, image) in templates {
        let source = match key.as_str() {
            "infraImageKey" => "infraImage",
            "kubeRbacProxyImage" => "kubeRbacProxy",
            "apiServerWatcherKey" => "machineConfigOperator",
            key => key,
        };
        assert_eq!(*image, given[source], "{key}");
    }

    site.assert_permissions_suffice().await;
}

#[tokio::test]
async fn a_bad_images_file_fails_until_it_is_fixed_even_from_a_windows_shell() {
    let (site, _pools, _operator) = Site::installed().await;
    let images = format!("{:#}", Release::new("1").images());

    let daemon = site.workload("daemon").await;
    Release::new("0").write_images(&site.images_json());
    let status = site
        .fails(
            "RenderConfigFailed",
            r#"refusing to read images.json version "0", operator version "1""#,
        )
        .await;
    assert_eq!(flags(&status), "True False True");
    fs::write(site.images_json(), "{}").unwrap();
    site.fails(
        "RenderConfigFailed",
        "machineConfigController, machineConfigServer",
    )
    .await;
    let windows = format!("\u{feff}{}", images.replace('\n', "\r\n"));
    fs::write(
        site.images_json(),
        windows
            .encode_utf16()
            .flat_map(u16::to_le_bytes)
            .collect::<Vec<_>>(),
    )
    .unwrap();
    site.status_until("fixed", |operator| flags(operator) == "True False False")
        .await;
    assert_eq!(
        site.workload("daemon").await["metadata"]["generation"],
        daemon["metadata"]["generation"]
    );
}
