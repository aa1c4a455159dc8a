//! `cargo xtask bench`: measures an operator as a black box, on a fresh sandbox.

mod adverse;
mod build;
mod changes;
mod floor;
mod generated;
mod nodes;
mod scenarios;
mod stage;
mod table;

use std::{path::PathBuf, time::Duration};

use plimsoll_runtime::parse_duration;

use self::{
    scenarios::{Bench, Scenario},
    stage::Contender,
};
use crate::cargo::{self, Profile};

#[derive(Debug, clap::Args)]
#[command(args_conflicts_with_subcommands = true)]
pub(crate) struct Args {
    #[command(subcommand)]
    subject: Option<Subject>,
    /// How many components of 30 manifests the generated payload has
    #[arg(long, value_name = "N", default_value_t = 30, value_parser = clap::value_parser!(u16).range(1..))]
    components: u16,
    /// Also measure this program, which takes the flags of cluster-version-operator
    #[arg(long, value_name = "PATH")]
    peer: Option<PathBuf>,
    /// How often to measure; the median and the range are shown
    #[arg(long, value_name = "N", default_value_t = 3, value_parser = clap::value_parser!(u8).range(1..))]
    runs: u8,
    /// How long to count an idle operator's requests, in the first run
    #[arg(long, value_name = "DURATION", default_value = "5m", value_parser = parse_duration)]
    idle: Duration,
    /// Run only these
    #[arg(long, value_name = "SCENARIOS", value_enum, value_delimiter = ',')]
    only: Vec<Scenario>,
    /// Which build to measure
    #[arg(long, value_enum, default_value_t = Profile::Release)]
    profile: Profile,
}

#[derive(Debug, clap::Subcommand)]
enum Subject {
    /// The machine-config operator's memory, with few nodes and with many
    Nodes(nodes::Args),
    /// The time to build a release of many megabytes
    Build(build::Args),
}

pub(crate) async fn run(args: Args) -> anyhow::Result<()> {
    match args.subject {
        Some(Subject::Nodes(args)) => return nodes::run(args).await,
        Some(Subject::Build(args)) => return build::run(&args),
        None => {}
    }
    // The floor is sent by this process, and a slow sender would flatter the operator.
    if cfg!(debug_assertions) && args.profile == Profile::Release {
        let mut again = cargo::command(&["run", "--release", "--package=xtask", "--"]);
        return cargo::run(
            again
                .current_dir(std::env::current_dir()?)
                .args(std::env::args_os().skip(1)),
        );
    }
    let ours = Contender::plimsoll(cargo::plimsoll(args.profile)?);
    let bench = Bench {
        contenders: [ours]
            .into_iter()
            .chain(args.peer.map(Contender::peer))
            .collect(),
        components: args.components.into(),
        runs: args.runs.into(),
        idle: args.idle,
        only: args.only,
    };
    bench.run().await
}
