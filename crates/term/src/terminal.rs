//! What standard output can show, and drawing a page for it.

use std::{
    env,
    fmt::Write as _,
    io::{self, IsTerminal, Write as _},
};

use crate::{
    line::{Line, inert},
    page::Page,
};

/// What the reader's screen can show.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[must_use]
pub struct Terminal {
    width: Option<usize>,
    height: Option<usize>,
    colour: bool,
}

impl Terminal {
    /// A pipe or a file: no colour and no wrapping.
    pub fn plain() -> Self {
        Self::default()
    }

    /// Standard output as it is now. In a pipe, `COLUMNS` and `CLICOLOR_FORCE` set the width and colour.
    pub fn stdout() -> Self {
        let stdout = io::stdout();
        let capable = stdout.is_terminal() && env::var_os("TERM").is_none_or(|term| term != "dumb");
        let forced =
            env::var_os("CLICOLOR_FORCE").is_some_and(|value| !value.is_empty() && value != "0");
        let size = terminal_size::terminal_size_of(&stdout);
        let columns = env::var("COLUMNS").ok().and_then(|text| text.parse().ok());
        let width = size.map(|(width, _)| usize::from(width.0)).or(columns);
        Self {
            width: width.filter(|width| *width > 0),
            height: capable.then(|| size.map_or(24, |(_, height)| height.0.into())),
            colour: (capable || forced)
                && env::var_os("NO_COLOR").is_none_or(|value| value.is_empty()),
        }
    }

    /// Wraps at `width` columns.
    pub fn with_width(mut self, width: usize) -> Self {
        self.width = Some(width);
        self
    }

    /// Whether it is a screen that can be drawn over.
    pub fn is_screen(&self) -> bool {
        self.height.is_some()
    }

    /// The page as text.
    pub fn draw(&self, page: &Page) -> String {
        let lines = page.fit(self.width);
        lines.iter().map(|line| self.paint(line) + "\n").collect()
    }

    /// Text that scrolls everything off the screen.
    pub fn make_room(&self) -> String {
        "\n".repeat(self.height.unwrap_or(0))
    }

    /// Text that replaces the screen with the page, or with as much of it as fits.
    pub fn redraw(&self, page: &Page) -> String {
        let mut lines = page.fit(self.width);
        // The cursor rests on the last row.
        let rows = self.height.unwrap_or(usize::MAX).saturating_sub(1).max(2);
        if lines.len() > rows {
            let more = format!("({} more lines)", lines.len() - rows + 1);
            lines.truncate(rows - 1);
            lines.push(more.into());
        }
        // Erasing each line just before it is written does not flicker as clearing the screen does.
        let body: String = (lines.iter())
            .map(|line| format!("\x1b[2K{}\n", self.paint(line)))
            .collect();
        format!("\x1b[H{body}\x1b[J")
    }

    fn paint(&self, line: &Line) -> String {
        line.spans().fold(String::new(), |mut text, (style, span)| {
            let style = if self.colour {
                style.ansi()
            } else {
                anstyle::Style::new()
            };
            let _ = write!(text, "{style}{span}{style:#}");
            text
        })
    }
}

/// Writes a line of progress to standard error, where it does not mix with the answer.
pub fn note(text: &str) {
    let _ = writeln!(io::stderr(), "{}", inert(text));
}
