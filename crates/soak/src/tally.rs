//! Counts of what was done to an operator.

use std::{collections::BTreeMap, sync::Arc, time::Duration};

use parking_lot::Mutex;

/// Counts faults and rounds by name. Clones share the counts.
#[derive(Clone, Debug, Default)]
pub struct Tally {
    counts: Arc<Mutex<BTreeMap<&'static str, usize>>>,
    handovers: Arc<Mutex<Vec<Duration>>>,
}

impl Tally {
    /// Each count, by name.
    pub fn counts(&self) -> BTreeMap<&'static str, usize> {
        self.counts.lock().clone()
    }

    /// The times from a leader's SIGTERM until its standby held the lease, shortest first.
    pub fn handovers(&self) -> Vec<Duration> {
        let mut times = self.handovers.lock().clone();
        times.sort();
        times
    }

    pub(crate) fn add(&self, name: &'static str, count: usize) {
        *self.counts.lock().entry(name).or_default() += count;
    }

    pub(crate) fn add_handover(&self, time: Duration) {
        self.handovers.lock().push(time);
    }
}
