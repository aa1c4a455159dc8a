//! The tasks of a pass.

use std::sync::Arc;

use plimsoll_manifest::{Errors, Manifest, Origin};
use plimsoll_tasks::{Failure, Outcome};
use serde_json::Value;

use crate::{config::Config, names::Operand};

#[derive(Clone, Copy, Debug)]
pub(crate) enum Kind {
    Pools,
    Deploy(Operand),
    RequiredPools,
    Configuration,
    Nodes,
    NetworkPolicies,
    AdmissionPolicies,
    KubeconfigCa,
    RegistryCas,
    UserData,
    Builder,
}

impl Kind {
    /// In the order in which they run.
    pub(crate) const ALL: [Self; 13] = [
        Self::Pools,
        Self::Deploy(Operand::Daemon),
        Self::Deploy(Operand::Controller),
        Self::Deploy(Operand::Server),
        Self::RequiredPools,
        Self::Configuration,
        Self::Nodes,
        Self::NetworkPolicies,
        Self::AdmissionPolicies,
        Self::KubeconfigCa,
        Self::RegistryCas,
        Self::UserData,
        Self::Builder,
    ];
}

pub(crate) struct Task {
    pub(crate) kind: Kind,
    pub(crate) config: Arc<Config>,
    /// An error is how the task ends. It concerns no other task.
    pub(crate) manifests: Result<Vec<Manifest>, Outcome>,
}

impl Task {
    pub(crate) fn new(
        kind: Kind,
        config: &Arc<Config>,
        objects: Result<Vec<Value>, Outcome>,
    ) -> Self {
        Self {
            kind,
            config: config.clone(),
            manifests: objects.and_then(|objects| Ok(manifests(objects).map_err(Failure::new)?)),
        }
    }
}

pub(crate) fn manifests(objects: Vec<Value>) -> Result<Vec<Manifest>, Errors> {
    let manifest = |object| Manifest::from_value(object, Origin::new("machine-config", 1));
    objects.into_iter().map(manifest).collect()
}

impl plimsoll_rollout::Task for Task {
    fn name(&self) -> &str {
        match self.kind {
            Kind::Pools => "MachineConfigPools",
            Kind::Deploy(Operand::Daemon) => "MachineConfigDaemon",
            Kind::Deploy(Operand::Controller) => "MachineConfigController",
            Kind::Deploy(Operand::Server) => "MachineConfigServer",
            Kind::RequiredPools => "RequiredPools",
            Kind::Configuration => "MachineConfiguration",
            Kind::Nodes => "MachineConfigNode",
            Kind::NetworkPolicies => "NetworkPolicies",
            Kind::AdmissionPolicies => "AdmissionPolicies",
            Kind::KubeconfigCa => "KubeconfigCA",
            Kind::RegistryCas => "RegistryCAs",
            Kind::UserData => "UserData",
            Kind::Builder => "MachineOSBuilder",
        }
    }

    fn manifests(&self) -> &[Manifest] {
        self.manifests.as_deref().unwrap_or_default()
    }

    fn is_independent(&self) -> bool {
        !matches!(
            self.kind,
            Kind::Pools | Kind::Deploy(_) | Kind::RequiredPools
        )
    }
}
