//! Whether a live object lets the rollout go on.

use jiff::Timestamp;
use plimsoll_api::{ClusterOperator, OperandVersion};
use plimsoll_health::{Live, Readiness};
use plimsoll_manifest::ObjectId;

use crate::{Cause, Effect, Issue, issue::path, status::Mode};

/// What is wrong with the ClusterOperator `name`, whose manifest expects these versions.
/// `live` is `None` if it does not exist.
pub fn operator(
    name: &str,
    expected: &[OperandVersion],
    live: Option<&ClusterOperator>,
    mode: Mode,
    now: Timestamp,
) -> Option<Issue> {
    let issue = |cause, effect| Issue::operator(cause, effect, name, now);
    if expected.is_empty() {
        return Some(issue(Cause::OperatorNoVersions, Effect::Fail));
    }
    let status = live.map(|live| &live.status);
    let condition = |type_| status.and_then(|status| status.condition(type_));
    let describe_condition = |type_| match condition(type_) {
        Some(c) => format!(
            "cluster operator {name} is {type_}={}: {}: {}",
            c.status, c.reason, c.message
        ),
        None => format!("cluster operator {name} does not report {type_}"),
    };
    // An operator reports versions once it has rolled out, so one without any is still starting.
    let starting = status.is_none_or(|status| status.versions.is_empty());
    if !condition("Available").is_some_and(|c| c.is_true()) {
        let effect = match mode == Mode::Initializing || starting {
            true => Effect::FailAfterGrace,
            false => Effect::Fail,
        };
        return Some(
            issue(Cause::OperatorNotAvailable, effect).with_detail(describe_condition("Available")),
        );
    }
    if !condition("Degraded").is_some_and(|c| c.is_false()) {
        let effect = match mode {
            Mode::Initializing => Effect::Report,
            Mode::Updating | Mode::Reconciling => Effect::FailAfterInterval,
        };
        return Some(
            issue(Cause::OperatorDegraded, effect).with_detail(describe_condition("Degraded")),
        );
    }
    let reported = |operand: &OperandVersion| status.and_then(|s| s.version(&operand.name));
    let behind = Vec::from_iter(expected.iter().filter(|e| reported(e) != Some(&e.version)));
    let effect = match mode {
        _ if behind.is_empty() => return None,
        Mode::Initializing => return None,
        // An install ends as soon as operators are available, which may be before they report.
        Mode::Reconciling if behind.iter().all(|e| reported(e).is_none()) => Effect::FailAfterGrace,
        Mode::Updating | Mode::Reconciling => Effect::Wait,
    };
    let list = Vec::from_iter(behind.iter().map(|e| format!("{} {}", e.name, e.version)));
    let detail = format!(
        "cluster operator {name} has yet to report {}",
        list.join(", ")
    );
    Some(issue(Cause::OperatorUpdating, effect).with_detail(detail))
}

/// Whether [`object`] checks objects of this kind.
pub fn is_checked(id: &ObjectId) -> bool {
    matches!(
        (id.group(), id.kind()),
        ("apps", "Deployment" | "DaemonSet")
            | ("batch", "Job")
            | ("apiextensions.k8s.io", "CustomResourceDefinition")
    )
}

/// What is wrong with a workload or a CRD, which is manifest `place.0` of `place.1`. This is for one
/// whose health a ClusterOperator reports, so a rollout or a Job that is merely under way is no issue.
pub fn object(id: &ObjectId, live: &Live, place: (usize, usize), now: Timestamp) -> Option<Issue> {
    let plain = |effect, detail: &str| {
        Issue::object(Cause::Other, effect, id, place, now).with_detail(detail)
    };
    match id.kind() {
        _ if !is_checked(id) => None,
        "CustomResourceDefinition" => match live.readiness() {
            // An install does not wait for this, so its last CRDs may be established just after it.
            Readiness::Waiting(why) => Some(Issue {
                is_routine: true,
                ..plain(Effect::FailAfterGrace, &why)
            }),
            Readiness::Failed(why) => Some(plain(Effect::Fail, &why)),
            _ => None,
        },
        "Job" => {
            let (active, succeeded, failed) = live.job_pods();
            match live.readiness() {
                Readiness::Failed(why) => Some(plain(Effect::Fail, &why)),
                // Its controller is between two attempts.
                Readiness::Waiting(_) if failed > 0 && active + succeeded == 0 => {
                    Some(plain(Effect::FailAfterGrace, "its pods have failed"))
                }
                _ => None,
            }
        }
        _ if live.is_terminating() => Some(plain(Effect::FailAfterGrace, "it is being deleted")),
        // Until then its conditions are about the template that we replaced.
        "Deployment" if live.is_observed() => deployment(&path(id), live, now),
        _ => None,
    }
}

fn deployment(name: &str, live: &Live, now: Timestamp) -> Option<Issue> {
    let with = |type_, status: &str| live.condition(type_).filter(|c| c.status == status);
    let conditions = (
        live.replica_failure(),
        with("Available", "False"),
        with("Progressing", "False"),
    );
    let (cause, state) = match conditions {
        (Some(c), _, _) => (
            Cause::WorkloadNotProgressing,
            format!("has a replica failure {}: {}", c.reason, c.message),
        ),
        (_, Some(a), Some(p)) => (
            Cause::WorkloadNotAvailable,
            format!(
                "is not available {} ({}) or progressing {} ({})",
                a.reason, a.message, p.reason, p.message
            ),
        ),
        (_, _, Some(p)) if live.missed_deadline().is_some() => (
            Cause::WorkloadNotProgressing,
            format!("is Progressing=False: {}: {}", p.reason, p.message),
        ),
        _ => return None,
    };
    Some(Issue::new(
        cause,
        Effect::Fail,
        name,
        format!("deployment {name} {state}"),
        now,
    ))
}
