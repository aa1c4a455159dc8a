//! Requests for objects that have a Rust type.

use serde::{Serialize, de::DeserializeOwned};

use crate::{ApiError, Client, ErrorKind, Item, Query, Request, Resource};

/// A type that stands for one kind, such as those of `k8s-openapi`.
pub trait Object:
    kube::Resource<DynamicType = ()> + Serialize + DeserializeOwned + Send + Sync + 'static
{
}

impl<K: kube::Resource<DynamicType = ()> + Serialize + DeserializeOwned + Send + Sync + 'static>
    Object for K
{
}

/// The field manager of every write that is not a server-side apply.
pub const FIELD_MANAGER: &str = "plimsoll";

impl Client {
    /// Read an object. `None` means that it is absent; a kind that is not served is an error.
    pub async fn get<K: Object>(&self, namespace: &str, name: &str) -> Result<Option<K>, ApiError> {
        match self
            .send(&Request::get(Resource::of::<K>().path(namespace, name)))
            .await
        {
            Ok(reply) => reply.json().map(Some),
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
            Err(error) => Err(error),
        }
    }

    /// Read every object that `query` selects, a page at a time.
    pub async fn list<T: DeserializeOwned>(&self, query: &Query) -> Result<Vec<T>, ApiError> {
        let mut all = Vec::new();
        self.for_each(query, |item| all.push(item.decode())).await?;
        all.into_iter().collect()
    }

    /// Visit every object that `query` selects, holding one page at a time.
    pub async fn for_each(
        &self,
        query: &Query,
        mut visit: impl FnMut(&Item),
    ) -> Result<(), ApiError> {
        let mut token = String::new();
        loop {
            let page = query.page(self, &token).await?;
            page.items.iter().for_each(&mut visit);
            token = page.token;
            if token.is_empty() {
                return Ok(());
            }
        }
    }

    /// Create an object, and give it back as stored.
    pub async fn create<K: Object>(&self, object: &K) -> Result<K, ApiError> {
        let path =
            Resource::of::<K>().path(object.meta().namespace.as_deref().unwrap_or_default(), "");
        self.write(Request::create(path, to_json(object)?)).await
    }

    /// Replace an object. A stale `resourceVersion` is a [`Conflict`](ErrorKind::Conflict).
    pub async fn replace<K: Object>(&self, object: &K) -> Result<K, ApiError> {
        self.write(Request::update(path_of(object), to_json(object)?))
            .await
    }

    /// Replace an object's status. A stale `resourceVersion` is a [`Conflict`](ErrorKind::Conflict).
    pub async fn replace_status<K: Object>(&self, object: &K) -> Result<K, ApiError> {
        self.write(Request::update(
            path_of(object) + "/status",
            to_json(object)?,
        ))
        .await
    }

    /// Merge a patch into an object. A `metadata.resourceVersion` in it is a precondition.
    pub async fn patch<K: Object>(
        &self,
        namespace: &str,
        name: &str,
        patch: &serde_json::Value,
    ) -> Result<K, ApiError> {
        self.write(Request::merge_patch(
            Resource::of::<K>().path(namespace, name),
            patch.to_string(),
        ))
        .await
    }

    async fn write<K: Object>(&self, request: Request) -> Result<K, ApiError> {
        self.send(&request.query("fieldManager", FIELD_MANAGER))
            .await?
            .json()
    }
}

fn path_of<K: Object>(object: &K) -> String {
    let meta = object.meta();
    Resource::of::<K>().path(
        meta.namespace.as_deref().unwrap_or_default(),
        meta.name.as_deref().unwrap_or_default(),
    )
}

fn to_json(object: &impl Serialize) -> Result<Vec<u8>, ApiError> {
    serde_json::to_vec(object).map_err(|error| ApiError::new(ErrorKind::Invalid, error))
}
