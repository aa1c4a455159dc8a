//! The metadata of a live object, and the hashes that show whether it has changed.

use std::{borrow::Cow, collections::BTreeMap};

use plimsoll_runtime::{ApiError, ErrorKind, Resource, revision};
use serde::Deserialize;
use serde_json::value::RawValue;

use crate::{
    LABEL, SUSPEND, Settings,
    fieldset::{FieldSet, field_path},
    ignore::Ignored,
    json_hash::JsonHash,
    schema::is_custom,
};

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct Metadata<'a> {
    pub(crate) uid: String,
    pub(crate) resource_version: String,
    pub(crate) generation: i64,
    pub(crate) deletion_timestamp: Option<String>,
    pub(crate) finalizers: Vec<String>,
    labels: BTreeMap<String, String>,
    pub(crate) annotations: BTreeMap<String, String>,
    #[serde(borrow)]
    pub(crate) managed_fields: Vec<Entry<'a>>,
}

/// An entry of `managedFields`.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct Entry<'a> {
    #[serde(borrow)]
    pub(crate) manager: Cow<'a, str>,
    #[serde(borrow)]
    pub(crate) operation: Cow<'a, str>,
    #[serde(borrow)]
    pub(crate) api_version: Cow<'a, str>,
    pub(crate) time: Option<&'a str>,
    pub(crate) subresource: &'a str,
    #[serde(borrow)]
    fields_v1: Option<&'a RawValue>,
}

impl Entry<'_> {
    pub(crate) fn is_ours(&self, settings: &Settings) -> bool {
        self.manager == settings.manager && self.operation == "Apply" && self.subresource.is_empty()
    }

    pub(crate) fn fields(&self) -> FieldSet {
        serde_json::from_str(self.text()).unwrap_or_default()
    }

    /// Whether it holds a field of this name, at any depth.
    pub(crate) fn mentions(&self, name: &str) -> bool {
        self.text().contains(&format!("\"f:{name}\""))
    }

    fn text(&self) -> &str {
        self.fields_v1.map_or("{}", RawValue::get)
    }

    pub(crate) fn json_hash(&self) -> JsonHash {
        serde_json::from_str(self.text()).unwrap_or_default()
    }
}

impl<'a> Metadata<'a> {
    pub(crate) fn parse(object: &'a [u8]) -> Result<Self, ApiError> {
        #[derive(Deserialize)]
        struct Object<'a> {
            #[serde(borrow)]
            metadata: Metadata<'a>,
        }
        let unreadable = |error| {
            ApiError::new(
                ErrorKind::Unavailable,
                format!("cannot decode the server's reply: {error}"),
            )
        };
        serde_json::from_slice::<Object<'_>>(object)
            .map(|object| object.metadata)
            .map_err(unreadable)
    }

    pub(crate) fn revision(&self) -> u64 {
        revision(&self.resource_version)
    }

    /// The operator whose label it carries.
    pub(crate) fn operator(&self) -> Option<&str> {
        self.labels.get(LABEL).map(String::as_str)
    }

    /// The other operator whose label we apply in place of our own. The last to come takes the label, unless that is
    /// all that the other holds: the server would then forget that the other applies the object.
    pub(crate) fn foreign_label(&self, settings: &Settings) -> Option<&str> {
        let other = self.operator().filter(|name| *name != settings.operator)?;
        let holds_only_it = |entry: &Entry<'_>| {
            entry.operation == "Apply"
                && entry.fields().members() == [field_path(&["metadata", "labels", LABEL])]
        };
        (self.ours(settings).is_some() || self.others(settings).any(holds_only_it)).then_some(other)
    }

    /// Whether this annotation is `true`.
    pub(crate) fn is_marked(&self, annotation: &str) -> bool {
        (self.annotations.get(annotation)).is_some_and(|value| value.eq_ignore_ascii_case("true"))
    }

    pub(crate) fn is_suspended(&self) -> bool {
        self.is_marked(SUSPEND)
    }

    pub(crate) fn ours(&self, settings: &Settings) -> Option<&Entry<'a>> {
        (self.managed_fields.iter()).find(|entry| entry.is_ours(settings))
    }

    pub(crate) fn others(&self, settings: &Settings) -> impl Iterator<Item = &Entry<'a>> {
        self.managed_fields
            .iter()
            .filter(|entry| entry.subresource.is_empty() && !entry.is_ours(settings))
    }

    /// The manager that wrote last, us aside.
    pub(crate) fn last_writer(&self, settings: &Settings) -> &str {
        (self.managed_fields.iter())
            .filter(|entry| entry.subresource != "status" && !entry.is_ours(settings))
            .max_by_key(|entry| entry.time)
            .map_or("another client", |entry| &entry.manager)
    }

    /// Whether a workload that has no replicas, and whose manifest leaves the number open, is to be given one.
    /// Autoscalers write through `/scale`.
    pub(crate) fn must_have_replica(&self, settings: &Settings, ignored: &Ignored) -> bool {
        !ignored.covers(&field_path(&["spec", "replicas"]))
            && (settings.always_running || self.others(settings).any(|e| e.mentions("replicas")))
    }

    /// Changes with any write that could matter, even one under our own manager's name, as an earlier release of
    /// this program makes. An entry's time would not show that: it counts whole seconds.
    pub(crate) fn state(&self, resource: &Resource, settings: &Settings) -> JsonHash {
        // Some kinds have a generation that never moves.
        let has_generation = self.generation > 0
            && (is_custom(resource.group())
                || matches!(
                    resource.group(),
                    "apiextensions.k8s.io"
                        | "apps"
                        | "batch"
                        | "flowcontrol.apiserver.k8s.io"
                        | "policy"
                ));
        let Some(ours) = self.ours(settings).filter(|_| has_generation) else {
            return JsonHash::of((&self.uid, &self.resource_version));
        };
        let notes = self.labels.iter().chain(&self.annotations);
        let notes = Vec::from_iter(notes.filter(|(key, _)| ours.mentions(key)));
        JsonHash::of((
            &self.uid,
            self.generation,
            ours.time,
            ours.json_hash(),
            notes,
        ))
    }
}
