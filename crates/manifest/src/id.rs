//! What makes two manifests describe the same object.

use std::fmt;
use std::sync::Arc;

use plimsoll_text::escape;

/// An object's group, kind, namespace and name. It is cheap to clone.
///
/// It prints as `Deployment.apps shop/frontend`, or `Namespace shop`.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ObjectId(Arc<[Box<str>; 4]>);

impl ObjectId {
    /// The core group, and the namespace of a cluster-scoped object, are empty.
    pub fn new(
        group: impl AsRef<str>,
        kind: impl AsRef<str>,
        namespace: impl AsRef<str>,
        name: impl AsRef<str>,
    ) -> Self {
        Self(Arc::new(
            [
                group.as_ref(),
                kind.as_ref(),
                namespace.as_ref(),
                name.as_ref(),
            ]
            .map(Box::from),
        ))
    }

    /// The API group, empty for the core group.
    pub fn group(&self) -> &str {
        &self.0[0]
    }

    /// The kind, such as `Deployment`.
    pub fn kind(&self) -> &str {
        &self.0[1]
    }

    /// The namespace, empty if there is none.
    pub fn namespace(&self) -> &str {
        &self.0[2]
    }

    /// The name.
    pub fn name(&self) -> &str {
        &self.0[3]
    }

    /// Whether the object has this group and kind.
    pub fn is(&self, group: &str, kind: &str) -> bool {
        self.kind() == kind && self.group() == group
    }

    /// Whether the object is a CustomResourceDefinition.
    pub fn is_crd(&self) -> bool {
        self.is("apiextensions.k8s.io", "CustomResourceDefinition")
    }
}

impl fmt::Display for ObjectId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let dot = if self.group().is_empty() { "" } else { "." };
        let slash = if self.namespace().is_empty() { "" } else { "/" };
        [
            self.kind(),
            dot,
            self.group(),
            " ",
            self.namespace(),
            slash,
            self.name(),
        ]
        .into_iter()
        .try_for_each(|part| f.write_str(&escape(part)))
    }
}

impl fmt::Debug for ObjectId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "ObjectId({self})")
    }
}
