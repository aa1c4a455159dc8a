//! Which ClusterOperators belong to the release. The others are add-ons, with versions of their own.

use plimsoll_api::ClusterOperator;

use crate::snapshot::Snapshot;

const PROFILE_PREFIXES: [&str; 2] = [
    "include.release.openshift.io/",
    "exclude.release.openshift.io/",
];

/// Whether it has a release manifest's profile annotation, or is owned by the ClusterVersion.
pub fn has_release_metadata(operator: &ClusterOperator) -> bool {
    let metadata = &operator.metadata;
    let mut keys = metadata.annotations.iter().flat_map(|map| map.keys());
    let mut owners = metadata.owner_references.iter().flatten();
    keys.any(|key| {
        PROFILE_PREFIXES
            .iter()
            .any(|prefix| key.starts_with(prefix))
    }) || owners.any(|owner| owner.kind == "ClusterVersion")
}

impl Snapshot {
    /// Whether `operator` belongs to the release.
    ///
    /// A ClusterOperator that an old release created may have no [metadata](has_release_metadata)
    /// that says so. It then belongs if it reports a version that the release's operators can have
    /// now: the last completed one, or a later one.
    pub fn is_of_release(&self, operator: &ClusterOperator) -> bool {
        let Some(cluster) = &self.cluster_version else {
            return false;
        };
        let history = &cluster.status.history;
        let unfinished = history.iter().take_while(|entry| !entry.is_completed());
        let mut current = unfinished.chain(cluster.status.last_completed());
        let version = operator.status.version("operator");
        has_release_metadata(operator)
            || current.any(|entry| Some(entry.version.as_str()) == version)
    }
}
