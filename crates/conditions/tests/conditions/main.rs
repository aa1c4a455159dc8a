//! The crate, driven through a user's own condition type.

mod list;
#[cfg(feature = "k8s-openapi")]
mod metav1;
mod text;
mod union;

use jiff::{SignedDuration, Timestamp};
use plimsoll_conditions::{Condition, Status, Update};
use proptest::{prelude::*, test_runner::RngSeed};

#[derive(Clone, Debug, PartialEq)]
struct Own {
    type_: String,
    status: Status,
    reason: String,
    message: String,
    since: Option<Timestamp>,
}

impl Condition for Own {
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
        self.since
    }

    fn create(update: &Update, since: Timestamp) -> Self {
        own(
            update.type_(),
            update.status(),
            update.reason(),
            update.message(),
            Some(since),
        )
    }
}

fn own(type_: &str, status: Status, reason: &str, message: &str, since: Option<Timestamp>) -> Own {
    Own {
        type_: type_.into(),
        status,
        reason: reason.into(),
        message: message.into(),
        since,
    }
}

fn at(seconds: i64) -> Timestamp {
    Timestamp::UNIX_EPOCH + SignedDuration::from_secs(seconds)
}

fn any_status() -> impl Strategy<Value = Status> {
    prop::sample::select(vec![Status::True, Status::False, Status::Unknown])
}

fn seeded() -> ProptestConfig {
    ProptestConfig {
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    }
}
