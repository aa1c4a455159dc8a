//! What a process started with, and when that stops being true.

use std::{borrow::Borrow, collections::BTreeSet, fmt};

use crate::{FeatureGate, Gates, Mapping};

/// The gates and flags that a process started with.
///
/// Build it first and hand it to whatever needs it: then reading a flag too early does not
/// compile. Its `Display` is the line to log at start.
#[derive(Clone, Debug)]
pub struct Startup<F> {
    gates: Gates,
    mapping: Mapping<F>,
    flags: BTreeSet<F>,
}

/// Why a process must restart. Its `Display` is the line to log.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Restart<F> {
    /// The cluster has another feature set.
    FeatureSet {
        /// The feature set at start.
        from: String,
        /// The feature set now.
        to: String,
    },
    /// The FeatureGate now lists the process's version.
    VersionListed,
    /// The FeatureGate no longer lists the process's version, or is gone.
    VersionUnlisted,
    /// Flags that the process uses have changed.
    Flags {
        /// Those that were off and are on.
        on: Vec<F>,
        /// Those that were on and are off.
        off: Vec<F>,
    },
}

impl<F: Clone + Ord> Startup<F> {
    /// Fixes the flags for the life of the process.
    pub fn new(gates: Gates, mapping: Mapping<F>) -> Self {
        Self {
            flags: mapping.flags(&gates),
            gates,
            mapping,
        }
    }

    /// The gates at start.
    pub fn gates(&self) -> &Gates {
        &self.gates
    }

    /// Whether a flag was on at start.
    pub fn is_on<Q: Ord + ?Sized>(&self, flag: &Q) -> bool
    where
        F: Borrow<Q>,
    {
        self.flags.contains(flag)
    }

    /// Whether the FeatureGate, as it is now, calls for a restart. `None` is an absent object.
    ///
    /// Only the feature set, `UnknownVersion` and the mapped flags count. Other gates, other
    /// versions, the order of lists and an absence that the process started with do not.
    pub fn restart_needed(&self, feature_gate: Option<&FeatureGate>) -> Option<Restart<F>> {
        let now = Gates::resolve(feature_gate, self.gates.version());
        if now.feature_set() != self.gates.feature_set() {
            let (from, to) = (self.gates.feature_set().into(), now.feature_set().into());
            return Some(Restart::FeatureSet { from, to });
        }
        match (self.gates.is_unknown_version(), now.is_unknown_version()) {
            (true, false) => return Some(Restart::VersionListed),
            (false, true) => return Some(Restart::VersionUnlisted),
            _ => {}
        }
        let flags = self.mapping.flags(&now);
        (flags != self.flags).then(|| Restart::Flags {
            on: flags.difference(&self.flags).cloned().collect(),
            off: self.flags.difference(&flags).cloned().collect(),
        })
    }
}

impl<F: fmt::Debug> fmt::Display for Startup<F> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "version={} featureSet={} UnknownVersion={} flags={:?}",
            self.gates.version(),
            self.gates.feature_set(),
            self.gates.is_unknown_version(),
            Vec::from_iter(&self.flags),
        )
    }
}

impl<F: fmt::Debug> fmt::Display for Restart<F> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::FeatureSet { from, to } => {
                write!(f, "the feature set changed from {from} to {to}")
            }
            Self::VersionListed => f.write_str("the FeatureGate now lists this version"),
            Self::VersionUnlisted => f.write_str("the FeatureGate no longer lists this version"),
            Self::Flags { on, off } => write!(f, "flags changed: now on {on:?}, now off {off:?}"),
        }
    }
}
