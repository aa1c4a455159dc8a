//! Effects by the API server's own account. Every request is a read or a dry run.

use std::collections::HashMap;

use futures::{StreamExt, stream};
use plimsoll_apply::{Applier, Options, Preview};
use plimsoll_clusterversion::{
    NAMESPACE, cluster,
    prepare::{self, Settings, Step},
};
use plimsoll_component::Outline;
use plimsoll_manifest::{Manifest, ObjectId};
use plimsoll_payload::Order;
use plimsoll_runtime::{ApiError, Client, ErrorKind, Request, Trigger};
use serde::Deserialize;
use serde_json::Value;

use super::{
    Action, Effect,
    choose::Choice,
    compare,
    diff::{self, After},
};

const AT_ONCE: usize = 8;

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
        // Typed, so that the schema is skipped and not built.
        #[derive(Deserialize)]
        struct Crd {
            spec: Spec,
        }
        #[derive(Deserialize)]
        struct Spec {
            group: String,
            names: Names,
        }
        #[derive(Deserialize)]
        struct Names {
            kind: String,
        }
        let id = manifest.id();
        if id.is("apiextensions.k8s.io", "CustomResourceDefinition") {
            let Crd { spec } = serde_json::from_str(manifest.json()).ok()?;
            return Some(Self::Kind(spec.group, spec.names.kind));
        }
        (id.is("", "Namespace")).then(|| Self::Namespace(id.name().into()))
    }
}

pub(super) struct DryRun<'a> {
    client: &'a Client,
    applier: Applier,
    options: Options,
    /// `None` for a component, whose manifests are sent as they are.
    settings: Option<Result<Settings, ApiError>>,
}

pub(super) async fn effects(client: &Client, choice: &Choice, steps: &[Step]) -> Vec<Effect> {
    let run = DryRun {
        client,
        applier: Applier::new(
            client,
            cluster::apply_settings(NAMESPACE),
            &Trigger::default(),
        ),
        options: (choice.cluster_version.as_ref())
            .filter(|_| choice.selection.sets_owner_references())
            .map_or(Options::new(), cluster::apply_options),
        settings: Some(cluster::settings(client).await),
    };
    run.applier.expect(
        steps
            .iter()
            .filter(|step| step.action != prepare::Action::Skip)
            .map(|step| &step.manifest),
    );
    let order = match choice.installing {
        true => Order::Parallel,
        false => Order::ByRunLevel,
    };
    let mut places = Vec::new();
    for (stage, nodes) in choice.selection.stages(order).iter().enumerate() {
        for node in nodes.nodes() {
            places.extend(node.range().map(|_| (stage, node.range().start)));
        }
    }
    run.effects(steps, &places, "").await
}

impl<'a> DryRun<'a> {
    pub(super) fn of_component(client: &'a Client, outline: &Outline) -> Self {
        Self {
            client,
            applier: outline.applier(client),
            options: Options::new(),
            settings: None,
        }
    }

    /// `places` gives each step's stage, and which of that stage's sequences it is in. `home` is the namespace of
    /// manifests that name none.
    pub(super) async fn effects(
        &self,
        steps: &[Step],
        places: &[(usize, usize)],
        home: &str,
    ) -> Vec<Effect> {
        let tries = Vec::from_iter(steps.iter().map(|step| self.effect(step)));
        let results: Vec<_> = stream::iter(tries).buffered(AT_ONCE).collect().await;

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
            // A node waits for what another node of its stage brings.
            let in_time =
                |by: usize| by < at || (places[by].0 == places[at].0 && places[by] != places[at]);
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
            // A dry run needs the right to write. One who may only read still gets a comparison.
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
