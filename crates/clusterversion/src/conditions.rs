//! The types of the ClusterVersion's conditions.

use plimsoll_conditions::{Reason, Update};

/// A release has been applied in full.
pub const AVAILABLE: &str = "Available";
/// The release cannot be applied or kept.
pub const FAILING: &str = "Failing";
/// An install or update is under way.
pub const PROGRESSING: &str = "Progressing";
/// The spec has errors.
pub const INVALID: &str = "Invalid";
/// Capabilities are on that the spec does not ask for.
pub const IMPLICIT_CAPABILITIES: &str = "ImplicitlyEnabledCapabilities";
/// The requested release has been accepted.
pub const RELEASE_ACCEPTED: &str = "ReleaseAccepted";
/// The update service has answered.
pub const RETRIEVED_UPDATES: &str = "RetrievedUpdates";
/// Nothing blocks a minor or major update.
pub const UPGRADEABLE: &str = "Upgradeable";
/// A manifest is not done, even if that is an ordinary wait.
pub const RECONCILIATION_ISSUES: &str = "ReconciliationIssues";

/// A condition with a reason and a message. A reason that is not CamelCase is converted to it.
pub(crate) fn explained(
    type_: &str,
    status: impl Into<plimsoll_conditions::Status>,
    reason: &str,
    message: impl Into<String>,
) -> Update {
    let reason = Reason::new(reason).unwrap_or_else(|_| Reason::camel_case(reason));
    (Update::new(type_, status).with_reason(reason)).with_message(message)
}
