//! The fields in which two objects differ. A Secret's values are hidden here, before any output.

use std::collections::{BTreeSet, HashMap};

use base64::{Engine, prelude::BASE64_STANDARD};
use plimsoll_manifest::ObjectId;
use serde::Serialize;
use serde_json::Value;

/// One field that would change.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct FieldChange {
    /// Such as `spec.template.spec.containers[name=web].image`.
    pub path: String,
    /// The value now; none if the field is added.
    pub from: Option<Value>,
    /// The value afterwards; none if the field is removed.
    pub to: Option<Value>,
    /// Whether the values are a Secret's, so that `(hidden)` stands for each.
    pub hidden: bool,
}

/// What the second object of a comparison is.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum After {
    /// An object in the same form as the first, so a field that it lacks is removed.
    Whole,
    /// A manifest, compared with a stored object. It lacks the server's defaults and other writers'
    /// fields, and its values are as a person wrote them.
    Manifest,
}

/// Fields that the server or the operator maintains.
const BOOKKEEPING: [(&str, &[&str]); 4] = [
    ("", &["status"]),
    (
        "/metadata",
        &[
            "creationTimestamp",
            "generation",
            "managedFields",
            "namespace",
            "resourceVersion",
            "selfLink",
            "uid",
        ],
    ),
    ("/metadata/labels", &[plimsoll_apply::LABEL]),
    (
        "/metadata/annotations",
        &["deprecated.daemonset.template.generation"],
    ),
];

/// The lists from which the operator removes what a manifest does not name.
const ENFORCED: [&str; 4] = [".containers", ".initContainers", ".env", ".volumes"];

pub(crate) fn between(
    id: &ObjectId,
    mut from: Value,
    mut to: Value,
    after: After,
) -> Vec<FieldChange> {
    let is_secret = id.is("", "Secret");
    for object in [&mut from, &mut to] {
        for (pointer, keys) in BOOKKEEPING {
            if let Some(Value::Object(fields)) = object.pointer_mut(pointer) {
                fields.retain(|key, _| !keys.contains(&key.as_str()));
            }
        }
        if is_secret {
            encode_string_data(object);
        }
    }
    let mut differ = Differ {
        after,
        changes: Vec::new(),
    };
    differ.compare("", &from, &to);
    // Annotations too: `kubectl apply` keeps a copy of the data in one.
    let is_public = |path: &str| path == "type" || path.starts_with("metadata.labels");
    for change in &mut differ.changes {
        if is_secret && !is_public(&change.path) {
            change.hidden = true;
            (change.from.iter_mut().chain(&mut change.to))
                .for_each(|value| *value = "(hidden)".into());
        }
    }
    differ.changes
}

pub(crate) fn is_in_pod_template(change: &FieldChange) -> bool {
    (change.path.strip_prefix("spec.template"))
        .is_some_and(|rest| rest.is_empty() || rest.starts_with('.'))
}

struct Differ {
    after: After,
    changes: Vec<FieldChange>,
}

impl Differ {
    fn compare(&mut self, path: &str, from: &Value, to: &Value) {
        use Value::{Array, Null, Object};
        let loose = self.after == After::Manifest;
        match (from, to) {
            _ if from == to || (loose && is_equivalent(path, from, to)) => {}
            (Object(_) | Null, Object(_) | Null) if !is_meaningful_empty(path, from, to) => {
                let keys = [from, to].into_iter().filter_map(Value::as_object);
                for key in BTreeSet::from_iter(keys.flat_map(|fields| fields.keys())) {
                    self.compare(&field(path, key), &from[key], &to[key]);
                }
            }
            (Array(items), Null) | (Null, Array(items)) if items.is_empty() => {}
            (Array(old), Array(new)) => match (names(old), names(new)) {
                (Some(old_names), Some(new_names)) => {
                    self.by_name(path, (old, old_names), (new, new_names))
                }
                _ if old.len() == new.len() && old.iter().all(Value::is_object) => {
                    for (index, (old, new)) in old.iter().zip(new).enumerate() {
                        self.compare(&format!("{path}[{index}]"), old, new);
                    }
                }
                _ => self.note(path, from, to),
            },
            _ => self.note(path, from, to),
        }
    }

    fn by_name(&mut self, path: &str, old: (&[Value], Vec<&str>), new: (&[Value], Vec<&str>)) {
        let ((old, old_names), (new, new_names)) = (old, new);
        let before: HashMap<_, _> = old_names.iter().copied().zip(old).collect();
        let after: HashMap<_, _> = new_names.iter().copied().zip(new).collect();
        let item = |name: &str| format!("{path}[name={name}]");
        for (name, value) in new_names.iter().zip(new) {
            match before.get(name) {
                Some(old) => self.compare(&item(name), old, value),
                None => self.note(&item(name), &Value::Null, value),
            }
        }
        if self.after == After::Whole || ENFORCED.iter().any(|list| path.ends_with(list)) {
            for (name, value) in old_names.iter().zip(old) {
                if !after.contains_key(name) {
                    self.note(&item(name), value, &Value::Null);
                }
            }
        }
        // A new order alone restarts pods.
        let [was, is] = [old_names, new_names].map(|names| {
            let stays = |name: &&str| before.contains_key(name) && after.contains_key(name);
            Value::from_iter(names.into_iter().filter(stays))
        });
        if was != is {
            self.note(&format!("{path}[*].name"), &was, &is);
        }
    }

    fn note(&mut self, path: &str, from: &Value, to: &Value) {
        let present = |value: &Value| (!value.is_null()).then(|| value.clone());
        self.changes.push(FieldChange {
            path: path.into(),
            from: present(from),
            to: present(to),
            hidden: false,
        });
    }
}

/// `emptyDir: {}` or `podSelector: {}` differs from an absent field; empty labels do not.
fn is_meaningful_empty(path: &str, from: &Value, to: &Value) -> bool {
    let is_empty = |value: &Value| value.as_object().is_some_and(|fields| fields.is_empty());
    let one_is_absent = from.is_null() || to.is_null();
    let plain_containers = [".labels", ".annotations", ".resources", "data"];
    one_is_absent
        && (is_empty(from) || is_empty(to))
        && !plain_containers.iter().any(|name| path.ends_with(name))
}

/// Whether a manifest's value would leave the stored one as it is, though they are not equal.
fn is_equivalent(path: &str, stored: &Value, wanted: &Value) -> bool {
    match wanted {
        Value::Null => true,
        // The server stores no empty value, and controllers fill empty rules and bundles.
        Value::Array(items) => items.is_empty(),
        Value::Object(fields) => fields.is_empty(),
        _ if wanted == "" && path.ends_with(".caBundle") => true,
        _ if stored.is_null() => wanted == "" || wanted == false || wanted == 0,
        _ => {
            let is_quantity = path.contains(".resources.") || path.starts_with("spec.hard");
            let same = |(a, b): (f64, f64)| (a - b).abs() <= a.abs() * 1e-12;
            is_quantity && quantity(stored).zip(quantity(wanted)).is_some_and(same)
        }
    }
}

fn quantity(value: &Value) -> Option<f64> {
    let Some(text) = value.as_str() else {
        return value.as_f64();
    };
    let (number, unit) = text.split_at(text.trim_end_matches(char::is_alphabetic).len());
    let (prefix, base) =
        (unit.strip_suffix('i')).map_or((unit, 1000f64), |prefix| (prefix, 1024.0));
    let power = match prefix {
        "m" => -1,
        "" => 0,
        "k" | "K" => 1,
        "M" => 2,
        "G" => 3,
        "T" => 4,
        "P" => 5,
        _ => return None,
    };
    Some(number.parse::<f64>().ok()? * base.powi(power))
}

/// The name of each item, if each has one of its own.
fn names(items: &[Value]) -> Option<Vec<&str>> {
    let names: Vec<_> = (items.iter().map(|item| item["name"].as_str())).collect::<Option<_>>()?;
    (BTreeSet::from_iter(&names).len() == names.len()).then_some(names)
}

fn field(path: &str, key: &str) -> String {
    let is_plain = |c: char| c.is_ascii_alphanumeric() || c == '_' || c == '-';
    match path {
        _ if key.is_empty() || !key.chars().all(is_plain) => format!("{path}[{key:?}]"),
        "" => key.into(),
        _ => format!("{path}.{key}"),
    }
}

/// The server stores `stringData` under `data`.
fn encode_string_data(secret: &mut Value) {
    let Some(fields) = secret.as_object_mut() else {
        return;
    };
    if let Some(Value::Object(plain)) = fields.remove("stringData") {
        let mut data = fields
            .get("data")
            .and_then(Value::as_object)
            .cloned()
            .unwrap_or_default();
        data.extend(plain.into_iter().map(|(key, value)| {
            let encoded = value
                .as_str()
                .map(|text| BASE64_STANDARD.encode(text).into());
            (key, encoded.unwrap_or(value))
        }));
        fields.insert("data".into(), data.into());
    }
}

/// A must-gather holds only the length of each value of a Secret.
pub(crate) fn is_redacted(id: &ObjectId, stored: &Value) -> bool {
    let values = stored["data"]
        .as_object()
        .into_iter()
        .flat_map(|data| data.values());
    id.is("", "Secret")
        && (values.filter_map(|value| BASE64_STANDARD.decode(value.as_str()?).ok()))
            .any(|bytes| bytes.ends_with(b" bytes long"))
}
