//! The one writer of the ClusterVersion.

use std::{sync::Arc, time::Duration};

use plimsoll_api::{CapabilitiesStatus, ClusterVersion, ClusterVersionStatus};
use plimsoll_payload::capabilities_in_crd;
use plimsoll_runtime::{ApiError, Client, ErrorKind, Request, Resource, Watch};
use plimsoll_tasks::Backoff;
use serde_json::{Value, json};
use tokio::time::Instant;

use crate::{
    status::condition::{
        AVAILABLE, FAILING, INVALID, PROGRESSING, RECONCILIATION_ISSUES, RELEASE_ACCEPTED,
        RETRIEVED_UPDATES,
    },
    waits::{ANNOTATION, Waits},
};

/// The shortest interval between two writes that only report progress.
const WRITE_INTERVAL: Duration = Duration::from_secs(1);

pub(super) struct Writer {
    client: Client,
    cache: Watch<ClusterVersion>,
    /// When the last write was answered.
    wrote: Option<Instant>,
    /// What was last sent and what the server made of it. An older CRD drops fields that it does
    /// not know, and sending them again would never end.
    pruned: Option<(ClusterVersionStatus, ClusterVersionStatus)>,
    backoff: Backoff,
    /// The last failure, and when to try again.
    failure: Option<(String, Instant)>,
}

impl Writer {
    pub(super) fn new(client: &Client, cache: &Watch<ClusterVersion>) -> Self {
        Self {
            client: client.clone(),
            cache: cache.clone(),
            wrote: None,
            pruned: None,
            backoff: Backoff::new(Duration::from_millis(20), Duration::from_secs(5)),
            failure: None,
        }
    }

    /// Makes the server hold `status` and `waits`. `flush` skips every pause. The error is the time
    /// at which to decide and write again.
    pub(super) async fn write(
        &mut self,
        live: Arc<ClusterVersion>,
        status: ClusterVersionStatus,
        waits: &Waits,
        flush: bool,
    ) -> Result<(), Instant> {
        let same = status == live.status
            || (self.pruned.as_ref()).is_some_and(|(a, b)| *a == status && *b == live.status);
        let annotation = waits.annotation();
        if same && annotation.as_deref() == live.annotation(ANNOTATION) {
            return Ok(());
        }
        let paced = (self.wrote.map(|at| at + WRITE_INTERVAL))
            .filter(|_| !is_urgent(&live.status, &status));
        let due = self.failure.as_ref().map(|(_, at)| *at).or(paced);
        if let Some(due) = due.filter(|due| !flush && *due > Instant::now()) {
            return Err(due);
        }
        let status = (!same).then_some(status);
        match self.send(live.clone(), status, annotation).await {
            Ok(()) => {
                self.backoff.reset();
                (self.wrote, self.failure) = (Some(Instant::now()), None);
                Ok(())
            }
            Err(error) => Err(self.recover(&live, error).await),
        }
    }

    /// Merges `update` into `spec.desiredUpdate`, unless someone has changed the object meanwhile.
    pub(super) async fn request(
        &mut self,
        live: &ClusterVersion,
        update: Value,
    ) -> Result<(), Instant> {
        if let Some((_, due)) = self
            .failure
            .as_ref()
            .filter(|(_, due)| *due > Instant::now())
        {
            return Err(*due);
        }
        let patch = json!({
            "metadata": {"resourceVersion": live.metadata.resource_version},
            "spec": {"desiredUpdate": update},
        });
        match self.client.patch("", live.name(), &patch).await {
            Ok(patched) => {
                tracing::info!(
                    "requested the update to {} automatically",
                    update["version"]
                );
                self.keep(patched);
                Ok(())
            }
            Err(error) => Err(self.recover(live, error).await),
        }
    }

    async fn send(
        &mut self,
        mut live: Arc<ClusterVersion>,
        status: Option<ClusterVersionStatus>,
        annotation: Option<String>,
    ) -> Result<(), ApiError> {
        // The start times are stored first, so that a crash cannot lose that of a wait in the status.
        if annotation.as_deref() != live.annotation(ANNOTATION) {
            let patch = json!({"metadata": {
                "resourceVersion": live.metadata.resource_version,
                "annotations": {ANNOTATION: annotation},
            }});
            live = self.keep(self.client.patch("", live.name(), &patch).await?);
        }
        let Some(status) = status else {
            return Ok(());
        };
        let mut object = ClusterVersion::clone(&live);
        object.metadata.managed_fields = None;
        object.status = status.clone();
        let stored = match self.client.replace_status(&object).await {
            // The CRD lists the capabilities that it allows, and is itself part of the release.
            Err(error)
                if error.kind() == ErrorKind::Invalid
                    && status.capabilities != live.status.capabilities =>
            {
                let allowed = self.allowed(&status.capabilities).await;
                // A CRD that allows them all has only just been stored, and will soon take effect.
                let allowed = allowed.filter(|allowed| *allowed != status.capabilities);
                let is_final = allowed.is_some();
                object.status.capabilities = allowed.unwrap_or(live.status.capabilities.clone());
                let stored = self.keep(self.client.replace_status(&object).await?);
                if !is_final {
                    log_changes(&live.status, &stored.status);
                    return Err(error);
                }
                stored
            }
            stored => self.keep(stored?),
        };
        log_changes(&live.status, &stored.status);
        self.pruned = (stored.status != status).then(|| (status, stored.status.clone()));
        Ok(())
    }

    /// Those of `wanted` that the cluster's CRD lists, if it can be read.
    async fn allowed(&self, wanted: &CapabilitiesStatus) -> Option<CapabilitiesStatus> {
        let path = Resource::crds().path("", &Resource::of::<ClusterVersion>().to_string());
        let crd = self
            .client
            .send(&Request::get(path))
            .await
            .ok()?
            .json()
            .ok()?;
        let (listed, mut allowed) = (capabilities_in_crd(&crd)?, wanted.clone());
        for names in [
            &mut allowed.known_capabilities,
            &mut allowed.enabled_capabilities,
        ] {
            names.retain(|name| listed.contains(&name.as_str()));
        }
        Some(allowed)
    }

    fn keep(&self, object: ClusterVersion) -> Arc<ClusterVersion> {
        self.cache.record(object.clone());
        Arc::new(object)
    }

    async fn recover(&mut self, live: &ClusterVersion, error: ApiError) -> Instant {
        if error.kind() == ErrorKind::Conflict {
            // The watch may be stalled, so do not wait for it to bring the newer object.
            if let Ok(Some(newer)) = self.client.get("", live.name()).await {
                self.cache.record(newer);
            }
        } else if (self.failure.as_ref()).is_none_or(|(last, _)| last != error.message()) {
            tracing::warn!("cannot write the ClusterVersion: {error}");
        }
        let due = Instant::now() + self.backoff.next_delay();
        self.failure = Some((error.message().into(), due));
        due
    }
}

/// Whether more has changed than counts, messages and what is waited for.
fn is_urgent(before: &ClusterVersionStatus, after: &ClusterVersionStatus) -> bool {
    let has_changed = |type_| {
        let [before, after] = [before, after].map(|s| s.condition(type_).map(|c| &c.status));
        before != after
    };
    before.history != after.history
        || before.observed_generation != after.observed_generation
        || ([
            AVAILABLE,
            FAILING,
            PROGRESSING,
            RELEASE_ACCEPTED,
            INVALID,
            RETRIEVED_UPDATES,
        ]
        .into_iter())
        .any(has_changed)
}

fn log_changes(before: &ClusterVersionStatus, after: &ClusterVersionStatus) {
    for c in &after.conditions {
        let unchanged = before.condition(&c.type_).is_some_and(|was| {
            // Its message lists every wait, which Progressing already sums up.
            was == c || (c.type_ == RECONCILIATION_ISSUES && was.status == c.status)
        });
        if unchanged {
            continue;
        }
        tracing::info!(
            reason = c.reason,
            text = c.message,
            "{}={}",
            c.type_,
            c.status
        );
    }
}
