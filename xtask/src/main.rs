//! Development commands: `cargo xtask --help`.

mod bench;
mod cargo;
mod codegen;
mod consumers;
mod demo;
mod machines;
mod release;
mod sandbox;
mod semver;
mod soak;
mod test;

use clap::Parser;

/// Development commands for Plimsoll.
#[derive(Debug, Parser)]
#[command(bin_name = "cargo xtask")]
enum Command {
    /// Measure an operator
    Bench(bench::Args),
    /// Write the generated files: deploy/, the command-line reference and the picture in the README
    Codegen(codegen::Args),
    /// Check that a project outside the checkout can use the library crates by a git URL
    Consumers(consumers::Args),
    /// Watch an operator at work on a real API server
    Demo(demo::Args),
    /// Try what is in dist/: the checksums, the image, the manifests and the binary
    Prove(release::prove::Args),
    /// Set a version, and write the binary, image, manifests and crates to dist/
    Release(release::Args),
    /// Run a real etcd and kube-apiserver until interrupted, and print their KUBECONFIG
    Sandbox(sandbox::Args),
    /// Check that the libraries still have every public item of the released commit
    Semver(semver::Args),
    /// Run the operators through crashes, a bad network and outages, and check all that they write
    Soak(soak::Args),
    /// Run every test, doc tests included
    Test(test::Args),
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> anyhow::Result<()> {
    match Command::parse() {
        Command::Bench(args) => bench::run(args).await,
        Command::Codegen(args) => codegen::run(args),
        Command::Consumers(args) => consumers::run(args),
        Command::Demo(args) => demo::run(args).await,
        Command::Prove(args) => release::prove::run(args).await,
        Command::Release(args) => release::run(args).await,
        Command::Sandbox(args) => sandbox::run(args).await,
        Command::Semver(args) => semver::run(args),
        Command::Soak(args) => soak::run(args).await,
        Command::Test(args) => test::run(args).await,
    }
}
