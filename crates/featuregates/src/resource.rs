//! The part of OpenShift's FeatureGate resource that an operator reads.

use serde::{Deserialize, Serialize};

/// The feature set of a cluster that names none.
pub const DEFAULT_FEATURE_SET: &str = "Default";

/// The `config.openshift.io/v1` FeatureGate, reduced to its feature set and its gates by version.
///
/// Other fields are dropped on reading, so never write this back over a live object.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct FeatureGate {
    #[cfg(feature = "watch")]
    pub(crate) metadata: kube::core::ObjectMeta,
    #[serde(deserialize_with = "or_default")]
    spec: Spec,
    #[serde(deserialize_with = "or_default")]
    status: Status,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Spec {
    #[serde(
        deserialize_with = "or_default",
        skip_serializing_if = "String::is_empty"
    )]
    feature_set: String,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Status {
    #[serde(deserialize_with = "or_default")]
    feature_gates: Vec<Entry>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Entry {
    version: String,
    #[serde(deserialize_with = "or_default")]
    pub(crate) enabled: Vec<Gate>,
    #[serde(deserialize_with = "or_default")]
    pub(crate) disabled: Vec<Gate>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Gate {
    pub(crate) name: String,
}

/// Go writes an empty list as `null`.
fn or_default<'de, D: serde::Deserializer<'de>, T: Deserialize<'de> + Default>(
    deserializer: D,
) -> Result<T, D::Error> {
    Option::deserialize(deserializer).map(Option::unwrap_or_default)
}

impl FeatureGate {
    /// The API group.
    pub const GROUP: &str = "config.openshift.io";
    /// The API version within the group.
    pub const VERSION: &str = "v1";
    /// The kind.
    pub const KIND: &str = "FeatureGate";
    /// The resource's name in URLs.
    pub const PLURAL: &str = "featuregates";
    /// The name of the one object that counts.
    pub const NAME: &str = "cluster";

    /// A FeatureGate that lists no version yet.
    pub fn new(feature_set: impl Into<String>) -> Self {
        let mut gate = Self::default();
        gate.spec.feature_set = feature_set.into();
        gate
    }

    /// Adds the gates of one version.
    #[must_use]
    pub fn with_version(mut self, version: &str, enabled: &[&str], disabled: &[&str]) -> Self {
        let gates = |names: &[&str]| {
            names
                .iter()
                .map(|&name| Gate { name: name.into() })
                .collect()
        };
        self.status.feature_gates.push(Entry {
            version: version.into(),
            enabled: gates(enabled),
            disabled: gates(disabled),
        });
        self
    }

    /// `spec.featureSet`, or [`DEFAULT_FEATURE_SET`] if that is empty.
    pub fn feature_set(&self) -> &str {
        match self.spec.feature_set.as_str() {
            "" => DEFAULT_FEATURE_SET,
            set => set,
        }
    }

    /// The versions that the status lists, in its order.
    pub fn versions(&self) -> impl Iterator<Item = &str> {
        self.status
            .feature_gates
            .iter()
            .map(|entry| entry.version.as_str())
    }

    pub(crate) fn entries(&self, version: &str) -> impl Iterator<Item = &Entry> {
        self.status
            .feature_gates
            .iter()
            .filter(move |entry| entry.version == version)
    }
}
