//! Runs command-line clients against a sandbox.

use std::process::{Command, Output};

use crate::{
    Cluster, PATIENCE, Program,
    cleanup::bypass_proxies,
    error::{fail, must},
};

impl Cluster {
    /// Runs `kubectl` as `admin` and returns what it printed. Fails the test if it fails.
    pub async fn kubectl(&self, args: &[&str]) -> String {
        self.stdout(Program::Kubectl, args).await
    }

    /// Runs `oc` as `admin` and returns what it printed. Fails the test if it fails.
    pub async fn oc(&self, args: &[&str]) -> String {
        self.stdout(Program::Oc, args).await
    }

    async fn stdout(&self, program: Program, args: &[&str]) -> String {
        let output = self
            .run(Command::new(must(program.locate().await)).args(args))
            .await;
        if !output.status.success() {
            fail(format!(
                "{program:?} {args:?}: {}\n{}",
                output.status,
                String::from_utf8_lossy(&output.stderr)
            ));
        }
        String::from_utf8_lossy(&output.stdout).into_owned()
    }

    /// Runs a command to its end with `admin`'s `KUBECONFIG`, unless it sets its own.
    pub async fn run(&self, command: &mut Command) -> Output {
        if command.get_envs().all(|(name, _)| name != "KUBECONFIG") {
            command.env("KUBECONFIG", self.kubeconfig());
        }
        bypass_proxies(command);
        command.env("KUBECACHEDIR", self.dir().join("kube-cache"));
        let name = format!("{command:?}");
        let mut command =
            tokio::process::Command::from(std::mem::replace(command, Command::new("")));
        match tokio::time::timeout(PATIENCE * 2, command.kill_on_drop(true).output()).await {
            Ok(output) => must(output.map_err(|error| format!("{name}: {error}"))),
            Err(_) => fail(format!("{name} did not end")),
        }
    }
}
