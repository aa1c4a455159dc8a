//! `plimsoll check`: holds ClusterOperators to their invariants.

mod checker;
mod history;
mod live;
mod report;
mod reporting;
mod rule;
mod state;
mod substance;

use std::{fs, path::PathBuf, time::Duration};

pub use checker::Checker;
pub use report::{Finding, Report};
pub use rule::{Rule, Severity};

use crate::{
    Answer, Error,
    source::{Kind, Scope, Source, SourceArgs},
    term::OutputArgs,
};

const KINDS: &[Kind] = &[Kind::ClusterOperator, Kind::ClusterVersion];

const EXAMPLES: &str = "\
Examples:
  plimsoll check                                    Every operator, as it is now
  plimsoll check dns --watch 20m --junit check.xml  One operator, through an update
  plimsoll check --strict --skip related-objects    Fail on warnings too, but for one rule

Exit code: 0 passed, 1 a violation or nothing to check, 2 bad usage or input.";

/// The options of `plimsoll check`.
#[derive(Clone, Debug, Default, clap::Args)]
#[command(after_help = EXAMPLES)]
#[non_exhaustive]
pub struct Args {
    /// The ClusterOperators to check [default: all]
    #[arg(value_name = "NAME")]
    pub names: Vec<String>,

    /// Also judge every write, for this long or until SIGINT or SIGTERM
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

/// Checks, and prints the report. The answer is whether it passed.
pub async fn run(args: Args) -> Result<Answer, Error> {
    let write_junit = |text: &str| match &args.junit {
        Some(path) => fs::write(path, text).map_err(|error| {
            Error::Usage(format!("{}: cannot be written: {error}", path.display()))
        }),
        None => Ok(()),
    };
    let source = args.source.open(Scope::Release).await?;
    // A wrong path should not cost an hour's watch, nor an old report outlive a failed one.
    write_junit("")?;
    let mut checker = Checker::new(&args.names)
        .skipping(args.skip.iter().copied())
        .strict(args.strict);
    let report = if let (Source::Live(client), Some(time)) = (&source, args.watch) {
        live::watch(checker, client, time).await?
    } else {
        let mut snapshot = source.snapshot(KINDS).await?;
        live::refuse_blindness(&snapshot)?;
        checker.list(&snapshot);
        if let Source::Live(client) = &source {
            live::await_holders(&checker, client, &mut snapshot).await;
            live::unserved(&mut checker, client, &snapshot).await;
        }
        checker.finish(&snapshot, None)
    };
    args.output.emit(&report, Report::page)?;
    write_junit(&report.junit())?;
    Ok(report.passed.into())
}
