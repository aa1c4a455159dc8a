//! Development commands: `cargo xtask --help`.

mod cargo;
mod codegen;
mod sandbox;
mod test;

use clap::Parser;

/// Development commands for Plimsoll.
#[derive(Debug, Parser)]
#[command(bin_name = "cargo xtask")]
enum Command {
    /// Write the generated files: CRDs and the picture in the README
    Codegen(codegen::Args),
    /// Run a real etcd and kube-apiserver until interrupted, and print their KUBECONFIG
    Sandbox(sandbox::Args),
    /// Run every test, doc tests included
    Test(test::Args),
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> anyhow::Result<()> {
    match Command::parse() {
        Command::Codegen(args) => codegen::run(args),
        Command::Sandbox(args) => sandbox::run(args).await,
        Command::Test(args) => test::run(args).await,
    }
}
