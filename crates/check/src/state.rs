//! The rules that one status can break.

use plimsoll_api::{ClusterOperator, ClusterOperatorStatus, Condition};
use plimsoll_conditions::Reason;
use plimsoll_source::Snapshot;
use plimsoll_term::span;

use crate::rule::{Breaches, Rule, quoted};

const REQUIRED: [&str; 3] = ["Available", "Progressing", "Degraded"];

/// `oc get` prints the Progressing message in a column.
const SHORT_MESSAGE_CHARS: usize = 500;

/// Rules that every write must keep.
pub(crate) fn of_write(status: &ClusterOperatorStatus) -> Breaches {
    let mut found = Vec::new();
    for type_ in REQUIRED
        .into_iter()
        .filter(|type_| status.condition(type_).is_none())
    {
        found.push((Rule::Conditions, format!("there is no {type_} condition")));
    }
    for (index, condition) in status.conditions.iter().enumerate() {
        if status.conditions[..index]
            .iter()
            .any(|earlier| earlier.type_ == condition.type_)
        {
            found.push((
                Rule::Conditions,
                format!("{} appears more than once", condition.type_),
            ));
        }
        of_condition(condition, &mut found);
    }
    let version = status
        .version("operator")
        .filter(|version| !version.is_empty());
    if holds(status, "Available") && version.is_none() {
        found.push((
            Rule::OperatorVersion,
            "it is available, but reports no version named \"operator\"".into(),
        ));
    }
    for (index, entry) in status.versions.iter().enumerate() {
        if status.versions[..index]
            .iter()
            .any(|other| other.name == entry.name && other.version != entry.version)
        {
            found.push((
                Rule::Consistent,
                format!("{} is reported at two versions", quoted(&entry.name)),
            ));
        }
    }
    if let Some(progressing) = status.condition("Progressing").filter(|c| c.is_false()) {
        let claimed = progressing.message.strip_prefix("Cluster version is ");
        if let (Some(claimed), Some(version)) = (claimed, version)
            && !claimed
                .split([' ', ',', ';', '"'])
                .any(|word| word.trim_end_matches('.') == version)
        {
            let message = quoted(&progressing.message);
            found.push((
                Rule::Consistent,
                format!("Progressing says {message}, but the version is {version}"),
            ));
        }
        if progressing.message.starts_with("Working towards ") {
            let message = quoted(&progressing.message);
            found.push((
                Rule::Consistent,
                format!("Progressing is False, but says {message}"),
            ));
        }
    }
    if let Some(degraded) = status.condition("Degraded").filter(|c| c.is_true()) {
        found.push((
            Rule::Healthy,
            format!("Degraded is True{}", because(degraded)),
        ));
    }
    if let Some(available) = status
        .condition("Available")
        .filter(|c| !c.is_true() && version.is_some())
    {
        found.push((
            Rule::Healthy,
            format!("Available is {}{}", available.status, because(available)),
        ));
    }
    found
}

fn of_condition(condition: &Condition, found: &mut Breaches) {
    let Condition {
        type_,
        status,
        reason,
        message,
        ..
    } = condition;
    if !matches!(status.as_str(), "True" | "False" | "Unknown") {
        found.push((
            Rule::Conditions,
            format!("{type_} is {}, not True, False or Unknown", quoted(status)),
        ));
    }
    if condition.last_transition_time.is_none() {
        found.push((
            Rule::Conditions,
            format!("{type_} has no lastTransitionTime"),
        ));
    }
    if !reason.is_empty() && !Reason::is_valid(reason) {
        let text = format!(
            "{type_}'s reason {} is not a CamelCase token; text belongs in the message",
            quoted(reason)
        );
        found.push((Rule::Reason, text));
    }
    if message.starts_with(char::is_lowercase) {
        found.push((
            Rule::Message,
            format!(
                "{type_}'s message starts in lower case: {}",
                quoted(message)
            ),
        ));
    }
    if type_ == "Progressing"
        && condition.is_true()
        && message.chars().count() > SHORT_MESSAGE_CHARS
    {
        found.push((
            Rule::Message,
            format!("Progressing's message is over {SHORT_MESSAGE_CHARS} characters"),
        ));
    }
    let reports_problem = (type_ == "Degraded" && condition.is_true())
        || (type_ == "Upgradeable" && condition.is_false());
    if reports_problem && (reason.is_empty() || message.is_empty()) {
        found.push((
            Rule::Message,
            format!("{type_} is {status} without a reason and a message"),
        ));
    }
    if type_ == "Degraded" && condition.is_true() && reason == "AsExpected" {
        found.push((
            Rule::Consistent,
            "Degraded is True with the reason AsExpected".into(),
        ));
    }
}

/// Rules for the state in which an operator ends up. They may be broken on the way there.
pub(crate) fn of_outcome(operator: &ClusterOperator, snapshot: &Snapshot) -> Breaches {
    let (mut found, status) = (Vec::new(), &operator.status);
    let related = &status.related_objects;
    let namespaces = related
        .iter()
        .filter(|object| object.group.is_empty() && object.resource == "namespaces")
        .count();
    if namespaces == 0 {
        found.push((
            Rule::RelatedObjects,
            "relatedObjects hold no namespace".into(),
        ));
    }
    if namespaces == related.len() && operator.name() != "machine-config" {
        found.push((
            Rule::RelatedObjects,
            "relatedObjects hold nothing but namespaces".into(),
        ));
    }
    for object in related
        .iter()
        .filter(|object| object.resource.contains(char::is_uppercase))
    {
        let text = format!(
            "relatedObjects name {}, which is not a lower-case resource",
            quoted(&object.resource)
        );
        found.push((Rule::RelatedObjects, text));
    }
    let version = status.version("operator");
    if let Some(available) = status
        .condition("Available")
        .filter(|c| !c.is_true() && version.is_none())
    {
        found.push((
            Rule::Healthy,
            format!("it has not become available{}", because(available)),
        ));
    }

    let cluster = snapshot
        .cluster_version
        .as_ref()
        .filter(|_| snapshot.is_of_release(operator));
    let Some((release, version)) = cluster
        .and_then(|cluster| cluster.status.history.first())
        .zip(version)
    else {
        return found;
    };
    if version != release.version && release.is_completed() {
        found.push((
            Rule::ReleaseVersion,
            format!(
                "it reports {version}, but the release is {}",
                release.version
            ),
        ));
    }
    let since = status
        .condition("Progressing")
        .filter(|c| c.is_true())
        .and_then(|c| c.last_transition_time);
    if let Some(since) = since.filter(|_| version != release.version) {
        found.extend(too_slow(
            operator.name(),
            snapshot.age(since.max(release.started_time)),
        ));
    }
    found
}

pub(crate) fn too_slow(name: &str, seconds: i64) -> Option<(Rule, String)> {
    let limit = 60 * if name == "machine-config" { 90 } else { 20 };
    (seconds > limit).then(|| {
        (
            Rule::UpdateTime,
            format!(
                "its version change has taken {}, over {}",
                span(seconds),
                span(limit)
            ),
        )
    })
}

pub(crate) fn holds(status: &ClusterOperatorStatus, type_: &str) -> bool {
    status.condition(type_).is_some_and(Condition::is_true)
}

pub(crate) fn because(condition: &Condition) -> String {
    match condition.reason.as_str() {
        "" => String::new(),
        reason => format!(" with the reason {}", quoted(reason)),
    }
}
