//! The ControllerConfig that the operator computes.

use std::{fs, time::Duration};

use k8s_openapi::ByteString;
use plimsoll_sandbox::{MCO_NAMESPACE, MachineConfigRelease as Release};
use serde_json::{Value, json};

use crate::site::{Site, extension, flags};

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
async fn the_controller_config_has_the_required_sources_and_renewed_credentials() {
    let (site, _pools, operator) = Site::installed().await;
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
    // A wrong build version is corrected once a pool names the right one.
    let version = config["metadata"]["annotations"][BUILD_VERSION].clone();
    assert!(version.is_string());
    site.patch(
        CONFIG.0,
        CONFIG.1,
        json!({"metadata": {"annotations": {BUILD_VERSION: "theirs"}}}),
    )
    .await;
    site.wait_for(CONFIG.0, CONFIG.1, "the controller's version", |config| {
        config["metadata"]["annotations"][BUILD_VERSION] == version
    })
    .await;
    site.reports("master", "all 3 nodes").await;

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

    assert!(!operator.logs().contains("s3cret"));
    site.assert_permissions_suffice().await;
}

#[tokio::test]
async fn the_controller_config_follows_the_optional_sources() {
    let (site, _pools, _operator) = Site::installed().await;
    let has_version = |config: &Value| config["metadata"]["annotations"][BUILD_VERSION].is_string();
    let config = site
        .wait_for(CONFIG.0, CONFIG.1, "a build version", has_version)
        .await;
    let version = config["metadata"]["annotations"][BUILD_VERSION].clone();
    let history = site.record_status().await;
    add_proxy_and_trust(&site).await;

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
    assert_eq!(config["metadata"]["annotations"][BUILD_VERSION], version);
    site.at(&Release::new("1")).await;

    site.assert_permissions_suffice().await;
}

#[tokio::test]
async fn changed_settings_are_progressing_until_the_masters_have_them_and_missing_ones_reach_no_node()
 {
    let (site, pools, _operator) = Site::installed().await;
    let (one, cloud) = (
        Release::new("1"),
        "openshift-config-managed/kube-cloud-config",
    );
    let (old, history) = (site.target("master").await, site.record_status().await);
    pools.set_render_delay(Duration::from_secs(2));
    pools.hold("master");
    site.apply_config_map(cloud, json!({"cloud.conf": "{}"}))
        .await;
    site.patch_status(
        "Infrastructure",
        "cluster",
        json!({"platformStatus": {"type": "Azure"}}),
    )
    .await;
    site.reports("lastSyncError", "has yet to render").await;
    site.reports("master", "0 (ready 0) out of 3").await;
    assert_eq!(
        history.changes(flags).await,
        ["True False False", "True True False"]
    );
    pools.release("master");
    let new = site.target("master").await;
    assert!(new != old && extension(&site.at(&one).await, "master").ends_with(&new));

    site.delete("ConfigMap", cloud).await;
    site.fails(
        "RenderConfigFailed",
        &format!("ConfigMap {cloud} is missing, and nodes on Azure need it"),
    )
    .await;
    spec_has(&site, json!({"cloudProviderConfig": "{}"})).await;
    site.apply_config_map(cloud, json!({"cloud.conf": "{}"}))
        .await;
    site.at(&one).await;

    // While the daemons cannot roll out, certificates are passed on and nothing else is.
    site.kubelet.hold("machine-config-daemon");
    site.delete(
        "DaemonSet",
        &format!("{MCO_NAMESPACE}/machine-config-daemon"),
    )
    .await;
    site.reports("lastSyncError", "machine-config-daemon").await;
    site.apply_config_map(cloud, json!({"cloud.conf": "{ }"}))
        .await;
    site.apply_config_map(
        "openshift-config-managed/kube-apiserver-client-ca",
        json!({"ca-bundle.crt": pem("new")}),
    )
    .await;
    spec_has(
        &site,
        json!({"kubeAPIServerServingCAData": bytes(&pem("new")), "cloudProviderConfig": "{}"}),
    )
    .await;
    assert_eq!(site.target("master").await, new);
}

async fn add_proxy_and_trust(site: &Site) {
    site.install_openshift_crds(&["proxies", "images"]).await;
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
}
