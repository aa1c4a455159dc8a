//! The operator in the place of upstream's, with OpenShift's own manifests.

use std::{fs, os::unix::fs::symlink, path::Path, process::Command};

use plimsoll_sandbox::{MCO_NAMESPACE, Process, data_or_skip, yaml};
use serde_json::{Value, json};

use crate::site::{BINARY, Site, USER, extension, flag, flags, versions};

const KINDS: &[&str] = &[
    "apiservers",
    "containerruntimeconfigs",
    "controllerconfigs",
    "featuregates",
    "images",
    "kubeletconfigs",
    "machineconfigpools",
    "machineconfigs",
    "machineconfigurations",
    "machineosconfigs",
    "osimagestreams",
    "proxies",
];

fn os_image(stream: &str, version: &str) -> String {
    format!(
        "registry.example.com/{stream}@sha256:{:0>64}",
        version.replace('.', "")
    )
}

/// Does what the release, the config operator and the controller do for `version`, and starts its Deployment's program.
async fn deploy(site: &Site, manifests: &Path, version: &str) -> Process {
    let shipped = |name: &str| {
        let text = fs::read_to_string(manifests.join(format!("{name}.yaml"))).unwrap();
        let text = text.replace(
            "placeholder.url.oc.will.replace.this.org/placeholdernamespace",
            "registry.example.com/4.22.0",
        );
        yaml(&text.replace("4.22.0", version)).remove(0)
    };
    let mut gates = shipped("0000_50_cluster-config-api_featureGate-4-10-SelfManagedHA-Default");
    gates["status"]["featureGates"][0]["version"] = version.into();
    site.apply(&gates).await;
    site.apply(&shipped("0000_80_machine-config_05_osimageurl"))
        .await;
    let streams = ["rhel-9", "rhel-10"].map(|name| {
        json!({"name": name, "osImage": os_image(name, version), "osExtensionsImage": os_image("extensions", version)})
    });
    site.apply(&json!({
        "apiVersion": "machineconfiguration.openshift.io/v1",
        "kind": "OSImageStream",
        "metadata": {"name": "cluster"},
        "spec": {"defaultStream": "rhel-9"},
        "status": {"defaultStream": "rhel-9", "availableStreams": streams},
    }))
    .await;
    let images = shipped("0000_80_machine-config_02_images.configmap");
    fs::write(
        site.images_json(),
        images["data"]["images.json"].as_str().unwrap(),
    )
    .unwrap();

    let container = &shipped("0000_80_machine-config_04_deployment")["spec"]["template"]["spec"]["containers"]
        [0];
    let text = |value: &Value| value.as_str().unwrap().to_owned();
    let mut command = Command::new(site.dir().join("machine-config-operator"));
    for arg in container["args"].as_array().unwrap() {
        command.arg(text(arg).replace(
            "/etc/mco/images/images.json",
            site.images_json().to_str().unwrap(),
        ));
    }
    for variable in container["env"].as_array().unwrap() {
        command.env(text(&variable["name"]), text(&variable["value"]));
    }
    Process::spawn(command.env("KUBECONFIG", &site.kubeconfig))
}

async fn runs(site: &Site, version: &str, stream: &str) {
    let at_rest = |operator: &Value| {
        versions(operator)["operator"] == version && flags(operator) == "True False False"
    };
    let status = site.status_until(version, at_rest).await;
    let target = site.target("master").await;
    assert!(extension(&status, "master").ends_with(&target));
    assert_eq!(
        site.get("MachineConfig", &target).await["spec"]["osImageURL"],
        os_image(stream, version)
    );
}

#[tokio::test]
async fn it_installs_and_updates_as_the_releases_deployment_starts_it() {
    let data = data_or_skip!();
    let (site, manifests) = (Site::bare().await, data.join("payload/release-manifests"));
    site.install_real_crds(&data, KINDS).await;
    site.install_crds(
        manifests
            .join("0000_80_machine-config_01_machineconfignodes-SelfManagedHA-Default.crd.yaml"),
    )
    .await;
    symlink(BINARY, site.dir().join("machine-config-operator")).unwrap();
    let pools = site.pools();
    pools.add_nodes("master", 3).await;
    pools.add_nodes("worker", 1).await;
    let history = site.record_status().await;

    let operator = deploy(&site, &manifests, "4.22.0").await;
    runs(&site, "4.22.0", "rhel-9").await;
    assert_eq!(site.list("MachineConfigNode", "").await.len(), 4);
    let configuration = site.get("MachineConfiguration", "cluster").await;
    assert_eq!(
        configuration["status"]["bootImageSkewEnforcementStatus"]["mode"],
        "Manual"
    );
    assert_eq!(
        site.list("ValidatingAdmissionPolicyBinding", "")
            .await
            .len(),
        9
    );

    assert!(operator.terminate().await.success());
    site.patch(
        "MachineConfigPool",
        "master",
        json!({"spec": {"osImageStream": {"name": "rhel-10"}}}),
    )
    .await;
    let _operator = deploy(&site, &manifests, "4.22.1").await;
    runs(&site, "4.22.1", "rhel-10").await;
    assert_eq!(
        history
            .changes(|operator| flag(operator, "Degraded") == "True")
            .await,
        [false]
    );
    let unknown = json!({"spec": {"osImageStream": {"name": "rhel-8"}}});
    site.denies(
        "PATCH",
        "/apis/machineconfiguration.openshift.io/v1/machineconfigpools/worker",
        unknown,
        "available streams",
    )
    .await;
    site.denies(
        "DELETE",
        "/apis/machineconfiguration.openshift.io/v1/osimagestreams/cluster",
        json!({}),
        "cannot be rendered",
    )
    .await;

    // Events that change nothing cost no request.
    site.wait_for_workers(1).await;
    drop(pools);
    let audit = site.audit(USER).await;
    let touch = json!({"metadata": {"annotations": {"touched": "yes"}}});
    for (kind, name) in [
        ("Node", "worker-0"),
        ("MachineConfigNode", "worker-0"),
        ("MachineConfiguration", "cluster"),
    ] {
        site.patch(kind, name, touch.clone()).await;
    }
    site.apply_config_map(&format!("{MCO_NAMESPACE}/unrelated"), json!({}))
        .await;
    site.assert_idle_since(audit).await;
    site.assert_permissions_suffice().await;
}
