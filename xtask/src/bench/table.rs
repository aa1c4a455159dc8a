//! Samples, and their medians and ranges.

/// The samples of each row and column, in the order in which they were first added.
#[derive(Default)]
pub(super) struct Table(Vec<(String, &'static str, Vec<f64>)>);

impl Table {
    pub(super) fn add(&mut self, row: &str, column: &'static str, sample: f64) {
        eprintln!("  {column}: {row}: {}", number(sample));
        match self
            .0
            .iter_mut()
            .find(|cell| cell.0 == row && cell.1 == column)
        {
            Some((.., samples)) => samples.push(sample),
            None => self.0.push((row.to_owned(), column, vec![sample])),
        }
    }

    pub(super) fn median(&self, row: &str, column: &str) -> Option<f64> {
        self.sorted(row, column).map(|samples| median(&samples))
    }

    /// Add the ratio of two medians, if both were measured.
    pub(super) fn add_ratio(&mut self, row: &str, column: &'static str, of: &str, to: Option<f64>) {
        if let Some((of, to)) = self.median(of, column).zip(to) {
            self.add(row, column, of / to);
        }
    }

    /// As Markdown.
    pub(super) fn print(&self, title: &str) {
        let (rows, columns) = (
            distinct(self.0.iter().map(|cell| cell.0.as_str())),
            distinct(self.0.iter().map(|cell| cell.1)),
        );
        println!(
            "\n| {title} | {} |\n|---|{}",
            columns.join(" | "),
            "---|".repeat(columns.len())
        );
        for row in rows {
            let cell = |column: &&str| match self.sorted(row, column).as_deref() {
                Some([only]) => number(*only),
                Some(all @ [least, .., most]) => format!(
                    "{} ({} to {})",
                    number(median(all)),
                    number(*least),
                    number(*most)
                ),
                _ => String::new(),
            };
            println!(
                "| {row} | {} |",
                columns.iter().map(cell).collect::<Vec<_>>().join(" | ")
            );
        }
    }

    fn sorted(&self, row: &str, column: &str) -> Option<Vec<f64>> {
        let mut samples = self
            .0
            .iter()
            .find(|cell| cell.0 == row && cell.1 == column)?
            .2
            .clone();
        samples.sort_by(f64::total_cmp);
        Some(samples)
    }
}

fn median(sorted: &[f64]) -> f64 {
    f64::midpoint(sorted[(sorted.len() - 1) / 2], sorted[sorted.len() / 2])
}

fn distinct<'a>(names: impl Iterator<Item = &'a str>) -> Vec<&'a str> {
    let mut seen = std::collections::HashSet::new();
    names.filter(|name| seen.insert(*name)).collect()
}

fn number(value: f64) -> String {
    let decimals = if value.fract() == 0.0 {
        0
    } else if value < 10.0 {
        2
    } else {
        1
    };
    format!("{value:.decimals$}")
}
