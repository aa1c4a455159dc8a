use plimsoll_updates::{Evidence, Risk, accepted_risks, clear_advice, risk_conditions};
use serde_json::json;

use crate::{advised, graph, listed, minute, risk, steps};

fn answered() -> Evidence {
    let mut evidence = Evidence::default();
    let answers = [
        ("yes", Ok(true)),
        ("no", Ok(false)),
        ("bad", Err("no route".into())),
    ];
    evidence.answers = answers.map(|(query, answer)| (query.into(), answer)).into();
    evidence
}

#[test]
#[rustfmt::skip]
fn risks_come_to_one_verdict() {
    let unknown = "Could not evaluate exposure to update risk A (no route)\n  A description: A!\n  A URL: https://example.com/r";
    let rows = [
        (vec![risk("A", &["no", "Always"])], "True NotExposedToRisks", "The update is recommended, because none of the conditional update risks apply to this cluster."),
        (vec![risk("A", &["bad", "yes"]), risk("B", &["no"])], "False A", "A! https://example.com/r"),
        (vec![risk("Bad-Name", &["Always"])], "False ExposedToRisks", "Bad-Name! https://example.com/r"),
        (vec![risk("A", &["bad"])], "Unknown EvaluationFailed", unknown),
        (vec![risk("B", &["yes"]), risk("A", &["Always"])], "False MultipleReasons", "B! https://example.com/r\n\nA! https://example.com/r"),
        (vec![risk("A", &["bad"]), risk("B", &["yes"])], "False MultipleReasons", unknown),
        (vec![risk("A", &["bad"]), risk("B-b", &["yes"])], "False ExposedToRisks", unknown),
    ];
    for (risks, verdict, message) in rows {
        let status = advised(&steps(&graph(&[], &[("1.0.1", risks)])), &answered());
        assert_eq!(listed(&status), format!("1.0.1 {verdict}"));
        let found = &status.conditional_updates[0].conditions[0].message;
        assert!(found.starts_with(message), "{found}");
        assert_eq!(status.available_updates.is_some(), verdict.starts_with("True"));
        assert!(status.extra.is_empty() && status.conditional_updates[0].extra.is_empty());
    }
}

#[test]
fn a_name_is_evaluated_as_its_highest_target_defines_it() {
    let (low, high) = (vec![risk("A", &["yes"])], vec![risk("A", &["no"])]);
    let steps = steps(&graph(&[], &[("1.0.1", low), ("1.1.0", high)]));
    assert_eq!(steps.queries(), ["no"].into());
    let status = advised(&steps, &answered());
    assert_eq!(status.available_updates.unwrap().len(), 2);
}

#[test]
fn a_verdict_stands_with_its_time_until_an_answer_changes_it() {
    let of = |query| steps(&graph(&[], &[("1.0.1", vec![risk("A", &[query])])]));
    let first = advised(&of("no"), &answered());
    let mut status = first.clone();
    for evidence in [answered(), Evidence::default(), answered()] {
        of("no").advise(&evidence, &mut status, minute(1));
        assert_eq!(status, first);
    }
    // What was said of another query says nothing of this one.
    of("yes").advise(&Evidence::default(), &mut status, minute(2));
    assert_eq!(listed(&status), "1.0.1 Unknown EvaluationFailed");
    of("yes").advise(&answered(), &mut status, minute(3));
    let verdict = &status.conditional_updates[0].conditions[0];
    assert_eq!(
        (&*verdict.status, verdict.last_transition_time),
        ("False", minute(3))
    );
    assert_eq!(status.available_updates, None);
}

#[test]
fn behind_the_gate_risks_can_be_accepted_and_the_cluster_adds_its_own() {
    let risks = vec![
        risk("C", &["no"]),
        risk("B", &["yes"]),
        risk("A", &["Always"]),
    ];
    let conditional = [("1.0.1", risks), ("1.0.2", vec![risk("D", &["bad"])])];
    let steps = steps(&graph(&[3], &conditional));
    let mut evidence = answered();
    evidence.upgradeable = vec![Risk::local("adminAck-a_b", "https://example.com", "Read.")];
    let mut accepting = |names: Option<&[&str]>| {
        evidence.accepted = names.map(|names| names.iter().map(|&name| name.into()).collect());
        advised(&steps, &evidence)
    };
    assert!(listed(&accepting(None)).starts_with("1.1.0, "));
    assert_eq!(
        listed(&accepting(Some(&["B", "D"]))),
        "1.1.0 False ExposedToRisks, 1.0.2 Unknown EvaluationFailed, 1.0.1 False A"
    );
    let mut status = accepting(Some(&["A", "B", "C"]));
    assert!(listed(&status).ends_with("1.0.1 True AllExposedRisksAccepted"));
    assert_eq!(accepted_risks(&status, "mirror/x@sha256:1.0.1"), ["A", "B"]);
    let names = &status.conditional_updates[2].extra["riskNames"];
    assert_eq!(*names, json!(["A", "B", "C"]));
    let applies = risk_conditions(&status).into_iter();
    assert_eq!(
        Vec::from_iter(applies.map(|(name, c)| format!("{name} {}", c.reason))).join(", "),
        "A Match, AdminAck-a-b Match, B Match, C NotMatch, D EvaluationFailed"
    );
    clear_advice(&mut status);
    assert_eq!(status, Default::default());
}
