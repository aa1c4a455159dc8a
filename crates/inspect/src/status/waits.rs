//! What a cluster is waiting for, and since when.

use plimsoll_api::{ClusterOperator, Condition};
use plimsoll_clusterversion::waits::Waits;
use plimsoll_source::{Kind, Lease, Snapshot};

use super::{
    operators::{Operators, Stage},
    pools::{Pool, PoolState},
    release::Release,
    report::{Report, Wait},
};

pub(super) fn waits(
    snapshot: &Snapshot,
    release: Option<&Release>,
    operators: &Operators,
    pools: &[Pool],
) -> Vec<Wait> {
    let mut waits = Vec::new();
    let accepted = (snapshot.cluster_version.as_ref())
        .and_then(|cluster| cluster.status.condition("ReleaseAccepted"));
    if let Some(requested) = release.and_then(|release| release.requested.as_ref())
        && !accepted.is_some_and(Condition::is_false)
    {
        let retrieving = accepted.filter(|c| !c.is_true());
        let state = match release.is_some_and(|release| release.waits_for_window) {
            true => "held for the maintenance window",
            false => "not accepted yet",
        };
        waits.push(Wait::new("Release", requested, state, retrieving));
    }

    let applying = release.is_some_and(|release| !release.applied);
    let nodes_are_behind = pools.iter().any(|pool| pool.behind_release);
    let awaited = release.map(Release::awaited).unwrap_or_default();
    let operators_awaited = awaited.iter().filter(|(kind, _)| kind.is_none());
    let named: Vec<_> = operators_awaited.map(|(_, name)| *name).collect();
    for (item, operator) in operators.items.iter().zip(snapshot.operators.values()) {
        let is_awaited = match release.filter(|_| applying) {
            Some(_) if named.contains(&item.name.as_str()) => true,
            // An operator also progresses for reasons of its own, such as a node that reboots.
            Some(release) => {
                item.stage == Some(Stage::Updating)
                    && (awaited.is_empty() || is_moving_to(operator, &release.version))
            }
            // Once only nodes are left to update, no operator holds the update up.
            None => !nodes_are_behind && (item.progressing || item.is_starting()),
        };
        if is_awaited {
            waits.extend(of_operator(operator, item.stage));
        }
    }
    for name in named
        .iter()
        .filter(|name| !snapshot.operators.contains_key(**name))
    {
        waits.push(Wait::new(Kind::ClusterOperator, name, "not seen", None));
    }

    let cluster = snapshot.cluster_version.as_ref();
    let recorded = cluster.map(|cluster| Waits::read(cluster, &cluster.status.desired.image));
    for (id, record) in recorded.iter().flat_map(Waits::iter) {
        let (kind, name) = id.split_once(' ').unwrap_or(("", id));
        let kind = kind.split('.').next().unwrap_or_default();
        match waits
            .iter_mut()
            .find(|wait| wait.kind == kind && wait.name == name)
        {
            Some(wait) => wait.since = Some(record.since()),
            None => waits.push(Wait {
                since: Some(record.since()),
                message: record.message().to_owned(),
                ..Wait::new(kind, name, "awaited", None)
            }),
        }
    }

    // A wait is recorded only once it has lasted for a few seconds.
    for (kind, name) in (awaited.iter()).filter_map(|(kind, name)| Some(((*kind)?, *name))) {
        if !(waits.iter()).any(|wait| wait.kind.eq_ignore_ascii_case(kind) && wait.name == name) {
            waits.push(Wait::new(kind, name, "awaited", None));
        }
    }

    for pool in pools.iter().filter(|pool| pool.lags()) {
        if !applying || matches!(pool.state, PoolState::Updating | PoolState::Degraded) {
            let mut wait = Wait::new(
                Kind::MachineConfigPool,
                &pool.name,
                &pool.state.word(),
                None,
            );
            wait.since = pool.since;
            wait.message = format!(
                "{} of {} nodes to go",
                pool.total - pool.updated,
                pool.total
            );
            waits.push(wait);
        }
    }
    waits
}

/// The reasons that the kubelet, the scheduler and a quota give for a pod that cannot run. Operators
/// pass them on only in their messages.
const POD_FAILURES: [&str; 8] = [
    "CrashLoopBackOff",
    "ImagePullBackOff",
    "ErrImage",
    "InvalidImageName",
    "ContainerError",
    "ContainerConfigError",
    "Unschedulable",
    "exceeded quota",
];

/// Whether the release waits for something that may never finish, so that no time left is known.
pub(super) fn is_stuck(report: &Report) -> bool {
    let names_pod_failure = |text: &str| POD_FAILURES.iter().any(|reason| text.contains(reason));
    let is_unhealthy = |wait: &Wait| {
        let mut operators = report.operators.items.iter();
        operators.any(|o| o.name == wait.name && (o.degraded || o.is_unreported()))
    };
    (report.release.iter())
        .any(|r| names_pod_failure(&r.message) || r.lease.as_ref().is_some_and(Lease::is_vacant))
        || (report.waiting_for.iter())
            .any(|wait| names_pod_failure(&wait.message) || is_unhealthy(wait))
}

fn is_moving_to(operator: &ClusterOperator, version: &str) -> bool {
    let progressing = operator.status.condition("Progressing");
    progressing.is_some_and(|c| c.message.contains(version))
}

/// Returns `None` for an operator that has finished since the release last reported.
fn of_operator(operator: &ClusterOperator, stage: Option<Stage>) -> Option<Wait> {
    let condition = |type_| operator.status.condition(type_);
    let progressing = condition("Progressing").filter(|c| c.is_true());
    let unavailable = condition("Available").filter(|c| !c.is_true());
    let degraded = condition("Degraded").filter(|c| c.is_true());
    let (state, cause) = match stage {
        Some(Stage::Updating) => ("updating", progressing),
        _ if degraded.is_some() => ("degraded", degraded),
        _ if progressing.is_some() => ("progressing", progressing),
        _ if unavailable.is_some() => ("unavailable", unavailable),
        Some(Stage::Updated) => return None,
        _ => ("not started", None),
    };
    let mut wait = Wait::new(Kind::ClusterOperator, operator.name(), state, cause);
    // The machine-config operator and Plimsoll's own say here what they are waiting for in turn.
    let awaited = operator
        .status
        .extension
        .as_ref()
        .and_then(|extension| extension["lastSyncError"].as_str());
    if let Some(awaited) = awaited.filter(|awaited| !wait.message.contains(awaited)) {
        wait.message = format!("{}\n{awaited}", wait.message).trim().to_owned();
    }
    Some(wait)
}

impl Wait {
    fn new(kind: impl ToString, name: &str, state: &str, cause: Option<&Condition>) -> Self {
        Self {
            kind: kind.to_string(),
            name: name.to_owned(),
            state: state.to_owned(),
            since: cause.and_then(|c| c.last_transition_time),
            reason: cause.map(|c| c.reason.clone()).unwrap_or_default(),
            message: cause.map(|c| c.message.clone()).unwrap_or_default(),
        }
    }

    /// Its name, with its kind unless it is an operator.
    pub(crate) fn label(&self) -> String {
        match self.kind.as_str() {
            "ClusterOperator" => self.name.clone(),
            "MachineConfigPool" => format!("pool {}", self.name),
            kind => format!("{} {}", kind.to_lowercase(), self.name),
        }
    }
}
