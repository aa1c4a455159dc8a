//! The kinds of object that describe the state of a release.

use std::fmt;

use plimsoll_term::{Line, Style};
use serde::Serialize;

/// A kind that a [`Snapshot`](crate::Snapshot) holds. All are of version `v1`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
#[non_exhaustive]
pub enum Kind {
    /// The release, and how far it got.
    ClusterVersion,
    /// One operator's report.
    ClusterOperator,
    /// The feature set and the gates of each version.
    FeatureGate,
    /// A group of nodes.
    MachineConfigPool,
    /// Read for its metadata alone, which says what release a node runs.
    MachineConfig,
    /// A machine.
    Node,
    /// Says whether an operator still runs. It is the one kind that has a namespace.
    Lease,
}

impl Kind {
    /// Every kind.
    pub const ALL: &[Self] = &[
        Self::ClusterVersion,
        Self::ClusterOperator,
        Self::FeatureGate,
        Self::MachineConfigPool,
        Self::MachineConfig,
        Self::Node,
        Self::Lease,
    ];

    /// The API group; empty for the core group.
    pub fn group(self) -> &'static str {
        match self {
            Self::ClusterVersion | Self::ClusterOperator | Self::FeatureGate => {
                "config.openshift.io"
            }
            Self::MachineConfigPool | Self::MachineConfig => "machineconfiguration.openshift.io",
            Self::Node => "",
            Self::Lease => "coordination.k8s.io",
        }
    }

    /// The resource's name in URLs, RBAC rules and must-gather folders.
    pub fn plural(self) -> String {
        format!("{self}s").to_lowercase()
    }

    /// The name of the one object that counts, for the kinds that a cluster has one of.
    pub fn singleton(self) -> Option<&'static str> {
        match self {
            Self::ClusterVersion => Some("version"),
            Self::FeatureGate => Some("cluster"),
            _ => None,
        }
    }

    pub(crate) fn of(group: &str, kind: &str) -> Option<Self> {
        let is_it = |known: &Self| known.group() == group && known.to_string() == kind;
        Self::ALL.iter().copied().find(is_it)
    }
}

impl fmt::Display for Kind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Debug::fmt(self, f)
    }
}

/// Something that is absent, or could not be read.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Missing {
    /// What it is.
    pub kind: Kind,
    /// Why it is missing.
    pub cause: Cause,
    /// The same, for people.
    pub message: String,
}

/// Why something is [`Missing`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub enum Cause {
    /// The cluster has none.
    Absent,
    /// The folder has none, which says nothing about the cluster.
    NotSaved,
    /// The user may not read it.
    Forbidden,
    /// An object does not decode.
    Undecodable,
    /// The request failed.
    Unreachable,
}

impl Missing {
    pub(crate) fn new(kind: Kind, cause: Cause, message: impl Into<String>) -> Self {
        Self {
            kind,
            cause,
            message: message.into(),
        }
    }

    /// Its row in a [table](plimsoll_term::Page::table) at the foot of a page.
    pub fn row(&self) -> Vec<Line> {
        vec![
            Line::styled(Style::Warn, "Missing"),
            self.to_string().into(),
        ]
    }

    /// Whether there is something that could not be read, as opposed to nothing to read.
    pub fn is_unread(&self) -> bool {
        !matches!(self.cause, Cause::Absent | Cause::NotSaved)
    }
}

impl fmt::Display for Missing {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {}", self.kind, self.message)
    }
}
