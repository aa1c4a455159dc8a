//! Sets of fields, as `managedFields` writes them.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::Value;

/// Keys are `f:name`, `k:{"key":…}` or `v:value`. A node is itself a member if it is empty or has the key `.`.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct FieldSet(BTreeMap<String, FieldSet>);

pub(crate) type Path = Vec<String>;

/// The path of a field that is reached through maps alone.
pub(crate) fn field_path(names: &[&str]) -> Path {
    names.iter().map(|name| format!("f:{name}")).collect()
}

/// Whether `key`, a `k:` or `v:`, names this entry of a list. A part that the entry lacks is one that the server
/// defaults.
pub(crate) fn is_entry(entry: &Value, key: &str) -> bool {
    let Some((tag, wanted)) = key.split_once(':') else {
        return false;
    };
    match (tag, wanted.parse()) {
        ("k", Ok(Value::Object(parts))) => parts.iter().all(|(name, part)| match entry.get(name) {
            Some(found) => found == part,
            None => *part == "TCP" || *part == "",
        }),
        ("v", Ok::<Value, _>(wanted)) => *entry == wanted,
        _ => false,
    }
}

impl FieldSet {
    pub(crate) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub(crate) fn add(&mut self, other: &Self) {
        other.members().iter().for_each(|path| self.insert(path));
    }

    /// Whether any of them was a member.
    pub(crate) fn remove(&mut self, paths: &[Path]) -> bool {
        let (gone, mut members) = (Self::from_iter(paths), self.members());
        let before = members.len();
        members.retain(|path| !gone.contains(path));
        *self = members.iter().collect();
        members.len() < before
    }

    /// The keys just below `path`.
    pub(crate) fn keys(&self, path: &[String]) -> impl Iterator<Item = &String> {
        self.node(path).into_iter().flat_map(|node| node.0.keys())
    }

    pub(crate) fn members(&self) -> Vec<Path> {
        let mut members = Vec::new();
        self.collect(&mut Vec::new(), &mut members);
        members
    }

    fn collect(&self, at: &mut Path, members: &mut Vec<Path>) {
        if !at.is_empty() && self.is_member() {
            members.push(at.clone());
        }
        for (key, child) in self.0.iter().filter(|(key, _)| *key != ".") {
            at.push(key.clone());
            child.collect(at, members);
            at.pop();
        }
    }

    fn is_member(&self) -> bool {
        self.0.is_empty() || self.0.contains_key(".")
    }

    fn node(&self, path: &[String]) -> Option<&Self> {
        path.iter().try_fold(self, |node, key| node.0.get(key))
    }

    pub(crate) fn contains(&self, path: &[String]) -> bool {
        self.node(path).is_some_and(Self::is_member)
    }

    /// Whether `path`, or anything inside it, is a member.
    pub(crate) fn touches(&self, path: &[String]) -> bool {
        self.node(path).is_some()
    }

    pub(crate) fn insert(&mut self, path: &[String]) {
        let Some((key, rest)) = path.split_first() else {
            return;
        };
        let was_leaf = self.0.get(key).is_some_and(|child| child.0.is_empty());
        let child = self.0.entry(key.clone()).or_default();
        if if rest.is_empty() {
            !child.0.is_empty()
        } else {
            was_leaf
        } {
            child.0.insert(".".to_owned(), Self::default());
        }
        child.insert(rest);
    }
}

impl<'a> FromIterator<&'a Path> for FieldSet {
    fn from_iter<I: IntoIterator<Item = &'a Path>>(paths: I) -> Self {
        let mut set = Self::default();
        paths.into_iter().for_each(|path| set.insert(path));
        set
    }
}

/// Remove the field at `path` from an object, as the server does when its last owner drops it.
pub(crate) fn remove_field(value: &mut Value, path: &[String]) {
    let Some(((tag, name), rest)) = path
        .split_first()
        .and_then(|(key, rest)| Some((key.split_once(':')?, rest)))
    else {
        return;
    };
    match (tag, value) {
        ("f", Value::Object(fields)) if rest.is_empty() => drop(fields.remove(name)),
        ("f", Value::Object(fields)) => fields
            .get_mut(name)
            .into_iter()
            .for_each(|child| remove_field(child, rest)),
        (_, Value::Array(items)) => match items.iter().position(|item| is_entry(item, &path[0])) {
            Some(index) if rest.is_empty() => drop(items.remove(index)),
            Some(index) => remove_field(&mut items[index], rest),
            None => {}
        },
        _ => {}
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn members_make_the_same_set_in_any_order() {
        let set =
            json!({"f:a": {".": {}, "k:{\"n\":1}": {".": {}, "f:n": {}}}, "f:b": {"f:c": {}}});
        let set: FieldSet = serde_json::from_value(set).unwrap();
        let members = set.members();
        assert_eq!(members.len(), 4);
        assert_eq!(members.iter().collect::<FieldSet>(), set);
        assert_eq!(members.iter().rev().collect::<FieldSet>(), set);
    }
}
