//! Custom resources, whose schema a release can change.
//!
//! The server goes on judging by a CRD's old schema for a moment after it has stored the new one. So a field counts
//! as unknown only if the stored CRD lacks it too.

use std::{
    collections::{BTreeMap, HashMap},
    time::{Duration, Instant},
};

use plimsoll_runtime::{ApiError, Client, Request, Resource};
use serde::Deserialize;
use serde_json::{Value, value::RawValue};

/// How long a server may take to notice a changed CRD.
pub(crate) const SCHEMA_LAG: Duration = Duration::from_secs(5);

/// The names that lead to a field. `None` stands for any entry of a list.
pub(crate) type FieldPath = Vec<Option<String>>;

/// Whether the kinds of this API group come from CRDs or extension servers, and not from Kubernetes itself.
pub fn is_custom(group: &str) -> bool {
    const BUILT_IN: [&str; 16] = [
        "admissionregistration",
        "apiextensions",
        "apiregistration",
        "authentication",
        "authorization",
        "certificates",
        "coordination",
        "discovery",
        "events",
        "flowcontrol.apiserver",
        "networking",
        "node",
        "rbac.authorization",
        "resource",
        "scheduling",
        "storage",
    ];
    let name = group.strip_suffix(".k8s.io");
    group.contains('.') && !name.is_some_and(|name| BUILT_IN.contains(&name))
}

/// What we know of the CRDs that we apply or watch, by name.
#[derive(Default)]
pub(crate) struct Definitions {
    known: HashMap<String, Definition>,
    /// How often [`Applier::retry_dropped_fields`](crate::Applier::retry_dropped_fields) was called.
    pub(crate) rounds: i64,
}

#[derive(Default)]
struct Definition {
    generation: i64,
    is_new: bool,
    changed: Option<Instant>,
}

impl Definitions {
    /// Note a CRD as a watch or a reply shows it.
    pub(crate) fn observe(&mut self, name: &str, generation: i64, now: Instant) {
        let known = self.known.entry(name.to_owned()).or_default();
        if known.generation > 0 && generation > known.generation {
            known.changed = Some(now);
        }
        known.generation = known.generation.max(generation);
    }

    /// Note a CRD that we have just written.
    pub(crate) fn wrote(&mut self, name: &str, generation: i64, created: bool, now: Instant) {
        let known = self.known.entry(name.to_owned()).or_default();
        if created {
            (known.is_new, known.generation) = (true, generation);
        } else if generation > known.generation.max(1) {
            (known.changed, known.generation) = (Some(now), generation);
        }
    }

    /// Whether this process created the resource's CRD.
    pub(crate) fn is_new(&self, resource: &Resource) -> bool {
        self.of(resource).is_some_and(|known| known.is_new)
    }

    /// Whether the server may still be using an earlier schema.
    pub(crate) fn is_settling(&self, resource: &Resource, now: Instant) -> bool {
        let changed = self.of(resource).and_then(|known| known.changed);
        changed.is_some_and(|changed| now < changed + SCHEMA_LAG)
    }

    /// Changes whenever a field that was dropped is worth sending again.
    pub(crate) fn epoch(&self, resource: &Resource) -> i64 {
        self.rounds + self.of(resource).map_or(0, |known| known.generation)
    }

    fn of(&self, resource: &Resource) -> Option<&Definition> {
        self.known.get(&resource.to_string())
    }
}

/// Which of these fields the resource's stored CRD declares. None, if it has no CRD that we may read.
pub(crate) async fn declared(
    client: &Client,
    resource: &Resource,
    fields: &[FieldPath],
) -> Result<Vec<bool>, ApiError> {
    #[derive(Deserialize)]
    struct Crd<'a> {
        #[serde(borrow)]
        spec: Spec<'a>,
    }
    #[derive(Deserialize)]
    struct Spec<'a> {
        #[serde(borrow)]
        versions: Vec<Version<'a>>,
    }
    #[derive(Deserialize)]
    struct Version<'a> {
        name: &'a str,
        #[serde(borrow, default)]
        schema: BTreeMap<&'a str, &'a RawValue>,
    }
    let request = Request::get(Resource::crds().path("", &resource.to_string()));
    let reply = match client.send(&request).await {
        Err(error) if !error.is_transient() => return Ok(vec![false; fields.len()]),
        reply => reply?,
    };
    let versions = reply.json::<Crd<'_>>()?.spec.versions;
    let name = resource.api_version().rsplit('/').next();
    let version = versions.iter().find(|version| Some(version.name) == name);
    let schema = version.and_then(|version| version.schema.get("openAPIV3Schema"));
    let judge = |path: &FieldPath| {
        path.first() != Some(&Some("metadata".to_owned()))
            && schema.is_some_and(|schema| declares(schema, path))
    };
    Ok(fields.iter().map(judge).collect())
}

/// The schema stays text: as a tree, a large one takes tens of megabytes.
fn declares(schema: &RawValue, path: &[Option<String>]) -> bool {
    #[derive(Default, Deserialize)]
    #[serde(default, rename_all = "camelCase")]
    struct Node<'a> {
        #[serde(borrow)]
        properties: BTreeMap<String, &'a RawValue>,
        items: Option<&'a RawValue>,
        additional_properties: Option<&'a RawValue>,
        #[serde(rename = "x-kubernetes-preserve-unknown-fields")]
        is_open: bool,
        #[serde(rename = "x-kubernetes-embedded-resource")]
        is_object: bool,
    }
    let Some((step, rest)) = path.split_first() else {
        return true;
    };
    let node: Node<'_> = serde_json::from_str(schema.get()).unwrap_or_default();
    let child = match step {
        Some(name) if node.is_object && name == "metadata" => return false,
        Some(name) => (node.properties.get(name).copied()).or(node.additional_properties),
        None => node.items,
    };
    child.map_or(node.is_open, |child| declares(child, rest))
}

/// The fields of `sent` that `stored` lacks. The server prunes in silence inside an object that has no properties.
pub(crate) fn pruned(sent: &Value, stored: &Value) -> Vec<FieldPath> {
    fn walk(sent: &Value, stored: &Value, at: &mut FieldPath, found: &mut Vec<FieldPath>) {
        match (sent, stored) {
            (Value::Object(sent), Value::Object(stored)) => {
                for (name, value) in sent.iter().filter(|(_, value)| !value.is_null()) {
                    at.push(Some(name.clone()));
                    match stored.get(name) {
                        _ if at.len() == 1 && name == "metadata" => {}
                        Some(stored) => walk(value, stored, at, found),
                        None => found.push(at.clone()),
                    }
                    at.pop();
                }
            }
            // Others' entries make it impossible to pair the rest without the schema.
            (Value::Array(sent), Value::Array(stored)) if sent.len() == stored.len() => {
                at.push(None);
                (sent.iter().zip(stored)).for_each(|(sent, stored)| walk(sent, stored, at, found));
                at.pop();
            }
            _ => {}
        }
    }
    let mut found = Vec::new();
    walk(sent, stored, &mut Vec::new(), &mut found);
    found.dedup();
    found
}

pub(crate) fn show(path: &FieldPath) -> String {
    let step = |name: &Option<String>| name.as_ref().map_or("[]".to_owned(), |n| format!(".{n}"));
    path.iter().map(step).collect()
}
