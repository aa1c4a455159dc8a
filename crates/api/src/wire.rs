//! How every type of this crate is read and written.

use std::collections::BTreeMap;

use jiff::Timestamp;
use k8s_openapi::{ByteString, apimachinery::pkg::apis::meta::v1::ObjectMeta};
use serde::{Deserialize, Deserializer, de::DeserializeOwned};

/// The fields of an object that its type does not name.
pub type Extra = serde_json::Map<String, serde_json::Value>;

/// A value that reads `null` as empty, the way Go does.
pub(crate) trait Field: Default + DeserializeOwned {
    fn read<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Option::deserialize(deserializer).map(Option::unwrap_or_default)
    }
}

impl Field for String {}
impl Field for bool {}
impl Field for i64 {}
impl Field for Timestamp {}
impl Field for ByteString {}
impl Field for ObjectMeta {}
impl<T: DeserializeOwned> Field for Option<T> {}

impl<T: DeserializeOwned> Field for Vec<T> {
    fn read<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let items = Option::<Vec<Option<T>>>::deserialize(deserializer)?;
        Ok(items.into_iter().flatten().flatten().collect())
    }
}

impl Field for BTreeMap<String, String> {
    fn read<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let entries = Option::<BTreeMap<String, Option<String>>>::deserialize(deserializer)?;
        let entries = entries.into_iter().flatten();
        Ok(entries.map(|(k, v)| (k, v.unwrap_or_default())).collect())
    }
}

pub(crate) fn is_empty<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

/// Declares a part of an object. `required` fields are always written, `optional` ones unless
/// they are empty.
macro_rules! record {
    (
        $(#[$meta:meta])* $name:ident
        $(required { $($(#[$required_meta:meta])* $required:ident: $required_type:ty,)* })?
        $(optional { $($(#[$optional_meta:meta])* $optional:ident: $optional_type:ty,)* })?
    ) => {
        $(#[$meta])*
        #[derive(Clone, Debug, Default, PartialEq, serde::Serialize, serde::Deserialize)]
        #[serde(default, rename_all = "camelCase")]
        #[non_exhaustive]
        pub struct $name {
            $($(
                $(#[$required_meta])*
                #[serde(deserialize_with = "crate::wire::Field::read")]
                pub $required: $required_type,
            )*)?
            $($(
                $(#[$optional_meta])*
                #[serde(deserialize_with = "crate::wire::Field::read")]
                #[serde(skip_serializing_if = "crate::wire::is_empty")]
                pub $optional: $optional_type,
            )*)?
            /// The fields that this type does not name.
            #[serde(flatten)]
            pub extra: crate::Extra,
        }

        impl crate::wire::Field for $name {}
    };
}

/// Declares a cluster-scoped object of API version `v1`.
macro_rules! object {
    (
        $(#[$meta:meta])* $name:ident($group:literal, $kind:literal, $plural:literal)
        spec: $spec:ty, status: $status:ty
    ) => {
        $(#[$meta])*
        #[derive(Clone, Debug, PartialEq, serde::Serialize, serde::Deserialize)]
        #[serde(default, rename_all = "camelCase")]
        #[non_exhaustive]
        pub struct $name {
            #[serde(deserialize_with = "crate::wire::Field::read")]
            api_version: String,
            #[serde(deserialize_with = "crate::wire::Field::read")]
            kind: String,
            /// Name, labels and the like.
            #[serde(deserialize_with = "crate::wire::Field::read")]
            pub metadata: crate::ObjectMeta,
            /// What is asked for.
            #[serde(deserialize_with = "crate::wire::Field::read")]
            pub spec: $spec,
            /// What was last reported; empty if nothing was.
            #[serde(deserialize_with = "crate::wire::Field::read")]
            #[serde(skip_serializing_if = "crate::wire::is_empty")]
            pub status: $status,
            /// The fields that this type does not name.
            #[serde(flatten)]
            pub extra: crate::Extra,
        }

        impl $name {
            /// An object that has a name and nothing else.
            pub fn new(name: impl Into<String>) -> Self {
                let mut object = Self::default();
                object.metadata.name = Some(name.into());
                object
            }

            /// The object's name, or `""` if it has none.
            pub fn name(&self) -> &str {
                self.metadata.name.as_deref().unwrap_or_default()
            }

            /// The value of an annotation.
            pub fn annotation(&self, key: &str) -> Option<&str> {
                Some(self.metadata.annotations.as_ref()?.get(key)?)
            }

            /// The value of a label.
            pub fn label(&self, key: &str) -> Option<&str> {
                Some(self.metadata.labels.as_ref()?.get(key)?)
            }
        }

        impl Default for $name {
            fn default() -> Self {
                Self {
                    api_version: concat!($group, "/v1").into(),
                    kind: $kind.into(),
                    metadata: Default::default(),
                    spec: Default::default(),
                    status: Default::default(),
                    extra: Default::default(),
                }
            }
        }

        impl kube::Resource for $name {
            type DynamicType = ();
            type Scope = kube::core::ClusterResourceScope;

            fn kind(_: &()) -> std::borrow::Cow<'_, str> {
                $kind.into()
            }
            fn group(_: &()) -> std::borrow::Cow<'_, str> {
                $group.into()
            }
            fn version(_: &()) -> std::borrow::Cow<'_, str> {
                "v1".into()
            }
            fn plural(_: &()) -> std::borrow::Cow<'_, str> {
                $plural.into()
            }
            fn meta(&self) -> &crate::ObjectMeta {
                &self.metadata
            }
            fn meta_mut(&mut self) -> &mut crate::ObjectMeta {
                &mut self.metadata
            }
        }
    };
}

impl Field for Extra {}

/// Declares an enum of strings that keeps the values it does not know.
macro_rules! open_enum {
    ($(#[$meta:meta])* $name:ident { $($(#[$variant_meta:meta])* $variant:ident,)* }) => {
        $(#[$meta])*
        #[derive(Clone, Debug, Default, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
        #[serde(from = "String", into = "String")]
        #[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
        #[non_exhaustive]
        pub enum $name {
            $($(#[$variant_meta])* $variant,)*
            /// A value that this crate does not know.
            Other(String),
        }

        impl $name {
            /// The value as the API spells it.
            pub fn as_str(&self) -> &str {
                match self {
                    $(Self::$variant => stringify!($variant),)*
                    Self::Other(text) => text,
                }
            }
        }

        impl From<String> for $name {
            fn from(text: String) -> Self {
                match text.as_str() {
                    $(stringify!($variant) => Self::$variant,)*
                    _ => Self::Other(text),
                }
            }
        }

        impl From<$name> for String {
            fn from(value: $name) -> Self {
                value.as_str().to_owned()
            }
        }

        impl std::fmt::Display for $name {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                f.pad(self.as_str())
            }
        }

        impl crate::wire::Field for $name {}
    };
}

pub(crate) use {object, open_enum, record};
