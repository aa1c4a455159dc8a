//! What is measured of a cluster-version operator.

use std::{
    collections::BTreeMap,
    time::{Duration, Instant},
};

use anyhow::ensure;
use plimsoll_sandbox::{Audit, Process, Request, test_data};
use serde_json::json;

use super::{
    adverse::{among_pods, crowded, distant, throttled},
    changes::{self, SMALL_UPDATE},
    floor, generated,
    stage::{Contender, Release, Stage, USER, cpu_seconds, peak_mib},
    table::Table,
};

pub(super) const INSTALL: &str = "Install, s";
const UPDATE: &str = "Update, s";
const STORED: &str = "Until those are sent again and stored, s";
pub(super) const PEAK: &str = "Peak resident memory, MiB";

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub(super) enum Scenario {
    /// Install, repair, idle and update of the generated payload
    Generated,
    /// Its install among 50,000 ConfigMaps and Secrets that are not ours, once
    Crowded,
    /// A wait for one of its Deployments among 10,000 pods that are not ours, once
    Pods,
    /// Its install behind 20 ms of round-trip time
    Distant,
    /// Its install while every tenth write is answered 429, once
    Throttled,
    /// The install of the real payload
    Real,
}

pub(super) struct Bench {
    pub(super) contenders: Vec<Contender>,
    pub(super) components: usize,
    pub(super) runs: usize,
    pub(super) idle: Duration,
    pub(super) only: Vec<Scenario>,
}

impl Bench {
    pub(super) async fn run(&self) -> anyhow::Result<()> {
        let wanted = |scenario| self.only.is_empty() || self.only.contains(&scenario);
        let folder = tempfile::tempdir()?;
        let make = |base: &str, version: &str| {
            generated::write(
                &folder.path().join(version),
                [base, version],
                self.components,
            )?;
            Release::read(&folder.path().join(version))
        };
        let (old, mut table) = (make("1.0.0", "1.0.0")?, Table::default());
        let (new, patched) = (make("1.0.1", "1.0.1")?, make("1.0.1", "1.0.2")?);
        if wanted(Scenario::Generated) {
            self.compare(&mut table, &old, Some([&new, &patched]))
                .await?;
        }
        for contender in &self.contenders {
            if wanted(Scenario::Crowded) {
                crowded(&mut table, contender, &old).await?;
            }
            if wanted(Scenario::Pods) {
                among_pods(&mut table, contender, &old).await?;
            }
            if wanted(Scenario::Distant) {
                distant(&mut table, contender, &old, self.runs).await?;
            }
            table.add(
                "Binary, MB",
                contender.name,
                contender.program.metadata()?.len() as f64 / 1e6,
            );
        }
        if let Some(ours) = self
            .contenders
            .first()
            .filter(|_| wanted(Scenario::Throttled))
        {
            throttled(&mut table, ours, &old).await?;
        }
        table.print(&format!("{} generated manifests", old.manifests.len()));

        if let Some(data) = wanted(Scenario::Real).then(test_data).flatten() {
            let (real, mut table) = (Release::read(&data.join("payload"))?, Table::default());
            self.compare(&mut table, &real, None).await?;
            table.print(&format!(
                "The real payload, {} manifests to apply",
                real.manifests.len()
            ));
        }
        Ok(())
    }

    /// The floor and the contenders take turns, so that a machine's slow spell falls on all.
    async fn compare(
        &self,
        table: &mut Table,
        release: &Release,
        next: Option<[&Release; 2]>,
    ) -> anyhow::Result<()> {
        for run in 0..self.runs {
            let stage = Stage::new(release).await?;
            for (row, release) in [(INSTALL, Some(release)), (UPDATE, next.map(|[new, _]| new))] {
                let Some(release) = release else { continue };
                let floor = floor::measure(&stage.sandbox, &release.manifests).await?;
                table.add(row, "floor", floor.seconds);
                if floor.refused > 0 {
                    table.add("Manifests refused", "floor", floor.refused as f64);
                    table.add(STORED, "floor", floor.seconds_until_stored);
                }
            }
            drop(stage);
            for contender in &self.contenders {
                self.lifetime(table, contender, release, next, run == 0)
                    .await?;
            }
        }
        for contender in &self.contenders {
            let floor = table.median(INSTALL, "floor");
            table.add_ratio("Install / floor", contender.name, INSTALL, floor);
            let stored = table.median(STORED, "floor");
            table.add_ratio(
                "Install / floor until stored",
                contender.name,
                INSTALL,
                stored,
            );
            let whole = table.median(UPDATE, contender.name);
            table.add_ratio("Small update / floor", contender.name, SMALL_UPDATE, floor);
            table.add_ratio(
                "Small update / whole update",
                contender.name,
                SMALL_UPDATE,
                whole,
            );
            table.add_ratio("Update / floor", contender.name, UPDATE, floor);
            table.add_ratio(
                "Update / floor of the update",
                contender.name,
                UPDATE,
                table.median(UPDATE, "floor"),
            );
        }
        Ok(())
    }

    async fn lifetime(
        &self,
        table: &mut Table,
        contender: &Contender,
        release: &Release,
        next: Option<[&Release; 2]>,
        first: bool,
    ) -> anyhow::Result<()> {
        let (mut stage, column) = (Stage::new(release).await?, contender.name);
        let mut audit = stage.sandbox.audit(USER).await;
        let (operator, seconds) = stage.roll_out(contender, release, &[]).await;
        table.add(INSTALL, column, seconds);
        let requests = until_silent(&mut audit).await;
        table.add("CPU for an install, s", column, cpu_seconds(&operator)?);
        table.add("Requests for an install", column, requests.len() as f64);
        table.add(
            "Requests a manifest",
            column,
            requests.len() as f64 / release.manifests.len() as f64,
        );
        if first {
            eprintln!("  {column}: {:?}", by_verb(&requests));
        }
        let mut peak = peak_mib(&operator)?;
        if let Some([next, patched]) = next {
            if first {
                tokio::time::sleep(self.idle).await;
                let work = audit
                    .take()
                    .await
                    .into_iter()
                    .filter(Request::is_work)
                    .count();
                table.add(
                    &format!(
                        "Requests in {} idle seconds, leases and watches aside",
                        self.idle.as_secs()
                    ),
                    column,
                    work as f64,
                );
            }
            // The Go operator takes minutes over each.
            for index in 0..if column == "peer" {
                1
            } else {
                generated::CONFIG_MAPS
            } {
                table.add(
                    "From an edit to its repair, ms",
                    column,
                    repair(&stage, index).await,
                );
            }
            peak = peak_mib(&operator)?;
            stop(operator).await?;
            let (operator, seconds) = stage.roll_out(contender, next, &[]).await;
            table.add(UPDATE, column, seconds);
            table.add(
                "Peak resident memory in the update, MiB",
                column,
                peak_mib(&operator)?,
            );
            stop(operator).await?;
            changes::measure(table, contender, &mut stage, [next, patched]).await?;
        }
        table.add(PEAK, column, peak);
        Ok(())
    }
}

/// An install's cost includes the checks that follow it. An operator that never rests gets ten seconds.
pub(super) async fn until_silent(audit: &mut Audit) -> Vec<Request> {
    let mut requests = audit.take().await;
    for _ in 0..10 {
        tokio::time::sleep(Duration::from_secs(1)).await;
        let more = audit.take().await;
        let silent = !more.iter().any(Request::is_work);
        requests.extend(more);
        if silent {
            break;
        }
    }
    requests
}

fn by_verb(requests: &[Request]) -> BTreeMap<&str, usize> {
    let mut counts = BTreeMap::new();
    requests
        .iter()
        .for_each(|request| *counts.entry(request.verb.as_str()).or_default() += 1);
    counts
}

pub(super) async fn stop(operator: Process) -> anyhow::Result<()> {
    ensure!(
        operator.terminate().await.success(),
        "the operator did not stop cleanly"
    );
    Ok(())
}

/// From before the edit is sent until the repair is seen.
pub(super) async fn repair(stage: &Stage, index: usize) -> f64 {
    let id = format!("{}/config-{index}", generated::name(0));
    // The edit and the watch each take a connection, and a new one would add 40 ms of Nagle's delay.
    let connect = || stage.sandbox.get("ConfigMap", &id);
    tokio::join!(connect(), connect(), connect());
    let started = Instant::now();
    stage
        .sandbox
        .patch("ConfigMap", &id, json!({"data": {"version": "edited"}}))
        .await;
    let repaired = |map: &serde_json::Value| map["data"]["version"] != "edited";
    stage
        .sandbox
        .wait_for_within(
            Duration::from_secs(900),
            "ConfigMap",
            &id,
            "the repair",
            repaired,
        )
        .await;
    started.elapsed().as_secs_f64() * 1000.0
}
