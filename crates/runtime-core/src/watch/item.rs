//! One object as the server sent it.

use std::borrow::Cow;

use serde::Deserialize;
use serde_json::value::RawValue;

use crate::{ApiError, ErrorKind, Key};

/// A `resourceVersion` as a number, which orders the changes to one resource; 0 if it is none.
pub fn revision(resource_version: &str) -> u64 {
    resource_version.parse().unwrap_or_default()
}

/// An object that has not been decoded, so that one bad object does not affect the others.
pub struct Item {
    key: Key,
    pub(crate) resource_version: String,
    json: Box<RawValue>,
}

#[derive(Default, Deserialize)]
struct Head<'a> {
    #[serde(borrow, default)]
    metadata: Meta<'a>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Meta<'a> {
    #[serde(borrow)]
    namespace: Cow<'a, str>,
    #[serde(borrow)]
    name: Cow<'a, str>,
    resource_version: String,
}

impl Item {
    pub(crate) fn new(json: Box<RawValue>) -> Self {
        let meta = serde_json::from_str::<Head<'_>>(json.get())
            .unwrap_or_default()
            .metadata;
        let (key, resource_version) =
            (Key::new(&meta.namespace, &meta.name), meta.resource_version);
        Self {
            key,
            resource_version,
            json,
        }
    }

    /// Its namespace and name.
    pub fn key(&self) -> &Key {
        &self.key
    }

    /// Its [`revision`].
    pub fn revision(&self) -> u64 {
        revision(&self.resource_version)
    }

    /// Its JSON. An item of a list may lack `apiVersion` and `kind`.
    pub fn json(&self) -> &str {
        self.json.get()
    }

    /// Decode it, or a projection of it.
    pub fn decode<'a, T: Deserialize<'a>>(&'a self) -> Result<T, ApiError> {
        serde_json::from_str(self.json()).map_err(|error| {
            ApiError::new(
                ErrorKind::Decode,
                format!("cannot decode {}: {error}", self.key),
            )
        })
    }
}

impl std::fmt::Debug for Item {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{}@{}", self.key, self.resource_version)
    }
}
