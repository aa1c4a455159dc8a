//! Every change to many objects, in the order in which they happened.

use std::{collections::BTreeMap, sync::Arc};

use parking_lot::Mutex;
use serde_json::Value;

use crate::{
    Cluster,
    cluster::{items, name_of, text},
    error::must,
    eventually,
    feed::{Change, Task, follow},
};

/// Objects by kind, as the journal was given it, and `namespace/name`.
pub type Objects = BTreeMap<(String, String), Value>;

/// One change.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Entry {
    /// One etcd holds every kind, so this orders changes across kinds.
    pub revision: u64,
    /// The kind and `namespace/name`.
    pub key: (String, String),
    /// The object after the change; null if it was deleted.
    pub object: Value,
}

/// Records changes until it is dropped. Across a restart of the API server, it may see only an
/// object's last revision.
#[derive(Debug)]
pub struct Journal {
    cluster: Cluster,
    /// Each kind, and the URL that lists it.
    scopes: Vec<(String, String)>,
    changes: Arc<Mutex<Changes>>,
    _feeds: Vec<Task>,
}

#[derive(Debug, Default)]
struct Changes {
    entries: Vec<Entry>,
    latest: Objects,
    revision: u64,
}

impl Cluster {
    /// Starts a journal of kinds in all namespaces, each with a query such as `labelSelector=a`,
    /// or an empty one. A kind may be given only once.
    pub async fn journal(&self, scopes: &[(&str, &str)]) -> Journal {
        let mut journal = Journal {
            cluster: self.clone(),
            scopes: Vec::new(),
            changes: Arc::default(),
            _feeds: Vec::new(),
        };
        for &(kind, query) in scopes {
            let path = must(self.served(kind).await).collection("");
            let (changes, kind) = (journal.changes.clone(), kind.to_owned());
            (journal.scopes).push((kind.clone(), format!("{path}?{query}")));
            let sink = move |change| changes.lock().note(&kind, change);
            journal._feeds.push(follow(self, path, query.into(), sink));
        }
        journal
    }
}

impl Journal {
    /// Looks at the objects as last seen, which may trail the server.
    pub fn peek<T>(&self, look: impl FnOnce(&Objects) -> T) -> T {
        look(&self.changes.lock().latest)
    }

    /// The changes since the last call and up to now, oldest first.
    pub async fn take(&self) -> Vec<Entry> {
        let mut end = u64::MAX;
        for (kind, url) in &self.scopes {
            let list = || async { self.cluster.request("GET", url, None).await.ok() };
            let list = eventually(&format!("{kind} is listed"), list).await;
            end = end.min(revision(&list));
            let done = || std::future::ready(self.changes.lock().covers(kind, &list).then_some(()));
            eventually(&format!("the journal of {kind} has caught up"), done).await;
        }
        let entries = &mut self.changes.lock().entries;
        entries.sort_by_key(|entry| entry.revision);
        let count = entries.partition_point(|entry| entry.revision <= end);
        entries.drain(..count).collect()
    }
}

impl Changes {
    fn note(&mut self, kind: &str, change: Change) {
        let (mut object, present) = match change {
            Change::Put(object) => (object, true),
            Change::Deleted(object) => (object, false),
            Change::Listed => return,
        };
        let key = (kind.to_owned(), name_of(&object));
        // A deletion that only a new list revealed has no revision of its own.
        let revision = Some(revision(&object)).filter(|revision| *revision > 0);
        let revision = revision.unwrap_or(self.revision);
        self.revision = self.revision.max(revision);
        if present {
            object["metadata"]["managedFields"].take();
            self.latest.insert(key.clone(), object.clone());
        } else {
            self.latest.remove(&key);
            object = Value::Null;
        }
        self.entries.push(Entry {
            revision,
            key,
            object,
        });
    }

    /// Whether all that `list` shows of a kind has been noted.
    fn covers(&self, kind: &str, list: &Value) -> bool {
        let listed = items(&list["items"]).iter();
        let listed = BTreeMap::from_iter(listed.map(|item| (name_of(item), revision(item))));
        let is_noted = |(name, wanted): (&String, &u64)| {
            let key = (kind.to_owned(), name.clone());
            let latest = self.latest.get(&key);
            latest.is_some_and(|object| revision(object) >= *wanted)
                || (self.entries.iter()).any(|entry| entry.key == key && entry.revision >= *wanted)
        };
        let is_stale = |((other, name), object): (&(String, String), &Value)| {
            other == kind && !listed.contains_key(name) && revision(object) <= revision(list)
        };
        listed.iter().all(is_noted) && !self.latest.iter().any(is_stale)
    }
}

fn revision(object: &Value) -> u64 {
    let version = text(&object["metadata"]["resourceVersion"]);
    version.parse().unwrap_or(0)
}
