//! The trait that a condition type implements, and the value that is written to one.

use jiff::Timestamp;

use crate::{Reason, Status, bound_message};

/// A status condition, as some API stores it.
///
/// Implement this for your own type and the rest of the crate works on it. An absent reason or
/// message reads as the empty string.
pub trait Condition {
    /// What the condition is about, such as `Available`.
    fn type_(&self) -> &str;

    /// Whether the condition holds.
    fn status(&self) -> Status;

    /// The machine-readable cause.
    fn reason(&self) -> &str;

    /// The explanation for people.
    fn message(&self) -> &str;

    /// When the status last changed, if that was recorded.
    fn last_transition_time(&self) -> Option<Timestamp>;

    /// The generation that the condition describes, for types that record one.
    fn observed_generation(&self) -> Option<i64> {
        None
    }

    /// Makes a condition that says what `update` says.
    fn create(update: &Update, last_transition_time: Timestamp) -> Self
    where
        Self: Sized;

    /// Makes this condition say what `update` says.
    ///
    /// Override this if the type has other fields that should survive.
    fn assign(&mut self, update: &Update, last_transition_time: Timestamp)
    where
        Self: Sized,
    {
        *self = Self::create(update, last_transition_time);
    }
}

/// What a condition should say. It has no time: [`set`](crate::set) decides that.
#[derive(Clone, Debug, PartialEq, Eq)]
#[must_use]
pub struct Update {
    type_: String,
    status: Status,
    reason: Option<Reason>,
    message: String,
    observed_generation: Option<i64>,
}

impl Update {
    /// A condition with no reason and no message. `status` may be a `bool`.
    pub fn new(type_: impl Into<String>, status: impl Into<Status>) -> Self {
        Self {
            type_: type_.into(),
            status: status.into(),
            reason: None,
            message: String::new(),
            observed_generation: None,
        }
    }

    /// Gives the reason.
    pub fn with_reason(mut self, reason: Reason) -> Self {
        self.reason = Some(reason);
        self
    }

    /// Gives the message, cut by [`bound_message`] so that the API server accepts it.
    pub fn with_message(mut self, message: impl Into<String>) -> Self {
        self.message = bound_message(message.into());
        self
    }

    /// Gives the generation that the condition describes. Types with no such field ignore it.
    pub fn with_observed_generation(mut self, generation: i64) -> Self {
        self.observed_generation = Some(generation);
        self
    }

    /// What the condition is about.
    pub fn type_(&self) -> &str {
        &self.type_
    }

    /// Whether the condition holds.
    pub fn status(&self) -> Status {
        self.status
    }

    /// The reason, or the empty string.
    pub fn reason(&self) -> &str {
        self.reason.as_ref().map_or("", Reason::as_str)
    }

    /// The message, or the empty string.
    pub fn message(&self) -> &str {
        &self.message
    }

    /// The generation that the condition describes.
    pub fn observed_generation(&self) -> Option<i64> {
        self.observed_generation
    }
}
