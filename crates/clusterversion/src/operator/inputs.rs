//! The watches that the operator's decisions read.

use plimsoll_api::{ClusterOperator, ClusterVersion};
use plimsoll_runtime::{ApiError, Change, Client, Query, Watch};

use crate::{
    config_map::ConfigMapWatch,
    metrics::Counters,
    rollout::{Signals, Topic},
    upgradeable::{ADMIN_ACKS, ADMIN_GATES, Risks},
};

pub(super) struct Inputs {
    pub(super) cluster_version: Watch<ClusterVersion>,
    pub(super) operators: Watch<ClusterOperator>,
    admin_gates: ConfigMapWatch,
    admin_acks: ConfigMapWatch,
}

impl Inputs {
    pub(super) fn new(client: &Client, name: &str, signals: &Signals, counters: &Counters) -> Self {
        let (wake, counters) = (signals.clone(), counters.clone());
        let observer = move |change: Change<'_, ClusterOperator>| {
            wake.paced.fire();
            match change {
                Change::Object {
                    key, before, after, ..
                } => {
                    counters.count_transitions(before, after);
                    wake.announce(Topic::Operator(key.name().into()));
                }
                _ => wake.announce(Topic::EveryOperator),
            }
        };
        let query = Query::of::<ClusterVersion>().name(name);
        Self {
            cluster_version: Watch::start(client, query, &signals.urgent),
            operators: Watch::observe(client, Query::of::<ClusterOperator>(), observer),
            admin_gates: ConfigMapWatch::new(client, ADMIN_GATES, &signals.urgent),
            admin_acks: ConfigMapWatch::new(client, ADMIN_ACKS, &signals.urgent),
        }
    }

    /// Waits until each cache has been filled, or is known to be out of reach.
    pub(super) async fn settled(&self) {
        tokio::join!(
            self.cluster_version.settled(),
            self.operators.settled(),
            self.admin_gates.settled(),
            self.admin_acks.settled(),
        );
    }

    /// `completed` is the version whose admin gates count.
    /// A release that ships no admin gates, on a cluster that has none, has nothing to acknowledge.
    pub(super) fn risks(
        &self,
        completed: Option<&str>,
        ships_admin_gates: bool,
    ) -> Result<Risks, ApiError> {
        let operators = self.operators.list()?;
        let risks = Risks::default().with_operators(operators.iter().map(|found| &**found));
        let (gates, acks) = (self.admin_gates.get()?, self.admin_acks.get()?);
        let expected = ships_admin_gates || gates.is_some() || acks.is_some();
        Ok(match completed {
            Some(version) if expected => {
                risks.with_admin_gates(version, gates.as_deref(), acks.as_deref())
            }
            _ => risks,
        })
    }
}
