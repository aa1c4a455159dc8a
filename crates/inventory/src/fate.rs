//! Decides what happens to one object that was removed from the manifests. It does no I/O.

use plimsoll_apply::{LABEL, SUSPEND};
use plimsoll_health::being_deleted;
use plimsoll_manifest::ObjectId;
use serde_json::Value;

use crate::{
    Inventory,
    format::{Entry, UidHash},
    reply::{items, text},
};

/// With `false`, an object is never pruned. With `true`, it is even if its kind holds data.
pub const PRUNE: &str = "plimsoll.dev/prune";

/// What is to be done with an object that the inventory lists.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Fate {
    /// It is to be deleted.
    Delete,
    /// Its deletion has begun. The text names the finalizers that block it.
    Deleting(String),
    /// It stays, for this reason.
    Leave(String),
    /// It stays, because this other Plimsoll operator applies it.
    Shared(String),
    /// It is absent, or was never ours to delete.
    Gone,
    /// It could not be read or deleted because of a transient error.
    Unknown(String),
}

impl Fate {
    /// Why the object still exists, unless it is gone or its deletion has not started yet.
    pub fn reason(&self) -> Option<String> {
        match self {
            Self::Delete | Self::Gone => None,
            Self::Deleting(why) | Self::Leave(why) | Self::Unknown(why) => Some(why.clone()),
            Self::Shared(other) => Some(format!("the operator {other} applies it")),
        }
    }

    /// Whether the object is no longer this operator's concern.
    pub(crate) fn is_final(&self) -> bool {
        matches!(self, Self::Gone | Self::Shared(_))
    }
}

/// Why objects are removed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Purpose {
    Prune,
    Uninstall { delete_data: bool },
}

pub(crate) fn is_cluster_operator(id: &ObjectId) -> bool {
    id.is("config.openshift.io", "ClusterOperator")
}

pub(crate) fn holds_data(id: &ObjectId) -> bool {
    let kinds = ["Namespace", "PersistentVolumeClaim", "PersistentVolume"];
    id.is_crd() || id.group().is_empty() && kinds.contains(&id.kind())
}

/// Whether pruning deletes an object whose [`PRUNE`] annotation has this value. An unknown value
/// keeps the object.
pub fn may_delete(id: &ObjectId, annotation: Option<&str>) -> bool {
    annotation.map_or(!holds_data(id), |value| value.eq_ignore_ascii_case("true"))
}

/// `id` has the namespace of the live object.
pub(crate) fn decide(
    inventory: &Inventory,
    id: &ObjectId,
    entry: &Entry,
    live: &Value,
    purpose: Purpose,
) -> Fate {
    let metadata = &live["metadata"];
    let is_recorded = (entry.uid.as_ref()).map(|uid| *uid == UidHash::of(text(&metadata["uid"])));
    let not_ours = match is_cluster_operator(id) {
        true => (is_recorded != Some(true)).then_some(Fate::Gone),
        false => fate_if_not_ours(inventory, entry, metadata, is_recorded),
    };
    if let Some(fate) = not_ours {
        return fate;
    }
    if !metadata["deletionTimestamp"].is_null() {
        let finalizers = items(&metadata["finalizers"]).iter().map(text);
        return Fate::Deleting(being_deleted(&Vec::from_iter(finalizers.map(Into::into))));
    }
    let annotation = |key: &str| metadata["annotations"][key].as_str();
    let is_pruning = purpose == Purpose::Prune;
    let why = match annotation(PRUNE) {
        _ if is_pruning && is_own(inventory, id, live) => "the operator itself runs on it".into(),
        _ if annotation(SUSPEND).is_some_and(|value| value.eq_ignore_ascii_case("true")) => {
            "it is suspended".into()
        }
        value if may_delete(id, value) => return Fate::Delete,
        Some(value) => format!("it has the annotation {PRUNE}: {value:?}"),
        None if purpose == (Purpose::Uninstall { delete_data: true }) => return Fate::Delete,
        None => "it may hold data".into(),
    };
    Fate::Leave(why)
}

/// `None` if the live object is the one that the operator applied, and nobody else applies it.
fn fate_if_not_ours(
    inventory: &Inventory,
    entry: &Entry,
    metadata: &Value,
    is_recorded: Option<bool>,
) -> Option<Fate> {
    let label = metadata["labels"][LABEL].as_str();
    let entries = items(&metadata["managedFields"]).iter();
    let writers = entries.filter_map(|e| Some((text(&e["manager"]).strip_prefix("plimsoll-")?, e)));
    let (ours, others): (Vec<_>, Vec<_>) =
        writers.partition(|(name, _)| *name == inventory.operator);
    let mut named = others.iter().map(|(name, _)| *name).chain(label);
    if let Some(other) = named.find(|name| *name != inventory.operator) {
        return Some(Fate::Shared(other.to_owned()));
    }
    let has_written = ours.iter().any(|(_, entry)| !sets_only_labels(entry));
    match is_recorded {
        _ if label.is_none() || entry.create_only && !has_written => Some(Fate::Gone),
        Some(true) => None,
        None if has_written => None,
        None => Some(Fate::Gone),
        Some(false) => Some(Fate::Leave(
            "it has been replaced since it was applied".into(),
        )),
    }
}

/// Whether a `managedFields` entry owns only labels, as ours does on a create-only object that
/// someone else created.
fn sets_only_labels(entry: &Value) -> bool {
    let has_only = |fields: &Value, key: &str| {
        let mut keys = fields.as_object().into_iter().flat_map(|map| map.keys());
        keys.all(|found| found == key || found == ".")
    };
    let fields = &entry["fieldsV1"];
    entry["operation"] == "Update"
        && has_only(fields, "f:metadata")
        && has_only(&fields["f:metadata"], "f:labels")
}

/// Whether the operator needs the object to run: its Deployment, namespace or ServiceAccount, or a
/// binding of that ServiceAccount.
fn is_own(inventory: &Inventory, id: &ObjectId, live: &Value) -> bool {
    let (home, name) = (&*inventory.namespace, inventory.deployment());
    match (id.group(), id.kind()) {
        ("", "Namespace") => id.name() == home,
        ("apps", "Deployment") | ("", "ServiceAccount") => {
            id.namespace() == home && id.name() == name
        }
        ("rbac.authorization.k8s.io", _) => items(&live["subjects"]).iter().any(|subject| {
            let namespace = subject["namespace"].as_str().unwrap_or(id.namespace());
            subject["kind"] == "ServiceAccount" && subject["name"] == name && namespace == home
        }),
        _ => false,
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::Owner;

    /// The fate of `kind` in brief, once `edit` has replaced fields of the metadata that the operator left.
    fn fate(kind: &str, recorded: Option<&str>, edit: Value, purpose: Purpose) -> String {
        let mut live = json!({"metadata": {
            "uid": "one",
            "labels": {LABEL: "shop"},
            "managedFields": [{"manager": "plimsoll-shop", "operation": "Apply"}],
        }});
        for (key, value) in edit.as_object().unwrap() {
            live["metadata"][key] = value.clone();
        }
        let (kind, name) = kind.split_once('/').unwrap_or((kind, "a"));
        let id = ObjectId::new("", kind, "shop", name);
        let inventory = Inventory::empty("shop", "shop", Owner::Component);
        let entry = Entry {
            id: id.clone(),
            api_version: "v1".into(),
            create_only: name == "once",
            uid: recorded.map(UidHash::of),
            proof: None,
            left_by: None,
        };
        let fate = decide(&inventory, &id, &entry, &live, purpose);
        fate.reason().unwrap_or(format!("{fate:?}"))
    }

    #[test]
    fn only_what_the_operator_wrote_and_nobody_else_applies_is_deleted() {
        let fields = |entries: Value| json!({"managedFields": entries});
        let label = json!({"manager": "plimsoll-shop", "operation": "Update", "fieldsV1": {"f:metadata": {"f:labels": {}}}});
        let mut created = label.clone();
        created["fieldsV1"]["f:data"] = json!({});
        let copied = fields(json!([{"manager": "kubectl-create"}]));
        let both = fields(json!([{"manager": "plimsoll-shop"}, {"manager": "plimsoll-bank"}]));
        for (recorded, edit, expected) in [
            (Some("one"), json!({}), "Delete"),
            (Some("one"), copied.clone(), "Delete"),
            (Some("other"), json!({}), "it has been replaced"),
            (None, json!({}), "Delete"),
            (None, copied, "Gone"),
            (Some("one"), json!({"labels": {}}), "Gone"),
            (Some("one"), both, "the operator bank"),
            (
                Some("one"),
                json!({"labels": {LABEL: "bank"}}),
                "the operator bank",
            ),
        ] {
            let found = fate("ConfigMap", recorded, edit.clone(), Purpose::Prune);
            assert!(found.starts_with(expected), "{recorded:?} {edit}: {found}");
        }
        for (entries, expected) in [
            (json!([]), "Gone"),
            (json!([label]), "Gone"),
            (json!([created]), "Delete"),
        ] {
            assert_eq!(
                fate("Secret/once", Some("one"), fields(entries), Purpose::Prune),
                expected
            );
        }
    }

    #[test]
    fn data_is_deleted_only_on_request_and_a_protected_object_never() {
        let [keep, delete] = [false, true].map(|delete_data| Purpose::Uninstall { delete_data });
        let prune = Purpose::Prune;
        for (kind, key, value, purpose, expected) in [
            ("PersistentVolumeClaim", "a", "", prune, "it may hold data"),
            ("PersistentVolume", "a", "", keep, "it may hold data"),
            ("Namespace", "a", "", delete, "Delete"),
            ("Namespace", PRUNE, "True", prune, "Delete"),
            (
                "Namespace/shop",
                PRUNE,
                "true",
                prune,
                "the operator itself",
            ),
            (
                "ServiceAccount/shop-operator",
                "a",
                "",
                prune,
                "the operator itself",
            ),
            ("Namespace", PRUNE, "false", delete, "it has the annotation"),
            ("Secret", PRUNE, "disabled", prune, "it has the annotation"),
            ("Secret", SUSPEND, "true", delete, "it is suspended"),
        ] {
            let edit = json!({"annotations": {key: value}});
            let found = fate(kind, Some("one"), edit, purpose);
            assert!(found.starts_with(expected), "{kind} {value}: {found}");
        }
    }
}
