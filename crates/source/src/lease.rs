//! The Leases that operators hold while they run, and whether each has expired.

use std::collections::{BTreeMap, BTreeSet};

use jiff::{SignedDuration, Timestamp};
use plimsoll_api::whole_seconds;
use plimsoll_runtime::Key;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{
    decode::decode,
    kind::{Cause, Missing},
};

/// The Lease of the process that writes a status.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Lease {
    /// Its namespace.
    pub namespace: String,
    /// Its name.
    pub name: String,
    /// Whether somebody holds it.
    pub state: LeaseState,
    /// Who holds it, or held it until it expired.
    pub holder: Option<String>,
    /// When it was released or expired.
    pub since: Option<Timestamp>,
}

/// Whether somebody holds a [`Lease`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub enum LeaseState {
    /// Its holder has renewed it in time.
    Held,
    /// Its last holder released it.
    Unheld,
    /// Its holder has stopped renewing it.
    Expired,
    /// The cluster does not have it.
    Absent,
    /// The request for it failed.
    Unreachable,
    /// It may not be read, or was not saved. This changes no verdict.
    Unknown,
}

impl Lease {
    /// Whether no process holds it, so that the status may be out of date.
    pub fn is_vacant(&self) -> bool {
        use LeaseState::*;
        matches!(self.state, Unheld | Expired | Absent)
    }

    /// Such as `Lease shop/shop is absent`.
    pub fn summary(&self) -> String {
        let state = match self.state {
            LeaseState::Held => "is held",
            LeaseState::Unheld => "is not held",
            LeaseState::Expired => "has expired",
            LeaseState::Absent => "is absent",
            LeaseState::Unreachable | LeaseState::Unknown => "cannot be read",
        };
        format!("Lease {}/{} {state}", self.namespace, self.name)
    }
}

/// The Leases that were read, and what became of each request. In the key of a request, an empty
/// namespace means all of them.
#[derive(Clone, Debug, Default)]
pub(crate) struct Leases {
    pub(crate) records: BTreeMap<Key, Record>,
    reads: BTreeMap<Key, Read>,
    /// How far the cluster's clock is ahead of the snapshot's.
    clock_offset: SignedDuration,
    /// For saved Leases, the latest renewal among them. They were read no earlier than that.
    pub(crate) read_at: Option<Timestamp>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Read {
    Pending,
    Done,
    Failed(Missing),
}

#[derive(Clone, Debug)]
pub(crate) struct Record {
    spec: Spec,
    /// When it was last written, by the snapshot's clock.
    pub(crate) renewed: Option<Timestamp>,
    /// How long before the snapshot's "now" it may have been read.
    leeway: SignedDuration,
    pub(crate) managers: Vec<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Spec {
    holder_identity: Option<String>,
    lease_duration_seconds: Option<i32>,
    acquire_time: Option<Timestamp>,
    renew_time: Option<Timestamp>,
}

impl Record {
    fn holder(&self) -> Option<&String> {
        (self.spec.holder_identity.as_ref()).filter(|holder| !holder.is_empty())
    }

    fn expiry(&self) -> Option<Timestamp> {
        let seconds = self.spec.lease_duration_seconds.unwrap_or_default();
        let duration = SignedDuration::from_secs(seconds.into());
        self.holder().and(self.renewed)?.checked_add(duration).ok()
    }
}

impl Leases {
    pub(crate) fn put(&mut self, object: &Value, now: Timestamp) -> Result<(), String> {
        let key = key_of(object);
        let spec: Spec = decode::<Option<_>>(&object["spec"], "spec.")?.unwrap_or_default();
        let renewed = match self.records.get(&key).filter(|known| known.spec == spec) {
            Some(known) => known.renewed,
            // If a holder's clock runs ahead, its Lease must still expire on time.
            None => (spec.renew_time.or(spec.acquire_time))
                .map(|time| time.checked_sub(self.clock_offset).unwrap_or(time).min(now)),
        };
        let entries = object["metadata"]["managedFields"].as_array();
        let managers = (entries.into_iter().flatten())
            .filter_map(|entry| Some(entry["manager"].as_str()?.to_owned()));
        let record = Record {
            spec,
            renewed,
            leeway: SignedDuration::ZERO,
            managers: managers.collect(),
        };
        self.records.insert(key, record);
        Ok(())
    }

    pub(crate) fn remove(&mut self, key: &Key) {
        self.records.remove(key);
    }

    /// Stores the answer to the request `sought`.
    pub(crate) fn replace(&mut self, sought: &Key, objects: &[Value], now: Timestamp) {
        let listed: BTreeSet<_> = objects.iter().map(key_of).collect();
        (self.records).retain(|key, _| !selects(sought, key) || listed.contains(key));
        // The API server validates every field that is decoded.
        (objects.iter()).for_each(|object| drop(self.put(object, now)));
        self.set_read(sought, Read::Done);
    }

    pub(crate) fn set_read(&mut self, sought: &Key, read: Read) {
        self.reads.insert(sought.clone(), read);
    }

    pub(crate) fn read(&self, sought: &Key) -> Option<&Read> {
        self.reads.get(sought)
    }

    /// Drops a request, and what only it has found.
    pub(crate) fn forget(&mut self, sought: &Key) {
        self.reads.remove(sought);
        let is_still_sought = |key: &Key| self.reads.keys().any(|other| selects(other, key));
        self.records.retain(|key, _| is_still_sought(key));
    }

    /// An offset that the reply's whole seconds and its delay could explain counts as none.
    pub(crate) fn set_clock_offset(&mut self, offset: Option<SignedDuration>) {
        let offset = offset.filter(|offset| offset.abs() > SignedDuration::from_secs(5));
        self.clock_offset = offset.unwrap_or_default();
    }

    pub(crate) fn set_leeway(&mut self, key: &Key, leeway: SignedDuration) {
        if let Some(record) = self.records.get_mut(key) {
            record.leeway = leeway;
        }
    }

    pub(crate) fn is_pending(&self) -> bool {
        self.reads.values().any(|read| *read == Read::Pending)
    }

    /// When each held Lease expires unless it is renewed, with the request that found it.
    pub(crate) fn expiries(&self) -> impl Iterator<Item = (Timestamp, &Key)> {
        let done = self.reads.iter().filter(|(_, read)| **read == Read::Done);
        done.flat_map(|(sought, _)| {
            let found = self.records.iter().filter(|(key, _)| selects(sought, key));
            found.filter_map(move |(_, record)| Some((record.expiry()?, sought)))
        })
    }

    /// The best outcome among the requests that cover `key`.
    pub(crate) fn best_read(&self, key: &Key) -> Option<&Read> {
        let reads = [key, &Key::new("", key.name())].map(|key| self.reads.get(key));
        reads.into_iter().flatten().min_by_key(|read| match read {
            Read::Done => 0,
            Read::Pending => 1,
            Read::Failed(missing) if missing.cause == Cause::Unreachable => 2,
            Read::Failed(_) => 3,
        })
    }

    pub(crate) fn judge(&self, key: &Key, now: Timestamp) -> Lease {
        use LeaseState::*;
        let now = self.read_at.map_or(now, |read_at| read_at.max(now));
        let (state, holder, since) = match (self.best_read(key), self.records.get(key)) {
            (Some(Read::Failed(missing)), _) if missing.cause != Cause::Unreachable => {
                (Unknown, None, None)
            }
            (Some(Read::Failed(_) | Read::Pending), _) => (Unreachable, None, None),
            (Some(Read::Done), None) => (Absent, None, None),
            (None, None) => (Unknown, None, None),
            (_, Some(record)) => match (record.holder(), record.expiry()) {
                (None, _) => (Unheld, None, record.renewed),
                (holder, Some(end)) if now.duration_since(end) < record.leeway => {
                    (Held, holder, None)
                }
                (holder, end) => (Expired, holder, end),
            },
        };
        Lease {
            namespace: key.namespace().to_owned(),
            name: key.name().to_owned(),
            state,
            holder: holder.cloned(),
            since: since.map(whole_seconds),
        }
    }
}

fn key_of(object: &Value) -> Key {
    let text = |field: &str| object["metadata"][field].as_str().unwrap_or_default();
    Key::new(text("namespace"), text("name"))
}

fn selects(sought: &Key, key: &Key) -> bool {
    sought.name() == key.name() && ["", key.namespace()].contains(&sought.namespace())
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_wrong_clock_on_this_machine_changes_no_state() {
        let cluster_now: Timestamp = "2026-01-01T12:00:00Z".parse().unwrap();
        for ahead in [-3600, 0, 3600].map(SignedDuration::from_secs) {
            for (age, state) in [(100, LeaseState::Held), (200, LeaseState::Expired)] {
                let renewed = cluster_now - SignedDuration::from_secs(age);
                let spec = json!({"holderIdentity": "a", "leaseDurationSeconds": 137, "renewTime": renewed});
                let lease = json!({"metadata": {"namespace": "a", "name": "b"}, "spec": spec});
                let (mut leases, now) = (Leases::default(), cluster_now - ahead);
                leases.set_clock_offset(Some(ahead));
                leases.put(&lease, now).unwrap();
                assert_eq!(leases.judge(&Key::new("a", "b"), now).state, state);
            }
        }
    }
}
