//! How a command prints its answer, and how it exits.

use std::{
    fmt::Write as _,
    io::{self, Write as _},
    process::ExitCode,
};

use plimsoll_term::{Page, Terminal, inert};
use plimsoll_text::needs_escape;
use serde::Serialize;

/// What a command that ran to its end found.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[must_use]
pub enum Answer {
    /// The command succeeded: exit code 0.
    Yes,
    /// The cluster is not in the expected state: exit code 1.
    No,
}

impl From<bool> for Answer {
    fn from(yes: bool) -> Self {
        if yes { Self::Yes } else { Self::No }
    }
}

impl From<Answer> for ExitCode {
    fn from(answer: Answer) -> Self {
        match answer {
            Answer::Yes => Self::SUCCESS,
            Answer::No => Self::FAILURE,
        }
    }
}

/// Why a command has no answer. Its text is safe to print on a terminal.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// Files that cannot be read, each with its line and cause.
    #[error(transparent)]
    Input(#[from] plimsoll_manifest::Errors),
    /// Options or a kubeconfig that cannot be used.
    #[error("{}", inert(.0))]
    Usage(String),
    /// The cluster cannot be reached, or refuses what the answer depends on.
    #[error("{}", inert(.0))]
    Cluster(String),
    /// The answer cannot be written.
    #[error("cannot write the output: {0}")]
    Output(io::Error),
}

impl Error {
    /// 2 for bad usage or input, otherwise 1.
    pub fn exit_code(&self) -> u8 {
        match self {
            Self::Input(_) | Self::Usage(_) => 2,
            Self::Cluster(_) | Self::Output(_) => 1,
        }
    }
}

impl From<plimsoll_manifest::Error> for Error {
    fn from(error: plimsoll_manifest::Error) -> Self {
        Self::Input(error.into())
    }
}

impl From<plimsoll_runtime::Error> for Error {
    fn from(error: plimsoll_runtime::Error) -> Self {
        match error.exit_code() {
            2 => Self::Usage(error.to_string()),
            _ => Self::Cluster(error.to_string()),
        }
    }
}

impl From<plimsoll_runtime::ApiError> for Error {
    fn from(error: plimsoll_runtime::ApiError) -> Self {
        Self::Cluster(error.to_string())
    }
}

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

/// JSON and a newline. Unlike serde_json's own, it escapes every character that a terminal acts on.
pub fn json(value: &impl Serialize, pretty: bool) -> Result<String, Error> {
    let text = if pretty {
        serde_json::to_string_pretty(value)
    } else {
        serde_json::to_string(value)
    };
    let mut safe = String::new();
    for c in text.map_err(|error| Error::Output(error.into()))?.chars() {
        if c != '\n' && needs_escape(c) {
            let _ = write!(safe, "\\u{:04x}", u32::from(c));
        } else {
            safe.push(c);
        }
    }
    Ok(safe + "\n")
}

/// Writes to standard output, and returns whether it is still open. A closed pipe is no error.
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
