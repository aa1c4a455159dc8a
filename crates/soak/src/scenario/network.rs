//! A bad network.

use std::time::{Duration, Instant};

use fastrand::Rng;
use plimsoll_sandbox::{Action, Call};

use crate::{Lane, Release, Violation};

/// A request that hangs then costs 2 s, and a watch that stalls 14 s at most.
const SHORT_TIMEOUT: &[&str] = &["--request-timeout=2s"];

#[derive(Clone, Copy)]
struct Fault {
    /// Its name in the tally.
    name: &'static str,
    /// How often it is chosen, relative to the others.
    weight: usize,
    action: fn() -> Action,
}

const fn fault(name: &'static str, weight: usize, action: fn() -> Action) -> Fault {
    Fault {
        name,
        weight,
        action,
    }
}

/// Only a write can conflict.
const CONFLICT: &str = "network: requests answered 409";

/// Those that cost seconds are rarer.
const FAULTS: [Fault; 8] = [
    fault(CONFLICT, 4, || Action::status(409)),
    fault("network: requests answered 429", 1, || Action::throttle(1)),
    fault("network: requests answered 500", 4, || Action::status(500)),
    fault("network: requests answered 503", 4, || Action::status(503)),
    fault("network: connections reset", 4, Action::reset),
    fault("network: replies lost", 6, Action::lose_reply),
    fault("network: requests hung", 1, Action::hang),
    fault("network: requests delayed", 4, || {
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
    let (tally, percent, mut per_request) =
        (round.lane.tally.clone(), random.u8(5..=25), random.fork());
    let chosen = FAULTS.into_iter().filter(|_| random.u8(..4) > 0);
    let mix = Vec::from_iter(chosen.flat_map(|fault| std::iter::repeat_n(fault, fault.weight)));
    round.lane.interceptor.set_rule(move |call: &Call| {
        let fault = per_request
            .choice(&mix)
            .filter(|_| per_request.u8(..100) < percent)?;
        (fault.name != CONFLICT || call.is_write()).then(|| {
            tally.add(fault.name, 1);
            (fault.action)()
        })
    });
    round.deliver().await;

    let mut stall = random.u8(..3) == 0;
    let mut next = Instant::now() + Duration::from_millis(random.u64(..1000));
    let disrupt_watches = |lane: &Lane| {
        if Instant::now() < next {
            return false;
        }
        next = Instant::now() + Duration::from_millis(random.u64(300..3000));
        let proxy = &lane.interceptor.proxy;
        if std::mem::take(&mut stall) {
            lane.tally
                .add("network: watches stalled", proxy.stall_watches());
            // Nothing ends these watches before the operator must have noticed by itself.
            next += Duration::from_secs(15);
        } else if random.bool() {
            lane.tally.add("network: watches cut", proxy.cut_watches());
        } else {
            lane.tally
                .add("network: watches expired", proxy.expire_watches());
        }
        false
    };
    round.drive_until(disrupt_watches).await?;
    round.finish().await?;
    lane.interceptor.clear_rule();
    Ok(())
}
