//! A hash of JSON that ignores the order of keys, and builds no tree.

use std::{
    fmt,
    hash::{DefaultHasher, Hash, Hasher},
};

use serde::{
    Deserialize, Deserializer,
    de::{MapAccess, SeqAccess, Visitor},
};

/// Equal for equal JSON, in every process of one program. Another compiler may hash otherwise.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) struct JsonHash(pub(crate) u64);

impl JsonHash {
    pub(crate) fn of(value: impl Hash) -> Self {
        let mut hasher = DefaultHasher::new();
        value.hash(&mut hasher);
        Self(hasher.finish())
    }
}

impl<'de> Deserialize<'de> for JsonHash {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(Self::default())
    }
}

impl<'de> Visitor<'de> for JsonHash {
    type Value = Self;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("JSON")
    }

    fn visit_unit<E>(self) -> Result<Self, E> {
        Ok(self)
    }

    fn visit_bool<E>(self, value: bool) -> Result<Self, E> {
        Ok(Self::of(value))
    }

    fn visit_i64<E>(self, value: i64) -> Result<Self, E> {
        Ok(Self::of(value))
    }

    fn visit_u64<E>(self, value: u64) -> Result<Self, E> {
        Ok(Self::of(value))
    }

    fn visit_f64<E>(self, value: f64) -> Result<Self, E> {
        Ok(Self::of(value.to_bits()))
    }

    fn visit_str<E>(self, value: &str) -> Result<Self, E> {
        Ok(Self::of(value))
    }

    fn visit_seq<A: SeqAccess<'de>>(mut self, mut items: A) -> Result<Self, A::Error> {
        while let Some(item) = items.next_element::<Self>()? {
            self = Self::of((self, item));
        }
        Ok(self)
    }

    fn visit_map<A: MapAccess<'de>>(mut self, mut entries: A) -> Result<Self, A::Error> {
        while let Some(entry) = entries.next_entry::<Self, Self>()? {
            self.0 = self.0.wrapping_add(Self::of(entry).0);
        }
        Ok(self)
    }
}
