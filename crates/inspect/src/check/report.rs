//! What `check` finds: as JSON, as a page and as JUnit.

use std::fmt::Write as _;

use jiff::Timestamp;
use serde::Serialize;

use super::{Rule, Severity};
use crate::{
    source::Missing,
    term::{Line, Page, Style, count, inert, span},
};

/// The outcome of a check. This is the JSON output.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Report {
    /// Whether at least one operator was checked, and none broke a rule that is a violation.
    pub passed: bool,
    /// The operators that were checked, sorted.
    pub operators: Vec<String>,
    /// The rules that they were held to.
    pub rules: Vec<Rule>,
    /// How long they were watched; none after a single look.
    pub watched_seconds: Option<u64>,
    /// The writes that were seen.
    pub writes: usize,
    /// How often the watch started afresh, so that writes may have been missed.
    pub gaps: usize,
    /// The rules that were broken, by operator.
    pub findings: Vec<Finding>,
    /// What the check had to do without.
    pub missing: Vec<Missing>,
}

/// One way in which one operator broke a rule.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Finding {
    /// The ClusterOperator's name.
    pub operator: String,
    /// The rule.
    pub rule: Rule,
    /// Whether it fails the check.
    pub severity: Severity,
    /// What was seen.
    pub message: String,
    /// When it was first seen.
    pub first_seen: Timestamp,
    /// How often it was seen.
    pub count: usize,
}

impl Report {
    fn number(&self, severity: Severity) -> usize {
        self.findings
            .iter()
            .filter(|finding| finding.severity == severity)
            .count()
    }

    /// The report for people.
    pub fn page(&self) -> Page {
        let mut page = Page::new();
        let mut summary = format!(
            ": {}, {} in {}",
            count(self.number(Severity::Violation), "violation"),
            count(self.number(Severity::Warning), "warning"),
            count(self.operators.len(), "operator"),
        );
        if let Some(seconds) = self.watched_seconds {
            let time = span(seconds.try_into().unwrap_or(i64::MAX));
            let _ = write!(summary, ", over {time} and {}", count(self.writes, "write"));
        }
        page.line(match self.passed {
            true => Line::styled(Style::Good, "Passed").plain(summary),
            false => Line::styled(Style::Bad, "Failed").plain(summary),
        });
        for findings in self.findings.chunk_by(|a, b| a.operator == b.operator) {
            page.gap();
            page.line(Line::styled(
                Style::Bold,
                findings.first().map_or("", |finding| &finding.operator),
            ));
            page.table(2, findings.iter().map(|finding| self.row(finding)));
        }
        page.gap();
        if self.gaps > 0 {
            page.line(format!(
                "The watch had {}; writes in a gap are not judged.",
                count(self.gaps, "gap")
            ));
        }
        page.table(0, self.missing.iter().map(Missing::row));
        page
    }

    fn row(&self, finding: &Finding) -> Vec<Line> {
        let severity = match finding.severity {
            Severity::Violation => Line::styled(Style::Bad, "violation"),
            Severity::Warning => Line::styled(Style::Warn, "warning"),
        };
        let when = match (self.watched_seconds, finding.count) {
            (None, _) => String::new(),
            (_, 1) => format!(" (at {})", finding.first_seen),
            (_, times) => format!(" ({times} times from {})", finding.first_seen),
        };
        vec![
            severity,
            finding.rule.to_string().into(),
            Line::from(&finding.message).with(Style::Dim, when),
        ]
    }

    /// JUnit XML: a suite for each operator and a case for each rule. Warnings are a case's output.
    pub fn junit(&self) -> String {
        let mut suites: Vec<_> = (self.operators.iter())
            .map(|name| self.suite(name, |_| true))
            .collect();
        // The cluster-version operator has no ClusterOperator, and is held only to its Lease.
        let mut named = self.findings.iter().map(|finding| &finding.operator);
        let release = named.find(|name| !self.operators.contains(name));
        let is_of_lease = |rule: &&Rule| matches!(rule, Rule::Reporting | Rule::ReportingGap);
        suites.extend(release.map(|name| self.suite(name, is_of_lease)));
        if !self.passed && self.number(Severity::Violation) == 0 {
            let causes: Vec<_> = self.missing.iter().map(Missing::to_string).collect();
            suites.push(Suite::new(
                "clusteroperators",
                [("readable".into(), causes, Vec::new())],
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
        let case = |&rule: &Rule| {
            (
                rule.to_string(),
                messages(rule, Severity::Violation),
                messages(rule, Severity::Warning),
            )
        };
        Suite::new(operator, self.rules.iter().filter(applies).map(case))
    }
}

struct Suite {
    xml: String,
    tests: usize,
    failures: usize,
}

impl Suite {
    /// Each case is its name, its failures and its warnings.
    fn new(
        name: &str,
        cases: impl IntoIterator<Item = (String, Vec<String>, Vec<String>)>,
    ) -> Self {
        let lines = |texts: &[String]| {
            texts
                .iter()
                .map(|text| escaped(text))
                .collect::<Vec<_>>()
                .join("\n")
        };
        let (name, mut body, mut tests, mut failures) = (escaped(name), String::new(), 0, 0);
        for (case, failed, warned) in cases {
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
