//! Checking a live cluster.

use std::{
    collections::{BTreeMap, BTreeSet},
    time::Duration,
};

use futures::future::join_all;
use plimsoll_api::ClusterOperator;
use plimsoll_runtime::{Client, ErrorKind, Query, Request, revision};
use serde_json::Value;
use tokio::time::{Instant, sleep, sleep_until, timeout};

use super::{
    Checker, KINDS, Report, Rule,
    reporting::{self, HANDOVER_SECONDS},
    rule::quoted,
};
use crate::{
    Error,
    source::{Cause, Event, Feed, Interrupts, Kind, LeaseState, Snapshot, read_leases},
    term::note,
};

/// How long a check that is ending waits for the writes that are still on their way to it.
const CATCH_UP: Duration = Duration::from_secs(10);
/// How often a vacant Lease is read while its successor may still come.
const HANDOVER_POLL: Duration = Duration::from_millis(250);

/// Watches until the time is up or a signal arrives.
pub(super) async fn watch(
    mut checker: Checker,
    client: &Client,
    time: Duration,
) -> Result<Report, Error> {
    let mut interrupts = Interrupts::catch()?;
    let mut feed = Feed::start(client, &[KINDS, &[Kind::Lease]].concat(), &checker.names());
    while !feed.is_synced() {
        tokio::select! {
            () = interrupts.next() => return Err(Error::Cluster("stopped before the cluster answered".into())),
            () = take(&mut checker, &mut feed) => {}
        }
    }
    refuse_blindness(feed.snapshot())?;
    // The watch goes on from the revision that was listed, so no later write can be missed.
    note("Watching ClusterOperators; SIGINT or SIGTERM ends the check early.");
    let start = Instant::now();
    loop {
        tokio::select! {
            () = interrupts.next() => break,
            () = sleep_until(start + time) => break,
            () = take(&mut checker, &mut feed) => {}
        }
    }
    let watched = start.elapsed().as_secs();
    let ending = async {
        catch_up(&mut checker, &mut feed, client).await;
        unserved(&mut checker, client, feed.snapshot()).await;
    };
    let interrupted = tokio::select! {
        () = interrupts.next() => true,
        _ = timeout(CATCH_UP, ending) => false,
    };
    let mut snapshot = feed.snapshot().clone();
    if !interrupted {
        tokio::select! {
            () = interrupts.next() => {}
            _ = timeout(CATCH_UP, await_holders(&checker, client, &mut snapshot)) => {}
        }
    }
    checker.see_leases(&snapshot);
    Ok(checker.finish(&snapshot, Some(watched)))
}

/// Reads the Leases, and gives a handover that may be under way the time to finish.
pub(super) async fn await_holders(checker: &Checker, client: &Client, snapshot: &mut Snapshot) {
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

pub(super) fn refuse_blindness(snapshot: &Snapshot) -> Result<(), Error> {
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

async fn take(checker: &mut Checker, feed: &mut Feed) {
    match feed.next().await {
        (Kind::ClusterOperator, Event::Listed(_)) => checker.list(feed.snapshot()),
        (Kind::ClusterOperator, Event::Changed(object)) => {
            checker.write(
                object["metadata"]["name"].as_str().unwrap_or_default(),
                feed.snapshot(),
            );
        }
        (Kind::Lease, _) => checker.see_leases(feed.snapshot()),
        _ => {}
    }
}

/// A test stops the check right after its last write, which must still be judged.
async fn catch_up(checker: &mut Checker, feed: &mut Feed, client: &Client) {
    let of = |operator: &ClusterOperator| {
        revision(
            operator
                .metadata
                .resource_version
                .as_deref()
                .unwrap_or_default(),
        )
    };
    let query = Query::of::<ClusterOperator>().metadata_only();
    let latest = client
        .list::<ClusterOperator>(&query)
        .await
        .unwrap_or_default();
    let latest: Vec<_> = latest
        .iter()
        .filter(|operator| checker.covers(operator.name()))
        .collect();
    for operator in latest {
        while feed
            .snapshot()
            .operators
            .get(operator.name())
            .is_none_or(|seen| of(seen) < of(operator))
        {
            take(checker, feed).await;
        }
    }
}

/// Finds the related objects whose resources the cluster does not serve.
pub(super) async fn unserved(checker: &mut Checker, client: &Client, snapshot: &Snapshot) {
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
