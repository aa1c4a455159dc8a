//! The `ReconciliationIssues` condition.

use jiff::Timestamp;
use plimsoll_api::Condition;
use plimsoll_conditions::{MAX_MESSAGE_BYTES, find, remove, set};
use serde::Serialize;

use super::{
    pass::{IssuesCondition, IssuesFormat, Mode, Pass},
    summary::{self, Group},
};
use crate::{
    Effect, Issue,
    conditions::{RECONCILIATION_ISSUES, explained},
};

/// With `keep`, an existing condition stays, because the rollout has not checked every manifest again.
pub(super) fn maintain(conditions: &mut Vec<Condition>, pass: &Pass, keep: bool, now: Timestamp) {
    let present = find(conditions, RECONCILIATION_ISSUES).is_some();
    match pass.issues_condition {
        IssuesCondition::Remove => drop(remove(conditions, RECONCILIATION_ISSUES)),
        IssuesCondition::MaintainIfPresent if !present => {}
        _ if keep && present => {}
        IssuesCondition::Maintain | IssuesCondition::MaintainIfPresent => {
            let is_complete = pass.progress.mode == Mode::Reconciling;
            let is_shown =
                |issue: &&Issue| !(is_complete && issue.is_routine) || issue.is_overdue(now);
            let groups = summary::group(pass.progress.issues.iter().filter(is_shown));
            let (reason, message) = match pass.issues_format {
                _ if groups.is_empty() => {
                    ("NoIssues", "No issues found during reconciliation".into())
                }
                IssuesFormat::Text => {
                    let error = summary::message(&groups);
                    let message = format!("Issues found during reconciliation: {error}");
                    ("IssuesFound", message)
                }
                IssuesFormat::Json => ("IssuesFound", tree(&groups)),
            };
            let update = explained(RECONCILIATION_ISSUES, !groups.is_empty(), reason, message);
            set(conditions, update, now);
        }
    }
}

#[derive(Default, Serialize)]
#[serde(rename_all = "camelCase")]
struct Node<'a> {
    message: String,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    children: Vec<Node<'a>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    effect: Option<&'static str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    manifest: Option<Source<'a>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    transition_start: Option<Timestamp>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Source<'a> {
    #[serde(skip_serializing_if = "str::is_empty")]
    original_filename: &'a str,
    group: &'a str,
    kind: &'a str,
    #[serde(skip_serializing_if = "str::is_empty")]
    namespace: &'a str,
    name: &'a str,
}

impl<'a> Node<'a> {
    fn text(message: String) -> Self {
        Self {
            message,
            ..Self::default()
        }
    }

    fn issue(issue: &'a Issue) -> Self {
        let detail = (!issue.detail.is_empty()).then(|| Self::text(issue.detail.clone()));
        Self {
            message: issue.message.clone(),
            children: Vec::from_iter(detail),
            effect: Some(effect_name(issue.effect)),
            manifest: issue.source.as_ref().map(|(file, id)| Source {
                original_filename: file,
                group: id.group(),
                kind: id.kind(),
                namespace: id.namespace(),
                name: id.name(),
            }),
            transition_start: (issue.cause.operator_phrases())
                .map(|_| plimsoll_api::whole_seconds(issue.since)),
        }
    }

    fn group(group: &Group<'a>) -> Self {
        if let [issue] = group.members[..] {
            return Self::issue(issue);
        }
        let most_severe = group.members.iter().map(|issue| issue.effect).max();
        let members = group.members.iter().map(|issue| Self::issue(issue));
        Self {
            effect: most_severe.map(effect_name),
            ..Self::wrap(group.message(), members.collect())
        }
    }

    /// The list of several errors is a level of its own, as readers of this tree expect.
    fn wrap(message: String, mut children: Vec<Self>) -> Self {
        fn order<'n>(node: &'n Node<'_>) -> (Option<&'n str>, &'n str) {
            let file = node.manifest.as_ref().map(|m| m.original_filename);
            (file, &node.message)
        }
        children.sort_by(|a, b| order(a).cmp(&order(b)));
        let messages = Vec::from_iter(children.iter().map(|child| child.message.as_str()));
        let mut list = Self::text(format!("[{}]", messages.join(", ")));
        list.children = children;
        Self {
            children: vec![list],
            ..Self::text(message)
        }
    }
}

fn effect_name(effect: Effect) -> &'static str {
    match effect {
        Effect::Report => "Report",
        Effect::Wait => "None",
        Effect::FailAfterGrace | Effect::FailAfterInterval => "FailAfterInterval",
        Effect::Fail => "Fail",
    }
}

/// Always valid JSON within a condition's limit.
fn tree(groups: &[Group<'_>]) -> String {
    let mut root = match groups {
        [group] => Node::group(group),
        _ => Node::wrap(
            summary::message(groups),
            groups.iter().map(Node::group).collect(),
        ),
    };
    let print = |root: &Node<'_>| serde_json::to_string(root).unwrap_or_default();
    let mut json = print(&root);
    if json.len() > MAX_MESSAGE_BYTES {
        root.children = vec![Node::text(format!(
            "truncated children due to overly long JSON: {} bytes > {MAX_MESSAGE_BYTES}",
            json.len()
        ))];
        json = print(&root);
    }
    while json.len() > MAX_MESSAGE_BYTES && !root.message.is_empty() {
        let half = root.message.floor_char_boundary(root.message.len() / 2);
        root.message.truncate(half);
        json = print(&root);
    }
    json
}
