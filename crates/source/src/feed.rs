//! Following a cluster, one change at a time.

use std::{
    collections::{BTreeMap, BTreeSet},
    time::Duration,
};

use jiff::Timestamp;
use plimsoll_runtime::{Client, Key, WatchEvent, Watcher};
use serde_json::Value;
use tokio::{
    sync::mpsc,
    task::{AbortHandle, JoinSet},
    time::timeout,
};

use crate::{
    kind::{Kind, Missing},
    lease::Read,
    live,
    snapshot::Snapshot,
};

/// What happened to one kind.
#[derive(Debug)]
#[non_exhaustive]
pub enum Event {
    /// All of its objects. Changes before this may have been missed.
    Listed(Vec<Value>),
    /// An object was added or changed.
    Changed(Value),
    /// An object was deleted.
    Deleted(Key),
    /// It cannot be read. The objects seen so far are kept, unless the kind itself is gone.
    Failed(Missing),
    /// It can be read again, and no change was missed.
    Resumed,
}

/// What one watch follows.
#[derive(Clone, Debug)]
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
#[derive(Debug)]
pub struct Feed {
    client: Client,
    snapshot: Snapshot,
    unlisted: BTreeSet<Kind>,
    sender: mpsc::Sender<(Subject, Event)>,
    events: mpsc::Receiver<(Subject, Event)>,
    watches: JoinSet<()>,
    /// The operators whose Leases are followed, or empty for all; `None` if no Lease is.
    lease_owners: Option<Vec<String>>,
    lease_watches: BTreeMap<Key, AbortHandle>,
    /// Leases that expired until this time have been read again.
    expired_until: Timestamp,
}

impl Feed {
    /// If `kinds` has Leases, those of the operators `names` are followed; with no names, those of
    /// all operators and of the release.
    pub fn start(client: &Client, kinds: &[Kind], names: &[String]) -> Self {
        let (sender, events) = mpsc::channel(64);
        let listed = kinds.iter().copied().filter(|kind| *kind != Kind::Lease);
        let mut feed = Self {
            client: client.clone(),
            snapshot: Snapshot::new(Timestamp::now()),
            unlisted: listed.clone().collect(),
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
        (self.watches).spawn(follow(
            watcher,
            self.client.clone(),
            subject,
            self.sender.clone(),
        ))
    }

    /// Whether each kind and Lease has been listed, or has failed to be. Until then, an empty
    /// snapshot does not mean an empty cluster.
    ///
    /// It is false again while a Lease that is newly named, or has just expired, is read.
    pub fn is_synced(&self) -> bool {
        self.unlisted.is_empty() && !self.snapshot.leases.is_pending()
    }

    /// The objects as they are now.
    pub fn snapshot(&mut self) -> &Snapshot {
        self.snapshot.now = Timestamp::now();
        &self.snapshot
    }

    /// Waits for an event, and applies it to the snapshot. It is cancel safe.
    ///
    /// A Lease expires with no event, and a watch that has stalled looks just the same. So the
    /// Lease is listed again then, and that list is the event.
    pub async fn next(&mut self) -> (Kind, Event) {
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
            Subject::Kind(kind) => self.apply(kind, &event),
            Subject::Lease(key) if self.lease_watches.contains_key(&key) => {
                self.apply_lease(&key, &event);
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

    fn apply(&mut self, kind: Kind, event: &Event) {
        self.unlisted.remove(&kind);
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

    fn apply_lease(&mut self, sought: &Key, event: &Event) {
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

    /// Whether [`next`](Self::next) has another event ready, so that a burst can be handled once.
    pub fn has_more(&self) -> bool {
        !self.events.is_empty()
    }
}

async fn follow(
    mut watcher: Watcher,
    client: Client,
    subject: Subject,
    sender: mpsc::Sender<(Subject, Event)>,
) {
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
            WatchEvent::NotServed => Event::Failed(live::not_served(&client, kind)),
            WatchEvent::Failed(error) => Event::Failed(live::missing(&client, kind, &error)),
            WatchEvent::Resumed => Event::Resumed,
            _ => continue,
        };
        if sender.send((subject.clone(), event)).await.is_err() {
            return;
        }
    }
}
