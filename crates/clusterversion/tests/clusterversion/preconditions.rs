use plimsoll_api::ClusterVersion;
use plimsoll_clusterversion::{
    preconditions::{Verdict, check, verdict},
    status::{Mode, next_status},
};
use serde_json::{Value, json};

use crate::{cluster, minute, pass, release};

/// A cluster whose conditions follow from its spec and history, and to which `target` is offered.
fn offered(spec: Value, history: &[&str], target: &str) -> ClusterVersion {
    let mut cluster = cluster(spec, history);
    let mode = if history[0].ends_with('?') {
        Mode::Updating
    } else {
        Mode::Reconciling
    };
    cluster.status = next_status(
        &cluster,
        &pass(history[0].trim_end_matches('?'), mode),
        minute(0),
    );
    cluster.status.available_updates = Some(vec![release(target)]);
    cluster
}

#[test]
#[rustfmt::skip]
fn each_step_between_versions_gets_its_finding() {
    let overrides = || json!({"overrides": [{"name": "x", "unmanaged": true}]});
    let rows: [(Value, &[&str], &str, &str); 17] = [
        (json!({}), &["4.20.3"], "4.20.4", ""),
        (json!({}), &["4.20.3"], "4.21.0", ""),
        (json!({}), &["4.20.3+b"], "4.20.3+a", ""),
        (json!({}), &["4.22.0"], "5.0.1", ""),
        (json!({}), &["4.20.3", "4.20.1"], "4.20.1", ""),
        (json!({}), &["4.20.3", "4.20.1"], "4.20.2", "blocks LowDesiredVersion: 4.20.2 is less than the current target 4.20.3, and the only supported rollback is to the cluster's previous version 4.20.1 (example.com/release:4.20.1)"),
        (json!({}), &["4.20.3", "4.19.1"], "4.19.1", "blocks LowDesiredVersion: 4.19.1 is less than the current target 4.20.3 and matches the cluster's previous version, but rollbacks that change major or minor versions are not recommended"),
        (json!({}), &["4.20.0"], "4.20.0-rc.1", "blocks LowDesiredVersion: 4.20.0-rc.1 is less than the current target 4.20.0, and the cluster has no previous Semantic Version"),
        (json!({}), &["4.20.3"], "4.22.0", "blocks MultipleMinorVersionsUpdate: 4.22.0 is more than one minor version beyond the current target 4.20.3 (4.22 > 4.(20+1)), and only updates within the current minor version or to the next minor version are supported."),
        (json!({}), &["4.22.0"], "5.1.0", "blocks MajorVersionUpdate: 5.1.0 has a larger major version than the current target 4.22.0 (5 > 4), and only updates within the current major version or to 5.0 are supported."),
        (json!({}), &["5.0.0"], "6.0.0", "blocks MajorVersionUpdate: 6.0.0 has a larger major version than the current target 5.0.0 (6 > 5), and only updates within the current major version are supported."),
        (overrides(), &["4.20.3"], "4.21.0", "blocks ClusterVersionOverridesSet: Disabling ownership"),
        (overrides(), &["4.20.3"], "4.20.4", "warns ClusterVersionOverridesSet"),
        // In mid-update, the step is from the release being applied.
        (json!({}), &["4.21.0?", "4.20.3"], "4.21.1", "warns MinorVersionClusterUpdateInProgress: Retarget to 4.21.1 while a minor version update from 4.20.3 to 4.21.0 is in progress"),
        (json!({}), &["4.21.0?", "4.20.3"], "4.22.0", "blocks ClusterVersionUpdating"),
        (json!({}), &["4.21.0?", "4.20.3"], "4.20.4", "blocks LowDesiredVersion"),
        (json!({}), &["latest"], "4.20.4", "warns InvalidCurrentVersion"),
    ];
    for (spec, history, target, expected) in rows {
        let found = Vec::from_iter(check(&offered(spec, history, target), target).iter().map(|finding| {
            let verb = if finding.blocks() { "blocks" } else { "warns" };
            format!("{verb} {}: {}", finding.reason(), finding.message())
        }));
        assert_eq!(found.len(), usize::from(!expected.is_empty()), "{history:?} {target}: {found:?}");
        assert!(found.concat().starts_with(expected), "{history:?} {target}: {found:?}");
    }
}

#[test]
fn an_update_that_is_not_recommended_is_only_warned_of() {
    let conditional =
        |conditions| json!([{"release": release("4.20.4"), "conditions": conditions}]);
    let advice =
        |status| conditional(json!([{"type": "Recommended", "status": status, "reason": "Leak"}]));
    for (channel, updates, expected) in [
        ("", json!([]), vec!["NoChannel"]),
        ("stable", json!([]), vec!["UnknownUpdate"]),
        (
            "stable",
            conditional(json!([])),
            vec!["UnknownConditionType"],
        ),
        ("stable", advice("False"), vec!["Leak"]),
        ("stable", advice("True"), vec![]),
    ] {
        let mut cluster = offered(json!({"channel": channel}), &["4.20.3"], "4.20.9");
        cluster.status.conditional_updates = serde_json::from_value(updates).unwrap();
        let findings = check(&cluster, "4.20.4");
        assert_eq!(
            Vec::from_iter(findings.iter().map(|f| f.reason())),
            expected
        );
        assert!(!matches!(verdict(&findings, false), Verdict::Blocked(_)));
    }
}

#[test]
fn force_turns_a_refusal_into_a_recorded_risk() {
    let findings = check(&offered(json!({}), &["4.20.3"], "4.20.9"), "4.22.0");
    let Verdict::Blocked(text) = verdict(&findings, false) else {
        panic!("{findings:?}");
    };
    let start = "Multiple precondition checks failed:\n* Precondition \"ClusterVersionGiantHop\" \
                 failed because of \"MultipleMinorVersionsUpdate\": 4.22.0 is";
    assert!(text.starts_with(start), "{text}");
    let forced = Verdict::Warned(format!("Forced through blocking failures: {text}"));
    assert_eq!(verdict(&findings, true), forced);
    assert_eq!(verdict(&[], true), Verdict::Passed);
}
