//! What the ClusterOperator reports about the pools.

use std::sync::Arc;

use plimsoll_api::{Condition, MachineConfigPool as Pool};
use plimsoll_conditions::bound_message;

use crate::quote::Quoted;

/// A pool's condition, if it is True.
pub(super) fn true_condition<'a>(pool: &'a Pool, type_: &str) -> Option<&'a Condition> {
    pool.status
        .condition(type_)
        .filter(|condition| condition.is_true())
}

pub(super) fn is_degraded(pool: &Pool) -> bool {
    ["Degraded", "NodeDegraded", "RenderDegraded"]
        .iter()
        .any(|type_| true_condition(pool, type_).is_some())
}

/// A pool's entry in `status.extension`.
pub(crate) fn message(pool: &Pool) -> String {
    let status = &pool.status;
    let (total, configuration) = (status.machine_count, &status.configuration.name);
    bound_message(
        if let Some(failure) = true_condition(pool, "RenderDegraded") {
            format!(
                "pool is degraded because rendering fails with {}: {}",
                Quoted(&failure.reason),
                Quoted(&failure.message)
            )
        } else if let Some(failure) = true_condition(pool, "NodeDegraded") {
            format!(
                "pool is degraded because nodes fail with {}: {}",
                Quoted(&failure.reason),
                Quoted(&failure.message)
            )
        } else if true_condition(pool, "Updated").is_some() {
            format!("all {total} nodes are at latest configuration {configuration}")
        } else if true_condition(pool, "Updating").is_some() {
            let (updated, ready) = (status.updated_machine_count, status.ready_machine_count);
            format!(
                "{updated} (ready {ready}) out of {total} nodes are updating to latest configuration {configuration}"
            )
        } else {
            held_back(pool).map_or_else(|| "<unknown>".to_owned(), |held| format!("pool {held}"))
        },
    )
}

/// The change that a paused pool has not rolled out, if there is one.
pub(super) fn held_back(pool: &Pool) -> Option<String> {
    let (target, status) = (&pool.spec.configuration.name, &pool.status);
    (pool.spec.paused && !target.is_empty() && *target != status.configuration.name).then(|| {
        // The counts may still be those of the previous target.
        let counted = Some(status.observed_generation) == pool.metadata.generation;
        let total = status.machine_count;
        let behind = if counted {
            total.saturating_sub(status.updated_machine_count)
        } else {
            total
        };
        format!("is paused, and holds back configuration {target} from {behind} of {total} nodes")
    })
}

/// Why a minor update should wait: the message of `Upgradeable=False`, reason `DegradedPool`.
pub(crate) fn upgrade_blocker(pools: &[Arc<Pool>]) -> Option<String> {
    let degraded: Vec<_> = pools
        .iter()
        .filter(|pool| is_degraded(pool))
        .map(|pool| pool.name())
        .collect();
    (!degraded.is_empty()).then(|| {
        format!(
            "One or more machine config pools are degraded, please see `oc get mcp` for further details and resolve \
             before upgrading: {}",
            degraded.join(", ")
        )
    })
}

/// The message of `Upgradeable=False`, reason `InterruptedBuild`.
pub(crate) fn interrupted_builds(pools: &[Arc<Pool>]) -> Option<String> {
    let interrupted = pools
        .iter()
        .filter(|pool| true_condition(pool, "BuildInterrupted").is_some());
    let names = Vec::from_iter(interrupted.map(|pool| pool.name())).join(", ");
    (!names.is_empty()).then(|| format!("The image builds of these pools were interrupted, and must finish before an upgrade: {names}"))
}

/// Why a pool is degraded, briefly enough that the next pool's name is not cut off.
pub(super) fn degradation(pool: &Pool) -> String {
    const LONGEST: usize = 500;
    let causes = ["RenderDegraded", "NodeDegraded", "Degraded"]
        .into_iter()
        .filter_map(|type_| true_condition(pool, type_));
    let cause = causes
        .flat_map(|cause| [&cause.message, &cause.reason])
        .find(|text| !text.is_empty());
    let name = pool.name();
    match cause {
        Some(text) if text.len() > LONGEST => format!(
            "pool {name} is degraded: {}...",
            Quoted(&text[..text.floor_char_boundary(LONGEST)])
        ),
        Some(text) => format!("pool {name} is degraded: {}", Quoted(text)),
        None => format!("pool {name} is degraded"),
    }
}
