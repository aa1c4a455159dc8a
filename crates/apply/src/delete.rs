//! Deleting what a manifest marks for deletion.

use std::sync::Arc;

use plimsoll_manifest::Manifest;
use plimsoll_runtime::{ApiError, ErrorKind, Query, Request, Watch};
use serde::Deserialize;

use crate::{Applier, Target, metadata::Metadata};

/// How far an object's deletion has come.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Deletion {
    /// It is absent, or its kind is.
    Gone,
    /// Finalizers hold it. [`Applier::take_changed`] names it when it has gone.
    InProgress,
    /// It is there, and nobody has asked for its deletion.
    NotStarted,
    /// It is suspended, and so stays. [`Applier::take_changed`] names it when it changes.
    Suspended,
}

/// What keeps an object that is being deleted.
#[derive(Default, Deserialize)]
#[serde(default)]
pub(crate) struct Held {
    metadata: Finalizers,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Finalizers {
    finalizers: Vec<String>,
}

pub(crate) enum Departure {
    Gone,
    Watched(Target, Watch<Held>),
    Suspended(Watch<Held>),
}

impl Applier {
    /// Delete a manifest's object, without waiting for it. Only the first call sends a request.
    pub async fn delete(&self, manifest: &Manifest) -> Result<Deletion, ApiError> {
        self.depart(manifest, true).await
    }

    /// Find out whether a manifest's object is being deleted, without deleting it.
    pub async fn deletion(&self, manifest: &Manifest) -> Result<Deletion, ApiError> {
        self.depart(manifest, false).await
    }

    /// The finalizers that are known to hold an object whose deletion is [in progress](Deletion::InProgress).
    pub fn finalizers(&self, manifest: &Manifest) -> Vec<String> {
        let departures = self.departures.lock();
        let Some(Departure::Watched(Target { key, .. }, watch)) = departures.get(manifest.id())
        else {
            return Vec::new();
        };
        let held = watch.get(key.namespace(), key.name()).ok().flatten();
        held.map_or_else(Vec::new, |held| held.metadata.finalizers.clone())
    }

    async fn depart(&self, manifest: &Manifest, delete: bool) -> Result<Deletion, ApiError> {
        if let Some(known) = self.departures.lock().get_mut(manifest.id())
            && !matches!(known, Departure::Suspended(_))
        {
            if let Departure::Watched(Target { key, .. }, watch) = known {
                match watch.get(key.namespace(), key.name()) {
                    Ok(None) => *known = Departure::Gone,
                    Err(error) if !error.is_transient() => return Err(error),
                    _ => return Ok(Deletion::InProgress),
                }
            }
            return Ok(Deletion::Gone);
        }
        let departure = match Box::pin(self.request_departure(manifest, delete)).await {
            Ok(Some(departure)) => departure,
            Ok(None) => return Ok(Deletion::NotStarted),
            Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NoSuchKind) => {
                Departure::Gone
            }
            Err(error) => return Err(error),
        };
        let state = match departure {
            Departure::Gone => Deletion::Gone,
            Departure::Watched(..) => Deletion::InProgress,
            Departure::Suspended(_) => Deletion::Suspended,
        };
        self.departures
            .lock()
            .insert(manifest.id().clone(), departure);
        Ok(state)
    }

    async fn request_departure(
        &self,
        manifest: &Manifest,
        delete: bool,
    ) -> Result<Option<Departure>, ApiError> {
        let (target, client) = (self.locate(manifest).await?, &self.ledger.client);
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
                return Ok(Some(match self.departures.lock().get(manifest.id()) {
                    Some(Departure::Suspended(watch)) => Departure::Suspended(watch.clone()),
                    _ => Departure::Suspended(self.follow(&target, manifest)),
                }));
            }
            self.check_removal(&target).await?;
            if let Some(feed) = self.ledger.feeds.lock().get_mut(&self.scope(&target)) {
                feed.records.remove(&target.key);
            }
            let reply = client
                .send(&Request::delete(
                    target.path(),
                    r#"{"propagationPolicy":"Background"}"#,
                ))
                .await?;
            tracing::info!("deleted {}", manifest.id());
            if Metadata::parse(reply.bytes())?.deletion_timestamp.is_none() {
                return Ok(Some(Departure::Gone));
            }
        }
        let watch = self.follow(&target, manifest);
        Ok(Some(Departure::Watched(target, watch)))
    }

    fn follow(&self, target: &Target, manifest: &Manifest) -> Watch<Held> {
        let query = Query::new(target.resource.clone())
            .namespace(target.key.namespace())
            .name(target.key.name());
        let (ledger, id) = (Arc::downgrade(&self.ledger), manifest.id().clone());
        Watch::observe(&self.ledger.client, query.metadata_only(), move |_| {
            drop(ledger.upgrade().inspect(|ledger| ledger.wake(&id)))
        })
    }
}
