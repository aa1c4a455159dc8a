//! The three programs that the operator deploys, and the objects that each needs.

mod access;
mod running;
mod workload;

use plimsoll_manifest::{Errors, Manifest, Origin};
pub(crate) use running::Running;
pub(crate) use workload::Settings;

/// One of upstream's programs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Operand {
    Daemon,
    Controller,
    Server,
}

impl Operand {
    /// In the order in which they roll out.
    pub(crate) const ALL: [Self; 3] = [Self::Daemon, Self::Controller, Self::Server];

    /// The name of its program, workload, container and ServiceAccount.
    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::Daemon => "machine-config-daemon",
            Self::Controller => "machine-config-controller",
            Self::Server => "machine-config-server",
        }
    }

    /// Its key in the layout of `images.json` that has one image each.
    pub(crate) fn images_key(self) -> &'static str {
        match self {
            Self::Daemon => "machineConfigDaemon",
            Self::Controller => "machineConfigController",
            Self::Server => "machineConfigServer",
        }
    }

    /// Its entry in the ClusterOperator's versions.
    pub(crate) fn version_name(self) -> String {
        self.images_key().to_lowercase()
    }

    /// What its pods rely on, and last its workload.
    pub(crate) fn manifests(self, settings: &Settings) -> Result<Vec<Manifest>, Errors> {
        let objects = access::objects(self)
            .into_iter()
            .chain(workload::objects(self, settings));
        objects
            .map(|object| Manifest::from_value(object, Origin::new(self.name(), 1)))
            .collect()
    }
}

/// The pools `master` and `worker`, as they are first created.
pub(crate) fn built_in_pools() -> Result<Vec<Manifest>, Errors> {
    plimsoll_manifest::parse("pools.yaml", include_bytes!("pools.yaml"))
}
