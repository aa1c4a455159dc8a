//! One contender's turn: a fresh sandbox, an install and the updates.

use anyhow::Context;
use plimsoll_sandbox::Program;

use super::{
    floor,
    operator::{Operator, until_idle},
    release::Release,
    stage::{Cost, Stage, USER},
    table::Table,
    tools,
};

pub(super) const FLOOR: &str = "Floor";
pub(super) const BINARY: &str = "Binary, MB";
pub(super) const PER_MANIFEST: &str = "Install: requests per manifest";

#[derive(Clone, Copy)]
pub(super) enum Contender<'a> {
    Floor,
    Operator(&'a Operator),
    Kubectl,
    Helm,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Step {
    Install,
    /// Every manifest changes.
    FullUpdate,
    /// Each component's Deployment and ClusterOperator change.
    SmallUpdate,
}

/// The releases of one turn.
#[derive(Clone)]
pub(super) struct Rollouts {
    pub(super) install: Release,
    pub(super) updates: Vec<(Step, Release)>,
}

/// The names of a step's rows.
impl Step {
    fn row(self, measure: &str) -> String {
        match self {
            Self::Install => format!("Install: {measure}"),
            Self::FullUpdate => format!("Full update: {measure}"),
            Self::SmallUpdate => format!("Small update: {measure}"),
        }
    }

    pub(super) fn time(self) -> String {
        self.row("time, s")
    }

    pub(super) fn requests(self) -> String {
        self.row("requests")
    }

    pub(super) fn cpu(self) -> String {
        self.row("CPU, s")
    }

    pub(super) fn peak(self) -> String {
        self.row("peak memory, MiB")
    }
}

impl Contender<'_> {
    pub(super) fn name(self) -> &'static str {
        match self {
            Self::Floor => FLOOR,
            Self::Operator(operator) => operator.name(),
            Self::Kubectl => "kubectl",
            Self::Helm => "Helm",
        }
    }

    /// The floor and the peer operator treat a small update as a full one, so it would only repeat their figures.
    fn takes(self, step: Step) -> bool {
        match self {
            Self::Floor => step != Step::SmallUpdate,
            Self::Operator(operator) => step != Step::SmallUpdate || !operator.is_peer(),
            Self::Kubectl | Self::Helm => true,
        }
    }

    /// A step's figures are added only once every one of its manifests has been found in the cluster.
    pub(super) async fn take_turn(self, table: &Table, rollouts: &Rollouts) -> anyhow::Result<()> {
        let (mut stage, column) = (Stage::new(&rollouts.install).await?, self.name());
        let updates = (rollouts.updates.iter()).map(|(step, release)| (*step, release));
        let steps = std::iter::once((Step::Install, &rollouts.install)).chain(updates);
        for (step, release) in steps.filter(|(step, _)| self.takes(*step)) {
            let (cost, requests) = self.roll_out(&mut stage, release).await?;
            (release.check_stored(&stage.sandbox).await)
                .with_context(|| step.row("the cluster does not hold the release"))?;
            table.add(&step.time(), column, cost.seconds);
            table.add(&step.requests(), column, requests as f64);
            if step == Step::Install {
                let per_manifest = requests as f64 / release.manifests.len() as f64;
                table.add(PER_MANIFEST, column, per_manifest);
            }
            table.add(&step.cpu(), column, cost.cpu_seconds);
            table.add(&step.peak(), column, cost.peak_mib);
        }
        Ok(())
    }

    /// Returns the cost and the number of requests.
    async fn roll_out(self, stage: &mut Stage, release: &Release) -> anyhow::Result<(Cost, usize)> {
        let mut audit = stage.sandbox.audit(USER).await;
        let cost = match self {
            Self::Floor => floor::apply(stage, release).await?,
            Self::Kubectl => tools::kubectl(stage, release).await?,
            Self::Helm => tools::helm(stage, release).await?,
            Self::Operator(operator) => {
                let running = operator.roll_out(stage, release, &[]).await?;
                let requests = until_idle(&mut audit).await.len();
                let cost = running.cost()?;
                running.stop().await?;
                return Ok((cost, requests));
            }
        };
        Ok((cost, audit.take().await.len()))
    }

    pub(super) async fn add_binary_size(self, table: &Table) -> anyhow::Result<()> {
        let program = match self {
            Self::Floor => return Ok(()),
            Self::Operator(operator) => operator.program().to_owned(),
            Self::Kubectl => Program::Kubectl.locate().await?,
            Self::Helm => Program::Helm.locate().await?,
        };
        table.add(BINARY, self.name(), program.metadata()?.len() as f64 / 1e6);
        Ok(())
    }
}
