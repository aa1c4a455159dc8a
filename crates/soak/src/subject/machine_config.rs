//! The machine-config operator, on a cluster of two masters.

use std::{ffi::OsString, path::Path};

use plimsoll_sandbox::{Cluster, MCO_NAMESPACE, MachineConfigRelease, Pools};

use super::{Release, manifests::write};
use crate::goal::{Goal, Plan};

pub(super) async fn install(cluster: &Cluster) {
    let (config, machines) = ("config.openshift.io", "machineconfiguration.openshift.io");
    let kinds = [
        ("infrastructures", config, "Infrastructure"),
        ("networks", config, "Network"),
        ("dnses", config, "DNS"),
        ("controllerconfigs", machines, "ControllerConfig"),
        ("machineconfigs", machines, "MachineConfig"),
        ("machineconfigpools", machines, "MachineConfigPool"),
    ];
    for (plural, group, kind) in kinds {
        (cluster.install_schemaless_crd(&format!("{plural}.{group}"), kind)).await;
    }
    cluster.install_machine_config_settings().await;
}

/// Deletes what the pool simulator made.
pub(super) async fn wipe(cluster: &Cluster) {
    for kind in ["Node", "MachineConfig"] {
        for object in cluster.list(kind, "").await {
            let name = object["metadata"]["name"].as_str().unwrap_or_default();
            cluster.delete(kind, name).await;
        }
    }
}

pub(super) async fn deliver(
    cluster: &Cluster,
    pools: &mut Option<Pools>,
    dir: &Path,
    release: Release,
) -> Vec<OsString> {
    let pools = match pools {
        Some(pools) => pools,
        None => {
            let pools = pools.insert(cluster.pools());
            pools.hold("master");
            pools.add_nodes("master", 2).await;
            pools
        }
    };
    let mut inputs = MachineConfigRelease::new(&release.operator_version());
    if release.in_place {
        // Only this stamp tells one configuration from the next while the version stays.
        pools.stamp_pull_spec(true);
        let keys = [
            "machineConfigController",
            "machineConfigDaemon",
            "machineConfigServer",
            "infraImage",
        ];
        inputs = (keys.iter()).fold(inputs, |inputs, key| {
            inputs.with_build(key, &release.version())
        });
    }
    inputs.apply_os_config_map(cluster).await;
    let images = dir.join("images.json");
    write(&images, std::slice::from_ref(inputs.images()));
    let version = format!("--payload-version={}", inputs.version());
    let words = ["machine-config", "start", &version, "--images-json"].map(OsString::from);
    words.into_iter().chain([images.into()]).collect()
}

pub(super) fn plan() -> Plan {
    let operand = |kind, name| Goal::ready(kind, &format!("{MCO_NAMESPACE}/machine-config-{name}"));
    let goals = [
        operand("DaemonSet", "daemon"),
        operand("Deployment", "controller"),
        Goal::ready("ControllerConfig", "machine-config-controller"),
        operand("DaemonSet", "server"),
        Goal::ready("MachineConfigPool", "master"),
    ];
    Plan {
        levels: goals.map(|goal| vec![goal]).into(),
        ordered: true,
        pruned: Vec::new(),
    }
}
