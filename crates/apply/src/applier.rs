//! The applier, and what it can tell about an object without applying it.

use std::{collections::HashMap, fmt, sync::Arc};

use parking_lot::Mutex;
use plimsoll_manifest::{Manifest, ObjectId};
use plimsoll_runtime::{ApiError, Client, Key, Trigger};
use tokio::sync::Semaphore;

use crate::{
    Live, Settings, Target,
    deletion::DeletionState,
    record::Record,
    store::{Scope, Store},
};

/// Enough to keep an API server busy; more only queues there.
const IN_FLIGHT: usize = 16;

/// Makes live objects match manifests, and remembers what it wrote. It is cheap to clone.
#[derive(Clone)]
pub struct Applier {
    pub(crate) store: Arc<Store>,
    pub(crate) permits: Arc<Semaphore>,
    pub(crate) deletions: Arc<Mutex<HashMap<ObjectId, DeletionState>>>,
}

impl fmt::Debug for Applier {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Applier")
            .field("settings", &self.store.settings)
            .finish_non_exhaustive()
    }
}

impl Applier {
    /// `trigger` fires whenever [`take_changed`](Self::take_changed) has something new.
    pub fn new(client: &Client, settings: Settings, trigger: &Trigger) -> Self {
        Self {
            store: Store::new(client, settings, trigger),
            permits: Arc::new(Semaphore::new(IN_FLIGHT)),
            deletions: Arc::default(),
        }
    }

    /// The manifests to apply again: their object drifted or changed state, its deletion finished, or the namespace
    /// or CRD that it lacked was applied. Other errors bring no event, so retry those with a back-off.
    pub fn take_changed(&self) -> Vec<ObjectId> {
        self.store.take_changed()
    }

    /// Stop tracking the manifests for which `keep` is false. Their objects stay.
    pub fn retain(&self, mut keep: impl FnMut(&ObjectId) -> bool) {
        self.store.caches.lock().retain(|_, cache| {
            cache
                .records
                .retain(|_, record| record.id.as_ref().is_none_or(&mut keep));
            cache.records.values().any(|record| record.id.is_some())
        });
        self.deletions.lock().retain(|id, _| keep(id));
    }

    /// Find where a manifest's object lives.
    pub async fn locate(&self, manifest: &Manifest) -> Result<Target, ApiError> {
        let id = manifest.id();
        let (resource, namespaced) = self.discover(manifest).await?;
        let namespace = if namespaced {
            self.namespace_of(id)
        } else {
            ""
        };
        Ok(Target {
            resource,
            key: Key::new(namespace, id.name()),
        })
    }

    /// The last known state of a workload, without applying it. `None` if it is absent or was never ours.
    pub async fn observe(&self, manifest: &Manifest) -> Result<Option<Arc<Live>>, ApiError> {
        let present = |record: &Record| record.live().filter(|_| !record.is_gone()).cloned();
        self.look(manifest, present).await
    }

    /// Without applying it, whether a workload has no ready pod or has been deleted. `None` if it was never ours, or
    /// its controller has not reported yet.
    pub async fn is_down(&self, manifest: &Manifest) -> Result<Option<bool>, ApiError> {
        let judge = |record: &Record| {
            let live = record.live()?;
            let down = record.is_gone() || live.is_down();
            (down || live.is_observed()).then_some(down)
        };
        self.look(manifest, judge).await
    }

    async fn look<T>(
        &self,
        manifest: &Manifest,
        read: impl FnOnce(&Record) -> T,
    ) -> Result<T, ApiError> {
        let target = self.locate(manifest).await?;
        self.store.synced(&self.scope(&target)).await?;
        Ok(self.with_record(&target, |record| {
            record.id = Some(manifest.id().clone());
            read(record)
        }))
    }

    pub(crate) fn namespace_of<'a>(&'a self, id: &'a ObjectId) -> &'a str {
        if id.namespace().is_empty() {
            &self.store.settings.namespace
        } else {
            id.namespace()
        }
    }

    pub(crate) fn scope(&self, target: &Target) -> Scope {
        let namespace = if self.store.settings.cluster_wide {
            ""
        } else {
            target.key.namespace()
        };
        (target.resource.clone(), namespace.to_owned())
    }

    pub(crate) fn with_record<T>(&self, target: &Target, work: impl FnOnce(&mut Record) -> T) -> T {
        self.store.with_cache(&self.scope(target), |cache| {
            work(cache.records.entry(target.key.clone()).or_default())
        })
    }
}
