//! The main demo: a release is shipped in real pods, broken in three ways, and recovered.
//!
//! A heading says what the demo does, and a line with a prompt is a command that it runs. Every other line is read
//! from the cluster.

use std::{
    collections::BTreeMap,
    fs,
    path::Path,
    process::Command,
    time::{Duration, Instant},
};

use anyhow::{bail, ensure};
use plimsoll_sandbox::{Cosign, Image, Layer, Node, Workload, condition, workspace_root};
use plimsoll_soak::{Flaw, Shop, Witness};
use serde_json::Value;

const STEP_LIMIT: Duration = Duration::from_secs(240);
const WIDTH: usize = 100;
const RELEASE: &str = "version";
/// Only a pod in the node's network can reach the node's registry.
const RELEASE_YAML: &str = "\
components: [{path: database, runLevel: 20}, {path: storefront}]
trust: [cosign.pub]
operator: {hostNetwork: true}
";

pub(crate) async fn run(node: &Node, plimsoll: &Path) -> anyhow::Result<()> {
    // The witness must be able to watch the reports before there are any.
    node.install_crds(workspace_root().join("deploy/crds"))
        .await;
    let mut demo = Demo {
        node,
        plimsoll,
        shop: Shop::new(node, plimsoll),
        key: Cosign::generate().await,
        witness: Witness::new(node).await,
        shown: BTreeMap::new(),
        start: Instant::now(),
    };

    println!("\nInstalling 1.0.0: the cluster-version operator, a database and a storefront.");
    let first = demo.publish("1.0.0", &[], &[]).await?;
    demo.command(&["install", &first]).await?;
    // This avoids packing the program again.
    let on_first = ["--base", &first];
    demo.until_completed("1.0.0").await?;
    demo.show_pods();
    let check = node.check(plimsoll, &[]).await;

    println!(
        "\nUpdating to 1.1.0, whose web server exits at start, without having pushed the migration's image."
    );
    demo.ship(
        "1.1.0",
        &[Flaw::MissingImage("migrate"), Flaw::Exits("web", 3)],
        &on_first,
    )
    .await?;
    demo.until_reported("database", &["ErrImagePull", "ImagePullBackOff"])
        .await?;
    demo.show_pods();
    demo.expect_versions(["1.0.0", "1.0.0", "1.0.0"])?;

    println!("\nPushing that image. The kubelet will try again.");
    demo.shop
        .push_operand("migrate", "1.1.0", Workload::Exit(0))
        .await;
    demo.until_reported("storefront", &["CrashLoopBackOff"])
        .await?;
    demo.show_status().await?;
    demo.expect_versions(["1.0.0", "1.1.0", "1.0.0"])?;

    println!("\nUpdating to 1.1.1, which fixes the web server.");
    demo.ship("1.1.1", &[], &on_first).await?;
    demo.until_completed("1.1.1").await?;

    println!("\nUpdating to 1.1.2, which is built on an image whose program is damaged.");
    let damaged = Image::new().layer(Layer::new().executable("usr/bin/plimsoll", "damaged"));
    node.push("damaged:1", &damaged.entrypoint(&["/usr/bin/plimsoll"]))
        .await;
    demo.ship("1.1.2", &[], &["--base", &node.pull_spec("damaged:1")])
        .await?;
    demo.until_reported(RELEASE, &["CrashLoopBackOff"]).await?;
    demo.expect_versions(["1.1.1", "1.1.1", "1.1.1"])?;

    println!("\nGoing back to 1.1.1.");
    demo.command(&["update", "--rollback"]).await?;
    demo.until_completed("1.1.1").await?;
    demo.show_pods();
    demo.show_status().await?;

    let report = check.end().await;
    ensure!(
        report["passed"] == true,
        "plimsoll check failed: {report:#}"
    );
    demo.catch_up().await?;
    let history = node.get("ClusterVersion", RELEASE).await["status"]["history"].take();
    // The rollback needed no signature, since it was to the release that the operator came in.
    let verified = (items(&history).iter().rev()).filter(|entry| entry["verified"] == true);
    let verified = Vec::from_iter(verified.map(|entry| text(&entry["version"])));
    println!(
        "\nThe history says that these updates were verified: {}.",
        verified.join(", ")
    );
    ensure!(verified == ["1.1.0", "1.1.1", "1.1.2"], "each was signed");
    println!(
        "The reports named a new version {} times, each time after its pods had run it.\n\
         `plimsoll check --watch` followed every update, and found no violation.",
        demo.witness.versions_reported()
    );
    Ok(())
}

/// Prints the changes to the ClusterVersion and the ClusterOperators, in order.
struct Demo<'a> {
    node: &'a Node,
    plimsoll: &'a Path,
    shop: Shop<'a>,
    key: Cosign,
    witness: Witness,
    /// The last line of each report.
    shown: BTreeMap<String, String>,
    start: Instant,
}

impl Demo<'_> {
    /// Runs `plimsoll`, and returns its standard output.
    async fn command(&self, args: &[&str]) -> anyhow::Result<String> {
        println!("  $ plimsoll {}", args.join(" "));
        let (mut command, dir) = (Command::new(self.plimsoll), self.node.dir());
        // With none of the user's credentials.
        command
            .args(args)
            .current_dir(dir)
            .env("DOCKER_CONFIG", dir);
        let output = self.node.run(&mut command).await;
        let errors = String::from_utf8_lossy(&output.stderr);
        ensure!(output.status.success(), "{errors}");
        Ok(String::from_utf8(output.stdout)?.trim_end().to_owned())
    }

    /// Builds a release and signs it. Returns its pull spec by tag.
    async fn publish(
        &mut self,
        version: &str,
        flaws: &[Flaw],
        flags: &[&str],
    ) -> anyhow::Result<String> {
        let platform = self.shop.write_platform(version, flaws).await;
        fs::write(platform.join("release.yaml"), RELEASE_YAML)?;
        fs::write(platform.join("cosign.pub"), self.key.public_key())?;
        let tag = self.shop.image(version);
        let build = [
            "release",
            "build",
            "shop",
            "--version",
            version,
            "--push",
            &tag,
        ];
        let image = self.command(&[&build, flags].concat()).await?;
        println!("  $ cosign sign ... {image}");
        self.key.sign(&image).await;
        self.witness.name_release(&image, version);
        Ok(tag)
    }

    async fn ship(&mut self, version: &str, flaws: &[Flaw], flags: &[&str]) -> anyhow::Result<()> {
        let tag = self.publish(version, flaws, flags).await?;
        self.command(&["update", "--to-image", &tag])
            .await
            .map(drop)
    }

    /// Fails if a version was reported that its pods did not run.
    async fn catch_up(&mut self) -> anyhow::Result<()> {
        for entry in self.witness.judge().await? {
            let (kind, name) = entry.key;
            let line = summary(&entry.object);
            let key_parts = key_parts(&line);
            if kind == "Pod"
                || line.is_empty()
                || self
                    .shown
                    .get(&name)
                    .is_some_and(|old| self::key_parts(old) == key_parts)
            {
                continue;
            }
            let seconds = self.start.elapsed().as_secs();
            let reporter = if name == RELEASE { "release" } else { &name };
            let text = wrapped(&line).join(&format!("\n{:20}", ""));
            println!(
                "  {}:{:02}  {reporter:12}{text}",
                seconds / 60,
                seconds % 60
            );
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
                bail!("timed out after {STEP_LIMIT:?} while waiting until {what}");
            }
            tokio::time::sleep(Duration::from_millis(250)).await;
        }
    }

    async fn until_completed(&mut self, version: &str) -> anyhow::Result<()> {
        let done = |demo: &Self| demo.witness.completed() == Some(version);
        self.until(&format!("{version} is completed"), done).await
    }

    async fn until_reported(&mut self, name: &str, any: &[&str]) -> anyhow::Result<()> {
        let has_any = |line: &String| any.iter().any(|text| line.contains(text));
        let done = |demo: &Self| demo.shown.get(name).is_some_and(has_any);
        self.until(&format!("{name} reports one of {any:?}"), done)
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
            let image = match self.witness.release(image) {
                Some(version) => format!("release {version}"),
                None => image.rsplit('/').next().unwrap_or_default().to_owned(),
            };
            println!("  {:44}{image:18}{state}", text(&pod["metadata"]["name"]));
        }
    }

    async fn show_status(&self) -> anyhow::Result<()> {
        super::show_status(self.node, self.plimsoll).await
    }
}

/// A report's failure, or else its progress and what it waits for.
fn summary(report: &Value) -> String {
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

/// What must change for a line to be worth printing: its version, what it waits for, and a cause.
fn key_parts(line: &str) -> Vec<&str> {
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
