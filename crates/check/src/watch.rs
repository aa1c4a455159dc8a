//! Checking every write to a live cluster's ClusterOperators.

use std::{pin::pin, time::Duration};

use plimsoll_api::ClusterOperator;
use plimsoll_runtime::{Client, Query, revision};
use plimsoll_source::{Event, Feed, Kind, Snapshot, answer::Error};
use tokio::time::{Instant, timeout};

use crate::{checker::Checker, live, report::Report};

/// How long a check that is ending waits for the writes that are still on their way to it.
const CATCH_UP: Duration = Duration::from_secs(10);

/// A check of every write, as `plimsoll check --watch` makes. It prints nothing and catches no signal.
#[derive(Debug)]
#[must_use]
pub struct Watch {
    checker: Checker,
    feed: Feed,
    client: Client,
    started: Instant,
}

impl Watch {
    /// Lists the ClusterOperators, and watches from that revision, so that no later write is missed.
    /// Their CRD may be installed later.
    ///
    /// # Errors
    ///
    /// If the cluster cannot be reached, or forbids listing ClusterOperators.
    pub async fn start(mut checker: Checker, client: &Client) -> Result<Self, Error> {
        let mut feed = Feed::start(
            client,
            &[live::KINDS, &[Kind::Lease]].concat(),
            &checker.names(),
        );
        while !feed.is_synced() {
            check_next_event(&mut checker, &mut feed).await;
        }
        live::require_readable(feed.snapshot())?;
        Ok(Self {
            checker,
            feed,
            client: client.clone(),
            started: Instant::now(),
        })
    }

    /// Checks each write until `stop` completes, then catches up with the server and reports.
    pub async fn until(mut self, stop: impl Future<Output = ()>) -> Report {
        self.follow(stop).await;
        self.finish(std::future::pending()).await
    }

    pub(crate) fn snapshot(&mut self) -> &Snapshot {
        self.feed.snapshot()
    }

    pub(crate) async fn follow(&mut self, stop: impl Future) {
        let mut stop = pin!(stop);
        loop {
            tokio::select! {
                _ = &mut stop => return,
                () = check_next_event(&mut self.checker, &mut self.feed) => {}
            }
        }
    }

    /// If `abort` completes first, the report covers only what has been received so far.
    pub(crate) async fn finish(self, abort: impl Future<Output = ()>) -> Report {
        let Self {
            mut checker,
            mut feed,
            client,
            started,
        } = self;
        let watched = started.elapsed().as_secs();
        let final_state = async {
            let last_writes = async {
                catch_up(&mut checker, &mut feed, &client).await;
                live::check_related_objects(&mut checker, &client, feed.snapshot()).await;
            };
            let _ = timeout(CATCH_UP, last_writes).await;
            let mut snapshot = feed.snapshot().clone();
            let _ = timeout(
                CATCH_UP,
                live::await_holders(&checker, &client, &mut snapshot),
            )
            .await;
            snapshot
        };
        let snapshot = tokio::select! {
            () = abort => None,
            snapshot = final_state => Some(snapshot),
        };
        let snapshot = snapshot.unwrap_or_else(|| feed.snapshot().clone());
        checker.see_leases(&snapshot);
        checker.finish(&snapshot, Some(watched))
    }
}

async fn check_next_event(checker: &mut Checker, feed: &mut Feed) {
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

/// A test stops the check right after its last write, which must still be checked.
async fn catch_up(checker: &mut Checker, feed: &mut Feed, client: &Client) {
    let revision_of = |operator: &ClusterOperator| {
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
            .is_none_or(|seen| revision_of(seen) < revision_of(operator))
        {
            check_next_event(checker, feed).await;
        }
    }
}
