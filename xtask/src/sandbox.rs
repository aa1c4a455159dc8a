//! `cargo xtask sandbox`: a control plane to try things on.

use std::path::PathBuf;

use anyhow::ensure;
use plimsoll_sandbox::{Program, SHARED_SANDBOX, Sandbox};

#[derive(Debug, clap::Args)]
pub(crate) struct Args {
    /// Install the CRDs in this file or folder; may be repeated
    #[arg(long, value_name = "PATH")]
    crds: Vec<PathBuf>,
    /// Leave workloads' status alone, instead of reporting each rollout as complete
    #[arg(long)]
    no_kubelet: bool,
}

pub(crate) async fn run(args: Args) -> anyhow::Result<()> {
    for path in &args.crds {
        ensure!(path.exists(), "--crds: {} does not exist", path.display());
    }
    let kubectl = Program::Kubectl.locate().await?;
    let sandbox = Sandbox::start().await?;
    for path in &args.crds {
        sandbox.try_install_crds(path, |_| true).await?;
    }
    let _kubelet = (!args.no_kubelet).then(|| sandbox.kubelet(""));
    println!("export KUBECONFIG={}", sandbox.kubeconfig().display());
    println!("export {SHARED_SANDBOX}={}", sandbox.dir().display());
    eprintln!(
        "The API server is at {}, and kubectl at {}.",
        sandbox.url(),
        kubectl.display()
    );
    eprintln!("Ctrl-C stops it and removes its data.");
    Ok(tokio::signal::ctrl_c().await?)
}
