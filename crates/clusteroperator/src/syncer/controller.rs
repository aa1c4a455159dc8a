//! What one controller tells the syncer.

use std::{collections::BTreeMap, fmt::Display, sync::Arc};

use jiff::Timestamp;
use parking_lot::Mutex;
use plimsoll_api::RelatedObject;
use plimsoll_conditions::{Reason, Update, reason};
use plimsoll_runtime_core::ApiError;

use crate::StatusWriter;

/// What this process knows of each controller, by name.
pub(super) type Controllers = BTreeMap<String, Controller>;

#[derive(Clone, Debug, Default)]
pub(super) struct Controller {
    /// Until then, its stored conditions are those of an earlier process.
    pub(super) has_reported: bool,
    /// Whether it has found something that is not stored yet.
    pub(super) has_unwritten: bool,
    pub(super) write_error: Option<WriteError>,
    pub(super) related: Vec<RelatedObject>,
}

#[derive(Clone, Debug)]
pub(super) struct WriteError {
    pub(super) since: Timestamp,
    pub(super) message: String,
}

/// One controller's way to report, from [`Syncer::controller`](crate::Syncer::controller). It is cheap to clone.
#[derive(Clone, Debug)]
pub struct ControllerStatus {
    pub(super) name: String,
    pub(super) writer: StatusWriter,
    pub(super) controllers: Arc<Mutex<Controllers>>,
}

impl ControllerStatus {
    /// Report how a reconciliation ended. `<Name>Degraded` is True with the reason `SyncError` for an error, which
    /// leaves the controller's other conditions as they are. Otherwise it is False, and the given conditions are set.
    pub async fn report(&self, result: &Result<Vec<Update>, impl Display>) -> Result<(), ApiError> {
        let degraded = Update::new(format!("{}Degraded", self.name), result.is_err());
        let updates = match result {
            Ok(others) => [
                &[degraded.with_reason(Reason::AS_EXPECTED)],
                others.as_slice(),
            ]
            .concat(),
            Err(error) => vec![
                degraded
                    .with_reason(reason!("SyncError"))
                    .with_message(format!("{error:#}")),
            ],
        };
        self.set(updates).await
    }

    /// Set conditions on the operator's resource. Retry after an error: until a write succeeds, no version is
    /// reported, and the error counts as `<Name>StatusDegraded`.
    pub async fn set(&self, updates: impl IntoIterator<Item = Update>) -> Result<(), ApiError> {
        self.edit(|controller| controller.has_unwritten = true);
        let written = self.writer.set(updates).await.map(drop);
        self.edit(|controller| {
            let since = controller.write_error.take().map(|error| error.since);
            controller.has_reported |= written.is_ok();
            controller.has_unwritten = written.is_err();
            controller.write_error = written.as_ref().err().map(|error| WriteError {
                since: since.unwrap_or_else(Timestamp::now),
                message: error.to_string(),
            });
        });
        written
    }

    /// Replace the entries of `relatedObjects` that this controller adds. Call it before the first report.
    pub fn relate(&self, objects: impl IntoIterator<Item = RelatedObject>) {
        let objects = objects.into_iter().collect();
        self.edit(|controller| controller.related = objects);
    }

    fn edit(&self, edit: impl FnOnce(&mut Controller)) {
        edit(
            self.controllers
                .lock()
                .entry(self.name.clone())
                .or_default(),
        );
        self.writer.changed.fire();
    }
}
