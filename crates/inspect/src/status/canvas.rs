//! The page of a report while it is being drawn.

use jiff::Timestamp;
use plimsoll_source::TimeGap;
use plimsoll_term::{Line, Page, Style, count, shorten, span};

use super::report::Report;

/// Without `--details`, a message keeps this many lines at its start and at its end.
const LINES_AT_EACH_END: usize = 2;
/// Without `--details`, each of its lines keeps this many characters.
const LINE_CHARS: usize = 400;

/// Draws a report, and remembers whether it left anything out.
pub(super) struct Canvas<'a> {
    pub(super) report: &'a Report,
    pub(super) page: Page,
    pub(super) details: bool,
    pub(super) shortened: bool,
}

impl Canvas<'_> {
    pub(super) fn heading(&mut self, text: &str) {
        self.page.gap();
        self.page.line(Line::styled(Style::Bold, text));
    }

    pub(super) fn age(&self, time: Timestamp) -> String {
        span(TimeGap::age(
            self.report.time_gap.as_ref(),
            self.report.now,
            time,
        ))
    }

    /// ` for 5m`, or nothing.
    pub(super) fn lasting(&self, since: Option<Timestamp>) -> String {
        since
            .map(|time| format!(" for {}", self.age(time)))
            .unwrap_or_default()
    }

    /// A long message loses its middle, since its cause is usually at its end.
    pub(super) fn message(&mut self, indent: usize, message: &str) {
        let lines = message.lines().filter(|line| !line.trim().is_empty());
        let mut lines = Vec::from_iter(lines.map(str::to_owned));
        let middle = lines.len().saturating_sub(2 * LINES_AT_EACH_END);
        if !self.details && middle > 1 {
            self.shortened = true;
            lines.drain(LINES_AT_EACH_END..LINES_AT_EACH_END + middle);
            lines.insert(
                LINES_AT_EACH_END,
                format!("… {} …", count(middle, "more line")),
            );
        }
        for line in lines {
            let short = shorten(&line, LINE_CHARS).filter(|_| !self.details);
            self.shortened |= short.is_some();
            let text = Line::styled(Style::Dim, short.unwrap_or(line));
            self.page.hang(" ".repeat(indent), text);
        }
    }
}
