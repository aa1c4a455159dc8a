//! The object on which one operator reports.

use crate::{
    Condition, Extra,
    wire::{object, record},
};

object! {
    /// One operator's report on itself and its operands.
    ClusterOperator("config.openshift.io", "ClusterOperator", "clusteroperators")
    spec: Extra, status: ClusterOperatorStatus
}

record! {
    /// The status of a [`ClusterOperator`].
    #[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
    ClusterOperatorStatus
    optional {
        /// Available, Progressing, Degraded, Upgradeable and any others.
        conditions: Vec<Condition>,
        /// The versions that have rolled out. The operator's own is named `operator`.
        versions: Vec<OperandVersion>,
        /// The objects worth collecting for a diagnosis.
        related_objects: Vec<RelatedObject>,
        /// Whatever else the operator wants to say, as a JSON object.
        extension: Option<serde_json::Value>,
    }
}

impl ClusterOperatorStatus {
    /// The version reported under `name`.
    pub fn version(&self, name: &str) -> Option<&str> {
        let entry = self.versions.iter().find(|entry| entry.name == name)?;
        Some(&entry.version)
    }

    /// The condition of the given type.
    pub fn condition(&self, type_: &str) -> Option<&Condition> {
        self.conditions.iter().find(|c| c.type_ == type_)
    }
}

record! {
    /// The version of the operator or of one operand.
    #[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
    OperandVersion
    required {
        /// `operator`, or the operand's name.
        name: String,
        /// A version or a pull spec.
        version: String,
    }
}

impl OperandVersion {
    /// An entry for `status.versions`.
    pub fn new(name: impl Into<String>, version: impl Into<String>) -> Self {
        Self {
            name: name.into(),
            version: version.into(),
            extra: Extra::new(),
        }
    }
}

record! {
    /// An entry of `status.relatedObjects`.
    #[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
    RelatedObject
    required {
        /// The API group; empty for the core group.
        group: String,
        /// The lower-case plural, such as `namespaces`.
        resource: String,
        /// The object's name; empty selects every object of the resource.
        name: String,
    }
    optional {
        /// Empty for a cluster-scoped object.
        namespace: String,
    }
}

impl RelatedObject {
    /// A reference to an object. `namespace` is empty for a cluster-scoped one.
    pub fn new(group: &str, resource: &str, namespace: &str, name: &str) -> Self {
        Self {
            group: group.into(),
            resource: resource.into(),
            namespace: namespace.into(),
            name: name.into(),
            extra: Extra::new(),
        }
    }
}
