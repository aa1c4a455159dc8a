//! What differs between the operators: their releases, their goals and who reports on those.

mod cluster_version;
mod component;
mod machine_config;
mod manifests;

use std::{ffi::OsString, fmt, path::PathBuf};

pub(crate) use manifests::write;
use plimsoll_sandbox::{
    Cluster, Health, Journal, Kubelet, MCO_NAMESPACE, Operators, Pools, Registry, workspace_root,
};
use serde_json::json;

use crate::goal::{Goal, Plan};

/// One of the three operators.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Operator {
    /// `plimsoll component`, with four tasks.
    Component,
    /// `plimsoll machine-config`, with two masters.
    MachineConfig,
    /// `plimsoll cluster-version`, with four run levels.
    ClusterVersion,
}

impl Operator {
    /// Every operator.
    pub const ALL: [Self; 3] = [Self::Component, Self::MachineConfig, Self::ClusterVersion];

    /// The value of the label on what it applies.
    pub(crate) fn label(self) -> &'static str {
        match self {
            Self::Component => component::NAME,
            Self::MachineConfig => "machine-config",
            Self::ClusterVersion => "cluster-version",
        }
    }
}

impl fmt::Display for Operator {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Component => "component",
            _ => self.label(),
        })
    }
}

/// A generated release. Each changes every workload.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Release {
    number: u32,
    /// Whether the running process takes it up, with only the operands' versions changing.
    in_place: bool,
}

impl Release {
    /// The first release, for an empty lane.
    pub const INSTALL: Self = Self {
        number: 1,
        in_place: false,
    };
    /// The release after it.
    pub const UPDATE: Self = Self {
        number: 2,
        in_place: false,
    };
    pub(crate) const BOTH: [Self; 2] = [Self::INSTALL, Self::UPDATE];

    pub(crate) fn in_place(number: u32) -> Self {
        Self {
            number,
            in_place: true,
        }
    }

    fn version(self) -> String {
        format!("1.0.{}", self.number)
    }

    /// The version of the operator's own process.
    fn operator_version(self) -> String {
        if self.in_place { Self::INSTALL } else { self }.version()
    }
}

pub(crate) const LABEL: &str = "plimsoll.dev/operator";

pub(crate) struct Subject {
    pub(crate) operator: Operator,
    cluster: Cluster,
    dir: PathBuf,
    kubelet: Kubelet,
    pools: Option<Pools>,
    release_stand_ins: Option<(Operators, Registry)>,
}

impl Subject {
    pub(crate) async fn new(cluster: &Cluster, operator: Operator) -> Self {
        cluster
            .install_crds(workspace_root().join("deploy/crds"))
            .await;
        let namespace = match operator {
            Operator::Component => component::NAME,
            Operator::MachineConfig => MCO_NAMESPACE,
            Operator::ClusterVersion => cluster_version::NAMESPACE,
        };
        let metadata = json!({"name": namespace});
        cluster
            .apply(&json!({"apiVersion": "v1", "kind": "Namespace", "metadata": metadata}))
            .await;
        if operator == Operator::MachineConfig {
            machine_config::install(cluster).await;
        }
        Self {
            operator,
            cluster: cluster.clone(),
            dir: cluster.dir().join(format!("soak-{operator}")),
            kubelet: cluster.kubelet(namespace),
            pools: None,
            release_stand_ins: match operator {
                Operator::ClusterVersion => Some((cluster.operators(), Registry::start().await)),
                _ => None,
            },
        }
    }

    /// The object whose status the operator writes.
    pub(crate) fn report(&self) -> (String, String) {
        match self.operator {
            Operator::ClusterVersion => ("ClusterVersion".into(), "version".into()),
            operator => ("ClusterOperator".into(), operator.label().into()),
        }
    }

    /// The ClusterOperators for `plimsoll check`.
    pub(crate) fn checked(&self) -> &'static [&'static str] {
        match self.operator {
            Operator::Component => &[component::NAME],
            Operator::MachineConfig => &["machine-config"],
            Operator::ClusterVersion => &cluster_version::OPERATORS,
        }
    }

    pub(crate) fn lease(&self) -> &'static str {
        match self.operator {
            Operator::Component => "shop/shop",
            Operator::MachineConfig => "openshift-machine-config-operator/machine-config",
            Operator::ClusterVersion => "openshift-cluster-version/version",
        }
    }

    /// A journal of all that the operator writes, except events and its Lease.
    pub(crate) async fn journal(&self) -> Journal {
        let labelled = format!("labelSelector={LABEL}%3D{}", self.operator.label());
        let named = |test: &str, name: &str| format!("metadata.name{test}{name}");
        let own = format!("fieldSelector={}", named("%3D", self.operator.label()));
        let others =
            [Operator::Component, Operator::MachineConfig].map(|o| named("!%3D", o.label()));
        let others = format!("fieldSelector={}", others.join(","));
        let mut scopes = match self.operator {
            Operator::Component => vec![("ClusterOperator", &*own), ("Job", &labelled)],
            Operator::MachineConfig => vec![
                ("ClusterOperator", &*own),
                ("ControllerConfig", ""),
                ("MachineConfigPool", ""),
                ("ClusterRole", &labelled),
                ("ClusterRoleBinding", &labelled),
                ("Secret", &labelled),
            ],
            Operator::ClusterVersion => {
                vec![
                    ("ClusterVersion", ""),
                    ("ClusterOperator", &others),
                    ("Job", &labelled),
                ]
            }
        };
        let kinds = [
            "ConfigMap",
            "ServiceAccount",
            "Role",
            "RoleBinding",
            "Deployment",
            "DaemonSet",
        ];
        scopes.extend(kinds.map(|kind| (kind, &*labelled)));
        self.cluster.journal(&scopes).await
    }

    /// Forgets the releases so far. The journal's objects are the caller's to delete.
    pub(crate) async fn wipe(&mut self) {
        let _ = std::fs::remove_dir_all(&self.dir);
        let (namespace, _) = self.lease().split_once('/').unwrap_or_default();
        let inventory = format!("{namespace}/plimsoll-{}-inventory", self.operator.label());
        if !self.cluster.get("ConfigMap", &inventory).await.is_null() {
            self.cluster.delete("ConfigMap", &inventory).await;
        }
        if self.pools.take().is_some() {
            machine_config::wipe(&self.cluster).await;
        }
    }

    /// The cluster-version operator is asked for an update; the others are redeployed.
    pub(crate) fn is_replaced_by(&self, release: Release) -> bool {
        !release.in_place && self.operator != Operator::ClusterVersion
    }

    /// Puts a release in place, and returns the command line of its operator.
    pub(crate) async fn deliver(&mut self, release: Release) -> Vec<OsString> {
        let (cluster, dir) = (&self.cluster, &self.dir);
        match (self.operator, &self.release_stand_ins) {
            (_, Some((_, registry))) => {
                cluster_version::deliver(cluster, registry, dir, release).await
            }
            (Operator::MachineConfig, _) => {
                machine_config::deliver(cluster, &mut self.pools, dir, release).await
            }
            _ => component::deliver(dir, release),
        }
    }

    pub(crate) fn plan(&self, release: Release) -> Plan {
        match self.operator {
            Operator::Component => component::plan(release),
            Operator::MachineConfig => machine_config::plan(),
            Operator::ClusterVersion => cluster_version::plan(release),
        }
    }

    /// Keeps a goal's stand-in from making it ready.
    pub(crate) fn hold(&self, goal: &Goal) {
        match (goal.kind(), &self.release_stand_ins, &self.pools) {
            ("ClusterOperator", Some((operators, _)), _) => {
                operators.set(goal.name(), Health::Silent)
            }
            ("MachineConfigPool", _, Some(pools)) => pools.hold(goal.name()),
            _ if goal.runs_pods() && goal.awaited => self.kubelet.hold(goal.name()),
            _ if goal.runs_pods() => self.kubelet.release(goal.name()),
            _ => {}
        }
    }

    /// Ends a [`hold`](Self::hold).
    pub(crate) fn free(&self, goal: &Goal, release: Release) {
        match (goal.kind(), &self.release_stand_ins, &self.pools) {
            ("ClusterOperator", Some((operators, _)), _) => {
                operators.report(goal.name(), &[("operator", &release.version())]);
                operators.release(goal.name());
            }
            ("MachineConfigPool", _, Some(pools)) => pools.release(goal.name()),
            _ if goal.runs_pods() => self.kubelet.release(goal.name()),
            _ => {}
        }
    }
}
