//! How a command ends.

use std::{io, process::ExitCode};

use crate::term::inert;

/// What a command that ran to its end found.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[must_use]
pub enum Answer {
    /// All is as asked: exit code 0.
    Yes,
    /// The cluster or a check says no: exit code 1.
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
