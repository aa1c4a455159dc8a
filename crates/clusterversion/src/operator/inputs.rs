//! The watches that the operator's decisions read.

use std::{collections::BTreeMap, sync::Arc};

use k8s_openapi::api::core::v1::ConfigMap;
use plimsoll_api::{ClusterOperator, ClusterVersion};
use plimsoll_runtime::{ApiError, Change, Client, Query, Trigger, Watch};
use serde::Deserialize;

use crate::{
    metrics::Tally,
    rollout::{Signals, Topic},
    upgradeable::{ADMIN_ACKS, ADMIN_GATES, Risks},
};

#[derive(Debug, Deserialize)]
struct Data {
    #[serde(default)]
    data: Arc<BTreeMap<String, String>>,
}

/// The data of one ConfigMap.
pub(crate) struct ConfigMapWatch(Watch<Data>, (&'static str, &'static str));

impl ConfigMapWatch {
    pub(crate) fn new(
        client: &Client,
        id: (&'static str, &'static str),
        trigger: &Trigger,
    ) -> Self {
        let query = Query::of::<ConfigMap>().namespace(id.0).name(id.1);
        Self(Watch::start(client, query, trigger), id)
    }

    pub(crate) fn get(&self) -> Result<Option<Arc<BTreeMap<String, String>>>, ApiError> {
        let (namespace, name) = self.1;
        Ok(self.0.get(namespace, name)?.map(|map| map.data.clone()))
    }
}

pub(super) struct Inputs {
    pub(super) cluster_version: Watch<ClusterVersion>,
    pub(super) operators: Watch<ClusterOperator>,
    admin_gates: ConfigMapWatch,
    admin_acks: ConfigMapWatch,
}

impl Inputs {
    pub(super) fn new(client: &Client, name: &str, signals: &Signals, tally: &Tally) -> Self {
        let (wake, tally) = (signals.clone(), tally.clone());
        let observer = move |change: Change<'_, ClusterOperator>| {
            wake.paced.fire();
            match change {
                Change::Object {
                    key, before, after, ..
                } => {
                    tally.count_transitions(before, after);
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
            self.admin_gates.0.settled(),
            self.admin_acks.0.settled(),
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
