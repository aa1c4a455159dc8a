//! The scenarios. Each is a script over a lane, whose every change is judged.

mod crash;
mod leaders;
pub(crate) mod network;
mod obstacles;
mod outage;

pub use outage::outage;

use crate::{Lane, Release, Scenario, Verdict, Violation};

pub(crate) async fn run(
    scenario: Scenario,
    lane: &mut Lane,
    seed: u64,
) -> Result<Verdict, Violation> {
    let random = &mut fastrand::Rng::with_seed(seed);
    match scenario {
        Scenario::Crash => return crash::at_write(lane, seed).await,
        Scenario::Deadline => crash::while_waiting(lane, random).await,
        Scenario::Network => network::install_and_update(lane, random).await,
        Scenario::Discovery => obstacles::group_down(lane, random).await,
        Scenario::Webhook => obstacles::webhook_down(lane, random).await,
        Scenario::Freeze => leaders::freeze(lane, random).await,
        Scenario::Handover => leaders::hand_over(lane, random).await,
    }?;
    Ok(Verdict::Withstood)
}

/// Chooses the install or the update, and brings the lane to just before it.
async fn install_or_update(
    lane: &mut Lane,
    random: &mut fastrand::Rng,
) -> Result<Release, Violation> {
    if random.bool() {
        return Ok(Release::INSTALL);
    }
    lane.roll_out(Release::INSTALL).await?;
    Ok(Release::UPDATE)
}

/// How many writes to let pass before a fault that must be injected: every round has more than this.
fn some_writes(random: &mut fastrand::Rng) -> usize {
    random.usize(1..10)
}
