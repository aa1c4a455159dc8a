//! Checking one snapshot, and the rules that need further requests to a live cluster.

use std::{
    collections::{BTreeMap, BTreeSet},
    time::Duration,
};

use futures::future::join_all;
use plimsoll_runtime::{Client, ErrorKind, Request};
use plimsoll_source::{Cause, Kind, LeaseState, Snapshot, Source, answer::Error, read_leases};
use serde_json::Value;
use tokio::time::{Instant, sleep};

use crate::{
    checker::Checker,
    report::Report,
    reporting::{self, HANDOVER_SECONDS},
    rule::{Rule, quoted},
};

/// The kinds that the rules read, besides Leases.
pub(crate) const KINDS: &[Kind] = &[Kind::ClusterOperator, Kind::ClusterVersion];

/// How often a vacant Lease is read while its successor may still come.
const HANDOVER_POLL: Duration = Duration::from_millis(250);

/// Checks one snapshot of `source`.
pub(crate) async fn check_once(
    mut checker: Checker,
    source: &Source,
    mut snapshot: Snapshot,
) -> Result<Report, Error> {
    require_readable(&snapshot)?;
    checker.list(&snapshot);
    if let Source::Live(client) = source {
        await_holders(&checker, client, &mut snapshot).await;
        check_related_objects(&mut checker, client, &snapshot).await;
    }
    Ok(checker.finish(&snapshot, None))
}

/// Reads the Leases, and gives a handover that may be under way the time to finish.
pub(crate) async fn await_holders(checker: &Checker, client: &Client, snapshot: &mut Snapshot) {
    let (names, start) = (checker.names(), Instant::now());
    while checker.applies(Rule::Reporting) {
        read_leases(client, snapshot, &names).await;
        let waited = start.elapsed().as_secs().try_into().unwrap_or(i64::MAX);
        let may_be_taken = reporting::leases(snapshot, &names)
            .iter()
            .any(|(_, lease)| {
                let vacant_for = lease.since.map_or(0, |since| snapshot.age(since));
                (lease.is_vacant() || lease.state == LeaseState::Unreachable)
                    && vacant_for.max(waited) < HANDOVER_SECONDS
            });
        if !may_be_taken {
            return;
        }
        sleep(HANDOVER_POLL).await;
    }
}

pub(crate) fn require_readable(snapshot: &Snapshot) -> Result<(), Error> {
    let missing = snapshot.missing(&[Kind::ClusterOperator]);
    match missing
        .iter()
        .find(|missing| matches!(missing.cause, Cause::Forbidden | Cause::Unreachable))
    {
        Some(missing) => Err(Error::Cluster(format!(
            "nothing can be checked: {}",
            missing.message
        ))),
        None => Ok(()),
    }
}

/// Finds the related objects whose resources the cluster does not serve.
pub(crate) async fn check_related_objects(
    checker: &mut Checker,
    client: &Client,
    snapshot: &Snapshot,
) {
    let operators: Vec<_> = snapshot
        .operators
        .values()
        .filter(|operator| checker.covers(operator.name()))
        .collect();
    let related = operators
        .iter()
        .flat_map(|operator| &operator.status.related_objects);
    let groups: BTreeSet<_> = related.map(|object| object.group.as_str()).collect();
    let served = join_all(
        groups
            .into_iter()
            .map(async |group| (group, resources(client, group).await)),
    )
    .await;
    let served: BTreeMap<_, _> = served.into_iter().collect();
    for operator in operators {
        let unknown = operator.status.related_objects.iter().filter(|object| {
            let served = served.get(object.group.as_str()).and_then(Option::as_ref);
            served.is_some_and(|served| !served.contains(&object.resource.to_lowercase()))
        });
        let names: BTreeSet<_> = unknown
            .map(|object| format!("{}.{}", object.resource, object.group))
            .collect();
        let text = |name: &String| {
            format!(
                "relatedObjects name {}, which is not served",
                quoted(name.trim_end_matches('.'))
            )
        };
        let found = names
            .iter()
            .map(|name| (Rule::RelatedObjects, text(name)))
            .collect();
        checker.record(operator.name(), found, snapshot.now);
    }
}

/// The resources of a group, in any version; none if discovery fails.
async fn resources(client: &Client, group: &str) -> Option<BTreeSet<String>> {
    let is_name = |text: &str| {
        text.starts_with(char::is_alphanumeric)
            && text
                .bytes()
                .all(|b| b.is_ascii_alphanumeric() || b".-".contains(&b))
    };
    let names = |list: &Value, key: &str| -> Vec<String> {
        let items = list.as_array().into_iter().flatten();
        items
            .filter_map(|item| Some(item[key].as_str()?.to_owned()))
            .collect()
    };
    let get = async |path: String| client.send(&Request::get(path)).await?.json::<Value>();
    let paths = match group {
        "" => vec!["/api/v1".to_owned()],
        group if !is_name(group) => Vec::new(),
        group => match get(format!("/apis/{group}")).await {
            Ok(found) => names(&found["versions"], "version")
                .iter()
                .map(|version| format!("/apis/{group}/{version}"))
                .collect(),
            Err(error) if matches!(error.kind(), ErrorKind::NoSuchKind | ErrorKind::NotFound) => {
                Vec::new()
            }
            Err(_) => return None,
        },
    };
    let mut served = BTreeSet::new();
    for path in paths {
        served.extend(names(&get(path).await.ok()?["resources"], "name"));
    }
    Some(served)
}
