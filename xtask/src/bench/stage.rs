//! A fresh cluster as an installer leaves it.

use std::{
    env, fs,
    path::{Path, PathBuf},
    process::{Command, Output},
    time::Instant,
};

use anyhow::bail;
use plimsoll_sandbox::{Kubelet, Operators, Rollout, Sandbox, data_folder, workspace_root};
use serde_json::json;

use super::{
    generated::{custom_resource, object},
    release::Release,
};

/// The user as whom a contender appears in the audit log.
pub(super) const USER: &str = "contender";
/// The OpenShift payload uses these namespaces and kinds, and does not create them.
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

/// What a contender spent on one release.
#[derive(Clone, Copy, Default)]
pub(super) struct Cost {
    pub(super) seconds: f64,
    /// User and system time.
    pub(super) cpu_seconds: f64,
    pub(super) peak_mib: f64,
}

impl Cost {
    /// Adds a process that ran after the others.
    pub(super) fn add(&mut self, next: Self) {
        self.seconds += next.seconds;
        self.cpu_seconds += next.cpu_seconds;
        self.peak_mib = self.peak_mib.max(next.peak_mib);
    }
}

pub(super) struct Stage {
    pub(super) sandbox: Sandbox,
    /// The contender's kubeconfig, which may lead through a proxy.
    pub(super) kubeconfig: PathBuf,
    stand_ins: Option<(Operators, Kubelet)>,
}

impl Stage {
    pub(super) async fn new(release: &Release) -> anyhow::Result<Self> {
        let sandbox = Sandbox::start().await?;
        let real = Some(data_folder().join("crds")).filter(|crds| crds.is_dir());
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

    /// Reports that no pod of the Deployment `name` is ready.
    pub(super) fn lose_pods(&self, name: &str) {
        (self.stand_ins.iter()).for_each(|(_, kubelet)| kubelet.set(name, Rollout::Down));
    }

    /// Has stand-ins complete every rollout, and report the versions that the release expects.
    pub(super) fn stand_in_for(&mut self, release: &Release) {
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
    }

    /// Runs a client to its end in the sandbox's folder. GNU `time` reports its CPU time and memory.
    pub(super) async fn run(
        &self,
        program: &Path,
        args: &[&str],
    ) -> anyhow::Result<(Cost, Output)> {
        let (dir, usage) = (self.sandbox.dir(), tempfile::NamedTempFile::new()?);
        let mut command = Command::new("time");
        command.args(["--quiet", "--format=%U %S %M", "--output"]);
        command.arg(usage.path()).arg(program).args(args);
        // The user's own settings and caches must not change what is measured.
        command.env_clear().current_dir(dir).env("HOME", dir);
        command.envs(env::var_os("PATH").map(|path| ("PATH", path)));
        command.env("KUBECONFIG", &self.kubeconfig);
        let started = Instant::now();
        let output = self.sandbox.run(&mut command).await;
        let seconds = started.elapsed().as_secs_f64();
        let usage = fs::read_to_string(usage.path())?;
        let numbers = Vec::from_iter(
            usage
                .split_whitespace()
                .map_while(|word| word.parse::<f64>().ok()),
        );
        let [user, system, peak_kib] = numbers[..] else {
            let stderr = String::from_utf8_lossy(&output.stderr);
            bail!("`time` must be GNU time, and wrote {usage:?}: {stderr}");
        };
        let cost = Cost {
            seconds,
            cpu_seconds: user + system,
            peak_mib: peak_kib / 1024.0,
        };
        Ok((cost, output))
    }
}
