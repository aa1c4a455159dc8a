//! `cargo xtask bench nodes`: the machine-config operator's memory in a small cluster and a large one.

use std::{path::Path, time::Duration};

use anyhow::{Context, ensure};
use plimsoll_sandbox::MachineConfigRelease;
use serde_json::json;

use crate::{
    cargo::{self, Profile},
    machines::Machines,
};

const MASTERS: u32 = 3;
const FEW: u32 = 6;
const LIMIT: Duration = Duration::from_secs(30 * 60);
/// The most that a release build may hold, in MiB.
const BUDGET: f64 = 40.0;

#[derive(Debug, clap::Args)]
pub(crate) struct Args {
    /// How many nodes the large cluster has
    #[arg(long, default_value_t = 5000, value_parser = clap::value_parser!(u32).range(i64::from(FEW)..))]
    nodes: u32,
    /// Which build to measure
    #[arg(long, value_enum, default_value_t = Profile::Release)]
    profile: Profile,
}

pub(crate) async fn run(args: Args) -> anyhow::Result<()> {
    let plimsoll = cargo::plimsoll(args.profile)?;
    println!("One operator process, from its start until an update has reached every node:");
    println!(
        "{:>7} {:>15} {:>15} {:>19}",
        "nodes", "peak resident", "status writes", "requests on nodes"
    );
    let few = measure(&plimsoll, FEW).await?;
    let many = measure(&plimsoll, args.nodes).await?;
    println!("Growth: {:+.1} MiB", many - few);
    ensure!(
        !matches!(args.profile, Profile::Release) || many < BUDGET,
        "the peak is over {BUDGET} MiB"
    );
    Ok(())
}

/// Prints a row, and returns the peak in MiB.
async fn measure(plimsoll: &Path, nodes: u32) -> anyhow::Result<f64> {
    let machines = Machines::start(plimsoll.to_owned(), (nodes - MASTERS).try_into()?).await?;
    let [old, new] = ["1.0.0", "2.0.0"].map(MachineConfigRelease::new);
    let operator = machines.deploy(&old).await;
    machines.finished(&old, LIMIT).await;
    operator.terminate().await;

    machines
        .cluster
        .patch(
            "MachineConfigPool",
            "worker",
            json!({"spec": {"maxUnavailable": "10%"}}),
        )
        .await;
    let mut audit = machines.cluster.audit(Machines::USER).await;
    let operator = machines.deploy(&new).await;
    machines.finished(&new, LIMIT).await;
    let peak = operator
        .peak_resident_kib()
        .context("cannot read the process's memory from /proc")? as f64
        / 1024.0;
    let requests = audit.take().await;
    let writes = requests
        .iter()
        .filter(|request| request.resource == "clusteroperators" && request.is_write())
        .count();
    let on_nodes = requests
        .iter()
        .filter(|request| request.resource == "nodes")
        .count();
    println!("{nodes:>7} {peak:>11.1} MiB {writes:>15} {on_nodes:>19}");
    Ok(peak)
}
