//! A condition type for the status of your own resource.

use std::ops::{Deref, DerefMut};

use jiff::Timestamp;

use crate::{Condition, Status, Update};

/// One aspect of a resource's state.
#[derive(Clone, Debug, PartialEq, Eq)]
#[cfg_attr(
    feature = "serde",
    derive(serde::Serialize, serde::Deserialize),
    serde(rename_all = "camelCase")
)]
#[cfg_attr(feature = "schemars", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct OperatorCondition {
    /// What the condition is about, such as `SignerDegraded`.
    #[cfg_attr(feature = "serde", serde(rename = "type"))]
    #[cfg_attr(feature = "schemars", schemars(length(min = 1, max = 316)))]
    pub type_: String,
    /// Whether the condition holds.
    pub status: Status,
    /// When the status last changed.
    pub last_transition_time: Timestamp,
    /// The cause, in CamelCase.
    #[cfg_attr(
        feature = "serde",
        serde(default, skip_serializing_if = "String::is_empty")
    )]
    #[cfg_attr(feature = "schemars", schemars(length(max = crate::MAX_REASON_BYTES)))]
    pub reason: String,
    /// The explanation for people.
    #[cfg_attr(
        feature = "serde",
        serde(default, skip_serializing_if = "String::is_empty")
    )]
    #[cfg_attr(feature = "schemars", schemars(length(max = crate::MAX_MESSAGE_BYTES)))]
    pub message: String,
    /// The generation of the resource that the condition describes.
    #[cfg_attr(
        feature = "serde",
        serde(default, skip_serializing_if = "Option::is_none")
    )]
    pub observed_generation: Option<i64>,
}

impl Condition for OperatorCondition {
    fn type_(&self) -> &str {
        &self.type_
    }

    fn status(&self) -> Status {
        self.status
    }

    fn reason(&self) -> &str {
        &self.reason
    }

    fn message(&self) -> &str {
        &self.message
    }

    fn last_transition_time(&self) -> Option<Timestamp> {
        Some(self.last_transition_time)
    }

    fn observed_generation(&self) -> Option<i64> {
        self.observed_generation
    }

    fn create(update: &Update, last_transition_time: Timestamp) -> Self {
        Self {
            type_: update.type_().into(),
            status: update.status(),
            last_transition_time,
            reason: update.reason().into(),
            message: update.message().into(),
            observed_generation: update.observed_generation(),
        }
    }
}

/// The type of a `status.conditions` field. It dereferences to a `Vec`, and its schema has
/// `x-kubernetes-list-type: map`, keyed by `type`.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[cfg_attr(
    feature = "serde",
    derive(serde::Serialize, serde::Deserialize),
    serde(transparent)
)]
pub struct Conditions(Vec<OperatorCondition>);

impl Conditions {
    /// Whether there are none, for `skip_serializing_if`.
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }
}

impl Deref for Conditions {
    type Target = Vec<OperatorCondition>;

    fn deref(&self) -> &Self::Target {
        &self.0
    }
}

impl DerefMut for Conditions {
    fn deref_mut(&mut self) -> &mut Self::Target {
        &mut self.0
    }
}
