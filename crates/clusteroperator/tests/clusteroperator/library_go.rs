//! The syncer's statuses, reasons and messages, against what library-go's status controller gives.

use plimsoll_api::ManagementState;
use plimsoll_sandbox::eventually;
use plimsoll_versionstore::VersionStore;
use tokio::task::JoinSet;

use crate::site::{Site, run, text_of, versions_of};

/// The conditions on the operator's resource, and what one condition of the ClusterOperator then is.
/// A leading `+` marks a condition that is younger than the inertia.
const CASES: &[(&[&str], &str)] = &[
    (&[], "Available=Unknown/NoData: "),
    (
        &["ADegraded=False"],
        "Degraded=False/AsExpected: All is well",
    ),
    (
        &["DegradedA=True/X: x", "ADegradedB=True/X: x"],
        "Degraded=Unknown/NoData: ",
    ),
    (
        &["ADegraded=False/Fine: one", "BDegraded=False/Fine: two"],
        "Degraded=False/AsExpected: ADegraded: one\nBDegraded: two",
    ),
    (
        &["ADegraded=True/NoKey: lost"],
        "Degraded=True/A_NoKey: ADegraded: lost",
    ),
    (&["ADegraded=True"], "Degraded=True/A: "),
    (
        &["ADegraded=True/X: one\ntwo\none"],
        "Degraded=True/A_X: ADegraded: one\nADegraded: two",
    ),
    (
        &[
            "BDegraded=True/Y: b",
            "CDegraded=False/Z: c",
            "ADegraded=True/X: a",
        ],
        "Degraded=True/A_X::B_Y: ADegraded: a\nBDegraded: b",
    ),
    (
        &["ADegraded=True/X: same", "BDegraded=True/X: same"],
        "Degraded=True/A_X::B_X: ADegraded: same\nBDegraded: same",
    ),
    (
        &["ADegraded=True/X: a", "ABDegraded=True/Y: ab"],
        "Degraded=True/AB_Y::A_X: ABDegraded: ab\nADegraded: a",
    ),
    (
        &["ADegraded=Unknown/X: a"],
        "Degraded=Unknown/A_X: ADegraded: a",
    ),
    (
        &["ADegraded=Unknown/X: a", "BDegraded=True/Y: b"],
        "Degraded=True/A_X::B_Y: ADegraded: a\nBDegraded: b",
    ),
    (
        &["+ADegraded=True/X: young"],
        "Degraded=False/AsExpected: ADegraded: young",
    ),
    (
        &["+ADegraded=True/X: young", "BDegraded=True/Y: old"],
        "Degraded=True/A_X::B_Y: ADegraded: young\nBDegraded: old",
    ),
    (
        &["+ADegraded=True/X: young", "BDegraded=Unknown/Y: old"],
        "Degraded=True/A_X::B_Y: ADegraded: young\nBDegraded: old",
    ),
    (
        &["AAvailable=True", "BAvailable=True/Up: serving"],
        "Available=True/AsExpected: BAvailable: serving",
    ),
    (
        &["AAvailable=True", "+BAvailable=False/NoPod: none"],
        "Available=False/B_NoPod: BAvailable: none",
    ),
    (
        &["AAvailable=True", "BAvailable=Unknown"],
        "Available=Unknown/B: ",
    ),
    (
        &["+AProgressing=True/NewGeneration: rolling"],
        "Progressing=True/A_NewGeneration: AProgressing: rolling",
    ),
    (
        &["AProgressing=False"],
        "Progressing=False/AsExpected: All is well",
    ),
    (
        &["AUpgradeable=True"],
        "Upgradeable=True/AsExpected: All is well",
    ),
    (
        &["+AUpgradeable=False/Pinned: unpin"],
        "Upgradeable=False/A_Pinned: AUpgradeable: unpin",
    ),
    (
        &["AEvaluationConditionsDetected=True/Old: migrate"],
        "EvaluationConditionsDetected=True/A_Old: AEvaluationConditionsDetected: migrate",
    ),
];

/// An operator that has reported its version, so that nothing of Plimsoll's own is in the way.
async fn installed(supported: &[ManagementState]) -> (Site, JoinSet<()>) {
    let (site, store) = (Site::new().await, VersionStore::new());
    store.set("operator", "1");
    site.set_conditions(&["WebAvailable=True"]).await;
    let running = run(site
        .syncer("1", &store)
        .with_management_states(supported.to_vec()));
    site.shows("Available=True/AsExpected: All is well").await;
    (site, running)
}

#[tokio::test]
async fn conditions_are_folded_as_library_go_folds_them() {
    let (site, _running) = installed(&[]).await;
    for (conditions, expected) in CASES {
        site.set_conditions(conditions).await;
        assert_eq!(versions_of(&site.shows(expected).await), "operator=1");
    }
}

#[tokio::test]
async fn unmanaged_is_unknown_and_keeps_the_versions() {
    let (site, _running) = installed(&[ManagementState::Unmanaged]).await;
    site.set_state("Unmanaged").await;
    let operator = site.shows("Available=Unknown/Unmanaged: ").await;
    for r#type in [
        "Degraded",
        "Progressing",
        "Upgradeable",
        "EvaluationConditionsDetected",
    ] {
        assert_eq!(
            text_of(&operator, r#type),
            format!("{type}=Unknown/Unmanaged: ")
        );
    }
    assert_eq!(versions_of(&operator), "operator=1");
}

#[tokio::test]
async fn a_state_that_the_operator_does_not_support_is_degraded() {
    let (site, _running) = installed(&[]).await;
    for state in ["Unmanaged", "Removed"] {
        site.set_state(state).await;
        let message = format!(
            "ManagementStateDegraded: {state} is not supported for {} operator",
            site.name
        );
        site.shows(&format!("Degraded=True/ManagementState_{state}: {message}"))
            .await;
    }
}

#[tokio::test]
async fn changes_are_recorded_as_events() {
    let (site, _running) = installed(&[]).await;
    site.set_conditions(&["WebAvailable=False/NoPod: none"])
        .await;
    let name = &site.name;
    for (reason, message) in [
        (
            "OperatorVersionChanged",
            format!(r#"clusteroperator/{name} version "operator" changed from "" to "1""#),
        ),
        (
            "OperatorStatusChanged",
            format!(
                r#"Status for clusteroperator/{name} changed: Available changed from True to False ("WebAvailable: none")"#
            ),
        ),
    ] {
        eventually(&message, || async {
            let events = site.cluster.list("Event.", "default").await;
            events
                .into_iter()
                .find(|event| event["reason"] == reason && event["message"] == *message)
        })
        .await;
    }
}
