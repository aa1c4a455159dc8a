//! `plimsoll check`: its options, signals and output.

use std::{fs, path::PathBuf, time::Duration};

use plimsoll_runtime::Client;
use plimsoll_source::{
    Interrupts, Kind, Scope, Source, SourceArgs,
    answer::{Answer, Error, OutputArgs},
};
use plimsoll_term::note;

use crate::{checker::Checker, live, report::Report, rule::Rule, watch::Watch};

const EXAMPLES: &str = "\
Examples:
  plimsoll check                                    Every operator, as it is now
  plimsoll check dns --watch 20m --junit check.xml  One operator, through an update
  plimsoll check --strict --skip related-objects    Fail on warnings too, except for one rule

Exit code: 0 passed, 1 a violation or nothing to check, 2 bad usage or input.";

/// The options of `plimsoll check`.
#[derive(Clone, Debug, Default, clap::Args)]
#[command(after_help = EXAMPLES)]
#[non_exhaustive]
pub struct Args {
    /// The ClusterOperators to check [default: all]
    #[arg(value_name = "NAME")]
    pub names: Vec<String>,

    /// Also check every write, for this long or until SIGINT or SIGTERM
    #[arg(short, long, value_name = "DURATION", value_parser = plimsoll_runtime::parse_duration, conflicts_with = "from_dir")]
    pub watch: Option<Duration>,

    /// Also write the report to this file, as JUnit XML
    #[arg(long, value_name = "FILE")]
    pub junit: Option<PathBuf>,

    /// Fail on warnings too
    #[arg(long)]
    pub strict: bool,

    /// Leave these rules out
    #[arg(long, value_name = "RULE", value_delimiter = ',')]
    pub skip: Vec<Rule>,

    /// How to print.
    #[command(flatten)]
    pub output: OutputArgs,

    /// What to read.
    #[command(flatten)]
    pub source: SourceArgs,
}

impl Args {
    /// A checker for the operators, rules and strictness that these options choose.
    pub fn checker(&self) -> Checker {
        Checker::new(&self.names)
            .skipping(self.skip.iter().copied())
            .strict(self.strict)
    }
}

/// Checks, and prints the report. The answer is whether it passed.
pub async fn run(args: Args) -> Result<Answer, Error> {
    let write_junit = |text: &str| match &args.junit {
        Some(path) => fs::write(path, text).map_err(|error| {
            Error::Usage(format!("{}: cannot be written: {error}", path.display()))
        }),
        None => Ok(()),
    };
    let source = args.source.open(Scope::Release).await?;
    // This finds a wrong path before a long watch, and removes the report of an earlier run.
    write_junit("")?;
    let report = if let (Source::Live(client), Some(time)) = (&source, args.watch) {
        watch(args.checker(), client, time).await?
    } else {
        let snapshot = source.snapshot(live::KINDS).await?;
        if let Some(gap) = &snapshot.time_gap {
            note(&format!("warning: {gap}"));
        }
        live::check_once(args.checker(), &source, snapshot).await?
    };
    args.output.emit(&report, Report::page)?;
    write_junit(&report.junit())?;
    Ok(report.passed.into())
}

/// Checks the current state, as [`run`] does without `--watch`, and prints nothing.
pub async fn check(args: &Args) -> Result<Report, Error> {
    let source = args.source.open(Scope::Release).await?;
    let snapshot = source.snapshot(live::KINDS).await?;
    live::check_once(args.checker(), &source, snapshot).await
}

/// Watches until the time is up or a signal arrives.
async fn watch(checker: Checker, client: &Client, time: Duration) -> Result<Report, Error> {
    let mut interrupts = Interrupts::catch()?;
    let mut watch = tokio::select! {
        () = interrupts.next() => return Err(Error::Cluster("stopped before the cluster answered".into())),
        started = Watch::start(checker, client) => started?,
    };
    let source = Source::Live(client.clone());
    if let Some(advice) = source.missing_crd(watch.snapshot(), Kind::ClusterOperator) {
        note(&format!("warning: {advice}"));
    }
    note("Watching ClusterOperators; SIGINT or SIGTERM ends the check early.");
    watch
        .follow(tokio::time::timeout(time, interrupts.next()))
        .await;
    Ok(watch.finish(interrupts.next()).await)
}
