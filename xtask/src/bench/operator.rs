//! A cluster-version operator as a process: Plimsoll's, or the one that `--peer` names.

use std::{
    path::{Path, PathBuf},
    process::Command,
    time::{Duration, Instant},
};

use anyhow::{Context, bail, ensure};
use plimsoll_sandbox::{Audit, Process, Request};
use serde_json::Value;

use super::{
    release::Release,
    stage::{Cost, Stage},
    table::PLIMSOLL,
};

const PEER: &str = "Go operator";
/// By default an operator listens on every address, and asks OpenShift's update service and Prometheus.
const LOOPBACK_ONLY: [&str; 4] = [
    "--listen=",
    "--update-service=http://127.0.0.1:1",
    "--metrics-url=http://127.0.0.1:1",
    "--use-dns-for-services",
];
const BASE_LIMIT: Duration = Duration::from_secs(90);
/// The Go operator needs about 0.2 s.
const LIMIT_PER_MANIFEST: Duration = Duration::from_millis(250);
const LOG_TAIL: usize = 20;

pub(super) struct Operator {
    name: &'static str,
    program: PathBuf,
    args: &'static [&'static str],
}

/// An operator that has completed its release.
pub(super) struct Running {
    process: Process,
    /// From its start until the history said `Completed`.
    pub(super) seconds: f64,
}

impl Operator {
    pub(super) fn plimsoll(program: PathBuf) -> Self {
        Self {
            name: PLIMSOLL,
            program,
            args: &["cluster-version", "start"],
        }
    }

    pub(super) fn peer(program: PathBuf) -> Self {
        Self {
            name: PEER,
            program,
            args: &[
                "start",
                "--metrics-ca-bundle-file=",
                "--metrics-token-file=",
            ],
        }
    }

    pub(super) fn name(&self) -> &'static str {
        self.name
    }

    pub(super) fn is_peer(&self) -> bool {
        self.name == PEER
    }

    pub(super) fn program(&self) -> &Path {
        &self.program
    }

    /// Starts the operator of a release, and waits until the history says `Completed`.
    pub(super) async fn roll_out(
        &self,
        stage: &mut Stage,
        release: &Release,
        flags: &[&str],
    ) -> anyhow::Result<Running> {
        stage.stand_in_for(release);
        let mut command = Command::new(&self.program);
        command.args(self.args).args(LOOPBACK_ONLY).args(flags);
        command.arg(format!(
            "--release-image=127.0.0.1:1/release:{}",
            release.version
        ));
        command.arg("--kubeconfig").arg(&stage.kubeconfig);
        command.env("PAYLOAD_OVERRIDE", &release.folder);
        command.env("NODE_NAME", "master-0");

        let is_completed = |now: &Value| {
            let newest = &now["status"]["history"][0];
            newest["version"] == *release.version && newest["state"] == "Completed"
        };
        let limit = BASE_LIMIT + LIMIT_PER_MANIFEST * release.manifests.len().try_into()?;
        let completed = (stage.sandbox).wait_for_within(
            limit,
            "ClusterVersion",
            "version",
            "Completed",
            is_completed,
        );
        let started = Instant::now();
        let process = Process::spawn(&command);
        let ended = async {
            while process.status().is_none() {
                tokio::time::sleep(Duration::from_millis(500)).await;
            }
        };
        tokio::select! {
            _ = completed => {}
            () = ended => bail!("the operator ended by itself:\n{}", log_tail(&process)),
        }
        let seconds = started.elapsed().as_secs_f64();
        Ok(Running { process, seconds })
    }
}

impl Running {
    /// The CPU time and the memory are those of the process so far.
    pub(super) fn cost(&self) -> anyhow::Result<Cost> {
        Ok(Cost {
            seconds: self.seconds,
            cpu_seconds: cpu_seconds(&self.process)?,
            peak_mib: peak_mib(&self.process)?,
        })
    }

    pub(super) async fn wait_for_lease(&self) {
        self.process.wait_for_log("acquired the lease").await;
    }

    /// Fails unless the operator ran until now, and stops cleanly.
    pub(super) async fn stop(self) -> anyhow::Result<()> {
        let was_running = self.process.status().is_none();
        let status = self.process.terminate().await;
        ensure!(
            was_running && status.success(),
            "the operator did not stop cleanly ({status}):\n{}",
            log_tail(&self.process)
        );
        Ok(())
    }
}

/// The requests up to the first second without any, which includes the checks that follow a
/// rollout. An operator that is never idle gets ten seconds.
pub(super) async fn until_idle(audit: &mut Audit) -> Vec<Request> {
    let mut requests = audit.take().await;
    for _ in 0..10 {
        tokio::time::sleep(Duration::from_secs(1)).await;
        let more = audit.take().await;
        let is_idle = !more.iter().any(Request::is_work);
        requests.extend(more);
        if is_idle {
            break;
        }
    }
    requests
}

fn log_tail(process: &Process) -> String {
    let logs = process.logs();
    let lines = Vec::from_iter(logs.lines());
    lines[lines.len().saturating_sub(LOG_TAIL)..].join("\n")
}

pub(super) fn peak_mib(process: &Process) -> anyhow::Result<f64> {
    Ok(process
        .peak_resident_kib()
        .context("cannot read the process's memory from /proc")? as f64
        / 1024.0)
}

/// User and system time, which Linux counts in hundredths of a second.
fn cpu_seconds(process: &Process) -> anyhow::Result<f64> {
    let stat = std::fs::read_to_string(format!("/proc/{}/stat", process.id()))?;
    let fields = stat
        .rsplit_once(") ")
        .context("/proc has an unknown format")?
        .1
        .split(' ');
    Ok(fields
        .skip(11)
        .take(2)
        .map(str::parse::<f64>)
        .sum::<Result<f64, _>>()?
        / 100.0)
}
