//! When each manifest whose request failed is tried again.

use std::{
    collections::{BTreeMap, BTreeSet, HashMap},
    time::Duration,
};

use plimsoll_runtime::{Client, Query, Resource, WatchEvent, Watcher};
use plimsoll_tasks::Backoff;
use tokio::time::Instant;
use tokio_util::task::AbortOnDropHandle;

use super::signals::{Signals, Topic};
use crate::Cause;

/// Once the back-off exceeds this, a watch for the missing namespace or kind is started.
const WATCH_AFTER: Duration = Duration::from_millis(500);

const MAX_BACKOFF: Duration = Duration::from_secs(10);

struct Retry {
    cause: Cause,
    /// The manifest that will create the missing namespace or kind.
    provider: Option<usize>,
    backoff: Backoff,
    due: Instant,
}

pub(super) struct Retries {
    client: Client,
    signals: Signals,
    failed: HashMap<usize, Retry>,
    queue: BTreeSet<(Instant, usize)>,
    /// Watches for the namespaces and kinds that others create, while a manifest lacks one.
    dependency_watches: BTreeMap<Cause, AbortOnDropHandle<()>>,
}

impl Retries {
    pub(super) fn new(client: &Client, signals: &Signals) -> Self {
        Self {
            client: client.clone(),
            signals: signals.clone(),
            failed: HashMap::new(),
            queue: BTreeSet::new(),
            dependency_watches: BTreeMap::new(),
        }
    }

    /// Records how a visit ended: with the cause of its failed request, or none. While the
    /// `provider` of a missing namespace or kind has yet to be applied, asking again is of little use.
    pub(super) fn note(&mut self, at: usize, failure: Option<Cause>, provider: Option<usize>) {
        let earlier = self.failed.remove(&at).map(|retry| {
            self.queue.remove(&(retry.due, at));
            retry.backoff
        });
        let Some(cause) = failure else {
            for (&dependent, retry) in &mut self.failed {
                if retry.provider.take_if(|provider| *provider == at).is_some() {
                    self.signals.announce(Topic::Manifest(dependent));
                }
            }
            if self.failed.is_empty() {
                self.dependency_watches.clear();
            }
            return;
        };
        let first = || Backoff::new(Duration::from_millis(100), MAX_BACKOFF);
        let mut backoff = earlier.unwrap_or_else(first);
        let delay = provider.map_or_else(|| backoff.next_delay(), |_| MAX_BACKOFF);
        if provider.is_none() && delay > WATCH_AFTER && cause.is_missing_dependency() {
            let task = || {
                tokio::spawn(watch_dependencies(
                    self.client.clone(),
                    self.signals.clone(),
                    cause,
                ))
            };
            (self.dependency_watches.entry(cause))
                .or_insert_with(|| AbortOnDropHandle::new(task()));
        }
        let due = Instant::now() + delay;
        self.failed.insert(
            at,
            Retry {
                cause,
                provider,
                backoff,
                due,
            },
        );
        self.queue.insert((due, at));
    }

    /// Restarts the manifest's back-off, because something that it depends on has changed.
    pub(super) fn reset(&mut self, at: usize) {
        if let Some(retry) = self.failed.get_mut(&at) {
            retry.backoff.reset();
        }
    }

    pub(super) fn has_provider(&self, at: usize) -> bool {
        self.failed
            .get(&at)
            .is_some_and(|retry| retry.provider.is_some())
    }

    /// The manifests that lack a namespace or a kind.
    pub(super) fn missing_dependencies(&self) -> impl Iterator<Item = usize> {
        (self.failed.iter()).filter_map(|(at, retry)| {
            (retry.cause.is_missing_dependency() && retry.provider.is_none()).then_some(*at)
        })
    }

    pub(super) fn next_due(&self) -> Option<Instant> {
        self.queue.first().map(|(due, _)| *due)
    }

    pub(super) fn take_due(&mut self) -> Vec<usize> {
        let later = self.queue.split_off(&(Instant::now(), usize::MAX));
        let due = std::mem::replace(&mut self.queue, later);
        due.into_iter().map(|(_, at)| at).collect()
    }
}

/// Announces each namespace, or each CRD's group, that is there or changes.
async fn watch_dependencies(client: Client, signals: Signals, cause: Cause) {
    let resource = match cause {
        Cause::TypeMissing => Resource::crds(),
        _ => Resource::new("v1", "Namespace", "namespaces"),
    };
    let mut watcher = Watcher::new(client, Query::new(resource).metadata_only());
    loop {
        if let WatchEvent::Listed(item) | WatchEvent::Changed(item) = watcher.next().await {
            let name = item.key().name();
            let name = name.split_once('.').map_or(name, |(_, group)| group);
            signals.announce(Topic::Created(name.into()));
        }
    }
}
