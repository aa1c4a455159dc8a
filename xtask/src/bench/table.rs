//! Samples, and their medians and ranges as a Markdown table.

use std::{cell::RefCell, collections::HashSet};

/// The column that targets apply to.
pub(super) const PLIMSOLL: &str = "Plimsoll";

/// Rows and columns are in the order in which they were first added.
#[derive(Default)]
pub(super) struct Table(RefCell<Vec<Cell>>);

struct Cell {
    row: String,
    column: &'static str,
    /// In ascending order, and never empty.
    samples: Vec<f64>,
}

impl Table {
    pub(super) fn add(&self, row: &str, column: &'static str, sample: f64) {
        eprintln!("  {column}: {row}: {}", number(sample));
        let mut cells = self.0.borrow_mut();
        match (cells.iter_mut()).find(|cell| cell.row == row && cell.column == column) {
            Some(cell) => {
                cell.samples.push(sample);
                cell.samples.sort_by(f64::total_cmp);
            }
            None => cells.push(Cell {
                row: row.to_owned(),
                column,
                samples: vec![sample],
            }),
        }
    }

    pub(super) fn median(&self, row: &str, column: &str) -> Option<f64> {
        self.read(row, column, Cell::median)
    }

    /// Adds Plimsoll's median in the row `of`, divided by `by`, if both were measured.
    pub(super) fn add_ratio(&self, row: &str, of: &str, by: Option<f64>) {
        if let Some((of, by)) = self.median(of, PLIMSOLL).zip(by) {
            self.add(row, PLIMSOLL, of / by);
        }
    }

    /// `targets` holds the most that Plimsoll's median should be, by row. Empty if nothing was measured.
    pub(super) fn markdown(&self, title: &str, targets: &[(&str, f64)]) -> String {
        let cells = self.0.borrow();
        if cells.is_empty() {
            return String::new();
        }
        let columns = distinct(cells.iter().map(|cell| cell.column));
        let mut text = format!(
            "\n| {title} | {} | Target |\n|---|---|{}\n",
            columns.join(" | "),
            "---|".repeat(columns.len())
        );
        for row in distinct(cells.iter().map(|cell| cell.row.as_str())) {
            let summary = |column: &&str| self.read(row, column, Cell::summary).unwrap_or_default();
            let limit = targets.iter().find(|(name, _)| *name == row);
            let target = match limit.zip(self.median(row, PLIMSOLL)) {
                Some((&(_, limit), median)) if median <= limit => format!("{limit}: met"),
                Some(((_, limit), _)) => format!("{limit}: **missed**"),
                None => String::new(),
            };
            let summaries = Vec::from_iter(columns.iter().map(summary)).join(" | ");
            text += &format!("| {row} | {summaries} | {target} |\n");
        }
        text
    }

    fn read<T>(&self, row: &str, column: &str, read: impl FnOnce(&Cell) -> T) -> Option<T> {
        let cells = self.0.borrow();
        let found = (cells.iter()).find(|cell| cell.row == row && cell.column == column);
        found.map(read)
    }
}

impl Cell {
    fn median(&self) -> f64 {
        let count = self.samples.len();
        f64::midpoint(self.samples[(count - 1) / 2], self.samples[count / 2])
    }

    fn summary(&self) -> String {
        let median = number(self.median());
        match self.samples[..] {
            [least, .., most] if number(least) != number(most) => {
                format!("{median} ({} to {})", number(least), number(most))
            }
            _ => median,
        }
    }
}

fn distinct<'a>(names: impl Iterator<Item = &'a str>) -> Vec<&'a str> {
    let mut seen = HashSet::new();
    names.filter(|name| seen.insert(*name)).collect()
}

fn number(value: f64) -> String {
    match value {
        _ if value.fract() == 0.0 || value >= 100.0 => thousands(value.round() as usize),
        10.0.. => format!("{value:.1}"),
        _ => format!("{value:.2}"),
    }
}

/// Writes 9001 as `9,001`.
pub(super) fn thousands(count: usize) -> String {
    match count {
        ..1000 => count.to_string(),
        _ => format!("{},{:03}", thousands(count / 1000), count % 1000),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_table_gives_medians_ranges_and_whether_targets_are_met() {
        let table = Table::default();
        assert_eq!(table.markdown("Nothing", &[]), "");
        table.add("Time, s", "Floor", 2.0);
        for seconds in [12.34, 2.5, 3.0] {
            table.add("Time, s", PLIMSOLL, seconds);
            table.add("Requests", PLIMSOLL, 9001.0);
        }
        table.add_ratio("Ratio", "Time, s", table.median("Time, s", "Floor"));
        table.add_ratio("Unmeasured", "Time, s", table.median("Time, s", "Helm"));
        let expected = "
| Title | Floor | Plimsoll | Target |
|---|---|---|---|
| Time, s | 2 | 3 (2.50 to 12.3) | 3: met |
| Requests |  | 9,001 |  |
| Ratio |  | 1.50 | 1.25: **missed** |
";
        let targets = [("Time, s", 3.0), ("Ratio", 1.25)];
        assert_eq!(table.markdown("Title", &targets), expected);
    }
}
