//! What applying a manifest would do, according to a dry run.

use std::fmt;

use plimsoll_manifest::Manifest;
use plimsoll_runtime::{ApiError, ErrorKind, Reply, Request};
use serde_json::Value;

use crate::{
    Applier, Options, fieldset::remove_field, fixups, record::Known, recreate::Obstacle,
    write::Writer,
};

/// The result of a dry run. The objects are whole: they hold a Secret's values, `managedFields` and our label.
#[derive(Clone, PartialEq)]
#[non_exhaustive]
pub enum Preview {
    /// The object is absent, and would be created.
    Create,
    /// The object is create-only, and is there.
    Keep,
    /// The object would go from `live` to `after`, which may be the same.
    Update {
        /// As it is.
        live: Value,
        /// As it would be.
        after: Value,
    },
    /// An immutable field differs, so the object would be deleted and created from `after`.
    Recreate {
        /// As it is.
        live: Value,
        /// What would be sent, without the server's defaults.
        after: Value,
    },
}

/// Leaves the objects out, since they may be Secrets.
impl fmt::Debug for Preview {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Create => f.write_str("Create"),
            Self::Keep => f.write_str("Keep"),
            Self::Update { .. } => f.debug_struct("Update").finish_non_exhaustive(),
            Self::Recreate { .. } => f.debug_struct("Recreate").finish_non_exhaustive(),
        }
    }
}

impl Applier {
    /// Ask the server what [`apply`](Self::apply) would do. Nothing is stored, and no watch is started.
    pub async fn preview(
        &self,
        manifest: &Manifest,
        options: &Options,
    ) -> Result<Preview, ApiError> {
        let target = &self.locate(manifest).await?;
        let _permit = self.permits.acquire().await;
        let exemptions = self.exemptions(target, manifest);
        let known = Known::default();
        let mut writer = Writer::new(&self.store, target, manifest, options, &exemptions, known)?;
        let Some(live) = writer.read(true).await? else {
            return writer.apply(true).await.map(|_| Preview::Create);
        };
        if options.is_create_only(manifest) {
            return Ok(Preview::Keep);
        }
        writer.whole = true;
        writer.preview(&live).await
    }
}

impl Writer<'_> {
    async fn preview(&mut self, reply: &Reply) -> Result<Preview, ApiError> {
        let live: Value = reply.json()?;
        if let Some(obstacle) = self.carry_over_as(reply, true).await? {
            return self.preview_recreation(&obstacle, reply).await;
        }
        self.body.require_version(None);
        let merged = self.apply(true).await;
        let after = async { self.without_surplus(reply, &merged?).await };
        let error = match after.await {
            Ok(after) => return Ok(Preview::Update { live, after }),
            Err(error) => error,
        };
        let is_invalid = error.kind() == ErrorKind::Invalid && !error.causes().is_empty();
        if !is_invalid && !fixups::is_about_versions(&error) {
            return Err(error);
        }
        // A dry run cannot remove an obstacle. The manifest's content alone comes nearest.
        let obstacle = Obstacle::refusal(error);
        let is_in_metadata = |cause: &plimsoll_runtime::Cause| cause.field.starts_with("metadata");
        if !obstacle.is_immutable()
            && !obstacle.error.causes().iter().any(is_in_metadata)
            && let Some(after) = self.try_alone(&live).await?
        {
            let after = after.json()?;
            return Ok(Preview::Update { live, after });
        }
        self.preview_recreation(&obstacle, reply).await
    }

    async fn preview_recreation(
        &mut self,
        obstacle: &Obstacle,
        live: &Reply,
    ) -> Result<Preview, ApiError> {
        self.check_recreation(obstacle, live).await?;
        Ok(Preview::Recreate {
            live: live.json()?,
            after: self.plain.as_mut().unwrap_or(&mut self.body).whole().take(),
        })
    }

    /// A dry run cannot hand fields over. So remove them here, and let the server put its defaults back.
    async fn without_surplus(&self, live: &Reply, merged: &Reply) -> Result<Value, ApiError> {
        let (mut after, mut owners): (Value, _) = (merged.json()?, self.owners(merged)?);
        owners.adopt(&self.owners(live)?.predecessors());
        owners.claim();
        if owners.surplus.is_empty() {
            return Ok(after);
        }
        // A map goes with the last field that anyone owns in it.
        let mut staying = owners.all();
        staying.remove(&owners.surplus);
        for path in &owners.surplus {
            let is_whole_value = |at: &[String]| staying.keys(at).next().is_none();
            let end = (1..=path.len()).find(|&end| !staying.touches(&path[..end]));
            if let Some(end) = end.filter(|&end| end == 1 || !is_whole_value(&path[..end - 1])) {
                remove_field(&mut after, &path[..end]);
            }
        }
        let update = Request::update(self.target.path(), after.to_string());
        self.send(update.dry_run()).await?.json()
    }
}
