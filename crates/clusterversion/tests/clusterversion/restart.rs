//! What a process that has just started makes of the status that it finds.

use plimsoll_api::Release;
use plimsoll_clusterversion::{
    Cause, Effect, Issue,
    status::{IssuesCondition, Mode, Pass, is_recorded, next_status},
};
use serde_json::json;

use crate::{cluster, describe, minute, pass, release};

#[test]
fn the_mode_follows_the_history_and_progressing() {
    let mode = |history: &[&str], version| {
        Mode::at_start(&cluster(json!({}), history).status, &release(version))
    };
    assert_eq!(mode(&["4.1.0?"], "4.1.0"), Mode::Initializing);
    assert_eq!(mode(&["4.1.0"], "4.1.0"), Mode::Reconciling);
    assert_eq!(mode(&["4.1.0"], "4.1.1"), Mode::Updating);
    assert_eq!(mode(&["4.1.1?", "4.1.0"], "4.1.1"), Mode::Updating);

    let complete = cluster(json!({}), &["4.1.0"]);
    let reselected = next_status(&complete, &pass("4.1.0", Mode::Updating), minute(0));
    assert_eq!(
        Mode::at_start(&reselected, &release("4.1.0")),
        Mode::Updating
    );
}

#[test]
fn an_entry_that_lacks_its_version_or_image_is_known_by_the_other() {
    for (entry, wanted, expected) in [
        (("1", "a"), ("1", "a"), true),
        (("", "a"), ("1", "a"), true),
        (("1", "a"), ("", "a"), true),
        (("1", ""), ("1", "a"), true),
        (("1", "a"), ("2", "a"), false),
        (("1", "a"), ("1", "b"), false),
        (("1", ""), ("2", "a"), false),
        (("", ""), ("", ""), false),
    ] {
        let mut status = cluster(json!({}), &["0"]).status;
        (status.history[0].version, status.history[0].image) = (entry.0.into(), entry.1.into());
        let recorded = is_recorded(&status, &Release::new(wanted.0, wanted.1));
        assert_eq!(recorded, expected, "{entry:?} {wanted:?}");
    }
}

fn failing(version: &str, mode: Mode, operator: Option<&str>, catching_up: bool) -> Pass {
    let mut pass = pass(version, mode);
    let issue = |name| Issue::operator(Cause::OperatorNotAvailable, Effect::Fail, name, minute(0));
    pass.progress.issues = Vec::from_iter(operator.map(issue));
    pass.progress.catching_up = catching_up;
    pass.issues_condition = IssuesCondition::Maintain;
    pass
}

#[test]
fn a_failure_stands_only_while_the_rollout_has_yet_to_come_to_it() {
    use Mode::*;
    let mut cluster = cluster(json!({}), &["4.1.0"]);
    cluster.status = next_status(
        &cluster,
        &failing("4.1.1", Updating, Some("etcd"), false),
        minute(0),
    );
    for (pass, names_etcd) in [
        (failing("4.1.1", Updating, None, true), true),
        (failing("4.1.1", Updating, None, false), false),
        (failing("4.1.1", Updating, Some("dns"), true), false),
        (failing("4.1.1", Reconciling, None, true), false),
        (failing("4.1.2", Updating, None, true), false),
    ] {
        let status = next_status(&cluster, &pass, minute(1));
        let named =
            ["Failing", "ReconciliationIssues"].map(|c| describe(&status, c).contains("etcd"));
        assert_eq!(named, [names_etcd; 2], "{pass:?}");
    }

    // A gate that the restart has turned on adds its condition at once.
    cluster
        .status
        .conditions
        .retain(|c| c.type_ != "ReconciliationIssues");
    let status = next_status(&cluster, &failing("4.1.1", Updating, None, true), minute(1));
    assert!(describe(&status, "ReconciliationIssues").starts_with("False NoIssues"));
}
