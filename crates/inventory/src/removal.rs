//! Deleting what a survey has found, in an order that lets each deletion finish.

use std::time::Duration;

use jiff::Timestamp;
use plimsoll_apply::{LABEL, is_custom};
use plimsoll_health::being_deleted;
use plimsoll_manifest::ObjectId;
use plimsoll_runtime::{ApiError, Client, FIELD_MANAGER, Request};
use serde_json::{Value, json};

use crate::{
    Fate, Inventory, Leftover,
    fate::{holds_data, is_cluster_operator},
    reply::{is_not_found, items, text},
    survey::Found,
};

/// How long later stages wait for a custom resource's finalizer, which may need its controller.
const FINALIZER_GRACE: Duration = Duration::from_secs(120);

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Stage {
    /// Webhooks and APIServices go first. Once their pods are deleted, they would block other
    /// deletions.
    Webhooks,
    CustomResources,
    Others,
    Data,
}

fn stage(id: &ObjectId) -> Stage {
    match id.group() {
        "admissionregistration.k8s.io" | "apiregistration.k8s.io" => Stage::Webhooks,
        _ if holds_data(id) => Stage::Data,
        group if is_custom(group) && !is_cluster_operator(id) => Stage::CustomResources,
        _ => Stage::Others,
    }
}

/// Sorts from the order of applying into the order of deletion.
pub(crate) fn sort(leftovers: &mut [Leftover]) {
    leftovers.reverse();
    leftovers.sort_by_key(|leftover| stage(leftover.id()));
}

impl Inventory {
    /// Deletes in the order given, and sets each fate to the result. A fate that is still
    /// [`Fate::Delete`] waits for an earlier stage.
    pub(crate) async fn remove(&self, client: &Client, leftovers: &mut [Leftover]) {
        let mut unfinished = None;
        for leftover in leftovers {
            let stage = stage(leftover.id());
            let waits = unfinished.is_some_and(|earlier| earlier < stage);
            match (&leftover.fate, &mut leftover.found) {
                (Fate::Delete, Some(found)) if !waits => match delete(client, found).await {
                    Ok(fate) => {
                        tracing::info!("deleted {}", leftover.id());
                        leftover.fate = fate;
                    }
                    Err(error) => leftover.fail(&error),
                },
                (Fate::Shared(other), Some(found)) => {
                    if let Err(error) = self.hand_over(client, found, other).await
                        && error.is_transient()
                    {
                        leftover.fail(&error);
                    }
                }
                _ => {}
            }
            if stage <= Stage::CustomResources && is_in_progress(leftover) {
                unfinished.get_or_insert(stage);
            }
        }
    }

    /// Removes our field manager and gives the label to the other operator, so that it can prune
    /// the object later. The object's content is unchanged.
    async fn hand_over(&self, client: &Client, found: &Found, other: &str) -> Result<(), ApiError> {
        let (manager, entries) = (self.manager(), items(&found.metadata["managedFields"]));
        let theirs = Vec::from_iter(entries.iter().filter(|entry| entry["manager"] != manager));
        if theirs.len() == entries.len() {
            return Ok(());
        }
        let patch = json!({"metadata": {
            "resourceVersion": found.metadata["resourceVersion"],
            "labels": {LABEL: other},
            "managedFields": theirs,
        }});
        let request = Request::merge_patch(found.target.path(), patch.to_string());
        let request = request.query("fieldManager", FIELD_MANAGER);
        client.send(&request.metadata_only()).await.map(drop)
    }
}

/// The preconditions make the deletion fail if someone has replaced or changed the object since it
/// was read.
async fn delete(client: &Client, found: &mut Found) -> Result<Fate, ApiError> {
    let (uid, revision) = (&found.metadata["uid"], &found.metadata["resourceVersion"]);
    let preconditions = json!({"uid": uid, "resourceVersion": revision});
    let options = json!({"propagationPolicy": "Background", "preconditions": preconditions});
    let request = Request::delete(found.target.path(), options.to_string());
    let reply: Value = match client.send(&request).await {
        Err(error) if is_not_found(&error) => return Ok(Fate::Gone),
        reply => reply?.json()?,
    };
    if reply["metadata"]["deletionTimestamp"].is_null() {
        return Ok(Fate::Gone);
    }
    found.metadata = reply["metadata"].clone();
    let finalizers = items(&found.metadata["finalizers"]).iter().map(text);
    let finalizers = Vec::from_iter(finalizers.map(Into::into));
    Ok(Fate::Deleting(being_deleted(&finalizers)))
}

/// Whether later stages must wait for it.
fn is_in_progress(leftover: &Leftover) -> bool {
    match (&leftover.fate, &leftover.found) {
        (Fate::Delete | Fate::Unknown(_), Some(_)) => true,
        (Fate::Deleting(_), Some(found)) => {
            let since = text(&found.metadata["deletionTimestamp"]).parse::<Timestamp>();
            let end = since.and_then(|since| since.checked_add(FINALIZER_GRACE));
            end.is_ok_and(|end| Timestamp::now() < end)
        }
        _ => false,
    }
}
