use plimsoll_api::ClusterVersionStatus;
use plimsoll_clusterversion::{
    Cause::{self, *},
    Effect::{self, *},
    Issue, health,
    status::{
        Acceptance, IssuesCondition, IssuesFormat, Mode, Refusal, Target, next_deadline,
        next_status,
    },
    waits::{ANNOTATION, Waits},
};
use plimsoll_health::{Kind, Live};
use plimsoll_manifest::ObjectId;
use proptest::prelude::*;
use serde_json::{Value, json};

use crate::{cluster, describe, minute, pass};

fn operator(cause: Cause, effect: Effect, name: &str) -> Issue {
    Issue::operator(cause, effect, name, minute(0))
}

fn updating(name: &str) -> Issue {
    operator(OperatorUpdating, Wait, name)
}

fn degraded(name: &str) -> Issue {
    operator(OperatorDegraded, FailAfterInterval, name)
}

fn object(cause: Cause, effect: Effect, name: &str) -> Issue {
    let id = ObjectId::new("apps", "Deployment", "shop", name);
    Issue::object(cause, effect, &id, (7, 886), minute(0))
}

fn decide(mode: Mode, issues: Vec<Issue>, minutes: i64) -> ClusterVersionStatus {
    let mut pass = pass("4.22.0", mode);
    (
        pass.progress.done,
        pass.progress.total,
        pass.progress.issues,
    ) = (108, 886, issues);
    pass.issues_condition = IssuesCondition::Maintain;
    next_status(&cluster(json!({}), &["4.21.0"]), &pass, minute(minutes))
}

#[test]
#[rustfmt::skip]
fn failing_and_progressing_follow_the_issues_and_the_clock() {
    use Mode::*;
    let working = |reason: &str, tail: &str| format!("True {reason}: Working towards 4.22.0: 108 of 886 done (12% complete){tail}");
    let unable = |reason: &str, summary: &str| format!("True {reason}: Unable to apply 4.22.0: {summary}");
    let fine = "False : ";
    let starting = || operator(OperatorNotAvailable, FailAfterGrace, "dns");
    let rows = [
        (Updating, vec![], 0, fine, working("", "")),
        (Updating, vec![updating("etcd")], 29, fine, working("ClusterOperatorUpdating", ", waiting on etcd")),
        (Updating, vec![updating("etcd"), updating("dns")], 0, fine, working("ClusterOperatorsUpdating", ", waiting on dns, etcd")),
        (Updating, vec![updating("etcd"), updating("machine-config")], 30,
            "Unknown SlowClusterOperator: waiting on etcd over 30 minutes which is longer than expected",
            working("ClusterOperatorsUpdating", ", waiting on etcd over 30 minutes which is longer than expected")),
        (Updating, vec![updating("machine-config")], 89, fine, working("ClusterOperatorUpdating", ", waiting on machine-config")),
        (Updating, vec![updating("etcd"), updating("machine-config")], 90,
            "Unknown SlowClusterOperator: waiting on etcd over 30 minutes and machine-config over 90 minutes which is longer than expected",
            working("ClusterOperatorsUpdating", ", waiting on etcd over 30 minutes and machine-config over 90 minutes which is longer than expected")),
        (Updating, vec![degraded("etcd")], 39, fine, working("ClusterOperatorDegraded", ", waiting up to 40 minutes on etcd")),
        (Updating, vec![degraded("etcd"), updating("dns")], 0, fine, working("ClusterOperatorDegraded", ", waiting on dns; waiting up to 40 minutes on etcd")),
        (Updating, vec![degraded("etcd"), degraded("dns")], 40,
            "True ClusterOperatorsDegraded: Cluster operators dns, etcd are degraded",
            unable("ClusterOperatorsDegraded", "wait has exceeded 40 minutes for these operators: dns, etcd")),
        (Updating, vec![operator(OperatorNotAvailable, Fail, "etcd"), updating("dns")], 0,
            "True ClusterOperatorNotAvailable: Cluster operator etcd is not available",
            unable("ClusterOperatorNotAvailable", "the cluster operator etcd is not available")),
        (Updating, vec![operator(OperatorNotAvailable, Fail, "etcd"), degraded("dns")], 0,
            "True MultipleErrors: Multiple errors are preventing progress:\n* Cluster operator dns is degraded\n* Cluster operator etcd is not available",
            unable("MultipleErrors", "an unknown error has occurred: MultipleErrors")),
        (Initializing, vec![starting()], 1, fine, working("ClusterOperatorNotAvailable", ", waiting on dns")),
        (Initializing, vec![starting(), operator(OperatorNotAvailable, FailAfterGrace, "etcd")], 2,
            "True ClusterOperatorsNotAvailable: Cluster operators dns, etcd are not available",
            unable("ClusterOperatorsNotAvailable", "some cluster operators are not available")),
        (Initializing, vec![operator(OperatorDegraded, Report, "dns")], 0,
            "True ClusterOperatorDegraded: Cluster operator dns is degraded",
            unable("ClusterOperatorDegraded", "Cluster operator dns is degraded")),
        (Initializing, ["a", "b", "c", "d", "e"].map(|name| object(ClusterDown, FailAfterGrace, name)).into(), 1, fine,
            working("UpdatePayloadClusterDown", r#", waiting on deployment "shop/a", deployment "shop/b", deployment "shop/c" and 2 more"#)),
        (Updating, vec![object(Forbidden, Fail, "web").with_detail("denied by policy")], 0,
            r#"True UpdatePayloadResourceForbidden: Could not update deployment "shop/web" (7 of 886): the server has forbidden updates to this resource: denied by policy"#,
            unable("UpdatePayloadResourceForbidden", "the server is rejecting updates")),
        (Updating, vec![object(Forbidden, Fail, "web")], 0,
            r#"True UpdatePayloadResourceForbidden: Could not update deployment "shop/web" (7 of 886): the server has forbidden updates to this resource"#,
            unable("UpdatePayloadResourceForbidden", "the server is rejecting updates")),
        (Reconciling, vec![], 0, fine, "False : Cluster version is 4.22.0".into()),
        (Reconciling, vec![starting()], 1, fine, "False : Cluster version is 4.22.0".into()),
        (Reconciling, vec![degraded("etcd")], 0,
            "True ClusterOperatorDegraded: Cluster operator etcd is degraded",
            "False ClusterOperatorDegraded: Error while reconciling 4.22.0: the cluster operator etcd is degraded".into()),
        (Reconciling, vec![updating("etcd")], 0,
            "True ClusterOperatorUpdating: Cluster operator etcd is updating versions",
            "False ClusterOperatorUpdating: Error while reconciling 4.22.0: etcd has an unknown error: ClusterOperatorUpdating".into()),
    ];
    for (mode, issues, minutes, failing, progressing) in rows {
        let status = decide(mode, issues, minutes);
        assert_eq!((describe(&status, "Failing"), describe(&status, "Progressing")), (failing.into(), progressing));
    }
}

#[test]
fn nothing_done_yet_gives_no_count() {
    let mut pass = pass("4.22.0", Mode::Initializing);
    pass.progress.total = 9;
    let fresh = cluster(json!({"channel": "stable"}), &[]);
    let status = next_status(&fresh, &pass, minute(0));
    assert_eq!(
        describe(&status, "Progressing"),
        "True : Working towards 4.22.0"
    );
    assert_eq!(describe(&status, "Available"), "False : ");
    assert_eq!(describe(&status, "RetrievedUpdates"), "False : ");
    pass.progress.issues = vec![updating("etcd")];
    let status = next_status(&fresh, &pass, minute(0));
    assert!(describe(&status, "Progressing").ends_with("Working towards 4.22.0: waiting on etcd"));
}

#[test]
fn the_channel_and_the_capabilities_are_reported() {
    let mut pass = pass("4.22.0", Mode::Reconciling);
    pass.capabilities = Some(Default::default());
    let cluster = cluster(json!({}), &["4.22.0"]);
    let status = next_status(&cluster, &pass, minute(0));
    assert!(describe(&status, "RetrievedUpdates").starts_with("False NoChannel"));
    assert!(describe(&status, "ImplicitlyEnabledCapabilities").starts_with("False AsExpected"));
    pass.implicit_capabilities = vec!["Ingress".into(), "Console".into()];
    let status = next_status(&cluster, &pass, minute(0));
    assert!(
        describe(&status, "ImplicitlyEnabledCapabilities").ends_with("disabled: Console, Ingress")
    );
}

#[test]
fn the_next_deadline_is_when_the_status_next_changes() {
    let mut progress = pass("4.22.0", Mode::Updating).progress;
    progress.issues = vec![
        updating("machine-config"),
        degraded("etcd"),
        updating("dns"),
    ];
    progress
        .issues
        .push(object(TypeMissing, FailAfterGrace, "web"));
    let deadlines = [0, 2, 30, 40, 90].map(|now| next_deadline(&progress, minute(now)));
    assert_eq!(
        deadlines,
        [Some(2), Some(30), Some(40), Some(90), None].map(|at| at.map(minute))
    );
}

#[test]
fn a_deadline_within_a_second_is_met_at_that_moment() {
    let since = minute(0) + jiff::SignedDuration::from_millis(500);
    let mut pass = pass("4.22.0", Mode::Updating);
    pass.progress.issues = vec![Issue::operator(
        OperatorDegraded,
        FailAfterInterval,
        "etcd",
        since,
    )];
    let deadline = next_deadline(&pass.progress, since).unwrap();
    let status = next_status(&cluster(json!({}), &[]), &pass, deadline);
    assert!(describe(&status, "Failing").starts_with("True"));
}

#[test]
fn an_invalid_spec_is_reported_and_the_release_is_kept() {
    let mut cluster = cluster(json!({"clusterID": "x"}), &["4.22.0"]);
    cluster.status = next_status(&cluster, &pass("4.22.0", Mode::Reconciling), minute(0));
    let error = r#"spec.clusterID: Invalid value: "x": must be an RFC4122-variant UUID"#;
    assert_eq!(
        describe(&cluster.status, "Invalid"),
        format!("True InvalidClusterVersion: The cluster version is invalid: {error}")
    );
    assert_eq!(
        describe(&cluster.status, "Progressing"),
        "False InvalidClusterVersion: Stopped at 4.22.0: the cluster version is invalid"
    );
    cluster.spec.upstream = ":".into();
    let status = next_status(&cluster, &pass("4.22.0", Mode::Updating), minute(0));
    assert!(describe(&status, "Invalid").ends_with(&format!("valid URL or empty\n* {error}\n")));
    assert!(
        describe(&status, "Progressing")
            .starts_with("True InvalidClusterVersion: Reconciling 4.22.0")
    );
    cluster.spec = Default::default();
    let status = next_status(&cluster, &pass("4.22.0", Mode::Reconciling), minute(0));
    assert_eq!(describe(&status, "Invalid"), "absent");
}

#[test]
#[rustfmt::skip]
fn release_accepted_names_the_step() {
    let target = || Target::new("", "r/x");
    let refused = |step| Acceptance::Refused(target(), step, "why".into());
    for (acceptance, expected) in [
        (Acceptance::Retrieving(target()), "Unknown RetrievePayload: Retrieving and verifying payload {T}"),
        (refused(Refusal::Verification), "False ImageVerificationFailed: Retrieving payload failed {T} failure=why"),
        (refused(Refusal::Retrieval), "False RetrievePayload: Retrieving payload failed {T} failure=why"),
        (refused(Refusal::Loading), "False LoadPayload: Loading payload failed {T} failure=why"),
        (refused(Refusal::Version), "False VerifyPayloadVersion: Verifying payload failed {T} failure=why"),
        (refused(Refusal::Preconditions), "False PreconditionChecks: Preconditions failed for payload loaded {T}: why"),
        (Acceptance::Accepted(target(), "Multi".into()), r#"True PayloadLoaded: Payload loaded {T} architecture="Multi""#),
    ] {
        let mut pass = pass("4.22.0", Mode::Reconciling);
        pass.acceptance = Some(acceptance);
        let status = next_status(&cluster(json!({}), &["4.22.0"]), &pass, minute(0));
        assert_eq!(describe(&status, "ReleaseAccepted"), expected.replace("{T}", r#"version="" image="r/x""#));
        assert_eq!(describe(&status, "Failing"), "False : ");
    }
}

#[test]
fn every_row_of_the_reconciliation_issues_table_holds() {
    use IssuesCondition::*;
    let none = "False NoIssues: No issues found during reconciliation";
    let found = "True IssuesFound: Issues found during reconciliation: \
                 Cluster operator etcd is updating versions";
    for (gates, exists, expected) in [
        (Maintain, false, [none, found]),
        (Maintain, true, [none, found]),
        (MaintainIfPresent, true, [none, found]),
        (MaintainIfPresent, false, ["absent"; 2]),
        (Remove, true, ["absent"; 2]),
        (Remove, false, ["absent"; 2]),
    ] {
        let mut cluster = cluster(json!({}), &["4.21.0"]);
        if exists {
            cluster.status = decide(Mode::Updating, vec![degraded("dns")], 0);
        }
        let actual = [vec![], vec![updating("etcd")]].map(|issues| {
            let mut pass = pass("4.22.0", Mode::Updating);
            (pass.issues_condition, pass.progress.issues) = (gates, issues);
            describe(
                &next_status(&cluster, &pass, minute(1)),
                "ReconciliationIssues",
            )
        });
        assert_eq!(actual, expected, "{gates:?} {exists}");
    }
}

fn from_file(issue: Issue, file: &str, name: &str) -> Issue {
    let text = format!(
        "{{apiVersion: config.openshift.io/v1, kind: ClusterOperator, metadata: {{name: {name}}}}}"
    );
    issue.with_manifest(&plimsoll_manifest::parse(file, text.as_bytes()).unwrap()[0])
}

fn tree(issues: Vec<Issue>) -> String {
    let mut pass = pass("4.22.0", Mode::Updating);
    (pass.issues_condition, pass.issues_format) = (IssuesCondition::Maintain, IssuesFormat::Json);
    pass.progress.issues = issues;
    let status = next_status(&cluster(json!({}), &[]), &pass, minute(0));
    status
        .condition("ReconciliationIssues")
        .unwrap()
        .message
        .clone()
}

#[test]
fn the_json_form_is_a_tree_and_stays_json_when_it_is_cut() {
    let etcd = from_file(
        updating("etcd").with_detail("behind"),
        "manifests/a.yaml",
        "etcd",
    );
    let expected = format!(
        r#"{{"message":"Cluster operator etcd is updating versions","children":[{{"message":"behind"}}],"effect":"None","manifest":{{"originalFilename":"a.yaml","group":"config.openshift.io","kind":"ClusterOperator","name":"etcd"}},"transitionStart":"{}"}}"#,
        minute(0)
    );
    assert_eq!(tree(vec![etcd.clone()]), expected);

    let both: Value = tree(vec![from_file(updating("dns"), "b.yaml", "dns"), etcd])
        .parse()
        .unwrap();
    let members = &both["children"][0]["children"];
    assert_eq!(
        [0, 1].map(|at| &members[at]["manifest"]["name"]),
        ["etcd", "dns"]
    );

    assert_eq!(both["effect"], "None");
    assert_eq!(
        both["message"],
        "Cluster operators dns, etcd are updating versions"
    );

    // The limit itself is allowed, and one byte more is not.
    let padded = |bytes| tree(vec![updating("etcd").with_detail("x".repeat(bytes))]);
    let room = 32_768 - padded(1).len() + 1;
    assert_eq!(padded(room).len(), 32_768);
    assert!(!padded(room).contains("truncated") && padded(room).contains("updating versions"));
    assert!(padded(room + 1).contains("truncated"));

    let huge = |name| object(Invalid, Fail, name).with_detail("é\"".repeat(50_000));
    let text = tree(vec![huge("a"), huge("b")]);
    let cut: Value = text.parse().unwrap();
    assert!((16_000..=32_768).contains(&text.len()));
    assert!(
        cut["children"][0]["message"]
            .as_str()
            .unwrap()
            .starts_with("truncated children")
    );
    let status = decide(Mode::Updating, vec![huge("a")], 0);
    assert!(status.conditions.iter().all(|c| c.message.len() <= 32_768));
}

#[test]
fn a_long_wait_keeps_its_start_for_its_own_release_only() {
    let issues = [from_file(degraded("etcd"), "a.yaml", "etcd")];
    assert_eq!(Waits::of("r/x", &issues, minute(0)).annotation(), None);
    assert!(Waits::next_change(&issues, minute(0)).is_some_and(|at| at < minute(1)));
    let mut cluster = cluster(json!({}), &[]);
    let text = Waits::of("r/x", &issues, minute(9)).annotation().unwrap();
    cluster.metadata.annotations = Some([(ANNOTATION.to_owned(), text)].into());
    let id = ObjectId::new("config.openshift.io", "ClusterOperator", "", "etcd");
    assert_eq!(Waits::read(&cluster, "r/x").take(&id), Some(minute(0)));
    assert_eq!(Waits::read(&cluster, "r/y").take(&id), None);
    cluster.metadata.annotations = Some([(ANNOTATION.to_owned(), "[".into())].into());
    assert_eq!(Waits::read(&cluster, "r/x").take(&id), None);
}

#[test]
fn the_waits_that_the_first_release_stored_are_read() {
    let text = r#"{"image":"r/x","waits":{"ConfigMap a/b":{"since":"2026-01-01T00:00:00Z","waitingFor":"why"},"ConfigMap a/c":{"since":"2026-01-02T00:00:00Z"}},"finishedJobs":["Job.batch a/j"]}"#;
    let mut cluster = cluster(json!({}), &[]);
    cluster.metadata.annotations = Some([(ANNOTATION.to_owned(), text.into())].into());
    let waits = Waits::read(&cluster, "r/x");
    let read = waits
        .iter()
        .map(|(id, wait)| format!("{id} {} {}", wait.since(), wait.message()));
    assert_eq!(
        Vec::from_iter(read),
        [
            "ConfigMap a/b 2026-01-01T00:00:00Z why",
            "ConfigMap a/c 2026-01-02T00:00:00Z "
        ]
    );
    let written: Value = waits.annotation().unwrap().parse().unwrap();
    let mut stored: Value = text.parse().unwrap();
    stored["waits"]["ConfigMap a/c"]["waitingFor"] = "".into();
    assert_eq!(written, stored);
}

#[test]
fn a_crd_that_is_established_just_after_an_install_changes_no_status() {
    let id = ObjectId::new(
        "apiextensions.k8s.io",
        "CustomResourceDefinition",
        "",
        "ovens.example.com",
    );
    let live = Live::parse(
        Kind::Crd,
        br#"{"metadata": {"generation": 1}, "spec": {}, "status": {}}"#,
    )
    .unwrap();
    let issue = || vec![health::object(&id, &live, (1, 1), minute(0)).unwrap()];
    assert_eq!(
        decide(Mode::Reconciling, issue(), 1),
        decide(Mode::Reconciling, vec![], 1)
    );
    for (mode, minutes) in [(Mode::Reconciling, 2), (Mode::Updating, 0)] {
        let issues = describe(&decide(mode, issue(), minutes), "ReconciliationIssues");
        assert!(issues.ends_with("it is not established"), "{issues}");
    }
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 64, rng_seed: prop::test_runner::RngSeed::Fixed(1), ..Default::default() })]

    #[test]
    fn the_order_of_issues_changes_nothing(
        issues in prop::sample::subsequence(vec![
            updating("a"), updating("b"), degraded("c"), degraded("d"),
            operator(OperatorNotAvailable, FailAfterGrace, "e"), operator(OperatorNotAvailable, Fail, "f"),
            object(TypeMissing, FailAfterGrace, "g"), object(Conflict, FailAfterGrace, "h"), object(Invalid, Fail, "i"),
        ], 0..6).prop_shuffle(),
        minutes in 0..50_i64,
    ) {
        let reversed = issues.iter().rev().cloned().collect();
        prop_assert_eq!(decide(Mode::Updating, issues, minutes), decide(Mode::Updating, reversed, minutes));
    }
}
