//! Who owns which field, and which fields must become ours.
//!
//! An edit to a field that we applied takes it from our entry in `managedFields`, so that entry alone shows drift.
//! To remove a field that someone else added, we move it into our entry and apply again without it.

use std::borrow::Cow;

use plimsoll_runtime::{ApiError, ErrorKind, Resource, revision};
use serde::{Deserialize, Serialize};
use serde_json::value::{RawValue, to_raw_value};

use crate::{
    Settings,
    fieldset::{FieldSet, Path},
    shape::Shape,
};

/// The metadata of a live object.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct Metadata<'a> {
    pub(crate) uid: String,
    pub(crate) resource_version: String,
    pub(crate) deletion_timestamp: Option<String>,
    pub(crate) finalizers: Vec<String>,
    pub(crate) labels: Labels,
    #[serde(borrow)]
    managed_fields: Vec<Entry<'a>>,
}

#[derive(Default, Deserialize)]
pub(crate) struct Labels {
    #[serde(rename = "plimsoll.dev/operator")]
    pub(crate) operator: Option<String>,
}

#[derive(Clone, Default, Deserialize, Serialize)]
#[serde(default, rename_all = "camelCase")]
struct Entry<'a> {
    #[serde(borrow)]
    manager: Cow<'a, str>,
    #[serde(borrow)]
    operation: Cow<'a, str>,
    #[serde(borrow)]
    api_version: Cow<'a, str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    time: Option<&'a str>,
    #[serde(skip_serializing_if = "str::is_empty")]
    subresource: &'a str,
    #[serde(borrow)]
    fields_type: Cow<'a, str>,
    #[serde(borrow)]
    fields_v1: Option<&'a RawValue>,
}

impl Entry<'_> {
    fn is_ours(&self, settings: &Settings) -> bool {
        self.manager == settings.manager && self.operation == "Apply" && self.subresource.is_empty()
    }

    fn fields(&self) -> FieldSet {
        self.fields_v1
            .and_then(|fields| serde_json::from_str(fields.get()).ok())
            .unwrap_or_default()
    }
}

/// A change of ownership.
pub(crate) struct Claim {
    /// A merge patch that makes it.
    pub(crate) patch: String,
    /// The claimed fields that the next apply removes.
    pub(crate) surplus: Vec<Path>,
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

    /// Changes when a field of ours is taken, or an enforced set gains a member.
    pub(crate) fn fingerprint(&self, resource: &Resource, settings: &Settings) -> Shape {
        let ours = self
            .managed_fields
            .iter()
            .find(|entry| entry.is_ours(settings));
        let shape =
            ours.and_then(|entry| serde_json::from_str::<Shape>(entry.fields_v1?.get()).ok());
        let mut additions = Vec::new();
        if !enforced_sets(resource).is_empty() && self.others(settings).next().is_some() {
            let ours = ours.map(Entry::fields).unwrap_or_default();
            additions = self
                .others(settings)
                .flat_map(|entry| entry.fields().members())
                .collect();
            additions.retain(|path| is_addition(resource, &ours, path));
        }
        Shape::of((&self.uid, ours.map(|entry| entry.time), shape, additions))
    }

    /// The manager that wrote last, us aside.
    pub(crate) fn last_writer(&self, settings: &Settings) -> &str {
        self.others(settings)
            .max_by_key(|entry| entry.time)
            .map_or("another client", |entry| &entry.manager)
    }

    fn others(&self, settings: &Settings) -> impl Iterator<Item = &Entry<'a>> {
        self.managed_fields
            .iter()
            .filter(|entry| entry.subresource.is_empty() && !entry.is_ours(settings))
    }

    /// What must become ours: additions to enforced sets, fields that we share with an update (which would outlive
    /// their removal from the manifest) and, with `adopt`, all that our predecessors wrote.
    pub(crate) fn claim(
        &self,
        resource: &Resource,
        settings: &Settings,
        adopt: bool,
    ) -> Option<Claim> {
        self.others(settings).next()?;
        let own_entry = self
            .managed_fields
            .iter()
            .find(|entry| entry.is_ours(settings));
        let ours = own_entry.map(Entry::fields).unwrap_or_default();
        let (mut claimed, mut kept) = (Vec::new(), Vec::new());
        // Dropping a map that a predecessor made would take with it the keys that others have added.
        let all: Vec<_> = self
            .others(settings)
            .map(|entry| (entry, entry.fields()))
            .collect();
        let shared = |entry: &Entry<'_>, path: &Path| {
            all.iter()
                .any(|(other, fields)| other.manager != entry.manager && fields.touches(path))
        };
        for entry in self
            .managed_fields
            .iter()
            .filter(|entry| !entry.is_ours(settings))
        {
            let updated = entry.operation == "Update";
            let ancestor = entry.manager == settings.manager
                || settings.adopted.iter().any(|name| *name == entry.manager);
            let wanted = |path: &Path| {
                let taken =
                    adopt && ancestor && !shared(entry, path) || updated && ours.contains(path);
                entry.subresource.is_empty()
                    && (taken && !is_left_to_others(resource, &ours, path)
                        || is_addition(resource, &ours, path))
            };
            let (taken, left): (Vec<_>, Vec<_>) =
                entry.fields().members().into_iter().partition(wanted);
            claimed.extend(taken);
            if !left.is_empty() {
                kept.push((
                    entry.clone(),
                    to_raw_value(&left.iter().collect::<FieldSet>()).ok()?,
                ));
            }
        }
        if claimed.is_empty() {
            return None;
        }
        let own_entry = own_entry.cloned().unwrap_or_else(|| Entry {
            manager: settings.manager.clone().into(),
            operation: "Apply".into(),
            api_version: resource.api_version().to_owned().into(),
            fields_type: "FieldsV1".into(),
            ..Entry::default()
        });
        kept.push((
            own_entry,
            to_raw_value(&ours.members().iter().chain(&claimed).collect::<FieldSet>()).ok()?,
        ));
        let entries: Vec<_> = kept
            .iter()
            .map(|(entry, fields)| Entry {
                fields_v1: Some(fields),
                ..entry.clone()
            })
            .collect();
        let patch = serde_json::json!({"metadata": {"resourceVersion": self.resource_version, "managedFields": entries}});
        claimed.retain(|path| !ours.touches(path));
        Some(Claim {
            patch: patch.to_string(),
            surplus: claimed,
        })
    }
}

/// Where the manifest gives the whole set, so that anything more is drift.
fn enforced_sets(resource: &Resource) -> &'static [&'static str] {
    const POD: [&str; 4] = [
        "spec.template.spec.containers",
        "spec.template.spec.initContainers",
        "spec.template.spec.volumes",
        "spec.template.spec.securityContext",
    ];
    match (resource.group(), resource.kind()) {
        ("apps", "Deployment") => &[
            POD[0],
            POD[1],
            POD[2],
            POD[3],
            "spec.paused",
            "spec.minReadySeconds",
            "spec.strategy",
        ],
        ("apps", "DaemonSet" | "StatefulSet") => &POD,
        ("batch", "CronJob") => &[
            "spec.jobTemplate.spec.template.spec.containers",
            "spec.jobTemplate.spec.template.spec.initContainers",
            "spec.jobTemplate.spec.template.spec.volumes",
            "spec.jobTemplate.spec.template.spec.securityContext",
        ],
        ("", "Service") => &["spec.ports", "spec.selector", "spec.type"],
        ("rbac.authorization.k8s.io", "Role" | "ClusterRole") => &["rules"],
        ("rbac.authorization.k8s.io", "RoleBinding" | "ClusterRoleBinding") => &["subjects"],
        _ => &[],
    }
}

fn is_addition(resource: &Resource, ours: &FieldSet, path: &[String]) -> bool {
    let inside = |set: &&str| {
        let mut keys = path.iter();
        set.split('.')
            .all(|name| keys.next().and_then(|key| key.strip_prefix("f:")) == Some(name))
    };
    enforced_sets(resource).iter().any(inside)
        && !ours.touches(path)
        && !is_left_to_others(resource, ours, path)
}

/// What controllers and people maintain, even where a predecessor happened to write it last.
fn is_left_to_others(resource: &Resource, ours: &FieldSet, path: &[String]) -> bool {
    match (
        resource.kind(),
        path.first().map(String::as_str),
        path.last().map(String::as_str),
    ) {
        (_, Some("f:status"), _) | (_, _, Some("f:caBundle" | "f:nodePort")) => {
            !ours.contains(path)
        }
        ("ServiceAccount", Some("f:imagePullSecrets" | "f:secrets"), _) => true,
        ("ClusterRole", Some("f:rules"), _) => ours.touches(&["f:aggregationRule".to_owned()]),
        _ => false,
    }
}
