//! Following a cluster, one change at a time.

use std::collections::BTreeSet;

use jiff::Timestamp;
use plimsoll_runtime::{Client, WatchEvent, Watcher};
use serde_json::Value;
use tokio::{
    signal::unix::{Signal, SignalKind, signal},
    sync::mpsc,
    task::JoinSet,
};

use super::{Kind, Missing, Snapshot, live};
use crate::Error;

/// What happened to one kind.
#[derive(Debug)]
pub(crate) enum Event {
    /// All of its objects. Changes before this may have been missed.
    Listed(Vec<Value>),
    Changed(Value),
    Deleted(String),
    /// It cannot be read. What was seen stays, unless the kind itself is gone.
    Failed(Missing),
    Resumed,
}

/// A [`Snapshot`] that watches keep up to date.
pub(crate) struct Feed {
    snapshot: Snapshot,
    unheard: BTreeSet<Kind>,
    events: mpsc::Receiver<(Kind, Event)>,
    _watches: JoinSet<()>,
}

impl Feed {
    pub(crate) fn start(client: &Client, kinds: &[Kind]) -> Self {
        let (sender, events) = mpsc::channel(64);
        let mut watches = JoinSet::new();
        for &kind in kinds {
            watches.spawn(follow(
                Watcher::new(client.clone(), live::query(kind)),
                kind,
                sender.clone(),
            ));
        }
        Self {
            snapshot: Snapshot::new(Timestamp::now()),
            unheard: kinds.iter().copied().collect(),
            events,
            _watches: watches,
        }
    }

    /// Whether each kind has been listed, or has failed to be. Until then, empty is not absent.
    pub(crate) fn is_synced(&self) -> bool {
        self.unheard.is_empty()
    }

    pub(crate) fn snapshot(&mut self) -> &Snapshot {
        self.snapshot.now = Timestamp::now();
        &self.snapshot
    }

    /// Waits for an event, and takes it into the snapshot. It is cancel safe.
    pub(crate) async fn next(&mut self) -> (Kind, Event) {
        let Some((kind, event)) = self.events.recv().await else {
            return std::future::pending().await;
        };
        self.unheard.remove(&kind);
        let snapshot = &mut self.snapshot;
        match &event {
            Event::Listed(objects) => snapshot.replace(kind, objects),
            // The snapshot itself reports an object that does not decode.
            Event::Changed(object) => drop(snapshot.put(kind, object)),
            Event::Deleted(name) => snapshot.remove(kind, name),
            Event::Failed(missing) => {
                if !missing.is_unread() {
                    snapshot.clear(kind);
                }
                snapshot.set_failure(kind, Some(missing.clone()));
            }
            Event::Resumed => snapshot.set_failure(kind, None),
        }
        (kind, event)
    }

    /// Whether [`next`](Self::next) has more at once, so that judging can wait for the last.
    pub(crate) fn has_more(&self) -> bool {
        !self.events.is_empty()
    }
}

async fn follow(mut watcher: Watcher, kind: Kind, sender: mpsc::Sender<(Kind, Event)>) {
    let mut listed = Vec::new();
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
            WatchEvent::Deleted(item) => Event::Deleted(item.key().name().to_owned()),
            WatchEvent::NotServed => Event::Failed(live::not_served(kind)),
            WatchEvent::Failed(error) => Event::Failed(live::missing(kind, &error)),
            WatchEvent::Resumed => Event::Resumed,
            _ => continue,
        };
        if sender.send((kind, event)).await.is_err() {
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
