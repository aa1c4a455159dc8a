//! Problems in input, and where they are.

use std::fmt;
use std::sync::Arc;

use plimsoll_text::escape;

use crate::limits;

/// A line and column, counted from 1; 0 where there is no source text.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Position {
    pub(crate) line: u32,
    pub(crate) column: u32,
}

impl Position {
    pub(crate) fn new(line: usize, column: usize) -> Self {
        let narrow = |count| u32::try_from(count).unwrap_or(u32::MAX);
        Self {
            line: narrow(line),
            column: narrow(column),
        }
    }
}

/// The file and line that something was read from.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Origin {
    file: Arc<str>,
    line: usize,
}

impl Origin {
    /// Lines count from 1. Use 0 for something that a program made.
    pub fn new(file: impl Into<Arc<str>>, line: usize) -> Self {
        Self {
            file: file.into(),
            line,
        }
    }

    /// The file's name, as it was given to the reader.
    pub fn file(&self) -> &str {
        &self.file
    }

    /// The line, or 0 if there is none.
    pub fn line(&self) -> usize {
        self.line
    }

    /// A problem with what was read here.
    pub fn error(&self, cause: impl Into<String>) -> Error {
        Error::new(self.file(), cause).at_line(self.line)
    }
}

impl fmt::Display for Origin {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&escape(&self.file))?;
        if self.line > 0 {
            write!(f, ":{}", self.line)?;
        }
        Ok(())
    }
}

/// One problem in a file. It prints as `file:line:column: cause`, with control characters escaped.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Error {
    origin: Origin,
    column: usize,
    cause: String,
}

impl Error {
    /// A problem with a file as a whole.
    pub fn new(file: impl AsRef<str>, cause: impl Into<String>) -> Self {
        Self {
            origin: Origin::new(file.as_ref(), 0),
            column: 0,
            cause: cause.into(),
        }
    }

    /// Places the problem on a line, counted from 1.
    #[must_use]
    pub fn at_line(self, line: usize) -> Self {
        self.at(line, 0)
    }

    /// Places the problem at a line and column, counted from 1.
    #[must_use]
    pub fn at(mut self, line: usize, column: usize) -> Self {
        self.origin.line = line;
        self.column = column;
        self
    }

    pub(crate) fn located(file: &str, at: Position, cause: impl Into<String>) -> Self {
        Self::new(file, cause).at(at.line as usize, at.column as usize)
    }

    /// The file's name, as it was given to the reader.
    pub fn file(&self) -> &str {
        self.origin.file()
    }

    /// The line, counted from 1.
    pub fn line(&self) -> Option<usize> {
        Some(self.origin.line).filter(|line| *line > 0)
    }

    /// The column, counted from 1.
    pub fn column(&self) -> Option<usize> {
        self.line()
            .and(Some(self.column))
            .filter(|column| *column > 0)
    }

    /// What is wrong.
    pub fn cause(&self) -> &str {
        &self.cause
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}", self.origin)?;
        if let Some(column) = self.column() {
            write!(f, ":{column}")?;
        }
        write!(f, ": {}", escape(&self.cause))
    }
}

impl std::error::Error for Error {}

/// Several problems, printed one per line. Those beyond [`limits::ERRORS`] are only counted.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Errors {
    listed: Vec<Error>,
    unlisted: usize,
}

impl Errors {
    /// No problems yet.
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds a problem.
    pub fn push(&mut self, error: Error) {
        if self.listed.len() < limits::ERRORS {
            self.listed.push(error);
        } else {
            self.unlisted += 1;
        }
    }

    /// Adds all the problems of `other`.
    pub fn append(&mut self, other: Errors) {
        self.unlisted += other.unlisted;
        self.extend(other.listed);
    }

    /// How many problems there are, listed or not.
    pub fn len(&self) -> usize {
        self.listed.len() + self.unlisted
    }

    /// Whether there is no problem.
    pub fn is_empty(&self) -> bool {
        self.listed.is_empty()
    }

    /// The listed problems.
    pub fn iter(&self) -> std::slice::Iter<'_, Error> {
        self.listed.iter()
    }

    /// `value` if there is no problem.
    pub fn into_result<T>(self, value: T) -> Result<T, Self> {
        if self.is_empty() {
            Ok(value)
        } else {
            Err(self)
        }
    }

    /// Puts `folder` and a slash before the name of each file.
    #[must_use]
    pub fn within(self, folder: &str) -> Self {
        self.map(|mut error| {
            error.origin.file = format!("{folder}/{}", error.origin.file).into();
            error
        })
    }

    /// Puts the problems of one file in reading order.
    pub(crate) fn sorted(mut self) -> Self {
        self.listed
            .sort_by_key(|error| (error.origin.line, error.column));
        self
    }

    pub(crate) fn map(self, change: impl FnMut(Error) -> Error) -> Self {
        Self {
            listed: self.listed.into_iter().map(change).collect(),
            ..self
        }
    }
}

impl From<Error> for Errors {
    fn from(error: Error) -> Self {
        Self {
            listed: vec![error],
            unlisted: 0,
        }
    }
}

impl Extend<Error> for Errors {
    fn extend<I: IntoIterator<Item = Error>>(&mut self, errors: I) {
        errors.into_iter().for_each(|error| self.push(error));
    }
}

impl FromIterator<Error> for Errors {
    fn from_iter<I: IntoIterator<Item = Error>>(iter: I) -> Self {
        let mut errors = Self::new();
        errors.extend(iter);
        errors
    }
}

impl IntoIterator for Errors {
    type Item = Error;
    type IntoIter = std::vec::IntoIter<Error>;

    fn into_iter(self) -> Self::IntoIter {
        self.listed.into_iter()
    }
}

impl<'a> IntoIterator for &'a Errors {
    type Item = &'a Error;
    type IntoIter = std::slice::Iter<'a, Error>;

    fn into_iter(self) -> Self::IntoIter {
        self.iter()
    }
}

impl fmt::Display for Errors {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (index, error) in self.listed.iter().enumerate() {
            write!(f, "{}{error}", if index == 0 { "" } else { "\n" })?;
        }
        if self.unlisted > 0 {
            write!(f, "\nand {} more", self.unlisted)?;
        }
        Ok(())
    }
}

impl std::error::Error for Errors {}

/// The start of `text`, short enough for a message.
pub(crate) fn excerpt(text: &str) -> String {
    match text.char_indices().nth(60) {
        Some((end, _)) => format!("{}...", &text[..end]),
        None => text.to_owned(),
    }
}
