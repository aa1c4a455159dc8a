//! What applying a manifest would do, by the server's own account.

use plimsoll_manifest::Manifest;
use plimsoll_runtime::{ApiError, ErrorKind, Request};
use serde_json::Value;

use crate::{
    Applier, Options, fieldset::remove_field, ledger::Ledger, ownership::Metadata, prepare::Body,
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

impl Applier {
    /// Ask the server what [`apply`](Self::apply) would do. Nothing is stored, and no watch is started.
    pub async fn preview(
        &self,
        manifest: &Manifest,
        options: &Options,
    ) -> Result<Preview, ApiError> {
        let Ledger {
            client, settings, ..
        } = &*self.ledger;
        let target = &self.locate(manifest).await?;
        let _permit = self.permits.acquire().await;
        let body = Body::new(
            manifest,
            target.key.namespace(),
            Some(&settings.operator),
            options,
        )?;
        let mut writer = Writer {
            client,
            settings,
            manifest,
            target,
            body,
            whole: true,
            adopt: true,
        };
        let Some(live) = writer.read().await? else {
            writer.whole = false;
            return writer.apply(true).await.map(|_| Preview::Create);
        };
        if options.is_create_only(manifest) {
            return Ok(Preview::Keep);
        }
        writer.keep_linked_secrets().await?;
        let reply = match writer.apply(true).await {
            Err(error) if error.kind() == ErrorKind::Invalid => {
                writer.check_recreation(&error).await?;
                return Ok(Preview::Recreate {
                    live: live.json()?,
                    after: writer.body.whole().take(),
                });
            }
            other => other?,
        };
        let mut after: Value = reply.json()?;
        // A dry run cannot hand fields over. So remove them here, and let the server put its defaults back.
        let claim = Metadata::parse(reply.bytes())?.claim(&target.resource, settings, true);
        if let Some(claim) = claim.filter(|claim| !claim.surplus.is_empty()) {
            claim
                .surplus
                .iter()
                .for_each(|path| remove_field(&mut after, path));
            after = writer
                .send(Request::update(target.path(), after.to_string()).dry_run())
                .await?
                .json()?;
        }
        Ok(Preview::Update {
            live: live.json()?,
            after,
        })
    }
}
