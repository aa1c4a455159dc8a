//! `cargo xtask demo machine-config`: an update moves through three masters and four workers.

use std::time::Duration;

use anyhow::ensure;
use plimsoll_sandbox::{MachineConfigRelease, PATIENCE, Recorder, condition};
use serde_json::Value;

use crate::{
    cargo::{self, Profile},
    machines::{Machines, version},
};

const WORKERS: usize = 4;
const HEADER: [&str; 7] = [
    "VERSION",
    "AVAILABLE",
    "PROGRESSING",
    "DEGRADED",
    "UPGRADEABLE",
    "MASTER",
    "WORKER",
];

pub(crate) async fn run() -> anyhow::Result<()> {
    let plimsoll = cargo::plimsoll(Profile::Dev)?;
    println!(
        "Starting a real API server. The nodes, and the controller and daemon that update them, are simulated."
    );
    let machines = Machines::start(plimsoll, WORKERS).await?;
    let pools = &machines.pools;
    pools.set_pace(Duration::from_millis(60));
    let history = machines
        .cluster
        .record("ClusterOperator", "machine-config")
        .await;
    let mut table = Table {
        history: &history,
        revisions_shown: 0,
        last: String::new(),
    };
    let [old, new] = ["4.21.0", "4.22.0"].map(MachineConfigRelease::new);

    announce("Installing 4.21.0");
    let operator = machines.deploy(&old).await;
    table.follow(machines.finished(&old, PATIENCE)).await;
    let update = machines
        .cluster
        .record("ClusterOperator", "machine-config")
        .await;

    announce(
        "The release replaces the operator with 4.22.0. The version stays until the masters are done",
    );
    ensure!(
        operator.terminate().await.success(),
        "the old operator did not stop cleanly"
    );
    pools.allow("master", 1);
    pools.allow("worker", 1);
    let _operator = machines.deploy(&new).await;
    table
        .follow(update.wait_for("one node of each", |status| {
            ["master", "worker"]
                .iter()
                .all(|name| pool(status, name).starts_with("1 (ready 1)"))
        }))
        .await;

    announce("A worker fails. That blocks the next minor update, and not this one");
    pools.degrade("worker-1", "no space left on device");
    let blocked = table
        .follow(update.wait_for("Upgradeable=False", |status| {
            flag(status, "Upgradeable") == "False"
        }))
        .await;
    println!("  worker: {}", pool(&blocked, "worker"));

    announce("The other masters reboot");
    pools.release("master");
    table
        .follow(update.wait_for("the new version", |status| version(status) == new.version()))
        .await;

    announce("The worker is fixed, and its pool catches up");
    pools.mend("worker-1");
    pools.release("worker");
    table.follow(machines.finished(&new, PATIENCE)).await;

    let health = update
        .changes(|status| ["Available", "Degraded"].map(|kind| flag(status, kind).to_owned()))
        .await;
    ensure!(
        health == [["True", "False"]],
        "Available and Degraded went through {health:?}"
    );
    let versions = update.changes(|status| version(status).to_owned()).await;
    ensure!(
        versions == [old.version(), new.version()],
        "the version went through {versions:?}"
    );
    println!("\nAvailable stayed True, Degraded stayed False, and the version changed once.");
    Ok(())
}

fn announce(step: &str) {
    println!("\n{step}.\n{}", row(HEADER));
}

/// Prints the ClusterOperator's row each time that it changes.
struct Table<'a> {
    history: &'a Recorder,
    revisions_shown: usize,
    last: String,
}

impl Table<'_> {
    async fn follow<T>(&mut self, until: impl Future<Output = T>) -> T {
        let mut until = std::pin::pin!(until);
        loop {
            let result = tokio::time::timeout(Duration::from_millis(100), &mut until).await;
            let revisions = self.history.revisions().await;
            for status in revisions
                .iter()
                .skip(self.revisions_shown)
                .filter(|status| !status["status"].is_null())
            {
                let [available, progressing, degraded, upgradeable] =
                    ["Available", "Progressing", "Degraded", "Upgradeable"]
                        .map(|kind| flag(status, kind));
                let [master, worker] = ["master", "worker"].map(|name| brief(pool(status, name)));
                let line = row([
                    version(status),
                    available,
                    progressing,
                    degraded,
                    upgradeable,
                    &master,
                    &worker,
                ]);
                if line != self.last {
                    println!("{line}");
                    self.last = line;
                }
            }
            self.revisions_shown = revisions.len();
            if let Ok(value) = result {
                return value;
            }
        }
    }
}

fn row(
    [
        version,
        available,
        progressing,
        degraded,
        upgradeable,
        master,
        worker,
    ]: [&str; 7],
) -> String {
    format!("  {version:9}{available:11}{progressing:13}{degraded:10}{upgradeable:13}{master:14}{worker}").trim_end().to_owned()
}

fn flag<'a>(status: &'a Value, kind: &str) -> &'a str {
    condition(status, kind)["status"]
        .as_str()
        .unwrap_or_default()
}

fn pool<'a>(status: &'a Value, name: &str) -> &'a str {
    status["status"]["extension"][name]
        .as_str()
        .unwrap_or_default()
}

/// A pool's message, cut to fit a column.
fn brief(message: &str) -> String {
    match message.split(' ').collect::<Vec<_>>()[..] {
        ["all", total, ..] => format!("{total}/{total} updated"),
        [updated, "(ready", _, "out", "of", total, ..] => format!("{updated}/{total} updating"),
        ["pool", "is", state, ..] => state.trim_end_matches(',').to_owned(),
        _ => message.to_owned(),
    }
}
