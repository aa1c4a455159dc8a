//! `cargo xtask test`: every test, with or without nextest.

use std::{collections::BTreeSet, process::Command};

use anyhow::anyhow;
use plimsoll_sandbox::{
    Node, Program, SHARED_NODE, SHARED_SANDBOX, Sandbox, TEST_CRDS, TestLog, data_folder,
    real_inputs,
};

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
    let harness = Harness {
        nextest: !args.no_nextest && has_nextest(),
        log: TestLog::new()?,
    };
    let chose_real = real_inputs().is_some();
    cargo::run(&mut cargo::command(&[
        "test",
        "--workspace",
        "--tests",
        "--no-run",
    ]))?;
    let mut docs = harness.cargo(&["test", "--doc"]);
    let mut tests = harness.tests();
    // Where no node can run, each test that needs one finds the reason for itself.
    let node = match harness.nextest && args.filter.is_none() {
        true => Node::start().await.ok(),
        false => None,
    };
    tests.envs(node.as_ref().map(|node| (SHARED_NODE, node.dir())));
    let commands = [tests.args(&args.filter), docs.args(&args.filter)];
    let mut outcome = harness.run(commands).await;
    drop(node);

    let again = harness.log.on_generated_crds()?;
    let has_data = data_folder().is_dir();
    if has_data && !again.is_empty() {
        eprintln!("\nAgain, on OpenShift's own CRDs:");
        let mut tests = harness.tests();
        (tests.env(TEST_CRDS, "real").args(["--", "--exact"])).args(&again);
        // The command line, which names every test, would bury the failures above it.
        let result = harness.run([&mut tests]).await;
        outcome = outcome.and(result.map_err(|_| anyhow!("tests failed on OpenShift's own CRDs")));
    }
    eprintln!();
    if !chose_real && !again.is_empty() {
        eprintln!("{}", crd_summary(&again, has_data));
    }
    eprint!("{}", harness.log.skipped()?);
    outcome
}

struct Harness {
    nextest: bool,
    log: TestLog,
}

impl Harness {
    fn cargo(&self, words: &[&str]) -> Command {
        let mut command = cargo::command(words);
        (self.log.attach(&mut command)).args(["--workspace", "--no-fail-fast"]);
        command
    }

    /// Every test but those in docs.
    fn tests(&self) -> Command {
        match self.nextest {
            true => {
                // Many tests wait for a server or a pod.
                let threads = std::thread::available_parallelism().map_or(2, usize::from) + 2;
                let mut command = self.cargo(&["nextest", "run"]);
                command.arg(format!("--test-threads={threads}"));
                command
            }
            false => self.cargo(&["test", "--tests"]),
        }
    }

    /// Runs all of `commands`, and fails if one did.
    async fn run<const N: usize>(&self, commands: [&mut Command; N]) -> anyhow::Result<()> {
        // Each test is a process of its own under nextest, so the server to share has to be ours.
        let sandbox = match self.nextest {
            true => Some(Sandbox::start().await?),
            false => None,
        };
        let shared = sandbox.as_ref().map(|own| (SHARED_SANDBOX, own.dir()));
        let outcomes = commands.map(|command| cargo::run(command.envs(shared)));
        outcomes.into_iter().collect()
    }
}

fn crd_summary(tests: &BTreeSet<String>, has_data: bool) -> String {
    let count = match tests.len() {
        1 => "1 test".to_owned(),
        count => format!("{count} tests"),
    };
    match has_data {
        true => format!("{count} ran on generated CRDs, and again on OpenShift's own."),
        false => format!(
            "{count} ran on generated CRDs only, because OpenShift's own are not at {}.",
            data_folder().display()
        ),
    }
}

fn has_nextest() -> bool {
    let version = cargo::command(&["nextest", "--version"]).output();
    version.is_ok_and(|output| output.status.success())
}
