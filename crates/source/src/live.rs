//! Reading a cluster once.

use std::collections::BTreeSet;

use futures::{StreamExt, future::join_all, stream};
use jiff::Timestamp;
use plimsoll_runtime::{ApiError, Client, ErrorKind, Key, Query, Resource};
use serde_json::Value;

use crate::{
    answer::Error,
    kind::{Cause, Kind, Missing},
    lease::Read,
    snapshot::Snapshot,
};

const LEASES_IN_FLIGHT: usize = 16;

pub(crate) async fn snapshot(client: &Client, kinds: &[Kind]) -> Result<Snapshot, Error> {
    let (leases, kinds): (Vec<_>, Vec<_>) =
        kinds.iter().copied().partition(|kind| *kind == Kind::Lease);
    let lists = kinds
        .iter()
        .map(async |kind| client.list::<Value>(&query(*kind)).await);
    let lists = join_all(lists).await;
    let unreachable = |list: &Result<_, _>| {
        list.as_ref()
            .is_err_and(|error| cause(error) == Cause::Unreachable)
    };
    if lists.iter().all(unreachable)
        && let Some(Err(error)) = lists.first()
    {
        return Err(Error::Cluster(error.to_string()));
    }
    let mut snapshot = Snapshot::new(Timestamp::now());
    for (&kind, list) in kinds.iter().zip(lists) {
        match list {
            Ok(objects) => snapshot.replace(kind, &objects),
            Err(error) => snapshot.set_failure(kind, Some(missing(client, kind, &error))),
        }
    }
    if !leases.is_empty() {
        read_leases(client, &mut snapshot, &[]).await;
    }
    Ok(snapshot)
}

/// Reads the Leases of these operators again; with no `names`, of all of them and of the release.
pub async fn read_leases(client: &Client, snapshot: &mut Snapshot, names: &[String]) {
    // Judged at a time before they were read, so that a slow reply makes none expire.
    snapshot.now = Timestamp::now();
    let mut asked = BTreeSet::new();
    loop {
        let mut sought = snapshot.sought_leases(names);
        sought.retain(|key| asked.insert(key.clone()));
        if sought.is_empty() {
            return;
        }
        let list = |key: Key| async { (client.list::<Value>(&lease_query(&key)).await, key) };
        let lists = stream::iter(sought).map(list);
        let lists: Vec<_> = lists.buffer_unordered(LEASES_IN_FLIGHT).collect().await;
        let leases = &mut snapshot.leases;
        leases.set_clock_offset(client.clock_offset());
        for (list, key) in lists {
            match list {
                Ok(objects) => leases.replace(&key, &objects, snapshot.now),
                Err(error) => {
                    leases.set_read(&key, Read::Failed(missing(client, Kind::Lease, &error)))
                }
            }
        }
    }
}

/// By name, because every node renews a Lease of its own.
pub(crate) fn lease_query(key: &Key) -> Query {
    (query(Kind::Lease).namespace(key.namespace())).name(key.name())
}

pub(crate) fn query(kind: Kind) -> Query {
    let api_version = match kind.group() {
        "" => "v1".to_owned(),
        group => format!("{group}/v1"),
    };
    let query = Query::new(Resource::new(api_version, kind.to_string(), kind.plural()));
    match kind.singleton() {
        Some(name) => query.name(name),
        // A rendered configuration is large, and holds the cluster's pull secret.
        None if kind == Kind::MachineConfig => query.metadata_only(),
        None => query,
    }
}

fn cause(error: &ApiError) -> Cause {
    match error.kind() {
        ErrorKind::NoSuchKind | ErrorKind::NotFound => Cause::Absent,
        ErrorKind::Forbidden => Cause::Forbidden,
        _ => Cause::Unreachable,
    }
}

pub(crate) fn missing(client: &Client, kind: Kind, error: &ApiError) -> Missing {
    // A server that has just started refuses everyone, which must not count as a Lease that may not be read.
    if kind == Kind::Lease && error.is_transient() && cause(error) == Cause::Forbidden {
        return Missing::new(kind, Cause::Unreachable, error.to_string());
    }
    let message = match (cause(error), error.kind()) {
        (Cause::Absent, _) => return not_served(client, kind),
        (_, ErrorKind::Forbidden) => format!("you may not read {}", query(kind).resource()),
        _ => error.to_string(),
    };
    Missing::new(kind, cause(error), message)
}

pub(crate) fn not_served(client: &Client, kind: Kind) -> Missing {
    let message = match kind {
        // Every cluster that runs an operator has this CRD. The other kinds are optional.
        Kind::ClusterOperator => missing_crd(client, kind),
        _ => "the cluster does not serve this kind".to_owned(),
    };
    Missing::new(kind, Cause::Absent, message)
}

/// Names the server that does not serve `kind`, and says what to do.
pub(crate) fn missing_crd(client: &Client, kind: Kind) -> String {
    let error = client.missing_crd(&kind.to_string());
    match kind {
        Kind::ClusterVersion | Kind::ClusterOperator => {
            format!(
                "{error}: `plimsoll install` and `kubectl apply -k deploy/crds` both install it"
            )
        }
        _ => error.to_string(),
    }
}
