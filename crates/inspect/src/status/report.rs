//! What `status` finds. These types are its JSON output: add fields, but rename and remove none.

use jiff::Timestamp;
use plimsoll_source::{Kind, Missing, TimeGap};
use serde::Serialize;

use super::{operators::Operators, pools::Pool, release::Release};

/// How a cluster's release is doing.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Report {
    /// The moment that ages are measured from.
    pub now: Timestamp,
    /// Whether it was made from files, not from a cluster.
    pub saved: bool,
    /// The verdict as one word.
    pub state: State,
    /// The verdict as one line.
    pub verdict: String,
    /// The release, if there is a ClusterVersion.
    pub release: Option<Release>,
    /// The ClusterOperators.
    pub operators: Operators,
    /// What has to finish before the cluster can go on.
    pub waiting_for: Vec<Wait>,
    /// What needs attention, the worst first.
    pub problems: Vec<Problem>,
    /// The pools, the control plane's first.
    pub pools: Vec<Pool>,
    /// What was absent or could not be read.
    pub missing: Vec<Missing>,
    /// Set if some of the files seem to have been saved at another time than the rest.
    pub time_gap: Option<TimeGap>,
}

/// The verdict as one word.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub enum State {
    /// Nothing is rolling out and nothing is broken.
    Healthy,
    /// The first release is being applied.
    Installing,
    /// The control plane is moving to another release.
    Updating,
    /// The control plane has the release, and some nodes do not.
    UpdatingNodes,
    /// Something is rolling out, but not a release.
    Progressing,
    /// An install or update cannot go on until someone acts.
    Stalled,
    /// No update is under way, and something is broken.
    Degraded,
    /// Too little could be read to say, or nobody is reporting.
    Unknown,
}

/// Something that has to finish.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Wait {
    /// `ClusterOperator`, `MachineConfigPool`, `Release`, or the kind of a manifest.
    pub kind: String,
    /// Its name.
    pub name: String,
    /// What it is doing, such as `updating` or `degraded`.
    pub state: String,
    /// Since when, if the cluster records that.
    pub since: Option<Timestamp>,
    /// The reason that it gives.
    pub reason: String,
    /// The message that it gives.
    pub message: String,
}

/// Something that needs attention.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Problem {
    /// How much it matters.
    pub level: Level,
    /// What it puts at risk.
    pub impact: Impact,
    /// The kind of the object that has it.
    pub kind: Kind,
    /// That object's name.
    pub name: String,
    /// What is wrong, in a few words.
    pub summary: String,
    /// Since when, if the cluster records that.
    pub since: Option<Timestamp>,
    /// The reason that the object gives.
    pub reason: String,
    /// The message that it gives.
    pub message: String,
    /// A runbook, or a command that shows more.
    pub reference: String,
}

/// How much a [`Problem`] matters.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[non_exhaustive]
pub enum Level {
    /// Someone should act now.
    Error,
    /// Someone should look.
    Warning,
    /// Good to know.
    Info,
}

/// What a [`Problem`] puts at risk.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub enum Impact {
    /// What an operator provides may be down or impaired.
    Availability,
    /// A rollout cannot finish.
    UpdateStalled,
    /// A rollout takes longer.
    UpdateSpeed,
    /// Another update cannot start.
    UpdateBlocked,
    /// Nothing.
    None,
}
