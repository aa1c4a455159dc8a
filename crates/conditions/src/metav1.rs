//! Kubernetes' own condition type.

use jiff::Timestamp;
use k8s_openapi::apimachinery::pkg::apis::meta::v1 as metav1;

use crate::{Condition, Status, Update};

/// Kubernetes requires a reason here, so an update with none is stored as `Unspecified`.
impl Condition for metav1::Condition {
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
        Some(self.last_transition_time.0)
    }

    fn observed_generation(&self) -> Option<i64> {
        self.observed_generation
    }

    fn create(update: &Update, last_transition_time: Timestamp) -> Self {
        Self {
            type_: update.type_().into(),
            status: update.status().to_string(),
            reason: match update.reason() {
                "" => "Unspecified".into(),
                reason => reason.into(),
            },
            message: update.message().into(),
            last_transition_time: metav1::Time(last_transition_time),
            observed_generation: update.observed_generation(),
        }
    }
}
