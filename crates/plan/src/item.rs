//! One manifest or object of a plan.

use plimsoll_manifest::ObjectId;
use serde::Serialize;

use crate::effect::Effect;

/// A manifest, and what would become of it.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Item {
    /// Its object.
    #[serde(flatten)]
    pub object: Object,
    /// Its file, from the payload's root.
    pub file: String,
    /// The line that it starts on.
    pub line: usize,
    /// The inclusion rule that leaves it out, from 1 to 9.
    pub rule: Option<u8>,
    /// What would become of it.
    #[serde(flatten)]
    pub effect: Effect,
}

/// An object's identity. The core group, and the namespace of a cluster-scoped object, are empty.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Object {
    /// The API group.
    pub group: String,
    /// The kind.
    pub kind: String,
    /// The namespace.
    pub namespace: String,
    /// The name.
    pub name: String,
    /// Of an object that is abandoned, why it stays.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub note: Option<String>,
}

impl Object {
    pub(crate) fn id(&self) -> ObjectId {
        ObjectId::new(&self.group, &self.kind, &self.namespace, &self.name)
    }

    pub(crate) fn new(id: &ObjectId) -> Self {
        Self {
            group: id.group().into(),
            kind: id.kind().into(),
            namespace: id.namespace().into(),
            name: id.name().into(),
            note: None,
        }
    }

    /// Such as `Deployment shop/web`.
    pub(crate) fn label(&self) -> String {
        let slash = if self.namespace.is_empty() { "" } else { "/" };
        format!("{} {}{slash}{}", self.kind, self.namespace, self.name)
    }
}
