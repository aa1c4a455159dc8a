//! A release as the spec asks for it.

use std::fmt;

/// A release as it was asked for. It prints as `version="…" image="…"`.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Target {
    /// The version that the image must hold; empty for any.
    pub version: String,
    /// The pull spec.
    pub image: String,
    /// Whether to go ahead although verification or a precondition fails.
    pub force: bool,
}

impl Target {
    /// An unforced request.
    pub fn new(version: impl Into<String>, image: impl Into<String>) -> Self {
        Self {
            version: version.into(),
            image: image.into(),
            force: false,
        }
    }
}

impl fmt::Display for Target {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "version={:?} image={:?}", self.version, self.image)
    }
}
