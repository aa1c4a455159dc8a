//! How watches wake the rollout, and the rollout the status.

use std::{collections::HashSet, sync::Arc};

use parking_lot::Mutex;
use plimsoll_runtime::Trigger;

/// Something that has changed, and that manifests may depend on.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Topic {
    /// A namespace, or a CRD of the API group, of this name.
    Created(String),
    /// The ClusterOperator of this name.
    Operator(String),
    EveryOperator,
    /// What the manifest at this place waited for.
    Manifest(usize),
    /// The Proxy, APIServer or Infrastructure.
    Settings,
}

#[derive(Clone, Default)]
pub(crate) struct Signals {
    /// The status should be decided again at once.
    pub(crate) urgent: Trigger,
    /// The status should be decided again soon.
    pub(crate) paced: Trigger,
    topics: Arc<Mutex<HashSet<Topic>>>,
    announced: Trigger,
}

impl Signals {
    pub(crate) fn new(urgent: Trigger) -> Self {
        Self {
            urgent,
            ..Self::default()
        }
    }

    pub(crate) fn announce(&self, topic: Topic) {
        self.topics.lock().insert(topic);
        self.announced.fire();
    }

    /// Everything announced since the last call. This is cancel safe.
    pub(super) async fn next_topics(&self) -> HashSet<Topic> {
        loop {
            let topics = std::mem::take(&mut *self.topics.lock());
            if !topics.is_empty() {
                return topics;
            }
            self.announced.fired().await;
        }
    }
}
