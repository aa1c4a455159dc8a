//! Keeping our hands off an object, or off all of them, for as long as an administrator asks.

use std::sync::{Arc, atomic::Ordering};

use plimsoll_manifest::Manifest;
use plimsoll_runtime::{ApiError, Change, Query, Watch};
use serde_json::Value;

use crate::{Applier, Options, Preview, Target, shape::Shape};

/// How a suspended object stands to its manifest.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Suspension {
    /// This manifest was applied before, or would change nothing. Only repairs are held back.
    Current,
    /// The manifest has changed since it was applied, and applying it would change the object.
    Outdated,
    /// Applying would change the object, and nothing tells whether the manifest changed or the object did.
    Differs,
}

impl Suspension {
    /// Whether a rollout must wait for the suspension to end. `updating` says whether the version is changing.
    pub fn holds_back(self, updating: bool) -> bool {
        self == Self::Outdated || self == Self::Differs && updating
    }
}

impl Applier {
    /// Treat every object as if it had the [`SUSPEND`](crate::SUSPEND) annotation, the absent ones included.
    pub fn suspend_all(&self, yes: bool) {
        self.ledger.all_suspended.store(yes, Ordering::Relaxed);
    }

    pub(crate) fn is_all_suspended(&self) -> bool {
        self.ledger.all_suspended.load(Ordering::Relaxed)
    }

    /// Of an object that is suspended. It costs a dry run if the manifest is not the one that was applied.
    pub(crate) async fn suspension(
        &self,
        target: &Target,
        manifest: &Manifest,
        options: &Options,
        digest: Shape,
    ) -> Result<Suspension, ApiError> {
        let seed = self.ledger.seeds.lock().get(manifest.id()).copied();
        let (applied, case, known) = self.with_record(target, |record| {
            let case = Shape::of((digest, record.seen_state()));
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
        let (ledger, id) = (Arc::downgrade(&self.ledger), manifest.id().clone());
        let (scope, key) = (self.scope(target), target.key.clone());
        let observer = move |change: Change<'_, _>| {
            let Some(ledger) = ledger.upgrade() else {
                return;
            };
            let is_there = matches!(change, Change::Object { after: Some(_), .. });
            let mut feeds = ledger.feeds.lock();
            let record = (feeds.get_mut(&scope)).and_then(|feed| feed.records.get_mut(&key));
            if let Some(record) = record.filter(|record| record.found_suspended || !is_there) {
                record.found_suspended = false;
                record.let_go();
                ledger.wake(&id);
            }
        };
        let query = Query::new(target.resource.clone())
            .namespace(target.key.namespace())
            .name(target.key.name())
            .metadata_only();
        self.with_record(target, |record| {
            let start = || Watch::observe(&self.ledger.client, query, observer);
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
