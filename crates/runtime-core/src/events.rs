//! Kubernetes events, sent in the background.

use std::time::Duration;

use k8s_openapi::api::core::v1::Event;
use plimsoll_tasks::Backoff;
use serde_json::{Value, json};
use tokio::sync::{mpsc, oneshot};

use crate::{Client, ErrorKind, Request, Resource};

const QUEUE_LENGTH: usize = 256;
const ATTEMPTS: usize = 6;
const MAX_MESSAGE_BYTES: usize = 4096;

enum Job {
    Send { namespace: String, event: Value },
    Flush(oneshot::Sender<()>),
}

/// Records events without making the caller wait. An event that cannot be delivered is logged and dropped.
#[derive(Clone, Debug)]
pub struct Recorder {
    queue: mpsc::Sender<Job>,
    component: String,
    namespace: String,
}

impl Recorder {
    /// A recorder that names `component` as the source.
    pub fn new(client: &Client, component: &str) -> Self {
        let (queue, mut jobs) = mpsc::channel(QUEUE_LENGTH);
        let client = client.clone();
        tokio::spawn(async move {
            while let Some(job) = jobs.recv().await {
                match job {
                    Job::Send { namespace, event } => deliver(&client, &namespace, &event).await,
                    Job::Flush(done) => drop(done.send(())),
                }
            }
        });
        Self {
            queue,
            component: component.to_owned(),
            namespace: String::new(),
        }
    }

    /// Put the events of cluster-scoped objects in this namespace, and not in `default`.
    #[must_use]
    pub fn in_namespace(mut self, namespace: &str) -> Self {
        namespace.clone_into(&mut self.namespace);
        self
    }

    /// Record a `Normal` event.
    pub fn normal<K: kube::Resource<DynamicType = ()>>(
        &self,
        object: &K,
        reason: &str,
        message: &str,
    ) {
        self.record(object, "Normal", reason, message);
    }

    /// Record a `Warning` event.
    pub fn warning<K: kube::Resource<DynamicType = ()>>(
        &self,
        object: &K,
        reason: &str,
        message: &str,
    ) {
        self.record(object, "Warning", reason, message);
    }

    /// Wait until the events recorded so far have been delivered or dropped.
    pub async fn flush(&self) {
        let (done, flushed) = oneshot::channel();
        if self.queue.send(Job::Flush(done)).await.is_ok() {
            let _ = flushed.await;
        }
    }

    fn record<K: kube::Resource<DynamicType = ()>>(
        &self,
        object: &K,
        r#type: &str,
        reason: &str,
        message: &str,
    ) {
        let mut involved = object.object_ref(&());
        // The server wants an event in its object's namespace, or in `default` for an object with none.
        involved.namespace = involved
            .namespace
            .or_else(|| Some(self.namespace.clone()))
            .filter(|name| !name.is_empty());
        let namespace = involved
            .namespace
            .clone()
            .unwrap_or_else(|| "default".to_owned());
        let name = involved.name.as_deref().unwrap_or_default();
        let now = jiff::Timestamp::now();
        let time = format!("{now:.0}");
        let event = json!({
            "metadata": {"name": format!("{}.{:x}", &name[..name.floor_char_boundary(200)], now.as_nanosecond())},
            "involvedObject": involved,
            "type": r#type,
            "reason": reason,
            "message": &message[..message.floor_char_boundary(MAX_MESSAGE_BYTES)],
            "source": {"component": self.component},
            "firstTimestamp": time,
            "lastTimestamp": time,
            "count": 1,
        });
        if self.queue.try_send(Job::Send { namespace, event }).is_err() {
            tracing::warn!(reason, "an event was dropped: too many are waiting");
        }
    }
}

async fn deliver(client: &Client, namespace: &str, event: &Value) {
    let request = Request::create(
        Resource::of::<Event>().path(namespace, ""),
        event.to_string(),
    )
    .metadata_only();
    let mut backoff = Backoff::new(Duration::from_millis(100), Duration::from_secs(5));
    for attempt in 1..=ATTEMPTS {
        match client.send(&request).await {
            Ok(_) => return,
            // The reply to an earlier attempt was lost.
            Err(error) if error.kind() == ErrorKind::AlreadyExists => return,
            Err(error) if error.is_transient() && attempt < ATTEMPTS => {
                tokio::time::sleep(backoff.next_delay()).await
            }
            Err(error) => return tracing::warn!("an event was dropped: {error}"),
        }
    }
}
