//! Names that upstream's programs and the release agree on.

/// The namespace of the operator and its operands.
pub const NAMESPACE: &str = "openshift-machine-config-operator";

/// The name of the ClusterOperator, and of the Lease.
pub const NAME: &str = "machine-config";

pub(crate) const GROUP: &str = "machineconfiguration.openshift.io";
pub(crate) const API_VERSION: &str = "machineconfiguration.openshift.io/v1";
/// The name of every object of which a cluster has one.
pub(crate) const CLUSTER: &str = "cluster";
pub(crate) const MACHINE_API_NAMESPACE: &str = "openshift-machine-api";
pub(crate) const BUILDER: &str = "machine-os-builder";
pub(crate) const CONTROLLER_CONFIG: &str = "machine-config-controller";
pub(crate) const PULLER: &str = "machine-os-puller";
/// The Secret with which a build can install RHEL's packages.
pub(crate) const ENTITLEMENT: &str = "etc-pki-entitlement";
/// The control plane's pool.
pub(crate) const MASTER: &str = "master";

pub(crate) const REQUIRED_FOR_UPGRADE: &str =
    "operator.machineconfiguration.openshift.io/required-for-upgrade";

pub(crate) const BUILD_VERSION: &str = "machineconfiguration.openshift.io/generated-by-version";
pub(crate) const CONTROLLER_IMAGE: &str =
    "machineconfiguration.openshift.io/generated-by-controller-image";
pub(crate) const OS_OVERRIDDEN: &str = "machineconfiguration.openshift.io/os-image-url-overridden";
pub(crate) const RELEASE_VERSION: &str = "machineconfiguration.openshift.io/release-image-version";
pub(crate) const SERVICE_CA_ROTATE: &str = "machineconfiguration.openshift.io/service-ca-rotate";
pub(crate) const ROLE: &str = "machineconfiguration.openshift.io/role";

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
}
