//! When each manifest whose request failed is tried again.

use std::{
    collections::{BTreeSet, HashMap},
    time::Duration,
};

use plimsoll_runtime::{Client, Query, Resource, WatchEvent, Watcher};
use plimsoll_tasks::Backoff;
use tokio::time::Instant;
use tokio_util::task::AbortOnDropHandle;

use super::{Signals, Topic};
use crate::Cause;

/// A kind whose CRD was just applied is usually served by then.
const LOOK_OUT_AFTER: Duration = Duration::from_millis(500);

const LONGEST_PAUSE: Duration = Duration::from_secs(10);

struct Retry {
    cause: Cause,
    /// The manifest that will bring what this one lacks.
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
    lookouts: HashMap<bool, AbortOnDropHandle<()>>,
}

impl Retries {
    pub(super) fn new(client: &Client, signals: &Signals) -> Self {
        Self {
            client: client.clone(),
            signals: signals.clone(),
            failed: HashMap::new(),
            queue: BTreeSet::new(),
            lookouts: HashMap::new(),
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
                self.lookouts.clear();
            }
            return;
        };
        let first = || Backoff::new(Duration::from_millis(100), LONGEST_PAUSE);
        let mut backoff = earlier.unwrap_or_else(first);
        let delay = provider.map_or_else(|| backoff.next_delay(), |_| LONGEST_PAUSE);
        if provider.is_none() && delay > LOOK_OUT_AFTER && cause.is_lack() {
            let kinds = cause == Cause::TypeMissing;
            let task = || tokio::spawn(look_out(self.client.clone(), self.signals.clone(), kinds));
            (self.lookouts.entry(kinds)).or_insert_with(|| AbortOnDropHandle::new(task()));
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

    /// Something has changed for the manifest, so its next failure says nothing of the last.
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
    pub(super) fn lacking(&self) -> impl Iterator<Item = usize> {
        (self.failed.iter()).filter_map(|(at, retry)| {
            (retry.cause.is_lack() && retry.provider.is_none()).then_some(*at)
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
async fn look_out(client: Client, signals: Signals, kinds: bool) {
    let resource = match kinds {
        true => Resource::crds(),
        false => Resource::new("v1", "Namespace", "namespaces"),
    };
    let mut watcher = Watcher::new(client, Query::new(resource).metadata_only());
    loop {
        if let WatchEvent::Listed(item) | WatchEvent::Changed(item) = watcher.next().await {
            let name = item.key().name();
            let name = name.split_once('.').map_or(name, |(_, group)| group);
            signals.announce(Topic::Arrival(name.into()));
        }
    }
}
