//! The ClusterOperators: which have the release, and which are well.

use plimsoll_api::{ClusterOperator, Condition};
use serde::Serialize;

use super::Release;
use crate::source::{Lease, Snapshot};

/// The ClusterOperators, counted.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Operators {
    /// All of them.
    pub total: usize,
    /// Those of the release that report its version.
    pub updated: usize,
    /// Those of the release that are moving to it.
    pub updating: usize,
    /// Those of the release that have not started.
    pub waiting: usize,
    /// Those that are available, not degraded, and still reported on.
    pub healthy: usize,
    /// Those that are not available.
    pub unavailable: usize,
    /// Those that are available but degraded.
    pub degraded: usize,
    /// Those on which nobody is reporting.
    pub unreported: usize,
    /// Each one, by name.
    pub items: Vec<Operator>,
}

/// One ClusterOperator.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Operator {
    /// Its name.
    pub name: String,
    /// The version that it reports as `operator`.
    pub version: Option<String>,
    /// Where it stands with the release; none if it is not part of one.
    pub stage: Option<Stage>,
    /// Whether Available is True.
    pub available: bool,
    /// Whether Progressing is True.
    pub progressing: bool,
    /// Whether Degraded is True.
    pub degraded: bool,
    /// The Lease that it names.
    pub lease: Option<Lease>,
    /// Whether it has no conditions yet.
    #[serde(skip)]
    silent: bool,
}

/// Where an operator stands with the release.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub enum Stage {
    /// It reports the release's version.
    Updated,
    /// It does not, and is progressing.
    Updating,
    /// It does not, and is not progressing.
    Waiting,
}

impl Operators {
    pub(crate) fn new(snapshot: &Snapshot, release: Option<&Release>) -> Self {
        // Add-ons have ClusterOperators too, with versions of their own.
        let marked = snapshot.operators.values().any(is_of_release);
        let items: Vec<_> = (snapshot.operators.values())
            .map(|object| {
                let release = release
                    .filter(|_| !is_left_behind(object) && (!marked || is_of_release(object)));
                Operator::new(object, release, snapshot.lease_of(object))
            })
            .collect();
        let count =
            |test: &dyn Fn(&Operator) -> bool| items.iter().filter(|item| test(item)).count();
        Self {
            total: items.len(),
            updated: count(&|item| item.stage == Some(Stage::Updated)),
            updating: count(&|item| item.stage == Some(Stage::Updating)),
            waiting: count(&|item| item.stage == Some(Stage::Waiting)),
            healthy: count(&|item| item.available && !item.degraded && !item.is_unreported()),
            unreported: count(&Operator::is_unreported),
            unavailable: count(&|item| !item.available),
            degraded: count(&|item| item.available && item.degraded),
            items,
        }
    }
}

impl Operator {
    /// Whether it is on its way to a first version, so that nothing of it has gone down.
    pub(crate) fn is_starting(&self) -> bool {
        self.version.is_none() && !self.degraded && (self.progressing || self.silent)
    }

    /// Whether its status is only the last words of a process that is gone.
    pub(crate) fn is_unreported(&self) -> bool {
        self.lease.as_ref().is_some_and(Lease::is_vacant)
    }

    /// Such as `4.16.0, available, progressing`.
    pub(crate) fn summary(&self) -> String {
        let mut words = vec![self.version.as_deref().unwrap_or("no version")];
        words.push(if self.available {
            "available"
        } else {
            "unavailable"
        });
        words.extend(self.progressing.then_some("progressing"));
        words.extend(self.degraded.then_some("degraded"));
        words.extend(self.is_unreported().then_some("nobody is reporting"));
        words.join(", ")
    }

    fn new(object: &ClusterOperator, release: Option<&Release>, lease: Option<Lease>) -> Self {
        let holds = |type_| {
            object
                .status
                .condition(type_)
                .is_some_and(Condition::is_true)
        };
        let version = object.status.version("operator");
        let stage = release.map(|release| {
            // Between two images of one version, only Progressing tells who is still at work.
            let same_version = !release.applied && release.from.as_ref() == Some(&release.version);
            match (version == Some(&release.version), holds("Progressing")) {
                (true, progressing) if !(progressing && same_version) => Stage::Updated,
                (_, true) => Stage::Updating,
                (_, false) => Stage::Waiting,
            }
        });
        Self {
            name: object.name().to_owned(),
            version: version.map(str::to_owned),
            stage,
            available: holds("Available"),
            progressing: holds("Progressing"),
            degraded: holds("Degraded"),
            lease,
            silent: object.status.conditions.is_empty(),
        }
    }
}

/// Whether a release created it: its manifests say in which profiles they belong.
pub(crate) fn is_of_release(operator: &ClusterOperator) -> bool {
    let mut keys = operator
        .metadata
        .annotations
        .iter()
        .flat_map(|map| map.keys());
    keys.any(|key| {
        key.starts_with("include.release.openshift.io/")
            || key.starts_with("exclude.release.openshift.io/")
    })
}

/// Whether the release that created it has since dropped it.
pub(crate) fn is_left_behind(operator: &ClusterOperator) -> bool {
    let annotations = operator.metadata.annotations.as_ref();
    annotations.is_some_and(|all| all.contains_key(plimsoll_inventory::LEFT_BEHIND))
}
