//! Changing an immutable field, by deleting the object.

use plimsoll_manifest::ObjectId;
use plimsoll_runtime::{ApiError, ErrorKind, Reply, Request};
use serde_json::json;

use crate::{Action, Target, ownership::Metadata, write::Writer};

impl Writer<'_> {
    /// Delete the object if that is the way past `error`, so that the next apply creates it.
    pub(crate) async fn delete_to_recreate(
        &self,
        error: &ApiError,
        live: &Reply,
    ) -> Result<Action, ApiError> {
        self.check_recreation(error).await?;
        let metadata = Metadata::parse(live.bytes())?;
        if metadata.deletion_timestamp.is_some() {
            return Err(ApiError::new(
                ErrorKind::Conflict,
                "it is being deleted, and will then be created again",
            ));
        }
        tracing::info!(
            "recreating {}: {}",
            self.manifest.id(),
            immutable_fields(error).join(", ") + " cannot be changed"
        );
        let options =
            json!({"propagationPolicy": "Background", "preconditions": {"uid": metadata.uid}});
        match self
            .client
            .send(&Request::delete(self.target.path(), options.to_string()))
            .await
        {
            Err(error) if error.kind() != ErrorKind::NotFound => Err(error),
            _ => Ok(Action::Recreated),
        }
    }

    /// Succeeds if deleting the object is allowed, and would let the manifest be created.
    pub(crate) async fn check_recreation(&self, error: &ApiError) -> Result<(), ApiError> {
        let Target { resource, key } = self.target;
        let id = ObjectId::new(
            resource.group(),
            resource.kind(),
            key.namespace(),
            key.name(),
        );
        let fields = immutable_fields(error).join(", ");
        if fields.is_empty() {
            return Err(error.clone());
        }
        if !is_recreatable(resource.group(), resource.kind())
            || self.settings.own_deployment.as_ref() == Some(&id)
        {
            return Err(error.clone().context(format_args!(
                "{fields} cannot be changed, and this object is never recreated"
            )));
        }
        // The server validates before it looks for the name.
        match self.send(self.creation()?.dry_run()).await {
            Err(error) if error.kind() != ErrorKind::AlreadyExists => Err(error),
            _ => Ok(()),
        }
    }
}

fn immutable_fields(error: &ApiError) -> Vec<&str> {
    const SIGNS: [&str; 6] = [
        "immutable",
        "cannot change",
        "may not change",
        "may not be changed",
        "updates to",
        "cannot be changed",
    ];
    let fixed = error
        .causes()
        .iter()
        .filter(|cause| SIGNS.iter().any(|sign| cause.message.contains(sign)));
    let mut fields: Vec<_> = fixed.map(|cause| cause.field.as_str()).collect();
    fields.dedup();
    fields
}

/// Whether objects of this kind hold no data, and so may be recreated to change an immutable field.
pub fn is_recreatable(group: &str, kind: &str) -> bool {
    matches!(
        (group, kind),
        ("", "Service")
            | ("apps", "Deployment" | "DaemonSet")
            | ("batch", "Job")
            | ("networking.k8s.io", "IngressClass")
            | ("node.k8s.io", "RuntimeClass")
            | (
                "rbac.authorization.k8s.io",
                "RoleBinding" | "ClusterRoleBinding"
            )
            | ("scheduling.k8s.io", "PriorityClass")
            | ("storage.k8s.io", "StorageClass" | "CSIDriver")
    )
}
