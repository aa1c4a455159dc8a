//! What each task applies, and what else it does.

use std::{sync::Arc, time::Duration};

use jiff::Timestamp;
use plimsoll_clusteroperator::Pass;
use plimsoll_manifest::Manifest;
use plimsoll_rollout::{Batch, Context, Plan, Task as _, TypedOperator, TypedPlan};
use plimsoll_runtime::{ApiError, Client, Trigger};
use plimsoll_tasks::{Failure, Outcome, Wait};
use serde_json::{Value, json};

use crate::{
    config::{
        Config,
        sources::{API_SERVER_CA, KUBECONFIG_DATA},
    },
    controller_config::{self, stale_as_conflict},
    json::text,
    names::{CLUSTER, MASTER, Operand},
    operand::{admission, built_in_pools, network},
    pools::{self, Expected},
    render::Renderer,
    status,
    task::{Kind, Task},
    timer,
    upkeep::{
        boot_images::{self, Facts},
        builder::{self, Layering},
        configuration,
        kubeconfig_ca::{self, Step},
        nodes, published,
    },
    watches::{Watches, all},
};

/// The note that is kept from our change of the ControllerConfig until the required pools have it. Within one release
/// it holds the masters' `target` from before, and `since` when a new one has been awaited.
const RECONFIGURING: &str = "reconfiguring";
/// The controller renders 5 seconds after it has completed the ControllerConfig, and nothing says that it has if the
/// result is the same.
const RENDER_DELAY: Duration = Duration::from_secs(10);

pub(crate) struct MachineConfigOperator {
    client: Client,
    trigger: Trigger,
    renderer: Renderer,
    watches: Watches,
    controller_config: controller_config::Writer,
    configuration: configuration::Writer,
}

impl MachineConfigOperator {
    pub(crate) fn new(
        client: &Client,
        trigger: &Trigger,
        renderer: Renderer,
        build_version: Option<String>,
    ) -> Self {
        let watches = Watches::start(client, trigger);
        Self {
            client: client.clone(),
            trigger: trigger.clone(),
            renderer,
            controller_config: controller_config::Writer::new(
                client,
                watches.controller_config.clone(),
                build_version,
            ),
            configuration: configuration::Writer::default(),
            watches,
        }
    }

    async fn objects(&self, kind: Kind, config: &Config) -> Result<Vec<Value>, Outcome> {
        let (watches, settings) = (&self.watches, &config.settings);
        Ok(match kind {
            Kind::Pools => [
                built_in_pools(settings.platform.has_arbiter()),
                builder::prebuilt_images(watches)?,
            ]
            .concat(),
            Kind::Deploy(operand) => operand.objects(settings),
            Kind::NetworkPolicies => network::policies(),
            Kind::AdmissionPolicies => {
                let configuration = watches.configuration.get("", CLUSTER)?.unwrap_or_default();
                let gates = watches.gates(&settings.version)?;
                admission::objects(admission::Optional {
                    control_plane_boot_images: boot_images::covers_control_plane(
                        &configuration["status"],
                        &gates,
                    ),
                    os_streams: config.os_streams && watches.streams.get("", CLUSTER)?.is_some(),
                    internal_release: watches.internal_release.get("", CLUSTER)?.is_some(),
                })
            }
            Kind::RegistryCas => vec![published::registry_cas(&config.spec)],
            Kind::UserData => {
                let address = settings.platform.ignition_address().map_err(Failure::new)?;
                let pools = all(&watches.pools)?;
                let pools = pools
                    .iter()
                    .filter(|pool| pool.metadata.deletion_timestamp.is_none());
                pools
                    .map(|pool| published::user_data(pool, &address, &config.spec.root_ca_data.0))
                    .collect()
            }
            Kind::Builder if watches.os_configs.is_served() => {
                let layering = Layering::read(watches)?;
                let nodes = match layering.is_used() {
                    true => watches.nodes(&self.client, &self.trigger).await?,
                    false => Vec::new(),
                };
                layering.objects(settings, &nodes).map_err(Failure::new)?
            }
            Kind::Builder
            | Kind::RequiredPools
            | Kind::Configuration
            | Kind::Nodes
            | Kind::KubeconfigCa => Vec::new(),
        })
    }

    async fn attempt(&self, task: &Task, context: &Context) -> Result<Outcome, ApiError> {
        let (config, watches) = (&*task.config, &self.watches);
        let manifests = match &task.manifests {
            Ok(manifests) => &manifests[..],
            Err(outcome) => return Ok(outcome.clone()),
        };
        match task.kind {
            Kind::Pools => Ok(context.roll_out(&Batch::new(manifests).create_only()).await),
            Kind::Deploy(operand) => self.deploy(operand, manifests, config, context).await,
            Kind::RequiredPools => self.required_pools(config, context),
            Kind::Configuration if watches.configuration.is_served() => {
                self.publish_configuration(config).await
            }
            Kind::Nodes if watches.config_nodes.is_served() => {
                let nodes = watches.nodes(&self.client, &self.trigger).await?;
                nodes::sync(
                    &self.client,
                    &nodes,
                    &all(&watches.config_nodes)?,
                    &all(&watches.pools)?,
                )
                .await
            }
            Kind::Configuration | Kind::Nodes => Ok(Outcome::Done),
            Kind::NetworkPolicies => {
                let (allowing, denying) = manifests.split_at(manifests.len().saturating_sub(1));
                Ok(match context.roll_out(&Batch::new(allowing)).await {
                    Outcome::Done => context.roll_out(&Batch::new(denying)).await,
                    outcome => outcome,
                })
            }
            Kind::KubeconfigCa => self.rotate_ca().await.map(|()| Outcome::Done),
            Kind::AdmissionPolicies | Kind::RegistryCas | Kind::UserData | Kind::Builder => {
                Ok(context.roll_out(&Batch::new(manifests)).await)
            }
        }
    }

    async fn deploy(
        &self,
        operand: Operand,
        manifests: &[Manifest],
        config: &Config,
        context: &Context,
    ) -> Result<Outcome, ApiError> {
        let image = config.settings.images.of(operand);
        let mut outcome = context.roll_out(&Batch::new(manifests)).await;
        if let Some(workload) = manifests.last().filter(|_| outcome.is_done()) {
            let generation = context
                .applier()
                .observe(workload)
                .await?
                .map(|live| live.generation());
            let running = self.watches.workload(workload.id())?.unwrap_or_default();
            outcome = running.carries(workload.id(), image, generation);
        }
        if !outcome.is_done() {
            if operand != Operand::Server
                && let Err(error) = self.controller_config.refresh(config).await
            {
                tracing::warn!("{error}");
            }
            return Ok(outcome);
        }
        context.versions().set(operand.version_name(), image);
        if operand != Operand::Controller {
            return Ok(outcome);
        }
        // Only now, so that the old controller never renders the new release's settings.
        let (pools, target) = (self.watches.pools.list()?, self.masters_target()?);
        let note = |same_release: bool| {
            context.set_note(
                RECONFIGURING,
                Some(json!({"target": target.filter(|_| same_release).unwrap_or_default()})),
            );
        };
        let live = self.controller_config.write(config, &pools, note).await?;
        Ok(controller_config::completion(&live))
    }

    fn masters_target(&self) -> Result<Option<String>, ApiError> {
        let master = self.watches.pools.get("", MASTER)?;
        Ok(master.map(|pool| pool.spec.configuration.name.clone()))
    }

    fn required_pools(&self, config: &Config, context: &Context) -> Result<Outcome, ApiError> {
        let streams = self.watches.streams.get("", CLUSTER)?.unwrap_or_default();
        let expected = Expected {
            version: &config.settings.version,
            controller_image: config.settings.images.of(Operand::Controller),
            os_image: config.os_image(),
            streams: config.os_streams.then_some(&*streams),
        };
        let outcome = pools::required(
            &all(&self.watches.pools)?,
            &self.watches.machine_configs.list()?,
            expected,
        );
        if !outcome.is_done() {
            return Ok(outcome);
        }
        let note = context.note(RECONFIGURING).unwrap_or_default();
        if self
            .masters_target()?
            .is_some_and(|target| note["target"] == target)
        {
            let now = Timestamp::now();
            let since = text(&note["since"]).parse().unwrap_or(now);
            if let Some(left) = timer::remaining(since, RENDER_DELAY, now) {
                context.set_note(
                    RECONFIGURING,
                    Some(json!({"target": note["target"], "since": since})),
                );
                timer::fire_after(&self.trigger, left);
                return Ok(
                    Wait::new("the controller has yet to render the changed settings").into(),
                );
            }
        }
        context.set_note(RECONFIGURING, None);
        Ok(outcome)
    }

    async fn publish_configuration(&self, config: &Config) -> Result<Outcome, ApiError> {
        let provisioning = all(&self.watches.provisioning)?;
        let facts = Facts {
            platform: &config.settings.platform,
            gates: &self.watches.gates(&config.settings.version)?,
            first_version: self.watches.first_version()?,
            provisions_from_url: provisioning
                .iter()
                .any(|object| !text(&object["spec"]["provisioningOSDownloadURL"]).is_empty()),
        };
        let live = self.watches.configuration.get("", CLUSTER)?;
        self.configuration
            .sync(&self.client, live.as_deref(), &facts)
            .await
    }

    async fn rotate_ca(&self) -> Result<(), ApiError> {
        let source = self
            .watches
            .api_server_ca
            .get(API_SERVER_CA.0, API_SERVER_CA.1)?;
        let copy = self
            .watches
            .kubeconfig_data
            .get(KUBECONFIG_DATA.0, KUBECONFIG_DATA.1)?;
        let announced = self.controller_config.is_rotating()?;
        match kubeconfig_ca::next(
            source.as_deref(),
            copy.as_deref(),
            announced,
            Timestamp::now(),
        ) {
            Step::Idle => {}
            Step::Wait(left) => timer::fire_after(&self.trigger, left),
            Step::Announce(yes) => {
                self.controller_config.set_rotating(yes).await?;
                self.trigger.fire();
            }
            Step::Write(wanted) => {
                let stored = match copy {
                    Some(_) => self.client.replace(&*wanted).await,
                    None => self.client.create(&*wanted).await,
                };
                let stored = stored.map_err(|error| {
                    stale_as_conflict(error).context(format_args!("cannot write {KUBECONFIG_DATA}"))
                })?;
                self.watches.kubeconfig_data.record(stored);
                self.trigger.fire();
            }
        }
        Ok(())
    }
}

impl TypedOperator for MachineConfigOperator {
    type Task = Task;

    async fn render(&mut self, context: &Context) -> Result<TypedPlan<Task>, Outcome> {
        self.watches.settled().await;
        let config = Arc::new(
            self.renderer
                .render(&self.watches, context.reported().version("operator"))?,
        );
        let mut plan = Plan::new();
        for operand in Operand::ALL {
            plan =
                plan.recorded_operand(&operand.version_name(), config.settings.images.of(operand));
        }
        if let Some(image) = &self.renderer.identity.image {
            plan = plan.operand("operator-image", image);
        }
        let mut tasks = Vec::new();
        for kind in Kind::ALL {
            tasks.push(Task::new(kind, &config, self.objects(kind, &config).await));
        }
        Ok(TypedPlan::new(plan, tasks))
    }

    async fn run(&self, task: &Task, context: &Context) -> Outcome {
        let outcome = self
            .attempt(task, context)
            .await
            .unwrap_or_else(Outcome::from);
        if !outcome.is_done() && !task.is_independent() && context.note(RECONFIGURING).is_some() {
            context.set_rolling_out();
        }
        outcome
    }

    fn annotate(&self, pass: &mut Pass) {
        status::annotate(pass, &self.watches, &self.renderer.identity.version);
    }
}
