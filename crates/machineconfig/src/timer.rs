//! Starting a pass after a delay.

use std::time::Duration;

use jiff::Timestamp;
use plimsoll_runtime::Trigger;

/// What is left of a `period` that began at `since`. One that begins in the future is over, or it might never be.
pub(crate) fn remaining(since: Timestamp, period: Duration, now: Timestamp) -> Option<Duration> {
    let elapsed = Duration::try_from(now.duration_since(since)).ok()?;
    period.checked_sub(elapsed).filter(|left| !left.is_zero())
}

pub(crate) fn fire_after(trigger: &Trigger, delay: Duration) {
    let trigger = trigger.clone();
    tokio::spawn(async move {
        tokio::time::sleep(delay).await;
        trigger.fire();
    });
}
