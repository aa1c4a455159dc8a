//! Fields that are set when an object is created, and never put back.

use std::{fmt, str::FromStr};

use plimsoll_manifest::{Manifest, ObjectId};
use serde_json::{Map, Value};

use crate::fieldset::is_entry;

/// A JSON pointer (RFC 6901) to a field of a manifest, such as `/spec/replicas`.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Pointer(Vec<String>);

/// Why a text is not a [`Pointer`] to a field that can be ignored.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct PointerError(String);

impl fmt::Display for PointerError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl std::error::Error for PointerError {}

impl FromStr for Pointer {
    type Err = PointerError;

    fn from_str(text: &str) -> Result<Self, PointerError> {
        let refuse = |why: &str| Err(PointerError(format!("{text:?} {why}")));
        let Some(rest) = text.strip_prefix('/') else {
            return refuse("is not a JSON pointer, such as /spec/replicas");
        };
        if (rest.split('~').skip(1)).any(|after| !after.starts_with(['0', '1'])) {
            return refuse("has a bad escape: write ~0 for \"~\", and ~1 for \"/\"");
        }
        let unescape = |name: &str| name.replace("~1", "/").replace("~0", "~");
        let names = Vec::from_iter(rest.split('/').map(unescape));
        match Vec::from_iter(names.iter().map(String::as_str)).as_slice() {
            names if names.contains(&"") => refuse("has an empty field name"),
            names if names.contains(&"*") || names.contains(&"-") => {
                refuse("must name one field: give a list entry's index in the manifest")
            }
            ["metadata", "labels", crate::LABEL] => refuse("is how the operator finds the object"),
            [
                "metadata",
                "annotations" | "finalizers" | "labels" | "ownerReferences",
                ..,
            ] => Ok(Self(names)),
            ["apiVersion" | "kind" | "metadata", ..] => refuse("identifies the object"),
            _ => Ok(Self(names)),
        }
    }
}

/// Leaves some fields of the objects of one kind to others.
#[derive(Clone, Debug, PartialEq, Eq)]
#[must_use]
pub struct IgnoreRule {
    group: String,
    kind: String,
    name: Option<String>,
    fields: Vec<Pointer>,
}

impl IgnoreRule {
    /// A rule for every object of a kind. The core group is empty.
    pub fn new(group: &str, kind: &str, fields: impl IntoIterator<Item = Pointer>) -> Self {
        Self {
            group: group.to_owned(),
            kind: kind.to_owned(),
            name: None,
            fields: fields.into_iter().collect(),
        }
    }

    /// Only for objects of this name.
    pub fn name(mut self, name: &str) -> Self {
        self.name = Some(name.to_owned());
        self
    }

    /// Whether the rule is about this object.
    pub fn matches(&self, id: &ObjectId) -> bool {
        id.is(&self.group, &self.kind) && self.name.as_ref().is_none_or(|name| name == id.name())
    }

    pub(crate) fn fields(&self) -> &[Pointer] {
        &self.fields
    }
}

#[derive(Debug)]
enum Step {
    Field(String),
    /// An index in the manifest's list, and the plain values of the entry there, which identify it in the live one.
    Entry(usize, Value),
}

/// The ignored fields of one object.
#[derive(Debug, Default)]
pub(crate) struct Ignored(Vec<Vec<Step>>);

impl Ignored {
    pub(crate) fn new(manifest: &Manifest, pointers: &[Pointer]) -> Self {
        if pointers.is_empty() {
            return Self::default();
        }
        let object = manifest.to_value();
        let resolve = |pointer: &Pointer| {
            let mut at = &object;
            let mut names = pointer.0.clone();
            if manifest.id().is("", "Secret") && names[0] == "stringData" {
                "data".clone_into(&mut names[0]);
            }
            Vec::from_iter(names.into_iter().map(|name| match (at, name.parse()) {
                (Value::Array(items), Ok(index)) => {
                    at = items.get::<usize>(index).unwrap_or(&Value::Null);
                    Step::Entry(index, identity(at))
                }
                _ => {
                    at = &at[&name];
                    Step::Field(name)
                }
            }))
        };
        Self(pointers.iter().map(resolve).collect())
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Whether a path of `managedFields` is an ignored field, or lies inside one.
    pub(crate) fn covers(&self, path: &[String]) -> bool {
        let fits = |(step, key): (&Step, &String)| match step {
            Step::Field(name) => key.strip_prefix("f:") == Some(name),
            Step::Entry(_, entry) => is_entry(entry, key),
        };
        (self.0.iter()).any(|steps| steps.len() <= path.len() && steps.iter().zip(path).all(fits))
    }

    /// Give the ignored fields of `body` their live values. Leaving them out would delete those that are ours, and
    /// cannot be done inside a list that the server treats as one value.
    pub(crate) fn keep(&self, body: &mut Value, live: &Value) {
        // From the back, so that removing an entry moves none that is yet to come.
        let mut pointers = Vec::from_iter(&self.0);
        pointers.sort_by_key(|steps| {
            std::cmp::Reverse(Vec::from_iter(steps.iter().map(|step| match step {
                Step::Field(_) => 0,
                Step::Entry(index, _) => *index,
            })))
        });
        (pointers.into_iter()).for_each(|steps| copy(steps, body, Some(live)));
    }
}

fn identity(entry: &Value) -> Value {
    let Some(fields) = entry.as_object() else {
        return entry.clone();
    };
    let plain = (fields.iter()).filter(|(_, value)| !value.is_object() && !value.is_array());
    Value::Object(plain.map(|(k, v)| (k.clone(), v.clone())).collect())
}

fn copy(steps: &[Step], body: &mut Value, live: Option<&Value>) {
    match (steps, body) {
        ([Step::Field(name), rest @ ..], Value::Object(fields)) => {
            match (live.and_then(|live| live.get(name)), rest) {
                (Some(value), []) => drop(fields.insert(name.clone(), value.clone())),
                (None, []) => drop(fields.remove(name)),
                (live, _) if fields.contains_key(name) => copy(rest, &mut fields[name], live),
                (live, _) => {
                    let mut parent = Value::Object(Map::new());
                    copy(rest, &mut parent, live);
                    if parent.as_object().is_some_and(|made| !made.is_empty()) {
                        fields.insert(name.clone(), parent);
                    }
                }
            }
        }
        ([Step::Entry(index, entry), rest @ ..], Value::Array(items)) if *index < items.len() => {
            let live = live.and_then(Value::as_array);
            let is_own_name = matches!(rest, [Step::Field(name)] if name == "name");
            let found = live.and_then(|live| match entry.get("name") {
                Some(name) if !is_own_name => live.iter().find(|e| e.get("name") == Some(name)),
                _ => live.get(*index),
            });
            match (found, rest) {
                (Some(value), []) => items[*index] = value.clone(),
                (None, []) => drop(items.remove(*index)),
                (Some(_), _) => copy(rest, &mut items[*index], found),
                // The entry is being created.
                (None, _) => {}
            }
        }
        _ => {}
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_pointer_names_one_field_that_does_not_identify_the_object() {
        let escaped: Pointer = "/metadata/annotations/a~1b~01".parse().unwrap();
        assert_eq!(escaped.0, ["metadata", "annotations", "a/b~1"]);
        for (text, cause) in [
            ("", "not a JSON pointer"),
            ("spec.replicas", "not a JSON pointer"),
            ("/", "empty field name"),
            ("/spec/a~", "bad escape"),
            ("/spec/ports/*/port", "one field"),
            ("/metadata", "identifies"),
            ("/metadata/name", "identifies"),
            (
                "/metadata/labels/plimsoll.dev~1operator",
                "finds the object",
            ),
        ] {
            let error = text.parse::<Pointer>().unwrap_err().to_string();
            assert!(error.contains(cause), "{error}");
        }
    }
}
