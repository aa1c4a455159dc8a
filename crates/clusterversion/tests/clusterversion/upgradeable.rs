use std::collections::BTreeMap;

use plimsoll_api::ClusterOperator;
use plimsoll_clusterversion::{
    status::{Mode, next_status},
    upgradeable::Risks,
};
use plimsoll_manifest::ObjectId;
use serde_json::json;

use crate::{cluster, describe, minute, pass};

fn upgradeable(risks: Risks) -> String {
    let mut pass = pass("4.21.3", Mode::Reconciling);
    pass.risks = risks;
    describe(
        &next_status(&cluster(json!({}), &["4.21.3"]), &pass, minute(0)),
        "Upgradeable",
    )
}

fn operator(name: &str, status: &str, reason: &str) -> ClusterOperator {
    let condition =
        json!({"type": "Upgradeable", "status": status, "reason": reason, "message": "Fix it"});
    let object = json!({"metadata": {"name": name}, "status": {"conditions": [condition]}});
    serde_json::from_value(object).unwrap()
}

#[test]
fn operators_that_object_are_named() {
    let of =
        |operators: &[ClusterOperator]| upgradeable(Risks::default().with_operators(operators));
    assert_eq!(
        of(&[operator("dns", "True", ""), operator("etcd", "Unknown", "")]),
        "absent"
    );
    assert_eq!(
        of(&[operator("dns", "False", "Old")]),
        "False Old: Cluster operator dns should not be upgraded between minor versions: Fix it"
    );
    assert!(of(&[operator("dns", "False", "not a reason")]).starts_with("False NotAReason"));
    assert_eq!(
        of(&[
            operator("etcd", "False", "Full"),
            operator("dns", "False", "Old")
        ]),
        "False ClusterOperatorsNotUpgradeable: Multiple cluster operators should not be upgraded between minor versions:\n\
         * Cluster operator dns should not be upgraded between minor versions: Old: Fix it\n\
         * Cluster operator etcd should not be upgraded between minor versions: Full: Fix it"
    );
}

#[test]
fn only_the_open_gates_of_the_current_minor_count() {
    let map = |key: &str, value: &str| BTreeMap::from([(key.to_owned(), value.to_owned())]);
    for (key, text, ack, expected) in [
        (
            "ack-4.21-apis",
            "Read this",
            "",
            "False AdminAckRequired: Read this",
        ),
        (
            "ack-4.21-apis",
            "Read this",
            "True",
            "False AdminAckRequired: Read this",
        ),
        ("ack-4.21-apis", "Read this", "true", "absent"),
        ("ack-4.2-apis", "Read this", "", "absent"),
        ("ack-5.21-apis", "Read this", "", "absent"),
        (
            "ack-4.21-apis",
            "",
            "true",
            "False AdminAckConfigMapGateValueError",
        ),
        (
            "ack-4.21--",
            "Read this",
            "true",
            "False AdminAckConfigMapGateNameError",
        ),
        (
            "ack-3.11-apis",
            "Read this",
            "true",
            "False AdminAckConfigMapGateNameError",
        ),
    ] {
        let risks = Risks::default().with_admin_gates(
            "4.21.3",
            Some(&map(key, text)),
            Some(&map(key, ack)),
        );
        let actual = upgradeable(risks);
        assert!(actual.starts_with(expected), "{key} {ack}: {actual}");
    }
    let missing =
        upgradeable(Risks::default().with_admin_gates("4.21.3", Some(&map("a", "")), None));
    assert!(missing.starts_with("False AdminAckUnknown: ConfigMap openshift-config/admin-acks"));
}

#[test]
fn several_risks_are_listed_and_an_unreadable_one_is_unknown() {
    let ids = [
        ObjectId::new("", "Secret", "a", "b"),
        ObjectId::new("", "Namespace", "", "c"),
    ];
    let deletions = "Cluster minor or major version upgrades are not allowed while resource \
                     deletions are in progress; resources=namespace \"c\",secret \"a/b\"";
    let risks = Risks::default().with_deletions(&ids);
    assert_eq!(
        upgradeable(risks.clone()),
        format!("False ResourceDeletesInProgress: {deletions}")
    );
    assert_eq!(
        upgradeable(risks.with_operators(&[operator("dns", "False", "Old")])),
        format!(
            "False MultipleReasons: Cluster should not be upgraded between minor or major versions for multiple reasons:\n\
             * {deletions}\n* Cluster operator dns should not be upgraded between minor versions: Fix it"
        )
    );
    assert_eq!(
        upgradeable(Risks::unknown("forbidden")),
        "Unknown EvaluationFailed: forbidden"
    );
}

#[test]
fn a_restart_does_not_forget_a_deletion() {
    let mut cluster = cluster(json!({}), &["4.21.3"]);
    let mut pass = pass("4.21.3", Mode::Reconciling);
    pass.risks = Risks::default().with_deletions(&[ObjectId::new("", "Secret", "a", "b")]);
    cluster.status = next_status(&cluster, &pass, minute(0));
    (pass.risks, pass.progress.catching_up) = (Risks::default(), true);
    assert_eq!(next_status(&cluster, &pass, minute(1)), cluster.status);
    pass.progress.catching_up = false;
    assert_eq!(
        describe(&next_status(&cluster, &pass, minute(1)), "Upgradeable"),
        "absent"
    );
}

#[test]
fn a_restart_keeps_the_condition_by_its_reason_and_not_by_its_message() {
    let deletion = || Risks::default().with_deletions(&[ObjectId::new("", "Secret", "a", "b")]);
    let mut quoting = operator("dns", "False", "Old");
    quoting.status.conditions[0].message = "resource deletions are in progress".into();
    for (before, expected) in [
        (
            deletion().with_operators([&quoting]),
            "False MultipleReasons",
        ),
        (Risks::default().with_operators([&quoting]), "absent"),
    ] {
        let mut cluster = cluster(json!({}), &["4.21.3"]);
        let mut pass = pass("4.21.3", Mode::Reconciling);
        pass.risks = before;
        cluster.status = next_status(&cluster, &pass, minute(0));
        (pass.risks, pass.progress.catching_up) = (Risks::default(), true);
        let actual = describe(&next_status(&cluster, &pass, minute(1)), "Upgradeable");
        assert!(actual.starts_with(expected), "{actual}");
    }
}
