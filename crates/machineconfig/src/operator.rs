//! The tasks, in order, and what they add to the status.

use plimsoll_api::RelatedObject;
use plimsoll_clusteroperator::Pass;
use plimsoll_conditions::Reason;
use plimsoll_manifest::{Errors, Manifest};
use plimsoll_rollout::{Batch, Context, Operator, Plan};
use plimsoll_runtime::{ApiError, Client, Trigger};
use plimsoll_tasks::{Failure, Outcome};

use crate::{
    config::Config,
    controller_config::{self, Writer},
    names::{CONTROLLER_CONFIG, GROUP},
    operand::{Operand, built_in_pools},
    pools::{self, Expected},
    render::Renderer,
    watches::{Watches, all},
};

/// The note that stands from our change of the ControllerConfig until the required pools have it.
const RECONFIGURING: &str = "reconfiguring";

#[derive(Clone, Copy)]
enum Task {
    Pools,
    Deploy(Operand),
    RequiredPools,
}

const TASKS: [(&str, Task); 5] = [
    ("MachineConfigPools", Task::Pools),
    ("MachineConfigDaemon", Task::Deploy(Operand::Daemon)),
    ("MachineConfigController", Task::Deploy(Operand::Controller)),
    ("MachineConfigServer", Task::Deploy(Operand::Server)),
    ("RequiredPools", Task::RequiredPools),
];

/// What `RenderConfig` gave: the configuration, and the manifests of each of [`TASKS`].
struct Rendered {
    config: Config,
    manifests: Vec<Vec<Manifest>>,
}

impl Rendered {
    fn new(config: Config) -> Result<Self, Errors> {
        let manifests = TASKS.iter().map(|(_, task)| match task {
            Task::Pools => built_in_pools(),
            Task::Deploy(operand) => operand.manifests(&config.settings),
            Task::RequiredPools => Ok(Vec::new()),
        });
        Ok(Self {
            manifests: manifests.collect::<Result<_, _>>()?,
            config,
        })
    }
}

pub(crate) struct MachineConfigOperator {
    renderer: Renderer,
    watches: Watches,
    writer: Writer,
    rendered: Option<Rendered>,
}

impl MachineConfigOperator {
    pub(crate) fn new(
        client: &Client,
        trigger: &Trigger,
        renderer: Renderer,
        build_version: Option<String>,
    ) -> Self {
        let watches = Watches::start(client, trigger);
        let writer = Writer::new(client, watches.controller_config.clone(), build_version);
        Self {
            renderer,
            watches,
            writer,
            rendered: None,
        }
    }

    async fn deploy(
        &self,
        operand: Operand,
        manifests: &[Manifest],
        config: &Config,
        context: &Context,
    ) -> Result<Outcome, ApiError> {
        let outcome = context.roll_out(&Batch::new(manifests)).await;
        let Some(workload) = manifests.last().filter(|_| outcome.is_done()) else {
            return Ok(outcome);
        };
        let generation = context
            .applier()
            .observe(workload)
            .await?
            .map(|live| live.generation());
        let outcome = self
            .watches
            .workload(workload.id())?
            .unwrap_or_default()
            .carries(
                workload.id(),
                config.settings.images.of(operand),
                generation,
            );
        if !outcome.is_done() || operand != Operand::Controller {
            return Ok(outcome);
        }
        // Only now, so that the old controller never renders the new release's settings.
        let live = self
            .writer
            .write(config, || {
                context.set_note(RECONFIGURING, Some(true.into()))
            })
            .await?;
        Ok(controller_config::completion(&live))
    }

    fn required_pools(&self, config: &Config, context: &Context) -> Result<Outcome, ApiError> {
        let expected = Expected {
            version: &config.settings.version,
            controller_image: config.settings.images.of(Operand::Controller),
            os_image: config.os_image(),
        };
        let outcome = pools::required(
            &all(&self.watches.pools)?,
            &self.watches.machine_configs.list()?,
            expected,
        );
        if outcome.is_done() {
            context.set_note(RECONFIGURING, None);
        }
        Ok(outcome)
    }
}

impl Operator for MachineConfigOperator {
    async fn render(&mut self, context: &Context) -> Result<Plan, Outcome> {
        self.watches.settled().await;
        let config = self
            .renderer
            .render(&self.watches, context.reported().version("operator"))?;
        let rendered = match self
            .rendered
            .take()
            .filter(|rendered| rendered.config == config)
        {
            Some(unchanged) => unchanged,
            None => Rendered::new(config).map_err(Failure::new)?,
        };
        let Rendered { config, manifests } = self.rendered.insert(rendered);
        let mut plan = Plan::new();
        for (name, image) in
            Operand::ALL.map(|operand| (operand.version_name(), config.settings.images.of(operand)))
        {
            plan = plan.operand(name, image);
        }
        if let Some(image) = &self.renderer.identity.image {
            plan = plan.operand("operator-image", image);
        }
        Ok(TASKS
            .iter()
            .zip(manifests.iter())
            .fold(plan, |plan, ((name, _), manifests)| {
                plan.task(*name, manifests)
            }))
    }

    async fn run(&self, name: &str, context: &Context) -> Outcome {
        let index = TASKS.iter().position(|(known, _)| *known == name);
        let (Some(index), Some(Rendered { config, manifests })) = (index, &self.rendered) else {
            return Failure::new(format!("{name} is not a task of this pass")).into();
        };
        let outcome = match TASKS[index].1 {
            Task::Pools => Ok(context
                .roll_out(&Batch::new(&manifests[index]).create_only())
                .await),
            Task::Deploy(operand) => {
                self.deploy(operand, &manifests[index], config, context)
                    .await
            }
            Task::RequiredPools => self.required_pools(config, context),
        };
        let outcome = outcome.unwrap_or_else(Outcome::from);
        if !outcome.is_done() && context.note(RECONFIGURING).is_some() {
            context.set_rolling_out();
        }
        outcome
    }

    fn annotate(&self, pass: &mut Pass) {
        let objects = [
            ("controllerconfigs", CONTROLLER_CONFIG),
            ("machineconfigpools", "master"),
            ("machineconfigpools", "worker"),
            ("machineconfigpools", ""),
            ("machineconfigs", ""),
        ];
        pass.relate(objects.map(|(resource, name)| RelatedObject::new(GROUP, resource, "", name)));
        pass.relate([RelatedObject::new("", "nodes", "", "")]);
        // Pools that cannot be read leave what was last said of them.
        if let Ok(pools) = self.watches.pools.list() {
            pass.set_extension(
                pools
                    .iter()
                    .map(|pool| (pool.name().to_owned(), pools::message(pool).into()))
                    .collect(),
            );
            pass.set_upgradeable(
                pools::upgrade_blocker(&pools)
                    .map(|message| (Reason::from_static("DegradedPool"), message)),
            );
        }
    }
}
