//! Finding out whether CRDs are established, which their watch does not show.

use plimsoll_runtime::{ApiError, ErrorKind, Key, Query, Request, Resource};

use crate::{Applier, LABEL, Target, live::State, metadata::Metadata};

/// A page is held whole, and a CRD can be a megabyte long.
const PAGE: u32 = 16;

impl Applier {
    /// Reads the [expected](Self::expect) CRDs a page at a time, if many of them would otherwise be read one by one.
    /// An error only means that they will be.
    pub async fn read_crds(&self) -> Result<(), ApiError> {
        let crds = self.store.expected.lock().crds.clone();
        let is_unknown = |crd: &&plimsoll_manifest::Manifest| {
            let seed = self.store.seeds.lock().get(crd.id()).copied();
            self.with_record(&target(crd.id().name()), |record| match seed {
                Some(proof) => !proof.established,
                None => record.exists() && record.needs_reading(),
            })
        };
        if crds.iter().filter(is_unknown).count() < PAGE as usize {
            return Ok(());
        }
        let ours = format!("{LABEL}={}", self.store.settings.operator);
        let query = Query::new(Resource::crds()).labels(ours).page_size(PAGE);
        let record_state = |item: &plimsoll_runtime::Item| {
            let state = State::parse(&Resource::crds(), item.json().as_bytes(), None);
            self.with_record(&target(item.key().name()), |record| {
                if record.rule.is_none() {
                    record.set_state(item.revision(), state);
                }
            });
        };
        self.store.client.for_each(&query, record_state).await
    }

    pub(crate) async fn read_crd(&self, target: &Target) -> Result<(), ApiError> {
        let _permit = self.permits.acquire().await;
        let seen = self.with_record(target, |record| record.seen_revision());
        let reply = self
            .store
            .client
            .send(&Request::get(target.path()))
            .await
            .map_err(|error| match error.kind() {
                ErrorKind::NotFound => ApiError::new(ErrorKind::Conflict, error),
                _ => error,
            })?;
        let state = State::parse(&target.resource, reply.bytes(), None)
            .ok_or_else(|| ApiError::new(ErrorKind::Decode, "cannot decode its status"))?;
        let revision = Metadata::parse(reply.bytes())?.revision().max(seen);
        self.with_record(target, |record| record.set_state(revision, Some(state)));
        Ok(())
    }
}

fn target(name: &str) -> Target {
    Target::new(Resource::crds(), Key::new("", name))
}
