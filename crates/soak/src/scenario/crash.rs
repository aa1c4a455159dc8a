//! Killing the operator.

use std::time::{Duration, SystemTime};

use crate::{Lane, Promise, Release, Round, Verdict, Violation, interceptor::Moment, judge::waits};

/// Kills the operator at the same write of an install and of an update.
pub(super) async fn at_write(lane: &mut Lane, seed: u64) -> Result<Verdict, Violation> {
    let (moment, count) = match seed % 2 {
        0 => (Moment::BeforeLanding, "crash: kills before a write landed"),
        _ => (Moment::AfterLanding, "crash: kills after a write landed"),
    };
    let mut verdict = Verdict::Missed;
    for release in Release::BOTH {
        let mut round = lane.prepare(release).await?;
        (round.lane.interceptor)
            .set_breakpoint((seed / 2).try_into().unwrap_or(usize::MAX), moment);
        round.deliver().await;
        if round
            .drive_until(|lane| lane.interceptor.is_at_breakpoint())
            .await?
        {
            round.lane.kill().await;
            round.lane.tally.add(count, 1);
            restart(&mut round).await;
            verdict = Verdict::Withstood;
        }
        round.lane.interceptor.resume();
        round.finish().await?;
    }
    Ok(verdict)
}

/// Ends the operator twice while an update waits: by SIGKILL, and by SIGTERM.
pub(super) async fn while_waiting(
    lane: &mut Lane,
    random: &mut fastrand::Rng,
) -> Result<(), Violation> {
    lane.roll_out(Release::INSTALL).await?;
    let mut round = lane.begin(Release::UPDATE).await?;
    round.wait_until_waiting().await?;
    let (recorded, kill_first) = (waits(&round.report()), random.bool());
    for kill in [kill_first, !kill_first] {
        match kill {
            true => round.lane.kill().await,
            false => round.lane.terminate().await?,
        }
        round.lane.tally.add("deadline: restarts during a wait", 1);
        restart(&mut round).await;
        let is_back = |round: &Round<'_>| {
            round.lane.interceptor.has_read_inventory()
                && round.lane.interceptor.idle_time() > Duration::from_millis(500)
        };
        round.wait_until(is_back).await?;
        round.judge().await?;
        let found = waits(&round.report());
        Promise::Deadlines.require(found == recorded, || {
            format!("{recorded:?} became {found:?}")
        })?;
    }
    round.finish().await
}

/// Times are recorded in whole seconds, so a wait that began again would not show within the same one.
async fn restart(round: &mut Round<'_>) {
    if !waits(&round.report()).is_empty() {
        let spent = SystemTime::UNIX_EPOCH
            .elapsed()
            .unwrap_or_default()
            .subsec_nanos();
        tokio::time::sleep(Duration::from_secs(1) - Duration::from_nanos(spent.into())).await;
    }
    round.lane.start();
}
