//! Making a report from a snapshot.

use plimsoll_source::{Cause, Kind, Missing, Snapshot, has_release_metadata};

use super::{
    operators::Operators,
    pools, problems,
    release::Release,
    report::{Report, State},
    verdict, waits,
};

/// The kinds that a [`Report`] is made from.
pub const KINDS: &[Kind] = &[
    Kind::ClusterVersion,
    Kind::ClusterOperator,
    Kind::MachineConfigPool,
    Kind::MachineConfig,
    Kind::Node,
    Kind::Lease,
];

impl Report {
    /// Assesses a snapshot.
    pub fn new(snapshot: &Snapshot) -> Self {
        let cluster = snapshot.cluster_version.as_ref();
        let release = cluster.map(|cluster| Release {
            lease: snapshot.release_lease(),
            ..Release::new(cluster, snapshot.now)
        });
        let operators = Operators::new(snapshot, release.as_ref());
        let pools = pools::pools(snapshot, release.as_ref());
        let mut report = Self {
            now: plimsoll_api::whole_seconds(snapshot.now),
            saved: snapshot.saved,
            state: State::Unknown,
            verdict: String::new(),
            waiting_for: waits::waits(snapshot, release.as_ref(), &operators, &pools),
            problems: problems::problems(snapshot, release.as_ref(), &pools),
            missing: missing(snapshot),
            time_gap: snapshot.time_gap.clone(),
            release,
            operators,
            pools,
        };
        if waits::is_stuck(&report)
            && let Some(estimate) = report.release.as_mut().and_then(|r| r.estimate.as_mut())
        {
            estimate.remaining_seconds = None;
        }
        (report.state, report.verdict) = verdict::verdict(&report);
        report
    }
}

/// What is missing, except for the kinds that this cluster has no use for, as on plain Kubernetes.
fn missing(snapshot: &Snapshot) -> Vec<Missing> {
    let operators = &snapshot.operators;
    // A server checks permissions first, so a kind that it does not serve can also be forbidden.
    let has_no_machine_config = !operators.is_empty() && !operators.contains_key("machine-config");
    let mut missing = snapshot.missing(KINDS);
    let has_no_pools = missing.iter().any(|missing| {
        missing.kind == Kind::MachineConfigPool
            && match missing.cause {
                Cause::Absent => true,
                Cause::NotSaved | Cause::Forbidden => has_no_machine_config,
                _ => false,
            }
    });
    let has_no_release = !operators.is_empty() && !operators.values().any(has_release_metadata);
    missing.retain(|missing| match missing.kind {
        Kind::MachineConfigPool | Kind::MachineConfig | Kind::Node => !has_no_pools,
        Kind::ClusterVersion => missing.is_unread() || !has_no_release,
        _ => true,
    });
    missing
}
