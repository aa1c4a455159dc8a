//! `cargo xtask bench`: measures Plimsoll and its peers as black boxes, each on a fresh sandbox.

mod adverse;
mod commands;
mod contender;
mod curl;
mod floor;
mod generated;
mod idle;
mod nodes;
mod operator;
mod release;
mod report;
mod scenarios;
mod stage;
mod table;
mod tools;

use std::{path::PathBuf, time::Duration};

use anyhow::{bail, ensure};
use plimsoll_runtime::parse_duration;

use self::{
    report::Report,
    scenarios::{Bench, Scenario},
};
use crate::cargo::{self, Profile};

#[derive(Debug, clap::Args)]
pub(crate) struct Args {
    /// What to measure [default: everything]
    #[arg(value_name = "SCENARIO", value_enum)]
    scenarios: Vec<Scenario>,
    /// Another way to name scenarios
    #[arg(long, value_enum, value_delimiter = ',', hide = true)]
    only: Vec<Scenario>,
    /// Also measure this program, which takes the flags of cluster-version-operator
    #[arg(long, value_name = "PATH")]
    peer: Option<PathBuf>,
    /// How often to measure Plimsoll and the floor in `generated` and `openshift`
    #[arg(long, value_name = "N", default_value_t = 3, value_parser = clap::value_parser!(u8).range(1..))]
    runs: u8,
    /// How often to measure kubectl, Helm and --peer; 0 leaves them out
    #[arg(long, value_name = "N", default_value_t = 1)]
    peer_runs: u8,
    /// How often to measure `large`, `crowded`, `latency`, `throttled` and `nodes`
    #[arg(long, value_name = "N", default_value_t = 1, value_parser = clap::value_parser!(u8).range(1..))]
    slow_runs: u8,
    /// The shortest time for which `idle` counts requests. It also counts during the turns of --peer
    #[arg(long, value_name = "DURATION", default_value = "1m", value_parser = parse_duration)]
    idle: Duration,
    /// How many components of 30 manifests the generated payload has; `large` has ten times as many
    #[arg(long, value_name = "N", default_value_t = 30, value_parser = clap::value_parser!(u16).range(1..))]
    components: u16,
    /// How many ConfigMaps and Secrets `crowded` creates; it adds a fifth as many pods
    #[arg(long, value_name = "N", default_value_t = 50_000)]
    unrelated: usize,
    /// How many nodes the larger cluster of `nodes` has
    #[arg(long, value_name = "N", default_value_t = 5000, value_parser = clap::value_parser!(u32).range(i64::from(nodes::FEW)..))]
    nodes: u32,
    /// How many megabytes of manifests `commands` builds a release from
    #[arg(long, value_name = "N", default_value_t = 10)]
    megabytes: usize,
    /// Which build of Plimsoll to measure
    #[arg(long, value_enum, default_value_t = Profile::Release)]
    profile: Profile,
}

pub(crate) async fn run(args: Args) -> anyhow::Result<()> {
    let (plimsoll, report) = (cargo::plimsoll(args.profile)?, Report::default());
    let bench = Bench::new(&args, plimsoll, &report)?;
    let interrupted = tokio::select! {
        () = bench.run() => false,
        _ = tokio::signal::ctrl_c() => true,
    };
    report.add_ratios();
    print!("{}", report.markdown());
    ensure!(!interrupted, "interrupted, so the tables are incomplete");
    match &*report.failures() {
        [] => Ok(()),
        failures => bail!("these measurements failed:\n{}", failures.join("\n")),
    }
}
