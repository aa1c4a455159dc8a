//! Sending an apply, and retrying it without the fields that the server rejects.

use std::time::{Duration, Instant};

use plimsoll_runtime::{ApiError, ErrorKind, Reply, Request};

use crate::{
    fixups,
    schema::{self, SCHEMA_LAG, is_custom},
    write::Writer,
};

const FIRST_PAUSE: Duration = Duration::from_millis(10);

impl Writer<'_> {
    /// One apply, and another for each thing in the manifest that the server refuses and an update would overlook.
    pub(crate) async fn apply(&mut self, dry_run: bool) -> Result<Reply, ApiError> {
        // The server names one unknown field of a map, at random. Dry runs find the rest, so that
        // the message is stable.
        let mut refused = Vec::new();
        loop {
            let result = match dry_run || !refused.is_empty() {
                true => self.send(self.apply_request()?.dry_run()).await,
                false => self.apply_to_current_schema().await,
            };
            if let Err(error) = &result
                && error.kind() == ErrorKind::Invalid
            {
                let body = self.body.whole();
                self.incomplete |= !fixups::unknown_fields(body, error.message()).is_empty();
                let surplus = fixups::drop_surplus(body, error.message());
                let fixed = !surplus.is_empty() || fixups::drop_refused_nulls(body, error);
                match self.store.settings.lenient {
                    true => surplus.iter().for_each(|dropped| self.warn(dropped)),
                    false => refused.extend(surplus),
                }
                if fixed {
                    continue;
                }
            }
            if refused.is_empty() || result.as_ref().is_err_and(ApiError::is_transient) {
                return result;
            }
            refused.sort();
            return Err(ApiError::new(
                ErrorKind::Invalid,
                format!("it has {}", refused.join(", and ")),
            ));
        }
    }

    /// One apply, and more while the server judges it by an earlier version of its CRD.
    pub(crate) async fn apply_to_current_schema(&mut self) -> Result<Reply, ApiError> {
        if !is_custom(self.target.resource.group()) {
            return self.send(self.apply_request()?).await;
        }
        let (began, mut pause) = (Instant::now(), FIRST_PAUSE);
        loop {
            let is_settling =
                (self.store.definitions.lock()).is_settling(&self.target.resource, Instant::now());
            let result = self.request(self.apply_request()?, true).await;
            let is_stale = match &result {
                // Once more in any case: an apply that empties a map loses it, and the next brings it back.
                Ok(reply) => {
                    self.was_pruned_wrongly(reply).await?
                        && (is_settling || pause == FIRST_PAUSE && !reply.created())
                }
                Err(error) if error.kind() != ErrorKind::Invalid => false,
                Err(error) => match fixups::unknown_fields(&mut self.body.tree, error.message()) {
                    unknown if unknown.is_empty() => {
                        is_settling
                            && !fixups::drop_refused_nulls(&mut self.body.tree.clone(), error)
                    }
                    unknown => self.declared(&unknown).await?.contains(&true),
                },
            };
            if !is_stale {
                return result;
            }
            if result.is_err() && !is_settling && began.elapsed() > SCHEMA_LAG {
                let message = "the server is still using an earlier schema of its CRD";
                return Err(ApiError::new(ErrorKind::Unavailable, message));
            }
            if let Ok(reply) = &result
                && !self.body.tree["metadata"]["resourceVersion"].is_null()
            {
                let stored = crate::metadata::Metadata::parse(reply.bytes())?;
                self.body.require_version(Some(&stored.resource_version));
            }
            tokio::time::sleep(pause).await;
            pause = (pause * 2).min(Duration::from_millis(500));
        }
    }

    /// Whether the reply lacks a field that the stored CRD declares. One that it does not declare is noted.
    async fn was_pruned_wrongly(&mut self, reply: &Reply) -> Result<bool, ApiError> {
        let pruned = schema::pruned(&self.body.tree, &reply.json()?);
        if pruned.is_empty() {
            return Ok(false);
        }
        let declared = self.declared(&pruned).await?;
        self.incomplete |= declared.contains(&false);
        for (path, _) in pruned.iter().zip(&declared).filter(|(_, is)| !**is) {
            self.warn(&format!("the unknown field {}", schema::show(path)));
        }
        Ok(declared.contains(&true))
    }

    async fn declared(&self, fields: &[schema::FieldPath]) -> Result<Vec<bool>, ApiError> {
        schema::declared(&self.store.client, &self.target.resource, fields).await
    }

    fn apply_request(&self) -> Result<Request, ApiError> {
        let manager = &self.store.settings.manager;
        Ok(Request::apply(
            self.target.path(),
            manager,
            self.body.to_bytes()?,
        ))
    }

    pub(crate) fn warn(&self, dropped: &str) {
        let (origin, id) = (self.manifest.origin(), self.manifest.id());
        tracing::warn!("{origin}: ignoring {dropped} of {id}");
    }
}
