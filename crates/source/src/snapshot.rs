//! A cluster's objects at one moment.

use std::collections::BTreeMap;

use jiff::Timestamp;
use plimsoll_api::{ClusterOperator, ClusterVersion, Condition, MachineConfigPool};
use plimsoll_featuregates::FeatureGate;
use serde_json::Value;

use crate::{
    clock::TimeGap,
    decode::decode,
    kind::{Cause, Kind, Missing},
    lease::Leases,
};

const RELEASE_VERSION: &str = "machineconfiguration.openshift.io/release-image-version";

/// The objects that describe the state of a release, and what is missing from them.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Snapshot {
    /// The moment that ages are measured from.
    pub now: Timestamp,
    /// Whether it comes from files, not from a cluster.
    pub saved: bool,
    /// ClusterVersion `version`.
    pub cluster_version: Option<ClusterVersion>,
    /// The ClusterOperators, by name.
    pub operators: BTreeMap<String, ClusterOperator>,
    /// FeatureGate `cluster`.
    pub feature_gate: Option<FeatureGate>,
    /// The MachineConfigPools, by name.
    pub pools: BTreeMap<String, MachineConfigPool>,
    /// The Nodes, by name.
    pub nodes: BTreeMap<String, Node>,
    /// The MachineConfigs, by name.
    pub configs: BTreeMap<String, Config>,
    /// Set if some of the files seem to have been saved at another time than the rest.
    pub time_gap: Option<TimeGap>,
    pub(crate) leases: Leases,
    failures: BTreeMap<Kind, Missing>,
    undecodable: BTreeMap<(Kind, String), String>,
}

/// The few fields of a Node that are kept, since a large cluster has thousands of nodes.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Node {
    /// Its labels.
    pub labels: BTreeMap<String, String>,
    /// Its annotations.
    pub annotations: BTreeMap<String, String>,
    /// Whether it is unschedulable.
    pub cordoned: bool,
    /// Its conditions.
    pub conditions: Vec<Condition>,
}

/// The metadata of a MachineConfig.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Config {
    /// The version of the release that rendered it, if it names one.
    pub release: Option<String>,
    /// When it was created.
    pub created: Option<Timestamp>,
}

impl Snapshot {
    /// A cluster with nothing in it.
    pub fn new(now: Timestamp) -> Self {
        Self {
            now,
            ..Self::default()
        }
    }

    /// Adds or replaces an object.
    ///
    /// # Errors
    ///
    /// The field that does not decode, and why. The object then counts as [`Missing`].
    pub fn put(&mut self, kind: Kind, object: &Value) -> Result<(), String> {
        let name = object["metadata"]["name"].as_str().unwrap_or_default();
        if kind.singleton().is_some_and(|only| only != name) {
            return Ok(());
        }
        self.remove(kind, name);
        self.insert(kind, name.to_owned(), object)
            .inspect_err(|cause| {
                self.undecodable
                    .insert((kind, name.to_owned()), cause.clone());
            })
    }

    fn insert(&mut self, kind: Kind, name: String, object: &Value) -> Result<(), String> {
        match kind {
            Kind::ClusterVersion => self.cluster_version = Some(decode(object, "")?),
            Kind::FeatureGate => self.feature_gate = Some(decode(object, "")?),
            Kind::ClusterOperator => drop(self.operators.insert(name, decode(object, "")?)),
            Kind::MachineConfigPool => drop(self.pools.insert(name, decode(object, "")?)),
            Kind::MachineConfig => {
                let release = object["metadata"]["annotations"][RELEASE_VERSION].as_str();
                let created = object["metadata"]["creationTimestamp"].as_str();
                let config = Config {
                    release: release.filter(|text| !text.is_empty()).map(str::to_owned),
                    created: created.and_then(|time| time.parse().ok()),
                };
                self.configs.insert(name, config);
            }
            Kind::Node => {
                let node = Node {
                    labels: text_map(&object["metadata"]["labels"]),
                    annotations: text_map(&object["metadata"]["annotations"]),
                    cordoned: object["spec"]["unschedulable"] == true,
                    conditions: decode::<Option<_>>(
                        &object["status"]["conditions"],
                        "status.conditions",
                    )?
                    .unwrap_or_default(),
                };
                self.nodes.insert(name, node);
            }
            Kind::Lease => self.leases.put(object, self.now)?,
        }
        Ok(())
    }

    pub(crate) fn remove(&mut self, kind: Kind, name: &str) {
        self.undecodable.remove(&(kind, name.to_owned()));
        match kind {
            _ if kind.singleton().is_some_and(|only| only != name) => {}
            Kind::ClusterVersion => self.cluster_version = None,
            Kind::FeatureGate => self.feature_gate = None,
            Kind::ClusterOperator => drop(self.operators.remove(name)),
            Kind::MachineConfigPool => drop(self.pools.remove(name)),
            Kind::MachineConfig => drop(self.configs.remove(name)),
            Kind::Node => drop(self.nodes.remove(name)),
            // A Lease is identified by its namespace too; see `Leases::remove`.
            Kind::Lease => {}
        }
    }

    /// Replaces every object of a kind. One that does not decode does not affect the others.
    pub(crate) fn replace(&mut self, kind: Kind, objects: &[Value]) {
        self.clear(kind);
        self.set_failure(kind, None);
        objects
            .iter()
            .for_each(|object| drop(self.put(kind, object)));
    }

    pub(crate) fn clear(&mut self, kind: Kind) {
        self.undecodable.retain(|(of, _), _| *of != kind);
        match kind {
            Kind::ClusterVersion => self.cluster_version = None,
            Kind::FeatureGate => self.feature_gate = None,
            Kind::ClusterOperator => self.operators.clear(),
            Kind::MachineConfigPool => self.pools.clear(),
            Kind::MachineConfig => self.configs.clear(),
            Kind::Node => self.nodes.clear(),
            Kind::Lease => self.leases = Leases::default(),
        }
    }

    /// Records why a kind cannot be read, or with `None` that it can be again.
    pub(crate) fn set_failure(&mut self, kind: Kind, failure: Option<Missing>) {
        match failure {
            Some(failure) => self.failures.insert(kind, failure),
            None => self.failures.remove(&kind),
        };
    }

    /// What is missing of `kinds`: those that cannot be read, and those of which there are none.
    pub fn missing(&self, kinds: &[Kind]) -> Vec<Missing> {
        let mut missing = Vec::new();
        for &kind in kinds {
            let before = missing.len();
            missing.extend(self.failures.get(&kind).cloned());
            if kind == Kind::Lease {
                missing.extend(self.missing_leases(&[]));
            }
            for (name, cause) in self.undecodable(kind) {
                let message = format!("{name} does not decode: {cause}");
                missing.push(Missing::new(kind, Cause::Undecodable, message));
            }
            if missing.len() == before && self.has_none(kind) {
                missing.push(match self.saved {
                    true => Missing::new(kind, Cause::NotSaved, "none was saved"),
                    false => Missing::new(kind, Cause::Absent, "the cluster has none"),
                });
            }
        }
        missing
    }

    /// The name of each object that does not decode, and why.
    pub fn undecodable(&self, kind: Kind) -> impl Iterator<Item = (&str, &str)> {
        let own = self
            .undecodable
            .iter()
            .filter(move |((of, _), _)| *of == kind);
        own.map(|((_, name), cause)| (name.as_str(), cause.as_str()))
    }

    fn has_none(&self, kind: Kind) -> bool {
        match kind {
            Kind::ClusterVersion => self.cluster_version.is_none(),
            Kind::FeatureGate => self.feature_gate.is_none(),
            Kind::ClusterOperator => self.operators.is_empty(),
            Kind::MachineConfigPool => self.pools.is_empty(),
            Kind::MachineConfig => self.configs.is_empty(),
            Kind::Node => self.nodes.is_empty(),
            // A Lease is missing only if an operator names it.
            Kind::Lease => false,
        }
    }

    /// Whether the API server does not serve `kind` at all.
    pub fn lacks_crd(&self, kind: Kind) -> bool {
        (self.failures.get(&kind)).is_some_and(|failure| failure.cause == Cause::Absent)
    }

    /// The whole seconds from `time` until now; never negative, though clocks disagree.
    pub fn age(&self, time: Timestamp) -> i64 {
        TimeGap::age(self.time_gap.as_ref(), self.now, time)
    }
}

fn text_map(map: &Value) -> BTreeMap<String, String> {
    let text = |value: &Value| match value {
        Value::String(text) => text.clone(),
        Value::Null => String::new(),
        other => other.to_string(),
    };
    let entries = map.as_object().into_iter().flatten();
    entries
        .map(|(key, value)| (key.clone(), text(value)))
        .collect()
}
