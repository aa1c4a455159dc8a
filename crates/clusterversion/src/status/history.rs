//! `status.history`: one entry for each accepted release, and which to drop beyond 100.

use jiff::Timestamp;
use plimsoll_api::{UpdateHistory, UpdateState};

use super::{pass::Pass, recorded::is_entry_of};

const MAX_ENTRIES: usize = 100;

/// Makes the newest entry that of the pass's release, and says whether it had to be added.
pub(super) fn record(
    history: &mut Vec<UpdateHistory>,
    pass: &Pass,
    complete: bool,
    now: Timestamp,
) -> bool {
    let (release, now) = (&pass.release, plimsoll_api::whole_seconds(now));
    let is_new = !(history.first()).is_some_and(|newest| is_entry_of(newest, release));
    if is_new {
        if let Some(left) = history.first_mut() {
            left.completion_time.get_or_insert(now);
        }
        let mut entry = UpdateHistory::default();
        entry.started_time = now;
        entry.accepted_risks.clone_from(&pass.accepted_risks);
        history.insert(0, entry);
    }
    if let Some(newest) = history.first_mut() {
        newest.image.clone_from(&release.image);
        if !release.version.is_empty() {
            newest.version.clone_from(&release.version);
        }
        newest.verified |= pass.verified;
        if complete {
            newest.state = UpdateState::Completed;
            newest.completion_time.get_or_insert(now);
        }
    }
    while history.len() > MAX_ENTRIES {
        // In hundredths, so that the factor of 1.01 is exact. It leaves no ties.
        let rank = |index: &usize| weight(history, *index) * 100 - 101 * index.cast_signed();
        let least = (0..history.len()).min_by_key(rank).unwrap_or_default();
        history.remove(least);
    }
    is_new
}

/// How informative an entry is. The entry with the lowest weight is dropped first.
fn weight(history: &[UpdateHistory], index: usize) -> isize {
    let entry = &history[index];
    let newer = history[..index].iter().rfind(|e| e.is_completed());
    let older = history[index + 1..].iter().find(|e| e.is_completed());
    if index < 5 || index + 1 == history.len() || (entry.is_completed() && newer.is_none()) {
        return 1000;
    }
    let agree = |a: &UpdateHistory, b: &UpdateHistory, parts: usize| {
        (a.version.split('.').take(parts)).eq(b.version.split('.').take(parts))
    };
    match (entry.is_completed(), newer.zip(older)) {
        (true, Some((a, b))) if agree(entry, a, 2) && agree(entry, b, 2) => 0,
        (true, _) => 30,
        (false, Some((a, b))) if !agree(a, b, 2) => 20,
        (false, Some((a, b))) if !agree(a, b, 3) => -20,
        (false, _) => 0,
    }
}
