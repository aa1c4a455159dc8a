//! What a restart costs, and an update that changes little.

use super::{
    scenarios::{stop, until_silent},
    stage::{Contender, Release, Stage, USER},
    table::Table,
};

pub(super) const SMALL_UPDATE: &str = "Update of two manifests a component, s";

/// `installed` is complete on the stage, and its operator has stopped.
pub(super) async fn measure(
    table: &mut Table,
    contender: &Contender,
    stage: &mut Stage,
    [installed, next]: [&Release; 2],
) -> anyhow::Result<()> {
    let (mut audit, column) = (stage.sandbox.audit(USER).await, contender.name);
    let (operator, _) = stage.roll_out(contender, installed, &[]).await;
    let requests = until_silent(&mut audit).await;
    table.add("Requests for a restart", column, requests.len() as f64);
    stop(operator).await?;

    audit.take().await;
    let (operator, seconds) = stage.roll_out(contender, next, &[]).await;
    let requests = until_silent(&mut audit).await;
    table.add(SMALL_UPDATE, column, seconds);
    table.add("Requests for that update", column, requests.len() as f64);
    stop(operator).await
}
