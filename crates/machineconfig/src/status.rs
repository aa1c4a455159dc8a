//! What the operator adds to its ClusterOperator. A part whose input cannot be read keeps its last value.

use plimsoll_api::RelatedObject;
use plimsoll_clusteroperator::Pass;
use plimsoll_conditions::{Reason, Update};
use plimsoll_runtime::ApiError;

use crate::{
    names::{CLUSTER, CONTROLLER_CONFIG, GROUP},
    pools,
    upkeep::boot_images,
    watches::Watches,
};

pub(crate) fn annotate(pass: &mut Pass, watches: &Watches, version: &str) {
    let objects = [
        (GROUP, "containerruntimeconfigs", ""),
        (GROUP, "controllerconfigs", CONTROLLER_CONFIG),
        (GROUP, "kubeletconfigs", ""),
        (GROUP, "machineconfigpools", "master"),
        (GROUP, "machineconfigpools", "worker"),
        (GROUP, "machineconfigpools", ""),
        (GROUP, "machineconfigs", ""),
        ("operator.openshift.io", "machineconfigurations", ""),
        ("", "nodes", ""),
    ];
    pass.relate(
        objects.map(|(group, resource, name)| RelatedObject::new(group, resource, "", name)),
    );
    // Where the static pods that MachineConfigs bring run.
    let platforms = [
        "cloud-platform",
        "kni",
        "nutanix",
        "openstack",
        "ovirt",
        "vsphere",
    ];
    pass.relate(
        platforms.map(|name| {
            RelatedObject::new("", "namespaces", "", &format!("openshift-{name}-infra"))
        }),
    );
    if let Ok(pools) = watches.pools.list() {
        pass.set_extension(
            pools
                .iter()
                .map(|pool| (pool.name().to_owned(), pools::message(pool).into()))
                .collect(),
        );
    }
    if let Ok(blocker) = upgrade_blocker(watches, version) {
        pass.set_upgradeable(
            blocker.map(|(reason, message)| (Reason::from_static(reason), message)),
        );
    }
    if let Ok(condition) = evaluation(watches) {
        pass.set_condition(condition);
    }
}

fn upgrade_blocker(
    watches: &Watches,
    version: &str,
) -> Result<Option<(&'static str, String)>, ApiError> {
    let pools = watches.pools.list()?;
    if let Some(message) = pools::upgrade_blocker(&pools) {
        return Ok(Some(("DegradedPool", message)));
    }
    if let Some(message) = pools::interrupted_builds(&pools) {
        return Ok(Some(("InterruptedBuild", message)));
    }
    let configuration = watches.configuration.get("", CLUSTER)?.unwrap_or_default();
    let skew = boot_images::upgrade_blocker(&configuration["status"], &watches.gates(version)?);
    Ok(skew.map(|message| ("ClusterBootImageSkewError", message)))
}

/// Settings that a later release may drop. The condition only informs.
fn evaluation(watches: &Watches) -> Result<Update, ApiError> {
    let (kubelets, runtimes) = (
        watches.kubelet_configs.list()?,
        watches.runtime_configs.list()?,
    );
    let swaps = kubelets
        .iter()
        .any(|config| config["spec"]["kubeletConfig"]["failSwapOn"] == false);
    let runc = runtimes
        .iter()
        .any(|config| config["spec"]["containerRuntimeConfig"]["defaultRuntime"] == "runc");
    let findings = [
        swaps.then_some((
            "FailSwapOn",
            "a KubeletConfig sets failSwapOn: false, which OpenShift does not support",
        )),
        runc.then_some((
            "Runc",
            "a ContainerRuntimeConfig chooses runc, which crun is replacing",
        )),
    ];
    let (reasons, messages): (Vec<_>, Vec<_>) = findings.into_iter().flatten().unzip();
    let reason = Reason::join(reasons.into_iter().map(Reason::from_static));
    Ok(
        Update::new("EvaluationConditionsDetected", reason.is_some())
            .with_reason(reason.unwrap_or(Reason::AS_EXPECTED))
            .with_message(messages.join("; ")),
    )
}
