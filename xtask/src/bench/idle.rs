//! What an operator does after an install: repairs, a restart, and nothing.

use std::time::{Duration, Instant};

use plimsoll_sandbox::{Audit, Cluster, Request};
use serde_json::{Value, json};

use super::{
    generated,
    operator::{Operator, Running, until_idle},
    release::Release,
    stage::{Stage, USER},
    table::{PLIMSOLL, Table},
};

pub(super) const REPAIR: &str = "From an edit to its repair, ms";
pub(super) const RESTART: &str = "Requests for a restart";
pub(super) const IDLE_REQUESTS: &str = "Requests in that period, except leases and watches";

/// An operator that has nothing to do.
pub(super) struct Idle {
    running: Running,
    audit: Audit,
    since: Instant,
    _stage: Stage,
}

impl Idle {
    /// Installs the release, and measures a restart and the repair of each ConfigMap of one component.
    pub(super) async fn start(
        table: &Table,
        operator: &Operator,
        release: &Release,
    ) -> anyhow::Result<Self> {
        let mut stage = Stage::new(release).await?;
        let mut audit = stage.sandbox.audit(USER).await;
        let running = operator.roll_out(&mut stage, release, &[]).await?;
        until_idle(&mut audit).await;
        running.stop().await?;

        let mut audit = stage.sandbox.audit(USER).await;
        let running = operator.roll_out(&mut stage, release, &[]).await?;
        // The history already says `Completed`, so the process may not have begun.
        running.wait_for_lease().await;
        table.add(RESTART, PLIMSOLL, until_idle(&mut audit).await.len() as f64);
        for index in 0..generated::CONFIG_MAPS {
            table.add(REPAIR, PLIMSOLL, repair(&stage.sandbox, index).await);
        }
        until_idle(&mut audit).await;
        Ok(Self {
            running,
            audit,
            since: Instant::now(),
            _stage: stage,
        })
    }

    /// Counts the requests since the start, once `period` has passed.
    pub(super) async fn count_requests(
        mut self,
        table: &Table,
        period: Duration,
    ) -> anyhow::Result<()> {
        tokio::time::sleep(period.saturating_sub(self.since.elapsed())).await;
        let (seconds, requests) = (self.since.elapsed().as_secs(), self.audit.take().await);
        self.running.stop().await?;
        table.add("Idle period, s", PLIMSOLL, seconds as f64);
        let work = requests.into_iter().filter(Request::is_work);
        table.add(IDLE_REQUESTS, PLIMSOLL, work.count() as f64);
        Ok(())
    }
}

/// The milliseconds from before an edit is sent until its repair is seen.
async fn repair(cluster: &Cluster, index: usize) -> f64 {
    let id = format!("{}/config-{index}", generated::name(0));
    // The edit and the watch each take a connection, and a new one would add 40 ms of Nagle's delay.
    let connect = || cluster.get("ConfigMap", &id);
    tokio::join!(connect(), connect(), connect());
    let (started, edit) = (Instant::now(), json!({"data": {"version": "edited"}}));
    cluster.patch("ConfigMap", &id, edit).await;
    let is_repaired = |map: &Value| map["data"]["version"] != "edited";
    (cluster.wait_for("ConfigMap", &id, "the repair", is_repaired)).await;
    started.elapsed().as_secs_f64() * 1000.0
}
