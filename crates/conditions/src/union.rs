//! Folding the conditions of many controllers into one.

use std::{collections::HashSet, time::Duration};

use jiff::Timestamp;

use crate::{Condition, Inertia, Reason, Status, Update};

/// Folds every condition whose type ends in one word into a condition of that type.
///
/// | Inputs | Status | Reason | Message |
/// |---|---|---|---|
/// | None | Unknown | `NoData` | empty |
/// | No bad one older than its inertia | good | `AsExpected` | of all inputs, or `All is well` |
/// | Otherwise | the opposite of good if any input is, else Unknown | `<prefix>_<reason>` of each bad input, joined by `::` | of all bad inputs |
///
/// An input is *bad* if its status is anything but the good one, and its *prefix* is its type less
/// the word. Each distinct line of its message becomes `<type>: <line>`. The result never depends
/// on the order of the inputs.
#[derive(Clone, Debug)]
#[must_use]
pub struct Union {
    type_: String,
    good: bool,
    inertia: Option<Inertia>,
}

/// What a [`Union`] found.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Merged {
    /// The condition, ready for [`set`](crate::set).
    pub update: Update,
    /// The latest transition time among the inputs that it was made from.
    pub last_transition_time: Option<Timestamp>,
    /// When inertia will stop hiding a bad input. Evaluate again then, and no polling is needed.
    pub recheck_at: Option<Timestamp>,
}

impl Union {
    /// A union that is good when True for `Available` and `Upgradeable`, and otherwise when False.
    pub fn new(type_: impl Into<String>) -> Self {
        let type_ = type_.into();
        let good = matches!(type_.as_str(), "Available" | "Upgradeable");
        Self {
            type_,
            good,
            inertia: None,
        }
    }

    /// Says which status is the good one, for a type such as `Ready`.
    pub fn good_when(mut self, good: bool) -> Self {
        self.good = good;
        self
    }

    /// Hides bad inputs until one has outlasted its inertia. Recovery is always immediate.
    ///
    /// An input with no transition time counts as old.
    pub fn with_inertia(mut self, inertia: Inertia) -> Self {
        self.inertia = Some(inertia);
        self
    }

    /// Folds `conditions` as they stand at `now`.
    pub fn evaluate<C: Condition>(&self, conditions: &[C], now: Timestamp) -> Merged {
        let mut inputs: Vec<&C> = conditions
            .iter()
            .filter(|c| c.type_().ends_with(&self.type_))
            .collect();
        inputs.sort_by_key(|&c| (c.type_(), c.message()));
        let good = Status::from(self.good);
        let bad: Vec<&C> = inputs
            .iter()
            .copied()
            .filter(|c| c.status() != good)
            .collect();
        let due = bad.iter().map(|&c| self.counts_from(c)).min();

        let (update, used) = if inputs.is_empty() {
            let update = Update::new(&self.type_, Status::Unknown);
            (update.with_reason(Reason::NO_DATA), &inputs)
        } else if due.is_some_and(|due| due <= now) {
            (self.bad(&bad), &bad)
        } else {
            let message = Some(message(&inputs)).filter(|m| !m.is_empty());
            let update = Update::new(&self.type_, good)
                .with_reason(Reason::AS_EXPECTED)
                .with_message(message.unwrap_or_else(|| "All is well".into()));
            (update, &inputs)
        };
        Merged {
            update,
            last_transition_time: used.iter().filter_map(|c| c.last_transition_time()).max(),
            recheck_at: due.filter(|&due| due > now),
        }
    }

    /// The first instant at which a bad input's age strictly exceeds its inertia.
    fn counts_from(&self, input: &impl Condition) -> Timestamp {
        let (Some(inertia), Some(since)) = (&self.inertia, input.last_transition_time()) else {
            return Timestamp::MIN;
        };
        let wait = inertia
            .of(input.type_())
            .saturating_add(Duration::from_nanos(1));
        since.checked_add(wait).unwrap_or(Timestamp::MAX)
    }

    fn bad<C: Condition>(&self, bad: &[&C]) -> Update {
        let opposite = Status::from(!self.good);
        let certain = bad.iter().any(|c| c.status() == opposite);
        let status = if certain { opposite } else { Status::Unknown };
        let reasons = bad.iter().map(|c| {
            let prefix = c.type_().strip_suffix(&self.type_).unwrap_or_default();
            let parts: Vec<String> = [prefix, c.reason()]
                .into_iter()
                .filter(|part| !part.is_empty())
                .map(|part| Reason::camel_case(part).to_string())
                .collect();
            Reason::camel_case(&parts.join("_"))
        });
        Update::new(&self.type_, status)
            .with_reason(Reason::join(reasons).unwrap_or(Reason::NO_DATA))
            .with_message(message(bad))
    }
}

fn message<C: Condition>(inputs: &[&C]) -> String {
    let mut seen = HashSet::new();
    let lines: Vec<String> = inputs
        .iter()
        .flat_map(|&c| c.message().lines().map(move |line| (c.type_(), line)))
        .filter(|&line| seen.insert(line))
        .map(|(type_, line)| format!("{type_}: {line}"))
        .collect();
    lines.join("\n")
}
