//! Which objects to list or watch.

use serde::Deserialize;
use serde_json::value::RawValue;

use crate::{ApiError, Client, Item, Request, Resource};

/// A selection of the objects of one resource: all of them, until it is narrowed.
#[derive(Clone, Debug)]
#[must_use]
pub struct Query {
    resource: Resource,
    namespace: String,
    labels: String,
    fields: String,
    metadata_only: bool,
    page_size: u32,
}

pub(crate) struct Page {
    pub(crate) items: Vec<Item>,
    pub(crate) resource_version: String,
    /// Empty on the last page.
    pub(crate) token: String,
}

#[derive(Deserialize)]
struct List {
    metadata: ListMeta,
    items: Option<Vec<Box<RawValue>>>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct ListMeta {
    resource_version: String,
    r#continue: String,
}

impl Query {
    /// Every object of a resource.
    pub fn new(resource: Resource) -> Self {
        Self {
            resource,
            namespace: String::new(),
            labels: String::new(),
            fields: String::new(),
            metadata_only: false,
            page_size: 500,
        }
    }

    /// Every object of a Rust type.
    pub fn of<K: kube::Resource<DynamicType = ()>>() -> Self {
        Self::new(Resource::of::<K>())
    }

    /// Only in this namespace.
    pub fn namespace(mut self, namespace: impl Into<String>) -> Self {
        self.namespace = namespace.into();
        self
    }

    /// Only the object of this name. RBAC can then grant just that name.
    pub fn name(self, name: &str) -> Self {
        let escaped = name
            .replace('\\', "\\\\")
            .replace(',', "\\,")
            .replace('=', "\\=");
        self.fields(format!("metadata.name={escaped}"))
    }

    /// Only objects that match this label selector.
    pub fn labels(mut self, selector: impl Into<String>) -> Self {
        self.labels = selector.into();
        self
    }

    /// Only objects that match this field selector.
    pub fn fields(mut self, selector: impl Into<String>) -> Self {
        self.fields = selector.into();
        self
    }

    /// Only each object's metadata.
    pub fn metadata_only(mut self) -> Self {
        self.metadata_only = true;
        self
    }

    /// List this many objects a request, and not 500. A page is held whole, so large objects need a small one.
    pub fn page_size(mut self, objects: u32) -> Self {
        self.page_size = objects.max(1);
        self
    }

    /// The resource.
    pub fn resource(&self) -> &Resource {
        &self.resource
    }

    pub(crate) fn request(&self, start: fn(String) -> Request) -> Request {
        let mut request = start(self.resource.path(&self.namespace, ""));
        for (key, selector) in [
            ("labelSelector", &self.labels),
            ("fieldSelector", &self.fields),
        ] {
            if !selector.is_empty() {
                request = request.query(key, selector);
            }
        }
        if self.metadata_only {
            request.metadata_only()
        } else {
            request
        }
    }

    /// A consistent read: `resourceVersion=0` could come from an API server that lags.
    pub(crate) async fn page(&self, client: &Client, token: &str) -> Result<Page, ApiError> {
        let mut request = self
            .request(Request::list)
            .query("limit", &self.page_size.to_string());
        if !token.is_empty() {
            request = request.query("continue", token);
        }
        let list: List = client.send(&request).await?.json()?;
        Ok(Page {
            items: list.items.into_iter().flatten().map(Item::new).collect(),
            resource_version: list.metadata.resource_version,
            token: list.metadata.r#continue,
        })
    }
}
