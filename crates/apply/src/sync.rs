//! Deciding whether an object must be written, and recording the write.

use std::{sync::Arc, time::Instant};

use plimsoll_manifest::Manifest;
use plimsoll_runtime::{ApiError, ErrorKind, Resource};

use crate::{
    Action, Applier, Options, Suspension, Target,
    expected::Exemptions,
    json_hash::JsonHash,
    metadata::Metadata,
    record::Write,
    snapshot::Snapshot,
    store::is_workload,
    write::{Writer, Written},
};

/// One manifest, and how it is to be applied.
pub(crate) struct Desired<'a> {
    pub(crate) target: &'a Target,
    pub(crate) manifest: &'a Manifest,
    pub(crate) options: &'a Options,
    pub(crate) exemptions: Exemptions,
    /// Of all the above.
    pub(crate) digest: JsonHash,
    /// Whether the object's status is wanted.
    pub(crate) whole: bool,
}

impl Applier {
    /// Write the object, unless it is known to match or is suspended.
    pub(crate) async fn sync(
        &self,
        desired: &Desired<'_>,
    ) -> Result<(Action, Option<Suspension>), ApiError> {
        let Desired {
            target,
            manifest,
            options,
            digest,
            ..
        } = *desired;
        let is_suspended =
            self.is_all_suspended() || self.with_record(target, |record| record.is_suspended());
        if !is_suspended {
            if self.is_current(desired) {
                return Ok((Action::Unchanged, None));
            }
            // Boxed, because a release holds thousands of these futures and sixteen of them write.
            if let Some(action) = Box::pin(self.write_with_permit(desired)).await? {
                return Ok((action, None));
            }
        }
        let suspension = Box::pin(self.suspension(target, manifest, options, digest)).await?;
        Ok((Action::Unchanged, Some(suspension)))
    }

    pub(crate) fn is_current(&self, desired: &Desired<'_>) -> bool {
        let resource = &desired.target.resource;
        let (is_current, dropped) = self.with_record(desired.target, |record| {
            (
                record.is_current(desired.digest, Instant::now()),
                record.dropped_in(),
            )
        });
        let Some(epoch) = dropped else {
            return is_current;
        };
        self.store
            .block(desired.manifest.id(), &resource.to_string());
        is_current && epoch == self.store.definitions.lock().epoch(resource)
    }

    /// Wait for the list that tells how the object is, and trust an earlier process's proof if it still holds.
    pub(crate) async fn await_list(&self, desired: &Desired<'_>) -> Result<(), ApiError> {
        let (target, id) = (desired.target, desired.manifest.id());
        let seed = self.store.seeds.lock().get(id).copied();
        // An install does not wait for lists that will be empty. That of a new kind can take a second.
        let may_exist = *self.store.has_history.lock() != Some(false)
            && !self.store.definitions.lock().is_new(&target.resource);
        // Only the earlier pod template tells a rollout from a resync.
        let needs_list = is_workload(&target.resource) || self.is_all_suspended();
        if may_exist || needs_list || seed.is_some() {
            let listed = self.store.synced(&self.scope(target)).await;
            if needs_list {
                listed?;
            }
        }
        let create_only = desired.options.is_create_only(desired.manifest);
        if self.with_record(target, |record| {
            record.restore(desired.digest, seed, create_only)
        }) {
            self.store.seeds.lock().remove(id);
            self.note_new_receipt();
        }
        Ok(())
    }

    /// The manifests of which the server dropped a field as unknown. The next [`apply`](Self::apply) sends each again.
    ///
    /// That happens by itself when a CRD that is watched changes. Call this at the end of an update, which may also
    /// have changed other CRDs, or the API server itself.
    pub fn retry_dropped_fields(&self) -> Vec<plimsoll_manifest::ObjectId> {
        self.store.definitions.lock().rounds += 1;
        let caches = self.store.caches.lock();
        let records = caches.values().flat_map(|cache| cache.records.values());
        let incomplete = records.filter(|record| record.dropped_in().is_some());
        incomplete.filter_map(|record| record.id.clone()).collect()
    }

    /// `None` if the object turned out to be suspended.
    async fn write_with_permit(&self, desired: &Desired<'_>) -> Result<Option<Action>, ApiError> {
        loop {
            let permit = self.permits.acquire().await;
            match self.write(desired).await {
                Err(error) => {
                    drop(permit);
                    self.delete_conflicting(desired.manifest.id(), error)
                        .await?;
                }
                done => return done,
            }
        }
    }

    async fn write(&self, desired: &Desired<'_>) -> Result<Option<Action>, ApiError> {
        let (store, target, manifest) = (&*self.store, desired.target, desired.manifest);
        let create_only = desired.options.is_create_only(manifest);
        self.deletions.lock().remove(manifest.id());
        let (known, rule) =
            self.with_record(target, |record| (record.begin(), record.rule.clone()));
        let in_flight = InFlight {
            applier: self,
            target,
        };
        let epoch = store.definitions.lock().epoch(&target.resource);
        let (is_first, shown) = (!known.adopted, known.revision);
        let mut writer = Writer::new(
            store,
            target,
            manifest,
            desired.options,
            &desired.exemptions,
            known,
        )?;
        writer.whole = desired.whole;
        if is_first && !writer.body.stripped.is_empty() {
            let fields = writer.body.stripped.join(", ");
            writer.warn(&format!("what a cluster wrote ({fields}) in the manifest"));
        }
        let result = match create_only {
            true => {
                writer
                    .create_only(store.keeps_crd_of(&target.resource))
                    .await
            }
            false => writer.converge().await,
        };
        let written = result.inspect_err(|error| {
            if error.kind() == ErrorKind::NoSuchKind {
                store.client.forget_discovery(manifest.api_version());
            }
        })?;
        let Written::Done(reply, action) = written else {
            self.with_record(target, |record| record.found_suspended = true);
            self.watch_by_name(target, manifest);
            return Ok(None);
        };
        tracing::debug!(?action, "applied {}", manifest.id());
        let metadata = Metadata::parse(reply.bytes())?;
        let whole = desired.whole.then_some(reply.bytes());
        let (resource, settings) = (&target.resource, &store.settings);
        let snapshot = Snapshot::new(
            &metadata,
            whole,
            resource,
            settings,
            rule.as_deref(),
            &writer.ignored,
        );
        if desired.whole && snapshot.state.is_none() {
            return Err(ApiError::new(ErrorKind::Decode, "cannot decode its status"));
        }
        let write = Write {
            digest: desired.digest,
            created: matches!(action, Action::Created | Action::Recreated),
            create_only,
            labelled: metadata.operator().is_some(),
            dropped_in: writer.incomplete.then_some(epoch),
            own_entries: writer.body.own_entries.take().map(Into::into),
            ignored: (!writer.ignored.is_empty()).then(|| Arc::clone(&writer.ignored)),
        };
        if *resource == Resource::crds() {
            let (name, now) = (target.key.name(), Instant::now());
            (store.definitions.lock()).wrote(name, metadata.generation, write.created, now);
            store.unblock(name);
        }
        if !write.labelled {
            self.watch_by_name(target, manifest);
        }
        drop(in_flight);
        store.seeds.lock().remove(manifest.id());
        store.forget_other_versions(target);
        self.with_record(target, |record| {
            let before = record.receipt_key();
            // etcd was restored, and the watch has not listed again yet.
            if write.labelled && snapshot.revision < shown {
                record.reset();
            }
            record.wrote(write, snapshot);
            if record.receipt_key() != before {
                self.note_new_receipt();
            }
            if record.has_drifted() {
                let observation = record.count_repair(Instant::now());
                self.store.report(record, observation);
            }
        });
        if writer.incomplete && !self.is_current(desired) {
            store.wake(manifest.id());
        }
        Ok(Some(action))
    }
}

/// Counts a write as in flight until it ends, however it ends.
struct InFlight<'a> {
    applier: &'a Applier,
    target: &'a Target,
}

impl Drop for InFlight<'_> {
    fn drop(&mut self) {
        let mut caches = self.applier.store.caches.lock();
        let cache = caches.get_mut(&self.applier.scope(self.target));
        if let Some(record) = cache.and_then(|cache| cache.records.get_mut(&self.target.key)) {
            record.in_flight = record.in_flight.saturating_sub(1);
        }
    }
}
