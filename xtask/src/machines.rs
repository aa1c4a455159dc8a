//! A cluster of simulated machines, for the machine-config demo and benchmark.

use std::{path::PathBuf, time::Duration};

use plimsoll_sandbox::{
    Kubelet, MCO_NAMESPACE, MachineConfigRelease, Pools, Process, Sandbox, condition,
    workspace_root,
};
use serde_json::Value;

/// OpenShift's own CRDs are not part of the repository, so these kinds get ones that accept anything.
const KINDS: [(&str, &str); 8] = [
    (
        "machineconfignodes.machineconfiguration.openshift.io",
        "MachineConfigNode",
    ),
    (
        "machineconfigurations.operator.openshift.io",
        "MachineConfiguration",
    ),
    ("dnses.config.openshift.io", "DNS"),
    ("infrastructures.config.openshift.io", "Infrastructure"),
    ("networks.config.openshift.io", "Network"),
    (
        "controllerconfigs.machineconfiguration.openshift.io",
        "ControllerConfig",
    ),
    (
        "machineconfigpools.machineconfiguration.openshift.io",
        "MachineConfigPool",
    ),
    (
        "machineconfigs.machineconfiguration.openshift.io",
        "MachineConfig",
    ),
];

pub(crate) struct Machines {
    pub(crate) pools: Pools,
    _kubelet: Kubelet,
    pub(crate) cluster: Sandbox,
    plimsoll: PathBuf,
    kubeconfig: PathBuf,
    images_json: PathBuf,
}

impl Machines {
    /// The user that the operator runs as.
    pub(crate) const USER: &str = "machine-config-operator";

    /// Three masters and some workers, with no operator yet.
    pub(crate) async fn start(plimsoll: PathBuf, workers: usize) -> anyhow::Result<Self> {
        let cluster = Sandbox::start().await?;
        cluster
            .try_install_crds(&workspace_root().join("deploy/crds"), |_| true)
            .await?;
        for (name, kind) in KINDS {
            cluster.install_schemaless_crd(name, kind).await;
        }
        cluster.install_machine_config_settings().await;
        let mount = cluster.dir().join("images");
        std::fs::create_dir(&mount)?;
        let (kubelet, pools) = (cluster.kubelet(MCO_NAMESPACE), cluster.pools());
        kubelet.set_nodes((workers + 3).try_into()?);
        pools.add_nodes("master", 3).await;
        pools.add_nodes("worker", workers).await;
        let kubeconfig = cluster.kubeconfig_for(Self::USER);
        Ok(Self {
            pools,
            _kubelet: kubelet,
            cluster,
            plimsoll,
            kubeconfig,
            images_json: mount.join("images.json"),
        })
    }

    /// Puts a release's inputs in place, and starts its operator.
    pub(crate) async fn deploy(&self, release: &MachineConfigRelease) -> Process {
        release.write_images(&self.images_json);
        release.apply_os_config_map(&self.cluster).await;
        Process::spawn(&release.command(&self.plimsoll, &self.kubeconfig, &self.images_json))
    }

    /// Waits until the operator reports the release, and that every worker has it.
    pub(crate) async fn finished(&self, release: &MachineConfigRelease, limit: Duration) {
        let done = |operator: &Value| {
            version(operator) == release.version()
                && condition(operator, "Progressing")["status"] == "False"
        };
        self.cluster
            .wait_for_within(
                limit,
                "ClusterOperator",
                "machine-config",
                "the release is reported",
                done,
            )
            .await;
        let pool = self.cluster.get("MachineConfigPool", "worker").await;
        let target = pool["spec"]["configuration"]["name"]
            .as_str()
            .unwrap_or("?");
        let updated = |operator: &Value| {
            let message = operator["status"]["extension"]["worker"]
                .as_str()
                .unwrap_or_default();
            message.starts_with("all ") && message.ends_with(target)
        };
        self.cluster
            .wait_for_within(
                limit,
                "ClusterOperator",
                "machine-config",
                "the workers are updated",
                updated,
            )
            .await;
    }
}

/// The version that a ClusterOperator reports, or an empty string.
pub(crate) fn version(operator: &Value) -> &str {
    let mut versions = operator["status"]["versions"]
        .as_array()
        .into_iter()
        .flatten();
    versions
        .find(|entry| entry["name"] == "operator")
        .and_then(|entry| entry["version"].as_str())
        .unwrap_or_default()
}
