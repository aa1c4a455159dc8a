//! The permissions that the operator needs.

use plimsoll_api::ControllerConfigSpec;
use plimsoll_apply::is_custom;
use plimsoll_manifest::Errors;
use plimsoll_rollout::Permissions;

use crate::{
    config::sources::KUBECONFIG_DATA,
    names::{
        BUILDER, CLUSTER, CONTROLLER_CONFIG, GROUP, MACHINE_API_NAMESPACE, NAME, NAMESPACE, Operand,
    },
    operand::{self, Settings, admission, built_in_pools, network},
    task::manifests,
    upkeep::published,
    watches::Watches,
};

const OPERATOR: &str = "operator.openshift.io";
/// For objects that are named after a pool or a node.
const KEEP: &[&str] = &["get", "list", "watch", "create", "patch", "delete"];

/// The least RBAC with which `plimsoll machine-config start` runs.
///
/// It includes the permission to write the operands' roles, so guard it as you would `cluster-admin`.
///
/// ```
/// let rules = plimsoll_machineconfig::permissions()?.rules();
/// assert!(rules["kube-system"].iter().all(|rule| rule["resources"][0] != "secrets"));
/// # Ok::<(), plimsoll_manifest::Errors>(())
/// ```
///
/// # Errors
///
/// Only if this crate's own manifests are malformed.
pub fn permissions() -> Result<Permissions, Errors> {
    let settings = Settings::default();
    let policies = admission::Optional {
        control_plane_boot_images: true,
        os_streams: true,
        internal_release: true,
    };
    let objects = [
        built_in_pools(true),
        Operand::ALL
            .map(|operand| operand.objects(&settings))
            .concat(),
        network::policies(),
        admission::objects(policies),
        operand::builder_access(),
        vec![
            operand::builder(&settings),
            published::registry_cas(&ControllerConfigSpec::default()),
        ],
    ];
    let mut permissions = Permissions::for_runner(NAME, NAMESPACE, NAME)
        .allow_manifests(&manifests(objects.concat())?, NAMESPACE);
    let writes: [(_, _, _, _, &[_]); 15] = [
        ("", GROUP, "controllerconfigs", "", &["create"]),
        (
            "",
            GROUP,
            "controllerconfigs",
            CONTROLLER_CONFIG,
            &["update"],
        ),
        (
            "",
            GROUP,
            "machineconfignodes",
            "",
            &["create", "patch", "delete"],
        ),
        ("", GROUP, "machineconfigpools", "", &["create"]),
        ("", GROUP, "machineconfigs", "", KEEP),
        ("", OPERATOR, "machineconfigurations", "", &["create"]),
        ("", OPERATOR, "machineconfigurations", CLUSTER, &["patch"]),
        (
            "",
            OPERATOR,
            "machineconfigurations/status",
            CLUSTER,
            &["update"],
        ),
        // Whoever binds an admission policy must be able to read its parameters.
        ("", "config.openshift.io", "clusterversions", "", &["get"]),
        ("", "config.openshift.io", "infrastructures", "", &["get"]),
        ("", GROUP, "osimagestreams", "", &["get"]),
        (MACHINE_API_NAMESPACE, "", "secrets", "", KEEP),
        (NAMESPACE, "", "secrets", "", KEEP),
        (NAMESPACE, "", "configmaps", KUBECONFIG_DATA.1, &["update"]),
        (NAMESPACE, "apps", "deployments", BUILDER, &["delete"]),
    ];
    for (namespace, group, resource, name, verbs) in writes {
        permissions = permissions.allow(namespace, group, resource, name, verbs);
    }
    permissions = permissions.allow(NAMESPACE, "", "configmaps", "", &["create"]);
    for input in Watches::inputs() {
        let resource = &input.resource;
        permissions = permissions.allow(
            input.namespace,
            resource.group(),
            resource.plural(),
            input.name,
            &["list", "watch"],
        );
        // A kind that is absent is awaited through its CRD.
        if is_custom(resource.group()) {
            let crd = resource.to_string();
            permissions = permissions.allow(
                "",
                "apiextensions.k8s.io",
                "customresourcedefinitions",
                &crd,
                &["watch"],
            );
        }
    }
    Ok(permissions)
}
