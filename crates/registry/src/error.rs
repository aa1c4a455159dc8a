//! Why a pull failed.

use std::fmt;

/// A pull spec, digest, pull secret or mirror set that cannot be used.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct InvalidInput(pub(crate) String);

/// What went wrong, for a program to act on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ErrorKind {
    /// The pull spec, a mirror, or the proxy is not valid.
    InvalidInput,
    /// The registry could not be reached, or kept failing.
    Unavailable,
    /// A server's certificate is not trusted, or is for another name.
    Untrusted,
    /// The registry refused the credentials, or the lack of them.
    Denied,
    /// The registry has no such image or layer.
    NotFound,
    /// Content did not match its digest or size.
    DigestMismatch,
    /// The reply is not an image that holds a payload.
    InvalidImage,
    /// The image passes one of the [`limits`](crate::limits).
    TooLarge,
    /// The cluster's Image configuration permits no location of the image.
    Blocked,
    /// The image is for another architecture.
    WrongArchitecture,
}

impl ErrorKind {
    pub(crate) fn because(self, cause: impl Into<String>) -> Fault {
        Fault {
            kind: self,
            cause: cause.into(),
        }
    }
}

/// What went wrong at one location.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Fault {
    pub(crate) kind: ErrorKind,
    pub(crate) cause: String,
}

impl Fault {
    pub(crate) fn during(self, what: impl fmt::Display) -> Self {
        self.kind.because(format!("{what}: {}", self.cause))
    }
}

impl From<InvalidInput> for Fault {
    fn from(error: InvalidInput) -> Self {
        ErrorKind::InvalidInput.because(error.0)
    }
}

/// A failed pull, with the cause at each mirror that was tried. It prints on one line, and the
/// same fault prints the same each time.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct PullError {
    /// What opens the message, such as "cannot pull".
    pub(crate) failure: &'static str,
    pub(crate) image: String,
    pub(crate) mirrors: Vec<(String, Fault)>,
    /// `None` if the source may not be contacted.
    pub(crate) source: Option<Fault>,
}

impl PullError {
    /// What went wrong at the last location that was tried.
    pub fn kind(&self) -> ErrorKind {
        let faults = (self.mirrors.iter().map(|(_, fault)| fault)).chain(&self.source);
        // The last of the greatest: a blocked location counts only if no other was tried.
        (faults.map(|fault| fault.kind))
            .max_by_key(|kind| *kind != ErrorKind::Blocked)
            .unwrap_or(ErrorKind::NotFound)
    }
}

impl fmt::Display for PullError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}: ", self.failure, printable(&self.image))?;
        for (mirror, fault) in &self.mirrors {
            write!(f, "from the mirror {}: ", printable(mirror))?;
            write!(f, "{}; ", printable(&fault.cause))?;
        }
        match &self.source {
            Some(fault) if self.mirrors.is_empty() => f.write_str(&printable(&fault.cause)),
            Some(fault) => write!(f, "from the source: {}", printable(&fault.cause)),
            None => f.write_str("the source is not tried, because of NeverContactSource"),
        }
    }
}

impl std::error::Error for PullError {}

/// A cause may quote a registry, so it is shortened and its control characters are escaped.
pub(crate) fn printable(text: &str) -> String {
    const MAX_CHARS: usize = 600;
    match text.char_indices().nth(MAX_CHARS) {
        Some((end, _)) => format!("{}...", plimsoll_text::escape(&text[..end])),
        None => plimsoll_text::escape(text).into_owned(),
    }
}
