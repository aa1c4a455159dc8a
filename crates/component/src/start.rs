//! `component start`: the operator.

use std::{collections::BTreeSet, path::Path, sync::Arc};

use plimsoll_clusteroperator::Pass;
use plimsoll_inventory::{Owner, Pruning};
use plimsoll_manifest::Errors;
use plimsoll_rollout::{Batch, Context, Operator, Plan, Runner};
use plimsoll_runtime::{Client, Error, FileChanges, Process, ProcessArgs, Trigger};
use plimsoll_tasks::{Failure, Outcome};

use crate::{
    SourceArgs,
    component::{Component, Source},
    gates::TaskGates,
    mounted::{self, Mounted},
    old_files::OldFiles,
};

/// The flags of `component start`.
#[derive(Debug, clap::Args)]
pub struct StartArgs {
    #[command(flatten)]
    source: SourceArgs,

    /// The pull spec of this operator, reported as the version `operator-image`
    #[arg(long, value_name = "IMAGE", env = "OPERATOR_IMAGE")]
    operator_image: Option<String>,

    /// The object that DIR is mounted from, as `render` sets it; those of earlier versions are then deleted
    #[arg(long, value_name = "KIND/NAME", env = mounted::VARIABLE)]
    files: Option<Mounted>,

    #[command(flatten)]
    process: ProcessArgs,
}

pub(crate) async fn run(args: StartArgs) -> Result<(), Error> {
    let (source, trigger) = (args.source.into_source(), Trigger::new());
    let mut changes = FileChanges::new(&trigger)?;
    let (component, pruning) = load(&source, &mut changes).map_err(Error::usage)?;
    for warning in &crate::bundle::warnings(&source.folder, &component) {
        tracing::warn!("{warning}");
    }
    let (name, namespace, version) = (
        component.name.clone(),
        component.namespace.clone(),
        source.version.clone(),
    );
    let settings = component.settings();
    let process = Process::start(&component.operator_name(), &args.process).await?;
    tracing::info!("starting the component {name} at version {version}");
    let old_files =
        (args.files).map(|own| Arc::new(OldFiles::new(process.client(), &component, own)));
    let mut operator = ComponentOperator {
        client: process.client().clone(),
        trigger: trigger.clone(),
        image: args.operator_image.filter(|image| !image.is_empty()),
        source,
        changes,
        component,
        pruning,
        last_load_failed: false,
        gates: None,
        old_files: old_files.clone(),
    };
    let work = async {
        let runner = Runner::new(&process, &name, &namespace, &version, settings, &trigger);
        match &old_files {
            None => runner.run(&mut operator).await,
            Some(old_files) => tokio::select! {
                () = runner.run(&mut operator) => {}
                () = old_files.run() => {}
            },
        }
    };
    process.lead(&namespace, &name, work).await.map(drop)
}

fn load(source: &Source, changes: &mut FileChanges) -> Result<(Component, Pruning), Errors> {
    let mut watched = BTreeSet::new();
    let component = source.load(&mut |path: &Path| {
        if path.exists()
            && watched.insert(path.to_owned())
            && let Err(error) = changes.watch(path)
        {
            tracing::warn!("{error}; a change there needs a restart");
        }
    })?;
    for declaration in &component.declarations {
        tracing::info!(
            "{}: skipping {}, which declares what a release expects",
            declaration.origin(),
            declaration.id()
        );
    }
    let pruning = component.pruning_in(&source.folder, &watched);
    Ok((component, pruning))
}

struct ComponentOperator {
    client: Client,
    trigger: Trigger,
    image: Option<String>,
    source: Source,
    changes: FileChanges,
    /// The last version that loaded without errors.
    component: Component,
    pruning: Pruning,
    last_load_failed: bool,
    gates: Option<TaskGates>,
    old_files: Option<Arc<OldFiles>>,
}

impl ComponentOperator {
    fn reload(&mut self) -> Result<(), Failure> {
        if self.changes.take_changed() || self.last_load_failed {
            self.last_load_failed = true;
            let (new, pruning) = load(&self.source, &mut self.changes).map_err(Failure::new)?;
            if (&new.name, &new.namespace) != (&self.component.name, &self.component.namespace) {
                let folder = self.source.folder.display();
                return Err(Failure::new(format!(
                    "{folder}: the component's name or namespace has changed, which requires a restart"
                )));
            }
            (self.component, self.pruning, self.last_load_failed) = (new, pruning, false);
        }
        Ok(())
    }

    async fn enabled_gates(&mut self, context: &Context) -> Result<BTreeSet<String>, Outcome> {
        let names = self.component.gates();
        if names.is_empty() {
            self.gates = None;
            TaskGates::forget(context);
            return Ok(names);
        }
        let gates = self
            .gates
            .get_or_insert_with(|| TaskGates::start(&self.client, &self.trigger));
        Ok(gates.enabled(names, &self.source.version, context).await?)
    }
}

impl Operator for ComponentOperator {
    async fn render(&mut self, context: &Context) -> Result<Plan, Outcome> {
        self.reload()?;
        let enabled = self.enabled_gates(context).await?;
        let allowed =
            |gate: &str| enabled.contains(gate.trim_start_matches('-')) != gate.starts_with('-');
        let (tasks, skipped): (Vec<_>, Vec<_>) = (self.component.tasks.iter())
            .partition(|task| task.gate.as_deref().is_none_or(allowed));
        let operands = self
            .component
            .operands
            .iter()
            .map(|(name, version)| (name.as_str(), version));
        let operands = operands.chain(self.image.iter().map(|image| ("operator-image", image)));
        let plan = operands.fold(Plan::new(), |plan, (name, version)| {
            plan.operand(name, version)
        });
        let plan = (plan.skip(skipped.iter().flat_map(|task| &task.manifests)))
            .pruning(self.pruning.clone())
            .ignore(&self.component.ignore);
        Ok((tasks.iter()).fold(plan, |plan, task| plan.task(&task.name, &task.manifests)))
    }

    async fn run(&self, name: &str, context: &Context) -> Outcome {
        match self.component.tasks.iter().find(|task| task.name == name) {
            Some(task) => {
                let batch = Batch::new(&task.manifests).timeout(task.timeout);
                (context.roll_out(&batch.awaiting(&self.component.awaiting))).await
            }
            None => Failure::new(format!("there is no task {name}")).into(),
        }
    }

    fn annotate(&self, pass: &mut Pass) {
        if let Some(old_files) = self.old_files.as_ref().filter(|_| pass.is_complete()) {
            old_files.note_deployed();
        }
    }

    fn owner(&self) -> Owner {
        Owner::Component
    }

    fn must_restart(&self) -> bool {
        self.gates.as_ref().is_some_and(TaskGates::have_changed)
    }
}
