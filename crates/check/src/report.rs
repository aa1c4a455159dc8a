//! What `check` finds: as JSON and as text.

use std::fmt::{self, Write as _};

use jiff::Timestamp;
use plimsoll_source::Missing;
use plimsoll_term::{Line, Page, Style, Terminal, count, span};
use serde::Serialize;

use crate::rule::{Rule, Severity};

/// The outcome of a check. This is the JSON output.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Report {
    /// Whether at least one operator was checked, and none broke a rule that is a violation.
    pub passed: bool,
    /// The operators that were checked, sorted.
    pub operators: Vec<String>,
    /// The rules that were applied.
    pub rules: Vec<Rule>,
    /// How long they were watched; none without `--watch`.
    pub watched_seconds: Option<u64>,
    /// The writes that were seen.
    pub writes: usize,
    /// How often the watch had to list again, so that writes may have been missed.
    pub gaps: usize,
    /// The rules that were broken, by operator.
    pub findings: Vec<Finding>,
    /// What was absent or could not be read.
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
    pub(crate) fn number(&self, severity: Severity) -> usize {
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
                "The watch had {}; writes in a gap are not checked.",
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
}

impl fmt::Display for Report {
    /// The text that `plimsoll check` prints to a pipe.
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&Terminal::plain().draw(&self.page()))
    }
}
