//! From a manifest to the body of a request: add our label, and leave out what is not ours to set.

use std::collections::BTreeMap;

use base64::{Engine, prelude::BASE64_STANDARD};
use plimsoll_manifest::Manifest;
use plimsoll_runtime::{ApiError, ErrorKind};
use serde::Serialize;
use serde_json::{Map, Value, json, value::RawValue};

use crate::{LABEL, Options, defaults, saved, schema::is_custom, shared_fields};

const SERVER_SET: [&str; 8] = [
    "creationTimestamp",
    "deletionGracePeriodSeconds",
    "deletionTimestamp",
    "generation",
    "managedFields",
    "resourceVersion",
    "selfLink",
    "uid",
];

/// The object to send. A CRD's versions stay text: as a tree, a large schema takes tens of megabytes.
#[derive(Clone)]
pub(crate) struct Body<'m> {
    pub(crate) tree: Value,
    crd_versions: Option<&'m RawValue>,
    /// The fields that were left out because a cluster wrote them.
    pub(crate) stripped: Vec<String>,
    /// What identifies the manifest's entries in the lists that others add to.
    pub(crate) own_entries: Option<String>,
}

impl<'m> Body<'m> {
    /// `label` names the operator.
    pub(crate) fn new(
        manifest: &'m Manifest,
        namespace: &str,
        label: &str,
        options: &Options,
    ) -> Result<Self, ApiError> {
        let mut body = Self::parse(manifest).map_err(invalid)?;
        let id = manifest.id();
        // A custom resource may give null a meaning; the built-in kinds do not.
        if !is_custom(id.group()) {
            drop_nulls(&mut body.tree);
        }
        body.stripped = saved::strip(id.group(), id.kind(), &mut body.tree);
        defaults::add_derived(id.group(), id.kind(), &mut body.tree);
        let object = body
            .tree
            .as_object_mut()
            .ok_or_else(|| invalid("a manifest is a map"))?;
        object.remove("status");
        if let Some(metadata) = object.get_mut("metadata") {
            drop_nulls(metadata);
            let owner = options
                .owner
                .as_deref()
                .map(|owner| (owner, options.is_create_only(manifest)));
            set_metadata(metadata, namespace, label, owner);
        }
        match (id.group(), id.kind()) {
            ("", "Secret") => encode_string_data(object)?,
            ("", "ServiceAccount") => {
                object.retain(|_, value| value.as_array().is_none_or(|list| !list.is_empty()))
            }
            ("rbac.authorization.k8s.io", "ClusterRole")
                if object.contains_key("aggregationRule") =>
            {
                drop(object.remove("rules"))
            }
            (
                "apiextensions.k8s.io" | "apiregistration.k8s.io" | "admissionregistration.k8s.io",
                _,
            ) => {
                let injected = manifest.annotations().any(|(key, _)| {
                    key.ends_with("/inject-cabundle") || key.contains("/inject-ca-from")
                });
                drop_ca_bundles(&mut body.tree, injected);
            }
            _ => {}
        }
        body.own_entries =
            shared_fields::own_entries(&shared_fields::fields(id.group(), id.kind()), &body.tree);
        // Without a record, an account's list cannot be told from one that an earlier release merged.
        if let Some(own) = (body.own_entries.clone()).filter(|_| id.is("", "ServiceAccount")) {
            shared_fields::record(&mut body.tree, own);
        }
        Ok(body)
    }

    fn parse(manifest: &'m Manifest) -> serde_json::Result<Self> {
        if !manifest.id().is_crd() {
            return Ok(Self::of(manifest.json().parse()?, None));
        }
        let mut top: BTreeMap<String, &RawValue> = serde_json::from_str(manifest.json())?;
        let mut spec: BTreeMap<String, &RawValue> =
            serde_json::from_str(top.remove("spec").map_or("{}", RawValue::get))?;
        let crd_versions = spec.remove("versions");
        let mut tree = serde_json::to_value(top)?;
        tree["spec"] = serde_json::to_value(spec)?;
        Ok(Self::of(tree, crd_versions))
    }

    fn of(tree: Value, crd_versions: Option<&'m RawValue>) -> Self {
        Self {
            tree,
            crd_versions,
            stripped: Vec::new(),
            own_entries: None,
        }
    }

    /// Let the write succeed only if the object has this resource version, or with `None` whatever it has.
    pub(crate) fn require_version(&mut self, version: Option<&str>) {
        if let Some(metadata) = self.tree["metadata"].as_object_mut() {
            metadata.remove("resourceVersion");
            metadata.extend(version.map(|it| ("resourceVersion".to_owned(), it.into())));
        }
    }

    /// The whole object as a tree, for changes anywhere in it.
    pub(crate) fn whole(&mut self) -> &mut Value {
        if let Some(versions) = self.crd_versions.take() {
            self.tree["spec"]["versions"] = versions.get().parse().unwrap_or_default();
        }
        &mut self.tree
    }

    pub(crate) fn to_bytes(&self) -> Result<Vec<u8>, ApiError> {
        #[derive(Serialize)]
        struct Crd<'a> {
            #[serde(flatten)]
            rest: BTreeMap<&'a String, &'a Value>,
            spec: Spec<'a>,
        }
        #[derive(Serialize)]
        struct Spec<'a> {
            #[serde(flatten)]
            rest: &'a Value,
            versions: &'a RawValue,
        }
        let Some(versions) = self.crd_versions else {
            return serde_json::to_vec(&self.tree).map_err(invalid);
        };
        let rest = self
            .tree
            .as_object()
            .into_iter()
            .flatten()
            .filter(|(key, _)| *key != "spec")
            .collect();
        serde_json::to_vec(&Crd {
            rest,
            spec: Spec {
                rest: &self.tree["spec"],
                versions,
            },
        })
        .map_err(invalid)
    }

    /// The server quotes what it objects to, and that must not reach a log or a status.
    pub(crate) fn redact(&self, error: ApiError) -> ApiError {
        if self.tree["kind"] != "Secret" {
            return error;
        }
        let mut message = error.message().to_owned();
        for encoded in self.tree["data"]
            .as_object()
            .into_iter()
            .flat_map(Map::values)
            .filter_map(Value::as_str)
        {
            let decoded = BASE64_STANDARD
                .decode(encoded)
                .ok()
                .and_then(|bytes| String::from_utf8(bytes).ok());
            // Shorter values would match ordinary words.
            for value in [encoded, decoded.as_deref().unwrap_or_default()]
                .into_iter()
                .filter(|value| value.len() > 3)
            {
                message = message.replace(value, "[redacted]");
            }
        }
        error.with_message(message)
    }
}

fn invalid(cause: impl std::fmt::Display) -> ApiError {
    ApiError::new(ErrorKind::Invalid, cause)
}

fn set_metadata(metadata: &mut Value, namespace: &str, label: &str, owner: Option<(&Value, bool)>) {
    let Some(fields) = metadata.as_object_mut() else {
        return;
    };
    fields.retain(|key, _| key != "namespace" && !SERVER_SET.contains(&key.as_str()));
    if !namespace.is_empty() {
        fields.insert("namespace".to_owned(), namespace.into());
    }
    if let Some(labels) = fields
        .entry("labels")
        .or_insert_with(|| json!({}))
        .as_object_mut()
    {
        labels.insert(LABEL.to_owned(), label.into());
    }
    let owned = fields
        .get("ownerReferences")
        .and_then(Value::as_array)
        .is_some_and(|owners| !owners.is_empty());
    if let Some((owner, create_only)) = owner.filter(|_| !owned) {
        let mut owner = owner.clone();
        if let Some(owner) = owner.as_object_mut().filter(|_| create_only) {
            owner.remove("controller");
        }
        fields.insert("ownerReferences".to_owned(), json!([owner]));
    }
}

fn drop_nulls(value: &mut Value) {
    match value {
        Value::Object(fields) => {
            fields.retain(|_, value| !value.is_null());
            fields.values_mut().for_each(drop_nulls);
        }
        Value::Array(items) => items.iter_mut().for_each(drop_nulls),
        _ => {}
    }
}

/// An empty bundle is a placeholder for one that a controller will inject.
fn drop_ca_bundles(value: &mut Value, injected: bool) {
    match value {
        Value::Object(fields) => {
            fields.retain(|key, value| {
                key != "caBundle" || !(injected || value == "" || value == "Cg==")
            });
            let inner = fields.iter_mut().filter(|(key, _)| *key != "metadata");
            inner.for_each(|(_, value)| drop_ca_bundles(value, injected));
        }
        Value::Array(items) => items
            .iter_mut()
            .for_each(|item| drop_ca_bundles(item, injected)),
        _ => {}
    }
}

/// The server stores `stringData` under `data`, where nobody would own it and an edit would go unseen.
fn encode_string_data(secret: &mut Map<String, Value>) -> Result<(), ApiError> {
    let mut data = Map::new();
    for field in ["data", "stringData"] {
        let Some(entries) = secret.remove(field) else {
            continue;
        };
        let Value::Object(entries) = entries else {
            return Err(invalid(format!("{field} must be a map")));
        };
        for (key, value) in entries {
            let text = value
                .as_str()
                .ok_or_else(|| invalid(format!("{field}.{key} must be a string: quote it")))?;
            data.insert(
                key,
                if field == "data" {
                    text.into()
                } else {
                    BASE64_STANDARD.encode(text).into()
                },
            );
        }
    }
    if !data.is_empty() {
        secret.insert("data".to_owned(), data.into());
    }
    Ok(())
}
