//! The kind that a CustomResourceDefinition adds to a cluster.

use serde::Deserialize;

/// What a CustomResourceDefinition says about its custom resources.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize)]
pub struct DefinedKind {
    group: String,
    names: Names,
    scope: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Eq, Deserialize)]
struct Names {
    kind: String,
    plural: Option<String>,
}

impl DefinedKind {
    /// The schema, which can be megabytes long, is skipped without being built.
    pub(crate) fn parse(crd: &str) -> Option<Self> {
        #[derive(Deserialize)]
        struct Crd {
            spec: DefinedKind,
        }
        serde_json::from_str::<Crd>(crd).ok().map(|crd| crd.spec)
    }

    /// The API group.
    pub fn group(&self) -> &str {
        &self.group
    }

    /// The kind, such as `Certificate`.
    pub fn kind(&self) -> &str {
        &self.names.kind
    }

    /// The name of the resource in URLs and RBAC rules, such as `certificates`.
    pub fn plural(&self) -> &str {
        self.names.plural.as_deref().unwrap_or_default()
    }

    /// Whether its objects are in namespaces.
    pub fn is_namespaced(&self) -> bool {
        self.scope.as_deref() != Some("Cluster")
    }
}
