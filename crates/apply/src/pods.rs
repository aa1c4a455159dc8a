//! Watching a workload's pods, for as long as it is not ready.

use std::{collections::HashMap, sync::Arc, time::Duration};

use jiff::Timestamp;
use plimsoll_health::{Diagnosis, Kind, Live, Pod};
use plimsoll_runtime::{ApiError, Client, Item, Key, Query, Resource, WatchEvent, Watcher};
use serde::Deserialize;
use tokio::{sync::watch, time::sleep};
use tokio_util::task::AbortOnDropHandle;

/// A workload that is ready within this time costs no request for its pods.
pub(crate) const WATCH_DELAY: Duration = Duration::from_secs(1);
/// A page of pods is held whole, and some of them may belong to other workloads with the same labels.
const PAGE: u32 = 100;

/// How far the first list of pods has got.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
enum FirstList {
    #[default]
    Pending,
    /// It met a transient error, and is being retried.
    Retrying,
    /// It succeeded, or was refused for good.
    Ended,
}

/// What the watch has found.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Findings {
    listed: FirstList,
    pods: Option<Diagnosis>,
    /// Why the controller could not create a pod, if it has created none since.
    not_created: Option<Diagnosis>,
}

/// It ends when it is dropped.
#[derive(Debug)]
pub(crate) struct PodWatch {
    /// The workload's UID.
    uid: String,
    findings: watch::Receiver<Findings>,
    _task: AbortOnDropHandle<()>,
}

impl PodWatch {
    /// `changed` is called whenever [`diagnosis`](Self::diagnosis) may have another answer.
    pub(crate) fn start(
        client: &Client,
        namespace: &str,
        workload: &Arc<Live>,
        delay: Duration,
        changed: impl Fn() + Send + 'static,
    ) -> Option<Self> {
        let watcher = |kind, plural, narrow: &dyn Fn(Query) -> Query| {
            let query = Query::new(Resource::new("v1", kind, plural)).namespace(namespace);
            Some(Watcher::new(client.clone(), narrow(query).page_size(PAGE)))
        };
        let selector = workload.pod_selector()?;
        let failures = format!("involvedObject.uid={},reason=FailedCreate", workload.uid());
        let follower = Follower {
            pod_watcher: watcher("Pod", "pods", &|query| query.labels(&selector)),
            // A Deployment says so in a condition. The other controllers only record an event.
            event_watcher: watcher("Event", "events", &|query| query.fields(&failures))
                .filter(|_| workload.kind() != Kind::Deployment),
            workload: workload.clone(),
            unhealthy: HashMap::new(),
            listing: None,
            listed: FirstList::Pending,
            newest_pod: None,
            failure: None,
        };
        let (sender, findings) = watch::channel(Findings::default());
        let task = tokio::spawn(async move {
            sleep(delay).await;
            follower.follow(sender, changed).await;
        });
        Some(Self {
            uid: workload.uid().to_owned(),
            findings,
            _task: AbortOnDropHandle::new(task),
        })
    }

    pub(crate) fn is_of(&self, workload: &Live) -> bool {
        self.uid == workload.uid()
    }

    pub(crate) fn diagnosis(&self, workload: &Live) -> Option<Diagnosis> {
        let findings = self.findings.borrow();
        let not_created = findings.not_created.as_ref();
        let all = (findings.pods.iter()).chain(not_created.filter(|_| workload.lacks_pods()));
        all.min_by_key(|found| std::cmp::Reverse(found.severity()))
            .cloned()
    }

    /// Resolves once the pods have been listed, or may not be.
    pub(crate) fn listed(&self) -> impl Future<Output = Result<(), ApiError>> + use<> {
        let mut findings = self.findings.clone();
        async move {
            let settled = findings.wait_for(|findings| findings.listed != FirstList::Pending);
            match settled.await.map(|findings| findings.listed) {
                Ok(FirstList::Retrying) => Err(ApiError::new(
                    plimsoll_runtime::ErrorKind::Unsynced,
                    "its pods cannot be listed",
                )),
                _ => Ok(()),
            }
        }
    }
}

struct Follower {
    /// Each is `None` once the server has refused it: the status then omits that detail.
    pod_watcher: Option<Watcher>,
    event_watcher: Option<Watcher>,
    workload: Arc<Live>,
    /// The workload's pods that are unhealthy, or will be if nothing changes.
    unhealthy: HashMap<Key, Pod>,
    /// The same, of the list in progress.
    listing: Option<HashMap<Key, Pod>>,
    listed: FirstList,
    newest_pod: Option<Timestamp>,
    failure: Option<FailedCreate>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct FailedCreate {
    message: String,
    last_timestamp: Option<Timestamp>,
}

impl Follower {
    async fn follow(mut self, sender: watch::Sender<Findings>, changed: impl Fn()) {
        loop {
            let now = Timestamp::now();
            let failure = (self.failure.as_ref()).filter(|f| f.last_timestamp >= self.newest_pod);
            let findings = Findings {
                listed: self.listed,
                pods: Diagnosis::of(self.unhealthy.values(), now),
                not_created: failure.map(|failure| Diagnosis::not_created(&failure.message)),
            };
            if sender.send_replace(findings.clone()) != findings {
                changed();
            }
            let next = self
                .unhealthy
                .values()
                .filter_map(|pod| pod.next_change(now));
            let pause = next.min().map(|at| now.duration_until(at).unsigned_abs());
            tokio::select! {
                event = next_of(&mut self.pod_watcher) => self.take_pod(event),
                event = next_of(&mut self.event_watcher) => self.take_event(event),
                () = sleep(pause.unwrap_or(Duration::MAX)) => {}
            }
        }
    }

    fn take_pod(&mut self, event: WatchEvent) {
        match event {
            WatchEvent::Listing => self.listing = Some(HashMap::new()),
            WatchEvent::Listed(item) | WatchEvent::Changed(item) => self.observe_item(&item),
            WatchEvent::Deleted(item) => drop(self.unhealthy.remove(item.key())),
            WatchEvent::Synced(_) => {
                self.unhealthy = self.listing.take().unwrap_or_default();
                self.listed = FirstList::Ended;
            }
            WatchEvent::Failed(error) if !error.is_transient() => {
                tracing::info!("the status cannot say why pods do not run: {error}");
                self.unhealthy.clear();
                (self.pod_watcher, self.listed) = (None, FirstList::Ended);
            }
            WatchEvent::Failed(_) if self.listed == FirstList::Pending => {
                self.listed = FirstList::Retrying
            }
            _ => {}
        }
    }

    fn observe_item(&mut self, item: &Item) {
        let (pods, now) = (
            self.listing.as_mut().unwrap_or(&mut self.unhealthy),
            Timestamp::now(),
        );
        pods.remove(item.key());
        let ours = |pod: &Pod| pod.belongs_to(&self.workload);
        let Some(pod) = item.decode::<Pod>().ok().filter(ours) else {
            return;
        };
        self.newest_pod = self.newest_pod.max(pod.created());
        if pod.next_change(now).is_some() || Diagnosis::of([&pod], now).is_some() {
            pods.insert(item.key().clone(), pod);
        }
    }

    fn take_event(&mut self, event: WatchEvent) {
        match event {
            WatchEvent::Listed(item) | WatchEvent::Changed(item) => {
                let all = self.failure.take().into_iter().chain(item.decode().ok());
                self.failure = all.max_by_key(|failure| failure.last_timestamp);
            }
            WatchEvent::Failed(error) if !error.is_transient() => self.event_watcher = None,
            _ => {}
        }
    }
}

async fn next_of(watcher: &mut Option<Watcher>) -> WatchEvent {
    match watcher {
        Some(watcher) => watcher.next().await,
        None => std::future::pending().await,
    }
}
