//! Effects as the API server reports them. Every request is a read or a dry run.

use std::collections::HashMap;

use futures::{StreamExt, stream};
use plimsoll_apply::{Applier, Options, Preview};
use plimsoll_clusterversion::{
    NAMESPACE, cluster,
    prepare::{self, Settings, Step},
};
use plimsoll_component::Outline;
use plimsoll_manifest::{Manifest, ObjectId};
use plimsoll_runtime::{ApiError, Client, ErrorKind, Request, Trigger};
use serde_json::Value;

use crate::{
    compare,
    diff::{self, After},
    effect::{Action, Effect},
};

const REQUESTS_IN_FLIGHT: usize = 8;

/// An object that another needs, by what is known of it from the other's manifest.
#[derive(PartialEq, Eq, Hash)]
enum Need {
    Namespace(String),
    /// The CRD of this group and kind.
    Kind(String, String),
}

impl Need {
    fn kind_of(id: &ObjectId) -> Self {
        Self::Kind(id.group().into(), id.kind().into())
    }

    fn met_by(manifest: &Manifest) -> Option<Self> {
        if let Some(defined) = manifest.defined_kind() {
            return Some(Self::Kind(defined.group().into(), defined.kind().into()));
        }
        let id = manifest.id();
        (id.is("", "Namespace")).then(|| Self::Namespace(id.name().into()))
    }
}

/// Where a step comes in the order of a rollout.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct Place {
    /// Stages run one after another.
    pub(crate) stage: usize,
    /// The groups of one stage run concurrently.
    pub(crate) group: usize,
}

pub(crate) struct DryRun<'a> {
    client: &'a Client,
    applier: Applier,
    options: Options,
    /// `None` for a component, whose manifests are sent as they are.
    settings: Option<Result<Settings, ApiError>>,
}

impl<'a> DryRun<'a> {
    pub(crate) async fn of_release(client: &'a Client, options: Options, steps: &[Step]) -> Self {
        let settings = Some(cluster::settings(client).await);
        let applier = Applier::new(
            client,
            cluster::apply_settings(NAMESPACE),
            &Trigger::default(),
        );
        let sent = steps
            .iter()
            .filter(|step| step.action != prepare::Action::Skip);
        applier.expect(sent.map(|step| &step.manifest));
        Self {
            client,
            applier,
            options,
            settings,
        }
    }

    pub(crate) fn of_component(client: &'a Client, outline: &Outline) -> Self {
        Self {
            client,
            applier: outline.applier(client),
            options: Options::new(),
            settings: None,
        }
    }

    /// `places` has one entry for each step. `home` is the namespace of manifests that name none.
    pub(crate) async fn effects(
        &self,
        steps: &[Step],
        places: &[Place],
        home: &str,
    ) -> Vec<Effect> {
        let requests = Vec::from_iter(steps.iter().map(|step| self.effect(step)));
        let results: Vec<_> = stream::iter(requests)
            .buffered(REQUESTS_IN_FLIGHT)
            .collect()
            .await;

        // The server judged each manifest against the cluster as it is, not as the ones before leave it.
        let mut providers = HashMap::new();
        for (at, step) in steps.iter().enumerate().rev() {
            if compare::is_applied(step) {
                providers.extend(Need::met_by(&step.manifest).map(|need| (need, at)));
            }
        }
        let judge = |at: usize, error: &ApiError| {
            let id = &compare::placed(steps[at].manifest.id(), home);
            let (need, what) = match error.kind() {
                ErrorKind::NamespaceMissing => {
                    (Need::Namespace(id.namespace().into()), "namespace")
                }
                ErrorKind::NoSuchKind | ErrorKind::Invalid => (Need::kind_of(id), "kind"),
                _ => return Effect::new(Action::Unknown).noting(error),
            };
            let is_new =
                |by: &usize| !matches!(&results[*by], Ok(e) if e.action == Action::Unchanged);
            // A group waits for what another group of its stage creates.
            let in_time = |by: usize| {
                by < at || (places[by].stage == places[at].stage && places[by] != places[at])
            };
            match (error.kind(), providers.get(&need).copied().filter(is_new)) {
                (ErrorKind::NamespaceMissing, _) if !home.is_empty() && id.namespace() == home => {
                    Effect::new(Action::Create)
                        .noting("not validated, since its namespace is new too")
                }
                (ErrorKind::Invalid, Some(by)) if in_time(by) => Effect::new(Action::Unknown)
                    .noting(format!(
                        "its CRD changes first, and the present one refuses it: {error}"
                    )),
                (_, Some(by)) if in_time(by) => Effect::new(Action::Create)
                    .noting(format!("not validated, since its {what} is new too")),
                (ErrorKind::Invalid, _) | (_, None) => Effect::new(Action::Fail).noting(error),
                (_, Some(by)) => Effect::new(Action::Fail).noting(format!(
                    "its {what} comes only later, in {}",
                    steps[by].manifest.origin()
                )),
            }
        };
        let effects = (results.iter().enumerate())
            .map(|(at, result)| result.clone().unwrap_or_else(|error| judge(at, &error)));
        compare::once_each(steps, effects)
    }

    async fn effect(&self, step: &Step) -> Result<Effect, ApiError> {
        if step.action == prepare::Action::Delete {
            return match self.read(&step.manifest).await {
                Ok(Some(_)) => Ok(Effect::new(Action::Delete)),
                Err(error) if error.kind() != ErrorKind::NoSuchKind => Err(error),
                _ => Ok(compare::already_deleted()),
            };
        }
        if !compare::is_applied(step) {
            return Ok(Effect::intended(step));
        }
        let needs_settings = prepare::settings_used(&step.manifest).next().is_some();
        let prepared = match &self.settings {
            None => Ok(step.manifest.clone()),
            Some(Ok(settings)) => prepare::prepare(&step.manifest, settings),
            Some(Err(error)) if needs_settings => {
                return Ok(Effect::new(Action::Unknown).noting(error));
            }
            Some(Err(_)) => prepare::prepare(&step.manifest, &Settings::default()),
        };
        let manifest = match prepared {
            Ok(manifest) => manifest,
            Err(error) => return Ok(Effect::new(Action::Fail).noting(error)),
        };
        let id = manifest.id();
        Ok(match self.applier.preview(&manifest, &self.options).await {
            Ok(Preview::Create) => Effect::new(Action::Create),
            Ok(Preview::Keep) => Effect::kept(),
            Ok(Preview::Update { live, after }) => {
                Effect::changed(id, diff::between(id, live, after, After::Whole))
            }
            Ok(Preview::Recreate { live, after }) => {
                Effect::recreated(id, diff::between(id, live, after, After::Manifest))
            }
            Ok(_) => Effect::new(Action::Unknown),
            // A dry run needs permission to write. A user who may only read still gets a comparison.
            Err(error) if error.kind() == ErrorKind::Forbidden => {
                let Ok(live) = self.read(&manifest).await else {
                    return Err(error);
                };
                let compared = live.map_or(Effect::new(Action::Create), |live| {
                    compare::with_stored(step, &manifest, live)
                });
                compared.unconfirmed(&error)
            }
            Err(error) => return Err(error),
        })
    }

    async fn read(&self, manifest: &Manifest) -> Result<Option<Value>, ApiError> {
        let request = Request::get(self.applier.locate(manifest).await?.path());
        match self.client.send(&request).await {
            Err(error)
                if matches!(
                    error.kind(),
                    ErrorKind::NotFound | ErrorKind::NamespaceMissing
                ) =>
            {
                Ok(None)
            }
            reply => reply?.json().map(Some),
        }
    }
}
