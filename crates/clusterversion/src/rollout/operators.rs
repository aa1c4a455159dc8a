//! ClusterOperators: the release creates them, and their operators fill them in.

use std::{collections::BTreeMap, sync::Arc};

use jiff::Timestamp;
use plimsoll_api::ClusterOperator;
use plimsoll_runtime::{ApiError, ErrorKind};
use serde_json::json;

use super::{context::RolloutContext, state::Visit};
use crate::{health, status::Mode};

impl RolloutContext {
    /// Creates the manifest's ClusterOperator if it is missing. An error is left for the
    /// manifest's own turn to report.
    pub(super) async fn precreate(&self, at: usize) {
        if let Ok(wanted) = self.wanted(at) {
            drop(self.ensure(&wanted).await);
        }
    }

    pub(super) async fn visit_operator(&self, at: usize) -> Visit {
        let judged = async {
            let wanted = self.wanted(at)?;
            let live = self.ensure(&wanted).await?;
            let mode = self.state.lock().mode();
            if let Some(live) = &live {
                self.set_left_behind(live, false).await?;
            }
            if let Some(live) = live.as_ref().filter(|_| mode == Mode::Reconciling) {
                self.merge_metadata(&wanted, live).await?;
            }
            let (name, versions) = (wanted.name(), &wanted.status.versions);
            Ok(health::operator(
                name,
                versions,
                live.as_deref(),
                mode,
                Timestamp::now(),
            ))
        };
        match judged.await {
            Ok(issue) => issue.map_or(Visit::Done, Visit::Unhealthy),
            Err(error) => self.failed(at, &error),
        }
    }

    fn wanted(&self, at: usize) -> Result<ClusterOperator, ApiError> {
        let wanted = serde_json::from_str(self.steps[at].manifest.json());
        let mut wanted: ClusterOperator =
            wanted.map_err(|e| ApiError::new(ErrorKind::Invalid, e))?;
        // The server refuses a namespace on a cluster-scoped object's path.
        wanted.metadata.namespace = None;
        let owners = wanted.metadata.owner_references.get_or_insert_default();
        if owners.is_empty() {
            owners.extend(self.owner.clone());
        }
        Ok(wanted)
    }

    /// The live object; `None` until its CRD is served, or if another writer has just created it.
    async fn ensure(
        &self,
        wanted: &ClusterOperator,
    ) -> Result<Option<Arc<ClusterOperator>>, ApiError> {
        let (client, cache) = (&self.access.client, &self.access.operators);
        let mut live = cache.get("", wanted.name())?;
        if live.is_none() && cache.is_served() {
            let mut object = wanted.clone();
            object.status = Default::default();
            live = self.write(client.create(&object)).await?;
        }
        let related = &wanted.status.related_objects;
        if let Some(blank) = live
            .as_deref()
            .filter(|live| live.status == Default::default())
            && !related.is_empty()
        {
            let mut object = blank.clone();
            object.status.related_objects.clone_from(related);
            live = self.write(client.replace_status(&object)).await?.or(live);
        }
        Ok(live)
    }

    async fn merge_metadata(
        &self,
        wanted: &ClusterOperator,
        live: &ClusterOperator,
    ) -> Result<(), ApiError> {
        type Map = Option<BTreeMap<String, String>>;
        let covers = |live: &Map, wanted: &Map| {
            (wanted.iter().flatten())
                .all(|(key, value)| live.as_ref().and_then(|map| map.get(key)) == Some(value))
        };
        let (wanted, name, live) = (&wanted.metadata, live.name(), &live.metadata);
        let mut owners = live.owner_references.clone().unwrap_or_default();
        let is_owned = !owners.is_empty();
        if (is_owned || wanted.owner_references.iter().all(Vec::is_empty))
            && covers(&live.labels, &wanted.labels)
            && covers(&live.annotations, &wanted.annotations)
        {
            return Ok(());
        }
        if !is_owned {
            owners.extend(wanted.owner_references.iter().flatten().cloned());
        }
        let patch = json!({"metadata": {
            "resourceVersion": live.resource_version,
            "labels": wanted.labels.clone().unwrap_or_default(),
            "annotations": wanted.annotations.clone().unwrap_or_default(),
            "ownerReferences": owners,
        }});
        self.write(self.access.client.patch("", name, &patch))
            .await
            .map(drop)
    }

    /// Losing a race to the operator is no error: its write brings an event, and another visit.
    pub(super) async fn write(
        &self,
        request: impl Future<Output = Result<ClusterOperator, ApiError>>,
    ) -> Result<Option<Arc<ClusterOperator>>, ApiError> {
        let _permit = self.access.operator_writes.acquire().await;
        match request.await {
            Ok(stored) => {
                self.access.operators.record(stored.clone());
                Ok(Some(Arc::new(stored)))
            }
            Err(error)
                if matches!(error.kind(), ErrorKind::AlreadyExists | ErrorKind::Conflict) =>
            {
                Ok(None)
            }
            Err(error) => Err(error),
        }
    }
}
