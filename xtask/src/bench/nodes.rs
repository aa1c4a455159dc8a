//! The machine-config operator's memory, from its start until an update has reached every node.

use std::{path::Path, time::Duration};

use anyhow::ensure;
use plimsoll_sandbox::MachineConfigRelease;
use serde_json::json;

use super::{
    operator::peak_mib,
    table::{PLIMSOLL, Table, thousands},
};
use crate::{cargo::Profile, machines::Machines};

const MASTERS: u32 = 3;
pub(super) const FEW: u32 = 6;
const LIMIT: Duration = Duration::from_secs(10 * 60);
/// The peak of a release build must stay under this.
const BUDGET_MIB: f64 = 40.0;

pub(super) async fn update(
    table: &Table,
    plimsoll: &Path,
    nodes: u32,
    profile: Profile,
) -> anyhow::Result<()> {
    let machines = Machines::start(plimsoll.to_owned(), (nodes - MASTERS).try_into()?).await?;
    let [old, new] = ["1.0.0", "2.0.0"].map(MachineConfigRelease::new);
    let operator = machines.deploy(&old).await;
    machines.finished(&old, LIMIT).await;
    operator.terminate().await;

    machines
        .cluster
        .patch(
            "MachineConfigPool",
            "worker",
            json!({"spec": {"maxUnavailable": "10%"}}),
        )
        .await;
    let mut audit = machines.cluster.audit(Machines::USER).await;
    let operator = machines.deploy(&new).await;
    machines.finished(&new, LIMIT).await;
    let (peak, requests) = (peak_mib(&operator)?, audit.take().await);
    let status_writes = (requests.iter())
        .filter(|request| request.resource == "clusteroperators" && request.is_write());
    let on_nodes = requests
        .iter()
        .filter(|request| request.resource == "nodes");
    let size = thousands(nodes.try_into()?);
    for (measure, value) in [
        ("peak memory, MiB", peak),
        ("status writes", status_writes.count() as f64),
        ("requests for Nodes", on_nodes.count() as f64),
    ] {
        table.add(&format!("{size} nodes: {measure}"), PLIMSOLL, value);
    }
    ensure!(
        profile != Profile::Release || peak < BUDGET_MIB,
        "the peak reached {BUDGET_MIB} MiB"
    );
    Ok(())
}
