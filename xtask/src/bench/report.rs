//! The tables of one run, their targets, and the measurements that failed.

use std::{cell::RefCell, panic::AssertUnwindSafe, time::Instant};

use anyhow::anyhow;
use futures::FutureExt;

use super::{
    adverse::{CROWDED_PEAK, LATENCY_TIME},
    commands::{BUILD, PLAN, STATUS},
    contender::{BINARY, FLOOR, PER_MANIFEST, Step},
    idle::{IDLE_REQUESTS, REPAIR, RESTART},
    table::{PLIMSOLL, Table},
};

const INSTALL_RATIO: &str = "Install: time / the floor's";
const FULL_UPDATE_RATIO: &str = "Full update: time / the floor's";
const SMALL_UPDATE_RATIO: &str = "Small update: time / the floor's install";
const TIME_GROWTH: &str = "Install: time / the generated payload's";
const PEAK_GROWTH: &str = "Install: peak memory / the generated payload's";
const CROWDED_RATIO: &str = "Crowded: peak memory / a plain install's";
const LATENCY_RATIO: &str = "Latency: time / a plain install's";

#[derive(Default)]
pub(super) struct Report {
    pub(super) generated: Table,
    pub(super) openshift: Table,
    pub(super) large: Table,
    pub(super) idle: Table,
    pub(super) adverse: Table,
    pub(super) nodes: Table,
    pub(super) commands: Table,
    failures: RefCell<Vec<String>>,
}

impl Report {
    /// Runs one measurement. An error, or a panic of the sandbox, is recorded and ends only that one.
    pub(super) async fn attempt<T>(
        &self,
        name: &str,
        measurement: impl Future<Output = anyhow::Result<T>>,
    ) -> Option<T> {
        eprintln!("{name}");
        let started = Instant::now();
        let result = AssertUnwindSafe(measurement).catch_unwind().await;
        let result = result.unwrap_or_else(|panic| {
            let message = panic.downcast_ref::<String>().cloned();
            Err(anyhow!(message.unwrap_or_else(|| "it panicked".into())))
        });
        eprintln!("{name} took {:.0?}", started.elapsed());
        let record = |error: anyhow::Error| {
            eprintln!("{name} FAILED: {error:#}");
            let error = format!("{error:#}");
            let summary = error.lines().next().unwrap_or_default();
            (self.failures.borrow_mut()).push(format!("{name}: {summary}"));
        };
        result.map_err(record).ok()
    }

    pub(super) fn failures(&self) -> Vec<String> {
        self.failures.borrow().clone()
    }

    /// Adds the rows that compare two medians. Call it once, after the last measurement.
    pub(super) fn add_ratios(&self) {
        let (time, peak) = (Step::Install.time(), Step::Install.peak());
        for table in [&self.generated, &self.openshift, &self.large] {
            let (full, floor) = (Step::FullUpdate.time(), table.median(&time, FLOOR));
            table.add_ratio(INSTALL_RATIO, &time, floor);
            table.add_ratio(FULL_UPDATE_RATIO, &full, table.median(&full, FLOOR));
            table.add_ratio(SMALL_UPDATE_RATIO, &Step::SmallUpdate.time(), floor);
        }
        let plain = |row: &str| self.generated.median(row, PLIMSOLL);
        self.large.add_ratio(TIME_GROWTH, &time, plain(&time));
        self.large.add_ratio(PEAK_GROWTH, &peak, plain(&peak));
        (self.adverse).add_ratio(CROWDED_RATIO, CROWDED_PEAK, plain(&peak));
        (self.adverse).add_ratio(LATENCY_RATIO, LATENCY_TIME, plain(&time));
    }

    pub(super) fn markdown(&self) -> String {
        let (peak, cpu) = (Step::Install.peak(), Step::Install.cpu());
        let requests = Step::SmallUpdate.requests();
        let generated = [
            (INSTALL_RATIO, 1.25),
            (FULL_UPDATE_RATIO, 1.5),
            (SMALL_UPDATE_RATIO, 0.5),
            (requests.as_str(), 200.0),
            (PER_MANIFEST, 1.25),
            (cpu.as_str(), 0.8),
            (peak.as_str(), 22.0),
            (BINARY, 20.0),
        ];
        let openshift = [(INSTALL_RATIO, 1.5), (peak.as_str(), 64.0)];
        let large = [(TIME_GROWTH, 10.0), (PEAK_GROWTH, 10.0)];
        let idle = [(REPAIR, 100.0), (RESTART, 100.0), (IDLE_REQUESTS, 0.0)];
        let adverse = [(CROWDED_RATIO, 1.1), (LATENCY_RATIO, 2.0)];
        let commands = [(STATUS, 500.0), (PLAN, 500.0), (BUILD, 3000.0)];
        [
            self.generated.markdown("Generated payload", &generated),
            self.openshift.markdown("OpenShift payload", &openshift),
            self.large.markdown("Large payload", &large),
            self.idle.markdown("After an install", &idle),
            self.adverse.markdown("Adverse conditions", &adverse),
            self.nodes.markdown("Machine-config operator", &[]),
            self.commands.markdown("Without a cluster", &commands),
        ]
        .concat()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn a_failed_measurement_loses_no_other() {
        let (report, cause) = (Report::default(), "no server".to_owned());
        let failed: Option<()> = report
            .attempt("one", async { Err(anyhow!("refused")) })
            .await;
        let panicked: Option<()> = report.attempt("two", async { panic!("{cause}") }).await;
        let measured = report.attempt("three", async { Ok(7) }).await;
        assert_eq!((failed, panicked, measured), (None, None, Some(7)));
        assert_eq!(report.failures(), ["one: refused", "two: no server"]);
    }
}
