//! Keeps the operator from deleting its own Deployment, or removing its own permissions.

use plimsoll_manifest::ObjectId;
use plimsoll_runtime::{ApiError, ErrorKind, Request, Resource};
use serde::Deserialize;
use serde_json::{Value, json};

use crate::{
    Applier, Target,
    identity::{Identity, items, text},
    store::Store,
};

pub(crate) const RBAC: &str = "rbac.authorization.k8s.io";

impl Applier {
    /// Refuses if deleting this object would stop the operator or lock it out: its own Deployment, account or
    /// namespace, or a role or binding that is its only source of access.
    pub async fn check_removal(&self, target: &Target) -> Result<(), ApiError> {
        self.store.check_removal(target).await
    }
}

impl Store {
    pub(crate) async fn check_removal(&self, target: &Target) -> Result<(), ApiError> {
        let Target { resource, key } = target;
        let own = self.settings.own_deployment.as_ref();
        let id = ObjectId::new(
            resource.group(),
            resource.kind(),
            key.namespace(),
            key.name(),
        );
        let is_own = match (resource.group(), resource.kind()) {
            (RBAC, _) => {
                let live = self.fetch(target.path()).await?;
                return self.check_access(target, &live, &Value::Null).await;
            }
            ("", "ServiceAccount") => {
                self.identity().await?.account() == Some((key.namespace(), key.name()))
            }
            ("", "Namespace") => {
                let account = self.identity().await?.account();
                account.is_some_and(|(home, _)| home == key.name())
            }
            _ => own == Some(&id),
        };
        match is_own {
            true => Err(refusal(
                "the operator itself runs on it, and so does not delete it",
            )),
            false => Ok(()),
        }
    }

    /// Refuses if changing a role or binding from `live` to `next`, which is null for a deletion, would lock us out.
    pub(crate) async fn check_access(
        &self,
        target: &Target,
        live: &Value,
        next: &Value,
    ) -> Result<(), ApiError> {
        let (kind, name) = (target.resource.kind(), target.key.name());
        let is_binding = kind.ends_with("Binding");
        let narrows = match is_binding {
            true => (items(&live["subjects"]).iter()).any(|subject| {
                let is_same = |kept: &Value| {
                    (["kind", "name", "namespace"].iter())
                        .all(|f| text(&kept[f]) == text(&subject[f]))
                };
                !items(&next["subjects"]).iter().any(is_same)
            }),
            false => {
                writes_bindings(live) && !writes_bindings(next) && next["aggregationRule"].is_null()
            }
        };
        if !narrows {
            return Ok(());
        }
        let us = self.identity().await?;
        let is_exempt = is_binding && (!us.is_bound_by(live) || us.is_bound_by(next));
        if is_exempt || us.groups.iter().any(|group| group == "system:masters") {
            return Ok(());
        }
        // Bindings to a group often give every user a few permissions, and may be changed.
        if is_binding && !us.is_named_by(live) && !self.can_write_bindings(live, us).await? {
            return Ok(());
        }
        let mut bindings = self.bindings("").await?;
        if !target.key.namespace().is_empty() {
            bindings.extend(self.bindings(target.key.namespace()).await?);
        }
        bindings.retain(|binding| us.is_bound_by(binding));
        let (lost, left): (Vec<_>, Vec<_>) =
            bindings.iter().partition(|binding| match is_binding {
                true => binding["metadata"]["uid"] == live["metadata"]["uid"],
                false => binding["roleRef"]["kind"] == kind && binding["roleRef"]["name"] == name,
            });
        if lost.is_empty() && !is_binding {
            return Ok(());
        }
        for binding in left {
            if binding["roleRef"] == live["roleRef"] || self.can_write_bindings(binding, us).await?
            {
                return Ok(());
            }
        }
        Err(refusal(&format!(
            "it gives the operator ({}) its own access, which the operator never removes; \
             first grant that access through a binding of another name",
            us.username
        )))
    }

    /// Whether a binding lets us write bindings, and so restore any other permission. A role that
    /// we may not read counts if it was given to us by name.
    async fn can_write_bindings(&self, binding: &Value, us: &Identity) -> Result<bool, ApiError> {
        let (namespace, plural) = match text(&binding["roleRef"]["kind"]) {
            "Role" => (text(&binding["metadata"]["namespace"]), "roles"),
            _ => ("", "clusterroles"),
        };
        let path = rbac(plural).path(namespace, text(&binding["roleRef"]["name"]));
        match self.fetch(path).await {
            Err(error) if !error.is_transient() => Ok(us.is_named_by(binding)),
            role => Ok(writes_bindings(&role?)),
        }
    }

    async fn bindings(&self, namespace: &str) -> Result<Vec<Value>, ApiError> {
        let plural = match namespace {
            "" => "clusterrolebindings",
            _ => "rolebindings",
        };
        match self.fetch(rbac(plural).path(namespace, "")).await {
            Err(error) if !error.is_transient() => Ok(Vec::new()),
            list => Ok(items(&list?["items"]).to_vec()),
        }
    }

    /// Null if it is absent.
    async fn fetch(&self, path: String) -> Result<Value, ApiError> {
        match self.client.send(&Request::get(path)).await {
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(Value::Null),
            reply => reply?.json(),
        }
    }

    async fn identity(&self) -> Result<&Identity, ApiError> {
        let ask = async || {
            let body =
                json!({"apiVersion": "authentication.k8s.io/v1", "kind": "SelfSubjectReview"});
            let path = "/apis/authentication.k8s.io/v1/selfsubjectreviews";
            let request = Request::create(path, body.to_string()).dry_run();
            let reply = self.client.send(&request).await;
            let review: Value = reply
                .map_err(|error| error.context("cannot find out who the operator runs as"))?
                .json()?;
            Ok(Identity::deserialize(&review["status"]["userInfo"]).unwrap_or_default())
        };
        self.identity.get_or_try_init(ask).await
    }
}

fn writes_bindings(role: &Value) -> bool {
    items(&role["rules"]).iter().any(|rule| {
        let has = |field: &str, wanted: &[&str]| {
            (items(&rule[field]).iter().map(text)).any(|name| name == "*" || wanted.contains(&name))
        };
        has("apiGroups", &[RBAC])
            && has("resources", &["clusterrolebindings", "rolebindings"])
            && has("verbs", &["create", "patch"])
    })
}

fn rbac(plural: &str) -> Resource {
    Resource::new(format!("{RBAC}/v1"), "", plural)
}

fn refusal(why: &str) -> ApiError {
    ApiError::new(ErrorKind::Invalid, why)
}
