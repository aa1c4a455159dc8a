//! Runs `plimsoll check --watch` beside an operator under test.

use std::{ffi::OsStr, process::Command};

use serde_json::Value;

use crate::{Cluster, Process, error::fail};

/// A running `plimsoll check --watch`. End it with [`passes`](Self::passes) or [`end`](Self::end).
#[derive(Debug)]
#[must_use = "a check that is never ended cannot fail"]
pub struct Check(Process);

impl Cluster {
    /// Starts the check, and returns once it will see every write. `plimsoll` is the binary, and
    /// `args` are names of ClusterOperators (none means all) and options such as `--skip=RULE`.
    pub async fn check(&self, plimsoll: impl AsRef<OsStr>, args: &[&str]) -> Check {
        let mut command = Command::new(plimsoll);
        command.args(["check", "--watch=24h", "--output=json", "--kubeconfig"]);
        let process = Process::spawn(command.arg(self.kubeconfig()).args(args));
        process.wait_for_log("Watching ClusterOperators").await;
        Check(process)
    }
}

impl Check {
    /// Ends the check once it has judged every write so far, and returns its JSON report.
    pub async fn end(self) -> Value {
        let status = self.0.terminate().await;
        let report: Value = serde_json::from_str(&self.0.stdout()).unwrap_or_default();
        if report["passed"] != status.success() {
            fail(format!(
                "plimsoll check ended with {status}, and no report to match"
            ));
        }
        report
    }

    /// Like [`end`](Self::end), and fails the test on a violation. Warnings pass.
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
