//! `plimsoll status`: how far the release got, what it waits for and what needs attention.

mod nodes;
mod operators;
mod pool_view;
mod pools;
mod problems;
mod release;
mod report;
mod verdict;
mod view;
mod waits;
mod watch;

pub use nodes::{Node, Phase};
pub use operators::{Operator, Operators, Stage};
pub(crate) use operators::{is_left_behind, is_of_release};
pub use pools::{Pool, PoolState};
pub use release::{ConditionalUpdate, Estimate, Manifests, Release};
pub use report::{Impact, Level, Problem, Report, State, Wait};

use crate::{
    Answer, Error,
    source::{Kind, Scope, Snapshot, SourceArgs},
    term::OutputArgs,
};

/// The kinds that a [`Report`] is made from.
pub const KINDS: &[Kind] = &[
    Kind::ClusterVersion,
    Kind::ClusterOperator,
    Kind::MachineConfigPool,
    Kind::MachineConfig,
    Kind::Node,
    Kind::Lease,
];

const EXAMPLES: &str = "\
Examples:
  plimsoll status                          How is the cluster doing?
  plimsoll status --watch                  Follow an update
  plimsoll status --from-dir must-gather/  The same, after the fact
  plimsoll status -o json | jq -r .state   One word, for a script";

/// The options of `plimsoll status`.
#[derive(Clone, Debug, Default, clap::Args)]
#[command(after_help = EXAMPLES)]
#[non_exhaustive]
pub struct Args {
    /// Keep running: redraw on each change, or add lines when not on a terminal
    #[arg(short, long, conflicts_with = "from_dir")]
    pub watch: bool,

    /// Show every operator and node, whole messages, and where to read on
    #[arg(short, long)]
    pub details: bool,

    /// How to print.
    #[command(flatten)]
    pub output: OutputArgs,

    /// What to read.
    #[command(flatten)]
    pub source: SourceArgs,
}

/// Prints the report. The answer is no only if there was nothing to report on.
pub async fn run(args: Args) -> Result<Answer, Error> {
    if args.watch {
        return watch::run(&args).await;
    }
    let source = args.source.open(Scope::Release).await?;
    let report = Report::new(&source.snapshot(KINDS).await?);
    args.output
        .emit(&report, |report| report.page(args.details))?;
    Ok((report.release.is_some() || report.operators.total + report.pools.len() > 0).into())
}

impl Report {
    /// Judges a snapshot.
    pub fn new(snapshot: &Snapshot) -> Self {
        let cluster = snapshot.cluster_version.as_ref();
        let release = cluster.map(|cluster| Release {
            lease: snapshot.release_lease(),
            ..Release::new(cluster, snapshot.now)
        });
        let operators = Operators::new(snapshot, release.as_ref());
        let pools = pools::pools(snapshot, release.as_ref());
        let mut report = Self {
            now: plimsoll_api::whole_seconds(snapshot.now),
            saved: snapshot.saved,
            state: State::Unknown,
            verdict: String::new(),
            waiting_for: waits::waits(snapshot, release.as_ref(), &operators, &pools),
            problems: problems::problems(snapshot, release.as_ref(), &pools),
            missing: snapshot.missing(KINDS),
            release,
            operators,
            pools,
        };
        if waits::is_stuck(&report)
            && let Some(estimate) = report.release.as_mut().and_then(|r| r.estimate.as_mut())
        {
            estimate.remaining_seconds = None;
        }
        (report.state, report.verdict) = verdict::verdict(&report);
        report
    }
}
