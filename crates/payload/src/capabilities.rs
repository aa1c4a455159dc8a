//! The optional parts of a cluster, and which of them are on.

use std::collections::BTreeSet;

use plimsoll_featuregates::Gates;

const CURRENT: &str = "vCurrent";

/// Each baseline, with what it adds to those above it.
const BASELINES: [(&str, &[&str]); 10] = [
    ("None", &[]),
    (
        "v4.11",
        &[
            "baremetal",
            "marketplace",
            "openshift-samples",
            "MachineAPI",
        ],
    ),
    ("v4.12", &["Console", "Insights", "Storage", "CSISnapshot"]),
    ("v4.13", &["NodeTuning"]),
    ("v4.14", &["Build", "DeploymentConfig", "ImageRegistry"]),
    ("v4.15", &["OperatorLifecycleManager", "CloudCredential"]),
    ("v4.16", &["Ingress", "CloudControllerManager"]),
    ("v4.17", &[]),
    ("v4.18", &["OperatorLifecycleManagerV1"]),
    (CURRENT, &["ClusterAPI", "CompatibilityRequirements"]),
];

/// The capabilities that a cluster knows, those that it requests, and those that are implicitly
/// enabled.
///
/// A name that is not known is never enabled.
///
/// ```
/// use plimsoll_featuregates::Gates;
/// use plimsoll_payload::Capabilities;
///
/// let capabilities = Capabilities::new(&Gates::resolve(None, "4.22.0"))
///     .with_baseline("None")
///     .with_requested(["Console"])
///     .with_implicit(["Console", "Ingress"]);
/// assert!(capabilities.enabled().eq(["Console", "Ingress"]));
/// assert!(capabilities.implicit().eq(["Ingress"]));
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Capabilities {
    known: BTreeSet<&'static str>,
    requested: BTreeSet<&'static str>,
    enabled: BTreeSet<&'static str>,
}

impl Capabilities {
    /// Knows the capabilities that `gates` allow, and enables none.
    pub fn new(gates: &Gates) -> Self {
        let cluster_api = gates.is_enabled("ClusterAPIMachineManagement");
        let allowed = |name: &&str| match *name {
            "ClusterAPI" => cluster_api,
            "CompatibilityRequirements" => {
                cluster_api || gates.is_enabled("CRDCompatibilityRequirementOperator")
            }
            _ => true,
        };
        Self {
            known: Self::all().filter(allowed).collect(),
            requested: BTreeSet::new(),
            enabled: BTreeSet::new(),
        }
    }

    /// Knows exactly `names`, less those that a gate rules out. Call it before asking for any.
    #[must_use]
    pub fn with_known(mut self, names: &[&'static str]) -> Self {
        let is_gated = |name: &str| !self.is_known(name) && Self::all().any(|ours| ours == name);
        self.known = names
            .iter()
            .copied()
            .filter(|name| !is_gated(name))
            .collect();
        self
    }

    /// The names of the baselines, from `None` to `vCurrent`.
    pub fn baselines() -> impl Iterator<Item = &'static str> {
        BASELINES.iter().map(|(name, _)| *name)
    }

    /// Every capability, whatever gate it needs.
    pub fn all() -> impl Iterator<Item = &'static str> {
        BASELINES.iter().flat_map(|(_, adds)| *adds).copied()
    }

    /// Asks for a `baselineCapabilitySet`. Empty means `vCurrent`, and an unknown one adds nothing.
    #[must_use]
    pub fn with_baseline(self, baseline: &str) -> Self {
        if baseline.is_empty() || baseline == CURRENT {
            let known = self.known.clone();
            return self.with_requested(known);
        }
        let count = (Self::baselines().position(|name| name == baseline)).map_or(0, |at| at + 1);
        self.with_requested(BASELINES.iter().take(count).flat_map(|(_, adds)| *adds))
    }

    /// Asks for `additionalEnabledCapabilities`.
    #[must_use]
    pub fn with_requested(mut self, names: impl IntoIterator<Item = impl AsRef<str>>) -> Self {
        for name in names {
            self.requested.extend(self.known.get(name.as_ref()));
        }
        self.enabled.extend(&self.requested);
        self
    }

    /// Enables capabilities whether or not they are asked for: those enabled before, those of
    /// `--always-enable-capabilities`, and those that an update
    /// [attaches](crate::Selection::capabilities_attached_since).
    #[must_use]
    pub fn with_implicit(mut self, names: impl IntoIterator<Item = impl AsRef<str>>) -> Self {
        for name in names {
            self.enabled.extend(self.known.get(name.as_ref()));
        }
        self
    }

    /// Whether the cluster knows this capability.
    pub fn is_known(&self, name: &str) -> bool {
        self.known.contains(name)
    }

    /// Whether this capability is on.
    pub fn is_enabled(&self, name: &str) -> bool {
        self.enabled.contains(name)
    }

    /// `knownCapabilities`, sorted.
    pub fn known(&self) -> impl Iterator<Item = &'static str> {
        self.known.iter().copied()
    }

    /// `enabledCapabilities`, sorted.
    pub fn enabled(&self) -> impl Iterator<Item = &'static str> {
        self.enabled.iter().copied()
    }

    /// Those that are on without being asked for, sorted.
    pub fn implicit(&self) -> impl Iterator<Item = &'static str> {
        self.enabled.difference(&self.requested).copied()
    }
}
