//! The requests that make one object match its manifest. Nearly always there is just one.

use plimsoll_manifest::Manifest;
use plimsoll_runtime::{ApiError, Client, ErrorKind, Reply, Request};
use serde_json::{Value, json};

use crate::{Action, LABEL, Settings, Target, mend, ownership::Metadata, prepare::Body};

/// Bounds the loops below, each turn of which removes an obstacle.
const TURNS: usize = 32;
/// The revision of an empty etcd.
const NO_OBJECTS_VERSION: &str = "1";

pub(crate) struct Writer<'a> {
    pub(crate) client: &'a Client,
    pub(crate) settings: &'a Settings,
    pub(crate) manifest: &'a Manifest,
    pub(crate) target: &'a Target,
    pub(crate) body: Body<'a>,
    /// Whether replies must hold more than the metadata.
    pub(crate) whole: bool,
    pub(crate) adopt: bool,
}

impl Writer<'_> {
    /// Create the object if it is absent; otherwise give it the label and nothing else.
    pub(crate) async fn create_only(&mut self, own_crd: bool) -> Result<(Reply, Action), ApiError> {
        let Some(live) = self.read().await? else {
            return Ok((self.create(own_crd).await?, Action::Created));
        };
        if Metadata::parse(live.bytes())?.labels.operator.is_some() {
            return Ok((live, Action::Unchanged));
        }
        Ok((
            self.patch(&json!({"metadata": {"labels": {LABEL: self.settings.operator}}}))
                .await?,
            Action::Applied,
        ))
    }

    /// The server holds a create for two seconds while the kind's CRD is new, but not an apply. An apply with a
    /// resource version that no object has can only create. Whatever it refuses is left to a plain create to judge.
    async fn create(&self, own_crd: bool) -> Result<Reply, ApiError> {
        if own_crd {
            let mut body = self.body.clone();
            body.tree["metadata"]["resourceVersion"] = NO_OBJECTS_VERSION.into();
            let apply =
                Request::apply(self.target.path(), &self.settings.manager, body.to_bytes()?);
            match self.send(apply).await {
                Err(error) if !error.is_transient() || error.kind() == ErrorKind::Conflict => {}
                result => return result,
            }
        }
        self.send(self.creation()?).await
    }

    pub(crate) async fn converge(&mut self) -> Result<(Reply, Action), ApiError> {
        let mut action = Action::Applied;
        for _ in 0..TURNS {
            self.keep_linked_secrets().await?;
            let reply = match self.apply(false).await {
                Ok(reply) => reply,
                Err(error) if error.kind() == ErrorKind::Invalid => {
                    // Only validation names fields, and only validation sees the live object.
                    if error.causes().is_empty() {
                        return Err(error);
                    }
                    if self.make_way(&error).await? == Action::Recreated {
                        action = Action::Recreated;
                    }
                    continue;
                }
                Err(error) => return Err(error),
            };
            if reply.created() && action == Action::Applied {
                action = Action::Created;
            }
            if !self.claim(&reply).await? && !self.restart(&reply).await? {
                return Ok((reply, action));
            }
        }
        Err(ApiError::new(ErrorKind::Conflict, "it keeps changing"))
    }

    /// One apply, and another for each thing in the manifest that the server refuses and an update would overlook.
    pub(crate) async fn apply(&mut self, dry_run: bool) -> Result<Reply, ApiError> {
        // The server names one unknown field of a map, at random. Dry runs find the rest, for a message that holds still.
        let mut refused = Vec::new();
        loop {
            let request = Request::apply(
                self.target.path(),
                &self.settings.manager,
                self.body.to_bytes()?,
            );
            let dry_run = dry_run || !refused.is_empty();
            let result = self
                .send(if dry_run { request.dry_run() } else { request })
                .await;
            if let Some(error) = result
                .as_ref()
                .err()
                .filter(|error| error.kind() == ErrorKind::Invalid)
            {
                let surplus = mend::drop_surplus(self.body.whole(), error.message());
                let mended =
                    !surplus.is_empty() || mend::drop_refused_nulls(self.body.whole(), error);
                for dropped in surplus {
                    if self.settings.lenient {
                        tracing::warn!(
                            "{}: ignoring {dropped} of {}",
                            self.manifest.origin(),
                            self.manifest.id()
                        );
                    } else {
                        refused.push(dropped);
                    }
                }
                if mended {
                    continue;
                }
            }
            if refused.is_empty() || result.as_ref().is_err_and(ApiError::is_transient) {
                return result;
            }
            refused.sort();
            return Err(ApiError::new(
                ErrorKind::Invalid,
                format!("it has {}", refused.join(", and ")),
            ));
        }
    }

    /// Remove what makes a valid manifest invalid when merged with the live object, or give the error back.
    async fn make_way(&mut self, error: &ApiError) -> Result<Action, ApiError> {
        let Some(live) = self.read().await? else {
            return Err(error.clone());
        };
        if self.claim(&live).await? {
            return Ok(Action::Applied);
        }
        // The server defaulted these parameters, so no apply can remove them.
        let defaulted = error
            .causes()
            .iter()
            .any(|cause| cause.field == "spec.strategy.rollingUpdate");
        if defaulted && self.body.tree["spec"]["strategy"] == json!({"type": "Recreate"}) {
            self.patch(&json!({"spec": {"strategy": {"type": "Recreate", "rollingUpdate": null}}}))
                .await?;
            return Ok(Action::Applied);
        }
        self.delete_to_recreate(error, &live).await
    }

    /// Whether any field had to become ours.
    async fn claim(&self, live: &Reply) -> Result<bool, ApiError> {
        let claim =
            Metadata::parse(live.bytes())?.claim(&self.target.resource, self.settings, self.adopt);
        let Some(claim) = claim else { return Ok(false) };
        self.send(Request::merge_patch(self.target.path(), claim.patch))
            .await?;
        Ok(true)
    }

    /// Whether the workload had been scaled to nothing, though its manifest leaves the number to an autoscaler.
    async fn restart(&self, live: &Reply) -> Result<bool, ApiError> {
        #[derive(serde::Deserialize)]
        struct Scaled {
            spec: crate::live::Spec,
        }
        let left_open =
            self.target.resource.group() == "apps" && self.body.tree["spec"]["replicas"].is_null();
        if !left_open
            || !live
                .json::<Scaled>()
                .is_ok_and(|live| live.spec.replicas == Some(0))
        {
            return Ok(false);
        }
        let patch = json!({"spec": {"replicas": 1}}).to_string();
        self.client
            .send(
                &Request::merge_patch(self.target.path(), patch)
                    .query("fieldManager", plimsoll_runtime::FIELD_MANAGER),
            )
            .await?;
        Ok(true)
    }

    /// A ServiceAccount's pull secrets are one field to the server, so ours would replace those linked by others.
    pub(crate) async fn keep_linked_secrets(&mut self) -> Result<(), ApiError> {
        if !self.manifest.id().is("", "ServiceAccount")
            || !self.body.tree["imagePullSecrets"].is_array()
        {
            return Ok(());
        }
        self.whole = true;
        let Some(live) = self.read().await? else {
            return Ok(());
        };
        let mut secrets = live.json::<Value>()?["imagePullSecrets"]
            .as_array()
            .cloned()
            .unwrap_or_default();
        let ours = self.body.tree["imagePullSecrets"]
            .as_array()
            .into_iter()
            .flatten();
        let missing: Vec<_> = ours
            .filter(|secret| !secrets.contains(secret))
            .cloned()
            .collect();
        secrets.extend(missing);
        self.body.tree["imagePullSecrets"] = secrets.into();
        // A secret that is linked meanwhile must be a conflict, and not be lost.
        self.body.tree["metadata"]["resourceVersion"] =
            Metadata::parse(live.bytes())?.resource_version.into();
        Ok(())
    }

    pub(crate) async fn read(&self) -> Result<Option<Reply>, ApiError> {
        let request = Request::get(self.target.path());
        match self
            .client
            .send(&if self.whole {
                request
            } else {
                request.metadata_only()
            })
            .await
        {
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
            other => other.map(Some),
        }
    }

    pub(crate) fn creation(&self) -> Result<Request, ApiError> {
        let collection = self.target.resource.path(self.target.key.namespace(), "");
        Ok(Request::create(collection, self.body.to_bytes()?)
            .query("fieldManager", &self.settings.manager))
    }

    async fn patch(&self, patch: &Value) -> Result<Reply, ApiError> {
        let request = Request::merge_patch(self.target.path(), patch.to_string());
        self.send(request.query("fieldManager", &self.settings.manager))
            .await
    }

    pub(crate) async fn send(&self, request: Request) -> Result<Reply, ApiError> {
        let request = if self.whole {
            request
        } else {
            request.metadata_only()
        };
        self.client
            .send(&request)
            .await
            .map_err(|error| match error.kind() {
                // It was there a moment ago, or what it refers to is not there yet.
                ErrorKind::NotFound => ApiError::new(ErrorKind::Conflict, error),
                _ => self.body.redact(error),
            })
    }
}
