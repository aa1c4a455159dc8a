//! The one writer of a ClusterOperator's status.

use std::{sync::Arc, time::Duration};

use jiff::Timestamp;
use parking_lot::Mutex;
use plimsoll_api::{ClusterOperator, ClusterOperatorStatus};
use plimsoll_conditions::Condition as _;
use plimsoll_runtime_core::{ApiError, Change, Client, ErrorKind, Query, Recorder, Trigger, Watch};
use plimsoll_versionstore::Versions;

use crate::{
    Pass, State,
    events::{Announcement, announce, log_changes, publish_metrics},
    lease::name_lease,
    machine::{OWN_CONDITIONS, target},
    next_status,
    state::extension_of,
};

const CONFLICT_RETRIES: usize = 4;
/// Most lost connections and conflicts are over before a write about them would be read.
const REPORT_RETRIES_AFTER: Duration = Duration::from_secs(5);

/// Decides a ClusterOperator's status from each [`Pass`], and writes it if it differs.
///
/// It reads the stored status once, and remembers its own decisions after that. So a status that could not be
/// written is not lost, and an object that is edited or deleted is put back as it was.
///
/// Under leader election, the status [names the Lease](crate::lease_of).
pub struct Reporter {
    client: Client,
    name: String,
    watch: Watch<ClusterOperator>,
    /// The status of our last write, which may still be in flight.
    sent: Arc<Mutex<Option<ClusterOperatorStatus>>>,
    recorder: Recorder,
    decided: ClusterOperatorStatus,
    /// What we or a predecessor last wrote; `None` until the object has been read.
    published: Option<ClusterOperatorStatus>,
    /// The versions and extra conditions of the last pass.
    target: Option<(Versions, Vec<String>)>,
    owns_extension: bool,
    logged_no_crd: bool,
    logged_other_controllers: bool,
}

impl Reporter {
    /// A reporter for the ClusterOperator `name`. When `trigger` fires, the object has changed: report again.
    pub fn new(client: &Client, name: &str, recorder: &Recorder, trigger: &Trigger) -> Self {
        let (sent, trigger) = (Arc::new(Mutex::new(None)), trigger.clone());
        let ours = Arc::clone(&sent);
        // If the echo of our own write began a pass, an error whose text varies would never rest.
        let observer = move |change: Change<'_, ClusterOperator>| match change {
            Change::Object {
                before,
                after: Some(after),
                ..
            } if ours.lock().as_ref() == Some(&after.status)
                && before
                    .is_none_or(|was| was.metadata.annotations == after.metadata.annotations) => {}
            _ => trigger.fire(),
        };
        Self {
            client: client.clone(),
            name: name.to_owned(),
            watch: Watch::observe(client, Query::of::<ClusterOperator>().name(name), observer),
            sent,
            recorder: recorder.clone(),
            decided: ClusterOperatorStatus::default(),
            published: None,
            target: None,
            owns_extension: false,
            logged_no_crd: false,
            logged_other_controllers: false,
        }
    }

    /// The status as last decided, or at first as stored. It fails if the object has never been read.
    pub async fn status(&mut self) -> Result<&ClusterOperatorStatus, ApiError> {
        if self.published.is_none() {
            self.watch.settled().await;
            let stored = self
                .watch
                .get("", &self.name)?
                .map(|live| live.status.clone())
                .unwrap_or_default();
            if self.watch.is_served() {
                if !stored.conditions.is_empty() || self.target.is_none() {
                    self.decided = stored.clone();
                    name_lease(&mut self.decided, None);
                }
                self.published = Some(stored);
            }
        }
        Ok(&self.decided)
    }

    /// An annotation of the ClusterOperator, as it was last seen.
    pub fn annotation(&self, key: &str) -> Option<String> {
        let live = self.watch.get("", &self.name).ok()??;
        live.metadata.annotations.as_ref()?.get(key).cloned()
    }

    /// The waits, failures and notes that stand.
    pub fn state(&self) -> State {
        State::of(&self.decided)
    }

    /// Decide the status and write it. After an error, call this or [`flush`](Self::flush) again.
    ///
    /// A pass that is Degraded as an `InvalidPass` is written, and then gives an error that says why.
    pub async fn report(&mut self, pass: &Pass) -> Result<(), ApiError> {
        let read = self.status().await.map(drop);
        self.adopt_other_controllers(pass);
        let next = next_status(&self.decided, pass, Timestamp::now());
        log_changes(&self.decided, &next);
        publish_metrics(&self.client, &self.name, &next);
        self.decided = next;
        self.target = Some((
            pass.versions.clone(),
            pass.conditions
                .iter()
                .map(|update| update.type_().to_owned())
                .collect(),
        ));
        self.owns_extension |= pass.extension.is_some();
        read?;
        self.flush().await?;
        (pass.mistake()).map_or(Ok(()), |mistake| {
            Err(ApiError::new(ErrorKind::Invalid, mistake))
        })
    }

    /// If other controllers report on the same object, only the stored status has their latest failures.
    fn adopt_other_controllers(&mut self, pass: &Pass) {
        let (Some(tasks), Ok(Some(live))) = (&pass.tasks, self.watch.get("", &self.name)) else {
            return;
        };
        let has_others = |status: &ClusterOperatorStatus| {
            !State::of(status)
                .tasks_of_others(target(status, pass), tasks)
                .is_empty()
        };
        if pass.exclusive || !has_others(&live.status) && !has_others(&self.decided) {
            return;
        }
        if !std::mem::replace(&mut self.logged_other_controllers, true) {
            tracing::warn!(
                "passes with different tasks report on ClusterOperator {}, so a version may be reported \
                 before all have finished; use a Syncer, or Pass::replace_tasks if tasks were renamed",
                self.name
            );
        }
        if self
            .published
            .as_ref()
            .is_some_and(|ours| *ours != live.status)
        {
            self.decided = live.status.clone();
            name_lease(&mut self.decided, None);
        }
    }

    /// Write the last decision, unless the cluster has it already.
    pub async fn flush(&mut self) -> Result<(), ApiError> {
        if !self.watch.is_served() {
            if !std::mem::replace(&mut self.logged_no_crd, true) {
                tracing::info!(
                    "no status is reported, because the cluster has no ClusterOperator CRD"
                );
            }
            return Ok(());
        }
        if self.target.is_none() || self.published.is_none() {
            return Ok(());
        }
        // An object that does not decode is read again, to give the same error or a repaired object.
        let mut live = self
            .watch
            .get("", &self.name)
            .map(|live| live.as_deref().cloned())
            .ok();
        let mut retries = 0;
        loop {
            match self.write(live.take()).await {
                Err(error) if is_stale(&error) && retries < CONFLICT_RETRIES => retries += 1,
                other => {
                    return other.map_err(|error| {
                        error.context(format_args!("cannot write ClusterOperator {}", self.name))
                    });
                }
            }
        }
    }

    async fn write(&mut self, cached: Option<Option<ClusterOperator>>) -> Result<(), ApiError> {
        let live = match cached {
            Some(live) => live,
            None => self.client.get::<ClusterOperator>("", &self.name).await?,
        };
        let mut object = match live {
            Some(live) => live,
            None => {
                self.client
                    .create(&ClusterOperator::new(&self.name))
                    .await?
            }
        };
        let status = self.merge(&object.status, Timestamp::now());
        if status != object.status {
            *self.sent.lock() = Some(status.clone());
            object.status = status;
            object = self.client.replace_status(&object).await?;
        }
        if let (Some(before), Some((versions, _))) =
            (self.published.replace(object.status.clone()), &self.target)
        {
            for event in announce(&self.name, &before, &object.status, versions) {
                match event {
                    Announcement::Version(message) => {
                        self.recorder
                            .normal(&object, "OperatorVersionChanged", &message)
                    }
                    Announcement::Degraded { reason, message } => {
                        self.recorder.warning(&object, &reason, &message)
                    }
                }
            }
        }
        self.watch.record(object);
        Ok(())
    }

    /// Our decision, with whatever other writers keep in the live status.
    fn merge(&self, live: &ClusterOperatorStatus, now: Timestamp) -> ClusterOperatorStatus {
        let mut status = live.clone();
        let extra = self
            .target
            .iter()
            .flat_map(|(_, types)| types)
            .map(String::as_str);
        for decided in OWN_CONDITIONS
            .into_iter()
            .chain(extra)
            .filter_map(|r#type| self.decided.condition(r#type))
        {
            let Some(current) = status
                .conditions
                .iter_mut()
                .find(|current| current.type_ == decided.type_)
            else {
                status.conditions.push(decided.clone());
                continue;
            };
            // The time follows the stored status, which may have missed a decision or been edited.
            if current.status() != decided.status() {
                let later = decided.last_transition_time >= current.last_transition_time;
                current.last_transition_time = if later {
                    decided.last_transition_time
                } else {
                    Some(plimsoll_api::whole_seconds(now))
                };
            }
            (current.status, current.reason, current.message) = (
                decided.status.clone(),
                decided.reason.clone(),
                decided.message.clone(),
            );
        }
        status.versions.clone_from(&self.decided.versions);
        status
            .related_objects
            .clone_from(&self.decided.related_objects);
        status.extension = Some(
            extension_of(if self.owns_extension {
                &self.decided
            } else {
                live
            })
            .into(),
        );
        let mut state = self.state();
        state
            .deadlines
            .forget_retries_after(now.saturating_sub(REPORT_RETRIES_AFTER).unwrap_or(now));
        state.store(&mut status);
        let lease = self.client.lease();
        name_lease(
            &mut status,
            lease.as_ref().map(|key| (key.namespace(), key.name())),
        );
        status
    }
}

fn is_stale(error: &ApiError) -> bool {
    matches!(
        error.kind(),
        ErrorKind::Conflict | ErrorKind::AlreadyExists | ErrorKind::NotFound
    )
}

impl std::fmt::Debug for Reporter {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Reporter")
            .field("name", &self.name)
            .field("decided", &self.decided)
            .finish_non_exhaustive()
    }
}
