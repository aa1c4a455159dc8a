//! Reports on ClusterOperators as the operators of a release would.

use std::collections::HashMap;

use serde_json::{Value, json};

use super::{
    next_condition,
    reporter::{Reporter, Script},
};
use crate::{
    Cluster,
    cluster::{items, name_of, text},
    discovery::Served,
};

/// What an operator reports.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Health {
    /// Available, at the versions that the test set.
    #[default]
    Healthy,
    /// Progressing, at the versions that it had. It is Available only if it had any.
    Hold,
    /// Available and Degraded, at the versions that the test set.
    Degraded,
    /// Not Available, at the versions that the test set.
    Unavailable,
    /// It writes nothing.
    Silent,
}

/// Reports on existing ClusterOperators, as soon as they appear, until it is dropped. It leaves
/// alone those for which it has no versions, and conditions of other types.
#[derive(Debug)]
pub struct Operators(Reporter<Plan>);

type Versions = Vec<(String, String)>;

#[derive(Debug, Default)]
struct Plan {
    default: Option<Versions>,
    versions: HashMap<String, Versions>,
    health: HashMap<String, Health>,
}

impl Cluster {
    /// Starts a stand-in for operators. The ClusterOperator CRD may arrive later.
    pub fn operators(&self) -> Operators {
        let kind = Served {
            api_version: "config.openshift.io/v1".into(),
            plural: "clusteroperators".into(),
            namespaced: false,
        };
        Operators(Reporter::start(self, vec![kind], "", Plan::default()))
    }
}

impl Operators {
    /// Has one operator report these operands and versions.
    pub fn report(&self, name: &str, versions: &[(&str, &str)]) {
        let versions = versions
            .iter()
            .map(|&(operand, version)| (operand.to_owned(), version.to_owned()))
            .collect();
        self.0
            .edit(|plan| drop(plan.versions.insert(name.to_owned(), versions)));
    }

    /// Has every operator that [`report`](Self::report) did not name report this version of `operator`.
    pub fn report_all(&self, version: &str) {
        self.0
            .edit(|plan| plan.default = Some(vec![("operator".to_owned(), version.to_owned())]));
    }

    /// Sets an operator's health from now on.
    pub fn set(&self, name: &str, health: Health) {
        self.0
            .edit(|plan| plan.health.extend([(name.to_owned(), health)]));
    }

    /// Short for [`Health::Hold`].
    pub fn hold(&self, name: &str) {
        self.set(name, Health::Hold);
    }

    /// Short for [`Health::Degraded`].
    pub fn degrade(&self, name: &str) {
        self.set(name, Health::Degraded);
    }

    /// Short for [`Health::Healthy`].
    pub fn release(&self, name: &str) {
        self.set(name, Health::Healthy);
    }
}

impl Plan {
    fn of(&self, object: &Value) -> (Health, Option<&Versions>) {
        let name = name_of(object);
        (
            self.health.get(&name).copied().unwrap_or_default(),
            self.versions.get(&name).or(self.default.as_ref()),
        )
    }
}

impl Script for Plan {
    fn report_key(&self, object: &Value) -> Option<String> {
        let (health, versions) = self.of(object);
        versions
            .filter(|_| health != Health::Silent)
            .map(|versions| format!("{health:?} {versions:?}"))
    }

    fn status(&self, _: &str, object: &Value) -> Value {
        let (health, wanted) = self.of(object);
        let versions: Vec<_> = match health {
            Health::Hold => items(&object["status"]["versions"]).to_vec(),
            _ => wanted
                .into_iter()
                .flatten()
                .map(|(name, version)| json!({"name": name, "version": version}))
                .collect(),
        };
        let available =
            health != Health::Unavailable && (health != Health::Hold || !versions.is_empty());
        let report = |kind, status: bool, good, reason, message| {
            let (reason, message) = if status == good {
                ("AsExpected", "")
            } else {
                (reason, message)
            };
            next_condition(object, kind, status, reason, message)
        };
        let mut conditions = vec![
            report(
                "Available",
                available,
                true,
                "OperandDown",
                "The operand has no ready pod",
            ),
            report(
                "Progressing",
                health == Health::Hold,
                false,
                "RollingOut",
                "The operand is rolling out",
            ),
            report(
                "Degraded",
                health == Health::Degraded,
                false,
                "OperandFailing",
                "The operand is failing",
            ),
        ];
        let other = |condition: &&Value| {
            !["Available", "Progressing", "Degraded"].contains(&text(&condition["type"]))
        };
        conditions.extend(
            items(&object["status"]["conditions"])
                .iter()
                .filter(other)
                .cloned(),
        );
        json!({"conditions": conditions, "versions": versions})
    }
}
