use plimsoll_health::Rule;
use serde_json::json;

use crate::{conditions, oven};

#[test]
#[rustfmt::skip]
fn expressions_replace_the_conventions() {
    let both = Rule::new().ready_when("status.phase == 'Hot'").unwrap().failed_when("status.phase == 'Broken'").unwrap();
    let failed_only = Rule::new().failed_when("status.cracks > 2").unwrap();
    for (rule, status, expected) in [
        (&both, json!({"phase": "Hot"}), "ready"),
        (&both, json!({"phase": "Warm"}), "waiting: `status.phase == 'Hot'` is not true"),
        (&both, json!({"phase": "Broken"}), "failed: `status.phase == 'Broken'` is true"),
        (&both, json!(null), "waiting: `status.phase == 'Hot'` is not true: there is no field phase"),
        (&both, json!({"phase": null}), "waiting: `status.phase == 'Hot'` is not true: there is no field phase"),
        (&both, json!({"phase": "Broken", "observedGeneration": 1}), "waiting: generation 2 has not been observed"),
        (&failed_only, json!({"cracks": 3}), "failed: `status.cracks > 2` is true"),
        (&failed_only, conditions(&[("Ready", "False", "R")]), "waiting: Ready=False: R: m"),
        (&failed_only, conditions(&[("Ready", "True", "R")]), "ready"),
    ] {
        assert_eq!(oven(rule, status.clone()), expected, "{status}");
    }
}

#[test]
#[rustfmt::skip]
fn the_usual_idioms_work() {
    let mut status = conditions(&[("Synced", "True", "Fine")]);
    (status["heat"], status["list"]) = (json!(200), json!([]));
    for (expression, expected) in [
        ("status.conditions.filter(e, e.type == 'Synced').all(e, e.status == 'True')", "ready"),
        ("status.conditions.exists(c,\n  c.reason.lowerAscii().matches('^fi'))", "ready"),
        ("has(status.heat) && status.heat - 1 >= metadata.generation", "ready"),
        ("status.?door.orValue('shut') in ['shut'] && size(self.spec) == 1", "ready"),
        ("type(status.heat) == int", "ready"),
        ("status.list[0] == 1", "waiting: `status.list[0] == 1` is not true: a list is too short"),
        ("status.heat", "failed: `status.heat` gives neither true nor false"),
        ("status.heat.startsWith('2')", "failed: `status.heat.startsWith('2')` cannot be evaluated: "),
    ] {
        let verdict = oven(&Rule::new().ready_when(expression).unwrap(), status.clone());
        assert!(verdict.starts_with(expected), "{expression}: {verdict}");
    }
}

#[test]
#[rustfmt::skip]
fn a_bad_expression_is_refused_with_its_cause() {
    let (deep, chained) = (format!("{}true{}", "(".repeat(500), ")".repeat(500)), format!("status{}", ".a".repeat(2000)));
    for (expression, cause) in [
        ("status.phase ==", "at 1:"),
        ("status.phase = 'Hot'", "at 1:"),
        ("", "is not valid"),
        ("status.phase == Hot", "Hot is not one of apiVersion"),
        ("stauts.phase == 'Hot'", "stauts is not one of"),
        ("status.conditions.all(c, d.status == 'True')", "d is not one of"),
        ("status.phase.startWith('H')", "there is no function startWith"),
        ("'Hot'", "neither true nor false"),
        (&deep, "is not valid"),
        (&chained, "is not valid"),
        (&"true && ".repeat(600), "longer than 4096 bytes"),
    ] {
        let error = Rule::new().failed_when(expression).unwrap_err();
        assert!(error.contains(cause), "{expression}: {error}");
    }
}

#[test]
fn no_expression_causes_a_panic() {
    const WORDS: [&str; 36] = [
        "status",
        ".",
        "heat",
        "list",
        "(",
        ")",
        "[",
        "]",
        "{",
        "}",
        "==",
        "&&",
        "!",
        "-",
        "?",
        ":",
        ",",
        "'é'",
        "'",
        "\\",
        "1",
        "0",
        "9223372036854775807",
        "1u",
        "/",
        "%",
        "*",
        " in ",
        "all",
        "x",
        "has",
        "size",
        "null",
        "substring",
        "\n",
        "b'\\xff'",
    ];
    let (mut random, mut accepted) = (fastrand::Rng::with_seed(1), 0);
    for _ in 0..600 {
        let mut expression = String::from(["", "status.heat", "status.list"][random.usize(..3)]);
        (0..random.usize(1..5)).for_each(|_| expression += WORDS[random.usize(..WORDS.len())]);
        if let Ok(rule) = Rule::new().ready_when(&expression) {
            accepted += 1;
            oven(&rule, json!({"heat": i64::MIN, "list": ["é", null]}));
        }
    }
    assert!(accepted > 20, "only {accepted} were evaluated");
}
