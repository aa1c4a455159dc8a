//! Runs `plimsoll check --watch` beside an operator under test.

#[cfg(feature = "check")]
mod in_process;

use std::{ffi::OsStr, process::Command};

use serde_json::Value;

use crate::{Cluster, Process, error::fail};

/// A running `plimsoll check --watch`. End it with [`passes`](Self::passes) or [`end`](Self::end).
#[derive(Debug)]
#[must_use = "a check that is never ended cannot fail"]
pub struct Check(Runner);

#[derive(Debug)]
enum Runner {
    Process(Process),
    #[cfg(feature = "check")]
    Thread(in_process::Thread),
}

impl Cluster {
    /// Starts the check, and returns once it will see every write. `plimsoll` is the binary, and
    /// `args` are names of ClusterOperators (none means all) and options such as `--skip=RULE`.
    ///
    /// With the feature `check`, `watch_operators` does the same without a binary.
    pub async fn check(&self, plimsoll: impl AsRef<OsStr>, args: &[&str]) -> Check {
        let mut command = Command::new(plimsoll);
        command.args(["check", "--watch=24h", "--output=json", "--kubeconfig"]);
        let process = Process::spawn(command.arg(self.kubeconfig()).args(args));
        process.wait_for_log("Watching ClusterOperators").await;
        Check(Runner::Process(process))
    }
}

impl Check {
    /// Ends the check once it has judged every write so far, and returns its JSON report.
    pub async fn end(self) -> Value {
        match self.0 {
            Runner::Process(process) => report_of(process).await,
            #[cfg(feature = "check")]
            Runner::Thread(thread) => thread.end().await,
        }
    }

    /// Like [`end`](Self::end), and fails the test on a violation. Warnings pass, unless the check
    /// was started with `--strict`.
    pub async fn passes(self) -> Value {
        let report = self.end().await;
        if report["passed"] != true {
            fail(format!(
                "plimsoll check failed: {:#}{:#}",
                report["findings"], report["missing"]
            ));
        }
        report
    }
}

async fn report_of(process: Process) -> Value {
    let status = process.terminate().await;
    let report: Value = serde_json::from_str(&process.stdout()).unwrap_or_default();
    if report["passed"] != status.success() {
        fail(format!(
            "plimsoll check ended with {status}, and no report to match"
        ));
    }
    report
}
