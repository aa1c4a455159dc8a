//! Finding, setting and removing conditions in a list.

use jiff::Timestamp;

use crate::{Condition, Status, Update};

/// The condition of a type.
pub fn find<'a, C: Condition>(conditions: &'a [C], type_: &str) -> Option<&'a C> {
    conditions.iter().find(|c| c.type_() == type_)
}

/// The status of a type. An absent condition is [`Status::Unknown`].
pub fn status_of<C: Condition>(conditions: &[C], type_: &str) -> Status {
    find(conditions, type_).map_or(Status::Unknown, C::status)
}

/// Whether the condition is present and True.
pub fn is_true<C: Condition>(conditions: &[C], type_: &str) -> bool {
    status_of(conditions, type_) == Status::True
}

/// Whether the condition is present and False.
pub fn is_false<C: Condition>(conditions: &[C], type_: &str) -> bool {
    status_of(conditions, type_) == Status::False
}

/// Sets a condition, and says whether the list changed and so needs writing.
///
/// Reason and message are always replaced. The transition time becomes `now` only when the
/// condition is new, its status changes or it had no time. `now` is cut to whole seconds, as
/// Kubernetes stores it, so what is read back equals what was written. Other conditions and the
/// order of the list are kept; further conditions of the same type are dropped.
pub fn set<C: Condition>(conditions: &mut Vec<C>, update: Update, now: Timestamp) -> bool {
    let now = Timestamp::from_second(now.as_second()).unwrap_or(now);
    let count = conditions.len();
    let mut seen = false;
    conditions.retain(|c| c.type_() != update.type_() || !std::mem::replace(&mut seen, true));
    let dropped_duplicates = conditions.len() != count;

    let Some(current) = conditions.iter_mut().find(|c| c.type_() == update.type_()) else {
        conditions.push(C::create(&update, now));
        return true;
    };
    let since = current
        .last_transition_time()
        .filter(|_| current.status() == update.status())
        .unwrap_or(now);
    // Compare what the type stored, not what was asked: it may drop or fill in a field.
    let before = content(current);
    current.assign(&update, since);
    dropped_duplicates || content(current) != before
}

/// Removes the condition of a type, and says whether it was there.
pub fn remove<C: Condition>(conditions: &mut Vec<C>, type_: &str) -> bool {
    let count = conditions.len();
    conditions.retain(|c| c.type_() != type_);
    conditions.len() != count
}

fn content<C: Condition>(c: &C) -> (Status, String, String, Option<Timestamp>, Option<i64>) {
    (
        c.status(),
        c.reason().to_owned(),
        c.message().to_owned(),
        c.last_transition_time(),
        c.observed_generation(),
    )
}
