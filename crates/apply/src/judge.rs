//! Gathering what the health model needs to know of an object that was applied.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use plimsoll_health::{Diagnosis, Live, Readiness, Severity, being_deleted};
use plimsoll_manifest::Manifest;
use plimsoll_runtime::ApiError;

use crate::{
    Action, Applied, Applier, Target,
    pods::{PodWatch, WATCH_DELAY},
    record::Record,
};

impl Applier {
    /// Find out how a workload's pods are, though it may be ready. Only the first call for it does so.
    pub(crate) async fn inspect_pods(
        &self,
        target: &Target,
        manifest: &Manifest,
    ) -> Result<(), ApiError> {
        let listed = self.with_record(target, |record| {
            let live = record.live().filter(|_| !record.pods_inspected)?.clone();
            self.watch_pods(record, target, manifest, &live, Duration::ZERO);
            record.pods.as_ref().map(PodWatch::listed)
        });
        if let Some(listed) = listed {
            listed.await?;
            self.with_record(target, |record| record.pods_inspected = true);
        }
        Ok(())
    }

    /// `judged` says whether the object's state counts, or only that it exists.
    pub(crate) fn judge(
        &self,
        target: &Target,
        manifest: &Manifest,
        action: Action,
        judged: bool,
    ) -> Applied {
        self.with_record(target, |record| {
            let live = record.live().filter(|_| judged).cloned();
            let pods = (live.as_ref()).and_then(|l| self.diagnose(record, target, manifest, l));
            let finished = live.as_ref().is_some_and(|live| live.has_completed());
            let deletion = record.finalizers().filter(|_| !finished);
            let readiness = match (deletion, &live) {
                (Some(finalizers), _) => Readiness::Waiting(being_deleted(finalizers)),
                (_, Some(job)) if job.is_suspended() && !asks_for_suspension(manifest) => {
                    Readiness::Waiting("it has been suspended".to_owned())
                }
                (_, Some(live)) => live.readiness_with(pods.as_ref()),
                (None, None) => Readiness::Ready,
            };
            Applied {
                action,
                readiness,
                suspension: None,
                terminating: deletion.is_some(),
                rolling_out: judged && record.is_rolling_out(),
                contention: record.contention(Instant::now()),
                pods: pods.or_else(|| {
                    let failure = live.as_ref()?.replica_failure()?;
                    Some(Diagnosis::not_created(&failure.message))
                }),
                live,
            }
        })
    }

    /// Starts and ends the watch on a workload's pods. A crash loop keeps it open between crashes.
    fn diagnose(
        &self,
        record: &mut Record,
        target: &Target,
        manifest: &Manifest,
        live: &Arc<Live>,
    ) -> Option<Diagnosis> {
        record.pods.take_if(|watch| !watch.is_of(live));
        let found = record.pods.as_ref().and_then(|watch| watch.diagnosis(live));
        let crashing = (found.as_ref()).is_some_and(|f| f.severity() == Severity::CrashLoop);
        if live.readiness() == Readiness::Ready && !(crashing && live.runs_replicas()) {
            record.pods = None;
            return None;
        }
        self.watch_pods(record, target, manifest, live, WATCH_DELAY);
        found
    }

    fn watch_pods(
        &self,
        record: &mut Record,
        target: &Target,
        manifest: &Manifest,
        live: &Arc<Live>,
        delay: Duration,
    ) {
        if record.pods.is_none() && live.kind().has_pods() {
            let (store, id) = (Arc::downgrade(&self.store), manifest.id().clone());
            let wake = move || drop(store.upgrade().inspect(|store| store.wake(&id)));
            let (client, namespace) = (&self.store.client, target.key.namespace());
            record.pods = PodWatch::start(client, namespace, live, delay, wake);
        }
    }
}

/// A Job that somebody else has suspended still has its work to do.
fn asks_for_suspension(job: &Manifest) -> bool {
    job.to_value()["spec"]["suspend"] == true
}
