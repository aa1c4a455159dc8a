//! Lists and maps that are one value to the server, and to which others add entries that must stay.
//!
//! We apply the manifest's entries together with theirs. An annotation then records which are the manifest's, so
//! that a later manifest can drop one.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use crate::{LABEL, fieldset::field_path, ownership::Owners, pod_spec::pod_spec_path};

/// On an object that holds others' entries: those of its manifest, by field, in JSON.
pub(crate) const OWN_ENTRIES: &str = "plimsoll.dev/own-entries";

/// What identifies each entry, by field.
type Entries = BTreeMap<String, Vec<String>>;

/// The paths of a kind's shared fields.
pub(crate) fn fields(group: &str, kind: &str) -> Vec<Vec<&'static str>> {
    match pod_spec_path(group, kind) {
        Some(pod) if kind != "Job" => ["nodeSelector", "tolerations"]
            .map(|field| [pod, &[field]].concat())
            .into(),
        None if (group, kind) == ("", "ServiceAccount") => vec![vec!["imagePullSecrets"]],
        _ => Vec::new(),
    }
}

pub(crate) fn at<'v>(object: &'v Value, path: &[&str]) -> &'v Value {
    path.iter().fold(object, |value, name| &value[name])
}

/// Each entry, after what identifies it.
fn entries(field: &Value) -> Vec<(String, &Value)> {
    let identify = |entry: &Value| {
        let text = |name| entry[name].as_str().unwrap_or_default();
        match entry["name"].as_str() {
            Some(name) => name.to_owned(),
            None => format!("{}={}:{}", text("key"), text("value"), text("effect")),
        }
    };
    match field {
        Value::Array(items) => items.iter().map(|item| (identify(item), item)).collect(),
        Value::Object(map) => map.iter().map(|(k, value)| (k.clone(), value)).collect(),
        _ => Vec::new(),
    }
}

/// The value of [`OWN_ENTRIES`] for a manifest, if it has any such entry.
pub(crate) fn own_entries(fields: &[Vec<&str>], manifest: &Value) -> Option<String> {
    let own = Entries::from_iter(fields.iter().filter_map(|path| {
        let ids = Vec::from_iter(entries(at(manifest, path)).into_iter().map(|(id, _)| id));
        (!ids.is_empty()).then_some(((*path.last()?).to_owned(), ids))
    }));
    (!own.is_empty()).then(|| json!(own).to_string())
}

/// Add to `body` the entries of `live` that no manifest put there. `remembered` is [`own_entries`] of the manifest
/// that this process applied before.
pub(crate) fn merge(
    fields: &[Vec<&str>],
    body: &mut Value,
    live: &Value,
    owners: &Owners<'_>,
    remembered: Option<&str>,
) {
    let read = |text: Option<&str>| serde_json::from_str::<Entries>(text?).ok();
    let recorded = read(live["metadata"]["annotations"][OWN_ENTRIES].as_str());
    let (own, remembered) = (own_entries(fields, body), read(remembered));
    let mut has_theirs = false;
    for path in fields {
        let Some((&name, parent)) = path.split_last() else {
            continue;
        };
        let wanted = at(body, path).clone();
        let is_ours = owners.ours().contains(&field_path(path));
        let earlier = [&recorded, &remembered].into_iter().flatten();
        let earlier = Vec::from_iter(earlier.filter_map(|record| record.get(name)).flatten());
        // Earlier releases applied an account's linked secrets with its own, and recorded nothing.
        let may_hold_links = name == "imagePullSecrets"
            && !wanted.is_null()
            && !live["metadata"]["labels"][LABEL].is_null();
        let is_all_ours = is_ours && recorded.is_none() && !may_hold_links;
        if is_all_ours || !is_ours && wanted.is_null() && earlier.is_empty() {
            continue;
        }
        let (mut missing, mut merged, mut is_mixed) = (entries(&wanted), Vec::new(), false);
        let listed = Vec::from_iter(missing.iter().map(|(id, _)| id.clone()));
        // In the live order, since another would roll the pods.
        for (id, entry) in entries(at(live, path)) {
            if let Some(index) = missing.iter().position(|(wanted, _)| *wanted == id) {
                merged.push(missing.remove(index));
            } else if !earlier.contains(&&id) && !listed.contains(&id) {
                is_mixed = true;
                merged.push((id, entry));
            }
        }
        let parent = body.pointer_mut(&parent.iter().flat_map(|n| ["/", n]).collect::<String>());
        if let Some(Value::Object(parent)) = parent.filter(|_| is_mixed) {
            let merged = merged.into_iter().chain(missing);
            let value = match at(live, path) {
                Value::Object(_) => merged.map(|(key, value)| (key, value.clone())).collect(),
                _ => merged.map(|(_, entry)| entry.clone()).collect(),
            };
            parent.insert(name.to_owned(), value);
            has_theirs = true;
        }
    }
    if has_theirs {
        record(body, own.unwrap_or_else(|| "{}".to_owned()));
    }
}

pub(crate) fn record(body: &mut Value, own: String) {
    body["metadata"]["annotations"][OWN_ENTRIES] = own.into();
}
