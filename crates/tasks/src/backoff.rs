//! The pause between retries.

use std::time::Duration;

/// A pause that doubles up to a cap.
///
/// ```
/// # use std::time::Duration;
/// let mut backoff = plimsoll_tasks::Backoff::new(Duration::from_secs(2), Duration::from_secs(5));
/// assert_eq!([(); 4].map(|()| backoff.next_delay().as_secs()), [2, 4, 5, 5]);
/// backoff.reset();
/// assert_eq!(backoff.next_delay().as_secs(), 2);
/// ```
#[derive(Clone, Debug)]
pub struct Backoff {
    first: Duration,
    cap: Duration,
    next: Duration,
}

impl Backoff {
    /// Start at `first`, and never exceed `cap`.
    pub const fn new(first: Duration, cap: Duration) -> Self {
        Self {
            first,
            cap,
            next: first,
        }
    }

    /// The pause to take now.
    pub fn next_delay(&mut self) -> Duration {
        let delay = self.next.min(self.cap);
        self.next = delay.saturating_mul(2);
        delay
    }

    /// Start again, after a success.
    pub fn reset(&mut self) {
        self.next = self.first;
    }
}
