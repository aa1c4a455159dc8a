//! A parsed document: JSON's data model, with the position of every key and value.

use std::borrow::Cow;
use std::rc::Rc;

use serde_json::{Number, Value};

use crate::error::{Position, excerpt};

#[derive(Clone, Debug)]
pub(crate) struct Node<'a> {
    pub(crate) at: Position,
    pub(crate) data: Data<'a>,
}

/// Booleans and numbers keep their spelling, so that a message can show `4.10` and not `4.1`.
/// Collections are shared, so that an alias costs nothing until it is written out.
#[derive(Clone, Debug)]
pub(crate) enum Data<'a> {
    Null,
    Bool(bool, Box<str>),
    Number(Box<(Number, Cow<'a, str>)>),
    Text(Cow<'a, str>),
    List(Rc<[Node<'a>]>),
    /// Sorted by key, with no key twice.
    Map(Rc<[Entry<'a>]>),
}

#[derive(Clone, Debug)]
pub(crate) struct Entry<'a> {
    pub(crate) key: Cow<'a, str>,
    pub(crate) at: Position,
    pub(crate) value: Node<'a>,
}

impl<'a> Node<'a> {
    pub(crate) fn entries(&self) -> &[Entry<'a>] {
        match &self.data {
            Data::Map(entries) => entries,
            _ => &[],
        }
    }

    pub(crate) fn get(&self, key: &str) -> Option<&Node<'a>> {
        self.entries()
            .iter()
            .find(|entry| entry.key == key)
            .map(|entry| &entry.value)
    }

    pub(crate) fn text(&self) -> Option<&str> {
        match &self.data {
            Data::Text(text) => Some(text),
            _ => None,
        }
    }

    pub(crate) fn is_null(&self) -> bool {
        matches!(self.data, Data::Null)
    }

    /// How a boolean or a number was written.
    pub(crate) fn spelling(&self) -> Option<&str> {
        match &self.data {
            Data::Bool(_, spelling) => Some(spelling),
            Data::Number(number) => Some(&number.1),
            _ => None,
        }
    }

    /// What this is, to follow "not" in a message. Text is left out, since it may be a secret.
    pub(crate) fn describe(&self) -> String {
        match &self.data {
            Data::Null => "empty".into(),
            Data::Bool(_, spelling) => format!("the boolean {spelling}"),
            Data::Number(number) => format!("the number {}", excerpt(&number.1)),
            Data::Text(_) => "text".into(),
            Data::List(_) => "a list".into(),
            Data::Map(_) => "a map".into(),
        }
    }

    /// The message for finding this where `what` should be text.
    pub(crate) fn not_text(&self, what: &str) -> String {
        let message = format!("{what} must be text, not {}", self.describe());
        match self.spelling() {
            Some(spelling) => format!("{message}; write \"{}\" in quotes", excerpt(spelling)),
            None => message,
        }
    }

    pub(crate) fn to_value(&self) -> Value {
        match &self.data {
            Data::Null => Value::Null,
            Data::Bool(value, _) => Value::Bool(*value),
            Data::Number(number) => Value::Number(number.0.clone()),
            Data::Text(text) => Value::String(text.as_ref().to_owned()),
            Data::List(items) => items.iter().map(Node::to_value).collect(),
            Data::Map(entries) => entries
                .iter()
                .map(|entry| (entry.key.as_ref(), entry.value.to_value()))
                .collect(),
        }
    }

    /// `None` if `value` nests more than `depth` levels.
    pub(crate) fn from_value(value: &'a Value, at: Position, depth: usize) -> Option<Self> {
        let child = |value| Node::from_value(value, at, depth.checked_sub(1)?);
        let data = match value {
            Value::Null => Data::Null,
            Value::Bool(value) => Data::Bool(*value, value.to_string().into()),
            Value::Number(number) => {
                Data::Number(Box::new((number.clone(), number.to_string().into())))
            }
            Value::String(text) => Data::Text(text.into()),
            Value::Array(items) => Data::List(items.iter().map(child).collect::<Option<_>>()?),
            Value::Object(map) => {
                let entry = |(key, value): (&'a String, _)| {
                    Some(Entry {
                        key: key.into(),
                        at,
                        value: child(value)?,
                    })
                };
                let mut entries = map.iter().map(entry).collect::<Option<Vec<_>>>()?;
                // Another crate in the build may have asked serde_json to keep insertion order.
                entries.sort_by(|a, b| a.key.cmp(&b.key));
                Data::Map(entries.into())
            }
        };
        Some(Self { at, data })
    }

    /// Appends compact JSON with sorted keys.
    pub(crate) fn write_json(&self, out: &mut Vec<u8>) -> serde_json::Result<()> {
        match &self.data {
            Data::Null => out.extend_from_slice(b"null"),
            Data::Bool(value, _) => serde_json::to_writer(out, value)?,
            Data::Number(number) => serde_json::to_writer(out, &number.0)?,
            Data::Text(text) => serde_json::to_writer(out, text)?,
            Data::List(items) => {
                out.push(b'[');
                for (index, item) in items.iter().enumerate() {
                    if index > 0 {
                        out.push(b',');
                    }
                    item.write_json(out)?;
                }
                out.push(b']');
            }
            Data::Map(entries) => {
                out.push(b'{');
                for (index, entry) in entries.iter().enumerate() {
                    if index > 0 {
                        out.push(b',');
                    }
                    serde_json::to_writer(&mut *out, &entry.key)?;
                    out.push(b':');
                    entry.value.write_json(out)?;
                }
                out.push(b'}');
            }
        }
        Ok(())
    }
}
