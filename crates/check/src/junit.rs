//! A report as JUnit XML.

use std::fmt::Write as _;

use plimsoll_source::Missing;
use plimsoll_term::inert;

use crate::{
    report::Report,
    rule::{Rule, Severity},
};

impl Report {
    /// JUnit XML: a suite for each operator and a case for each rule. Warnings are a case's output.
    pub fn junit(&self) -> String {
        let mut suites: Vec<_> = (self.operators.iter())
            .map(|name| self.suite(name, |_| true))
            .collect();
        // The cluster-version operator has no ClusterOperator, and only its Lease is checked.
        let mut named = self.findings.iter().map(|finding| &finding.operator);
        let release = named.find(|name| !self.operators.contains(name));
        let is_of_lease = |rule: &&Rule| matches!(rule, Rule::Reporting | Rule::ReportingGap);
        suites.extend(release.map(|name| self.suite(name, is_of_lease)));
        if !self.passed && self.number(Severity::Violation) == 0 {
            let causes: Vec<_> = self.missing.iter().map(Missing::to_string).collect();
            suites.push(Suite::new(
                "clusteroperators",
                [Case {
                    name: "readable".into(),
                    failures: causes,
                    warnings: Vec::new(),
                }],
            ));
        }
        let tests: usize = suites.iter().map(|suite| suite.tests).sum();
        let failures: usize = suites.iter().map(|suite| suite.failures).sum();
        let body: String = suites.into_iter().map(|suite| suite.xml).collect();
        let time = self.watched_seconds.unwrap_or_default();
        format!(
            "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n\
             <testsuites name=\"plimsoll check\" tests=\"{tests}\" failures=\"{failures}\" time=\"{time}\">\n\
             {body}</testsuites>\n"
        )
    }

    fn suite(&self, operator: &str, applies: impl Fn(&&Rule) -> bool) -> Suite {
        let own: Vec<_> = self
            .findings
            .iter()
            .filter(|finding| finding.operator == operator)
            .collect();
        let messages = |rule, severity| {
            let found = own
                .iter()
                .filter(|finding| (finding.rule, finding.severity) == (rule, severity));
            found.map(|finding| finding.message.clone()).collect()
        };
        let case = |&rule: &Rule| Case {
            name: rule.to_string(),
            failures: messages(rule, Severity::Violation),
            warnings: messages(rule, Severity::Warning),
        };
        Suite::new(operator, self.rules.iter().filter(applies).map(case))
    }
}

struct Case {
    name: String,
    failures: Vec<String>,
    warnings: Vec<String>,
}

struct Suite {
    xml: String,
    tests: usize,
    failures: usize,
}

impl Suite {
    fn new(name: &str, cases: impl IntoIterator<Item = Case>) -> Self {
        let lines = |texts: &[String]| {
            texts
                .iter()
                .map(|text| escaped(text))
                .collect::<Vec<_>>()
                .join("\n")
        };
        let (name, mut body, mut tests, mut failures) = (escaped(name), String::new(), 0, 0);
        for Case {
            name: case,
            failures: failed,
            warnings: warned,
        } in cases
        {
            tests += 1;
            let _ = write!(body, "    <testcase classname=\"{name}\" name=\"{case}\">");
            if let Some(first) = failed.first() {
                failures += 1;
                let _ = write!(
                    body,
                    "<failure message=\"{}\">{}</failure>",
                    escaped(first),
                    lines(&failed)
                );
            }
            if !warned.is_empty() {
                let _ = write!(body, "<system-out>{}</system-out>", lines(&warned));
            }
            body += "</testcase>\n";
        }
        let xml = format!(
            "  <testsuite name=\"{name}\" tests=\"{tests}\" failures=\"{failures}\">\n{body}  </testsuite>\n"
        );
        Self {
            xml,
            tests,
            failures,
        }
    }
}

fn escaped(text: &str) -> String {
    inert(text)
        .replace('&', "&amp;")
        .replace('<', "&lt;")
        .replace('>', "&gt;")
        .replace('"', "&quot;")
        .replace(['\u{fffe}', '\u{ffff}'], "\u{fffd}")
}
