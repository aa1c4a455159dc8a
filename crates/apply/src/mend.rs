//! Changing an object where the server's refusal points, so that it reads as it would to an update.

use plimsoll_runtime::ApiError;
use serde_json::Value;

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
    for line in message.lines() {
        let line = line
            .split_once("): .")
            .map_or(line.trim().to_owned(), |(_, rest)| format!(".{rest}"));
        if let Some(path) = line.strip_suffix(": field not declared in schema") {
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

/// Follow a path such as `.spec.containers[name="web"].ports[0]`.
fn find<'v>(value: &'v mut Value, path: &str) -> Option<&'v mut Value> {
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
        find(child, &rest[key.len()..])
    } else if let Some(rest) = path.strip_prefix('[') {
        let (key, rest) = rest.split_once(']')?;
        let items = value.as_array_mut()?;
        let index = key
            .parse()
            .ok()
            .or_else(|| items.iter().position(|item| has_key(item, key)))?;
        find(items.get_mut(index)?, rest)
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
