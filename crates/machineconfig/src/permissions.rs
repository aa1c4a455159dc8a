//! The rights that the operator needs.

use plimsoll_manifest::Errors;
use plimsoll_rollout::Permissions;

use crate::{
    config::sources::{CONFIG_MAPS, PULL_SECRET, Place, USER_NAMESPACE},
    names::{CONTROLLER_CONFIG, GROUP, NAME, NAMESPACE},
    operand::{Operand, Settings, built_in_pools},
};

const CONFIG: &str = "config.openshift.io";
const WATCH: &[&str] = &["list", "watch"];

/// The least RBAC with which `plimsoll machine-config start` runs.
///
/// It includes the right to write the operands' roles, so guard it as you would `cluster-admin`.
///
/// ```
/// let rules = plimsoll_machineconfig::permissions()?.rules();
/// assert!(rules[""].iter().all(|rule| rule["resources"][0] != "nodes"));
/// # Ok::<(), plimsoll_manifest::Errors>(())
/// ```
///
/// # Errors
///
/// Only if this crate's own manifests are malformed.
pub fn permissions() -> Result<Permissions, Errors> {
    let mut manifests = built_in_pools()?;
    for operand in Operand::ALL {
        manifests.extend(operand.manifests(&Settings::default())?);
    }
    let mut rights = Permissions::for_runner(NAME, NAMESPACE, NAME)
        .allow_manifests(&manifests, NAMESPACE)
        .allow("", GROUP, "machineconfigpools", "", &["create"])
        .allow("", GROUP, "controllerconfigs", "", &["create"])
        .allow(
            "",
            GROUP,
            "controllerconfigs",
            CONTROLLER_CONFIG,
            &["update"],
        )
        .allow(USER_NAMESPACE, "", "configmaps", "", WATCH)
        .allow(USER_NAMESPACE, "", "secrets", PULL_SECRET, WATCH);
    for Place(namespace, name) in CONFIG_MAPS {
        rights = rights.allow(namespace, "", "configmaps", name, WATCH);
    }
    for (group, resource, name) in [
        (GROUP, "controllerconfigs", CONTROLLER_CONFIG),
        (GROUP, "machineconfigpools", ""),
        (GROUP, "machineconfigs", ""),
        (CONFIG, "clusterversions", "version"),
        (CONFIG, "dnses", "cluster"),
        (CONFIG, "images", "cluster"),
        (CONFIG, "infrastructures", "cluster"),
        (CONFIG, "networks", "cluster"),
        (CONFIG, "proxies", "cluster"),
    ] {
        // A kind that is absent is awaited through its CRD.
        let crd = format!("{resource}.{group}");
        rights = rights.allow("", group, resource, name, WATCH).allow(
            "",
            "apiextensions.k8s.io",
            "customresourcedefinitions",
            &crd,
            &["watch"],
        );
    }
    Ok(rights)
}
