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

/// Who creates the namespace or kind that a manifest lacks.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Provider {
    /// No manifest of the release does.
    Outside,
    /// The manifest at this index, which has not been applied yet.
    Pending(usize),
    /// A manifest that has been applied. The applier's own watch reports when that takes effect.
    Applied,
}

struct Retry {
    cause: Cause,
    provider: Provider,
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

    /// Records how a visit ended: with the cause of its failed request, or none. A manifest whose
    /// `provider` is pending is retried when that has been applied, and otherwise only seldom.
    pub(super) fn note(&mut self, at: usize, failure: Option<Cause>, provider: Provider) {
        let earlier = self.failed.remove(&at).map(|retry| {
            self.queue.remove(&(retry.due, at));
            retry.backoff
        });
        let Some(cause) = failure else {
            for (&dependent, retry) in &mut self.failed {
                if retry.provider == Provider::Pending(at) {
                    retry.provider = Provider::Applied;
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
        let delay = match provider {
            Provider::Pending(_) => MAX_BACKOFF,
            Provider::Outside | Provider::Applied => backoff.next_delay(),
        };
        // This watch starts with a list, for which the server decodes every CRD.
        if provider == Provider::Outside && delay > WATCH_AFTER && cause.is_missing_dependency() {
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

    pub(super) fn awaits_provider(&self, at: usize) -> bool {
        self.failed
            .get(&at)
            .is_some_and(|retry| matches!(retry.provider, Provider::Pending(_)))
    }

    /// The manifests that lack a namespace or a kind from outside the release.
    pub(super) fn missing_dependencies(&self) -> impl Iterator<Item = usize> {
        (self.failed.iter()).filter_map(|(at, retry)| {
            (retry.cause.is_missing_dependency() && retry.provider == Provider::Outside)
                .then_some(*at)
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
