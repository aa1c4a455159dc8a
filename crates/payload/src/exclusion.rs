//! Why a manifest is left out.

use std::fmt;

use plimsoll_manifest::typed::closest;
use plimsoll_text::escape;

use crate::annotation;

/// The feature sets that a manifest may name.
pub const FEATURE_SETS: [&str; 5] = [
    "Default",
    "TechPreviewNoUpgrade",
    "DevPreviewNoUpgrade",
    "CustomNoUpgrade",
    "OKD",
];

/// The first inclusion rule that a manifest fails. It prints as a clause: `it has no annotations`.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Exclusion {
    /// Rule 1: it has no annotations.
    NoAnnotations,
    /// Rule 2: it is marked as excluded for this value of `EXCLUDE_MANIFESTS`.
    Excluded(String),
    /// Rule 3: it has both a feature set and a feature gate annotation.
    FeatureSetAndGate,
    /// Rule 4: it names this feature set, which does not exist.
    UnknownFeatureSet(String),
    /// Rule 4: it is for other feature sets.
    FeatureSet {
        /// The annotation's value.
        wanted: String,
        /// The cluster's feature set.
        actual: String,
    },
    /// Rule 5: this gate is off, and it needs it on.
    GateOff(String),
    /// Rule 5: this gate is on, and it needs it off.
    GateOn(String),
    /// Rule 6: it names major versions, which only a CRD or a FeatureGate may.
    MajorVersionKind,
    /// Rule 6: its list of major versions, given here, is malformed or contradicts itself.
    MalformedMajorVersion(String),
    /// Rule 6: it is for other major versions.
    MajorVersion {
        /// The annotation's value.
        wanted: String,
        /// The release's major version.
        actual: u64,
    },
    /// Rule 7: it is not included in this cluster profile.
    Profile(String),
    /// Rule 8: it needs this capability, which is not known.
    UnknownCapability(String),
    /// Rule 8: it needs this capability, which is disabled.
    DisabledCapability(String),
    /// Rule 9: the ClusterVersion overrides it as unmanaged.
    Unmanaged,
}

impl Exclusion {
    /// The rule's number, from 1 to 9.
    pub fn rule(&self) -> u8 {
        match self {
            Self::NoAnnotations => 1,
            Self::Excluded(_) => 2,
            Self::FeatureSetAndGate => 3,
            Self::UnknownFeatureSet(_) | Self::FeatureSet { .. } => 4,
            Self::GateOff(_) | Self::GateOn(_) => 5,
            Self::MajorVersionKind | Self::MalformedMajorVersion(_) | Self::MajorVersion { .. } => {
                6
            }
            Self::Profile(_) => 7,
            Self::UnknownCapability(_) | Self::DisabledCapability(_) => 8,
            Self::Unmanaged => 9,
        }
    }

    /// Whether the manifest still counts in the total of a rollout, as under rules 8 and 9.
    pub fn counts_in_total(&self) -> bool {
        self.rule() >= 8
    }

    /// Whether no cluster could pass this rule, so that the manifest is probably at fault.
    pub fn is_mistake(&self) -> bool {
        matches!(
            self,
            Self::FeatureSetAndGate
                | Self::UnknownFeatureSet(_)
                | Self::MajorVersionKind
                | Self::MalformedMajorVersion(_)
        )
    }
}

impl fmt::Display for Exclusion {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        use annotation::{
            EXCLUDE_PREFIX, FEATURE_GATE, FEATURE_SET, INCLUDE_PREFIX, MAJOR_VERSION,
        };
        match self {
            Self::NoAnnotations => write!(f, "it has no annotations"),
            Self::Excluded(name) => write!(f, "{EXCLUDE_PREFIX}{} is \"true\"", escape(name)),
            Self::FeatureSetAndGate => write!(f, "it has both {FEATURE_SET} and {FEATURE_GATE}"),
            Self::UnknownFeatureSet(name) => {
                write!(f, "it names the unknown feature set {name:?}")?;
                closest(name, FEATURE_SETS)
                    .map_or(Ok(()), |near| write!(f, "; did you mean {near:?}?"))
            }
            Self::FeatureSet { wanted, actual } => write!(
                f,
                "it is for the feature set {}, not {}",
                wanted.replace(',', " or "),
                escape(actual)
            ),
            Self::GateOff(gate) => write!(f, "the feature gate {} is off", escape(gate)),
            Self::GateOn(gate) => write!(f, "the feature gate {} is on", escape(gate)),
            Self::MajorVersionKind => write!(
                f,
                "only a CustomResourceDefinition or a FeatureGate may have {MAJOR_VERSION}"
            ),
            Self::MalformedMajorVersion(list) => write!(
                f,
                "{MAJOR_VERSION} {list:?} is not a consistent list of N and -N"
            ),
            Self::MajorVersion { wanted, actual } => {
                write!(f, "{MAJOR_VERSION} {wanted:?} rules out version {actual}")
            }
            Self::Profile(name) => write!(f, "{INCLUDE_PREFIX}{} is not \"true\"", escape(name)),
            Self::UnknownCapability(name) => write!(f, "the capability {name:?} is not known"),
            Self::DisabledCapability(name) => {
                write!(f, "the capability {} is disabled", escape(name))
            }
            Self::Unmanaged => write!(f, "the ClusterVersion overrides it as unmanaged"),
        }
    }
}
