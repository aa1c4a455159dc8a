//! An outage of the API server, for all the operators at once.

use std::time::{Duration, Instant};

use futures::future::try_join_all;
use plimsoll_sandbox::Sandbox;

use super::some_writes;
use crate::{Lane, Promise, Release, Round, Violation, attempt, interceptor::Moment};

/// Kills the API server while each lane's update has a write on its way, and starts it again after
/// `length`. The lanes' operators run with their default time-outs and lease.
pub async fn outage(
    sandbox: &mut Sandbox,
    lanes: &mut [Lane],
    length: Duration,
    seed: u64,
) -> Result<(), Violation> {
    let result = attempt(run(sandbox, lanes, length, seed)).await;
    result
        .map_err(|violation| (lanes.iter()).fold(violation, |all, lane| all.with(&lane.log_tail())))
}

async fn run(
    sandbox: &mut Sandbox,
    lanes: &mut [Lane],
    length: Duration,
    seed: u64,
) -> Result<(), Violation> {
    let mut random = fastrand::Rng::with_seed(seed);
    let rounds = lanes
        .iter_mut()
        .map(|lane| interrupted(lane, some_writes(&mut random)));
    let mut rounds = try_join_all(rounds).await?;
    let mut holders = Vec::new();
    for round in &mut rounds {
        round.judge().await?;
        holders.push(round.lane.lease().await["holderIdentity"].take());
    }

    let start = Instant::now();
    sandbox.stop_api_server();
    rounds
        .iter()
        .for_each(|round| round.lane.interceptor.resume());
    tokio::time::sleep(length).await;
    (sandbox.restart_api_server().await).map_err(|error| Promise::Converges.broken(error))?;

    let ends = rounds.into_iter().map(async |mut round| {
        round.extend_deadline(start);
        round.judge().await?;
        let alive = round
            .lane
            .process
            .as_ref()
            .is_some_and(|p| p.status().is_none());
        Promise::KeepsLease.require(alive, || format!("{} ended", round.lane.operator()))?;
        round.finish().await
    });
    try_join_all(ends).await?;
    for (lane, holder) in lanes.iter().zip(holders) {
        let lease = lane.lease().await;
        Promise::KeepsLease.require(
            holder.is_string() && lease["holderIdentity"] == holder,
            || format!("{holder} held the lease, which is now {lease}"),
        )?;
        lane.tally.add("outage: restarts of the API server", 1);
    }
    Ok(())
}

async fn interrupted(lane: &mut Lane, skip: usize) -> Result<Round<'_>, Violation> {
    lane.make_ready().await?;
    lane.roll_out(Release::INSTALL).await?;
    let mut round = lane.prepare(Release::UPDATE).await?;
    round
        .lane
        .interceptor
        .set_breakpoint(skip, Moment::BeforeLanding);
    round.deliver().await;
    round
        .drive_until(|lane| lane.interceptor.is_at_breakpoint())
        .await?;
    Ok(round)
}
