//! Deleting what a manifest marks for deletion.

use std::sync::Arc;

use plimsoll_manifest::Manifest;
use plimsoll_runtime::{ApiError, ErrorKind, Query, Request, Watch};

use crate::{
    Applier, Deletion, Target,
    deletion::{DeletionState, Held},
    metadata::Metadata,
};

impl Applier {
    /// Delete a manifest's object, without waiting for it. Only the first call sends a request.
    pub async fn delete(&self, manifest: &Manifest) -> Result<Deletion, ApiError> {
        self.track_deletion(manifest, true).await
    }

    /// Find out whether a manifest's object is being deleted, without deleting it.
    pub async fn deletion(&self, manifest: &Manifest) -> Result<Deletion, ApiError> {
        self.track_deletion(manifest, false).await
    }

    /// The finalizers that are known to hold an object whose deletion is [in progress](Deletion::InProgress).
    pub fn finalizers(&self, manifest: &Manifest) -> Vec<String> {
        let deletions = self.deletions.lock();
        let Some(DeletionState::Watched(Target { key, .. }, watch)) = deletions.get(manifest.id())
        else {
            return Vec::new();
        };
        let held = watch.get(key.namespace(), key.name()).ok().flatten();
        held.map_or_else(Vec::new, |held| held.metadata.finalizers.clone())
    }

    async fn track_deletion(
        &self,
        manifest: &Manifest,
        delete: bool,
    ) -> Result<Deletion, ApiError> {
        if let Some(known) = self.deletions.lock().get_mut(manifest.id())
            && !matches!(known, DeletionState::Suspended(_))
        {
            if let DeletionState::Watched(Target { key, .. }, watch) = known {
                match watch.get(key.namespace(), key.name()) {
                    Ok(None) => *known = DeletionState::Gone,
                    Err(error) if !error.is_transient() => return Err(error),
                    _ => return Ok(Deletion::InProgress),
                }
            }
            return Ok(Deletion::Gone);
        }
        let progress = match Box::pin(self.request_deletion(manifest, delete)).await {
            Ok(Some(progress)) => progress,
            Ok(None) => return Ok(Deletion::NotStarted),
            Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NoSuchKind) => {
                DeletionState::Gone
            }
            Err(error) => return Err(error),
        };
        let state = match progress {
            DeletionState::Gone => Deletion::Gone,
            DeletionState::Watched(..) => Deletion::InProgress,
            DeletionState::Suspended(_) => Deletion::Suspended,
        };
        self.deletions
            .lock()
            .insert(manifest.id().clone(), progress);
        Ok(state)
    }

    async fn request_deletion(
        &self,
        manifest: &Manifest,
        delete: bool,
    ) -> Result<Option<DeletionState>, ApiError> {
        let (target, client) = (self.locate(manifest).await?, &self.store.client);
        let _permit = self.permits.acquire().await;
        // Reading first keeps a restart from writing where there is nothing to do.
        let live = client
            .send(&Request::get(target.path()).metadata_only())
            .await?;
        let metadata = Metadata::parse(live.bytes())?;
        if metadata.deletion_timestamp.is_none() {
            if !delete {
                return Ok(None);
            }
            if metadata.is_suspended() || self.is_all_suspended() {
                return Ok(Some(match self.deletions.lock().get(manifest.id()) {
                    Some(DeletionState::Suspended(watch)) => {
                        DeletionState::Suspended(watch.clone())
                    }
                    _ => DeletionState::Suspended(self.follow(&target, manifest)),
                }));
            }
            self.check_removal(&target).await?;
            if let Some(cache) = self.store.caches.lock().get_mut(&self.scope(&target)) {
                cache.records.remove(&target.key);
            }
            let reply = client
                .send(&Request::delete(
                    target.path(),
                    r#"{"propagationPolicy":"Background"}"#,
                ))
                .await?;
            tracing::info!("deleted {}", manifest.id());
            if Metadata::parse(reply.bytes())?.deletion_timestamp.is_none() {
                return Ok(Some(DeletionState::Gone));
            }
        }
        let watch = self.follow(&target, manifest);
        Ok(Some(DeletionState::Watched(target, watch)))
    }

    fn follow(&self, target: &Target, manifest: &Manifest) -> Watch<Held> {
        let query = Query::new(target.resource.clone())
            .namespace(target.key.namespace())
            .name(target.key.name());
        let (store, id) = (Arc::downgrade(&self.store), manifest.id().clone());
        Watch::observe(&self.store.client, query.metadata_only(), move |_| {
            drop(store.upgrade().inspect(|store| store.wake(&id)))
        })
    }
}
