//! The main story: a release is shipped in real pods, broken in three ways, and recovered.
//!
//! A heading says what the demo does. Every other line is read from the cluster.

use std::{
    collections::BTreeMap,
    path::Path,
    time::{Duration, Instant},
};

use anyhow::{Error, bail, ensure};
use plimsoll_sandbox::{Node, Workload, condition, workspace_root};
use plimsoll_soak::{Flaw, Shop, Witness};
use serde_json::Value;

const STEP_LIMIT: Duration = Duration::from_secs(240);
const WIDTH: usize = 100;
const RELEASE: &str = "version";

pub(crate) async fn run(node: &Node, plimsoll: &Path) -> anyhow::Result<()> {
    node.install_crds(workspace_root().join("deploy/crds"))
        .await;
    let shop = Shop::new(node, plimsoll);
    let mut story = Story {
        node,
        plimsoll,
        witness: Witness::new(node).await,
        shown: BTreeMap::new(),
        start: Instant::now(),
    };
    let ship = async |version, flaw| {
        shop.publish(version, flaw).await.map_err(Error::msg)?;
        shop.request(version).await;
        anyhow::Ok(())
    };

    println!("\nInstalling 1.0.0: the cluster-version operator, a database and a storefront.");
    shop.install("1.0.0").await.map_err(Error::msg)?;
    story.until_completed("1.0.0").await?;
    story.show_pods();
    let check = node.check(plimsoll, &[]).await;

    println!("\nUpdating to 1.1.0, without having pushed the image of the database's migration.");
    ship("1.1.0", Some(Flaw::MissingImage("migrate"))).await?;
    story
        .until_says("database", &["ErrImagePull", "ImagePullBackOff"])
        .await?;
    story.show_pods();
    story.expect_versions(["1.0.0", "1.0.0", "1.0.0"])?;

    println!("\nPushing that image. The kubelet will try again.");
    shop.push_operand("migrate", "1.1.0", Workload::Exit(0))
        .await;
    story.until_completed("1.1.0").await?;

    println!("\nUpdating to 1.2.0, in which the storefront's web server exits at start.");
    ship("1.2.0", Some(Flaw::Exits("web", 3))).await?;
    story
        .until_says("storefront", &["CrashLoopBackOff"])
        .await?;
    story.show_status().await?;
    story.expect_versions(["1.1.0", "1.2.0", "1.1.0"])?;

    println!("\nUpdating to 1.2.1, which fixes it.");
    ship("1.2.1", None).await?;
    story.until_completed("1.2.1").await?;

    println!("\nUpdating to 1.2.2, whose own operator is given a flag that does not exist.");
    ship("1.2.2", Some(Flaw::OperatorCannotStart)).await?;
    story.until_says(RELEASE, &["CrashLoopBackOff"]).await?;
    story.expect_versions(["1.2.1", "1.2.1", "1.2.1"])?;

    println!("\nAsking for 1.2.1 again.");
    shop.request("1.2.1").await;
    story.until_completed("1.2.1").await?;
    story.show_pods();
    story.show_status().await?;

    let report = check.end().await;
    ensure!(
        report["passed"] == true,
        "plimsoll check failed: {report:#}"
    );
    story.catch_up().await?;
    println!(
        "\nThe reports named a new version {} times, each time after its pods had run it.\n\
         `plimsoll check --watch` followed every update, and found no violation.",
        story.witness.versions_reported()
    );
    Ok(())
}

/// Prints what the reports say, in the order in which they said it.
struct Story<'a> {
    node: &'a Node,
    plimsoll: &'a Path,
    witness: Witness,
    /// The last line of each report.
    shown: BTreeMap<String, String>,
    start: Instant,
}

impl Story<'_> {
    /// Fails if a version was reported that its pods did not run.
    async fn catch_up(&mut self) -> anyhow::Result<()> {
        for entry in self.witness.judge().await? {
            let (kind, name) = entry.key;
            let line = says(&entry.object);
            let gist = gist(&line);
            if kind == "Pod"
                || line.is_empty()
                || self
                    .shown
                    .get(&name)
                    .is_some_and(|old| self::gist(old) == gist)
            {
                continue;
            }
            let seconds = self.start.elapsed().as_secs();
            let who = if name == RELEASE { "release" } else { &name };
            let text = wrapped(&line).join(&format!("\n{:20}", ""));
            println!("  {}:{:02}  {who:12}{text}", seconds / 60, seconds % 60);
            self.shown.insert(name, line);
        }
        Ok(())
    }

    async fn until(&mut self, what: &str, done: impl Fn(&Self) -> bool) -> anyhow::Result<()> {
        let deadline = Instant::now() + STEP_LIMIT;
        loop {
            self.catch_up().await?;
            if done(self) {
                return Ok(());
            }
            if Instant::now() > deadline {
                self.show_pods();
                bail!("waited {STEP_LIMIT:?} in vain until {what}");
            }
            tokio::time::sleep(Duration::from_millis(250)).await;
        }
    }

    async fn until_completed(&mut self, version: &str) -> anyhow::Result<()> {
        let done = |story: &Self| story.witness.completed() == Some(version);
        self.until(&format!("{version} is completed"), done).await
    }

    async fn until_says(&mut self, name: &str, any: &[&str]) -> anyhow::Result<()> {
        let has_any = |line: &String| any.iter().any(|text| line.contains(text));
        let done = |story: &Self| story.shown.get(name).is_some_and(has_any);
        self.until(&format!("{name} says one of {any:?}"), done)
            .await
    }

    /// The release's last completed version, and those of the database and the storefront.
    fn expect_versions(&self, expected: [&str; 3]) -> anyhow::Result<()> {
        let status = |kind: &str, name: &str| {
            let report = self.witness.objects().get(&(kind.into(), name.into()));
            &report.unwrap_or(&Value::Null)["status"]
        };
        let find = |entries: &Value, key: &str, wanted: &str| {
            let entry = items(entries).iter().find(|entry| entry[key] == wanted);
            text(&entry.unwrap_or(&Value::Null)["version"]).to_owned()
        };
        let release = find(
            &status("ClusterVersion", RELEASE)["history"],
            "state",
            "Completed",
        );
        let [database, storefront] = ["database", "storefront"].map(|name| {
            find(
                &status("ClusterOperator", name)["versions"],
                "name",
                "operator",
            )
        });
        println!("\n  Reported: release {release}, database {database}, storefront {storefront}.");
        ensure!(
            [release, database, storefront] == expected,
            "that should be {expected:?}"
        );
        Ok(())
    }

    fn show_pods(&self) {
        println!("\n  {:44}{:18}STATE", "POD", "IMAGE");
        for ((kind, _), pod) in self.witness.objects() {
            if kind != "Pod" || !pod["metadata"]["deletionTimestamp"].is_null() {
                continue;
            }
            let state = &pod["status"]["containerStatuses"][0]["state"];
            let reasons = [
                &state["waiting"]["reason"],
                &state["terminated"]["reason"],
                &pod["status"]["phase"],
            ];
            let state = reasons
                .into_iter()
                .find_map(Value::as_str)
                .unwrap_or_default();
            let image = text(&pod["spec"]["containers"][0]["image"]);
            let image = image.rsplit('/').next().unwrap_or_default();
            println!("  {:44}{image:18}{state}", text(&pod["metadata"]["name"]));
        }
    }

    async fn show_status(&self) -> anyhow::Result<()> {
        super::show_status(self.node, self.plimsoll).await
    }
}

/// A report's failure, or else its progress and what it waits for.
fn says(report: &Value) -> String {
    let [accepted, progressing] =
        ["ReleaseAccepted", "Progressing"].map(|kind| condition(report, kind));
    let mut line = text(&progressing["message"]).to_owned();
    let waiting = text(&report["status"]["extension"]["lastSyncError"]);
    if !waiting.is_empty() {
        line += &format!(": {waiting}");
    }
    for kind in ["Degraded", "Failing"] {
        let failure = condition(report, kind);
        if failure["status"] == "True" {
            line += &format!("\n{kind}: {}", text(&failure["message"]));
        }
    }
    if accepted["status"] == "False" {
        line += &format!("\nRefused: {}", text(&accepted["message"]));
    }
    line
}

/// What must change for a line to be worth printing: its version, whom it waits for, and a cause.
fn gist(line: &str) -> Vec<&str> {
    let headline = line.split([':', '\n']).next();
    let awaited = line
        .lines()
        .next()
        .and_then(|first| first.split("waiting on").nth(1));
    let causes = [
        "ErrImagePull",
        "ImagePullBackOff",
        "CrashLoopBackOff",
        "Degraded:",
        "Failing:",
        "Refused:",
    ];
    let causes = causes.into_iter().filter(|cause| line.contains(cause));
    headline.into_iter().chain(awaited).chain(causes).collect()
}

/// A kubelet's message can fill several lines.
fn wrapped(text: &str) -> Vec<String> {
    let mut lines = Vec::new();
    for paragraph in text.lines() {
        let mut line = String::new();
        for word in paragraph.split_inclusive(' ') {
            if !line.is_empty() && line.len() + word.len() > WIDTH {
                lines.push(std::mem::take(&mut line).trim_end().to_owned());
            }
            line += word;
        }
        lines.push(line);
    }
    lines
}

fn items(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}
