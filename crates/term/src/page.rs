//! A command's output, before it is fitted to a terminal.

use crate::line::Line;

/// Text that wraps needs at least this much room beside its label; otherwise it goes below.
const NARROWEST_BODY: usize = 24;

/// Lines, labelled text and tables. Anything too wide wraps; nothing is cut off.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Page(Vec<(Line, Line)>);

impl Page {
    /// An empty page.
    pub fn new() -> Self {
        Self::default()
    }

    /// Whether nothing has been added.
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Adds a line.
    pub fn line(&mut self, line: impl Into<Line>) {
        self.hang("", line);
    }

    /// Adds an empty line, unless the page is empty or ends in one.
    pub fn gap(&mut self) {
        let blank = |(label, body): &(Line, Line)| label.width() + body.width() == 0;
        if !self.0.last().is_none_or(blank) {
            self.line("");
        }
    }

    /// Adds `label` and then `body`, which wraps under its own first column.
    pub fn hang(&mut self, label: impl Into<Line>, body: impl Into<Line>) {
        self.0.push((label.into(), body.into()));
    }

    /// Adds rows whose cells line up, two spaces apart. The last cell of a row wraps.
    pub fn table(&mut self, indent: usize, rows: impl IntoIterator<Item = Vec<Line>>) {
        let rows: Vec<_> = rows.into_iter().collect();
        let mut widths = Vec::new();
        for row in &rows {
            let lined_up = row.len().saturating_sub(1);
            widths.resize(widths.len().max(lined_up), 0);
            for (width, cell) in widths.iter_mut().zip(&row[..lined_up]) {
                *width = cell.width().max(*width);
            }
        }
        for mut row in rows {
            let body = row.pop().unwrap_or_default();
            let cells = row
                .into_iter()
                .zip(&widths)
                .filter(|(_, width)| **width > 0);
            let label = cells.fold(Line::new().padded(indent), |label, (cell, width)| {
                label.then(cell.padded(width + 2))
            });
            self.hang(label, body);
        }
    }

    /// Adds another page's lines.
    pub fn append(&mut self, other: Page) {
        self.0.extend(other.0);
    }

    /// The page as lines of at most `width` columns, or unwrapped without one.
    pub fn fit(&self, width: Option<usize>) -> Vec<Line> {
        let width = width.unwrap_or(usize::MAX);
        let mut lines = Vec::new();
        for (label, body) in &self.0 {
            let room = width.saturating_sub(label.width());
            let (mut first, indent) = if room >= body.width().clamp(1, NARROWEST_BODY) {
                (Some(label.clone()), label.width())
            } else {
                let label = label.clone().trim_end();
                if label.width() > 0 {
                    lines.extend(label.wrap(width));
                }
                if body.width() == 0 {
                    continue;
                }
                (None, (width / 4).min(6))
            };
            for part in body.wrap(width - indent) {
                let start = first.take().unwrap_or_else(|| Line::new().padded(indent));
                lines.push(start.then(part).trim_end());
            }
        }
        lines.pop_if(|line| line.width() == 0);
        lines
    }
}
