//! The rules that need no watch, and the forms of the report.

use insta::assert_snapshot;
use plimsoll_inspect::{
    check::{Checker, Report, Rule},
    source::{Kind, Snapshot},
    term::json,
};
use serde_json::{Value, json};

use crate::given::{Cluster, good_operator, text, time};

fn check(mut checker: Checker, snapshot: &Snapshot) -> Report {
    checker.list(snapshot);
    checker.finish(snapshot, None)
}

fn holding(operator: &Value) -> Snapshot {
    let mut snapshot = Snapshot::new(time(60));
    let _ = snapshot.put(Kind::ClusterOperator, operator);
    snapshot
}

fn rules(report: &Report) -> Vec<Rule> {
    report.findings.iter().map(|finding| finding.rule).collect()
}

#[test]
fn each_fault_breaks_its_own_rule() {
    use Rule::*;
    type Case = (fn(&mut Value), &'static [Rule], bool);
    let cases: [Case; 16] = [
        (|_| {}, &[], true),
        (
            |s| s["conditions"][2]["reason"] = "Route_Down::Node_NotReady".into(),
            &[],
            true,
        ),
        (
            |s| s["conditions"][1]["message"] = "Cluster version is \"1\"".into(),
            &[],
            true,
        ),
        (
            |s| s["conditions"][2]["reason"] = "dial tcp: connection refused".into(),
            &[Reason],
            false,
        ),
        (
            |s| s["versions"][0]["name"] = "coredns".into(),
            &[OperatorVersion],
            false,
        ),
        (|s| s["conditions"] = json!([]), &[Conditions], false),
        (
            |s| s["conditions"][2]["type"] = "Failing".into(),
            &[Conditions],
            false,
        ),
        (
            |s| s["conditions"][2] = s["conditions"][0].clone(),
            &[Conditions, Conditions],
            false,
        ),
        (
            |s| s["conditions"][1]["status"] = "false".into(),
            &[Conditions],
            false,
        ),
        (
            |s| s["conditions"][1]["lastTransitionTime"] = Value::Null,
            &[Conditions],
            false,
        ),
        (
            |s| s["conditions"][1]["message"] = "Cluster version is 2".into(),
            &[Consistent],
            false,
        ),
        (
            |s| s["conditions"][2]["status"] = "True".into(),
            &[Consistent, Message, Healthy],
            false,
        ),
        (
            |s| s["conditions"][0]["message"] = "all is well".into(),
            &[Message],
            true,
        ),
        (
            |s| s["relatedObjects"][1]["resource"] = "DaemonSet".into(),
            &[RelatedObjects],
            true,
        ),
        (
            |s| s["relatedObjects"] = json!([]),
            &[RelatedObjects, RelatedObjects],
            true,
        ),
        (|s| s["versions"] = "1".into(), &[Present], false),
    ];
    for (index, (damage, broken, passed)) in cases.into_iter().enumerate() {
        let mut operator = good_operator();
        damage(&mut operator["status"]);
        let snapshot = holding(&operator);
        let report = check(Checker::default(), &snapshot);
        assert_eq!(
            (&*rules(&report), report.passed),
            (broken, passed),
            "case {index}"
        );
        assert_eq!(
            check(Checker::default().strict(true), &snapshot).passed,
            broken.is_empty()
        );
        assert!(
            check(
                Checker::default().strict(true).skipping(broken.to_vec()),
                &snapshot
            )
            .passed
        );
    }
}

#[test]
fn an_operator_must_have_the_version_of_its_release() {
    let mut cluster = Cluster::at_rest();
    cluster.get("dns")["status"]["versions"][0]["version"] = "4.21.6".into();
    assert_eq!(
        rules(&check(Checker::default(), &cluster.snapshot())),
        [Rule::ReleaseVersion]
    );

    let mut snapshot = Cluster::updating().snapshot();
    assert_eq!(
        rules(&check(Checker::new(["machine-config"]), &snapshot)),
        []
    );
    snapshot.now += jiff::SignedDuration::from_mins(80);
    assert_eq!(
        rules(&check(Checker::new(["machine-config"]), &snapshot)),
        [Rule::UpdateTime]
    );
}

#[test]
fn checking_nothing_does_not_pass() {
    let empty = check(Checker::default(), &Snapshot::new(time(0)));
    assert!(!empty.passed);
    assert!(empty.junit().contains("failures=\"1\""));
    let misspelt = check(Checker::new(["dsn"]), &holding(&good_operator()));
    assert_eq!(
        (rules(&misspelt), misspelt.passed),
        (vec![Rule::Present], false)
    );
}

#[test]
fn a_report_in_each_form() {
    let mut operator = good_operator();
    operator["status"]["conditions"][2]["reason"] = "Get \"<a&b>\": \x1b[31mEOF".into();
    operator["status"]["conditions"][0]["message"] = "all is well".into();
    let report = check(Checker::default(), &holding(&operator));
    assert_snapshot!("text", text(&report.page()));
    assert_snapshot!("json", json(&report, true).unwrap());
    assert_snapshot!("junit", report.junit());
}

#[test]
fn json_escapes_every_character_that_a_terminal_acts_on() {
    let text = "a\x1b[2Jb\u{9b}c\x7f\r\n\u{202e}d";
    let written = json(&text, false).unwrap();
    assert!(
        written
            .trim_end()
            .bytes()
            .all(|byte| byte.is_ascii_graphic()),
        "{written}"
    );
    assert_eq!(serde_json::from_str::<String>(&written).unwrap(), text);
}
