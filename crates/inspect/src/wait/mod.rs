//! `plimsoll wait`: blocks until a cluster has settled.

mod failure;
mod outstanding;

use std::{collections::BTreeSet, time::Duration};

use plimsoll_runtime::{Client, parse_duration};
use plimsoll_source::{
    Feed, Interrupts, Kind, Scope, Snapshot, Source, SourceArgs,
    answer::{Answer, Error, OutputArgs},
    is_object_name,
};
use plimsoll_term::{Line, Page, Style, note, span};
use serde::Serialize;
use tokio::time::{Instant, sleep_until};

use crate::status;

pub use outstanding::{Goal, Outstanding, outstanding};

const EXAMPLES: &str = "\
Examples:
  plimsoll wait shop --version 2 --fail-fast   Until one operator reports a version, or fails at it
  plimsoll wait --version 4.16.0 --timeout 2h  Until the control plane has the release
  plimsoll wait --version 4.16.0 --pools       Until every node has it too
  plimsoll wait --stable 5m --timeout 30m      Until it has been settled for five minutes

Progress goes to standard error. Exit code: 0 settled, 1 not settled, 2 bad usage or input.";

/// The options of `plimsoll wait`.
#[derive(Clone, Debug, Default, clap::Args)]
#[command(after_help = EXAMPLES, disable_version_flag = true)]
#[non_exhaustive]
pub struct Args {
    /// The ClusterOperators to wait for, which need not exist yet [default: all, and the release]
    #[arg(value_name = "NAME")]
    pub names: Vec<String>,

    /// Wait for this release, even if it has not been requested yet; with NAME, for that operator's version
    #[arg(long, value_name = "VERSION")]
    pub version: Option<String>,

    /// Also wait until every node of every pool is updated
    #[arg(long)]
    pub pools: bool,

    /// Exit 1 as soon as an awaited operator is Degraded, or the release is Failing or refused
    #[arg(long)]
    pub fail_fast: bool,

    /// The cluster must stay settled for this long
    #[arg(long, value_name = "DURATION", value_parser = zero_or_more)]
    pub stable: Option<Duration>,

    /// Give up after this long; 0 checks once [default: never]
    #[arg(long, value_name = "DURATION", value_parser = zero_or_more)]
    pub timeout: Option<Duration>,

    /// How to print.
    #[command(flatten)]
    pub output: OutputArgs,

    /// What to read.
    #[command(flatten)]
    pub source: SourceArgs,
}

fn zero_or_more(text: &str) -> Result<Duration, String> {
    match text {
        "0" | "0s" | "0m" | "0h" => Ok(Duration::ZERO),
        _ => parse_duration(text),
    }
}

/// How a wait ended. This is the JSON output.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Report {
    /// Whether the cluster settled, and stayed so for as long as was asked.
    pub settled: bool,
    /// The release that the cluster is at or moving to; with names, the version that they all report.
    pub version: Option<String>,
    /// How long the wait took.
    pub waited_seconds: u64,
    /// How long nothing has been outstanding; none while something is.
    pub stable_seconds: Option<u64>,
    /// What has not settled.
    pub outstanding: Vec<Outstanding>,
    /// What ended the wait under `--fail-fast`.
    pub failures: Vec<Outstanding>,
}

/// Waits. The answer is no after a time-out, a signal or a failure under `--fail-fast`, and for
/// saved files that are not settled.
pub async fn run(args: Args) -> Result<Answer, Error> {
    args.validate().map_err(Error::Usage)?;
    let kinds = if args.pools {
        status::KINDS
    } else {
        &[Kind::ClusterVersion, Kind::ClusterOperator, Kind::Lease]
    };
    let report = match args.source.open(Scope::Release).await? {
        Source::Live(client) if args.timeout != Some(Duration::ZERO) => {
            follow(&args, &client, kinds).await?
        }
        source => {
            let snapshot = source.snapshot(kinds).await?;
            if let Some(gap) = &snapshot.time_gap {
                note(&format!("warning: {gap}"));
            }
            args.report(
                &snapshot,
                Duration::ZERO,
                stable_for(&snapshot, &args.goal()),
            )
        }
    };
    args.output.emit(&report, Report::page)?;
    Ok(report.settled.into())
}

/// Without a watch, only transition times can tell how long nothing has changed.
fn stable_for(snapshot: &Snapshot, goal: &Goal) -> Duration {
    let conditions = (snapshot
        .operators
        .values()
        .filter(|operator| goal.covers(snapshot, operator.name()))
        .flat_map(|operator| &operator.status.conditions))
    .chain(
        snapshot
            .cluster_version
            .iter()
            .filter(|_| goal.names.is_empty())
            .flat_map(|cluster| &cluster.status.conditions),
    )
    .filter(|c| {
        matches!(
            c.type_.as_str(),
            "Available" | "Progressing" | "Degraded" | "Failing"
        )
    });
    let newest = conditions.filter_map(|c| c.last_transition_time).max();
    Duration::from_secs(newest.map_or(0, |time| snapshot.age(time).unsigned_abs()))
}

async fn follow(args: &Args, client: &Client, kinds: &[Kind]) -> Result<Report, Error> {
    let mut interrupts = Interrupts::catch()?;
    let mut feed = Feed::start(client, kinds, &args.names);
    let (start, stable) = (Instant::now(), args.stable.unwrap_or_default());
    let (mut settled_since, mut printed) = (None::<Instant>, String::new());
    let mut answered = false;
    loop {
        let over = tokio::select! {
            biased;
            () = interrupts.next() => true,
            () = until(args.timeout.map(|timeout| start + timeout)) => true,
            _ = feed.next() => false,
            () = until(settled_since.map(|since| since + stable)) => false,
        };
        answered |= feed.is_synced();
        if !answered {
            if over {
                return Err(Error::Cluster(format!(
                    "the cluster did not answer in {}",
                    took(start.elapsed())
                )));
            }
            continue;
        }
        // Each event is checked, so that even a brief change starts the stable period again.
        let quiet = settled_since
            .map(|since| since.elapsed())
            .unwrap_or_default();
        let report = args.report(feed.snapshot(), start.elapsed(), quiet);
        settled_since = report
            .outstanding
            .is_empty()
            .then(|| settled_since.unwrap_or_else(Instant::now));
        if over || ((report.settled || !report.failures.is_empty()) && !feed.has_more()) {
            return Ok(report);
        }
        let progress = report.progress(stable);
        if progress != printed && feed.is_synced() && !feed.has_more() {
            note(&format!("[{}] {progress}", took(start.elapsed())));
            printed = progress;
        }
    }
}

async fn until(deadline: Option<Instant>) {
    match deadline {
        Some(deadline) => sleep_until(deadline).await,
        None => std::future::pending().await,
    }
}

fn took(time: Duration) -> String {
    span(time.as_secs().try_into().unwrap_or(i64::MAX))
}

impl Args {
    /// Refuses arguments with which the wait could never end.
    fn validate(&self) -> Result<(), String> {
        if self.version.as_ref().is_some_and(String::is_empty) {
            return Err("--version is empty".into());
        }
        for name in &self.names {
            if semver::Version::parse(name.strip_prefix('v').unwrap_or(name)).is_ok() {
                return Err(format!(
                    "{name:?} is a version, not an operator: use --version {name}"
                ));
            } else if !is_object_name(name) {
                return Err(format!(
                    "{name:?} cannot be a ClusterOperator's name, which has only lower-case \
                     letters, digits, hyphens and dots"
                ));
            }
        }
        Ok(())
    }

    fn goal(&self) -> Goal {
        Goal {
            names: Vec::from_iter(BTreeSet::from_iter(self.names.iter().cloned())),
            version: self.version.clone(),
            pools: self.pools,
        }
    }

    fn report(&self, snapshot: &Snapshot, waited: Duration, quiet: Duration) -> Report {
        let goal = self.goal();
        let outstanding = goal.outstanding(snapshot);
        // Once the awaited operators have settled, a failure of the release does not count.
        let failures = match self.fail_fast && !outstanding.is_empty() {
            true => goal.failures(snapshot),
            false => Vec::new(),
        };
        Report {
            settled: outstanding.is_empty() && quiet >= self.stable.unwrap_or_default(),
            version: self.version_in(snapshot),
            waited_seconds: waited.as_secs(),
            stable_seconds: outstanding.is_empty().then_some(quiet.as_secs()),
            outstanding,
            failures,
        }
    }

    fn version_in(&self, snapshot: &Snapshot) -> Option<String> {
        let of = |name| snapshot.operators.get(name)?.status.version("operator");
        let mut versions = self.names.iter().map(of);
        match versions.next() {
            Some(first) => first
                .filter(|_| versions.all(|other| other == first))
                .map(str::to_owned),
            None => (snapshot.cluster_version.as_ref())
                .map(|cluster| status::Release::new(cluster, snapshot.now).version),
        }
    }
}

impl Report {
    fn progress(&self, stable: Duration) -> String {
        match self.outstanding.as_slice() {
            [] => format!("Settled; it must stay so for {}", took(stable)),
            [only] => format!("Waiting for {only}"),
            [first, rest @ ..] => format!("Waiting for {first}, and {} more", rest.len()),
        }
    }

    /// The report for people.
    pub fn page(&self) -> Page {
        let mut page = Page::new();
        let after = match self.waited_seconds {
            0 => String::new(),
            seconds => format!(" after {}", took(Duration::from_secs(seconds))),
        };
        if !self.failures.is_empty() {
            page.line(Line::styled(Style::Bad, format!("Failed{after}:")));
            for item in &self.failures {
                page.hang("  ", item.to_string());
            }
            return page;
        }
        let at = self
            .version
            .as_ref()
            .map(|version| format!(" at {version}"))
            .unwrap_or_default();
        page.line(
            match (self.settled, self.stable_seconds.map(Duration::from_secs)) {
                (true, _) => Line::styled(Style::Good, format!("Settled{at}{after}")),
                (false, Some(quiet)) => Line::styled(
                    Style::Bad,
                    format!("Not settled{after}: stable for only {}", took(quiet)),
                ),
                (false, None) => {
                    Line::styled(Style::Bad, format!("Not settled{after}. Outstanding:"))
                }
            },
        );
        for item in &self.outstanding {
            page.hang("  ", item.to_string());
        }
        page
    }
}
