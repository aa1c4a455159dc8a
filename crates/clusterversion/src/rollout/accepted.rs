//! Making sure, before a write, that the cluster still wants this release.

use std::time::Duration;

use plimsoll_api::ClusterVersion;
use tokio::time::sleep;

use super::context::RolloutContext;
use crate::status::is_recorded;

const POLL_INTERVAL: Duration = Duration::from_millis(200);

impl RolloutContext {
    /// Waits while the newest entry of the history is, or may be, another release's.
    ///
    /// After a restore of etcd, every object looks as if it had drifted, and their watches may
    /// recover before the ClusterVersion's does. The operator drops this rollout once it notices.
    pub(super) async fn wait_until_accepted(&self) {
        while !self.is_accepted().await {
            sleep(POLL_INTERVAL).await;
        }
    }

    async fn is_accepted(&self) -> bool {
        let (cache, name) = (&self.access.cluster_version, &self.access.name);
        let names_release = |live: &ClusterVersion| is_recorded(&live.status, &self.release);
        if cache.trouble().is_none() {
            return (cache.get("", name))
                .map_or(true, |live| live.as_deref().is_some_and(names_release));
        }
        match Box::pin(self.access.client.get("", name)).await {
            Ok(live) => live.as_ref().is_some_and(names_release),
            Err(error) => !error.is_transient(),
        }
    }
}
