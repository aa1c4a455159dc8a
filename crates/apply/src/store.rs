//! Every object's record, and the watches that keep them current.

use std::{
    collections::{BTreeSet, HashMap},
    sync::{
        Arc, Weak,
        atomic::{AtomicBool, AtomicU64},
    },
    time::Instant,
};

use parking_lot::Mutex;
use plimsoll_manifest::ObjectId;
use plimsoll_runtime::{
    ApiError, Client, ErrorKind, Item, Key, Query, Resource, Trigger, WatchEvent, Watcher,
};
use tokio::sync::{Notify, OnceCell};
use tokio_util::task::AbortOnDropHandle;

use crate::{
    LABEL, Proof, Settings, Target,
    expected::Expected,
    identity::Identity,
    ignore::Ignored,
    live::kind_of,
    metadata::Metadata,
    record::{Observation, Record},
    schema::Definitions,
    snapshot::Snapshot,
};

/// A resource, and the namespace that its watch covers.
pub(crate) type Scope = (Resource, String);

pub(crate) struct Store {
    pub(crate) client: Client,
    pub(crate) settings: Settings,
    pub(crate) caches: Mutex<HashMap<Scope, KindCache>>,
    pub(crate) expected: Mutex<Expected>,
    pub(crate) definitions: Mutex<Definitions>,
    /// An earlier process's proofs, until their objects are applied or skipped.
    pub(crate) seeds: Mutex<HashMap<ObjectId, Proof>>,
    /// Whether the lists so far show that an earlier process has applied something; `None` before the first.
    pub(crate) has_history: Mutex<Option<bool>>,
    pub(crate) all_suspended: AtomicBool,
    pub(crate) receipts_revision: AtomicU64,
    pub(crate) identity: OnceCell<Identity>,
    /// Manifests that wait for a namespace, an API group or a change to a CRD, by its name.
    blocked: Mutex<HashMap<String, BTreeSet<ObjectId>>>,
    /// How many events each namespace and API group has had.
    arrivals: Mutex<HashMap<String, u64>>,
    changed: Mutex<BTreeSet<ObjectId>>,
    trigger: Trigger,
    cache_synced: Notify,
}

pub(crate) struct KindCache {
    /// Boxed, because a record is large and up to half of a table's slots are empty.
    pub(crate) records: HashMap<Key, Box<Record>>,
    pub(crate) error: Option<ApiError>,
    /// Whether its first list has ended.
    is_synced: bool,
    /// Whether the watch shows more than metadata.
    whole: bool,
    _task: AbortOnDropHandle<()>,
}

impl KindCache {
    /// Without the watch, drift would go unnoticed and the status would be wrong.
    pub(crate) fn refusal(&self) -> Option<ApiError> {
        let refused = |error: &ApiError| {
            !error.is_transient()
                && matches!(error.kind(), ErrorKind::Forbidden | ErrorKind::Unauthorized)
        };
        self.error.clone().filter(refused)
    }
}

/// Whether the resource is watched whole, for its status.
pub(crate) fn is_workload(resource: &Resource) -> bool {
    kind_of(resource).has_pods()
}

impl Store {
    pub(crate) fn new(client: &Client, settings: Settings, trigger: &Trigger) -> Arc<Self> {
        Arc::new(Self {
            client: client.clone(),
            settings,
            caches: Mutex::default(),
            expected: Mutex::default(),
            definitions: Mutex::default(),
            seeds: Mutex::default(),
            has_history: Mutex::default(),
            all_suspended: AtomicBool::default(),
            receipts_revision: AtomicU64::default(),
            identity: OnceCell::new(),
            blocked: Mutex::default(),
            arrivals: Mutex::default(),
            changed: Mutex::default(),
            trigger: trigger.clone(),
            cache_synced: Notify::new(),
        })
    }

    /// Use the cache of one kind, and start its watch if there is none.
    pub(crate) fn with_cache<T>(
        self: &Arc<Self>,
        scope: &Scope,
        work: impl FnOnce(&mut KindCache) -> T,
    ) -> T {
        let mut caches = self.caches.lock();
        work(caches.entry(scope.clone()).or_insert_with(|| {
            let whole = is_workload(&scope.0);
            KindCache {
                records: HashMap::new(),
                error: None,
                is_synced: false,
                whole,
                _task: self.start_watch(scope, whole),
            }
        }))
    }

    /// Watch whole objects of this kind from now on, and not only their metadata.
    pub(crate) fn watch_whole(self: &Arc<Self>, scope: &Scope) {
        self.with_cache(scope, |cache| {
            if !std::mem::replace(&mut cache.whole, true) {
                cache._task = self.start_watch(scope, true);
            }
        });
    }

    fn start_watch(self: &Arc<Self>, scope: &Scope, whole: bool) -> AbortOnDropHandle<()> {
        // Any operator's label, so that two who apply one object do not keep changing it.
        let query = Query::new(scope.0.clone())
            .namespace(&scope.1)
            .labels(LABEL);
        let query = if whole { query } else { query.metadata_only() };
        let watcher = Watcher::new(self.client.clone(), query);
        let follow = Self::follow(Arc::downgrade(self), scope.clone(), watcher);
        AbortOnDropHandle::new(tokio::spawn(follow))
    }

    /// Whether the resource's CRD is one of the tracked objects.
    pub(crate) fn keeps_crd_of(&self, resource: &Resource) -> bool {
        let key = Key::new("", &format!("{}.{}", resource.plural(), resource.group()));
        let caches = self.caches.lock();
        let crds = caches.get(&(Resource::crds(), String::new()));
        crds.is_some_and(|cache| cache.records.contains_key(&key))
    }

    /// Stop following an object in the API versions that its manifest no longer uses.
    pub(crate) fn forget_other_versions(&self, Target { resource, key }: &Target) {
        self.caches.lock().retain(|(other, _), cache| {
            let is_sibling = other.kind() == resource.kind()
                && other.group() == resource.group()
                && other != resource;
            !is_sibling
                || cache.records.remove(key).is_none()
                || cache.records.values().any(|record| record.id.is_some())
        });
    }

    /// Wait for a cache's first list.
    pub(crate) async fn synced(self: &Arc<Self>, scope: &Scope) -> Result<(), ApiError> {
        loop {
            let settled = self.cache_synced.notified();
            match self.with_cache(scope, |cache| (cache.is_synced, cache.error.clone())) {
                (true, _) => return Ok(()),
                (false, Some(error)) => return Err(error),
                (false, None) => settled.await,
            }
        }
    }

    async fn follow(store: Weak<Self>, scope: Scope, mut watcher: Watcher) {
        loop {
            let event = watcher.next().await;
            let Some(store) = store.upgrade() else {
                return;
            };
            if let Some(cache) = store.caches.lock().get_mut(&scope) {
                store.take(cache, &scope.0, event);
            }
            store.cache_synced.notify_waiters();
        }
    }

    fn take(self: &Arc<Self>, cache: &mut KindCache, resource: &Resource, event: WatchEvent) {
        let refused = cache.refusal().is_some();
        let mut everything = false;
        match event {
            WatchEvent::Listing => cache
                .records
                .values_mut()
                .for_each(|record| record.begin_list()),
            WatchEvent::Listed(item) => {
                if let Some(record) = cache.records.get_mut(item.key()) {
                    self.reset_if_rewound(record, item.revision());
                }
                self.observe_item(cache, resource, &item, true);
            }
            WatchEvent::Changed(item) => self.observe_item(cache, resource, &item, true),
            WatchEvent::Deleted(item) => self.observe_item(cache, resource, &item, false),
            WatchEvent::Synced(revision) => {
                cache
                    .records
                    .retain(|_, record| record.listed || record.id.is_some());
                for record in cache.records.values_mut().filter(|record| !record.listed) {
                    self.reset_if_rewound(record, revision);
                    let observation = record.observe(Snapshot::gone(revision), Instant::now());
                    self.report(record, observation);
                }
                *self.has_history.lock().get_or_insert(false) |=
                    (cache.records.values()).any(|record| record.listed && record.is_untouched());
                (cache.is_synced, cache.error) = (true, None);
            }
            WatchEvent::NotServed => {
                self.client.forget_discovery(resource.api_version());
                cache.records.values_mut().for_each(|record| record.reset());
                (cache.is_synced, cache.error, everything) = (true, None, true);
            }
            WatchEvent::Failed(error) => {
                if cache
                    .error
                    .as_ref()
                    .is_none_or(|before| before.kind() != error.kind())
                    && !error.is_transient()
                {
                    tracing::warn!("{error}");
                }
                cache.error = Some(error);
            }
            WatchEvent::Resumed => cache.error = None,
            _ => {}
        }
        if everything || refused != cache.refusal().is_some() {
            cache
                .records
                .values()
                .filter_map(|record| record.id.as_ref())
                .for_each(|id| self.wake(id));
        }
    }

    /// Each object is judged by itself, because a restored etcd may have passed its old revision
    /// again by the time of the list.
    fn reset_if_rewound(&self, record: &mut Record, revision: u64) {
        if record.is_rewound_to(revision) {
            record.reset();
            record.id.iter().for_each(|id| self.wake(id));
        }
    }

    fn observe_item(
        self: &Arc<Self>,
        cache: &mut KindCache,
        resource: &Resource,
        item: &Item,
        present: bool,
    ) {
        let json = item.json().as_bytes();
        let metadata = match Metadata::parse(json) {
            Ok(metadata) => metadata,
            Err(error) => return tracing::warn!("{resource} {}: {error}", item.key()),
        };
        match resource.kind() {
            "Namespace" => self.note_arrival(item.key().name()),
            "CustomResourceDefinition" => {
                let name = item.key().name();
                (self.definitions.lock()).observe(name, metadata.generation, Instant::now());
                self.unblock(name);
                self.note_arrival(name.split_once('.').unwrap_or_default().1);
            }
            _ => {}
        }
        let wanted = cache
            .records
            .get(item.key())
            .is_some_and(|record| record.id.is_some());
        if !wanted && (!present || metadata.operator() != Some(&self.settings.operator)) {
            return drop(cache.records.remove(item.key()));
        }
        let record = cache.records.entry(item.key().clone()).or_default();
        let rule = record.rule.as_deref();
        let whole = cache.whole && (rule.is_some() || is_workload(resource));
        let snapshot = Snapshot::new(
            &metadata,
            whole.then_some(json),
            resource,
            &self.settings,
            rule,
            record.ignored.as_deref().unwrap_or(&Ignored::default()),
        );
        record.listed = true;
        let observation = record.observe(
            if present { snapshot } else { snapshot.last() },
            Instant::now(),
        );
        self.report(record, observation);
    }

    pub(crate) fn report(self: &Arc<Self>, record: &Record, observation: Observation) {
        let writer = record.writer();
        // Whoever is writing looks at the record afterwards.
        let Some(id) = record.id.as_ref().filter(|_| record.in_flight == 0) else {
            return;
        };
        match observation {
            Observation::None => {}
            Observation::Health => self.wake(id),
            Observation::Drift if record.is_suspended() => self.wake(id),
            Observation::Drift => {
                tracing::info!(
                    "{id} was {}",
                    if record.is_present() {
                        format!("changed by {writer}")
                    } else {
                        "deleted".to_owned()
                    }
                );
                self.wake(id);
            }
            Observation::Contention { pause, lasts } => {
                if record.is_new_contention() {
                    tracing::warn!("{writer} keeps changing {id}; it is now repaired less often");
                }
                let (store, id) = (Arc::downgrade(self), id.clone());
                tokio::spawn(async move {
                    for pause in [pause, lasts.saturating_sub(pause)] {
                        tokio::time::sleep(pause).await;
                        store.upgrade().inspect(|store| store.wake(&id));
                    }
                });
            }
        }
    }

    pub(crate) fn wake(&self, id: &ObjectId) {
        self.changed.lock().insert(id.clone());
        self.trigger.fire();
    }

    pub(crate) fn take_changed(&self) -> Vec<ObjectId> {
        std::mem::take(&mut *self.changed.lock())
            .into_iter()
            .collect()
    }

    pub(crate) fn block(&self, id: &ObjectId, awaited: &str) {
        self.blocked
            .lock()
            .entry(awaited.to_owned())
            .or_default()
            .insert(id.clone());
    }

    /// Changes with each event of the namespace, or of a CRD of the API group, of this name.
    pub(crate) fn arrivals(&self, name: &str) -> u64 {
        self.arrivals.lock().get(name).copied().unwrap_or_default()
    }

    /// Wakes the manifests that wait for a namespace or an API group.
    fn note_arrival(&self, name: &str) {
        *self.arrivals.lock().entry(name.to_owned()).or_default() += 1;
        self.unblock(name);
    }

    pub(crate) fn unblock(&self, name: &str) {
        let freed = self.blocked.lock().remove(name);
        freed.iter().flatten().for_each(|id| self.wake(id));
    }
}
