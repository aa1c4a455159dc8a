//! The invariants of a ClusterOperator, and what breaking one is called.

use std::fmt;

use clap::ValueEnum;
use serde::Serialize;

/// An invariant. Each one's documentation is also its help text.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, ValueEnum)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Rule {
    /// The ClusterOperator exists and decodes
    Present,
    /// Available, Progressing and Degraded appear once each, with a valid status and a time
    Conditions,
    /// A reason is a CamelCase token, never error text
    Reason,
    /// An available operator reports a version named `operator`
    OperatorVersion,
    /// Each status agrees with itself
    Consistent,
    /// A message starts with a capital; a failure has one; Progressing's is short and names the target
    Message,
    /// relatedObjects hold a namespace and something else, and name lower-case, served resources
    RelatedObjects,
    /// Available is True and Degraded is False
    Healthy,
    /// An operator of a completed release reports that release's version
    ReleaseVersion,
    /// A version change takes at most 20 minutes, or 90 for machine-config
    UpdateTime,
    /// With --watch: no condition oscillates
    Flapping,
    /// With --watch: a transition time moves when the status changes, and only then
    TransitionTime,
    /// With --watch: the old version stays until the rollout has finished
    EarlyVersion,
    /// With --watch: Available stays True throughout an update
    AvailableInUpdate,
    /// With --watch: each write changes more than order or timestamps
    EmptyWrite,
    /// With --watch: Available first turns True when the rollout has finished
    EarlyAvailable,
    /// With --watch: Progressing shows each version change, and stays False after machine-config starts
    Progressing,
    /// Somebody holds the Lease that it names, and the cluster-version operator's
    Reporting,
    /// With --watch: a Lease is never without a holder for longer than a handover
    ReportingGap,
}

impl Rule {
    /// Whether only a series of writes can break it.
    pub fn needs_watch(self) -> bool {
        self >= Self::Flapping && self != Self::Reporting
    }

    /// A rule only warns if correct operators are known to break it, or if an unhealthy cluster can.
    pub fn severity(self) -> Severity {
        match self {
            Self::Present
            | Self::Conditions
            | Self::Reason
            | Self::OperatorVersion
            | Self::Consistent
            | Self::Flapping
            | Self::TransitionTime
            | Self::EarlyVersion
            | Self::AvailableInUpdate
            | Self::EmptyWrite
            | Self::Reporting => Severity::Violation,
            Self::Message
            | Self::RelatedObjects
            | Self::Healthy
            | Self::ReleaseVersion
            | Self::UpdateTime
            | Self::EarlyAvailable
            | Self::Progressing
            | Self::ReportingGap => Severity::Warning,
        }
    }
}

impl fmt::Display for Rule {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.to_possible_value()
            .map_or(Ok(()), |value| f.pad(value.get_name()))
    }
}

/// What breaking a rule leads to.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub enum Severity {
    /// The check fails.
    Violation,
    /// It is reported, and fails only a strict check.
    Warning,
}

/// The rules that were broken, each with how.
pub(crate) type Breaches = Vec<(Rule, String)>;

/// The start of a text, quoted, for a finding.
pub(crate) fn quoted(text: &str) -> String {
    match text.char_indices().nth(80) {
        Some((end, _)) => format!("\"{}…\"", &text[..end]),
        None => format!("\"{text}\""),
    }
}
