//! What the operator reads, and the ControllerConfig that it makes of it.

use std::fs;

use k8s_openapi::ByteString;
use plimsoll_sandbox::{
    MCO_NAMESPACE, MachineConfigRelease as Release, Process, data_or_skip, yaml,
};
use serde_json::{Value, json};

use crate::site::{BINARY, Site, flags};

const CONFIG: (&str, &str) = ("ControllerConfig", "machine-config-controller");
const BUILD_VERSION: &str = "machineconfiguration.openshift.io/generated-by-version";

fn bytes(text: &str) -> Value {
    json!(ByteString(text.into()))
}

fn pem(body: &str) -> String {
    format!("-----BEGIN CERTIFICATE-----\n{body}\n-----END CERTIFICATE-----\n")
}

/// Waits until the ControllerConfig's spec has these fields.
async fn spec_has(site: &Site, fields: Value) -> Value {
    let has = |config: &Value| {
        fields
            .as_object()
            .unwrap()
            .iter()
            .all(|(field, value)| config["spec"][field] == *value)
    };
    site.wait_for(CONFIG.0, CONFIG.1, &format!("{fields:#}"), has)
        .await
}

#[tokio::test]
async fn bad_usage_is_refused_before_any_request() {
    let dir = tempfile::tempdir().unwrap();
    let (images, nowhere) = (
        dir.path().join("images.json"),
        dir.path().join("no-kubeconfig"),
    );
    for (version, content, complaint) in [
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
        assert!(operator.logs().contains(complaint), "{complaint}");
    }
}

#[tokio::test]
async fn it_waits_for_the_crds_and_names_what_else_is_missing() {
    let data = data_or_skip!();
    let site = Site::bare(&data).await;
    site.delete("DNS", "cluster").await;
    site.delete("ConfigMap", "kube-system/root-ca").await;

    // The real release's own inputs.
    let shipped = |name| {
        yaml(
            &fs::read_to_string(data.join(format!(
                "payload/release-manifests/0000_80_machine-config_{name}.yaml"
            )))
            .unwrap(),
        )
    };
    let images = shipped("02_images.configmap")[0]["data"]["images.json"]
        .as_str()
        .unwrap()
        .to_owned();
    fs::write(site.images_json(), &images).unwrap();
    site.apply(&shipped("05_osimageurl")[0]).await;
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
        .says(
            "lastSyncError",
            "machineconfigpools.machineconfiguration.openshift.io",
        )
        .await;
    assert_eq!(flags(&status), "False True False");

    site.install_crds_matching(data.join("crds"), |file| file.contains("machine-config"))
        .await;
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
    let config = site.get(CONFIG.0, CONFIG.1).await;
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

    // The file goes bad, and is then saved from a Windows shell.
    let daemon = site.workload("daemon").await;
    fs::write(site.images_json(), images.replace("4.22.0", "4.21.0")).unwrap();
    let status = site
        .fails(
            "RenderConfigFailed",
            r#"refusing to read images.json version "4.21.0", operator version "4.22.0""#,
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
    site.status_until("mended", |operator| flags(operator) == "True False False")
        .await;
    assert_eq!(
        site.workload("daemon").await["metadata"]["generation"],
        daemon["metadata"]["generation"]
    );
    site.assert_kept_to_its_rights().await;
}

#[tokio::test]
async fn the_controller_config_follows_every_source() {
    let data = data_or_skip!();
    let (site, _pools, operator) = Site::installed(&data).await;
    let ca = bytes(&fs::read_to_string(site.dir().join("ca.crt")).unwrap());
    let least = json!({
        "clusterDNSIP": "172.30.0.10", "ipFamilies": "IPv4", "networkType": "OVNKubernetes", "platform": "none",
        "rootCAData": ca, "kubeAPIServerServingCAData": ca, "baseOSContainerImage": Release::new("1").os_image(),
        "pullSecret": {"namespace": "openshift-config", "name": "pull-secret"}, "releaseImage": "", "cloudProviderConfig": "",
        "proxy": null, "network": null, "additionalTrustBundle": null, "cloudProviderCAData": null,
    });
    let config = spec_has(&site, least).await;
    assert_eq!(
        [
            &config["spec"]["infra"]["kind"],
            &config["spec"]["dns"]["spec"]["baseDomain"]
        ],
        ["Infrastructure", "sandbox.example"]
    );
    assert_eq!(config["metadata"]["annotations"].get(BUILD_VERSION), None);
    site.patch(
        CONFIG.0,
        CONFIG.1,
        json!({"metadata": {"annotations": {BUILD_VERSION: "theirs"}}}),
    )
    .await;

    // Renewed credentials are passed on without any show of Progressing.
    let history = site.record_status().await;
    let registry = "image-registry.openshift-image-registry.svc:5000";
    for (namespace, name, key, content) in [
        (
            MCO_NAMESPACE,
            "puller",
            ".dockercfg",
            json!({registry: {"auth": "s3cret"}}),
        ),
        (
            "openshift-config",
            "pull-secret",
            ".dockerconfigjson",
            json!({"auths": {"example.com": {"auth": "hush"}}}),
        ),
    ] {
        let metadata = json!({"namespace": namespace, "name": name});
        site.apply(&json!({"apiVersion": "v1", "kind": "Secret", "metadata": metadata, "stringData": {key: content.to_string()}})).await;
    }
    site.patch(
        "ServiceAccount",
        &format!("{MCO_NAMESPACE}/machine-os-puller"),
        json!({"imagePullSecrets": [{"name": "puller"}]}),
    )
    .await;
    let route = "default-route-openshift-image-registry.apps.sandbox.example";
    let auths = json!({"auths": {route: {"auth": "s3cret"}, "example.com": {"auth": "hush"}, registry: {"auth": "s3cret"}}});
    spec_has(
        &site,
        json!({"internalRegistryPullSecret": bytes(&auths.to_string())}),
    )
    .await;
    assert_eq!(history.changes(flags).await, ["True False False"]);

    site.install_crds_matching(data.join("crds"), |file| file.contains("proxies"))
        .await;
    site.install_crds_matching(data.join("payload/release-manifests"), |file| {
        file.ends_with("_01_images.crd.yaml")
    })
    .await;
    for (name, data) in [
        (
            "openshift-config/user-ca-bundle",
            json!({"ca-bundle.crt": pem("user")}),
        ),
        (
            "openshift-config/proxy-ca",
            json!({"ca-bundle.crt": pem("proxy")}),
        ),
        (
            "openshift-config/registries",
            json!({"b.example": "b", "a.example..5000": "a"}),
        ),
        (
            "openshift-config-managed/image-registry-ca",
            json!({"internal": "i"}),
        ),
        (
            "openshift-config-managed/kube-cloud-config",
            json!({"cloud.conf": "[Global]", "ca-bundle.pem": "cloud"}),
        ),
        (
            &format!("{MCO_NAMESPACE}/machine-config-server-ca"),
            json!({"ca-bundle.crt": "server"}),
        ),
    ] {
        site.apply_config_map(name, data).await;
    }
    site.apply_yaml(
        "
apiVersion: config.openshift.io/v1
kind: Proxy
metadata: {name: cluster}
spec: {trustedCA: {name: proxy-ca}}
status: {httpsProxy: 'http://me:pa$$@proxy.example:3128'}
---
apiVersion: config.openshift.io/v1
kind: Image
metadata: {name: cluster}
spec: {additionalTrustedCA: {name: registries}}
",
    )
    .await;
    let mtu = json!({"machine": {"to": 9000}});
    site.patch(
        "Network.config.openshift.io",
        "cluster",
        json!({"status": {"networkType": "Running", "migration": {"mtu": mtu}}}),
    )
    .await;
    site.patch_status(
        "Infrastructure",
        "cluster",
        json!({"etcdDiscoveryDomain": "etcd.example", "platformStatus": {"type": "AWS"}}),
    )
    .await;
    let most = json!({
        "proxy": {"httpsProxy": "http://me:pa$$@proxy.example:3128"},
        "additionalTrustBundle": bytes(&(pem("user") + &pem("proxy"))),
        "imageRegistryBundleData": [{"file": "internal", "data": bytes("i")}],
        "imageRegistryBundleUserData": [{"file": "a.example..5000", "data": bytes("a")}, {"file": "b.example", "data": bytes("b")}],
        "cloudProviderConfig": "[Global]", "cloudProviderCAData": bytes("cloud"), "rootCAData": bytes("server"),
        "networkType": "Running", "network": {"mtuMigration": mtu}, "platform": "aws", "etcdDiscoveryDomain": "etcd.example",
    });
    spec_has(&site, most).await;
    history
        .wait_for("the change shows", |operator| {
            flags(operator) == "True True False"
        })
        .await;
    let environment =
        &site.workload("controller").await["spec"]["template"]["spec"]["containers"][0]["env"];
    assert_eq!(
        *environment,
        json!([{"name": "HTTPS_PROXY", "value": "http://me:pa$$$$@proxy.example:3128"}])
    );

    site.delete("Proxy", "cluster").await;
    let config = spec_has(
        &site,
        json!({"proxy": null, "additionalTrustBundle": bytes(&pem("user"))}),
    )
    .await;
    assert_eq!(config["metadata"]["annotations"][BUILD_VERSION], "theirs");
    site.at(&Release::new("1")).await;
    assert!(!operator.logs().contains("s3cret"));
    site.assert_kept_to_its_rights().await;
}
