//! How long an update should take, going by the cluster's earlier updates.

use plimsoll_api::{ClusterVersionStatus, UpdateHistory};
use serde::Serialize;

/// The median of this many updates is not thrown off by one that was stuck overnight.
const MOST_SAMPLES: usize = 5;

/// A rough estimate of an update's length.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Estimate {
    /// The median length of the cluster's latest updates.
    pub expected_seconds: i64,
    /// Always true, since a cluster with no earlier update gets no estimate.
    pub from_history: bool,
    /// How many updates that is the median of.
    pub samples: usize,
    /// That time, scaled by the share of manifests left. None once the update is overdue or
    /// failing, or waits for something unhealthy.
    pub remaining_seconds: Option<i64>,
    /// Whether it has taken half as long again as expected, and at least ten minutes more.
    pub slow: bool,
}

impl Estimate {
    /// Returns `None` if the history holds no comparable update.
    pub(super) fn new(
        status: &ClusterVersionStatus,
        elapsed: i64,
        percent_done: Option<usize>,
    ) -> Option<Self> {
        let lengths = status.history.windows(2).filter_map(ordinary_update_length);
        let mut lengths = Vec::from_iter(lengths.take(MOST_SAMPLES));
        lengths.sort_unstable();
        let expected = *lengths.get(lengths.len().checked_sub(1)? / 2)?;
        let slow = elapsed > expected + (expected / 2).max(600);
        let failing = status.condition("Failing").is_some_and(|c| !c.is_false());
        let remaining = match percent_done {
            Some(percent) => Some(expected * (100 - percent as i64) / 100),
            None => Some(expected - elapsed).filter(|left| *left > 0),
        };
        Some(Self {
            expected_seconds: expected,
            from_history: true,
            samples: lengths.len(),
            remaining_seconds: remaining.filter(|_| !slow && !failing),
            slow,
        })
    }
}

/// `entries` is a release and the one before it. An install, an update that replaced an unfinished
/// one and a change of image within one version all do different work, so they do not count.
fn ordinary_update_length(entries: &[UpdateHistory]) -> Option<i64> {
    let [to, from] = entries else { return None };
    let seconds = to.completion_time?.as_second() - to.started_time.as_second();
    let is_ordinary = to.is_completed() && from.is_completed() && to.version != from.version;
    (is_ordinary && seconds >= 0).then_some(seconds)
}
