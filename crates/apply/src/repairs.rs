//! Telling a repair that holds from one that another program keeps undoing.

use std::time::{Duration, Instant};

/// So many repairs in a row mean that a program is undoing them.
const FIGHT: u32 = 10;
/// Repairs are in a row if they are this close, whoever undid them.
const CLOSE: Duration = Duration::from_secs(30);
/// Or this close, if one writer undid them: other tools reconcile every few minutes.
const SAME_WRITER: Duration = Duration::from_secs(15 * 60);
const LONGEST_PAUSE: Duration = Duration::from_secs(10);

/// The latest repairs of one object that came in a row.
#[derive(Debug)]
pub(crate) struct Repairs {
    count: u32,
    /// When the last was called for, and how long after the one before.
    last: Instant,
    gap: Duration,
    /// The field manager that undid it; `None` if the object was deleted.
    writer: Option<Box<str>>,
}

impl Repairs {
    /// One more is called for.
    pub(crate) fn next(before: Option<Self>, writer: Option<Box<str>>, now: Instant) -> Self {
        let in_a_row = |before: &Self| {
            now < before.last + before.memory()
                && (now < before.last + CLOSE || before.writer == writer)
        };
        let (count, gap) = before.filter(in_a_row).map_or((1, Duration::ZERO), |b| {
            (b.count.saturating_add(1), now - b.last)
        });
        Self {
            count,
            last: now,
            gap,
            writer,
        }
    }

    /// For how long after the last one the row can go on. A fight is over once the other side has missed two turns.
    pub(crate) fn memory(&self) -> Duration {
        match self.count > FIGHT {
            true => CLOSE.max(self.gap * 5 / 2),
            false => SAME_WRITER,
        }
    }

    /// In a fight, how long the next repair waits.
    pub(crate) fn pause(&self) -> Option<Duration> {
        let excess = self.count.checked_sub(FIGHT + 1)?;
        Some((Duration::from_millis(100) * (1 << excess.min(10))).min(LONGEST_PAUSE))
    }

    pub(crate) fn is_pausing(&self, now: Instant) -> bool {
        self.pause().is_some_and(|pause| now < self.last + pause)
    }

    /// Whether the fight has just begun, and so is worth a line in the log.
    pub(crate) fn is_new_fight(&self) -> bool {
        self.count == FIGHT + 1
    }

    /// While the fight lasts, what the other side does.
    pub(crate) fn contention(&self, now: Instant) -> Option<String> {
        (self.count > FIGHT && now < self.last + self.memory()).then(|| match &self.writer {
            Some(writer) => format!("{writer} keeps changing it"),
            None => "another client keeps deleting it".to_owned(),
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_row_of_repairs_is_a_fight() {
        let start = Instant::now();
        let at = |second: u64| start + Duration::from_secs(second);
        let same: fn(u64) -> Option<Box<str>> = |_| Some("flux".into());
        let each: fn(u64) -> Option<Box<str>> = |n| Some(format!("admin-{n}").into());
        // How many, how far apart and by whom; then how long after the last it is asked.
        for (count, gap, writer, later, expected) in [
            (10, 1, same, 0, None),
            (11, 1, same, 29, Some("flux keeps changing it")),
            (11, 1, same, 30, None),
            (11, 1, each, 0, Some("admin-11 keeps changing it")),
            (11, 1, |_| None, 0, Some("another client keeps deleting it")),
            (11, 600, same, 1499, Some("flux keeps changing it")),
            (11, 600, same, 1500, None),
            (11, 600, each, 0, None),
            (11, 900, same, 0, None),
        ] {
            let next = |before, n| Some(Repairs::next(before, writer(n), at(n * gap)));
            let repairs = (1..=count).fold(None, next).unwrap();
            let found = repairs.contention(at(count * gap + later));
            assert_eq!(found.as_deref(), expected, "{count} {gap} {later}");
        }
    }
}
