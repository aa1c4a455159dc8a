use plimsoll_api::ClusterVersion;
use plimsoll_clusterversion::status::{Mode, next_status};
use serde_json::json;

use crate::{cluster, describe, minute, pass, release};

/// The versions that a full history loses when `4.99.0` is accepted.
fn dropped(history: &[String]) -> Vec<String> {
    assert_eq!(history.len(), 100);
    let before = cluster(
        json!({}),
        &Vec::from_iter(history.iter().map(String::as_str)),
    );
    let after = next_status(&before, &pass("4.99.0", Mode::Updating), minute(1)).history;
    assert_eq!(after.len(), 100);
    let versions = before.status.history.into_iter().map(|entry| entry.version);
    versions
        .filter(|v| after.iter().all(|e| e.version != *v))
        .collect()
}

fn patches(minor: u32, range: std::ops::Range<u32>, mark: &str) -> Vec<String> {
    range
        .rev()
        .map(|patch| format!("4.{minor}.{patch}{mark}"))
        .collect()
}

#[test]
fn the_least_telling_entry_goes_at_101() {
    // The install and the last completed update outlast any number of failed attempts.
    assert_eq!(
        dropped(&[patches(1, 2..100, "?"), patches(1, 0..2, "")].concat()),
        ["4.1.2"]
    );
    assert_eq!(dropped(&patches(1, 0..100, "")), ["4.1.1"]);
    // The install stays even if it never completed.
    assert_eq!(
        dropped(&[patches(1, 1..100, ""), patches(1, 0..1, "?")].concat()),
        ["4.1.2"]
    );
    // The ends of a minor, and a partial update between minors, outlast newer entries.
    let minors = [
        patches(2, 1..98, ""),
        patches(2, 0..1, "?"),
        patches(1, 0..2, ""),
    ];
    assert_eq!(dropped(&minors.concat()), ["4.2.2"]);
    // A partial update that was left for the same version weighs as a completed one.
    let mut repeated = patches(1, 0..100, "");
    repeated.splice(89..92, ["4.1.9", "4.1.50?", "4.1.9"].map(String::from));
    assert_eq!(dropped(&repeated), ["4.1.1"]);
    // A partial patch update goes before completed ones that are up to 19 places older.
    for (patch, lost) in [(20, "4.1.20"), (21, "4.1.1")] {
        let mut history = patches(1, 0..100, "");
        history[99 - patch].push('?');
        assert_eq!(dropped(&history), [lost]);
    }
}

#[test]
fn a_second_target_leaves_the_first_partial_and_closes_it() {
    let mut cluster = cluster(json!({}), &["4.1.0"]);
    let mut first = pass("4.1.1", Mode::Updating);
    first.accepted_risks = "forced".into();
    cluster.status = next_status(&cluster, &first, minute(1));
    cluster.status = next_status(&cluster, &pass("4.1.1", Mode::Updating), minute(2));
    cluster.status = next_status(&cluster, &pass("4.1.2", Mode::Updating), minute(3));
    let history = next_status(&cluster, &pass("4.1.2", Mode::Reconciling), minute(4)).history;
    let story = Vec::from_iter(history.iter().take(2).map(|e| {
        (
            &*e.version,
            e.state.as_str(),
            e.started_time,
            e.completion_time,
            &*e.accepted_risks,
        )
    }));
    let expected = [
        ("4.1.2", "Completed", minute(3), Some(minute(4)), ""),
        ("4.1.1", "Partial", minute(1), Some(minute(3)), "forced"),
    ];
    assert_eq!(story, expected);
}

#[test]
fn the_same_version_in_another_image_is_another_entry() {
    let mut pass = pass("4.1.0", Mode::Updating);
    pass.release.image = "example.com/multi".into();
    let status = next_status(&cluster(json!({}), &["4.1.0"]), &pass, minute(1));
    assert_eq!(status.history.len(), 2);
}

#[test]
fn what_the_go_operator_left_is_kept_until_it_stops_being_true() {
    let mut cluster: ClusterVersion = cluster(json!({}), &["4.1.0"]);
    cluster.status.history[0].verified = true;
    cluster.status.available_updates = Some(vec![release("4.1.1")]);
    cluster.status.extra.insert("novelty".into(), json!(1));
    let foreign =
        |type_| serde_json::from_value(json!({"type": type_, "status": "False"})).unwrap();
    cluster.status.conditions = vec![foreign("Theirs"), foreign("UpgradeableAdminAckRequired")];

    let status = next_status(&cluster, &pass("4.1.0", Mode::Reconciling), minute(1));
    assert!(status.history[0].verified && status.available_updates.is_some());
    assert_eq!(status.extra, cluster.status.extra);
    assert_eq!(describe(&status, "Theirs"), "False : ");
    assert_eq!(describe(&status, "UpgradeableAdminAckRequired"), "absent");

    let status = next_status(&cluster, &pass("4.1.1", Mode::Updating), minute(1));
    assert_eq!(status.available_updates, None);
    assert_eq!(
        [status.history[0].verified, status.history[1].verified],
        [false, true]
    );
}
