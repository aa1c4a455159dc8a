//! The nine inclusion rules, and the facts about a cluster that they need.

use plimsoll_featuregates::Gates;
use plimsoll_manifest::{Manifest, ObjectId};

use crate::{Capabilities, Entry, Exclusion, FEATURE_SETS, annotation};

/// The cluster profile, unless `CLUSTER_PROFILE` names another.
pub const DEFAULT_PROFILE: &str = "self-managed-high-availability";

/// An entry of a ClusterVersion's `spec.overrides`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Override {
    id: ObjectId,
    unmanaged: bool,
}

impl Override {
    /// An override for the object `id`.
    pub fn new(id: ObjectId, unmanaged: bool) -> Self {
        Self { id, unmanaged }
    }

    /// The object, as the override names it.
    pub fn id(&self) -> &ObjectId {
        &self.id
    }

    /// Whether this override applies to the manifest `id`. A manifest with no namespace matches an
    /// override in any namespace.
    pub fn matches(&self, id: &ObjectId) -> bool {
        id.name() == self.id.name()
            && id.is(self.id.group(), self.id.kind())
            && (id.namespace().is_empty() || id.namespace() == self.id.namespace())
    }
}

/// The settings of a cluster that select manifests. The profile is the one that the payload was
/// loaded for.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Selector {
    gates: Gates,
    exclude: String,
    capabilities: Capabilities,
    overrides: Vec<Override>,
}

impl Selector {
    /// Selects by these gates and their feature set, with the `vCurrent` capabilities.
    pub fn new(gates: Gates) -> Self {
        Self {
            capabilities: Capabilities::new(&gates).with_baseline(""),
            gates,
            exclude: String::new(),
            overrides: Vec::new(),
        }
    }

    /// Sets the value of `EXCLUDE_MANIFESTS`. Empty excludes nothing.
    #[must_use]
    pub fn with_exclude(mut self, identifier: impl Into<String>) -> Self {
        self.exclude = identifier.into();
        self
    }

    /// Sets the capabilities.
    #[must_use]
    pub fn with_capabilities(mut self, capabilities: Capabilities) -> Self {
        self.capabilities = capabilities;
        self
    }

    /// Sets the overrides, in the ClusterVersion's order.
    #[must_use]
    pub fn with_overrides(mut self, overrides: impl IntoIterator<Item = Override>) -> Self {
        self.overrides = overrides.into_iter().collect();
        self
    }

    /// The gates and the feature set.
    pub fn gates(&self) -> &Gates {
        &self.gates
    }

    /// The capabilities.
    pub fn capabilities(&self) -> &Capabilities {
        &self.capabilities
    }

    /// The overrides.
    pub fn overrides(&self) -> &[Override] {
        &self.overrides
    }

    /// Runs the rules in order, and stops at the first that fails. `major` is the release's major version.
    pub(crate) fn check(&self, entry: &Entry, profile: &str, major: u64) -> Result<(), Exclusion> {
        let manifest = entry.manifest();
        let marked = |prefix: &str, name: &str| {
            (manifest.annotations())
                .any(|(key, value)| key.strip_prefix(prefix) == Some(name) && value == "true")
        };
        if manifest.annotations().len() == 0 {
            return Err(Exclusion::NoAnnotations);
        }
        if !self.exclude.is_empty() && marked(annotation::EXCLUDE_PREFIX, &self.exclude) {
            return Err(Exclusion::Excluded(self.exclude.clone()));
        }
        match (
            manifest.annotation(annotation::FEATURE_SET),
            manifest.annotation(annotation::FEATURE_GATE),
        ) {
            (Some(_), Some(_)) => return Err(Exclusion::FeatureSetAndGate),
            (Some(sets), None) => self.feature_set(sets)?,
            (None, Some(gates)) => self.feature_gates(gates)?,
            (None, None) => {}
        }
        major_version(manifest, major)?;
        if !marked(annotation::INCLUDE_PREFIX, profile) {
            return Err(Exclusion::Profile(profile.into()));
        }
        let capabilities = &self.capabilities;
        if let Some(name) = (entry.capabilities()).find(|name| !capabilities.is_known(name)) {
            return Err(Exclusion::UnknownCapability(name.into()));
        }
        if let Some(name) = (entry.capabilities()).find(|name| !capabilities.is_enabled(name)) {
            return Err(Exclusion::DisabledCapability(name.into()));
        }
        match self.overrides.iter().find(|item| item.matches(entry.id())) {
            Some(item) if item.unmanaged => Err(Exclusion::Unmanaged),
            _ => Ok(()),
        }
    }

    fn feature_set(&self, sets: &str) -> Result<(), Exclusion> {
        if let Some(unknown) = sets.split(',').find(|set| !FEATURE_SETS.contains(set)) {
            return Err(Exclusion::UnknownFeatureSet(unknown.into()));
        }
        let actual = self.gates.feature_set();
        if sets.split(',').any(|set| set == actual) {
            return Ok(());
        }
        Err(Exclusion::FeatureSet {
            wanted: sets.into(),
            actual: actual.into(),
        })
    }

    fn feature_gates(&self, list: &str) -> Result<(), Exclusion> {
        match items(list).find(|requirement| !self.gates.allows(requirement)) {
            None => Ok(()),
            Some(unmet) => Err(match unmet.strip_prefix('-') {
                Some(gate) => Exclusion::GateOn(gate.into()),
                None => Exclusion::GateOff(unmet.into()),
            }),
        }
    }
}

pub(crate) fn major_version(manifest: &Manifest, major: u64) -> Result<(), Exclusion> {
    let Some(list) = manifest.annotation(annotation::MAJOR_VERSION) else {
        return Ok(());
    };
    let id = manifest.id();
    if !id.is_crd() && !id.is("config.openshift.io", "FeatureGate") {
        return Err(Exclusion::MajorVersionKind);
    }
    let malformed = || Exclusion::MalformedMajorVersion(list.into());
    let mut versions = std::collections::BTreeMap::new();
    for item in items(list) {
        let (digits, wanted) = (item.strip_prefix('-')).map_or((item, true), |rest| (rest, false));
        let version = (digits.parse::<u64>().ok())
            .filter(|_| !digits.starts_with('+'))
            .ok_or_else(malformed)?;
        if versions.insert(version, wanted) == Some(!wanted) {
            return Err(malformed());
        }
    }
    let by_default = || !versions.values().any(|wanted| *wanted);
    if versions.get(&major).copied().unwrap_or_else(by_default) {
        return Ok(());
    }
    Err(Exclusion::MajorVersion {
        wanted: list.into(),
        actual: major,
    })
}

fn items(list: &str) -> impl Iterator<Item = &str> {
    (list.split(',').map(str::trim)).filter(|item| !item.is_empty())
}
