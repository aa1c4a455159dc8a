//! Making sure, before a write, that the cluster still wants this release.

use std::time::Duration;

use plimsoll_api::ClusterVersion;
use tokio::time::sleep;

use super::Work;
use crate::status::is_recorded;

const PAUSE: Duration = Duration::from_millis(200);

impl Work {
    /// Waits while the newest entry of the history is, or may be, another release's.
    ///
    /// After a restore of etcd, every object looks as if it had drifted, and their watches may
    /// recover before the ClusterVersion's does. The operator drops this rollout once it notices.
    pub(super) async fn await_mandate(&self) {
        while !self.has_mandate().await {
            sleep(PAUSE).await;
        }
    }

    async fn has_mandate(&self) -> bool {
        let (cache, name) = (&self.tools.cluster_version, &self.tools.name);
        let names_us = |live: &ClusterVersion| is_recorded(&live.status, &self.release);
        if cache.trouble().is_none() {
            return (cache.get("", name))
                .map_or(true, |live| live.as_deref().is_some_and(names_us));
        }
        match Box::pin(self.tools.client.get("", name)).await {
            Ok(live) => live.as_ref().is_some_and(names_us),
            Err(error) => !error.is_transient(),
        }
    }
}
