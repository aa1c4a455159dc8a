//! Reads the updates in a ClusterVersion's status, whichever operator wrote it.

use std::cmp::Reverse;

use plimsoll_api::{ClusterVersionStatus, ConditionalUpdate, Release, UpdateCondition};
use plimsoll_conditions::Status;
use serde::Deserialize;
use serde_json::Value;

use crate::Risk;

pub(crate) const RECOMMENDED: &str = "Recommended";
pub(crate) const APPLIES: &str = "Applies";
pub(crate) const ALL_ACCEPTED: &str = "AllExposedRisksAccepted";
pub(crate) const RISKS_FIELD: &str = "conditionalUpdateRisks";

/// A release that one update leads to.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct NextStep {
    /// The release.
    pub release: Release,
    /// Whether the update is recommended for this cluster.
    pub recommended: Status,
    /// Whether the update has known risks, whether or not they apply.
    pub conditional: bool,
    /// The reason of a conditional update's `Recommended` condition.
    pub reason: String,
    /// Its message, which describes the risks that apply or are unknown.
    pub message: String,
    /// Every known risk.
    pub risks: Vec<Risk>,
}

/// Every available and conditional update of `status`, once each and newest first.
pub fn next_steps(status: &ClusterVersionStatus) -> Vec<NextStep> {
    let plain = |release: &Release| NextStep {
        release: release.clone(),
        recommended: Status::True,
        conditional: false,
        reason: String::new(),
        message: String::new(),
        risks: Vec::new(),
    };
    let mut steps = Vec::from_iter(status.conditional_updates.iter().map(|update| {
        let verdict = recommended(update).cloned().unwrap_or_default();
        NextStep {
            recommended: Status::parse(&verdict.status),
            conditional: true,
            reason: verdict.reason,
            message: verdict.message,
            risks: update.risks.iter().map(Risk::from_json).collect(),
            ..plain(&update.release)
        }
    }));
    for release in status.available_updates.iter().flatten() {
        if !steps.iter().any(|step| step.release.image == release.image) {
            steps.push(plain(release));
        }
    }
    steps.sort_by_cached_key(|step| Reverse(semver::Version::parse(&step.release.version).ok()));
    steps
}

/// The risks that apply to the update to `image`, if it is recommended because all are accepted.
pub fn accepted_risks<'a>(status: &'a ClusterVersionStatus, image: &str) -> Vec<&'a str> {
    let mut updates = status.conditional_updates.iter();
    let update = (updates.find(|update| same_image(&update.release.image, image)))
        .filter(|update| recommended(update).is_some_and(|c| c.reason == ALL_ACCEPTED));
    (update.into_iter().flat_map(|update| &update.risks))
        .filter(|risk| applies(risk).is_some_and(|c| c.status == "True"))
        .filter_map(|risk| risk["name"].as_str())
        .collect()
}

/// The name and `Applies` condition of each risk in `status.conditionalUpdateRisks`.
pub fn risk_conditions(status: &ClusterVersionStatus) -> Vec<(&str, UpdateCondition)> {
    let risks = status.extra.get(RISKS_FIELD).and_then(Value::as_array);
    (risks.into_iter().flatten())
        .filter_map(|risk| Some((risk["name"].as_str()?, applies(risk)?)))
        .collect()
}

/// Whether two pull specs are equal, or have the same digest.
pub fn same_image(a: &str, b: &str) -> bool {
    match (a.rsplit_once('@'), b.rsplit_once('@')) {
        (Some((_, a)), Some((_, b))) if !a.is_empty() => a == b,
        _ => !a.is_empty() && a == b,
    }
}

pub(crate) fn recommended(update: &ConditionalUpdate) -> Option<&UpdateCondition> {
    update.conditions.iter().find(|c| c.type_ == RECOMMENDED)
}

pub(crate) fn applies(risk: &Value) -> Option<UpdateCondition> {
    let mut conditions = risk["conditions"].as_array()?.iter();
    UpdateCondition::deserialize(conditions.find(|c| c["type"] == APPLIES)?).ok()
}
