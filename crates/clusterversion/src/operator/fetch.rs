//! Fetches a release's payload, and retries until that succeeds.

use std::{sync::Arc, time::Duration};

use parking_lot::Mutex;
use plimsoll_payload::{Payload, Source};
use plimsoll_runtime::Client;
use plimsoll_tasks::Backoff;
use tokio_util::task::AbortOnDropHandle;

use super::context::Context;
use crate::{
    StartArgs,
    admission::version_mismatch,
    cluster,
    prepare::check_awaiting,
    status::{Refusal, Target},
};

pub(super) type Fetched = Result<Payload, (Refusal, String)>;

/// A fetch in the background. It retries until it succeeds or is dropped: no event says that a
/// registry is back.
pub(super) struct Fetch {
    latest: Arc<Mutex<Option<Fetched>>>,
    _task: Option<AbortOnDropHandle<()>>,
}

impl Fetch {
    pub(super) fn start(context: &Context, target: &Target) -> Self {
        if let Some(own) = (context.own_payload.as_ref()).filter(|own| own.image() == target.image)
        {
            let latest = Arc::new(Mutex::new(Some(check_version(own.clone(), target))));
            return Self {
                latest,
                _task: None,
            };
        }
        let latest = Arc::<Mutex<_>>::default();
        let (client, args) = (context.client.clone(), context.args.clone());
        let (slot, changed, target) = (
            latest.clone(),
            context.signals.urgent.clone(),
            target.clone(),
        );
        let task = tokio::spawn(async move {
            let mut backoff = Backoff::new(Duration::from_millis(500), Duration::from_secs(30));
            loop {
                let fetched = attempt(&client, &args, &target).await;
                let succeeded = fetched.is_ok();
                *slot.lock() = Some(fetched);
                changed.fire();
                if succeeded {
                    return;
                }
                tokio::time::sleep(backoff.next_delay()).await;
            }
        });
        Self {
            latest,
            _task: Some(AbortOnDropHandle::new(task)),
        }
    }

    /// How the latest attempt ended, or `None` during the first.
    pub(super) fn latest(&self) -> Option<Fetched> {
        self.latest.lock().clone()
    }
}

async fn attempt(client: &Client, args: &StartArgs, target: &Target) -> Fetched {
    let source = if target.image == args.release_image {
        Source::folder(&args.payload.root)
    } else {
        let puller = cluster::puller(client).await;
        let puller = puller.map_err(|error| (Refusal::Retrieval, error.to_string()))?;
        let pulled = (puller.with_cache(&args.payload_cache).pull(&target.image)).await;
        (pulled.map_err(|error| (Refusal::Retrieval, error.to_string()))?).into_source()
    };
    let (image, profile) = (target.image.clone(), args.payload.profile.clone());
    match tokio::task::spawn_blocking(move || Payload::load_target(source, &image, &profile)).await
    {
        Ok(Ok(payload)) => match check_awaiting(payload) {
            Ok(payload) => check_version(payload, target),
            Err(errors) => Err((Refusal::Loading, errors.to_string())),
        },
        Ok(Err(error)) => Err((Refusal::Loading, error.to_string())),
        Err(error) => Err((Refusal::Loading, error.to_string())),
    }
}

fn check_version(payload: Payload, target: &Target) -> Fetched {
    match version_mismatch(payload.release().version(), target) {
        Some(error) => Err((Refusal::Version, error)),
        None => Ok(payload),
    }
}
