//! The tasks that go on whatever a rollout is waiting for.

use k8s_openapi::ByteString;
use plimsoll_sandbox::{
    MCO_NAMESPACE, MachineConfigRelease as Release, Pools, condition, eventually, real_inputs,
};
use serde_json::{Value, json};

use crate::site::{Site, flags};

const MACHINES: &str = "machineconfiguration.openshift.io";
const CONFIG: (&str, &str) = ("ControllerConfig", "machine-config-controller");
const CONFIGURATION: (&str, &str) = ("MachineConfiguration", "cluster");

/// Kinds of which the sandbox has no CRD of its own.
async fn serve(site: &Site, group: &str, kinds: &[&str]) {
    for kind in kinds {
        let plural = format!("{}s", kind.to_lowercase());
        match real_inputs() {
            Some(data) => {
                let ends = ["", "-Default", "-SelfManagedHA-Default"]
                    .map(|set| format!("_{plural}{set}.crd.yaml"));
                let wanted = |name: &str| ends.iter().any(|end| name.ends_with(end));
                site.install_crds_matching(data.join("payload/release-manifests"), wanted)
                    .await;
            }
            None => {
                site.install_schemaless_crd(&format!("{plural}.{group}"), kind)
                    .await
            }
        }
    }
}

async fn has(site: &Site, (kind, name): (&str, &str), pointer: &str, value: Value) -> Value {
    let test = |object: &Value| object.pointer(pointer).unwrap_or(&Value::Null) == &value;
    site.wait_for(kind, name, &format!("{pointer} is {value}"), test)
        .await
}

async fn is_gone(site: &Site, kind: &str, name: &str) {
    eventually(&format!("{kind} {name} is gone"), || async {
        site.get(kind, name).await.is_null().then_some(())
    })
    .await;
}

async fn gives_reason(site: &Site, kind: &str, reason: &str) {
    site.status_until(reason, |operator| {
        condition(operator, kind)["reason"] == reason
    })
    .await;
}

fn own(name: &str) -> String {
    format!("{MCO_NAMESPACE}/{name}")
}

/// An AWS cluster with an arbiter, which serves the optional kinds.
async fn with_optional_kinds() -> (Site, Pools) {
    let (site, pools) = Site::with_nodes().await;
    serve(&site, "operator.openshift.io", &["MachineConfiguration"]).await;
    serve(&site, MACHINES, &["MachineConfigNode", "KubeletConfig"]).await;
    site.install_openshift_crds(&["featuregates", "apiservers"])
        .await;
    site.apply_yaml("
apiVersion: config.openshift.io/v1
kind: FeatureGate
metadata: {name: cluster}
spec: {}
status: {featureGates: [{version: '1', enabled: [{name: BootImageSkewEnforcement}, {name: ManagedBootImagesCPMS}]}]}
").await;
    let infrastructure = json!({"platformStatus": {"type": "AWS"}, "controlPlaneTopology": "HighlyAvailableArbiter"});
    site.patch_status("Infrastructure", "cluster", infrastructure)
        .await;
    (site, pools)
}

#[tokio::test]
async fn upkeep_goes_on_while_the_daemons_roll_out() {
    let (site, pools) = with_optional_kinds().await;
    site.kubelet.hold("machine-config-daemon");
    let one = Release::new("1");
    let _operator = site.deploy(&one).await;

    the_machine_configuration_is_published(&site).await;
    let config_node = ("MachineConfigNode", "worker-1");
    let created = has(&site, config_node, "/spec/pool/name", json!("worker")).await;
    assert_eq!(created["spec"]["configVersion"]["desired"], "not-yet-set");
    assert_eq!(
        created["metadata"]["ownerReferences"][0]["uid"],
        site.get("Node", "worker-1").await["metadata"]["uid"]
    );
    pools.add_pool("infra").await;
    site.patch(
        "Node",
        "worker-1",
        json!({"metadata": {"labels": {"node-role.kubernetes.io/infra": ""}}}),
    )
    .await;
    has(&site, config_node, "/spec/pool/name", json!("infra")).await;
    site.delete("Node", "worker-0").await;
    is_gone(&site, "MachineConfigNode", "worker-0").await;

    let secret = ("Secret", "openshift-machine-api/infra-user-data-managed");
    let mut secret = has(
        &site,
        secret,
        "/metadata/ownerReferences/0/name",
        json!("infra"),
    )
    .await;
    let ByteString(ignition) = serde_json::from_value(secret["data"]["userData"].take()).unwrap();
    let ignition: Value = serde_json::from_slice(&ignition).unwrap();
    assert_eq!(
        ignition["ignition"]["config"]["merge"][0]["source"],
        "https://api-int.sandbox.example:22623/config/infra"
    );
    site.apply_config_map(
        "openshift-config-managed/image-registry-ca",
        json!({"plain": "a CA", "encoded": "YSBDQQ=="}),
    )
    .await;
    let merged = (
        "ConfigMap",
        "openshift-config-managed/merged-trusted-image-registry-ca",
    );
    has(
        &site,
        merged,
        "/data",
        json!({"plain": "a CA", "encoded": "a CA"}),
    )
    .await;
    assert!(
        site.workload("controller").await.is_null(),
        "all this came before the daemons were ready"
    );

    site.kubelet.release("machine-config-daemon");
    site.at(&one).await;
    site.reports("arbiter", "all 0 nodes").await;
    has(
        &site,
        config_node,
        "/spec/configVersion/desired",
        site.target("infra").await.into(),
    )
    .await;
    site.assert_permissions_suffice().await;
}

#[tokio::test]
async fn upkeep_goes_on_after_an_install() {
    let (site, pools) = with_optional_kinds().await;
    let _operator = site.deploy(&Release::new("1")).await;
    site.at(&Release::new("1")).await;
    pools.add_pool("infra").await;

    the_operands_follow_the_tls_profile_and_log_level(&site).await;
    a_new_ca_is_announced_and_then_no_longer(&site).await;
    mistakes_are_denied(&site).await;
    the_status_names_what_blocks_an_upgrade(&site).await;
    site.assert_permissions_suffice().await;
}

async fn the_machine_configuration_is_published(site: &Site) {
    let configuration = has(
        site,
        CONFIGURATION,
        "/status/bootImageSkewEnforcementStatus/mode",
        json!("Automatic"),
    )
    .await;
    assert!(
        configuration["metadata"]["annotations"]
            [format!("{MACHINES}/boot-image-updates-opted-in-at")]
        .is_string()
    );
    let file = json!({"path": "/etc/containers/policy.json", "actions": [{"type": "Reboot"}]});
    let edited = site
        .patch(
            CONFIGURATION.0,
            CONFIGURATION.1,
            json!({"spec": {"nodeDisruptionPolicy": {"files": [file]}}}),
        )
        .await;
    let configuration = has(
        site,
        CONFIGURATION,
        "/status/observedGeneration",
        edited["metadata"]["generation"].clone(),
    )
    .await;
    let files = configuration["status"]["nodeDisruptionPolicyStatus"]["clusterPolicies"]["files"]
        .as_array()
        .unwrap();
    assert!(files.len() == 13 && files.contains(&file), "{files:?}");
}

async fn the_operands_follow_the_tls_profile_and_log_level(site: &Site) {
    site.patch(
        CONFIGURATION.0,
        CONFIGURATION.1,
        json!({"spec": {"operatorLogLevel": "Trace"}}),
    )
    .await;
    let spec = json!({"tlsSecurityProfile": {"type": "Modern", "modern": {}}});
    site.apply(&json!({"apiVersion": "config.openshift.io/v1", "kind": "APIServer", "metadata": {"name": "cluster"}, "spec": spec})).await;
    for operand in ["daemon", "controller", "server"] {
        eventually(operand, || async {
            let workload = site.workload(operand).await;
            let containers = workload["spec"]["template"]["spec"]["containers"].as_array()?;
            let has = |container: &Value, flag: &str| {
                container["args"].as_array().unwrap().contains(&flag.into())
            };
            let is_modern = containers
                .iter()
                .all(|container| has(container, "--tls-min-version=VersionTLS13"));
            (is_modern && has(&containers[0], "--v=6")).then_some(())
        })
        .await;
    }
}

async fn a_new_ca_is_announced_and_then_no_longer(site: &Site) {
    let (copy, rotate) = (
        own("kubeconfig-data"),
        "/metadata/annotations/machineconfiguration.openshift.io~1service-ca-rotate",
    );
    for (ca, notes) in [
        ("first CA", &["rotating"][..]),
        ("second CA", &["pending", "rotating"]),
    ] {
        site.apply_config_map(
            "openshift-config-managed/kube-apiserver-server-ca",
            json!({"ca-bundle.crt": ca}),
        )
        .await;
        for note in notes {
            let key = format!("plimsoll.dev/{note}-since");
            let time = |copy: &Value| {
                Some(copy["metadata"]["annotations"][&key].as_str()?.to_owned())
                    .filter(|time| !time.is_empty())
            };
            let noted = site
                .wait_for("ConfigMap", &copy, &key, |copy| time(copy).is_some())
                .await;
            let is_rotating = *note == "rotating";
            assert_eq!(
                noted["binaryData"]["ca-bundle.crt"] == json!(ByteString(ca.into())),
                is_rotating
            );
            has(site, CONFIG, rotate, is_rotating.to_string().into()).await;
            // As if the minute had passed.
            let time = time(&noted).unwrap();
            let earlier = format!(
                "{}2020-01-01T00:00:00Z",
                &time[..time.find(' ').map_or(0, |at| at + 1)]
            );
            site.patch(
                "ConfigMap",
                &copy,
                json!({"metadata": {"annotations": {&key: earlier}}}),
            )
            .await;
        }
        has(site, CONFIG, rotate, json!("false")).await;
    }
}

async fn mistakes_are_denied(site: &Site) {
    let deny = format!(
        "/apis/networking.k8s.io/v1/namespaces/{MCO_NAMESPACE}/networkpolicies/default-deny"
    );
    let open = json!({"spec": {"ingress": [{}]}});
    site.denies("DELETE", &deny, json!({}), "manages this NetworkPolicy")
        .await;
    site.denies("PATCH", &deny, open.clone(), "manages this NetworkPolicy")
        .await;
    let alone = json!({"spec": {"machineConfigSelector": {"matchExpressions": null, "matchLabels": {format!("{MACHINES}/role"): "infra"}}}});
    site.denies(
        "PATCH",
        &format!("/apis/{MACHINES}/v1/machineconfigpools/infra"),
        alone,
        "of the role worker",
    )
    .await;
    let other = json!({"apiVersion": "operator.openshift.io/v1", "kind": CONFIGURATION.0, "metadata": {"name": "other"}, "spec": {}});
    site.denies(
        "POST",
        "/apis/operator.openshift.io/v1/machineconfigurations",
        other,
        "named cluster",
    )
    .await;
    let daemon = site
        .kubeconfig_for_service_account(&own("machine-config-daemon"))
        .await;
    let (daemon, path) = (
        site.through(&daemon).await,
        format!("/apis/{MACHINES}/v1/machineconfignodes/master-0"),
    );
    let refusal = daemon
        .request(
            "PATCH",
            &path,
            Some(&json!({"metadata": {"labels": {"a": "b"}}})),
        )
        .await
        .unwrap_err();
    assert!(
        refusal.to_string().contains("the node that it runs on"),
        "{refusal}"
    );

    // What gets past the guard is put back.
    site.through(&site.kubeconfig)
        .await
        .request(
            "PATCH",
            &format!("{deny}?fieldManager=someone"),
            Some(&open),
        )
        .await
        .unwrap();
    has(
        site,
        ("NetworkPolicy", &own("default-deny")),
        "/spec/ingress",
        Value::Null,
    )
    .await;
    assert_eq!(site.list("NetworkPolicy", MCO_NAMESPACE).await.len(), 5);
}

async fn the_status_names_what_blocks_an_upgrade(site: &Site) {
    let spec = json!({"kubeletConfig": {"failSwapOn": false}});
    gives_reason(site, "EvaluationConditionsDetected", "AsExpected").await;
    site.create(&json!({"apiVersion": format!("{MACHINES}/v1"), "kind": "KubeletConfig", "metadata": {"name": "swap"}, "spec": spec})).await;
    gives_reason(site, "EvaluationConditionsDetected", "FailSwapOn").await;

    let failure = json!({
        "type": "BootImageUpdateDegraded", "status": "True", "reason": "Failed", "message": "no such image",
        "lastTransitionTime": "2020-01-01T00:00:00Z",
    });
    site.patch_status(
        CONFIGURATION.0,
        CONFIGURATION.1,
        json!({"conditions": [failure]}),
    )
    .await;
    site.fails(
        "MachineConfigurationFailed",
        "boot images cannot be updated: no such image",
    )
    .await;
    gives_reason(site, "Upgradeable", "ClusterBootImageSkewError").await;
    site.patch_status(CONFIGURATION.0, CONFIGURATION.1, json!({"conditions": []}))
        .await;
    gives_reason(site, "Upgradeable", "AsExpected").await;
    site.status_until("fixed", |operator| flags(operator) == "True False False")
        .await;
}

#[tokio::test]
async fn the_builder_runs_while_a_pool_is_layered() {
    let (site, pools, _operator) = Site::installed().await;
    serve(&site, MACHINES, &["MachineOSConfig"]).await;

    site.apply(&secret("openshift-config", "pull-secret")).await;
    site.apply(&secret("openshift-config-managed", "etc-pki-entitlement"))
        .await;
    site.patch_status(
        "Node",
        "worker-1",
        json!({"nodeInfo": {"osImage": "Debian"}}),
    )
    .await;
    layer_the_workers(&site).await;
    let problems = format!(
        "node worker-1 of the layered pool worker runs \"Debian\", not CoreOS; \
         renderedImagePushSecret of MachineOSConfig worker: Secret {} is missing",
        own("push")
    );
    site.fails("MachineOSBuilderFailed", &problems).await;
    site.apply(&secret(MCO_NAMESPACE, "push")).await;
    site.patch_status(
        "Node",
        "worker-1",
        json!({"nodeInfo": {"osImage": "Red Hat Enterprise Linux CoreOS 9.6"}}),
    )
    .await;

    let made = [
        (
            "Deployment",
            own("machine-os-builder"),
            "/status/readyReplicas",
            json!(1),
        ),
        (
            "Secret",
            own("global-pull-secret-copy"),
            "/type",
            json!("kubernetes.io/dockerconfigjson"),
        ),
        (
            "Secret",
            own("etc-pki-entitlement-worker"),
            "/metadata/ownerReferences/0/name",
            json!("worker"),
        ),
        (
            "MachineConfig",
            "10-prebuiltimage-osimageurl-worker".to_owned(),
            "/spec/osImageURL",
            json!("registry.example.com/built"),
        ),
    ];
    for (kind, name, pointer, value) in &made {
        has(&site, (kind, name), pointer, value.clone()).await;
    }
    site.at(&Release::new("1")).await;
    let unlayered = site.get("Secret", &own("etc-pki-entitlement-master")).await;
    assert_eq!(unlayered, Value::Null);
    site.delete("MachineOSConfig", "worker").await;
    for (kind, name, ..) in &made {
        is_gone(&site, kind, name).await;
    }
    site.at(&Release::new("1")).await;

    drop(pools);
    let interrupted = json!({"type": "BuildInterrupted", "status": "True"});
    site.patch_status(
        "MachineConfigPool",
        "worker",
        json!({"conditions": [interrupted]}),
    )
    .await;
    gives_reason(&site, "Upgradeable", "InterruptedBuild").await;
    site.assert_permissions_suffice().await;
}

fn secret(namespace: &str, name: &str) -> Value {
    let content = json!({"auths": {"registry.example.com": {"auth": "YTpi"}}}).to_string();
    json!({
        "apiVersion": "v1", "kind": "Secret", "metadata": {"namespace": namespace, "name": name},
        "type": "kubernetes.io/dockerconfigjson", "stringData": {".dockerconfigjson": content},
    })
}

async fn layer_the_workers(site: &Site) {
    site.create(&json!({
        "apiVersion": format!("{MACHINES}/v1"),
        "kind": "MachineOSConfig",
        "metadata": {"name": "worker", "annotations": {format!("{MACHINES}/pre-built-image"): "registry.example.com/built"}},
        "spec": {
            "machineConfigPool": {"name": "worker"},
            "imageBuilder": {"imageBuilderType": "Job"},
            "renderedImagePushSecret": {"name": "push"},
            "renderedImagePushSpec": "registry.example.com/os/worker:latest",
        },
    }))
    .await;
}
