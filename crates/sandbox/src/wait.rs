//! Waiting for an object to reach a state, and recording the way there.

use std::time::{Duration, Instant};

use serde_json::Value;
use tokio::sync::watch;

use crate::{
    Cluster,
    error::{fail, must},
    feed::{Change, Task, follow},
};

/// How long a helper waits before it fails the test. It is long because CI machines are busy.
pub const PATIENCE: Duration = Duration::from_secs(60);

/// Asks `probe` until it gives a value. For what cannot be watched; prefer [`Cluster::wait_for`].
pub async fn eventually<T, F: Future<Output = Option<T>>>(
    what: &str,
    mut probe: impl FnMut() -> F,
) -> T {
    let (deadline, mut pause) = (Instant::now() + PATIENCE, Duration::from_millis(5));
    loop {
        match probe().await {
            Some(value) => return value,
            None if Instant::now() > deadline => fail(format!(
                "timed out after {PATIENCE:?} while waiting until {what}"
            )),
            None => tokio::time::sleep(pause).await,
        }
        pause = (pause * 2).min(Duration::from_millis(100));
    }
}

/// Every revision of one object since [`Cluster::record`]. Null stands for its absence.
#[derive(Debug)]
pub struct Recorder {
    cluster: Cluster,
    kind: String,
    name: String,
    recording: watch::Receiver<Recording>,
    _feed: Task,
}

#[derive(Debug, Default)]
struct Recording {
    revisions: Vec<Value>,
    lists: usize,
}

impl Cluster {
    /// Starts recording an object, which need not exist. The first revision is its present state.
    pub async fn record(&self, kind: &str, name: &str) -> Recorder {
        let (namespace, short) = name.split_once('/').unwrap_or(("default", name));
        let path = must(self.served(kind).await).collection(namespace);
        let (sender, mut recording) = watch::channel(Recording::default());
        let feed = follow(
            self,
            path,
            format!("fieldSelector=metadata.name%3D{short}"),
            move |change| {
                sender.send_modify(|recording| match change {
                    Change::Put(object) => recording.revisions.push(object),
                    Change::Deleted(_) => recording.revisions.push(Value::Null),
                    Change::Listed => {
                        recording.lists += 1;
                        if recording.revisions.is_empty() {
                            recording.revisions.push(Value::Null);
                        }
                    }
                });
            },
        );
        if tokio::time::timeout(
            PATIENCE,
            recording.wait_for(|recording| recording.lists > 0),
        )
        .await
        .is_err()
        {
            fail(format!("cannot list {kind} {name}"));
        }
        Recorder {
            cluster: self.clone(),
            kind: kind.to_owned(),
            name: name.to_owned(),
            recording,
            _feed: feed,
        }
    }

    /// Watches an object until `test` accepts it, and returns that revision. An absent object is
    /// null. After [`PATIENCE`] the test fails, showing `what` and the last revision.
    pub async fn wait_for(
        &self,
        kind: &str,
        name: &str,
        what: &str,
        test: impl FnMut(&Value) -> bool,
    ) -> Value {
        self.wait_for_within(PATIENCE, kind, name, what, test).await
    }

    /// Like [`wait_for`](Self::wait_for), with a time limit of your own.
    pub async fn wait_for_within(
        &self,
        limit: Duration,
        kind: &str,
        name: &str,
        what: &str,
        test: impl FnMut(&Value) -> bool,
    ) -> Value {
        self.record(kind, name)
            .await
            .find(0, limit, what, test)
            .await
    }

    /// Waits until an object's condition `condition` has this status.
    pub async fn wait_for_condition(
        &self,
        kind: &str,
        name: &str,
        condition: &str,
        status: &str,
    ) -> Value {
        let test = |object: &Value| crate::condition(object, condition)["status"] == status;
        self.wait_for(kind, name, &format!("{condition}={status}"), test)
            .await
    }
}

impl Recorder {
    /// Every revision up to the one that the server holds now.
    pub async fn revisions(&self) -> Vec<Value> {
        let from = self.recording.borrow().revisions.len().saturating_sub(1);
        let now = self.cluster.get(&self.kind, &self.name).await;
        let caught_up = |seen: &Value| {
            seen["metadata"]["resourceVersion"] == now["metadata"]["resourceVersion"]
        };
        self.find(from, PATIENCE, "the recording has caught up", caught_up)
            .await;
        self.recording.borrow().revisions.clone()
    }

    /// The successive values of one aspect of the object, without repeats.
    pub async fn changes<T: PartialEq>(&self, aspect: impl FnMut(&Value) -> T) -> Vec<T> {
        let mut values: Vec<_> = self.revisions().await.iter().map(aspect).collect();
        values.dedup();
        values
    }

    /// Waits for a revision, past or future, that `test` accepts.
    pub async fn wait_for(&self, what: &str, test: impl FnMut(&Value) -> bool) -> Value {
        self.find(0, PATIENCE, what, test).await
    }

    /// How often the watch could not resume, as after a restart of the API server. Revisions may be
    /// missing there.
    pub fn gaps(&self) -> usize {
        self.recording.borrow().lists.saturating_sub(1)
    }

    async fn find(
        &self,
        mut next: usize,
        limit: Duration,
        what: &str,
        mut test: impl FnMut(&Value) -> bool,
    ) -> Value {
        let (mut recording, deadline) =
            (self.recording.clone(), tokio::time::Instant::now() + limit);
        loop {
            let fresh = recording.borrow_and_update().revisions[next..].to_vec();
            next += fresh.len();
            if let Some(found) = fresh.into_iter().find(&mut test) {
                return found;
            }
            if !matches!(
                tokio::time::timeout_at(deadline, recording.changed()).await,
                Ok(Ok(()))
            ) {
                let mut last = recording
                    .borrow()
                    .revisions
                    .last()
                    .cloned()
                    .unwrap_or_default();
                if let Some(metadata) = last.get_mut("metadata").and_then(Value::as_object_mut) {
                    metadata.remove("managedFields");
                }
                fail(format!(
                    "timed out after {limit:?} while waiting on {} {} for: {what}\nit is now: {last:#}",
                    self.kind, self.name
                ));
            }
        }
    }
}
