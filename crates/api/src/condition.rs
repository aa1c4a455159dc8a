//! The one condition type of OpenShift's objects.

use jiff::Timestamp;
use plimsoll_conditions::{Status, Update};

use crate::wire::record;

record! {
    /// One aspect of an object's state.
    #[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
    Condition
    required {
        /// What it is about, such as `Available`.
        #[serde(rename = "type")]
        type_: String,
        /// `True`, `False` or `Unknown`.
        status: String,
        /// When the status last changed.
        last_transition_time: Option<Timestamp>,
    }
    optional {
        /// The cause, in CamelCase.
        reason: String,
        /// The explanation for people.
        message: String,
    }
}

impl Condition {
    /// Whether the status is `True`.
    pub fn is_true(&self) -> bool {
        Status::parse(&self.status) == Status::True
    }

    /// Whether the status is `False`. An `Unknown` condition is neither true nor false.
    pub fn is_false(&self) -> bool {
        Status::parse(&self.status) == Status::False
    }
}

/// Drops the fraction of a second, as the API's Go clients do to every time that they write back.
pub fn whole_seconds(time: Timestamp) -> Timestamp {
    Timestamp::from_second(time.as_second()).unwrap_or(time)
}

impl plimsoll_conditions::Condition for Condition {
    fn type_(&self) -> &str {
        &self.type_
    }

    fn status(&self) -> Status {
        Status::parse(&self.status)
    }

    fn reason(&self) -> &str {
        &self.reason
    }

    fn message(&self) -> &str {
        &self.message
    }

    fn last_transition_time(&self) -> Option<Timestamp> {
        self.last_transition_time
    }

    fn create(update: &Update, last_transition_time: Timestamp) -> Self {
        let mut condition = Self::default();
        condition.assign(update, last_transition_time);
        condition
    }

    fn assign(&mut self, update: &Update, last_transition_time: Timestamp) {
        self.type_ = update.type_().into();
        self.status = update.status().as_str().into();
        self.reason = update.reason().into();
        self.message = update.message().into();
        self.last_transition_time = Some(whole_seconds(last_transition_time));
    }
}
