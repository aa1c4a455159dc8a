//! Why a payload could not be loaded.

use plimsoll_manifest::Errors;
use plimsoll_text::escape;

/// Everything that is wrong with a payload. Files are named from the payload's root.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("Error loading manifests from {}: {errors}", escape(location))]
pub struct LoadError {
    location: String,
    errors: Errors,
}

impl LoadError {
    pub(crate) fn new(location: &str, errors: impl Into<Errors>) -> Self {
        Self {
            location: location.into(),
            errors: errors.into(),
        }
    }

    /// The reason to report in a condition.
    pub fn reason(&self) -> &'static str {
        "UpdatePayloadIntegrity"
    }

    /// The payload's folder, or the name given to files in memory.
    pub fn location(&self) -> &str {
        &self.location
    }

    /// The problems, each with its file and line.
    pub fn errors(&self) -> &Errors {
        &self.errors
    }
}
