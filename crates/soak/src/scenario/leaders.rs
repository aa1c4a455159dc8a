//! Two operators at once.

use std::{
    fs,
    time::{Duration, Instant},
};

use fastrand::Rng;
use plimsoll_sandbox::{Process, Signal};

use super::{install_or_update, some_writes};
use crate::{
    Lane, Promise, Round, Violation,
    interceptor::{Interceptor, Moment},
};

const SHORT_LEASE: &[&str] = &[
    "--leader-elect-lease-duration=12s",
    "--leader-elect-renew-deadline=11s",
    "--leader-elect-retry-period=2s",
];

/// The leader is frozen in mid-pass, and woken when its successor has finished the round.
pub(super) async fn freeze(lane: &mut Lane, random: &mut Rng) -> Result<(), Violation> {
    lane.flags = SHORT_LEASE;
    let mut round = interrupted(lane, random).await?;
    // A write that is half sent when the process stops cannot be withheld.
    let is_idle = |round: &Round<'_>| {
        round.lane.interceptor.idle_time() > Duration::from_millis(200)
            && round.lane.process.as_ref().is_some_and(is_asleep)
    };
    round.wait_until(is_idle).await?;
    round.lane.signal(Signal::STOP);
    round.lane.interceptor.resume();
    round.lane.flags = &[];
    let interceptor = round.lane.new_interceptor().await;
    let successor = round.lane.spawn(&interceptor);
    let (old, old_interceptor) = replace(round.lane, successor, interceptor)?;
    (round.wait_until(|round| round.lane.interceptor.has_read_inventory())).await?;
    round.drive().await?;

    old_interceptor.take_writes();
    old.signal(Signal::CONT);
    let mut writes = Vec::new();
    let has_acted = |_: &Round<'_>| {
        let ended = old.status().is_some();
        writes.extend(old_interceptor.take_writes());
        ended || !writes.is_empty()
    };
    round.wait_until(has_acted).await?;
    Promise::OneWriter.require(writes.is_empty(), || {
        format!("on waking, it sent {writes:?}")
    })?;
    let status = old.wait().await;
    round.lane.keep_logs(&old);
    Promise::OneWriter.require(status.code() == Some(1), || {
        format!("on waking, it gave {status}")
    })?;
    round
        .lane
        .tally
        .add("freeze: leaders frozen past their lease", 1);
    round.finish().await
}

/// The leader gets SIGTERM in mid-pass, while a second process waits for the lease.
pub(super) async fn hand_over(lane: &mut Lane, random: &mut Rng) -> Result<(), Violation> {
    let round = interrupted(lane, random).await?;
    let interceptor = round.lane.new_interceptor().await;
    let standby = round.lane.spawn(&interceptor);
    standby.wait_for_log("waiting for the lease").await;
    let (old, old_interceptor) = replace(round.lane, standby, interceptor)?;

    let asked = Instant::now();
    old.signal(Signal::TERM);
    old_interceptor.resume();
    if let Some(standby) = &round.lane.process {
        // The wait ends long before the lease would.
        standby.wait_for_log("acquired the lease").await;
    }
    round.lane.tally.add_handover(asked.elapsed());
    let status = old.wait().await;
    round.lane.keep_logs(&old);
    Promise::Converges.require(status.success(), || format!("SIGTERM gave {status}"))?;
    round.finish().await?;

    let (last, first) = (
        old_interceptor.take_writes().pop(),
        lane.interceptor.take_writes().into_iter().next(),
    );
    let overlap = last.zip(first).filter(|(last, first)| last.0 >= first.0);
    Promise::OneWriter.require(overlap.is_none(), || format!("both wrote: {overlap:?}"))?;
    lane.tally.add("handover: leaders stopped", 1);
    Ok(())
}

/// A round whose operator waits for the reply to a write that has landed.
async fn interrupted<'a>(lane: &'a mut Lane, random: &mut Rng) -> Result<Round<'a>, Violation> {
    let release = install_or_update(lane, random).await?;
    let mut round = lane.prepare(release).await?;
    round
        .lane
        .interceptor
        .set_breakpoint(some_writes(random), Moment::AfterLanding);
    round.deliver().await;
    round
        .drive_until(|lane| lane.interceptor.is_at_breakpoint())
        .await?;
    Ok(round)
}

/// Makes a process the lane's, and returns the one that was.
fn replace(
    lane: &mut Lane,
    process: Process,
    interceptor: Interceptor,
) -> Result<(Process, Interceptor), Violation> {
    let old = lane.process.replace(process);
    let old = old.ok_or_else(|| Promise::Converges.broken("no operator was running"))?;
    Ok((old, std::mem::replace(&mut lane.interceptor, interceptor)))
}

/// Whether it waits for something other than a processor. True where that cannot be known.
fn is_asleep(process: &Process) -> bool {
    let status = fs::read_to_string(format!("/proc/{}/status", process.id()));
    !status.is_ok_and(|status| status.contains("(running)"))
}
