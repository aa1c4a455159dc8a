//! `cargo xtask sandbox`: a cluster to try things on.

use std::path::PathBuf;

use anyhow::ensure;
use plimsoll_sandbox::{
    Cluster, Image, Node, Program, SHARED_NODE, SHARED_SANDBOX, Sandbox, Workload,
};

use crate::cargo::{self, Profile};

#[derive(Debug, clap::Args)]
pub(crate) struct Args {
    /// Install the CRDs in this file or folder; may be repeated
    #[arg(long, value_name = "PATH")]
    crds: Vec<PathBuf>,
    /// Leave workloads' status alone, instead of reporting each rollout as complete
    #[arg(long)]
    no_kubelet: bool,
    /// Run a real node too, with a registry that holds a workload and this checkout's plimsoll
    #[arg(long, conflicts_with = "no_kubelet")]
    node: bool,
}

pub(crate) async fn run(args: Args) -> anyhow::Result<()> {
    for path in &args.crds {
        ensure!(path.exists(), "--crds: {} does not exist", path.display());
    }
    if args.node {
        return with_node(&args).await;
    }
    let sandbox = Sandbox::start().await?;
    let _kubelet = (!args.no_kubelet).then(|| sandbox.kubelet(""));
    announce(&sandbox, &args, SHARED_SANDBOX).await?;
    until_interrupted().await
}

async fn with_node(args: &Args) -> anyhow::Result<()> {
    Node::prepare().await?;
    let plimsoll = Image::program(cargo::plimsoll(Profile::Dev)?);
    let node = Node::start().await?;
    node.push("plimsoll:dev", &plimsoll).await;
    for name in ["workload:1", "workload:2"] {
        node.push_workload(name, Workload::Serve).await;
    }
    announce(&node, args, SHARED_NODE).await?;
    eprintln!(
        "The registry is at {}. It holds plimsoll:dev, workload:1 and workload:2, so try:",
        node.registry()
    );
    let image = node.pull_spec("workload:1");
    eprintln!("  kubectl create deployment web --image={image}");
    eprintln!("The servers' logs are in {}.", node.dir().display());
    until_interrupted().await
}

/// Installs the CRDs, and says how to reach the cluster. Tests find it through `variable`.
async fn announce(cluster: &Cluster, args: &Args, variable: &str) -> anyhow::Result<()> {
    let kubectl = Program::Kubectl.locate().await?;
    for path in &args.crds {
        cluster.try_install_crds(path, |_| true).await?;
    }
    println!("export KUBECONFIG={}", cluster.kubeconfig().display());
    println!("export {variable}={}", cluster.dir().display());
    eprintln!(
        "The API server is at {}, and kubectl at {}.",
        cluster.url(),
        kubectl.display()
    );
    Ok(())
}

async fn until_interrupted() -> anyhow::Result<()> {
    eprintln!("Ctrl-C stops it and removes its data.");
    Ok(tokio::signal::ctrl_c().await?)
}
