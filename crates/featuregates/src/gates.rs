//! The gates of one version.

use std::collections::{BTreeMap, BTreeSet};

use crate::{DEFAULT_FEATURE_SET, FeatureGate};

/// A snapshot of the gates of one version. It never changes, so a pass sees one answer throughout.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Gates {
    version: String,
    feature_set: String,
    unknown_version: bool,
    listed: BTreeMap<String, bool>,
}

/// A gate that two snapshots list differently. `None` means that it is not listed.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Difference {
    /// The gate's name.
    pub gate: String,
    /// Whether the first snapshot enables it.
    pub from: Option<bool>,
    /// Whether the second snapshot enables it.
    pub to: Option<bool>,
}

impl Gates {
    /// The gates that `feature_gate` lists for exactly `version`. `disabled` beats `enabled`.
    ///
    /// Pass `None` only when the object is known to be absent. A read that failed says nothing
    /// about the gates: retry it.
    pub fn resolve(feature_gate: Option<&FeatureGate>, version: &str) -> Self {
        let entries: Vec<_> = feature_gate
            .iter()
            .flat_map(|gate| gate.entries(version))
            .collect();
        let on = entries
            .iter()
            .flat_map(|entry| &entry.enabled)
            .map(|gate| (gate, true));
        let off = entries
            .iter()
            .flat_map(|entry| &entry.disabled)
            .map(|gate| (gate, false));
        let mut listed = BTreeMap::new();
        listed.extend(on.chain(off).map(|(gate, on)| (gate.name.clone(), on)));
        Self {
            version: version.into(),
            feature_set: feature_gate
                .map_or(DEFAULT_FEATURE_SET, FeatureGate::feature_set)
                .into(),
            unknown_version: entries.is_empty(),
            listed,
        }
    }

    /// The version that was asked for.
    pub fn version(&self) -> &str {
        &self.version
    }

    /// The cluster's feature set, which is `Default` if it names none or has no FeatureGate.
    pub fn feature_set(&self) -> &str {
        &self.feature_set
    }

    /// `UnknownVersion`: there is no FeatureGate, or it does not list this version yet.
    ///
    /// Every gate then reads as off. Keep maintaining what is already there, and remove nothing.
    pub fn is_unknown_version(&self) -> bool {
        self.unknown_version
    }

    /// Whether a gate is on. One that is not listed is off.
    pub fn is_enabled(&self, gate: &str) -> bool {
        self.get(gate) == Some(true)
    }

    /// Whether a gate is on, or `None` if it is not listed.
    pub fn get(&self, gate: &str) -> Option<bool> {
        self.listed.get(gate).copied()
    }

    /// Whether a requirement is met: `Name` needs the gate on, and `-Name` needs it off.
    pub fn allows(&self, requirement: &str) -> bool {
        match requirement.strip_prefix('-') {
            Some(gate) => !self.is_enabled(gate),
            None => self.is_enabled(requirement),
        }
    }

    /// The gates that are on, sorted.
    pub fn enabled(&self) -> impl Iterator<Item = &str> {
        self.names(true)
    }

    /// The gates that are listed as off, sorted.
    pub fn disabled(&self) -> impl Iterator<Item = &str> {
        self.names(false)
    }

    /// The gates that `to` lists differently, sorted.
    pub fn diff(&self, to: &Self) -> Vec<Difference> {
        let names: BTreeSet<&String> = self.listed.keys().chain(to.listed.keys()).collect();
        names
            .into_iter()
            .map(|gate| Difference {
                gate: gate.clone(),
                from: self.get(gate),
                to: to.get(gate),
            })
            .filter(|difference| difference.from != difference.to)
            .collect()
    }

    fn names(&self, wanted: bool) -> impl Iterator<Item = &str> {
        self.listed
            .iter()
            .filter(move |&(_, &on)| on == wanted)
            .map(|(name, _)| name.as_str())
    }
}
