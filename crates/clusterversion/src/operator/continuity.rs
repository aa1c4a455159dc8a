//! Noticing that the ClusterVersion's history is not the one that this process last saw.

use std::sync::Arc;

use plimsoll_api::{ClusterVersion, Release, UpdateHistory};

/// What has become of the history.
pub(super) enum History {
    /// It goes on from where it was, or starts with an install.
    Continues,
    /// It is an earlier one, as after a restore of etcd. It stands.
    Rewound,
    /// It is gone, as when the object is deleted and put back. This ClusterVersion still had it.
    Lost(Arc<ClusterVersion>),
}

/// The latest ClusterVersion that had a history.
#[derive(Default)]
pub(super) struct LastHistory(Option<Arc<ClusterVersion>>);

impl LastHistory {
    /// `own` is the release that the process came in.
    pub(super) fn observe(&mut self, live: &Arc<ClusterVersion>, own: &Release) -> History {
        let history = &live.status.history;
        if history.is_empty() {
            // Installing our own release afresh is safe only if no other has ever been accepted.
            let only_own = |seen: &mut Arc<ClusterVersion>| {
                (seen.status.history.iter()).all(|entry| entry.image == own.image)
            };
            self.0.take_if(only_own);
            return self.0.clone().map_or(History::Continues, History::Lost);
        }
        let seen = self.0.replace(live.clone());
        match seen.as_ref().and_then(|seen| seen.status.history.first()) {
            Some(newest) if !history.iter().any(|entry| continues(entry, newest)) => {
                History::Rewound
            }
            _ => History::Continues,
        }
    }
}

/// Whether `entry` is `seen`, or what has since become of it.
fn continues(entry: &UpdateHistory, seen: &UpdateHistory) -> bool {
    entry.started_time == seen.started_time
        && (entry.image == seen.image || seen.image.is_empty())
        && (entry.is_completed() || !seen.is_completed())
}
