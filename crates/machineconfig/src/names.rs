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

pub(crate) const REQUIRED_FOR_UPGRADE: &str =
    "operator.machineconfiguration.openshift.io/required-for-upgrade";

pub(crate) const BUILD_VERSION: &str = "machineconfiguration.openshift.io/generated-by-version";
pub(crate) const CONTROLLER_IMAGE: &str =
    "machineconfiguration.openshift.io/generated-by-controller-image";
pub(crate) const OS_OVERRIDDEN: &str = "machineconfiguration.openshift.io/os-image-url-overridden";
pub(crate) const RELEASE_VERSION: &str = "machineconfiguration.openshift.io/release-image-version";
pub(crate) const SERVICE_CA_ROTATE: &str = "machineconfiguration.openshift.io/service-ca-rotate";
pub(crate) const ROLE: &str = "machineconfiguration.openshift.io/role";
