//! The requests that make one object match its manifest. Nearly always there is just one.

use std::sync::Arc;

use plimsoll_manifest::Manifest;
use plimsoll_runtime::{ApiError, ErrorKind, FIELD_MANAGER, Reply, Request};
use serde_json::json;

use crate::{
    Action, LABEL, Options, Target, expected::Exemptions, fixups, ignore::Ignored,
    metadata::Metadata, ownership::Owners, prepare::Body, record::Known, store::Store,
};

/// Bounds the loop below, each iteration of which removes an obstacle.
const MAX_ATTEMPTS: usize = 32;
/// After so many conflicts in one write, the caller's back-off takes over.
const MAX_CONFLICTS: usize = 4;
/// The revision of an empty etcd. An apply that requires it can only create.
const NO_OBJECTS_VERSION: &str = "1";

/// How a write ended.
pub(crate) enum Written {
    Done(Reply, Action),
    /// The live object turned out to be suspended, and was left alone.
    Suspended,
}

pub(crate) struct Writer<'a> {
    pub(crate) store: &'a Store,
    pub(crate) manifest: &'a Manifest,
    pub(crate) target: &'a Target,
    pub(crate) known: Known,
    pub(crate) body: Body<'a>,
    /// The body before anything of the live object was carried into it.
    pub(crate) plain: Option<Body<'a>>,
    pub(crate) ignored: Arc<Ignored>,
    pub(crate) autoscaled: bool,
    /// Whether replies must hold more than the metadata.
    pub(crate) whole: bool,
    /// Whether the server has not stored some field.
    pub(crate) incomplete: bool,
}

/// What the next apply may assume.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Assume {
    /// No watch has shown it. If it exists after all, someone else made it, and it must be read.
    Absent,
    /// It is ours, and the manifest alone says what to send.
    Ours,
    Nothing,
}

impl<'a> Writer<'a> {
    pub(crate) fn new(
        store: &'a Store,
        target: &'a Target,
        manifest: &'a Manifest,
        options: &Options,
        exemptions: &Exemptions,
        known: Known,
    ) -> Result<Self, ApiError> {
        let label = known.foreign.as_deref().unwrap_or(&store.settings.operator);
        Ok(Self {
            body: Body::new(manifest, target.key.namespace(), label, options)?,
            store,
            manifest,
            target,
            known,
            plain: None,
            ignored: Arc::new(Ignored::new(manifest, &exemptions.ignored)),
            autoscaled: exemptions.autoscaled,
            whole: false,
            incomplete: false,
        })
    }

    /// Create the object if it is absent; otherwise give it the label, if admission allows, and nothing else.
    pub(crate) async fn create_only(&mut self, own_crd: bool) -> Result<Written, ApiError> {
        let Some(live) = self.read(false).await? else {
            return Ok(Written::Done(self.create(own_crd).await?, Action::Created));
        };
        let metadata = Metadata::parse(live.bytes())?;
        if metadata.operator().is_some() {
            return Ok(Written::Done(live, Action::Unchanged));
        } else if metadata.is_suspended() {
            return Ok(Written::Suspended);
        }
        let settings = &self.store.settings;
        let patch = json!({"metadata": {"labels": {LABEL: settings.operator}}});
        let request = Request::merge_patch(self.target.path(), patch.to_string());
        match (self.send(request.query("fieldManager", &settings.manager))).await {
            Err(error) if is_refusal(&error) || error.message().contains("calling webhook") => {
                tracing::warn!("{} is left without a label: {error}", self.manifest.id());
                Ok(Written::Done(live, Action::Unchanged))
            }
            reply => Ok(Written::Done(reply?, Action::Applied)),
        }
    }

    /// The server holds a create for two seconds while the kind's CRD is new, but not an apply. Whatever it refuses
    /// of an apply is left to a plain create to judge.
    async fn create(&mut self, own_crd: bool) -> Result<Reply, ApiError> {
        if own_crd {
            self.body.require_version(Some(NO_OBJECTS_VERSION));
            let result = self.apply_to_current_schema().await;
            self.body.require_version(None);
            match result {
                Err(error) if !error.is_transient() || error.kind() == ErrorKind::Conflict => {}
                result => return result,
            }
        }
        match self.send(self.creation()?).await {
            Err(error) if is_refusal(&error) => {
                let labels = self.body.tree["metadata"]["labels"].as_object_mut();
                labels.map(|labels| labels.remove(LABEL));
                let reply = self.send(self.creation()?).await?;
                tracing::warn!(
                    "{} was created without a label: {error}",
                    self.manifest.id()
                );
                Ok(reply)
            }
            result => result,
        }
    }

    pub(crate) async fn converge(&mut self) -> Result<Written, ApiError> {
        let (mut action, mut conflicts, mut has_dropped_strategy) = (Action::Applied, 0, false);
        let afterwards = match self.depends_on_live() {
            true => Assume::Nothing,
            false => Assume::Ours,
        };
        let mut assume = match self.known.present {
            true => afterwards,
            false => Assume::Absent,
        };
        for _ in 0..MAX_ATTEMPTS {
            if let Some(plain) = self.plain.take() {
                self.body = plain;
            }
            self.body
                .require_version((assume == Assume::Absent).then_some(NO_OBJECTS_VERSION));
            if assume == Assume::Nothing
                && let Some(live) = self.read(self.reads_content()).await?
            {
                let metadata = Metadata::parse(live.bytes())?;
                if metadata.is_suspended() {
                    return Ok(Written::Suspended);
                }
                let label = self
                    .body
                    .tree
                    .pointer_mut("/metadata/labels/plimsoll.dev~1operator");
                if let Some((label, other)) =
                    label.zip(metadata.foreign_label(&self.store.settings))
                {
                    *label = other.into();
                }
                let live = self.take_over(live).await?;
                if let Some(obstacle) = self.carry_over(&live).await? {
                    self.delete_to_recreate(&obstacle, &live).await?;
                    action = Action::Recreated;
                    continue;
                }
            }
            let error = match self.apply(false).await {
                Ok(reply) => {
                    if reply.created() && action == Action::Applied {
                        action = Action::Created;
                    }
                    let goes_on = self.claim(&reply).await?
                        || self.restart(&reply).await?
                        || !reply.created() && !has_dropped_strategy && {
                            has_dropped_strategy = self.drop_unused_strategy(&reply).await?;
                            has_dropped_strategy
                        };
                    if !goes_on {
                        return Ok(Written::Done(reply, action));
                    }
                    assume = if self.plain.is_some() {
                        assume
                    } else {
                        afterwards
                    };
                    continue;
                }
                Err(error) => error,
            };
            let is_conditional = !self.body.tree["metadata"]["resourceVersion"].is_null();
            if error.kind() == ErrorKind::Conflict && is_conditional && conflicts < MAX_CONFLICTS {
                conflicts += 1;
            } else if fixups::is_about_versions(&error) {
                self.forget_versions(error).await?;
            } else if assume == Assume::Absent {
                return Err(error);
            } else if self.remove_obstacle(error).await? == Action::Recreated {
                action = Action::Recreated;
            }
            if assume == Assume::Absent {
                assume = Assume::Nothing;
            }
        }
        Err(ApiError::new(ErrorKind::Conflict, "it keeps changing"))
    }

    pub(crate) fn owners(&self, live: &Reply) -> Result<Owners<'_>, ApiError> {
        Ok(Owners::new(
            &Metadata::parse(live.bytes())?,
            &self.target.resource,
            &self.store.settings,
            &self.ignored,
        ))
    }

    /// Make what our predecessors wrote ours, so that one apply leaves only what the manifest says.
    async fn take_over(&self, live: Reply) -> Result<Reply, ApiError> {
        let mut owners = self.owners(&live)?;
        if self.known.adopted && self.known.present || !owners.adopt(&owners.predecessors()) {
            return Ok(live);
        }
        self.save_owners(owners, self.reads_content()).await
    }

    /// Whether any field had to become ours.
    pub(crate) async fn claim(&self, live: &Reply) -> Result<bool, ApiError> {
        let metadata = Metadata::parse(live.bytes())?;
        if metadata.others(&self.store.settings).next().is_none() {
            return Ok(false);
        }
        let mut owners = self.owners(live)?;
        let adopted = !self.known.adopted && owners.adopt(&owners.predecessors());
        let changed = owners.claim() || adopted;
        if changed {
            self.save_owners(owners, false).await?;
        }
        Ok(changed)
    }

    pub(crate) async fn save_owners(
        &self,
        mut owners: Owners<'_>,
        whole: bool,
    ) -> Result<Reply, ApiError> {
        let patch = |owners: &Owners<'_>| Request::merge_patch(self.target.path(), owners.patch());
        let reply = self.request(patch(&owners), whole).await?;
        // The server drops the edit in silence if it cannot bring the object into some entry's version.
        let stored = self.owners(&reply)?;
        if stored.ours() == owners.ours() || !owners.forget_versions() {
            return Ok(reply);
        }
        owners.resource_version = stored.resource_version;
        self.request(patch(&owners), whole).await
    }

    /// Whether the workload had to be given a replica, because someone had taken all and the manifest gives no number.
    async fn restart(&self, live: &Reply) -> Result<bool, ApiError> {
        #[derive(serde::Deserialize)]
        struct Scaled {
            spec: crate::live::Spec,
        }
        let manifest = &self.plain.as_ref().unwrap_or(&self.body).tree;
        let is_stopped = self.target.resource.group() == "apps"
            && manifest["spec"]["replicas"].is_null()
            && (live.json::<Scaled>()).is_ok_and(|live| live.spec.replicas == Some(0))
            && Metadata::parse(live.bytes())?
                .must_have_replica(&self.store.settings, &self.ignored);
        if is_stopped {
            let patch = json!({"spec": {"replicas": 1}}).to_string();
            let request = Request::merge_patch(self.target.path(), patch);
            (self.request(request.query("fieldManager", FIELD_MANAGER), false)).await?;
        }
        Ok(is_stopped)
    }

    pub(crate) async fn read(&self, whole: bool) -> Result<Option<Reply>, ApiError> {
        let request = Request::get(self.target.path());
        let request = match whole || self.whole {
            true => request,
            false => request.metadata_only(),
        };
        match self.store.client.send(&request).await {
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
            other => other.map(Some),
        }
    }

    pub(crate) fn creation(&self) -> Result<Request, ApiError> {
        let collection = self.target.resource.path(self.target.key.namespace(), "");
        let body = self.plain.as_ref().unwrap_or(&self.body);
        Ok(Request::create(collection, body.to_bytes()?)
            .query("fieldManager", &self.store.settings.manager))
    }

    pub(crate) async fn send(&self, request: Request) -> Result<Reply, ApiError> {
        self.request(request, self.whole).await
    }

    pub(crate) async fn request(&self, request: Request, whole: bool) -> Result<Reply, ApiError> {
        let request = match whole {
            true => request,
            false => request.metadata_only(),
        };
        (self.store.client.send(&request).await).map_err(|error| match error.kind() {
            // It was there a moment ago, or what it refers to is not there yet.
            ErrorKind::NotFound => ApiError::new(ErrorKind::Conflict, error),
            _ => self.body.redact(error),
        })
    }
}

fn is_refusal(error: &ApiError) -> bool {
    !error.is_transient() && matches!(error.kind(), ErrorKind::Forbidden | ErrorKind::Invalid)
}
