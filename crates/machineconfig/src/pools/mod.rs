//! Judges the pools. It reads no Node: the pools' counts are all that it needs.

mod report;
mod streams;
#[cfg(test)]
mod tests;
mod validity;

use std::{sync::Arc, time::Duration};

use plimsoll_api::MachineConfigPool as Pool;
use plimsoll_tasks::{Outcome, Wait};
pub(crate) use report::{interrupted_builds, message, upgrade_blocker};
pub(crate) use streams::Streams;
pub(crate) use validity::{ConfigSummary, Expected};

use self::report::{degradation, held_back, is_degraded, true_condition};
use crate::names::{MASTER, REQUIRED_FOR_UPGRADE};

/// How long the required pools may go without finishing a node.
const TIMEOUT: Duration = Duration::from_secs(30 * 60);

/// The task `RequiredPools`. Other pools are named if they are degraded, but never waited for.
pub(crate) fn required(
    pools: &[Arc<Pool>],
    configs: &[Arc<ConfigSummary>],
    expected: Expected,
) -> Outcome {
    // `master` is required even without the label, so that some pool always holds a release back.
    let is_required =
        |pool: &&Arc<Pool>| pool.name() == MASTER || pool.label(REQUIRED_FOR_UPGRADE).is_some();
    let required = || pools.iter().filter(is_required);
    let mut lines: Vec<_> = required()
        .flat_map(|pool| obstacles(pool, pools, configs, expected))
        .collect();
    if !required().any(|pool| pool.name() == MASTER) {
        lines.push(format!("pool {MASTER} does not exist yet"));
    }
    if lines.is_empty() {
        return Outcome::Done;
    }
    lines.extend(
        pools
            .iter()
            .filter(|pool| is_degraded(pool))
            .map(|pool| degradation(pool)),
    );
    // Readiness is left out: a node that keeps flapping is not making progress.
    let progress = required().map(|pool| {
        format!(
            " {}:{}",
            pool.spec.configuration.name, pool.status.updated_machine_count
        )
    });
    let progress = format!("{}{}", expected.version, progress.collect::<String>());
    Wait::new(lines.join("; "))
        .with_step("syncRequiredMachineConfigPools")
        .with_limit(TIMEOUT)
        .with_progress(progress)
        .into()
}

fn obstacles(
    pool: &Pool,
    pools: &[Arc<Pool>],
    configs: &[Arc<ConfigSummary>],
    expected: Expected,
) -> Vec<String> {
    let name = pool.name();
    let os_image = (expected.streams).map_or(Ok(expected.os_image), |streams| {
        streams.os_image(pool, pools)
    });
    let check = |os_image| {
        validity::check(
            pool,
            configs,
            Expected {
                os_image,
                ..expected
            },
        )
    };
    let obstacle = match os_image.and_then(check) {
        Err(error) => {
            format!("pool {name} has not progressed to latest configuration: {error}, retrying")
        }
        Ok(()) if is_ready(pool) => return Vec::new(),
        Ok(()) => {
            let status = &pool.status;
            format!(
                "error pool {name} is not ready, retrying. Status: (pool degraded: {} total: {}, ready {}, updated: {}, unavailable: {})",
                is_degraded(pool),
                status.machine_count,
                status.ready_machine_count,
                status.updated_machine_count,
                status.unavailable_machine_count,
            )
        }
    };
    let pause =
        held_back(pool).map(|held| format!("required pool {name} {held}; unpause it to go on"));
    [obstacle].into_iter().chain(pause).collect()
}

fn is_ready(pool: &Pool) -> bool {
    pool.metadata
        .generation
        .is_some_and(|generation| generation <= pool.status.observed_generation)
        && pool.spec.configuration.name == pool.status.configuration.name
        && true_condition(pool, "Updated").is_some()
        && !is_degraded(pool)
}
