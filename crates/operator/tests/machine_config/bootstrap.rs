//! `plimsoll machine-config bootstrap`.

use std::{fs, os::unix::fs::PermissionsExt, path::Path, process::Command};

use plimsoll_sandbox::{MachineConfigRelease as Release, Process, yaml};
use serde_json::{Value, json};

use crate::site::{BINARY, Site};

const PEM: &str = "-----BEGIN CERTIFICATE-----\nAAAA\n-----END CERTIFICATE-----\n";

async fn bootstrap(dir: &Path, more: &[&str]) -> (Option<i32>, String) {
    let flags = "machine-config bootstrap --payload-version=1 --release-image=release --dest-dir=out --config-file=unused \
        --infra-config-file=Infrastructure --network-config-file=Network --dns-config-file=DNS --proxy-config-file=Proxy \
        --pull-secret=pull --root-ca=ca.crt --kube-ca=ca.crt --cloud-provider-ca-file=absent --image-references=references \
        --additional-trust-bundle-config-file=trust --controller-program=./controller";
    let process = Process::spawn(
        Command::new(BINARY)
            .current_dir(dir)
            .args(flags.split_whitespace())
            .args(more),
    );
    (process.wait().await.code(), process.logs())
}

/// Makes the cluster an Azure one, and saves its settings as an installer on Windows would.
async fn write_inputs(site: &Site, dir: &Path, release: &Release) {
    let save = |name: &str, object: &Value| {
        fs::write(
            dir.join(name),
            format!("\u{feff}{object:#}").replace('\n', "\r\n"),
        )
        .unwrap()
    };
    site.patch(
        "Infrastructure",
        "cluster",
        json!({"spec": {"cloudConfig": {"name": "cloud", "key": "config"}}}),
    )
    .await;
    site.patch_status(
        "Infrastructure",
        "cluster",
        json!({"platformStatus": {"type": "Azure"}}),
    )
    .await;
    site.apply_config_map("openshift-config/cloud", json!({"config": "{}"}))
        .await;
    site.apply_config_map(
        "openshift-config-managed/kube-cloud-config",
        json!({"cloud.conf": "{}"}),
    )
    .await;
    site.apply_config_map(
        "openshift-config/user-ca-bundle",
        json!({"ca-bundle.crt": PEM}),
    )
    .await;
    for (file, kind, name) in [
        ("Infrastructure", "Infrastructure", "cluster"),
        ("Network", "Network.config.openshift.io", "cluster"),
        ("DNS", "DNS", "cluster"),
        ("cloud", "ConfigMap", "openshift-config/cloud"),
        ("trust", "ConfigMap", "openshift-config/user-ca-bundle"),
    ] {
        save(file, &site.get(kind, name).await);
    }
    save(
        "Proxy",
        &json!({"apiVersion": "config.openshift.io/v1", "kind": "Proxy", "metadata": {"name": "cluster"}}),
    );
    let images = release.images();
    let tags = [
        ("machine-config-operator", &images["machineConfigOperator"]),
        ("pod", &images["infraImage"]),
        ("kube-rbac-proxy", &images["kubeRbacProxy"]),
        ("rhel-coreos", &release.os_image().into()),
    ]
    .map(|(name, image)| json!({"name": name, "from": {"name": image}}));
    save(
        "references",
        &json!({"apiVersion": "image.openshift.io/v1", "kind": "ImageStream", "metadata": {"name": "1"}, "spec": {"tags": tags}}),
    );
    fs::write(dir.join("pull"), "the pull secret").unwrap();
    fs::copy(site.dir().join("ca.crt"), dir.join("ca.crt")).unwrap();
}

/// The masters degrade unless the cluster's first render equals the installer's.
#[tokio::test]
async fn bootstrap_gives_the_controller_config_that_the_operator_goes_on_with() {
    let (site, _pools) = Site::with_nodes().await;
    let (folder, release) = (tempfile::tempdir().unwrap(), Release::new("1"));
    let dir = folder.path();
    write_inputs(&site, dir, &release).await;
    let cloud = "--cloud-config-file=cloud";
    for (more, message) in [
        (&[cloud][..], "give --controller-version"),
        (&["--controller-version=v1"], "give --cloud-config-file"),
    ] {
        let (code, logs) = bootstrap(dir, more).await;
        assert!(
            code == Some(2) && logs.contains(message) && !dir.join("out").exists(),
            "{logs}"
        );
    }
    fs::write(
        dir.join("controller"),
        "#!/bin/sh\necho MachineConfigController v4.22-3-gabc-abcdef\n",
    )
    .unwrap();
    fs::set_permissions(dir.join("controller"), fs::Permissions::from_mode(0o755)).unwrap();
    assert_eq!(bootstrap(dir, &[cloud]).await, (Some(0), String::new()));

    let written = |name: &str| {
        yaml(&fs::read_to_string(dir.join(format!("out/{name}.yaml"))).unwrap()).remove(0)
    };
    for name in [
        "bootstrap/machineconfigoperator-bootstrap-pod",
        "bootstrap/manifests/master.machineconfigpool",
        "bootstrap/manifests/worker.machineconfigpool",
        "manifests/csr-bootstrap-role-binding",
        "manifests/kube-apiserver-serving-ca-configmap",
    ] {
        site.apply(&written(name)).await;
    }
    let first = site
        .apply(&written(
            "bootstrap/manifests/machineconfigcontroller-controllerconfig",
        ))
        .await;
    assert_eq!(
        first["metadata"]["annotations"]["machineconfiguration.openshift.io/generated-by-version"],
        "v4.22-3-gabc"
    );
    site.delete("ControllerConfig", "machine-config-controller")
        .await;
    let _operator = site.deploy(&release).await;
    site.at(&release).await;
    let mut later = site
        .get("ControllerConfig", "machine-config-controller")
        .await["spec"]
        .take();
    later["releaseImage"] = "release".into();
    later.as_object_mut().unwrap().remove("pullSecret");
    assert_eq!(first["spec"], later);
}

#[tokio::test]
async fn a_platform_that_needs_static_pods_is_refused() {
    let folder = tempfile::tempdir().unwrap();
    let status = json!({"platformStatus": {"type": "BareMetal"}});
    let infrastructure = json!({"apiVersion": "config.openshift.io/v1", "kind": "Infrastructure", "metadata": {"name": "cluster"}, "status": status});
    fs::write(
        folder.path().join("Infrastructure"),
        infrastructure.to_string(),
    )
    .unwrap();

    let (code, logs) = bootstrap(folder.path(), &[]).await;
    assert!(
        code == Some(2) && logs.contains("this BareMetal cluster needs CoreDNS or keepalived"),
        "{logs}"
    );
}
