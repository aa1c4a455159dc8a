//! The events, log lines and metrics that a change of status calls for.

use plimsoll_api::ClusterOperatorStatus;
use plimsoll_conditions::is_true;
use plimsoll_runtime_core::Client;
use plimsoll_versionstore::Versions;

use crate::machine::matches;

#[derive(Debug, PartialEq, Eq)]
pub(crate) enum Announcement {
    Version(String),
    Degraded { reason: String, message: String },
}

pub(crate) fn announce(
    name: &str,
    before: &ClusterOperatorStatus,
    after: &ClusterOperatorStatus,
    target: &Versions,
) -> Vec<Announcement> {
    let old: Versions = before
        .versions
        .iter()
        .map(|entry| (entry.name.as_str(), entry.version.as_str()))
        .collect();
    let version = |text: String| Announcement::Version(format!("clusteroperator/{name} {text}"));
    let mut events = Vec::new();
    if !matches(target, before) {
        let finished = matches(target, after);
        if !is_true(&before.conditions, "Progressing") {
            events.push(version(match before.version("operator") {
                None => format!("is bootstrapping to {target}"),
                Some(_) => format!("started a version change from {old} to {target}"),
            }));
        }
        if finished {
            events.push(version(format!("version changed from {old} to {target}")));
        }
    }
    let failure = |status: &ClusterOperatorStatus| {
        status
            .condition("Degraded")
            .filter(|degraded| degraded.is_true())
            .map(|degraded| (degraded.reason.clone(), degraded.message.clone()))
    };
    if let Some((reason, message)) =
        failure(after).filter(|now| Some(now) != failure(before).as_ref())
    {
        events.push(Announcement::Degraded {
            reason: format!("OperatorDegraded: {reason}"),
            message,
        });
    }
    events
}

pub(crate) fn publish_metrics(client: &Client, name: &str, status: &ClusterOperatorStatus) {
    let known = (status.conditions.iter()).filter(|c| c.is_true() || c.is_false());
    client.report_conditions(name, known.map(|c| (&*c.type_, &*c.reason, c.is_true())));
}

pub(crate) fn log_changes(before: &ClusterOperatorStatus, after: &ClusterOperatorStatus) {
    for condition in after
        .conditions
        .iter()
        .filter(|condition| before.condition(&condition.type_) != Some(condition))
    {
        let colon = if condition.message.is_empty() {
            ""
        } else {
            ": "
        };
        let text = format!(
            "{}={}{colon}{}",
            condition.type_, condition.status, condition.message
        );
        if condition.type_ == "Degraded" && condition.is_true() {
            tracing::warn!(reason = condition.reason, "{text}");
        } else {
            tracing::info!("{text}");
        }
    }
}
