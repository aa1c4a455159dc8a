//! Reading a cluster once.

use futures::future::join_all;
use jiff::Timestamp;
use plimsoll_runtime::{ApiError, Client, ErrorKind, Query, Resource};
use serde_json::Value;

use super::{Cause, Kind, Missing, Snapshot};
use crate::Error;

pub(super) async fn snapshot(client: &Client, kinds: &[Kind]) -> Result<Snapshot, Error> {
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
            Err(error) => snapshot.set_failure(kind, Some(missing(kind, &error))),
        }
    }
    Ok(snapshot)
}

pub(super) fn query(kind: Kind) -> Query {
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

pub(super) fn missing(kind: Kind, error: &ApiError) -> Missing {
    let message = match (cause(error), error.kind()) {
        (Cause::Absent, _) => return not_served(kind),
        (_, ErrorKind::Forbidden) => format!("you may not read {}", query(kind).resource()),
        _ => error.to_string(),
    };
    Missing::new(kind, cause(error), message)
}

pub(super) fn not_served(kind: Kind) -> Missing {
    Missing::new(kind, Cause::Absent, "the cluster does not serve this kind")
}
