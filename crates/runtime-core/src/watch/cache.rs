//! The objects of a query, kept current in the background.

use std::{collections::BTreeMap, sync::Arc};

use parking_lot::Mutex;
use serde::de::DeserializeOwned;
use tokio::sync::Notify;
use tokio_util::task::AbortOnDropHandle;

use crate::{
    ApiError, Client, ErrorKind, Item, Key, Query, Resource, Trigger, WatchEvent, Watcher, revision,
};

/// What changed in a [`Watch`].
#[derive(Debug)]
#[non_exhaustive]
pub enum Change<'a, T> {
    /// One object was added, changed or deleted. One that does not decode is `None`.
    #[non_exhaustive]
    Object {
        /// Its namespace and name.
        key: &'a Key,
        /// As it was.
        before: Option<&'a T>,
        /// As it is.
        after: Option<&'a T>,
    },
    /// Anything may have changed: a list ended, the kind went away, or the watch failed or recovered.
    Everything,
}

/// A cache of the objects that a [`Query`] selects. `T` may be a projection with just the fields you need.
///
/// Clones share the cache, and the last one to be dropped ends the watch. While the server cannot be reached, the
/// cache gives what it last knew.
pub struct Watch<T> {
    shared: Arc<Shared<T>>,
    task: Arc<AbortOnDropHandle<()>>,
}

struct Shared<T> {
    resource: Resource,
    state: Mutex<State<T>>,
    changed: Notify,
}

struct State<T> {
    /// `None` until the first list ends.
    objects: Option<BTreeMap<Key, Entry<T>>>,
    served: bool,
    error: Option<ApiError>,
    /// The cache holds every change up to this revision.
    revision: u64,
}

struct Entry<T> {
    revision: u64,
    object: Result<Arc<T>, ApiError>,
}

/// Leaves the objects out, since they may be Secrets.
impl<T> std::fmt::Debug for Watch<T> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "Watch({})", self.shared.resource)
    }
}

impl<T> Clone for Watch<T> {
    fn clone(&self) -> Self {
        Self {
            shared: self.shared.clone(),
            task: self.task.clone(),
        }
    }
}

impl<T: DeserializeOwned + Send + Sync + 'static> Watch<T> {
    /// Start watching, and fire `trigger` at each change.
    pub fn start(client: &Client, query: Query, trigger: &Trigger) -> Self {
        let trigger = trigger.clone();
        Self::observe(client, query, move |_| trigger.fire())
    }

    /// Start watching, and call `observer` after each change has reached the cache.
    pub fn observe(
        client: &Client,
        query: Query,
        mut observer: impl FnMut(Change<'_, T>) + Send + 'static,
    ) -> Self {
        let state = State {
            objects: None,
            served: true,
            error: None,
            revision: 0,
        };
        let shared = Arc::new(Shared {
            resource: query.resource().clone(),
            state: Mutex::new(state),
            changed: Notify::new(),
        });
        let mut watcher = Watcher::new(client.clone(), query);
        let writer = shared.clone();
        let task = tokio::spawn(async move {
            let mut listed = BTreeMap::new();
            loop {
                writer.handle(watcher.next().await, &mut listed, &mut observer);
                writer.changed.notify_waiters();
            }
        });
        Self {
            shared,
            task: Arc::new(AbortOnDropHandle::new(task)),
        }
    }
}

impl<T> Watch<T> {
    /// An object, or `None` if it is absent or its kind is not served.
    ///
    /// It is an error if the cache has not synced, the server refuses the watch, or the object does not decode.
    pub fn get(&self, namespace: &str, name: &str) -> Result<Option<Arc<T>>, ApiError> {
        self.read(|objects| {
            objects
                .get(&Key::new(namespace, name))
                .map(|entry| entry.object.clone())
        })?
        .transpose()
    }

    /// The objects that decode, by namespace and name.
    pub fn list(&self) -> Result<Vec<Arc<T>>, ApiError> {
        self.read(|objects| {
            objects
                .values()
                .filter_map(|entry| entry.object.clone().ok())
                .collect()
        })
    }

    /// The objects that [`list`](Self::list) leaves out, and why.
    pub fn undecodable(&self) -> Vec<(Key, ApiError)> {
        let bad =
            |(key, entry): (&Key, &Entry<T>)| Some((key.clone(), entry.object.clone().err()?));
        self.read(|objects| objects.iter().filter_map(bad).collect())
            .unwrap_or_default()
    }

    /// False once the server has said that it does not serve the kind, and until it does.
    pub fn is_served(&self) -> bool {
        self.shared.state.lock().served
    }

    /// Why the watch is not open at present.
    pub fn trouble(&self) -> Option<ApiError> {
        self.shared.state.lock().error.clone()
    }

    /// Wait until the first list has ended or failed, so that [`get`](Self::get) gives an object or the cause.
    pub async fn settled(&self) {
        self.until(|state| state.objects.is_some() || state.error.is_some())
            .await;
    }

    /// Wait, through any failures, until a list has ended or the kind is known not to be served.
    pub async fn synced(&self) {
        self.until(|state| state.objects.is_some()).await;
    }

    /// Put the reply to your own write in the cache, so that you never act on what came before it.
    pub fn record(&self, object: T)
    where
        T: kube::Resource,
    {
        let meta = object.meta();
        let key = Key::new(
            meta.namespace.as_deref().unwrap_or_default(),
            meta.name.as_deref().unwrap_or_default(),
        );
        let revision = revision(meta.resource_version.as_deref().unwrap_or_default());
        let state = &mut *self.shared.state.lock();
        if let Some(objects) = &mut state.objects
            && revision > state.revision
            && objects
                .get(&key)
                .is_none_or(|entry| entry.revision < revision)
        {
            objects.insert(
                key,
                Entry {
                    revision,
                    object: Ok(Arc::new(object)),
                },
            );
        }
    }

    async fn until(&self, test: impl Fn(&State<T>) -> bool) {
        loop {
            let changed = self.shared.changed.notified();
            if test(&self.shared.state.lock()) {
                return;
            }
            changed.await;
        }
    }

    fn read<R>(&self, read: impl FnOnce(&BTreeMap<Key, Entry<T>>) -> R) -> Result<R, ApiError> {
        let state = self.shared.state.lock();
        match (&state.objects, &state.error) {
            (Some(_), Some(error)) if !error.is_transient() => Err(error.clone()),
            (Some(objects), _) => Ok(read(objects)),
            (None, Some(error)) => Err(error.clone()),
            (None, None) => Err(ApiError::new(
                ErrorKind::Unsynced,
                format!("{} have not been listed yet", self.shared.resource),
            )),
        }
    }
}

impl<T: DeserializeOwned> Shared<T> {
    fn handle(
        &self,
        event: WatchEvent,
        listed: &mut BTreeMap<Key, Entry<T>>,
        observer: &mut impl FnMut(Change<'_, T>),
    ) {
        match event {
            WatchEvent::Listing => return listed.clear(),
            WatchEvent::Listed(item) => {
                return drop(listed.insert(item.key().clone(), self.decode(&item)));
            }
            WatchEvent::Changed(item) => {
                return self.update(&item, Some(self.decode(&item)), observer);
            }
            WatchEvent::Deleted(item) => return self.update(&item, None, observer),
            WatchEvent::Synced(revision) => {
                let mut state = self.state.lock();
                // Our own writes may be newer than the list. If the revision went down, etcd was restored.
                let forwards = revision >= state.revision;
                let recorded = state.objects.take().into_iter().flatten();
                listed.extend(recorded.filter(|(_, entry)| forwards && entry.revision > revision));
                *state = State {
                    objects: Some(std::mem::take(listed)),
                    served: true,
                    error: None,
                    revision,
                };
            }
            WatchEvent::NotServed => {
                *self.state.lock() = State {
                    objects: Some(BTreeMap::new()),
                    served: false,
                    error: None,
                    revision: 0,
                };
            }
            WatchEvent::Failed(error) => {
                let class = |error: &ApiError| (error.kind(), error.is_transient());
                let before = self.state.lock().error.replace(error.clone());
                if before.is_some_and(|before| class(&before) == class(&error)) {
                    return;
                }
                tracing::warn!("{error}");
            }
            WatchEvent::Resumed => self.state.lock().error = None,
        }
        observer(Change::Everything);
    }

    fn update(
        &self,
        item: &Item,
        entry: Option<Entry<T>>,
        observer: &mut impl FnMut(Change<'_, T>),
    ) {
        let key = item.key();
        let after = entry.as_ref().and_then(|entry| entry.object.clone().ok());
        let before = {
            let mut state = self.state.lock();
            state.revision = item.revision();
            let objects = state.objects.get_or_insert_default();
            if objects
                .get(key)
                .is_some_and(|known| known.revision > item.revision())
            {
                return;
            }
            match entry {
                Some(entry) => objects.insert(key.clone(), entry),
                None => objects.remove(key),
            }
        };
        let before = before.and_then(|entry| entry.object.ok());
        observer(Change::Object {
            key,
            before: before.as_deref(),
            after: after.as_deref(),
        });
    }

    fn decode(&self, item: &Item) -> Entry<T> {
        let object = item
            .decode()
            .map(Arc::new)
            .map_err(|error| error.context(&self.resource));
        if let Err(error) = &object {
            tracing::warn!("{error}");
        }
        Entry {
            revision: item.revision(),
            object,
        }
    }
}
