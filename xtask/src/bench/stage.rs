//! A fresh cluster as an installer leaves it, a release, and an operator to time on them.

use std::{
    path::{Path, PathBuf},
    process::Command,
    time::{Duration, Instant},
};

use anyhow::Context;
use plimsoll_clusterversion::prepare::{Settings, prepare};
use plimsoll_manifest::Manifest;
use plimsoll_payload::{DEFAULT_PROFILE, Payload, Selector, Source};
use plimsoll_sandbox::{Kubelet, Operators, Process, Rollout, Sandbox, test_data, workspace_root};
use serde_json::{Value, json};

use super::generated::{custom_resource, object};

/// As whom the operator appears in the audit log.
pub(super) const USER: &str = "operator";
const LIMIT: Duration = Duration::from_secs(3600);
/// What the real payload needs and does not bring.
const NAMESPACES: [&str; 8] = [
    "cluster-version",
    "apiserver",
    "authentication",
    "kube-apiserver",
    "kube-controller-manager",
    "kube-scheduler",
    "oauth-apiserver",
    "service-ca",
];
const KINDS: [[&str; 4]; 2] = [
    [
        "migration.k8s.io",
        "v1alpha1",
        "StorageVersionMigration",
        "Cluster",
    ],
    ["operators.coreos.com", "v1", "OperatorGroup", "Namespaced"],
];

pub(super) struct Contender {
    pub(super) name: &'static str,
    pub(super) program: PathBuf,
    args: &'static [&'static str],
}

impl Contender {
    pub(super) fn plimsoll(program: PathBuf) -> Self {
        Self {
            name: "plimsoll",
            program,
            args: &["cluster-version", "start"],
        }
    }

    /// It would otherwise ask services on the internet for updates.
    pub(super) fn peer(program: PathBuf) -> Self {
        Self {
            name: "peer",
            program,
            args: &[
                "start",
                "--update-service=http://127.0.0.1:1",
                "--metrics-url=http://127.0.0.1:1",
            ],
        }
    }
}

pub(super) struct Release {
    folder: PathBuf,
    version: String,
    /// The status of the FeatureGate that it ships, if any.
    gates: Option<Value>,
    /// As the operator sends them: some are invalid as written.
    pub(super) manifests: Vec<Manifest>,
}

impl Release {
    pub(super) fn read(folder: &Path) -> anyhow::Result<Self> {
        let payload = Payload::load(
            Source::folder(folder),
            "127.0.0.1:1/release",
            DEFAULT_PROFILE,
        )?;
        let selection = payload.select(&Selector::new(payload.shipped_gates("Default")));
        Ok(Self {
            folder: folder.to_owned(),
            version: payload.release().version().to_string(),
            gates: payload
                .shipped_feature_gate("Default")
                .map(|gate| gate.to_value()["status"].take()),
            manifests: selection
                .included()
                .filter(|entry| !entry.is_deletion())
                .map(|entry| prepare(entry.manifest(), &Settings::default()))
                .collect::<Result<_, _>>()?,
        })
    }
}

pub(super) struct Stage {
    pub(super) sandbox: Sandbox,
    /// Of the operator; it may lead through a proxy.
    pub(super) kubeconfig: PathBuf,
    stand_ins: Option<(Operators, Kubelet)>,
}

impl Stage {
    pub(super) async fn new(release: &Release) -> anyhow::Result<Self> {
        let sandbox = Sandbox::start().await?;
        let real = test_data().map(|data| data.join("crds"));
        sandbox
            .install_crds(
                real.clone()
                    .unwrap_or_else(|| workspace_root().join("deploy/crds")),
            )
            .await;
        for name in NAMESPACES {
            sandbox
                .apply(&object(
                    "v1",
                    "Namespace",
                    "",
                    &format!("openshift-{name}"),
                    json!({}),
                ))
                .await;
        }
        for [group, version, kind, scope] in KINDS {
            let mut crd = custom_resource(
                group,
                version,
                kind,
                scope,
                json!({"type": "object", "x-kubernetes-preserve-unknown-fields": true}),
            );
            crd["metadata"]["annotations"] =
                json!({"api-approved.kubernetes.io": "unapproved, for a benchmark"});
            sandbox.install_crd(&crd).await;
        }
        let config = |kind, name, rest| object("config.openshift.io/v1", kind, "", name, rest);
        sandbox
            .create(&config(
                "ClusterVersion",
                "version",
                json!({"spec": {"clusterID": "0e5c8b62-5f4e-4c53-9b1a-6d1c7a3f2e90"}}),
            ))
            .await;
        if real.is_some() {
            let mut status = release
                .gates
                .clone()
                .unwrap_or_else(|| json!({"featureGates": [{}, {"version": "1.0.1"}]}));
            status["featureGates"][0]["version"] = release.version.as_str().into();
            sandbox
                .apply(&config(
                    "FeatureGate",
                    "cluster",
                    json!({"spec": {}, "status": status}),
                ))
                .await;
        }
        Ok(Self {
            kubeconfig: sandbox.kubeconfig_for(USER),
            sandbox,
            stand_ins: None,
        })
    }

    /// Takes a pod from the Deployment `name`, and gives it none back.
    pub(super) fn lose_pods(&self, name: &str) {
        (self.stand_ins.iter()).for_each(|(_, kubelet)| kubelet.set(name, Rollout::Down));
    }

    /// Start the operator of a release, and give the seconds until the history says `Completed`.
    pub(super) async fn roll_out(
        &mut self,
        contender: &Contender,
        release: &Release,
        flags: &[&str],
    ) -> (Process, f64) {
        let (operators, _) = self
            .stand_ins
            .get_or_insert_with(|| (self.sandbox.operators(), self.sandbox.kubelet("")));
        for declared in release
            .manifests
            .iter()
            .filter(|manifest| manifest.id().kind() == "ClusterOperator")
        {
            let versions = declared.to_value()["status"]["versions"].take();
            let pairs = versions
                .as_array()
                .into_iter()
                .flatten()
                .filter_map(|entry| entry["name"].as_str().zip(entry["version"].as_str()));
            operators.report(declared.id().name(), &pairs.collect::<Vec<_>>());
        }
        let mut command = Command::new(&contender.program);
        command
            .args(contender.args)
            .args(flags)
            .arg("--listen=")
            .arg(format!(
                "--release-image=127.0.0.1:1/release:{}",
                release.version
            ));
        command
            .arg("--kubeconfig")
            .arg(&self.kubeconfig)
            .env("PAYLOAD_OVERRIDE", &release.folder)
            .env("NODE_NAME", "master-0");

        let completed = |now: &Value| {
            let newest = &now["status"]["history"][0];
            newest["version"] == *release.version && newest["state"] == "Completed"
        };
        let started = Instant::now();
        let process = Process::spawn(&command);
        self.sandbox
            .wait_for_within(LIMIT, "ClusterVersion", "version", "Completed", completed)
            .await;
        (process, started.elapsed().as_secs_f64())
    }
}

pub(super) fn peak_mib(process: &Process) -> anyhow::Result<f64> {
    Ok(process
        .peak_resident_kib()
        .context("cannot read the process's memory from /proc")? as f64
        / 1024.0)
}

/// User and system time, which Linux counts in hundredths of a second.
pub(super) fn cpu_seconds(process: &Process) -> anyhow::Result<f64> {
    let stat = std::fs::read_to_string(format!("/proc/{}/stat", process.id()))?;
    let fields = stat
        .rsplit_once(") ")
        .context("/proc has an unknown format")?
        .1
        .split(' ');
    Ok(fields
        .skip(11)
        .take(2)
        .map(str::parse::<f64>)
        .sum::<Result<f64, _>>()?
        / 100.0)
}
