//! Styled text, and fitting it into a width.

use std::borrow::Cow;

use anstyle::AnsiColor;
use plimsoll_text::escape;
use unicode_width::{UnicodeWidthChar, UnicodeWidthStr};

/// What a piece of text means. The terminal decides what that looks like.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Style {
    /// Ordinary text.
    #[default]
    Plain,
    /// A heading or a name.
    Bold,
    /// Detail.
    Dim,
    /// Something healthy.
    Good,
    /// Work is under way.
    Busy,
    /// A warning.
    Warn,
    /// An error.
    Bad,
}

impl Style {
    pub(crate) fn ansi(self) -> anstyle::Style {
        match self {
            Self::Plain => anstyle::Style::new(),
            Self::Bold => anstyle::Style::new().bold(),
            Self::Dim => anstyle::Style::new().dimmed(),
            Self::Good => AnsiColor::Green.on_default(),
            Self::Busy => AnsiColor::Cyan.on_default(),
            Self::Warn => AnsiColor::Yellow.on_default(),
            Self::Bad => AnsiColor::Red.on_default(),
        }
    }
}

/// Escapes what could control a terminal, start a new line or reorder the text around it. A tab
/// becomes a space.
pub fn inert(text: &str) -> Cow<'_, str> {
    match text.contains('\t') {
        true => escape(&text.replace('\t', " ")).into_owned().into(),
        false => escape(text),
    }
}

/// One line of styled text. Text is escaped with [`inert`] as it is added.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[must_use]
pub struct Line(Vec<(Style, String)>);

impl Line {
    /// An empty line.
    pub fn new() -> Self {
        Self::default()
    }

    /// A line that starts with `text`.
    pub fn styled(style: Style, text: impl AsRef<str>) -> Self {
        Self::new().with(style, text)
    }

    /// Adds text in a style.
    pub fn with(mut self, style: Style, text: impl AsRef<str>) -> Self {
        self.push(style, &inert(text.as_ref()));
        self
    }

    /// Adds ordinary text.
    pub fn plain(self, text: impl AsRef<str>) -> Self {
        self.with(Style::Plain, text)
    }

    /// Adds another line's text.
    pub fn then(mut self, rest: Line) -> Self {
        rest.spans()
            .for_each(|(style, text)| self.push(style, text));
        self
    }

    /// A progress bar of `cells` columns. It is full only when all is done, and empty only when
    /// nothing is.
    pub fn bar(style: Style, done: usize, total: usize, cells: usize) -> Self {
        let filled = match done {
            _ if done >= total => cells,
            0 => 0,
            _ => (done.saturating_mul(cells) / total).max(1).min(cells),
        };
        Self::styled(style, "█".repeat(filled)).with(Style::Dim, "░".repeat(cells - filled))
    }

    /// The columns that it takes.
    pub fn width(&self) -> usize {
        self.0.iter().map(|(_, text)| text.width()).sum()
    }

    /// Its pieces, in order.
    pub fn spans(&self) -> impl Iterator<Item = (Style, &str)> {
        self.0.iter().map(|(style, text)| (*style, text.as_str()))
    }

    fn push(&mut self, style: Style, text: &str) {
        match self.0.last_mut() {
            _ if text.is_empty() => {}
            Some((last, so_far)) if *last == style => so_far.push_str(text),
            _ => self.0.push((style, text.to_owned())),
        }
    }

    /// Adds spaces until the line takes `width` columns.
    pub fn padded(self, width: usize) -> Self {
        let gap = width.saturating_sub(self.width());
        self.plain(" ".repeat(gap))
    }

    pub(crate) fn trim_end(mut self) -> Self {
        while let Some((_, text)) = self.0.last_mut() {
            text.truncate(text.trim_end_matches(' ').len());
            if !text.is_empty() {
                break;
            }
            self.0.pop();
        }
        self
    }

    /// Breaks at spaces, and inside a word only if it is wider than a whole line.
    pub(crate) fn wrap(&self, width: usize) -> Vec<Self> {
        if self.width() <= width {
            return vec![self.clone()];
        }
        let cells: Vec<(Style, char)> = self
            .spans()
            .flat_map(|(style, text)| text.chars().map(move |c| (style, c)))
            .collect();
        let (mut lines, mut rest) = (Vec::new(), cells.as_slice());
        while !rest.is_empty() {
            let (head, tail) = rest.split_at(break_point(rest, width));
            let mut line = Self::new();
            for (style, c) in head {
                line.push(*style, c.encode_utf8(&mut [0; 4]));
            }
            lines.push(line.trim_end());
            rest = &tail[tail.iter().take_while(|(_, c)| *c == ' ').count()..];
        }
        lines
    }
}

fn break_point(cells: &[(Style, char)], width: usize) -> usize {
    let (mut used, mut last_space) = (0, None);
    for (index, (_, c)) in cells.iter().enumerate() {
        if *c == ' ' && index > 0 {
            last_space = Some(index);
        }
        // The selector widens the character before it, which alone counts as one column.
        used += if *c == '\u{fe0f}' {
            1
        } else {
            c.width().unwrap_or(0)
        };
        if used > width {
            return last_space.unwrap_or(index.max(1));
        }
    }
    cells.len()
}

impl<T: AsRef<str>> From<T> for Line {
    fn from(text: T) -> Self {
        Self::new().plain(text)
    }
}
