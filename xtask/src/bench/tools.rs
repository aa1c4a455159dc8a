//! kubectl and Helm as peers. Each gets the manifests ready to send, and waits for no rollout.

use std::fs;

use anyhow::ensure;
use plimsoll_manifest::Manifest;
use plimsoll_sandbox::Program;
use serde_json::json;

use super::{
    release::Release,
    stage::{Cost, Stage},
};

/// Applies the namespaces and CRDs with one command, and the rest with a second.
pub(super) async fn kubectl(stage: &Stage, release: &Release) -> anyhow::Result<Cost> {
    let args = [
        "apply",
        "--server-side",
        "--force-conflicts",
        "--validate=false",
        "--filename=manifests.json",
    ];
    let mut cost = Cost::default();
    for manifests in release.in_two_phases() {
        let documents = Vec::from_iter(manifests.into_iter().map(Manifest::json));
        fs::write(
            stage.sandbox.dir().join("manifests.json"),
            documents.join("\n"),
        )?;
        cost.add(run(stage, Program::Kubectl, &args).await?);
    }
    Ok(cost)
}

/// Installs or upgrades one chart that holds the whole of a generated release.
pub(super) async fn helm(stage: &Stage, release: &Release) -> anyhow::Result<Cost> {
    let name = format!("chart-{}", release.version);
    let chart = stage.sandbox.dir().join(&name);
    // Helm never updates what is in `crds/`, so the CRDs are templates too.
    let documents = Vec::from_iter(release.manifests.iter().map(Manifest::json));
    fs::create_dir_all(chart.join("templates"))?;
    fs::write(chart.join("templates/all.yaml"), documents.join("\n---\n"))?;
    let metadata = json!({"apiVersion": "v2", "name": "bench", "version": release.version});
    fs::write(chart.join("Chart.yaml"), metadata.to_string())?;
    let args = [
        "upgrade",
        "--install",
        "bench",
        &format!("./{name}"),
        "--server-side=true",
        "--force-conflicts",
        "--disable-openapi-validation",
        "--qps=-1",
    ];
    run(stage, Program::Helm, &args).await
}

async fn run(stage: &Stage, program: Program, args: &[&str]) -> anyhow::Result<Cost> {
    let (cost, output) = stage.run(&program.locate().await?, args).await?;
    let stderr = String::from_utf8_lossy(&output.stderr);
    let errors = Vec::from_iter(stderr.lines().filter(|line| !line.starts_with("Warning")));
    ensure!(
        output.status.success(),
        "{}: {}",
        output.status,
        errors.join("\n")
    );
    Ok(cost)
}
