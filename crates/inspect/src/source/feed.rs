//! Following a cluster, one change at a time.

use std::{
    collections::{BTreeMap, BTreeSet},
    time::Duration,
};

use jiff::Timestamp;
use plimsoll_runtime::{Client, Key, WatchEvent, Watcher};
use serde_json::Value;
use tokio::{
    signal::unix::{Signal, SignalKind, signal},
    sync::mpsc,
    task::{AbortHandle, JoinSet},
    time::timeout,
};

use super::{Kind, Missing, Snapshot, lease::Read, live};
use crate::Error;

/// What happened to one kind.
#[derive(Debug)]
pub(crate) enum Event {
    /// All of its objects. Changes before this may have been missed.
    Listed(Vec<Value>),
    Changed(Value),
    Deleted(Key),
    /// It cannot be read. What was seen stays, unless the kind itself is gone.
    Failed(Missing),
    Resumed,
}

/// What one watch follows.
#[derive(Clone)]
enum Subject {
    Kind(Kind),
    Lease(Key),
}

impl Subject {
    fn kind(&self) -> Kind {
        match self {
            Self::Kind(kind) => *kind,
            Self::Lease(_) => Kind::Lease,
        }
    }
}

/// A [`Snapshot`] that watches keep up to date.
pub(crate) struct Feed {
    client: Client,
    snapshot: Snapshot,
    unheard: BTreeSet<Kind>,
    sender: mpsc::Sender<(Subject, Event)>,
    events: mpsc::Receiver<(Subject, Event)>,
    watches: JoinSet<()>,
    /// The operators whose Leases are followed, or empty for all; `None` if no Lease is.
    lease_owners: Option<Vec<String>>,
    lease_watches: BTreeMap<Key, AbortHandle>,
    /// Leases that expired until this time have been seen to.
    expired_until: Timestamp,
}

impl Feed {
    /// If `kinds` has Leases, those of the operators `names` are followed; with no names, those of
    /// all operators and of the release.
    pub(crate) fn start(client: &Client, kinds: &[Kind], names: &[String]) -> Self {
        let (sender, events) = mpsc::channel(64);
        let listed = kinds.iter().copied().filter(|kind| *kind != Kind::Lease);
        let mut feed = Self {
            client: client.clone(),
            snapshot: Snapshot::new(Timestamp::now()),
            unheard: listed.clone().collect(),
            sender,
            events,
            watches: JoinSet::new(),
            lease_owners: kinds.contains(&Kind::Lease).then(|| names.to_vec()),
            lease_watches: BTreeMap::new(),
            expired_until: Timestamp::now(),
        };
        for kind in listed {
            feed.watch(Subject::Kind(kind));
        }
        feed
    }

    fn watch(&mut self, subject: Subject) -> AbortHandle {
        let query = match &subject {
            Subject::Kind(kind) => live::query(*kind),
            Subject::Lease(key) => live::lease_query(key),
        };
        let watcher = Watcher::new(self.client.clone(), query);
        while self.watches.try_join_next().is_some() {}
        (self.watches).spawn(follow(watcher, subject, self.sender.clone()))
    }

    /// Whether each kind and Lease has been listed, or has failed to be. Until then, empty is not
    /// absent. It is false again while a Lease that is newly named, or has just expired, is read.
    pub(crate) fn is_synced(&self) -> bool {
        self.unheard.is_empty() && !self.snapshot.leases.is_pending()
    }

    pub(crate) fn snapshot(&mut self) -> &Snapshot {
        self.snapshot.now = Timestamp::now();
        &self.snapshot
    }

    /// Waits for an event, and takes it into the snapshot. It is cancel safe.
    ///
    /// A Lease expires with no event, and a watch that has stalled looks just the same. So the
    /// Lease is listed again then, and that list is the event.
    pub(crate) async fn next(&mut self) -> (Kind, Event) {
        let (subject, event) = loop {
            let expiries = self.snapshot.leases.expiries().map(|(time, _)| time);
            let next = expiries.filter(|time| *time > self.expired_until).min();
            let left = next.map_or(Duration::MAX, |time| {
                let left = Timestamp::now().duration_until(time);
                left.try_into().unwrap_or_default()
            });
            match timeout(left, self.events.recv()).await {
                Ok(Some(received)) => break received,
                Ok(None) => return std::future::pending().await,
                Err(_) => self.read_expired_leases(),
            }
        };
        let kind = subject.kind();
        match subject {
            Subject::Kind(kind) => self.take(kind, &event),
            Subject::Lease(key) if self.lease_watches.contains_key(&key) => {
                self.take_lease(&key, &event);
            }
            Subject::Lease(_) => {}
        }
        if matches!(
            kind,
            Kind::ClusterOperator | Kind::ClusterVersion | Kind::Lease
        ) {
            self.follow_leases();
        }
        (kind, event)
    }

    fn take(&mut self, kind: Kind, event: &Event) {
        self.unheard.remove(&kind);
        let snapshot = &mut self.snapshot;
        match event {
            Event::Listed(objects) => snapshot.replace(kind, objects),
            // The snapshot itself reports an object that does not decode.
            Event::Changed(object) => drop(snapshot.put(kind, object)),
            Event::Deleted(key) => snapshot.remove(kind, key.name()),
            Event::Failed(missing) => {
                if !missing.is_unread() {
                    snapshot.clear(kind);
                }
                snapshot.set_failure(kind, Some(missing.clone()));
            }
            Event::Resumed => snapshot.set_failure(kind, None),
        }
    }

    fn take_lease(&mut self, sought: &Key, event: &Event) {
        let (leases, now) = (&mut self.snapshot.leases, Timestamp::now());
        leases.set_clock_offset(self.client.clock_offset());
        match event {
            Event::Listed(objects) => leases.replace(sought, objects, now),
            Event::Changed(object) => drop(leases.put(object, now)),
            Event::Deleted(key) => leases.remove(key),
            Event::Failed(missing) => leases.set_read(sought, Read::Failed(missing.clone())),
            Event::Resumed => leases.set_read(sought, Read::Done),
        }
    }

    /// Starts and ends watches, as statuses come to name other Leases.
    fn follow_leases(&mut self) {
        let Some(names) = &self.lease_owners else {
            return;
        };
        let sought = self.snapshot.sought_leases(names);
        let unwanted = (self.lease_watches).extract_if(.., |key, _| !sought.contains(key));
        for (key, watch) in unwanted {
            watch.abort();
            self.snapshot.leases.forget(&key);
        }
        for key in sought {
            if !self.lease_watches.contains_key(&key) {
                self.read_lease(key);
            }
        }
    }

    fn read_expired_leases(&mut self) {
        let now = Timestamp::now();
        let since = std::mem::replace(&mut self.expired_until, now);
        let expired = (self.snapshot.leases.expiries())
            .filter(|(time, _)| since < *time && *time <= now)
            .map(|(_, key)| key.clone());
        for key in BTreeSet::from_iter(expired) {
            self.read_lease(key);
        }
    }

    fn read_lease(&mut self, key: Key) {
        self.snapshot.leases.set_read(&key, Read::Pending);
        let watch = self.watch(Subject::Lease(key.clone()));
        if let Some(replaced) = self.lease_watches.insert(key, watch) {
            replaced.abort();
        }
    }

    /// Whether [`next`](Self::next) has more at once, so that judging can wait for the last.
    pub(crate) fn has_more(&self) -> bool {
        !self.events.is_empty()
    }
}

async fn follow(mut watcher: Watcher, subject: Subject, sender: mpsc::Sender<(Subject, Event)>) {
    let (kind, mut listed) = (subject.kind(), Vec::new());
    loop {
        let event = match watcher.next().await {
            WatchEvent::Listing => {
                listed.clear();
                continue;
            }
            WatchEvent::Listed(item) => {
                listed.extend(item.decode::<Value>());
                continue;
            }
            WatchEvent::Synced(_) => Event::Listed(std::mem::take(&mut listed)),
            WatchEvent::Changed(item) => Event::Changed(item.decode().unwrap_or_default()),
            WatchEvent::Deleted(item) => Event::Deleted(item.key().clone()),
            WatchEvent::NotServed => Event::Failed(live::not_served(kind)),
            WatchEvent::Failed(error) => Event::Failed(live::missing(kind, &error)),
            WatchEvent::Resumed => Event::Resumed,
            _ => continue,
        };
        if sender.send((subject.clone(), event)).await.is_err() {
            return;
        }
    }
}

/// SIGINT and SIGTERM, caught from the moment that this is made.
pub(crate) struct Interrupts([Signal; 2]);

impl Interrupts {
    pub(crate) fn catch() -> Result<Self, Error> {
        let catch = |kind| {
            signal(kind).map_err(|error| Error::Cluster(format!("cannot catch signals: {error}")))
        };
        Ok(Self([
            catch(SignalKind::interrupt())?,
            catch(SignalKind::terminate())?,
        ]))
    }

    pub(crate) async fn next(&mut self) {
        let [interrupt, terminate] = &mut self.0;
        tokio::select! {
            _ = interrupt.recv() => {}
            _ = terminate.recv() => {}
        }
    }
}
