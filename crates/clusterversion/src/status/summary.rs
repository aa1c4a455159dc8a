//! Many issues as one reason and one message, whatever order they came in.

use std::collections::{BTreeMap, BTreeSet};

use crate::{Cause, Issue, issue::unknown_error};

/// One issue, or all the operators that have the same one.
pub(super) struct Group<'a> {
    pub(super) cause: Cause,
    pub(super) members: Vec<&'a Issue>,
}

/// Sorted, without repeats, and joined by commas.
pub(super) fn join<'a>(names: impl IntoIterator<Item = &'a str>) -> String {
    Vec::from_iter(BTreeSet::from_iter(names)).join(", ")
}

pub(super) fn names<'a>(issues: impl IntoIterator<Item = &'a Issue>) -> String {
    join(issues.into_iter().map(|issue| issue.name.as_str()))
}

/// The groups, sorted by cause. Two manifests that await the same operator count once.
pub(super) fn group<'a>(issues: impl IntoIterator<Item = &'a Issue>) -> Vec<Group<'a>> {
    let mut groups = BTreeMap::<_, BTreeMap<_, _>>::new();
    for issue in issues {
        let merges = issue.cause.operator_phrases().is_some();
        let key = (issue.cause, (!merges).then_some(&issue.message));
        groups.entry(key).or_default().insert(&issue.name, issue);
    }
    let groups = groups.into_iter().map(|((cause, _), members)| Group {
        cause,
        members: members.into_values().collect(),
    });
    groups.collect()
}

impl Group<'_> {
    pub(super) fn names(&self) -> String {
        names(self.members.iter().copied())
    }

    pub(super) fn reason(&self) -> String {
        match self.members.len() {
            1 => self.cause.reason().into(),
            _ => (self.cause.reason()).replacen("ClusterOperator", "ClusterOperators", 1),
        }
    }

    pub(super) fn message(&self) -> String {
        match (self.members.as_slice(), self.cause.operator_phrases()) {
            ([_, _, ..], Some((_, phrase))) => {
                format!("Cluster operators {} {phrase}", self.names())
            }
            // A reason for an API error fits many mistakes; only the server's message says which.
            ([issue, ..], None) if !issue.detail.is_empty() => {
                format!("{}: {}", issue.message, issue.detail)
            }
            ([issue, ..], _) => issue.message.clone(),
            ([], _) => String::new(),
        }
    }

    pub(super) fn summary(&self) -> String {
        match (self.members.len(), self.cause) {
            (1, cause) => cause.summary(&self.names()),
            (_, Cause::OperatorNotAvailable) => "some cluster operators are not available".into(),
            _ => unknown_error(&self.names(), &self.reason()),
        }
    }
}

pub(super) fn reason(groups: &[Group<'_>]) -> String {
    match groups {
        [group] => group.reason(),
        _ => "MultipleErrors".into(),
    }
}

pub(super) fn message(groups: &[Group<'_>]) -> String {
    if let [group] = groups {
        return group.message();
    }
    let messages = BTreeSet::from_iter(groups.iter().map(Group::message));
    let list = Vec::from_iter(messages).join("\n* ");
    format!("Multiple errors are preventing progress:\n* {list}")
}
