//! The `ReleaseAccepted` condition.

use jiff::Timestamp;
use plimsoll_conditions::{Status, Update};
use plimsoll_updates::Window;

use crate::{
    conditions::{RELEASE_ACCEPTED, explained},
    target::Target,
};

/// The step at which a release was refused.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Refusal {
    /// Its signature cannot be verified, and the request is not forced.
    Verification,
    /// It cannot be fetched.
    Retrieval,
    /// Its payload cannot be read.
    Loading,
    /// It holds another version than was asked for.
    Version,
    /// A precondition blocks it.
    Preconditions,
}

/// What became of a request for a release.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Acceptance {
    /// It is being fetched.
    Retrieving(Target),
    /// It was refused at this step, for this cause.
    Refused(Target, Refusal, String),
    /// It is being applied, and is of this architecture.
    Accepted(Target, String),
    /// It has passed every check, and waits for this maintenance window to open at this time.
    Waiting(Target, String, Timestamp),
}

impl Acceptance {
    /// The reason and message of the condition.
    pub(crate) fn explanation(&self) -> (&'static str, String) {
        match self {
            Self::Retrieving(target) => (
                "RetrievePayload",
                format!("Retrieving and verifying payload {target}"),
            ),
            Self::Accepted(target, architecture) => (
                "PayloadLoaded",
                format!("Payload loaded {target} architecture={architecture:?}"),
            ),
            Self::Waiting(target, window, opens) => (
                Window::WAITING_REASON,
                format!(
                    "The update to {target} has passed its checks, and will start at {opens}, \
                     when the maintenance window {window:?} opens"
                ),
            ),
            Self::Refused(target, step, error) => {
                let failed = |verb| format!("{verb} payload failed {target} failure={error}");
                match step {
                    Refusal::Verification => ("ImageVerificationFailed", failed("Retrieving")),
                    Refusal::Retrieval => ("RetrievePayload", failed("Retrieving")),
                    Refusal::Loading => ("LoadPayload", failed("Loading")),
                    Refusal::Version => ("VerifyPayloadVersion", failed("Verifying")),
                    Refusal::Preconditions => (
                        "PreconditionChecks",
                        format!("Preconditions failed for payload loaded {target}: {error}"),
                    ),
                }
            }
        }
    }

    pub(super) fn condition(&self) -> Update {
        let status = match self {
            Self::Retrieving(_) | Self::Waiting(..) => Status::Unknown,
            Self::Refused(..) => Status::False,
            Self::Accepted(..) => Status::True,
        };
        let (reason, message) = self.explanation();
        explained(RELEASE_ACCEPTED, status, reason, message)
    }
}
