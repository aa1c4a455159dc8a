//! What is measured, in which order and how often.

use std::path::PathBuf;

use anyhow::Context;
use plimsoll_sandbox::data_folder;
use tempfile::TempDir;

use super::{
    Args, adverse, commands,
    contender::{Contender, Rollouts, Step},
    generated,
    idle::Idle,
    nodes,
    operator::Operator,
    release::Release,
    report::Report,
    table::Table,
};

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub(super) enum Scenario {
    /// An install and two updates of the generated payload, beside the floor and the peers
    Generated,
    /// An install of the OpenShift payload, beside the floor and the peers
    #[value(alias = "real")]
    Openshift,
    /// An install and a small update of a generated payload ten times as large, beside the floor
    Large,
    /// Repairs, a restart and the requests of an idle operator
    Idle,
    /// An install and a wait among many unrelated objects
    #[value(alias = "pods")]
    Crowded,
    /// An install behind 20 ms of round-trip time
    #[value(alias = "distant")]
    Latency,
    /// An install while every tenth apply is answered 429
    Throttled,
    /// The machine-config operator's memory, with few nodes and with many
    Nodes,
    /// The commands that need no cluster
    #[value(alias = "build")]
    Commands,
}

pub(super) struct Bench<'a> {
    args: &'a Args,
    report: &'a Report,
    plimsoll: Operator,
    peer: Option<Operator>,
    /// Holds the generated releases.
    folder: TempDir,
    /// The real data, if it is there.
    data: Option<PathBuf>,
}

/// A payload on which the contenders take turns.
struct Comparison<'a> {
    scenario: Scenario,
    table: &'a Table,
    rollouts: Rollouts,
}

impl<'a> Bench<'a> {
    pub(super) fn new(
        args: &'a Args,
        plimsoll: PathBuf,
        report: &'a Report,
    ) -> anyhow::Result<Self> {
        let peer = args.peer.as_ref().map(|path| {
            (path.canonicalize()).with_context(|| format!("--peer {}", path.display()))
        });
        let data = data_folder().canonicalize().ok();
        if data.is_none() {
            let folder = data_folder();
            eprintln!(
                "What needs the real data is left out: {} is missing",
                folder.display()
            );
        }
        Ok(Self {
            args,
            report,
            plimsoll: Operator::plimsoll(plimsoll),
            peer: peer.transpose()?.map(Operator::peer),
            folder: tempfile::tempdir()?,
            data,
        })
    }

    pub(super) async fn run(&self) {
        let (args, report) = (self.args, self.report);
        if self.wants(Scenario::Commands) {
            let (table, plimsoll) = (&report.commands, self.plimsoll.program());
            if let Some(data) = &self.data {
                let inspect = async { commands::inspect(table, plimsoll, data) };
                report.attempt("commands: status and plan", inspect).await;
            }
            let build = async { commands::build(table, plimsoll, args.megabytes) };
            report.attempt("commands: release build", build).await;
        }
        let generate = async { self.generate(args.components.into(), true) };
        let Some(generated) = report.attempt("generating the payload", generate).await else {
            return;
        };
        let comparisons = self.comparisons(&generated).await;
        for comparison in &comparisons {
            self.compare(comparison).await;
        }
        self.idle_and_peer(&generated.install, &comparisons).await;
        for _ in 0..args.slow_runs {
            self.slow_scenarios(&generated.install).await;
        }
    }

    fn wants(&self, scenario: Scenario) -> bool {
        let named = [&*self.args.scenarios, &*self.args.only].concat();
        named.is_empty() || named.contains(&scenario)
    }

    fn generate(&self, components: usize, full_update: bool) -> anyhow::Result<Rollouts> {
        let release = |base: &str, version: &str| {
            let folder = self.folder.path().join(format!("{components}-{version}"));
            generated::write(&folder, [base, version], components)?;
            Release::read(&folder)
        };
        Ok(Rollouts {
            install: release("1.0.0", "1.0.0")?,
            updates: match full_update {
                true => vec![
                    (Step::FullUpdate, release("1.0.1", "1.0.1")?),
                    (Step::SmallUpdate, release("1.0.1", "1.0.2")?),
                ],
                false => vec![(Step::SmallUpdate, release("1.0.0", "1.0.1")?)],
            },
        })
    }

    async fn comparisons(&self, generated: &Rollouts) -> Vec<Comparison<'a>> {
        let mut comparisons = Vec::new();
        if self.wants(Scenario::Generated) {
            comparisons.push(Comparison {
                scenario: Scenario::Generated,
                table: &self.report.generated,
                rollouts: generated.clone(),
            });
        }
        if let Some(data) = (self.data.as_ref()).filter(|_| self.wants(Scenario::Openshift)) {
            let read = async { Release::read(&data.join("payload")) };
            let release = (self.report.attempt("reading the OpenShift payload", read)).await;
            comparisons.extend(release.map(|install| Comparison {
                scenario: Scenario::Openshift,
                table: &self.report.openshift,
                rollouts: Rollouts {
                    install,
                    updates: Vec::new(),
                },
            }));
        }
        comparisons
    }

    /// The contenders alternate, so that a slow period of the machine affects them all.
    async fn compare(&self, comparison: &Comparison<'_>) {
        let Args {
            runs, peer_runs, ..
        } = *self.args;
        // Helm stores a release in one Secret, for which the OpenShift payload is too large.
        let helm_runs = match comparison.scenario {
            Scenario::Openshift => 0,
            _ => peer_runs,
        };
        for run in 0..runs.max(peer_runs) {
            for (contender, runs) in [
                (Contender::Floor, runs),
                (Contender::Operator(&self.plimsoll), runs),
                (Contender::Kubectl, peer_runs),
                (Contender::Helm, helm_runs),
            ] {
                if run < runs {
                    self.turn(contender, comparison).await;
                }
            }
        }
    }

    async fn turn(&self, contender: Contender<'_>, comparison: &Comparison<'_>) {
        let scenario = format!("{:?}", comparison.scenario).to_lowercase();
        let name = format!("{scenario}: {}", contender.name());
        let turn = async {
            (contender.take_turn(comparison.table, &comparison.rollouts)).await?;
            match comparison.scenario == Scenario::Generated {
                true => contender.add_binary_size(comparison.table).await,
                false => Ok(()),
            }
        };
        self.report.attempt(&name, turn).await;
    }

    /// The peer spends minutes waiting for its own rate limit, and leaves the cores almost idle. So
    /// its turns on both payloads and Plimsoll's idle period run at the same time.
    async fn idle_and_peer(&self, release: &Release, comparisons: &[Comparison<'_>]) {
        let (report, table) = (self.report, &self.report.idle);
        let mut idle = None;
        if self.wants(Scenario::Idle) {
            let start = Idle::start(table, &self.plimsoll, release);
            idle = report.attempt("idle: repairs and a restart", start).await;
        }
        if let Some(peer) = &self.peer {
            for _ in 0..self.args.peer_runs {
                let turn = |comparison| self.turn(Contender::Operator(peer), comparison);
                futures::future::join_all(comparisons.iter().map(turn)).await;
            }
        }
        if let Some(idle) = idle {
            let count = idle.count_requests(table, self.args.idle);
            report.attempt("idle: requests", count).await;
        }
    }

    async fn slow_scenarios(&self, release: &Release) {
        let (args, report, plimsoll) = (self.args, self.report, &self.plimsoll);
        if self.wants(Scenario::Large) {
            let generate = async { self.generate(usize::from(args.components) * 10, false) };
            if let Some(rollouts) = (report.attempt("generating the large payload", generate)).await
            {
                let large = Comparison {
                    scenario: Scenario::Large,
                    table: &report.large,
                    rollouts,
                };
                self.turn(Contender::Floor, &large).await;
                self.turn(Contender::Operator(plimsoll), &large).await;
            }
        }
        if self.wants(Scenario::Latency) {
            let latency = adverse::latency(&report.adverse, plimsoll, release);
            report.attempt("latency", latency).await;
        }
        if self.wants(Scenario::Throttled) {
            let throttled = adverse::throttled(&report.adverse, plimsoll, release);
            report.attempt("throttled", throttled).await;
        }
        if self.wants(Scenario::Crowded) {
            let crowded = adverse::crowded(&report.adverse, plimsoll, release, args.unrelated);
            report.attempt("crowded", crowded).await;
        }
        if self.wants(Scenario::Nodes) {
            for count in [nodes::FEW, args.nodes] {
                let update = nodes::update(&report.nodes, plimsoll.program(), count, args.profile);
                report.attempt(&format!("nodes: {count}"), update).await;
            }
        }
    }
}
