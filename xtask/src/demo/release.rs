//! With simulated pods, `examples/release` is installed, and updated run level by run level.

use std::{fs, path::Path, process::Command};

use anyhow::ensure;
use plimsoll_sandbox::{Cluster, Process, Recorder, Registry, Sandbox, condition, workspace_root};
use serde_json::{Value, json};

const VERSION: (&str, &str) = ("ClusterVersion", "version");

pub(crate) async fn run(plimsoll: &Path) -> anyhow::Result<()> {
    println!(
        "\nStarting a new cluster and an image registry. The release has three components, each \
         with a real\n`plimsoll component` process as its operator; a stand-in reports on their pods."
    );
    let (sandbox, registry) = tokio::join!(Sandbox::start(), Registry::start());
    let sandbox = sandbox?;
    sandbox
        .install_crds(workspace_root().join("deploy/crds"))
        .await;
    sandbox
        .apply_yaml(
            "{apiVersion: v1, kind: Namespace, metadata: {name: openshift-cluster-version}}\n---\n\
             {apiVersion: config.openshift.io/v1, kind: ClusterVersion, metadata: {name: version}, \
              spec: {clusterID: 0e5c8b62-5f4e-4c53-9b1a-6d1c7a3f2e90}}",
        )
        .await;
    let pod = |name| run_operator(&sandbox, plimsoll, name);
    tokio::select! {
        outcome = install_and_update(&sandbox, &registry, plimsoll) => outcome,
        ended = async { tokio::try_join!(pod("database"), pod("catalog"), pod("storefront")) } => {
            ended.map(drop)
        }
    }
}

async fn install_and_update(
    cluster: &Cluster,
    registry: &Registry,
    plimsoll: &Path,
) -> anyhow::Result<()> {
    let old = workspace_root().join("examples/release");
    let new = tempfile::tempdir()?;
    fs::create_dir(new.path().join("release-manifests"))?;
    for file in fs::read_dir(old.join("release-manifests"))? {
        let path = Path::new("release-manifests").join(file?.file_name());
        let text = fs::read_to_string(old.join(&path))?;
        fs::write(new.path().join(path), text.replace("1.0.0", "1.1.0"))?;
    }
    registry
        .push_release("shop/release:1.1.0", new.path())
        .await;
    let kubelet = cluster.kubelet("shop");
    let mut progress = Progress {
        cluster,
        revisions: cluster.record(VERSION.0, VERSION.1).await,
        shown: 0,
    };
    let show_status = || super::show_status(cluster, plimsoll);

    println!("\nInstalling the release 1.0.0. An install starts every run level at once.");
    let mut start = Command::new(plimsoll);
    start.args(["cluster-version", "start", "--node-name=demo", "--listen="]);
    start
        .arg("--release-image")
        .arg(registry.pull_spec("shop/release:1.0.0"));
    start
        .arg("--payload-cache")
        .arg(cluster.dir().join("payloads"));
    start
        .env("PAYLOAD_OVERRIDE", &old)
        .env("KUBECONFIG", cluster.kubeconfig());
    let _operator = Process::spawn(&start);
    progress.until("Cluster version is 1.0.0").await;

    println!("\nAsking for 1.1.0. Its signature cannot be checked, so it is refused.");
    let request = async |force: bool| {
        let update = json!({"image": registry.pull_spec("shop/release:1.1.0"), "force": force});
        cluster
            .patch(
                VERSION.0,
                VERSION.1,
                json!({"spec": {"desiredUpdate": update}}),
            )
            .await
    };
    request(false).await;
    progress.until("ImageVerificationFailed").await;

    println!(
        "\nForcing it. The catalog's new pods are slow, and the storefront must wait for them."
    );
    kubelet.hold("catalog");
    request(true).await;
    progress.until("waiting on catalog").await;
    cluster
        .wait_for_condition("ClusterOperator", "catalog", "Progressing", "True")
        .await;
    show_status().await?;
    let versions = async || {
        let operators = cluster.list("ClusterOperator", "").await;
        let versions = operators
            .iter()
            .map(|o| text(&o["status"]["versions"][0]["version"]));
        Vec::from_iter(versions).join(" ")
    };
    let halfway = versions().await;
    ensure!(
        halfway == "1.0.0 1.1.0 1.0.0",
        "catalog, database and storefront report {halfway}"
    );

    println!("\nThe catalog's pods are ready.");
    kubelet.release("catalog");
    progress.until("Cluster version is 1.1.0").await;
    show_status().await?;
    let end = versions().await;
    ensure!(end == "1.1.0 1.1.0 1.1.0", "the operators report {end}");
    let failed = progress
        .revisions
        .changes(|v| condition(v, "Failing")["status"] == "True")
        .await;
    ensure!(failed == [false], "the ClusterVersion read Failing");
    Ok(())
}

/// Prints the ClusterVersion's status at each change.
struct Progress<'a> {
    cluster: &'a Cluster,
    revisions: Recorder,
    shown: usize,
}

impl Progress<'_> {
    async fn until(&mut self, wanted: &str) {
        (self
            .cluster
            .wait_for(VERSION.0, VERSION.1, wanted, |v| line(v).contains(wanted)))
        .await;
        let lines = self.revisions.changes(line).await;
        for line in lines
            .iter()
            .skip(self.shown)
            .filter(|line| !line.is_empty())
        {
            println!("  {line}");
        }
        self.shown = lines.len();
    }
}

fn line(version: &Value) -> String {
    let accepted = condition(version, "ReleaseAccepted");
    match text(&accepted["status"]) {
        "" => String::new(),
        "True" => text(&condition(version, "Progressing")["message"]).into(),
        status => format!("ReleaseAccepted={status}: {}", text(&accepted["reason"])),
    }
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

/// Does for one operator's Deployment what a node would: runs it with its ConfigMap, its account
/// and its version, and replaces the process when the version changes.
async fn run_operator(cluster: &Cluster, plimsoll: &Path, name: &str) -> anyhow::Result<()> {
    let name = format!("shop/{name}-operator");
    let deployment = cluster.record("Deployment", &name).await;
    let mut running = None::<Process>;
    for version in ["1.0.0", "1.1.0"] {
        let env = "/spec/template/spec/containers/0/env/0/value";
        (deployment.wait_for(version, |d| d.pointer(env).is_some_and(|v| v == version))).await;
        if let Some(old) = running.take() {
            ensure!(
                old.terminate().await.success(),
                "{name} did not stop cleanly"
            );
        }
        let folder = cluster.dir().join(&name);
        fs::create_dir_all(&folder)?;
        let files = cluster.get("ConfigMap", &name).await;
        for (file, content) in files["data"].as_object().into_iter().flatten() {
            fs::write(folder.join(file), text(content))?;
        }
        // An install applies run levels at once, so the account and its permissions may come later.
        let binding = ("ClusterRoleBinding", "shop-operator");
        (cluster.wait_for(binding.0, binding.1, "the permissions", |found| {
            !found.is_null()
        }))
        .await;
        let mut command = Command::new(plimsoll);
        command
            .args(["component", "start"])
            .arg(&folder)
            .env("RELEASE_VERSION", version);
        let account = cluster
            .kubeconfig_for_service_account("shop/operator")
            .await;
        running = Some(Process::spawn(command.env("KUBECONFIG", account)));
    }
    // The last process runs for as long as this future is kept.
    std::future::pending().await
}
