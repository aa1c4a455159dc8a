//! Writing the status of an operator's own resource.

use std::{
    fmt,
    time::{Duration, Instant},
};

use jiff::Timestamp;
use kube::core::DynamicObject;
use plimsoll_conditions::{Update, remove, set};
use plimsoll_runtime_core::{
    ApiError, Client, ErrorKind, Key, Query, Request, Resource, Trigger, Watch,
};
use plimsoll_tasks::Backoff;
use serde_json::{Map, Value, json};

use crate::stored_condition::StoredCondition;

/// Sets conditions in the status of one object, for any number of controllers at once. Clones share one watch.
///
/// A call that changes nothing sends no request. A conflict is retried on the latest object, so no writer loses
/// another's conditions. The kind needs a `status` subresource with a list named `conditions`, whose items may be
/// [`OperatorCondition`](plimsoll_conditions::OperatorCondition)s or Kubernetes' own, which need a reason.
///
/// The account needs `get`, `list` and `watch` on the object, and `patch` on its status.
#[derive(Clone)]
pub struct StatusWriter {
    pub(crate) client: Client,
    resource: Resource,
    key: Key,
    watch: Watch<DynamicObject>,
    /// Fires when the object changes.
    pub(crate) changed: Trigger,
}

impl StatusWriter {
    /// A writer for the object of kind `K` with this name. `namespace` is empty for a cluster-scoped kind.
    pub fn new<K: kube::Resource<DynamicType = ()>>(
        client: &Client,
        namespace: &str,
        name: &str,
    ) -> Self {
        let (resource, changed) = (Resource::of::<K>(), Trigger::new());
        let query = Query::new(resource.clone()).namespace(namespace).name(name);
        Self {
            client: client.clone(),
            resource,
            key: Key::new(namespace, name),
            watch: Watch::start(client, query, &changed),
            changed,
        }
    }

    /// Set these conditions in one write, and say whether one was needed. The last of a type wins.
    pub async fn set(&self, updates: impl IntoIterator<Item = Update>) -> Result<bool, ApiError> {
        let mut distinct: Vec<Update> = Vec::new();
        for update in updates {
            distinct.retain(|earlier| earlier.type_() != update.type_());
            distinct.push(update);
        }
        self.edit_conditions(|conditions| {
            let now = Timestamp::now();
            let changes = distinct
                .iter()
                .map(|update| set(conditions, update.clone(), now));
            changes.filter(|changed| *changed).count() > 0
        })
        .await
    }

    /// Remove the conditions of these types, and say whether there were any.
    pub async fn remove(&self, types: &[impl AsRef<str>]) -> Result<bool, ApiError> {
        self.edit_conditions(|conditions| {
            let changes = types
                .iter()
                .map(|r#type| remove(conditions, r#type.as_ref()));
            changes.filter(|changed| *changed).count() > 0
        })
        .await
    }

    /// Set another field of the status, such as `observedGeneration`, and say whether that changed it.
    pub async fn set_field(&self, field: &str, value: impl Into<Value>) -> Result<bool, ApiError> {
        let value = value.into();
        self.write(field, |status| {
            (status[field] != value).then(|| value.clone())
        })
        .await
    }

    async fn edit_conditions(
        &self,
        edit: impl Fn(&mut Vec<StoredCondition>) -> bool,
    ) -> Result<bool, ApiError> {
        self.write("conditions", |status| {
            let mut conditions = StoredCondition::list(status);
            edit(&mut conditions).then(|| conditions.into())
        })
        .await
    }

    /// `change` gives the field's new value, or `None` if the status that it is given is right.
    async fn write(
        &self,
        field: &str,
        change: impl Fn(&Value) -> Option<Value>,
    ) -> Result<bool, ApiError> {
        let deadline = Instant::now() + self.client.request_timeout();
        let mut backoff = Backoff::new(Duration::from_millis(2), Duration::from_millis(100));
        // A caller with a watch of its own may have seen the object before ours has.
        let mut object = self.cached().await.ok().flatten();
        loop {
            match self.try_write(object.take(), field, &change).await {
                Err(error) if error.kind() == ErrorKind::Conflict && Instant::now() < deadline => {
                    tokio::time::sleep(backoff.next_delay()).await;
                }
                other => {
                    return other.map_err(|error| {
                        error.context(format_args!("cannot write the status of {self}"))
                    });
                }
            }
        }
    }

    async fn try_write(
        &self,
        cached: Option<DynamicObject>,
        field: &str,
        change: impl Fn(&Value) -> Option<Value>,
    ) -> Result<bool, ApiError> {
        let object = match cached {
            Some(object) => object,
            None => self.send(Request::get(self.path())).await?,
        };
        let status = &object.data["status"];
        let Some(value) = change(status) else {
            return Ok(false);
        };
        let mut fields: Map<String, Value> = status.as_object().cloned().unwrap_or_default();
        fields.insert(field.to_owned(), value);
        // A merge patch would merge a map into the old one, and not replace it.
        let patch = json!([
            {"op": "replace", "path": "/metadata/resourceVersion", "value": object.metadata.resource_version},
            {"op": "add", "path": "/status", "value": fields},
        ]);
        let request = Request::json_patch(self.path() + "/status", patch.to_string());
        let stored = self
            .send(request.query("fieldManager", plimsoll_runtime_core::FIELD_MANAGER))
            .await?;
        self.changed.fire();
        match change(&stored.data["status"]) {
            None => Ok(true),
            Some(_) => Err(ApiError::new(
                ErrorKind::Invalid,
                format!(
                    "the server did not store status.{field} as it was sent; check the schema in the CRD"
                ),
            )),
        }
    }

    /// The object as the watch last saw it, or as we last wrote it.
    pub(crate) async fn cached(&self) -> Result<Option<DynamicObject>, ApiError> {
        self.watch.settled().await;
        let object = self.watch.get(self.key.namespace(), self.key.name())?;
        Ok(object.as_deref().cloned())
    }

    /// Bring the cache up to date with every write that has been acknowledged, whoever made it.
    pub(crate) async fn refresh(&self) -> Result<DynamicObject, ApiError> {
        self.send(Request::get(self.path())).await
    }

    async fn send(&self, request: Request) -> Result<DynamicObject, ApiError> {
        let object: DynamicObject = self.client.send(&request).await?.json()?;
        self.watch.record(object.clone());
        Ok(object)
    }

    fn path(&self) -> String {
        self.resource.path(self.key.namespace(), self.key.name())
    }
}

/// Prints the object's kind and name.
impl fmt::Display for StatusWriter {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", self.resource.kind(), self.key)
    }
}

impl fmt::Debug for StatusWriter {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("StatusWriter")
            .field("resource", &self.resource)
            .field("key", &self.key)
            .finish_non_exhaustive()
    }
}
