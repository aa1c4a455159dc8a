//! What a cluster is waiting for, and since when.

use std::collections::BTreeMap;

use jiff::Timestamp;
use plimsoll_api::{ClusterOperator, Condition};
use serde::Deserialize;

use super::{Operators, Pool, PoolState, Release, Report, Stage, Wait};
use crate::source::{Kind, Lease, Snapshot};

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
    let awaited = release.map(Release::awaited).unwrap_or_default();
    let operators_awaited = awaited.iter().filter(|(kind, _)| kind.is_none());
    let named: Vec<_> = operators_awaited.map(|(_, name)| *name).collect();
    for item in &operators.items {
        let at_work = if applying {
            item.stage == Some(Stage::Updating)
        } else {
            item.progressing || item.is_starting()
        };
        if let Some(operator) = snapshot.operators.get(&item.name)
            && (at_work || named.contains(&item.name.as_str()))
        {
            waits.push(of_operator(operator, item.stage));
        }
    }
    for name in named
        .iter()
        .filter(|name| !snapshot.operators.contains_key(**name))
    {
        waits.push(Wait::new(Kind::ClusterOperator, name, "not seen", None));
    }

    for (id, record) in recorded(snapshot).into_iter().flatten() {
        let (kind, name) = id.split_once(' ').unwrap_or(("", &id));
        let kind = kind.split('.').next().unwrap_or_default();
        match waits
            .iter_mut()
            .find(|wait| wait.kind == kind && wait.name == name)
        {
            Some(wait) => wait.since = record.since.or(wait.since),
            None => waits.push(Wait {
                since: record.since,
                message: record.waiting_for,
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

/// What the kubelet, the scheduler and a quota say of a pod that will not run by itself.
const POD_TROUBLE: [&str; 8] = [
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
    let names_trouble = |text: &str| POD_TROUBLE.iter().any(|reason| text.contains(reason));
    let is_unwell = |wait: &Wait| {
        let mut operators = report.operators.items.iter();
        operators.any(|o| o.name == wait.name && (o.degraded || o.is_unreported()))
    };
    (report.release.iter())
        .any(|r| names_trouble(&r.message) || r.lease.as_ref().is_some_and(Lease::is_vacant))
        || (report.waiting_for.iter()).any(|wait| names_trouble(&wait.message) || is_unwell(wait))
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Record {
    since: Option<Timestamp>,
    waiting_for: String,
}

/// The waits that Plimsoll's own cluster-version operator records, by the object awaited.
fn recorded(snapshot: &Snapshot) -> Option<BTreeMap<String, Record>> {
    #[derive(Deserialize)]
    struct Annotation {
        image: String,
        waits: BTreeMap<String, Record>,
    }
    let cluster = snapshot.cluster_version.as_ref()?;
    let annotation: Annotation =
        serde_json::from_str(cluster.annotation("plimsoll.dev/waits")?).ok()?;
    (annotation.image == cluster.status.desired.image).then_some(annotation.waits)
}

fn of_operator(operator: &ClusterOperator, stage: Option<Stage>) -> Wait {
    let condition = |type_| operator.status.condition(type_);
    let progressing = condition("Progressing").filter(|c| c.is_true());
    let unavailable = condition("Available").filter(|c| !c.is_true());
    let degraded = condition("Degraded").filter(|c| c.is_true());
    let (state, cause) = match stage {
        Some(Stage::Updating) => ("updating", progressing),
        _ if degraded.is_some() => ("degraded", degraded),
        _ if progressing.is_some() => ("progressing", progressing),
        _ if unavailable.is_some() => ("unavailable", unavailable),
        Some(Stage::Updated) => ("just finished", None),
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
    wait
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
