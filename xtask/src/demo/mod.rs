//! `cargo xtask demo`: the operators at work, in real pods where this machine can run them.

mod component;
mod machine_config;
mod pods;
mod release;

use std::{path::Path, process::Command};

use anyhow::ensure;
use plimsoll_sandbox::{Cluster, Need, Node};

use crate::cargo::{self, Profile};

#[derive(Debug, clap::Args)]
pub(crate) struct Args {
    /// One demo; without it `pods`, or where no node can run `component` and `release`
    #[command(subcommand)]
    demo: Option<Demo>,
}

#[derive(Debug, clap::Subcommand)]
enum Demo {
    /// A release is shipped in real pods, broken in three ways, and recovered
    Pods,
    /// A component is installed, updated, broken and fixed, with simulated pods
    Component,
    /// A release of three components is installed and updated, with simulated pods
    Release,
    /// An update moves through three masters and four workers, which are simulated
    MachineConfig,
}

pub(crate) async fn run(args: Args) -> anyhow::Result<()> {
    let plimsoll = || cargo::plimsoll(Profile::Dev);
    match args.demo {
        Some(Demo::MachineConfig) => machine_config::run().await,
        Some(Demo::Component) => component::run(&plimsoll()?).await,
        Some(Demo::Release) => release::run(&plimsoll()?).await,
        Some(Demo::Pods) => in_pods(&plimsoll()?, true).await,
        None => in_pods(&plimsoll()?, Need::Node.is_required()).await,
    }
}

async fn in_pods(plimsoll: &Path, required: bool) -> anyhow::Result<()> {
    println!("Starting a real control plane, kubelet, containerd and registry.");
    match Node::start().await {
        Ok(node) => pods::run(&node, plimsoll).await,
        Err(error) if required => Err(error.into()),
        Err(error) => {
            println!("The pods will be simulated, because {error}\n");
            component::run(plimsoll).await?;
            release::run(plimsoll).await
        }
    }
}

/// Runs `plimsoll status`, and prints its output.
async fn show_status(cluster: &Cluster, plimsoll: &Path) -> anyhow::Result<()> {
    let output = cluster.run(Command::new(plimsoll).arg("status")).await;
    let text = String::from_utf8_lossy(&output.stdout);
    ensure!(
        !text.is_empty(),
        "{}",
        String::from_utf8_lossy(&output.stderr)
    );
    println!("\n  $ plimsoll status");
    for line in text.lines() {
        println!("{}", format!("  {line}").trim_end());
    }
    Ok(())
}
