//! A bad network.

use std::time::{Duration, Instant};

use fastrand::Rng;
use plimsoll_sandbox::{Action, Call};

use crate::{Lane, Release, Violation};

/// A request that hangs then costs 2 s, and a watch that stalls 14 s at most.
const SHORT_TIMEOUT: &[&str] = &["--request-timeout=2s"];

/// A name, a weight in a mix that has it, and what the proxy does.
type Fault = (&'static str, usize, fn() -> Action);

/// Those that cost seconds are rarer.
const FAULTS: [Fault; 8] = [
    ("409", 4, || Action::status(409)),
    ("429 with Retry-After", 1, || Action::throttle(1)),
    ("500", 4, || Action::status(500)),
    ("503", 4, || Action::status(503)),
    ("resets", 4, Action::reset),
    ("lost replies", 6, Action::lose_reply),
    ("hung requests", 1, Action::hang),
    ("late requests", 4, || {
        Action::pass().delayed(Duration::from_millis(150))
    }),
];

pub(super) async fn install_and_update(lane: &mut Lane, random: &mut Rng) -> Result<(), Violation> {
    lane.flags = SHORT_TIMEOUT;
    for release in Release::BOTH {
        round(lane, release, random).await?;
    }
    Ok(())
}

/// One round in which 5 to 25% of the requests meet a fault, from the first to the last.
pub(crate) async fn round(
    lane: &mut Lane,
    release: Release,
    random: &mut Rng,
) -> Result<(), Violation> {
    let mut round = lane.prepare(release).await?;
    let (tally, percent, mut dice) = (round.lane.tally.clone(), random.u8(5..=25), random.fork());
    let chosen = FAULTS.into_iter().filter(|_| random.u8(..4) > 0);
    let mix = Vec::from_iter(chosen.flat_map(|fault| std::iter::repeat_n(fault, fault.1)));
    round.lane.wire.set_rule(move |call: &Call| {
        let (name, _, action) = dice.choice(&mix).filter(|_| dice.u8(..100) < percent)?;
        (*name != "409" || call.is_write()).then(|| {
            tally.add(name, 1);
            action()
        })
    });
    round.deliver().await;

    let mut stall = random.u8(..3) == 0;
    let mut next = Instant::now() + Duration::from_millis(random.u64(..1000));
    let upset_watches = |lane: &Lane| {
        if Instant::now() < next {
            return false;
        }
        next = Instant::now() + Duration::from_millis(random.u64(300..3000));
        let proxy = &lane.wire.proxy;
        if std::mem::take(&mut stall) {
            lane.tally.add("watches stalled", proxy.stall_watches());
            // Nothing ends these watches before the operator must have noticed by itself.
            next += Duration::from_secs(15);
        } else if random.bool() {
            lane.tally.add("watches cut", proxy.cut_watches());
        } else {
            lane.tally.add("watches expired", proxy.expire_watches());
        }
        false
    };
    round.drive_until(upset_watches).await?;
    round.finish().await?;
    lane.wire.clear_rule();
    Ok(())
}
