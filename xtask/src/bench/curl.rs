//! Sends many writes with `curl`. A client in this process would be unoptimised, and would slow the floor.

use std::{
    fs,
    path::Path,
    time::{Duration, Instant},
};

use anyhow::{Context, ensure};
use k8s_openapi::ByteString;
use serde_json::Value;
use tempfile::TempDir;

use super::stage::{Cost, Stage};

/// How long to wait before sending again what was refused.
const PAUSE: Duration = Duration::from_millis(20);
/// For how long refused writes are sent again.
const RETRY_LIMIT: Duration = Duration::from_secs(30);
const OPTIONS: [&str; 7] = [
    "--disable",
    "--no-progress-meter",
    "--parallel",
    "--parallel-immediate",
    "--parallel-max",
    "16",
    "--config",
];

/// Writes that are sent 16 at a time, in the order in which they were added.
pub(super) struct Batch<'a> {
    stage: &'a Stage,
    /// Holds the credentials and the bodies.
    folder: TempDir,
    /// Each write's section of curl's configuration file.
    sections: Vec<String>,
}

impl<'a> Batch<'a> {
    pub(super) fn new(stage: &'a Stage, user: &str) -> anyhow::Result<Self> {
        let folder = tempfile::tempdir_in(stage.sandbox.dir())?;
        let kubeconfig = fs::read(stage.sandbox.kubeconfig_for(user))?;
        let mut kubeconfig: Value = serde_json::from_slice(&kubeconfig)?;
        for (file, pointer) in [
            ("ca", "/clusters/0/cluster/certificate-authority-data"),
            ("cert", "/users/0/user/client-certificate-data"),
            ("key", "/users/0/user/client-key-data"),
        ] {
            let field = kubeconfig.pointer_mut(pointer).context(pointer)?.take();
            let ByteString(pem) = serde_json::from_value(field)?;
            fs::write(folder.path().join(file), pem)?;
        }
        Ok(Self {
            stage,
            folder,
            sections: Vec::new(),
        })
    }

    pub(super) fn apply(&mut self, path: &str, body: &str) -> anyhow::Result<()> {
        let path = format!("{path}?fieldManager=floor&force=true");
        self.push("PATCH", "application/apply-patch+yaml", &path, body)
    }

    pub(super) fn create(&mut self, path: &str, body: &str) -> anyhow::Result<()> {
        self.push("POST", "application/json", path, body)
    }

    fn push(
        &mut self,
        method: &str,
        media_type: &str,
        path: &str,
        body: &str,
    ) -> anyhow::Result<()> {
        let (index, server) = (self.sections.len(), self.stage.sandbox.url());
        fs::write(self.folder.path().join(index.to_string()), body)?;
        let dir = self.folder.path().display();
        self.sections.push(format!(
            r#"url = "{server}{path}"
request = {method}
header = "content-type: {media_type}"
header = "expect:"
data-binary = "@{dir}/{index}"
cacert = "{dir}/ca"
cert = "{dir}/cert"
key = "{dir}/key"
http1.1
output = /dev/null
write-out = "{index} %{{http_code}} {path}\n"
"#
        ));
        Ok(())
    }

    /// Returns once every write is stored. One that is refused for a missing namespace or kind, or
    /// with a transient error, is sent again.
    pub(super) async fn send(self) -> anyhow::Result<Cost> {
        let (mut pending, mut cost) = (Vec::from_iter(0..self.sections.len()), Cost::default());
        let (mut deadline, config) = (None, self.folder.path().join("config"));
        let config_arg = config.to_string_lossy();
        loop {
            let sections = Vec::from_iter(pending.iter().map(|index| &*self.sections[*index]));
            fs::write(&config, sections.join("next\n"))?;
            let args = [&OPTIONS[..], &[&*config_arg]].concat();
            let (round, output) = self.stage.run(Path::new("curl"), &args).await?;
            cost.add(round);
            let (replies, stderr) = (String::from_utf8(output.stdout)?, output.stderr);
            ensure!(
                output.status.success() && replies.lines().count() == pending.len(),
                "curl ended with {}: {}",
                output.status,
                String::from_utf8_lossy(&stderr)
            );
            let deadline = *deadline.get_or_insert_with(|| Instant::now() + RETRY_LIMIT);
            pending.clear();
            for reply in replies.lines() {
                let (index, outcome) = reply.split_once(' ').context("curl wrote no status")?;
                if !outcome.starts_with('2') {
                    let transient = ["404", "409", "429", "5"]
                        .iter()
                        .any(|code| outcome.starts_with(code));
                    ensure!(
                        transient && Instant::now() < deadline,
                        "the server answered {outcome}"
                    );
                    pending.push(index.parse()?);
                }
            }
            if pending.is_empty() {
                return Ok(cost);
            }
            pending.sort_unstable();
            tokio::time::sleep(PAUSE).await;
            cost.seconds += PAUSE.as_secs_f64();
        }
    }
}
