//! Leaving one object, or all of them, unchanged while an administrator has suspended it.

use std::sync::{Arc, atomic::Ordering};

use plimsoll_manifest::Manifest;
use plimsoll_runtime::{ApiError, Change, Query, Watch};
use serde_json::Value;

use crate::{Applier, Options, Preview, Suspension, Target, json_hash::JsonHash};

impl Applier {
    /// Treat every object as if it had the [`SUSPEND`](crate::SUSPEND) annotation, the absent ones included.
    pub fn suspend_all(&self, yes: bool) {
        self.store.all_suspended.store(yes, Ordering::Relaxed);
    }

    pub(crate) fn is_all_suspended(&self) -> bool {
        self.store.all_suspended.load(Ordering::Relaxed)
    }

    /// Of an object that is suspended. It costs a dry run if the manifest is not the one that was applied.
    pub(crate) async fn suspension(
        &self,
        target: &Target,
        manifest: &Manifest,
        options: &Options,
        digest: JsonHash,
    ) -> Result<Suspension, ApiError> {
        let seed = self.store.seeds.lock().get(manifest.id()).copied();
        let (applied, case, known) = self.with_record(target, |record| {
            let case = JsonHash::of((digest, record.seen_state()));
            let known = record.suspension.filter(|(judged, _)| *judged == case);
            (record.has_applied(digest, seed), case, known)
        });
        if applied == Some(true) {
            return Ok(Suspension::Current);
        } else if let Some((_, suspension)) = known {
            return Ok(suspension);
        }
        let differs = match Box::pin(self.preview(manifest, options)).await {
            Ok(Preview::Keep) => false,
            Ok(Preview::Update { live, after }) => content(live) != content(after),
            Err(error) if error.is_transient() && !self.is_all_suspended() => return Err(error),
            Err(error) if error.is_transient() => return Ok(Suspension::Differs),
            _ => true,
        };
        let suspension = match (differs, applied) {
            (false, _) => Suspension::Current,
            (true, Some(_)) => Suspension::Outdated,
            (true, None) => Suspension::Differs,
        };
        self.with_record(target, |record| {
            record.suspension = Some((case, suspension))
        });
        Ok(suspension)
    }

    /// Follow, by its name, an object that may lack the label by which the other watches select.
    pub(crate) fn watch_by_name(&self, target: &Target, manifest: &Manifest) {
        let (store, id) = (Arc::downgrade(&self.store), manifest.id().clone());
        let (scope, key) = (self.scope(target), target.key.clone());
        let observer = move |change: Change<'_, _>| {
            let Some(store) = store.upgrade() else {
                return;
            };
            let is_there = matches!(change, Change::Object { after: Some(_), .. });
            let mut caches = store.caches.lock();
            let record = (caches.get_mut(&scope)).and_then(|cache| cache.records.get_mut(&key));
            if let Some(record) = record.filter(|record| record.found_suspended || !is_there) {
                record.found_suspended = false;
                record.stop_enforcing();
                store.wake(&id);
            }
        };
        let query = Query::new(target.resource.clone())
            .namespace(target.key.namespace())
            .name(target.key.name())
            .metadata_only();
        self.with_record(target, |record| {
            let start = || Watch::observe(&self.store.client, query, observer);
            record.by_name.get_or_insert_with(|| start().into());
        });
    }
}

fn content(mut object: Value) -> Value {
    if let Some(metadata) = object["metadata"].as_object_mut() {
        for field in ["generation", "managedFields", "resourceVersion"] {
            metadata.remove(field);
        }
    }
    object.as_object_mut().map(|object| object.remove("status"));
    object
}
