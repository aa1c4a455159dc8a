use std::{fmt::Display, path::PathBuf};

/// Why the sandbox could not do what it was asked.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// A program is neither on this machine nor could be installed.
    #[error("cannot install {program}: {cause}; put it on PATH or in $KUBEBUILDER_ASSETS")]
    Install {
        /// The program's name.
        program: &'static str,
        /// What went wrong.
        cause: String,
    },
    /// A file could not be read or written, or a program could not be run.
    #[error("{}: {cause}", path.display())]
    File {
        /// The file.
        path: PathBuf,
        /// What went wrong.
        cause: String,
    },
    /// A server did not become ready.
    #[error("the sandbox did not start: {0}")]
    Start(String),
    /// This machine lacks something that a real node needs.
    #[error("this machine cannot run a node: {0}")]
    NoNode(String),
    /// The API server refused a request.
    #[error("{request}: {code}: {message}")]
    Refused {
        /// The method and path.
        request: String,
        /// The HTTP status.
        code: u16,
        /// The server's message.
        message: String,
    },
    /// A request got no usable answer.
    #[error("{request}: {cause}")]
    Transport {
        /// The method and path.
        request: String,
        /// What went wrong.
        cause: String,
    },
    /// Discovery lists no such kind.
    #[error("the API server does not serve {0}")]
    NotServed(String),
}

impl Error {
    /// The HTTP status, if the API server answered.
    pub fn code(&self) -> Option<u16> {
        match self {
            Self::Refused { code, .. } => Some(*code),
            _ => None,
        }
    }

    pub(crate) fn file<E: Display>(path: impl Into<PathBuf>) -> impl FnOnce(E) -> Self {
        move |cause| Self::File {
            path: path.into(),
            cause: cause.to_string(),
        }
    }

    pub(crate) fn start(cause: impl Display) -> Self {
        Self::Start(cause.to_string())
    }
}

/// An error and its causes on one line.
pub(crate) fn chain(error: &dyn std::error::Error) -> String {
    let causes = std::iter::successors(Some(error), |error| error.source());
    causes
        .map(ToString::to_string)
        .collect::<Vec<_>>()
        .join(": ")
}

/// Fails the calling test.
#[expect(clippy::panic, reason = "a test helper fails its test by panicking")]
pub(crate) fn fail(why: impl Display) -> ! {
    panic!("{why}")
}

/// The value, or a failed test.
pub(crate) fn must<T, E: Display>(result: Result<T, E>) -> T {
    result.unwrap_or_else(|error| fail(error))
}
