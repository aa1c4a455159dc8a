//! What needs attention.

use plimsoll_api::{ClusterOperator, ClusterVersion, Condition};
use plimsoll_source::{Kind, Lease, Snapshot, has_release_metadata};
use plimsoll_term::count;

use super::{
    is_left_behind,
    pools::{Pool, PoolState},
    release::Release,
    report::{Impact, Level, Problem},
};

const RUNBOOKS: &str =
    "https://github.com/openshift/runbooks/blob/master/alerts/cluster-monitoring-operator";

/// The cluster-version operator gives a degraded operator this long before it fails an update.
const DEGRADED_GRACE_SECONDS: i64 = 40 * 60;

/// A node that reboots is not ready for about this long, and nor is what runs only on it.
const REBOOT_SECONDS: i64 = 5 * 60;

pub(super) fn problems(
    snapshot: &Snapshot,
    release: Option<&Release>,
    pools: &[Pool],
) -> Vec<Problem> {
    let mut found = Vec::new();
    if let Some((cluster, release)) = snapshot.cluster_version.as_ref().zip(release) {
        found.extend(of_release(snapshot, cluster, release));
    }
    for operator in snapshot.operators.values() {
        found.extend(of_operator(snapshot, operator));
    }
    for pool in pools {
        found.extend(of_pool(snapshot, pool));
    }
    found.sort_by_key(|problem| (problem.level, problem.kind));
    found
}

impl Problem {
    fn new(
        snapshot: &Snapshot,
        level: Level,
        impact: Impact,
        kind: Kind,
        name: &str,
        summary: impl Into<String>,
    ) -> Self {
        Self {
            level,
            impact,
            kind,
            name: name.to_owned(),
            summary: summary.into(),
            since: None,
            reason: String::new(),
            message: String::new(),
            reference: format!(
                "{} describe {} {name}",
                cli(snapshot),
                kind.to_string().to_lowercase()
            ),
        }
    }

    fn with_condition(mut self, condition: Option<&Condition>) -> Self {
        if let Some(condition) = condition {
            self.since = condition.last_transition_time;
            self.reason.clone_from(&condition.reason);
            self.message.clone_from(&condition.message);
        }
        self
    }

    /// The condition's status has not changed, so its transition time is not that of the message.
    fn with_note(self, condition: &Condition) -> Self {
        Self {
            since: None,
            ..self.with_condition(Some(condition))
        }
    }

    /// That nobody is reporting on `subject`, if its Lease shows so.
    fn unreported(
        snapshot: &Snapshot,
        kind: Kind,
        name: &str,
        subject: &str,
        lease: Option<&Lease>,
    ) -> Option<Self> {
        let lease = lease.filter(|lease| lease.is_vacant())?;
        let summary = format!("nobody is reporting on {subject}");
        Some(Self {
            since: lease.since,
            reason: format!("Lease{:?}", lease.state),
            message: format!("{}, so the status may be out of date.", lease.summary()),
            reference: format!("{} get pods,leases -n {}", cli(snapshot), lease.namespace),
            ..Self::new(
                snapshot,
                Level::Error,
                Impact::UpdateStalled,
                kind,
                name,
                summary,
            )
        })
    }

    fn with_runbook(mut self, snapshot: &Snapshot, alert: &str) -> Self {
        if is_openshift(snapshot) {
            self.reference = format!("{RUNBOOKS}/{alert}.md");
        }
        self
    }
}

/// Plimsoll runs releases on plain Kubernetes too, but only OpenShift's manage the API server.
fn is_openshift(snapshot: &Snapshot) -> bool {
    let operator = snapshot.operators.get("kube-apiserver");
    operator.is_some_and(has_release_metadata)
        || (operator.is_some() && snapshot.cluster_version.is_some())
}

fn cli(snapshot: &Snapshot) -> &'static str {
    if is_openshift(snapshot) {
        "oc"
    } else {
        "kubectl"
    }
}

fn of_release(snapshot: &Snapshot, cluster: &ClusterVersion, release: &Release) -> Vec<Problem> {
    use {Impact::*, Level::*};
    let new = |level, impact, summary: &str| {
        Problem::new(
            snapshot,
            level,
            impact,
            Kind::ClusterVersion,
            cluster.name(),
            summary,
        )
    };
    let condition = |type_| cluster.status.condition(type_);
    let (kind, lease) = (Kind::ClusterVersion, release.lease.as_ref());
    let mut found = Vec::from_iter(Problem::unreported(
        snapshot,
        kind,
        cluster.name(),
        "the release",
        lease,
    ));
    found.extend(match condition("Failing") {
        // OpenShift's operator leaves this message empty.
        Some(c) if c.is_false() => {
            (!c.message.is_empty()).then(|| new(Info, None, "the release has a note").with_note(c))
        }
        Some(c) if c.is_true() => {
            Some(new(Error, UpdateStalled, "the release is failing").with_condition(Some(c)))
        }
        Some(c) => {
            Some(new(Warning, UpdateSpeed, "the release may be failing").with_condition(Some(c)))
        }
        Option::None => Some(new(
            Warning,
            UpdateStalled,
            "the release does not say whether it is failing",
        )),
    });
    if let Some(c) = condition("Available").filter(|c| !c.is_true() && !release.is_install()) {
        found
            .push(new(Error, Availability, "the release is not available").with_condition(Some(c)));
    }
    if let Some(c) = condition("ReleaseAccepted").filter(|c| c.is_false()) {
        let asked = release
            .requested
            .as_deref()
            .unwrap_or("the requested release");
        found.push(
            new(
                Error,
                UpdateBlocked,
                &format!("the update to {asked} is refused"),
            )
            .with_condition(Some(c)),
        );
    }
    if let Some(c) = condition("Invalid").filter(|c| c.is_true()) {
        found.push(
            new(Error, UpdateBlocked, "the ClusterVersion's spec is invalid")
                .with_condition(Some(c)),
        );
    }
    if let Some(c) = condition("Upgradeable").filter(|c| c.is_false() && release.applied) {
        found.push(new(Info, UpdateBlocked, "minor updates are blocked").with_condition(Some(c)));
    }
    let left = cluster
        .status
        .history
        .get(1)
        .filter(|entry| !entry.is_completed());
    if left.is_some() && !release.applied {
        let from = release.from.as_deref().unwrap_or_default();
        let mut problem = new(
            Warning,
            None,
            &format!("the update to {from} never completed"),
        );

        problem.message = format!(
            "The update to {} began while that one was in progress. The last complete release is {}.",
            release.version,
            release.last_completed.as_deref().unwrap_or("none"),
        );
        found.push(problem);
    }
    found
}

fn of_operator(snapshot: &Snapshot, operator: &ClusterOperator) -> Vec<Problem> {
    let name = operator.name();
    let new = |level, impact, state: &str| {
        Problem::new(
            snapshot,
            level,
            impact,
            Kind::ClusterOperator,
            name,
            format!("operator {name} {state}"),
        )
    };
    let condition = |type_| operator.status.condition(type_);
    let (subject, lease) = (format!("operator {name}"), snapshot.lease_of(operator));
    let unreported = Problem::unreported(
        snapshot,
        Kind::ClusterOperator,
        name,
        &subject,
        lease.as_ref(),
    );
    let mut found = Vec::from_iter(unreported);
    let available = condition("Available");
    let updating = snapshot.cluster_version.iter().any(|cluster| {
        cluster
            .status
            .history
            .first()
            .is_some_and(|entry| !entry.is_completed())
    });
    let may_be_reboot = |c: &Condition| {
        updating
            && c.last_transition_time
                .is_some_and(|time| snapshot.age(time) <= REBOOT_SECONDS)
    };
    if !available.is_some_and(Condition::is_true) {
        // One that has never reported a version is being installed, which is not an outage.
        let (level, state) = match available {
            None => (Level::Warning, "has not reported yet"),
            Some(_) if operator.status.versions.is_empty() => {
                (Level::Warning, "is not available yet")
            }
            Some(c) if c.is_false() && may_be_reboot(c) => (Level::Warning, "is unavailable"),
            Some(c) if c.is_false() => (Level::Error, "is unavailable"),
            Some(_) => (Level::Error, "may be unavailable"),
        };
        found.push(
            new(level, Impact::Availability, state)
                .with_condition(available)
                .with_runbook(snapshot, "ClusterOperatorDown"),
        );
    }
    if let Some(c) = condition("Degraded").filter(|c| c.is_true()) {
        let is_recent = c
            .last_transition_time
            .is_some_and(|time| snapshot.age(time) <= DEGRADED_GRACE_SECONDS);
        let level = if is_recent {
            Level::Warning
        } else {
            Level::Error
        };
        found.push(
            new(level, Impact::Availability, "is degraded")
                .with_condition(Some(c))
                .with_runbook(snapshot, "ClusterOperatorDegraded"),
        );
    }
    // Other operators use this message to say that they are healthy.
    let is_ours = lease.is_some()
        || (operator.status.extension.iter()).any(|e| e.get("plimsoll.dev/state").is_some());
    if let Some(c) =
        condition("Degraded").filter(|c| is_ours && c.is_false() && !c.message.is_empty())
    {
        found.push(new(Level::Info, Impact::None, "has a note").with_note(c));
    }
    if is_left_behind(operator) {
        let mut problem = new(Level::Info, Impact::None, "is left behind");
        problem.message =
            "It is no longer in the release, and the release does not prune.".to_owned();
        if is_ours {
            problem.reference = format!("plimsoll component uninstall {name}");
        }
        found.push(problem);
    }
    // A ClusterVersion sums these up.
    if let Some(c) =
        condition("Upgradeable").filter(|c| c.is_false() && snapshot.cluster_version.is_none())
    {
        found.push(
            new(Level::Info, Impact::UpdateBlocked, "blocks minor updates").with_condition(Some(c)),
        );
    }
    found
}

fn of_pool(snapshot: &Snapshot, pool: &Pool) -> Vec<Problem> {
    let name = &pool.name;
    let new = |level, impact, state: &str| {
        Problem::new(
            snapshot,
            level,
            impact,
            Kind::MachineConfigPool,
            name,
            format!("pool {name} {state}"),
        )
    };
    let holds = |type_| {
        snapshot
            .pools
            .get(name)?
            .status
            .condition(type_)
            .filter(|c| c.is_true())
    };
    let stalled = |state: &str| new(Level::Error, Impact::UpdateStalled, state);
    let mut found = Vec::new();
    if let Some(c) = holds("RenderDegraded") {
        found.push(stalled("cannot render its configuration").with_condition(Some(c)));
    }
    if pool.degraded > 0 {
        let mut problem = stalled(&format!("has {}", count(pool.degraded, "degraded node")));
        if pool.nodes.is_empty() {
            problem = problem.with_condition(holds("NodeDegraded"));
        } else {
            // Each node says why for itself.
            problem.since = holds("NodeDegraded").and_then(|c| c.last_transition_time);
        }
        found.push(problem);
    }
    if found.is_empty() && pool.state == PoolState::Degraded {
        found.push(
            stalled("is degraded")
                .with_condition(holds("NodeDegraded").or_else(|| holds("Degraded"))),
        );
    }
    if pool.paused && pool.lags() {
        let mut problem = new(Level::Warning, Impact::UpdateStalled, "is paused");
        let held = count(pool.total - pool.updated, "node");
        problem.message = format!("{held} will not be updated until it is unpaused.");
        problem.reference = format!(
            r#"{} patch machineconfigpool {name} --type merge -p '{{"spec":{{"paused":false}}}}'"#,
            cli(snapshot)
        );
        found.push(problem);
    }
    let down: Vec<_> = (pool.nodes.iter().filter(|node| !node.phase.is_active()))
        .filter_map(|node| {
            node.since
                .filter(|time| snapshot.age(*time) > REBOOT_SECONDS)
        })
        .collect();
    if !down.is_empty() {
        let state = format!("has {}", count(down.len(), "unhealthy node"));
        let mut problem = new(Level::Warning, Impact::UpdateSpeed, &state);
        problem.since = down.into_iter().min();
        found.push(problem);
    }
    found
}
