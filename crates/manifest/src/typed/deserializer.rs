//! A serde deserializer that records a problem and continues, so that one run reports them all.
//! serde-saphyr stops at the first.

use std::cell::RefCell;
use std::fmt;

use serde::de::value::{MapAccessDeserializer, StrDeserializer};
use serde::de::{self, DeserializeOwned, DeserializeSeed, Visitor};

use super::spelling::closest;
use crate::error::{Position, excerpt};
use crate::node::{Data, Entry, Node};
use crate::{Error, Errors};

/// Whether unknown and repeated keys are errors.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Strictness {
    Strict,
    Lenient,
}

/// Adds every problem to `errors`. It may return a value even if there are problems.
pub(super) fn deserialize<T: DeserializeOwned>(
    file: &str,
    node: &Node<'_>,
    strictness: Strictness,
    errors: &mut Errors,
) -> Option<T> {
    let context = Context {
        file,
        strictness,
        errors: RefCell::new(Errors::new()),
    };
    let reader = Reader {
        context: &context,
        node,
        path: String::new(),
    };
    let value = reader.read(std::marker::PhantomData::<T>);
    let value = value
        .map_err(|failure| context.note(failure.at.unwrap_or(node.at), failure.cause))
        .ok();
    errors.append(context.errors.into_inner());
    value
}

struct Context<'a> {
    file: &'a str,
    strictness: Strictness,
    errors: RefCell<Errors>,
}

impl Context<'_> {
    fn note(&self, at: Position, cause: String) {
        self.errors
            .borrow_mut()
            .push(Error::located(self.file, at, cause));
    }
}

/// A problem that stops deserialization. The innermost reader adds its position.
#[derive(Debug)]
struct Failure {
    at: Option<Position>,
    cause: String,
}

impl de::Error for Failure {
    fn custom<T: fmt::Display>(cause: T) -> Self {
        Self {
            at: None,
            cause: cause.to_string(),
        }
    }

    fn missing_field(field: &'static str) -> Self {
        Self::custom(format_args!("the key {field:?} is missing"))
    }
}

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.cause)
    }
}

impl std::error::Error for Failure {}

#[derive(Clone)]
struct Reader<'a> {
    context: &'a Context<'a>,
    node: &'a Node<'a>,
    /// Such as `tasks[1].name`; empty at the top.
    path: String,
}

impl<'a> Reader<'a> {
    fn read<'de, S: DeserializeSeed<'de>>(self, seed: S) -> Result<S::Value, Failure> {
        seed.deserialize(&self).map_err(|failure| match failure.at {
            Some(_) => failure,
            None if self.path.is_empty() => Failure {
                at: Some(self.node.at),
                ..failure
            },
            None => Failure {
                at: Some(self.node.at),
                cause: format!("{}: {}", self.path, failure.cause),
            },
        })
    }

    fn name(&self) -> &str {
        if self.path.is_empty() {
            "the file"
        } else {
            &self.path
        }
    }

    fn mismatch(&self, wanted: &str) -> String {
        format!(
            "{} must be {wanted}, not {}",
            self.name(),
            self.node.describe()
        )
    }

    /// An empty value stands for an empty map, as it does in Kubernetes.
    fn entries(&self, known: Option<&'static [&'static str]>) -> Result<Entries<'a>, Failure> {
        if !matches!(self.node.data, Data::Map(_) | Data::Null) {
            return Err(Failure {
                at: Some(self.node.at),
                cause: self.mismatch("a map"),
            });
        }
        let mut entries: Vec<_> = self.node.entries().iter().collect();
        if let Some(known) = known.filter(|_| self.context.strictness == Strictness::Strict) {
            entries.retain(|entry| {
                let is_known = known.contains(&&*entry.key);
                if !is_known {
                    self.context
                        .note(entry.at, self.unknown_key(&entry.key, known));
                }
                is_known
            });
        }
        Ok(Entries {
            parent: self.clone(),
            rest: entries.into_iter(),
            current: None,
        })
    }

    fn unknown_key(&self, key: &str, known: &[&str]) -> String {
        let within = if self.path.is_empty() {
            String::new()
        } else {
            format!(" in {}", self.path)
        };
        let advice = match closest(key, known.iter().copied()) {
            Some(near) => format!("did you mean {near:?}?"),
            None => format!("the keys are {}", known.join(", ")),
        };
        format!("unknown key {:?}{within}; {advice}", excerpt(key))
    }
}

impl<'de> de::Deserializer<'de> for &Reader<'_> {
    type Error = Failure;

    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Failure> {
        match &self.node.data {
            Data::Null => visitor.visit_unit(),
            Data::Bool(value, _) => visitor.visit_bool(*value),
            Data::Number(number) => {
                de::Deserializer::deserialize_any(&number.0, visitor).map_err(de::Error::custom)
            }
            Data::Text(text) => visitor.visit_str(text),
            Data::List(_) => self.deserialize_seq(visitor),
            Data::Map(_) => self.deserialize_map(visitor),
        }
    }

    fn deserialize_str<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Failure> {
        if let Some(text) = self.node.text() {
            return visitor.visit_str(text);
        }
        self.context
            .note(self.node.at, self.node.not_text(self.name()));
        visitor.visit_str(self.node.spelling().unwrap_or_default())
    }

    fn deserialize_string<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Failure> {
        self.deserialize_str(visitor)
    }

    fn deserialize_option<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Failure> {
        if self.node.is_null() {
            visitor.visit_none()
        } else {
            visitor.visit_some(self)
        }
    }

    fn deserialize_newtype_struct<V: Visitor<'de>>(
        self,
        _: &'static str,
        visitor: V,
    ) -> Result<V::Value, Failure> {
        visitor.visit_newtype_struct(self)
    }

    fn deserialize_seq<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Failure> {
        let items: &[Node<'_>] = match &self.node.data {
            Data::List(items) => items,
            Data::Null => &[],
            _ => {
                self.context.note(self.node.at, self.mismatch("a list"));
                &[]
            }
        };
        visitor.visit_seq(Items {
            parent: self.clone(),
            rest: items.iter().enumerate(),
        })
    }

    fn deserialize_map<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Failure> {
        visitor.visit_map(self.entries(None)?)
    }

    fn deserialize_struct<V: Visitor<'de>>(
        self,
        _: &'static str,
        fields: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, Failure> {
        visitor.visit_map(self.entries(Some(fields))?)
    }

    fn deserialize_enum<V: Visitor<'de>>(
        self,
        _: &'static str,
        _: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, Failure> {
        match &self.node.data {
            Data::Text(text) => visitor.visit_enum(StrDeserializer::new(text)),
            Data::Map(entries) if entries.len() == 1 => {
                visitor.visit_enum(MapAccessDeserializer::new(self.entries(None)?))
            }
            _ => Err(Failure {
                at: Some(self.node.at),
                cause: self.node.not_text(self.name()),
            }),
        }
    }

    fn deserialize_ignored_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Failure> {
        visitor.visit_unit()
    }

    serde::forward_to_deserialize_any! {
        bool i8 i16 i32 i64 i128 u8 u16 u32 u64 u128 f32 f64 char bytes byte_buf unit unit_struct
        tuple tuple_struct identifier
    }
}

struct Items<'a> {
    parent: Reader<'a>,
    rest: std::iter::Enumerate<std::slice::Iter<'a, Node<'a>>>,
}

impl<'de> de::SeqAccess<'de> for Items<'_> {
    type Error = Failure;

    fn next_element_seed<S: DeserializeSeed<'de>>(
        &mut self,
        seed: S,
    ) -> Result<Option<S::Value>, Failure> {
        let Reader { context, path, .. } = &self.parent;
        let item = self.rest.next();
        item.map(|(index, node)| {
            Reader {
                context,
                node,
                path: format!("{path}[{index}]"),
            }
            .read(seed)
        })
        .transpose()
    }
}

struct Entries<'a> {
    parent: Reader<'a>,
    rest: std::vec::IntoIter<&'a Entry<'a>>,
    current: Option<&'a Entry<'a>>,
}

impl<'de> de::MapAccess<'de> for Entries<'_> {
    type Error = Failure;

    fn next_key_seed<S: DeserializeSeed<'de>>(
        &mut self,
        seed: S,
    ) -> Result<Option<S::Value>, Failure> {
        self.current = self.rest.next();
        let key = self.current.map(|entry| {
            seed.deserialize(StrDeserializer::new(&entry.key))
                .map_err(|failure: Failure| Failure {
                    at: Some(entry.at),
                    ..failure
                })
        });
        key.transpose()
    }

    fn next_value_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<S::Value, Failure> {
        let entry = self
            .current
            .take()
            .ok_or_else(|| de::Error::custom("a value was read before its key"))?;
        let Reader { context, path, .. } = &self.parent;
        let dot = if path.is_empty() { "" } else { "." };
        Reader {
            context,
            node: &entry.value,
            path: format!("{path}{dot}{}", excerpt(&entry.key)),
        }
        .read(seed)
    }
}
