//! Whether a live object lets the rollout go on.

use jiff::Timestamp;
use plimsoll_api::{ClusterOperator, OperandVersion};

use crate::{Cause, Effect, Issue, status::Mode};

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
    let said = |type_| match condition(type_) {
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
        return Some(issue(Cause::OperatorNotAvailable, effect).with_detail(said("Available")));
    }
    if !condition("Degraded").is_some_and(|c| c.is_false()) {
        let effect = match mode {
            Mode::Initializing => Effect::Report,
            Mode::Updating | Mode::Reconciling => Effect::FailAfterInterval,
        };
        return Some(issue(Cause::OperatorDegraded, effect).with_detail(said("Degraded")));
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
