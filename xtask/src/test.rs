//! `cargo xtask test`: every test, with or without nextest.

use plimsoll_sandbox::{Program, SHARED_SANDBOX, Sandbox};

use crate::cargo;

#[derive(Debug, clap::Args)]
pub(crate) struct Args {
    /// Run only the tests whose name contains this
    filter: Option<String>,
    /// Use `cargo test` even if nextest is installed
    #[arg(long)]
    no_nextest: bool,
}

pub(crate) async fn run(args: Args) -> anyhow::Result<()> {
    // Installed here, where the progress bar shows and no test's time limit runs.
    for program in [Program::Etcd, Program::KubeApiserver, Program::Kubectl] {
        program.locate().await?;
    }
    let command = |words: &[&str]| {
        let mut command = cargo::command(words);
        command
            .args(["--workspace", "--no-fail-fast"])
            .args(&args.filter);
        command
    };
    if args.no_nextest || !has_nextest() {
        return cargo::run(&mut command(&["test"]));
    }
    cargo::run(&mut cargo::command(&[
        "nextest",
        "run",
        "--workspace",
        "--no-run",
    ]))?;
    // Each test is a process of its own under nextest, so the server to share has to be ours.
    let sandbox = Sandbox::start().await?;
    if plimsoll_sandbox::test_data().is_none() {
        eprintln!("nextest counts the tests that need that data as passed");
    }
    let tests = cargo::run(command(&["nextest", "run"]).env(SHARED_SANDBOX, sandbox.dir()));
    let docs = cargo::run(command(&["test", "--doc"]).env(SHARED_SANDBOX, sandbox.dir()));
    tests.and(docs)
}

fn has_nextest() -> bool {
    let version = cargo::command(&["nextest", "--version"]).output();
    version.is_ok_and(|output| output.status.success())
}
