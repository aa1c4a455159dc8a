//! Telling a repair that holds from one that another program keeps undoing.

use std::time::{Duration, Instant};

/// More consecutive repairs than this mean that a program is undoing them.
const CONTENTION_THRESHOLD: u32 = 10;
/// Repairs are consecutive if they are this close, whoever undid them.
const ANY_WRITER_WINDOW: Duration = Duration::from_secs(30);
/// Or this close, if one writer undid them: other tools reconcile every few minutes.
const SAME_WRITER_WINDOW: Duration = Duration::from_secs(15 * 60);
const LONGEST_PAUSE: Duration = Duration::from_secs(10);

/// The latest consecutive repairs of one object.
#[derive(Debug)]
pub(crate) struct Repairs {
    count: u32,
    /// When the last was needed, and how long after the one before.
    last: Instant,
    gap: Duration,
    /// The field manager that undid it; `None` if the object was deleted.
    writer: Option<Box<str>>,
}

impl Repairs {
    /// Counts one more repair.
    pub(crate) fn next(before: Option<Self>, writer: Option<Box<str>>, now: Instant) -> Self {
        let is_consecutive = |before: &Self| {
            now < before.last + before.window()
                && (now < before.last + ANY_WRITER_WINDOW || before.writer == writer)
        };
        let (count, gap) = before
            .filter(is_consecutive)
            .map_or((1, Duration::ZERO), |b| {
                (b.count.saturating_add(1), now - b.last)
            });
        Self {
            count,
            last: now,
            gap,
            writer,
        }
    }

    /// How soon the next repair must come to count. Contention ends when the other writer misses two intervals.
    pub(crate) fn window(&self) -> Duration {
        match self.count > CONTENTION_THRESHOLD {
            true => ANY_WRITER_WINDOW.max(self.gap * 5 / 2),
            false => SAME_WRITER_WINDOW,
        }
    }

    /// Under contention, how long the next repair waits.
    pub(crate) fn pause(&self) -> Option<Duration> {
        let excess = self.count.checked_sub(CONTENTION_THRESHOLD + 1)?;
        Some((Duration::from_millis(100) * (1 << excess.min(10))).min(LONGEST_PAUSE))
    }

    pub(crate) fn is_pausing(&self, now: Instant) -> bool {
        self.pause().is_some_and(|pause| now < self.last + pause)
    }

    /// Whether the contention has just begun, and so is worth a line in the log.
    pub(crate) fn is_new_contention(&self) -> bool {
        self.count == CONTENTION_THRESHOLD + 1
    }

    /// While the contention lasts, a description of it.
    pub(crate) fn contention(&self, now: Instant) -> Option<String> {
        (self.count > CONTENTION_THRESHOLD && now < self.last + self.window()).then(|| match &self
            .writer
        {
            Some(writer) => format!("{writer} keeps changing it"),
            None => "another client keeps deleting it".to_owned(),
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_consecutive_repairs_count_as_contention() {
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
