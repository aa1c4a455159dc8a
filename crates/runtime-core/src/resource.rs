//! Where a kind lives in the API, and how an object is named within it.

use std::{fmt, sync::Arc};

/// A kind at one version. It is cheap to clone.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Resource(Arc<Inner>);

#[derive(Debug, PartialEq, Eq, Hash)]
struct Inner {
    api_version: String,
    kind: String,
    plural: String,
}

impl Resource {
    /// A resource such as `("apps/v1", "Deployment", "deployments")`.
    pub fn new(
        api_version: impl Into<String>,
        kind: impl Into<String>,
        plural: impl Into<String>,
    ) -> Self {
        Self(Arc::new(Inner {
            api_version: api_version.into(),
            kind: kind.into(),
            plural: plural.into(),
        }))
    }

    /// The resource of a Rust type.
    pub fn of<K: kube::Resource<DynamicType = ()>>() -> Self {
        Self::new(K::api_version(&()), K::kind(&()), K::plural(&()))
    }

    /// CustomResourceDefinitions, without the weight of their Rust type.
    pub fn crds() -> Self {
        Self::new(
            "apiextensions.k8s.io/v1",
            "CustomResourceDefinition",
            "customresourcedefinitions",
        )
    }

    /// Such as `apps/v1`.
    pub fn api_version(&self) -> &str {
        &self.0.api_version
    }

    /// The API group, empty for the core group.
    pub fn group(&self) -> &str {
        self.api_version()
            .split_once('/')
            .map_or("", |(group, _)| group)
    }

    /// Such as `Deployment`.
    pub fn kind(&self) -> &str {
        &self.0.kind
    }

    /// Such as `deployments`.
    pub fn plural(&self) -> &str {
        &self.0.plural
    }

    /// The URL path of an object. An empty namespace means none, or all; an empty name, the collection.
    pub fn path(&self, namespace: &str, name: &str) -> String {
        let mut path = group_path(self.api_version());
        if !namespace.is_empty() {
            push_segment(&mut path, "namespaces");
            push_segment(&mut path, namespace);
        }
        push_segment(&mut path, self.plural());
        if !name.is_empty() {
            push_segment(&mut path, name);
        }
        path
    }
}

/// Prints as `deployments.apps`, which is also the name of a custom resource's CRD.
impl fmt::Display for Resource {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let dot = if self.group().is_empty() { "" } else { "." };
        write!(f, "{}{dot}{}", self.plural(), self.group())
    }
}

pub(crate) fn group_path(api_version: &str) -> String {
    let mut path = String::from(if api_version.contains('/') {
        "/apis"
    } else {
        "/api"
    });
    api_version
        .splitn(2, '/')
        .for_each(|part| push_segment(&mut path, part));
    path
}

fn push_segment(path: &mut String, segment: &str) {
    path.push('/');
    // A form encodes a space as `+`, which a path takes literally.
    let encoded = form_urlencoded::byte_serialize(segment.as_bytes());
    path.extend(encoded.map(|part| if part == "+" { "%20" } else { part }));
}

/// An object's namespace and name.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Key {
    namespace: Box<str>,
    name: Box<str>,
}

impl Key {
    /// The namespace of a cluster-scoped object is empty.
    pub fn new(namespace: &str, name: &str) -> Self {
        Self {
            namespace: namespace.into(),
            name: name.into(),
        }
    }

    /// The namespace, empty if there is none.
    pub fn namespace(&self) -> &str {
        &self.namespace
    }

    /// The name.
    pub fn name(&self) -> &str {
        &self.name
    }
}

impl fmt::Display for Key {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let slash = if self.namespace.is_empty() { "" } else { "/" };
        write!(f, "{}{slash}{}", self.namespace, self.name)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_stays_one_segment() {
        let roles = Resource::new("rbac.authorization.k8s.io/v1", "Role", "roles");
        assert_eq!(
            roles.path("a", "b c+?/é"),
            "/apis/rbac.authorization.k8s.io/v1/namespaces/a/roles/b%20c%2B%3F%2F%C3%A9"
        );
        assert_eq!(
            Resource::new("v1", "Node", "nodes").path("", ""),
            "/api/v1/nodes"
        );
    }
}
