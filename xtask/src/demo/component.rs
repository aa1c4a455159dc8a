//! With simulated pods, `examples/guestbook` is installed, updated, broken and fixed.

use std::{fs, path::Path, process::Command};

use anyhow::ensure;
use plimsoll_sandbox::{Process, Recorder, Sandbox, condition, workspace_root};
use serde_json::Value;

const NAME: &str = "guestbook";

pub(crate) async fn run(plimsoll: &Path) -> anyhow::Result<()> {
    println!(
        "Starting a real etcd and kube-apiserver. There are no nodes: a stand-in reports on the pods."
    );
    let sandbox = Sandbox::start().await?;
    sandbox
        .install_crds(workspace_root().join("deploy/crds"))
        .await;
    let kubelet = sandbox.kubelet(NAME);
    let folder = tempfile::tempdir()?;
    copy(&workspace_root().join("examples").join(NAME), folder.path())?;
    let start = |version: &str| {
        let mut command = Command::new(plimsoll);
        command
            .args(["component", "start"])
            .arg(folder.path())
            .args(["--release-version", version]);
        Process::spawn(command.env("KUBECONFIG", sandbox.kubeconfig()))
    };
    let edit = |file: &str, from: &str, to: &str| {
        let path = folder.path().join(file);
        fs::write(&path, fs::read_to_string(&path)?.replace(from, to))
    };
    let mut table = Table {
        history: sandbox.record("ClusterOperator", NAME).await,
        shown: Vec::new(),
    };

    announce("Installing the component guestbook at 1.0.0");
    let operator = start("1.0.0");
    table
        .until(&sandbox, ["1.0.0", "True", "False", "False"])
        .await;

    announce("Updating to 1.1.0. The old version stands until the new frontend is ready");
    ensure!(
        operator.terminate().await.success(),
        "the old operator did not stop cleanly"
    );
    edit("component.yaml", "frontend:1.4.0", "frontend:1.5.0")?;
    kubelet.hold("frontend");
    let _operator = start("1.1.0");
    table
        .until(&sandbox, ["1.0.0", "True", "True", "False"])
        .await;
    kubelet.release("frontend");
    table
        .until(&sandbox, ["1.1.0", "True", "False", "False"])
        .await;

    announce("A typo breaks the task Frontend. The pods still serve, so it stays Available");
    edit("frontend/service.yaml", "port: 80\n", "port: 80000\n")?;
    table
        .until(&sandbox, ["1.1.0", "True", "False", "True"])
        .await;

    announce("The typo is fixed");
    edit("frontend/service.yaml", "port: 80000\n", "port: 80\n")?;
    table
        .until(&sandbox, ["1.1.0", "True", "False", "False"])
        .await;

    let seen: Vec<_> = table.shown.iter().map(|row| row[..4].join(" ")).collect();
    let expected = [
        " False True False",
        "1.0.0 True False False",
        "1.0.0 True True False",
        "1.1.0 True False False",
        "1.1.0 True False True",
        "1.1.0 True False False",
    ];
    ensure!(
        seen == expected,
        "the ClusterOperator went through {seen:?}, and not {expected:?}"
    );
    Ok(())
}

fn announce(step: &str) {
    println!("\n{step}.");
    print_row(&["VERSION", "AVAILABLE", "PROGRESSING", "DEGRADED", "MESSAGE"].map(str::to_owned));
}

fn print_row([version, available, progressing, degraded, message]: &[String; 5]) {
    println!("  {version:9}{available:11}{progressing:13}{degraded:10}{message}");
}

/// Prints the ClusterOperator's row at each change.
struct Table {
    history: Recorder,
    shown: Vec<[String; 5]>,
}

impl Table {
    async fn until(&mut self, sandbox: &Sandbox, wanted: [&str; 4]) {
        sandbox
            .wait_for("ClusterOperator", NAME, &wanted.join(" "), |now| {
                row(now)[..4] == wanted
            })
            .await;
        let rows = self
            .history
            .changes(row)
            .await
            .into_iter()
            .filter(|row| !row[1].is_empty());
        for row in rows.skip(self.shown.len()) {
            print_row(&row);
            self.shown.push(row);
        }
    }
}

fn row(operator: &Value) -> [String; 5] {
    let text = |value: &Value| value.as_str().unwrap_or_default().to_owned();
    let [available, progressing, degraded] =
        ["Available", "Progressing", "Degraded"].map(|kind| condition(operator, kind));
    let mut versions = operator["status"]["versions"]
        .as_array()
        .into_iter()
        .flatten();
    let version = versions
        .find(|entry| entry["name"] == "operator")
        .map(|entry| text(&entry["version"]));
    let message = if degraded["status"] == "True" {
        format!(
            "{}: {}",
            text(&degraded["reason"]),
            text(&degraded["message"])
        )
    } else {
        text(&progressing["message"])
    };
    [
        version.unwrap_or_default(),
        text(&available["status"]),
        text(&progressing["status"]),
        text(&degraded["status"]),
        message,
    ]
}

fn copy(from: &Path, to: &Path) -> std::io::Result<()> {
    fs::create_dir_all(to)?;
    for entry in fs::read_dir(from)? {
        let entry = entry?;
        let (from, to) = (entry.path(), to.join(entry.file_name()));
        if from.is_dir() {
            copy(&from, &to)?;
        } else {
            fs::copy(&from, &to)?;
        }
    }
    Ok(())
}
