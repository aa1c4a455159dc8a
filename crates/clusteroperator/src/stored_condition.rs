//! A condition as a resource stores it, whatever that resource's schema is.

use jiff::Timestamp;
use plimsoll_conditions::{Condition, Status, Update};
use serde_json::{Map, Value};

/// Fields that it does not know are kept, so writing the list back changes nobody else's entry.
#[derive(Clone, Debug)]
pub(crate) struct StoredCondition(Map<String, Value>);

impl StoredCondition {
    /// The entries of a resource's `status.conditions`.
    pub(crate) fn list(status: &Value) -> Vec<Self> {
        let entries = status["conditions"].as_array().into_iter().flatten();
        entries
            .filter_map(Value::as_object)
            .cloned()
            .map(Self)
            .collect()
    }

    fn text(&self, field: &str) -> &str {
        self.0
            .get(field)
            .and_then(Value::as_str)
            .unwrap_or_default()
    }
}

impl From<StoredCondition> for Value {
    fn from(condition: StoredCondition) -> Self {
        condition.0.into()
    }
}

impl Condition for StoredCondition {
    fn type_(&self) -> &str {
        self.text("type")
    }

    fn status(&self) -> Status {
        Status::parse(self.text("status"))
    }

    fn reason(&self) -> &str {
        self.text("reason")
    }

    fn message(&self) -> &str {
        self.text("message")
    }

    fn last_transition_time(&self) -> Option<Timestamp> {
        self.text("lastTransitionTime").parse().ok()
    }

    fn observed_generation(&self) -> Option<i64> {
        self.0.get("observedGeneration")?.as_i64()
    }

    fn create(update: &Update, last_transition_time: Timestamp) -> Self {
        let mut condition = Self(Map::new());
        condition.assign(update, last_transition_time);
        condition
    }

    /// Kubernetes' own condition type requires a message, even an empty one, and refuses an empty reason.
    fn assign(&mut self, update: &Update, last_transition_time: Timestamp) {
        let reason = Some(update.reason()).filter(|reason| !reason.is_empty());
        let fields: [(&str, Option<Value>); 6] = [
            ("type", Some(update.type_().into())),
            ("status", Some(update.status().as_str().into())),
            (
                "lastTransitionTime",
                Some(last_transition_time.to_string().into()),
            ),
            ("reason", reason.map(Value::from)),
            ("message", Some(update.message().into())),
            (
                "observedGeneration",
                update.observed_generation().map(Value::from),
            ),
        ];
        for (field, value) in fields {
            match value {
                Some(value) => self.0.insert(field.to_owned(), value),
                None => self.0.remove(field),
            };
        }
    }
}
