//! Removing from an object what server-side apply rejects and an update would ignore.

use plimsoll_runtime::{ApiError, ErrorKind};
use serde_json::Value;

use crate::schema::FieldPath;

const UNKNOWN: &str = ": field not declared in schema";

/// Whether the server could not bring the object into the version of some entry of its `managedFields`.
pub(crate) fn is_about_versions(error: &ApiError) -> bool {
    let signs = [
        "failed to convert",
        "failed to prune",
        "request to convert",
        "conversion webhook",
        UNKNOWN,
    ];
    error.kind() == ErrorKind::Internal && signs.iter().any(|sign| error.message().contains(sign))
}

/// The fields of `object` that `message` calls unknown.
pub(crate) fn unknown_fields(object: &mut Value, message: &str) -> Vec<FieldPath> {
    let mut locate = |line: String| {
        let mut trail = Vec::new();
        follow(object, line.strip_suffix(UNKNOWN)?, &mut trail)?;
        Some(trail)
    };
    error_lines(message).filter_map(&mut locate).collect()
}

/// Each line, from the path that it is about.
fn error_lines(message: &str) -> impl Iterator<Item = String> {
    message.lines().map(|line| {
        line.split_once("): .")
            .map_or(line.trim().to_owned(), |(_, rest)| format!(".{rest}"))
    })
}

/// Drop nulls that a CRD does not allow, as the server does for any write but an apply.
pub(crate) fn drop_refused_nulls(object: &mut Value, error: &ApiError) -> bool {
    let mut changed = false;
    for cause in error
        .causes()
        .iter()
        .filter(|cause| cause.message.contains("null"))
    {
        let path = format!(".{}", cause.field);
        changed |=
            find(object, &path).is_some_and(|value| value.is_null()) && remove(object, &path);
    }
    changed
}

/// Drop the unknown fields and repeated entries that `message` names, and say which.
pub(crate) fn drop_surplus(object: &mut Value, message: &str) -> Vec<String> {
    let mut dropped = Vec::new();
    for line in error_lines(message) {
        if let Some(path) = line.strip_suffix(UNKNOWN) {
            if remove(object, path) {
                dropped.push(format!("the unknown field {path}"));
            }
        } else if let Some((path, key)) = line.split_once(": duplicate entries for key [")
            && let Some(Value::Array(items)) = find(object, path)
        {
            let key = key.trim_end_matches(']');
            let (before, mut left) = (
                items.len(),
                items.iter().filter(|item| has_key(item, key)).count(),
            );
            // The last entry wins, as it does in a container's environment.
            items.retain(|item| {
                let repeated = has_key(item, key) && left > 1;
                left -= usize::from(repeated);
                !repeated
            });
            if items.len() < before {
                dropped.push(format!("the repeated entry {path}[{key}]"));
            }
        }
    }
    dropped
}

fn remove(object: &mut Value, path: &str) -> bool {
    // A field's name may hold dots, so each dot may be the last separator.
    path.rmatch_indices('.').any(|(at, _)| {
        find(object, &path[..at])
            .and_then(Value::as_object_mut)
            .is_some_and(|parent| parent.remove(&path[at + 1..]).is_some())
    })
}

fn find<'v>(value: &'v mut Value, path: &str) -> Option<&'v mut Value> {
    follow(value, path, &mut Vec::new())
}

/// Follow a path such as `.spec.containers[name="web"].ports[0]`, and note its steps in `trail`.
fn follow<'v>(value: &'v mut Value, path: &str, trail: &mut FieldPath) -> Option<&'v mut Value> {
    if let Some(rest) = path.strip_prefix('.') {
        let fits = |key: &str| {
            rest.strip_prefix(key)
                .is_some_and(|after| after.is_empty() || after.starts_with(['.', '[']))
        };
        let fields = value
            .as_object_mut()?
            .iter_mut()
            .filter(|(key, _)| fits(key));
        let (key, child) = fields.max_by_key(|(key, _)| key.len())?;
        trail.push(Some(key.clone()));
        follow(child, &rest[key.len()..], trail)
    } else if let Some(rest) = path.strip_prefix('[') {
        let (key, rest) = rest.split_once(']')?;
        let items = value.as_array_mut()?;
        let index = key
            .parse()
            .ok()
            .or_else(|| items.iter().position(|item| has_key(item, key)))?;
        trail.push(None);
        follow(items.get_mut(index)?, rest, trail)
    } else {
        path.is_empty().then_some(value)
    }
}

/// A part of the key that the item lacks is one that the server defaulted.
fn has_key(item: &Value, key: &str) -> bool {
    key.split(',').all(|part| {
        part.split_once('=').is_some_and(|(field, wanted)| {
            item.get(field)
                .is_none_or(|found| wanted.parse::<Value>().is_ok_and(|wanted| wanted == *found))
        })
    })
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn surplus_is_dropped_where_the_server_points() {
        let mut object = json!({"a.b/c": 1, "spec": {"pods": [
            {"name": "x", "typo": 1},
            {"name": "y", "typo": 2, "env": [{"name": "A", "value": "1"}, {"name": "B"}, {"name": "A", "value": "2"}]},
        ]}});
        let message = "failed to create typed patch object (n/d; apps/v1, Kind=Deployment): errors:
  .a.b/c: field not declared in schema
  .spec.pods[name=\"y\"].typo: field not declared in schema
  .spec.pods[1].env: duplicate entries for key [name=\"A\"]
  .spec.absent[: field not declared in schema";
        assert_eq!(drop_surplus(&mut object, message).len(), 3);
        let pods = json!([{"name": "x", "typo": 1}, {"name": "y", "env": [{"name": "B"}, {"name": "A", "value": "2"}]}]);
        assert_eq!(object, json!({"spec": {"pods": pods}}));
    }
}
