//! Development commands: `cargo xtask --help`.

mod cargo;
mod sandbox;
mod test;

use clap::Parser;

/// Development commands for Plimsoll.
#[derive(Debug, Parser)]
#[command(bin_name = "cargo xtask")]
enum Command {
    /// Run a real etcd and kube-apiserver until interrupted, and print their KUBECONFIG
    Sandbox(sandbox::Args),
    /// Run every test, doc tests included
    Test(test::Args),
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> anyhow::Result<()> {
    match Command::parse() {
        Command::Sandbox(args) => sandbox::run(args).await,
        Command::Test(args) => test::run(args).await,
    }
}
