//! Standard output: what it can show, and writing to it.

use std::{
    env,
    fmt::Write as _,
    io::{self, IsTerminal, Write as _},
};

use serde::Serialize;

use super::{Line, Page, inert, line::is_active};
use crate::Error;

/// The `--output` option.
#[derive(Clone, Copy, Debug, Default, clap::Args)]
#[non_exhaustive]
pub struct OutputArgs {
    /// Text for people, or JSON for programs
    #[arg(
        short = 'o',
        long = "output",
        value_enum,
        default_value_t,
        value_name = "FORMAT"
    )]
    pub format: Format,
}

/// Whom the output is for.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, clap::ValueEnum)]
pub enum Format {
    /// Text that fits the terminal
    #[default]
    Text,
    /// JSON of a stable shape
    Json,
}

impl OutputArgs {
    /// Prints an answer: `value` as JSON, or the page that `text` makes of it.
    pub fn emit<T: Serialize>(self, value: &T, text: impl FnOnce(&T) -> Page) -> Result<(), Error> {
        match self.format {
            Format::Text => print(&Terminal::stdout().draw(&text(value))),
            Format::Json => print(&json(value, true)?),
        }
        .map(drop)
    }
}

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

    /// Standard output as it is now. Off a terminal, `COLUMNS` and `CLICOLOR_FORCE` stand in for one.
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
    pub(crate) fn make_room(&self) -> String {
        "\n".repeat(self.height.unwrap_or(0))
    }

    /// Text that replaces the screen with the page, or with as much of it as fits.
    pub(crate) fn redraw(&self, page: &Page) -> String {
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

/// JSON and a newline. Unlike serde_json's own, it escapes every character that a terminal acts on.
pub fn json(value: &impl Serialize, pretty: bool) -> Result<String, Error> {
    let text = if pretty {
        serde_json::to_string_pretty(value)
    } else {
        serde_json::to_string(value)
    };
    let mut safe = String::new();
    for c in text.map_err(|error| Error::Output(error.into()))?.chars() {
        if c != '\n' && is_active(c) {
            let _ = write!(safe, "\\u{:04x}", u32::from(c));
        } else {
            safe.push(c);
        }
    }
    Ok(safe + "\n")
}

/// Writes to standard output, and says whether anyone is still reading. A closed pipe is no error.
pub fn print(text: &str) -> Result<bool, Error> {
    let mut stdout = io::stdout().lock();
    match stdout
        .write_all(text.as_bytes())
        .and_then(|()| stdout.flush())
    {
        Ok(()) => Ok(true),
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(false),
        Err(error) => Err(Error::Output(error)),
    }
}

/// Writes a line of progress to standard error, where it does not mix with the answer.
pub fn note(text: &str) {
    let _ = writeln!(io::stderr(), "{}", inert(text));
}
