//! The feature gates that change what the operator itself does.

use plimsoll_featuregates::{FeatureGate, Mapping, Startup};
use plimsoll_runtime::{Query, Resource};

use crate::status::IssuesCondition;

/// Fixed for the life of a process, which stops when one changes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Flag {
    ReconciliationIssues,
    ReleaseArchitecture,
    Configuration,
    AcceptRisks,
}

pub(crate) fn mapping() -> Mapping<Flag> {
    Mapping::new()
        .gate("UpgradeStatus", [Flag::ReconciliationIssues])
        .gate("ImageStreamImportMode", [Flag::ReleaseArchitecture])
        .gate("ClusterVersionOperatorConfiguration", [Flag::Configuration])
        .gate("ClusterUpdateAcceptRisks", [Flag::AcceptRisks])
}

pub(crate) fn issues_condition(startup: &Startup<Flag>) -> IssuesCondition {
    if startup.is_on(&Flag::ReconciliationIssues) {
        IssuesCondition::Maintain
    } else if startup.gates().is_unknown_version() {
        IssuesCondition::MaintainIfPresent
    } else {
        IssuesCondition::Remove
    }
}

pub(crate) fn query() -> Query {
    let api_version = format!("{}/{}", FeatureGate::GROUP, FeatureGate::VERSION);
    let resource = Resource::new(api_version, FeatureGate::KIND, FeatureGate::PLURAL);
    Query::new(resource).name(FeatureGate::NAME)
}
