//! Pools of nodes, and the configurations that they run.

use k8s_openapi::apimachinery::pkg::{apis::meta::v1::LabelSelector, util::intstr::IntOrString};

use crate::{
    Condition, Extra,
    wire::{object, record},
};

object! {
    /// A group of nodes that run one rendered [`MachineConfig`].
    MachineConfigPool("machineconfiguration.openshift.io", "MachineConfigPool", "machineconfigpools")
    spec: MachineConfigPoolSpec, status: MachineConfigPoolStatus
}

record! {
    /// The spec of a [`MachineConfigPool`].
    MachineConfigPoolSpec
    optional {
        /// Selects the MachineConfigs that are rendered into one.
        machine_config_selector: Option<LabelSelector>,
        /// Selects the pool's nodes.
        node_selector: Option<LabelSelector>,
        /// Keeps nodes from moving to a new configuration.
        paused: bool,
        /// How many nodes may be out of service at once; one if unset.
        max_unavailable: Option<IntOrString>,
        /// The configuration that the nodes should run.
        configuration: PoolConfiguration,
    }
}

record! {
    /// The status of a [`MachineConfigPool`].
    MachineConfigPoolStatus
    required {
        /// The nodes in the pool.
        machine_count: i64,
        /// Those at the target configuration.
        updated_machine_count: i64,
        /// Those that are updated, ready and schedulable.
        ready_machine_count: i64,
        /// Those that are unready, cordoned or in mid-update.
        unavailable_machine_count: i64,
        /// Those that failed to apply a configuration.
        degraded_machine_count: i64,
    }
    optional {
        /// The generation of the spec that this status answers.
        observed_generation: i64,
        /// The configuration that every node last ran.
        configuration: PoolConfiguration,
        /// Updated, Updating, Degraded, NodeDegraded, RenderDegraded and others.
        conditions: Vec<Condition>,
    }
}

impl MachineConfigPoolStatus {
    /// The condition of the given type.
    pub fn condition(&self, type_: &str) -> Option<&Condition> {
        self.conditions.iter().find(|c| c.type_ == type_)
    }
}

record! {
    /// A rendered configuration and what it was rendered from.
    PoolConfiguration
    optional {
        /// The name of the rendered [`MachineConfig`].
        name: String,
        /// The MachineConfigs that went into it.
        source: Vec<ObjectReference>,
    }
}

record! {
    /// Names another object.
    ObjectReference
    optional {
        /// Its API version.
        api_version: String,
        /// Its kind.
        kind: String,
        /// Its namespace, if it has one.
        namespace: String,
        /// Its name.
        name: String,
    }
}

impl ObjectReference {
    /// A reference by name alone. `namespace` is empty for a cluster-scoped object.
    pub fn new(namespace: &str, name: &str) -> Self {
        Self {
            namespace: namespace.into(),
            name: name.into(),
            ..Self::default()
        }
    }
}

object! {
    /// A fragment of node configuration, or the rendered whole.
    MachineConfig("machineconfiguration.openshift.io", "MachineConfig", "machineconfigs")
    spec: MachineConfigSpec, status: Extra
}

record! {
    /// The spec of a [`MachineConfig`]. The Ignition config, which can be large, is in `extra`.
    MachineConfigSpec
    optional {
        /// The pull spec of the operating system.
        #[serde(rename = "osImageURL")]
        os_image_url: String,
        /// The pull spec of its extensions.
        #[serde(rename = "baseOSExtensionsContainerImage")]
        base_os_extensions_container_image: String,
    }
}
