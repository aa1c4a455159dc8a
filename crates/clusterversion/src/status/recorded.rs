//! Matching a release with an entry of the history.

use plimsoll_api::{ClusterVersionStatus, Release, UpdateHistory};

/// Whether `entry` is about `release`. Old entries may lack a version or an image.
pub(super) fn is_entry_of(entry: &UpdateHistory, release: &Release) -> bool {
    let same = |a: &str, b: &str| !a.is_empty() && a == b;
    let compatible = |a: &str, b: &str| a.is_empty() || b.is_empty() || a == b;
    (same(&entry.image, &release.image) && compatible(&entry.version, &release.version))
        || (same(&entry.version, &release.version) && entry.image.is_empty())
}

/// Whether `status` already records `release` as the accepted one.
pub fn is_recorded(status: &ClusterVersionStatus, release: &Release) -> bool {
    (status.history.first()).is_some_and(|newest| is_entry_of(newest, release))
}
