//! Changing an immutable field, by deleting the object.

use plimsoll_manifest::Manifest;
use plimsoll_runtime::{ApiError, Cause, ErrorKind, Reply, Request};
use serde_json::{Value, json};

use crate::{RECREATE, metadata::Metadata, write::Writer};

/// How the server says that a field never changes.
const IMMUTABLE: [&str; 6] = [
    "immutable",
    "cannot change",
    "may not change",
    "may not be changed",
    "updates to",
    "cannot be changed",
];

/// Why an object cannot be changed in place.
pub(crate) struct Obstacle {
    pub(crate) error: ApiError,
    immutable: Vec<String>,
}

impl Obstacle {
    pub(crate) fn refusal(error: ApiError) -> Self {
        let is_fixed = |cause: &&Cause| IMMUTABLE.iter().any(|sign| cause.message.contains(sign));
        let fixed = error.causes().iter().filter(is_fixed);
        let mut immutable = Vec::from_iter(fixed.map(|cause| cause.field.clone()));
        immutable.dedup();
        Self { error, immutable }
    }

    /// A change that the server would silently ignore.
    pub(crate) fn field(field: &str, why: &str) -> Self {
        Self {
            error: ApiError::new(ErrorKind::Invalid, why),
            immutable: vec![field.to_owned()],
        }
    }

    pub(crate) fn is_immutable(&self) -> bool {
        !self.immutable.is_empty()
    }
}

impl Writer<'_> {
    /// Delete the object if that removes the obstacle, so that the next apply creates it. `live` is whole.
    pub(crate) async fn delete_to_recreate(
        &self,
        obstacle: &Obstacle,
        live: &Reply,
    ) -> Result<(), ApiError> {
        let policy = self.check_recreation(obstacle, live).await?;
        let metadata = Metadata::parse(live.bytes())?;
        if metadata.deletion_timestamp.is_some() {
            return Err(ApiError::new(
                ErrorKind::Conflict,
                "it is being deleted, and will then be created again",
            ));
        }
        let why = match obstacle.is_immutable() {
            true => obstacle.immutable.join(", ") + " cannot be changed",
            false => obstacle.error.to_string(),
        };
        tracing::info!("recreating {}: {why}", self.manifest.id());
        let options = json!({"propagationPolicy": policy, "preconditions": {"uid": metadata.uid}});
        let request = Request::delete(self.target.path(), options.to_string());
        match self.store.client.send(&request).await {
            Err(error) if error.kind() != ErrorKind::NotFound => Err(error),
            _ => Ok(()),
        }
    }

    /// Succeeds, with the propagation policy, if deleting the object is allowed and would let the manifest be created.
    pub(crate) async fn check_recreation(
        &self,
        obstacle: &Obstacle,
        reply: &Reply,
    ) -> Result<&'static str, ApiError> {
        let (id, error) = (self.manifest.id(), obstacle.error.clone());
        let is_asked =
            is_marked(self.manifest) || Metadata::parse(reply.bytes())?.is_marked(RECREATE);
        // A CRD's own rules refuse a change with messages that we cannot recognise. An admission policy names no field.
        let may_help = is_asked && error.causes().iter().all(|cause| !cause.field.is_empty());
        if !obstacle.is_immutable() && !may_help {
            return Err(error);
        }
        let fields = match obstacle.is_immutable() {
            true => obstacle.immutable.join(", "),
            false => "it".to_owned(),
        };
        if !is_asked && !is_recreatable(id.group(), id.kind()) {
            return Err(error.context(format_args!(
                "{fields} cannot be changed, and this object is never recreated \
                 unless it has the annotation {RECREATE}: \"true\""
            )));
        }
        match self.store.check_removal(self.target).await {
            Err(refusal) if !refusal.is_transient() => {
                return Err(refusal.context(format_args!(
                    "{fields} cannot be changed, and this object is never recreated"
                )));
            }
            result => result?,
        }
        let live: Value = reply.json()?;
        // The server validates before it looks for the name.
        match self.send(self.creation()?.dry_run()).await {
            Err(error) if error.kind() == ErrorKind::AlreadyExists || is_held_by(&live, &error) => {
            }
            result => drop(result?),
        }
        // Such a StatefulSet owns its claims, and the garbage collector would delete them.
        let retention = &live["spec"]["persistentVolumeClaimRetentionPolicy"]["whenDeleted"];
        if !id.is("apps", "StatefulSet") || retention != "Delete" {
            Ok("Background")
        } else if live["spec"]["selector"] == self.body.tree["spec"]["selector"] {
            Ok("Orphan")
        } else {
            Err(error.context(
                "spec.selector cannot be changed while the claims would be deleted with the StatefulSet; \
                 first set persistentVolumeClaimRetentionPolicy.whenDeleted to Retain",
            ))
        }
    }
}

/// Whether all that a Service is refused are ports and addresses that `holder` has.
fn is_held_by(holder: &Value, error: &ApiError) -> bool {
    let causes = error.causes();
    !causes.is_empty() && causes.iter().all(|cause| holds(holder, cause))
}

/// Whether `service` has the port or address that is refused as taken.
pub(crate) fn holds(service: &Value, cause: &Cause) -> bool {
    let spec = &service["spec"];
    let list = |name: &str| spec[name].as_array().into_iter().flatten();
    let ports = list("ports").map(|port| &port["nodePort"]);
    let mut held = (ports.chain(list("clusterIPs"))).chain([&spec["healthCheckNodePort"]]);
    let is_named = |value: &Value| {
        let mut words = cause.message.split([' ', '"']);
        let text = value
            .as_str()
            .map_or_else(|| value.to_string(), str::to_owned);
        !value.is_null() && words.any(|word| word.trim_end_matches(':') == text)
    };
    cause.message.contains("already allocated") && held.any(is_named)
}

fn is_marked(manifest: &Manifest) -> bool {
    (manifest.annotation(RECREATE)).is_some_and(|value| value.eq_ignore_ascii_case("true"))
}

/// Whether this manifest's object is recreated to change an immutable field: because its kind
/// [holds no data](is_recreatable), or because it has the [`RECREATE`] annotation.
pub fn may_recreate(manifest: &Manifest) -> bool {
    is_marked(manifest) || is_recreatable(manifest.id().group(), manifest.id().kind())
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
