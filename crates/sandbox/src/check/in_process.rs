//! `plimsoll check` in the test's own process.

use std::path::PathBuf;

use clap::Parser;
use plimsoll_check::{Checker, ConnectArgs, Report, Rule, Watch};
use serde_json::Value;
use tokio::sync::oneshot;

use super::{Check, Runner};
use crate::{
    Cluster, PATIENCE,
    error::{chain, fail, must},
};

/// The arguments of `plimsoll check` that choose what is judged.
#[derive(Parser)]
#[command(name = "check", no_binary_name = true)]
struct Args {
    names: Vec<String>,
    #[arg(long)]
    strict: bool,
    #[arg(long, value_delimiter = ',')]
    skip: Vec<Rule>,
}

/// A check with a thread and a runtime of its own, so that it keeps up while the test blocks.
/// Dropping this ends it.
#[derive(Debug)]
pub(super) struct Thread {
    stop: oneshot::Sender<()>,
    report: oneshot::Receiver<Result<Report, String>>,
}

impl Cluster {
    /// Starts `plimsoll check --watch` in this process, and returns once it will see every write.
    /// `args` are names of ClusterOperators (none means all), `--strict` and `--skip=RULE`.
    pub async fn watch_operators(&self, args: &[&str]) -> Check {
        let (args, kubeconfig) = (must(Args::try_parse_from(args)), self.kubeconfig());
        let (started, has_started) = oneshot::channel();
        let (stop, stopped) = oneshot::channel();
        let (finished, report) = oneshot::channel();
        let mut builder = tokio::runtime::Builder::new_current_thread();
        std::thread::spawn(move || {
            let runtime = must(builder.enable_all().build());
            let outcome = runtime.block_on(watch(args, kubeconfig, started, stopped));
            let _ = finished.send(outcome.map_err(|error| chain(&*error)));
        });
        let thread = Thread { stop, report };
        match tokio::time::timeout(PATIENCE, has_started).await {
            Ok(Ok(())) => Check(Runner::Thread(thread)),
            // Ending it fails the test with the cause.
            Ok(Err(_)) => fail(thread.end().await),
            Err(_) => fail(format!("plimsoll check did not start within {PATIENCE:?}")),
        }
    }

    /// Checks the ClusterOperators as they are now, and returns the JSON report, whether or not it
    /// `passed`. `args` are those of [`watch_operators`](Self::watch_operators).
    pub async fn check_operators(&self, args: &[&str]) -> Value {
        self.watch_operators(args).await.end().await
    }
}

impl Thread {
    pub(super) async fn end(self) -> Value {
        drop(self.stop);
        match self.report.await {
            Ok(Ok(report)) => must(serde_json::to_value(report)),
            Ok(Err(cause)) => fail(format!("plimsoll check could not run: {cause}")),
            Err(_) => fail("plimsoll check panicked"),
        }
    }
}

async fn watch(
    args: Args,
    kubeconfig: PathBuf,
    started: oneshot::Sender<()>,
    stopped: oneshot::Receiver<()>,
) -> Result<Report, Box<dyn std::error::Error>> {
    let connection = ConnectArgs::default().with_kubeconfig(kubeconfig);
    let client = connection.connect().await?;
    let checker = Checker::new(&args.names).skipping(args.skip);
    let watch = Watch::start(checker.strict(args.strict), &client).await?;
    let _ = started.send(());
    Ok(watch.until(async { drop(stopped.await) }).await)
}
