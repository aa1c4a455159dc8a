//! The ClusterOperators: which have the release, and which are healthy.

use plimsoll_api::{ClusterOperator, Condition};
use plimsoll_source::{Lease, Snapshot, has_release_metadata};
use serde::Serialize;

use super::release::Release;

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
    has_no_conditions: bool,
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
        // With no metadata on any operator, an add-on cannot be told from one that is behind.
        let has_metadata = snapshot.operators.values().any(has_release_metadata);
        let items: Vec<_> = (snapshot.operators.values())
            .map(|object| {
                let release = release.filter(|release| {
                    let belongs =
                        snapshot.is_of_release(object) || release.awaits_operator(object.name());
                    !is_left_behind(object) && (belongs || !has_metadata)
                });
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
    /// Whether it is being installed, so that being unavailable is not an outage.
    pub(crate) fn is_starting(&self) -> bool {
        self.version.is_none() && !self.degraded && (self.progressing || self.has_no_conditions)
    }

    /// Whether the process that wrote its status no longer holds its Lease.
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
            // Between two images of one version, only the release can tell who is not done.
            let is_awaited = release.is_changing_image() && release.awaits_operator(object.name());
            match (
                version == Some(&release.version) && !is_awaited,
                holds("Progressing"),
            ) {
                (true, _) => Stage::Updated,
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
            has_no_conditions: object.status.conditions.is_empty(),
        }
    }
}

/// Whether the release that created it has since dropped it.
pub(crate) fn is_left_behind(operator: &ClusterOperator) -> bool {
    let annotations = operator.metadata.annotations.as_ref();
    annotations.is_some_and(|all| all.contains_key(plimsoll_inventory::LEFT_BEHIND))
}
