//! A requested release: the search for its signatures, and then the fetch of its payload.

use std::{sync::Arc, time::Duration};

use jiff::Timestamp;
use parking_lot::Mutex;
use plimsoll_api::ClusterVersion;
use plimsoll_featuregates::Gates;
use plimsoll_payload::{Payload, Selector, Warning};
use plimsoll_tasks::Backoff;
use serde_json::Value;
use tokio_util::task::AbortOnDropHandle;

use super::{
    context::Context,
    fetch::{Fetch, Fetched},
};
use crate::{
    admission::{Case, Contents, Event, Ruling, Signing, admit},
    signatures::custom_stores,
    status::{Refusal, Target},
};

pub(super) struct Candidate {
    target: Target,
    stores: Option<Value>,
    signing: Arc<Mutex<Signing>>,
    _search: Option<AbortOnDropHandle<()>>,
    /// `None` until the payload may be read.
    fetch: Option<Fetch>,
    /// The events of the last ruling, so that none is repeated.
    recorded_events: Vec<Event>,
}

impl Candidate {
    pub(super) fn new(
        context: &Context,
        cluster_version: &ClusterVersion,
        target: &Target,
    ) -> Self {
        let signing = match context.verifier.can_verify(&target.image) {
            _ if target.image == context.args.release_image => Signing::Own,
            Err(failure) => Signing::Failed(failure),
            Ok(()) => Signing::Pending,
        };
        let searches = signing == Signing::Pending;
        let signing = Arc::new(Mutex::new(signing));
        Self {
            target: target.clone(),
            stores: custom_stores(&cluster_version.spec).cloned(),
            _search: searches.then(|| search(context, cluster_version, target, signing.clone())),
            signing,
            fetch: None,
            recorded_events: Vec::new(),
        }
    }

    /// Whether the spec still requests this release, with the same signature stores.
    pub(super) fn serves(&self, cluster_version: &ClusterVersion, target: &Target) -> bool {
        self.target == *target && self.stores.as_ref() == custom_stores(&cluster_version.spec)
    }

    /// Judges the request by what has been found so far, and acts on the ruling.
    pub(super) fn judge(
        &mut self,
        context: &Context,
        cluster_version: &ClusterVersion,
        gates: &Gates,
        settled: bool,
        now: Timestamp,
    ) -> (Ruling, Option<Payload>) {
        let selector = context.policy.selector(cluster_version, gates);
        let fetched = (self.fetch.as_ref().and_then(Fetch::latest))
            .map(|fetched| fetched.and_then(|payload| check_selection(payload, &selector)));
        let mut case = Case::new(cluster_version, &self.target);
        (case.signing, case.settled) = (self.signing.lock().clone(), settled);
        case.contents = match &fetched {
            None => Contents::Pending,
            Some(Err((step, error))) => Contents::Failed(*step, error.clone()),
            Some(Ok(payload)) => Contents::Loaded {
                version: payload.release().version().into(),
                multi_architecture: payload.release().is_multi_architecture(),
            },
        };
        let deferred = fetched.iter().flatten().flat_map(Payload::deferred);
        case.warnings =
            (deferred.map(|file| Warning::Deferred(file.error().clone()).to_string())).collect();
        let ruling = admit(&case, now);
        if ruling.may_fetch && self.fetch.is_none() {
            self.fetch = Some(Fetch::start(context, &self.target));
            // The operator's own payload is there at once.
            return self.judge(context, cluster_version, gates, settled, now);
        }
        for event in ruling
            .events
            .iter()
            .filter(|e| !self.recorded_events.contains(e))
        {
            record(context, cluster_version, event);
        }
        self.recorded_events.clone_from(&ruling.events);
        (ruling, fetched.and_then(Result::ok))
    }
}

/// A release with no manifest for this cluster would be complete at once.
fn check_selection(payload: Payload, selector: &Selector) -> Fetched {
    let selection = payload.select(selector);
    let first = (selection.excluded().first()).filter(|_| selection.manifests().is_empty());
    match first.and_then(|first| Some((first.id(), first.exclusion()?))) {
        None => Ok(payload),
        Some((id, why)) => Err((
            Refusal::Loading,
            format!(
                "the release would apply nothing to this cluster: {id}, for one, is left out because {why}"
            ),
        )),
    }
}

/// Searches until it succeeds, since no event says that a signature has been published. A forced
/// request goes ahead either way, so it gets one short search.
fn search(
    context: &Context,
    cluster_version: &ClusterVersion,
    target: &Target,
    signing: Arc<Mutex<Signing>>,
) -> AbortOnDropHandle<()> {
    let (spec, target) = (cluster_version.spec.clone(), target.clone());
    let (mut verifier, changed) = (context.verifier.clone(), context.signals.urgent.clone());
    if target.force {
        verifier = verifier.with_time_limit(context.client.request_timeout() / 3);
    }
    AbortOnDropHandle::new(tokio::spawn(async move {
        let mut backoff = Backoff::new(Duration::from_millis(500), Duration::from_secs(30));
        loop {
            let found = verifier.verify(&spec, &target.image).await;
            if let Ok(verified) = &found
                && let Err(error) = verifier.keep(verified).await
            {
                tracing::warn!("cannot keep the signatures of {}: {error}", target.image);
            }
            let is_last = found.is_ok() || target.force;
            *signing.lock() = found.map_or_else(Signing::Failed, |_| Signing::Verified);
            changed.fire();
            if is_last {
                return;
            }
            tokio::time::sleep(backoff.next_delay()).await;
        }
    }))
}

pub(super) fn record(context: &Context, cluster_version: &ClusterVersion, event: &Event) {
    let (recorder, reason, message) = (&context.recorder, event.reason, &event.message);
    match event.is_warning {
        true => recorder.warning(cluster_version, reason, message),
        false => recorder.normal(cluster_version, reason, message),
    }
}
