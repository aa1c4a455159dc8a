//! Which Lease belongs to each operator, and to the cluster-version operator.

use std::collections::BTreeSet;

use jiff::Timestamp;
use plimsoll_api::ClusterOperator;
use plimsoll_runtime::{FIELD_MANAGER, Key};

use crate::{
    kind::{Cause, Kind, Missing},
    lease::{Lease, LeaseState, Read},
    snapshot::Snapshot,
};

/// The cluster-version operator names its Lease after the ClusterVersion.
const RELEASE_LEASE: &str = "version";
const RELEASE_NAMESPACE: &str = "openshift-cluster-version";
/// Plimsoll's field manager and upstream's. In any other namespace, they distinguish its Lease from
/// an unrelated one of the same name.
const RELEASE_MANAGERS: [&str; 2] = [FIELD_MANAGER, "cluster-version-operator"];

impl Snapshot {
    /// The Lease that `operator` names, if it names one.
    pub fn lease_of(&self, operator: &ClusterOperator) -> Option<Lease> {
        Some(self.leases.judge(&named_by(operator)?, self.now))
    }

    /// The cluster-version operator's Lease. That there is none means nothing, because the operator
    /// may run without leader election.
    pub fn release_lease(&self) -> Option<Lease> {
        self.cluster_version.as_ref()?;
        let taken: BTreeSet<_> = self.operators.values().filter_map(named_by).collect();
        let candidates = (self.leases.records.iter())
            .filter(|(key, _)| key.name() == RELEASE_LEASE && !taken.contains(key));
        // One that it left behind in another namespace is older than the one that it holds.
        let best = candidates.filter_map(|(key, record)| {
            let is_known = |manager: &String| RELEASE_MANAGERS.contains(&manager.as_str());
            let certain =
                key.namespace() == RELEASE_NAMESPACE || record.managers.iter().any(is_known);
            // Saved objects seldom have their managers.
            (certain || record.managers.is_empty()).then(|| {
                let lease = self.leases.judge(key, self.now);
                let is_held = lease.state == LeaseState::Held;
                ((certain, is_held, record.renewed), lease)
            })
        });
        let best = best.max_by_key(|(rank, _)| *rank).map(|(_, lease)| lease);
        best.or_else(|| {
            let usual = self.leases.judge(&usual_release_lease(), self.now);
            (usual.state == LeaseState::Unreachable).then_some(usual)
        })
    }

    /// The Leases to request for these operators; with no `names`, for all of them and
    /// for the release. The list can grow as they are answered.
    pub(crate) fn sought_leases(&self, names: &[String]) -> BTreeSet<Key> {
        let mut sought: BTreeSet<_> = self.named(names).filter_map(named_by).collect();
        if names.is_empty() && self.cluster_version.is_some() {
            let anywhere = Key::new("", RELEASE_LEASE);
            if matches!(self.leases.read(&anywhere), Some(Read::Failed(m)) if m.cause == Cause::Forbidden)
            {
                sought.insert(usual_release_lease());
            }
            sought.insert(anywhere);
        }
        sought
    }

    /// The Leases of these operators that could not be read, or were not saved. With no `names`,
    /// those of all operators and of the release.
    pub fn missing_leases(&self, names: &[String]) -> Vec<Missing> {
        let missing =
            |key: &Key, cause, why: &str| Missing::new(Kind::Lease, cause, format!("{key}: {why}"));
        let unread = |key: &Key| match self.leases.best_read(key)? {
            Read::Done => None,
            Read::Pending => Some(missing(
                key,
                Cause::Unreachable,
                "the request has not been answered yet",
            )),
            Read::Failed(failure) => Some(missing(key, failure.cause, &failure.message)),
        };
        let unsaved = |key: &Key| {
            (self.saved && !self.leases.records.contains_key(key))
                .then(|| missing(key, Cause::NotSaved, "it was not saved"))
        };
        let named = self.named(names).filter_map(named_by);
        let mut found: Vec<_> = named
            .filter_map(|key| unread(&key).or_else(|| unsaved(&key)))
            .collect();
        if names.is_empty() && self.cluster_version.is_some() {
            found.extend(unread(&usual_release_lease()));
        }
        found
    }

    /// The latest renewal of a Lease that an operator or the release holds.
    pub(crate) fn last_renewal(&self) -> Option<Timestamp> {
        let release = self
            .release_lease()
            .map(|lease| Key::new(&lease.namespace, &lease.name));
        let keys = self.operators.values().filter_map(named_by).chain(release);
        keys.filter_map(|key| self.leases.records.get(&key)?.renewed)
            .max()
    }

    fn named(&self, names: &[String]) -> impl Iterator<Item = &ClusterOperator> {
        let wanted = |name: &String| names.is_empty() || names.contains(name);
        (self.operators.iter()).filter_map(move |(name, object)| wanted(name).then_some(object))
    }
}

fn usual_release_lease() -> Key {
    Key::new(RELEASE_NAMESPACE, RELEASE_LEASE)
}

fn named_by(operator: &ClusterOperator) -> Option<Key> {
    let (namespace, name) = plimsoll_clusteroperator::lease_of(&operator.status)?;
    (is_object_name(namespace) && is_object_name(name)).then(|| Key::new(namespace, name))
}

/// Whether `text` could name a ClusterOperator, a namespace or a Lease.
pub fn is_object_name(text: &str) -> bool {
    let is_plain = |c: char| c.is_ascii_lowercase() || c.is_ascii_digit();
    text.len() <= 253
        && text.starts_with(is_plain)
        && text.ends_with(is_plain)
        && text.chars().all(|c| is_plain(c) || c == '-' || c == '.')
}
