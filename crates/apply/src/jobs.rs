//! Running a Job once, although its TTL removes the proof that it ran.

use plimsoll_manifest::Manifest;
use plimsoll_runtime::{ApiError, ErrorKind, Request};
use serde_json::json;

use crate::{Applier, Target, live::State, metadata::Metadata};

const TTL: &str = "ttlSecondsAfterFinished";

/// Whether this is a Job that is removed some time after it finishes.
pub fn has_ttl(manifest: &Manifest) -> bool {
    ttl_of(manifest).is_some()
}

pub(crate) fn ttl_of(manifest: &Manifest) -> Option<i64> {
    let job = Some(manifest).filter(|manifest| manifest.id().is("batch", "Job"))?;
    job.to_value()["spec"][TTL].as_i64()
}

pub(crate) fn without_ttl(manifest: &Manifest) -> Result<Manifest, ApiError> {
    let mut job = manifest.to_value();
    if let Some(spec) = job["spec"].as_object_mut() {
        spec.remove(TTL);
    }
    Manifest::from_value(job, manifest.origin().clone())
        .map_err(|errors| ApiError::new(ErrorKind::Invalid, errors))
}

impl Applier {
    /// Give a finished Job its TTL, and stop keeping it. A patch, unlike an apply, cannot create it again.
    pub(crate) async fn set_ttl(
        &self,
        target: &Target,
        manifest: &Manifest,
        ttl: i64,
    ) -> Result<(), ApiError> {
        self.store.synced(&self.scope(target)).await?;
        let lacks_ttl = self.with_record(target, |record| {
            record.id = Some(manifest.id().clone());
            record.stop_enforcing();
            let job = record.live().filter(|_| !record.is_gone());
            job.is_some_and(|job| job.has_completed() && job.ttl().is_none())
        });
        let is_suspended = self.with_record(target, |record| record.is_suspended());
        if !lacks_ttl || is_suspended || self.is_all_suspended() {
            return Ok(());
        }
        let patch = Request::merge_patch(target.path(), json!({"spec": {TTL: ttl}}).to_string())
            .query("fieldManager", &self.store.settings.manager);
        let reply = match self.store.client.send(&patch).await {
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(()),
            reply => reply?,
        };
        let revision = Metadata::parse(reply.bytes())?.revision();
        let state = State::parse(&target.resource, reply.bytes(), None);
        self.with_record(target, |record| record.set_state(revision, state));
        Ok(())
    }
}
