//! `cargo xtask prove`: use what is in `dist/` as its users would.

use std::{
    fs,
    path::{Path, PathBuf},
    process::Command,
};

use anyhow::{Context, ensure};
use flate2::read::GzDecoder;
use plimsoll_sandbox::{Cluster, Process, Program, Registry, Sandbox, yaml};
use serde_json::Value;

use super::{Checkout, host, output, push, read, sha256};
use crate::cargo;

#[derive(Debug, clap::Args)]
pub(crate) struct Args {
    /// Also build HEAD with `cargo install --git`, and try that binary
    #[arg(long)]
    install: bool,
}

const NAMESPACE: &str = "guestbook";

pub(crate) async fn run(args: Args) -> anyhow::Result<()> {
    let (checkout, scratch) = (Checkout::here()?, tempfile::tempdir()?);
    let scratch = scratch.path();
    let files = checksums(&checkout.dist())?;
    let find = |part: &str| {
        files
            .iter()
            .find(|path| {
                path.file_name()
                    .is_some_and(|name| name.to_string_lossy().contains(part))
            })
            .with_context(|| format!("dist/ has no *{part}*"))
    };
    println!("ok: {} files match their checksums", files.len());

    let root = scratch.join("root");
    let (digest, config) = pull(find("-image-")?, &root).await?;
    println!("ok: crane accepts the image, as {digest}");

    let cluster = Sandbox::start().await?;
    let _kubelet = cluster.kubelet("");
    let deploy = unpack(find("-deploy.tar.gz")?, &scratch.join("deploy"))?;
    for base in ["crds", "component"] {
        cluster
            .kubectl(&["apply", "-k", &deploy.join(base).to_string_lossy()])
            .await;
    }
    cluster
        .wait_for_condition(
            "CustomResourceDefinition",
            "clusteroperators.config.openshift.io",
            "Established",
            "True",
        )
        .await;
    run_pod(&cluster, &root, &digest, &config).await?;
    println!("ok: the shipped pod rolls a component out from the image's files alone");

    let program = unpack(
        find(&format!("{}.tar.gz", host()?))?,
        &scratch.join("program"),
    )?;
    roll_out(
        &cluster,
        &program.join("plimsoll"),
        &scratch.join("archived"),
    )
    .await?;
    println!("ok: the archive's binary rolls a component out");

    if args.install {
        let url = format!("file://{}", checkout.path().display());
        let commit = checkout.git(&["rev-parse", "HEAD"])?;
        // With the release's flags, so that its dependencies are not built again.
        let mut install = checkout.static_cargo(
            &["install", "--git", &url, "--rev", &commit, "plimsoll"],
            &host()?,
        )?;
        cargo::run(install.arg("--root").arg(scratch).current_dir(scratch))?;
        roll_out(
            &cluster,
            &scratch.join("bin/plimsoll"),
            &scratch.join("installed"),
        )
        .await?;
        println!("ok: the binary of `cargo install --git` rolls a component out");
    }
    Ok(())
}

fn checksums(dist: &Path) -> anyhow::Result<Vec<PathBuf>> {
    let sums =
        read(&dist.join("SHA256SUMS")).context("run `cargo xtask release --dry-run` first")?;
    let check = |line: &str| {
        let (sum, name) = line
            .split_once("  ")
            .with_context(|| format!("SHA256SUMS holds {line:?}"))?;
        ensure!(
            sha256(&read(&dist.join(name))?) == sum,
            "dist/{name} does not match its checksum"
        );
        Ok(dist.join(name))
    };
    String::from_utf8(sums)?.lines().map(check).collect()
}

/// Returns the one folder that the archive holds.
fn unpack(archive: &Path, into: &Path) -> anyhow::Result<PathBuf> {
    tar::Archive::new(GzDecoder::new(&*read(archive)?)).unpack(into)?;
    Ok(fs::read_dir(into)?
        .next()
        .context("the archive is empty")??
        .path())
}

/// Takes the image through a registry on loopback, and unpacks it. Returns its digest and configuration.
async fn pull(archive: &Path, root: &Path) -> anyhow::Result<(String, Value)> {
    let (registry, crane) = (Registry::start().await, Program::Crane.locate().await?);
    let crane = |args: &[&str]| output(Command::new(&crane).args(args));
    let image = push(archive, &registry.pull_spec("plimsoll:test")).await?;
    crane(&["validate", "--tarball", &archive.to_string_lossy()])?;
    crane(&["validate", "--remote", &image])?;
    let files = root.with_extension("tar");
    crane(&["export", &image, &files.to_string_lossy()])?;
    tar::Archive::new(fs::File::open(files)?).unpack(root)?;
    let config: Value = serde_json::from_str(&crane(&["config", &image])?)?;
    Ok((crane(&["digest", &image])?, config["config"].clone()))
}

/// A command that sees only `root`. For a user other than root, a user namespace stands in for the image's user.
fn confined(root: &Path, config: &Value, program: &str) -> anyhow::Result<Command> {
    let user = config["User"]
        .as_str()
        .filter(|user| !user.starts_with('0'))
        .context("the image runs as root")?;
    let mut command;
    if output(Command::new("id").arg("-u"))? == "0" {
        command = Command::new("chroot");
        command.arg(format!("--userspec={user}")).arg(root);
    } else {
        command = Command::new("unshare");
        command.arg("--map-current-user").arg("--root").arg(root);
    }
    command.arg(program).env("HOME", "/").env("KUBECONFIG", "");
    Ok(command)
}

/// Does a kubelet's part for the Deployment of `deploy/component`: volumes, credentials and the command.
async fn run_pod(
    cluster: &Cluster,
    root: &Path,
    digest: &str,
    config: &Value,
) -> anyhow::Result<()> {
    for (name, own) in [
        ("cluster-version-operator", "render"),
        ("machine-config-operator", "--payload-version"),
    ] {
        let help = output(confined(root, config, &format!("/usr/bin/{name}"))?.arg("--help"))?;
        ensure!(help.contains(own), "{name} is not that operator:\n{help}");
    }
    let name = format!("{NAMESPACE}/guestbook-operator");
    let pod = cluster.get("Deployment", &name).await["spec"]["template"]["spec"].take();
    let files = text(&pod["volumes"][0]["configMap"]["name"]);
    let files = format!("{NAMESPACE}/{files}");
    let (container, data) = (
        &pod["containers"][0],
        cluster.get("ConfigMap", &files).await["data"].take(),
    );
    ensure!(
        text(&container["image"]).ends_with(digest),
        "the manifests name {}",
        container["image"]
    );

    let put = |folder: &str, name: &str, bytes: &[u8]| {
        let path = root.join(folder.trim_start_matches('/')).join(name);
        fs::create_dir_all(path.parent().unwrap_or(root)).and_then(|()| fs::write(path, bytes))
    };
    for item in items(&pod["volumes"][0]["configMap"]["items"]) {
        put(
            text(&container["volumeMounts"][0]["mountPath"]),
            text(&item["path"]),
            text(&data[text(&item["key"])]).as_bytes(),
        )?;
    }
    let kubeconfig = yaml(&fs::read_to_string(
        cluster.kubeconfig_for_service_account(&name).await,
    )?);
    let account = "/var/run/secrets/kubernetes.io/serviceaccount";
    put(
        account,
        "token",
        text(&kubeconfig[0]["users"][0]["user"]["token"]).as_bytes(),
    )?;
    put(account, "ca.crt", &read(&cluster.dir().join("ca.crt"))?)?;
    put(account, "namespace", NAMESPACE.as_bytes())?;
    // A name, so that the resolver is tried too.
    put("/etc", "hosts", b"127.0.0.1 localhost\n")?;

    let mut command = confined(root, config, text(&config["Entrypoint"][0]))?;
    let on_loopback = |arg| {
        if text(arg).starts_with("--listen=") {
            "--listen=localhost:0"
        } else {
            text(arg)
        }
    };
    command.args(items(&container["args"]).map(on_loopback));
    command.envs(
        items(&container["env"])
            .map(|variable| (text(&variable["name"]), text(&variable["value"]))),
    );
    command.env("KUBERNETES_SERVICE_HOST", "localhost");
    command.env(
        "KUBERNETES_SERVICE_PORT",
        cluster
            .url()
            .trim_end_matches('/')
            .rsplit(':')
            .next()
            .unwrap_or_default(),
    );
    until_available(cluster, &command, NAMESPACE).await
}

/// Starts a component from nothing, in a folder outside the checkout whose name it takes.
async fn roll_out(cluster: &Cluster, binary: &Path, folder: &Path) -> anyhow::Result<()> {
    let name = folder.file_name().unwrap_or_default().to_string_lossy();
    fs::create_dir(folder)?;
    let web = "
apiVersion: apps/v1
kind: Deployment
metadata: {name: web}
spec:
  selector: {matchLabels: {app: web}}
  template: {metadata: {labels: {app: web}}, spec: {containers: [{name: web, image: web}]}}";
    fs::write(folder.join("web.yaml"), web)?;
    let plimsoll = |verb| {
        let mut command = Command::new(binary);
        command
            .args(["component", verb, "."])
            .current_dir(folder)
            .env("KUBECONFIG", cluster.kubeconfig());
        command
    };
    output(&mut plimsoll("init"))?;
    until_available(
        cluster,
        plimsoll("start").arg("--release-version=1.0.0"),
        &name,
    )
    .await
}

async fn until_available(cluster: &Cluster, command: &Command, name: &str) -> anyhow::Result<()> {
    let process = Process::spawn(command);
    process.wait_for_log("Cluster version is").await;
    cluster
        .wait_for_condition("ClusterOperator", name, "Available", "True")
        .await;
    ensure!(
        process.terminate().await.success(),
        "it did not stop cleanly:\n{}",
        process.logs()
    );
    Ok(())
}

fn items(value: &Value) -> impl Iterator<Item = &Value> {
    value.as_array().into_iter().flatten()
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}
