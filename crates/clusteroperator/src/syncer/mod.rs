//! The status controller of an operator whose controllers run at once.

mod controller;
mod decide;
mod events;

use std::{pin::pin, sync::Arc, time::Duration};

use jiff::Timestamp;
use parking_lot::Mutex;
use plimsoll_api::{ClusterOperator, ManagementState, OperandVersion, RelatedObject};
use plimsoll_conditions::{Inertia, Reason};
use plimsoll_runtime_core::{ApiError, ErrorKind, Query, Recorder, Watch};
use plimsoll_tasks::Backoff;
use plimsoll_versionstore::VersionStore;
use tokio::time::sleep;

pub use controller::ControllerStatus;
use controller::Controllers;
use decide::{Inputs, Policy};

use crate::{
    State, StatusWriter,
    events::{log_changes, publish_metrics},
    lease::name_lease,
};

/// Folds the conditions on an operator's own resource into its ClusterOperator, as library-go's status
/// controller does, and reports the versions once the conditions agree with them.
///
/// New versions are reported in one write, when all of these hold:
///
/// - Every [controller](Self::controller) has reported in this process, and its conditions are stored.
/// - The store has a version for every [operand](Self::with_operands). With neither controllers nor operands,
///   it must have one named `operator`.
/// - Every `…Available` condition is True, and every `…Progressing` and `…Degraded` is False.
///
/// Until then the old versions stay and Progressing is True, and in an install Available is False.
#[derive(Debug)]
#[must_use = "a syncer does nothing until it is run"]
pub struct Syncer {
    policy: Policy,
    writer: StatusWriter,
    store: VersionStore,
    recorder: Recorder,
    controllers: Arc<Mutex<Controllers>>,
    /// As last read or written, so that a ClusterOperator that is edited or deleted gets them back.
    reported: Option<Vec<OperandVersion>>,
    /// The versions of a write whose reply has not come. It may have been stored all the same.
    unconfirmed: Option<Vec<OperandVersion>>,
}

impl Syncer {
    /// A syncer for the ClusterOperator `name`. `version` is the operator's own, `writer` names its resource, and
    /// the controllers put each operand's version in `store` once it has rolled out.
    pub fn new(
        name: &str,
        version: &str,
        writer: StatusWriter,
        store: &VersionStore,
        recorder: &Recorder,
    ) -> Self {
        Self {
            policy: Policy {
                name: name.to_owned(),
                version: version.to_owned(),
                operands: Vec::new(),
                related: Vec::new(),
                inertia: Inertia::default(),
                stale: Vec::new(),
                states: vec![ManagementState::Unmanaged, ManagementState::Removed],
                removes_versions: false,
            },
            writer,
            store: store.clone(),
            recorder: recorder.clone(),
            controllers: Arc::default(),
            reported: None,
            unconfirmed: None,
        }
    }

    /// Report no new version until the store has one for each of these names, unless the state is `Removed`.
    pub fn with_operands(mut self, names: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.policy
            .operands
            .extend(names.into_iter().map(Into::into));
        self
    }

    /// Always list these in `relatedObjects`.
    pub fn with_related(mut self, objects: impl IntoIterator<Item = RelatedObject>) -> Self {
        self.policy.related.extend(objects);
        self
    }

    /// Hide a Degraded condition for this long, in place of 2 minutes.
    pub fn with_inertia(mut self, inertia: Inertia) -> Self {
        self.policy.inertia = inertia;
        self
    }

    /// Ignore the conditions of these types, which earlier versions set, and remove them from the resource.
    pub fn with_stale_conditions(
        mut self,
        types: impl IntoIterator<Item = impl Into<String>>,
    ) -> Self {
        self.policy.stale.extend(types.into_iter().map(Into::into));
        self
    }

    /// Support only these states besides `Managed`. Any other is treated as `Managed`, and is Degraded.
    pub fn with_management_states(
        mut self,
        states: impl IntoIterator<Item = ManagementState>,
    ) -> Self {
        self.policy.states = states.into_iter().collect();
        self
    }

    /// When versions are reported, remove those that the store does not have. Name every operand with
    /// [`with_operands`](Self::with_operands), so that none is removed merely because it is late.
    pub fn with_version_removal(mut self) -> Self {
        self.policy.removes_versions = true;
        self
    }

    /// Register a controller, such as `Signer`. No new version is reported until it has reported.
    pub fn controller(&self, name: &str) -> ControllerStatus {
        let name = Reason::camel_case(name).to_string();
        self.controllers.lock().entry(name.clone()).or_default();
        ControllerStatus {
            name,
            writer: self.writer.clone(),
            controllers: Arc::clone(&self.controllers),
        }
    }

    /// Keep the ClusterOperator true until `stop` resolves, and then sync once more. A failed sync is logged and
    /// retried, and the error is that of the last one. It fails at once if the operator's version is empty.
    pub async fn run(mut self, stop: impl Future) -> Result<(), ApiError> {
        let name = self.policy.name.clone();
        if self.policy.version.is_empty() {
            let message = format!("the operator's version for ClusterOperator {name} is empty");
            return Err(ApiError::new(ErrorKind::Invalid, message));
        }
        let changed = self.writer.changed.clone();
        let query = Query::of::<ClusterOperator>().name(&name);
        let watch = Watch::start(&self.writer.client, query, &changed);
        let (mut stop, mut versions) = (pin!(stop), self.store.subscribe());
        let mut backoff = Backoff::new(Duration::from_millis(20), Duration::from_secs(30));
        loop {
            let pause = match self.sync(&watch).await {
                Ok(recheck_at) => {
                    backoff.reset();
                    let until = |time| {
                        Timestamp::now()
                            .duration_until(time)
                            .try_into()
                            .unwrap_or_default()
                    };
                    recheck_at.map_or(Duration::MAX, until)
                }
                Err(error) => {
                    if error.kind() != ErrorKind::Conflict {
                        tracing::warn!("cannot sync ClusterOperator {name}: {error}");
                    }
                    backoff.next_delay()
                }
            };
            tokio::select! {
                biased;
                _ = &mut stop => break,
                () = changed.fired() => {}
                _ = versions.changed() => {}
                () = sleep(pause) => {}
            }
        }
        self.sync(&watch).await.map(drop)
    }

    /// Gives the time at which to sync again if nothing happens.
    async fn sync(
        &mut self,
        watch: &Watch<ClusterOperator>,
    ) -> Result<Option<Timestamp>, ApiError> {
        watch.settled().await;
        let live = watch.get("", &self.policy.name)?;
        let (versions, controllers) = (self.store.snapshot(), self.controllers.lock().clone());
        let resource = match self.writer.cached().await {
            Ok(Some(object)) => Ok(object.data),
            Ok(None) => Err(format!("{} does not exist", self.writer)),
            Err(error) if error.is_transient() => return Err(error),
            Err(error) => Err(format!("{} cannot be read: {error}", self.writer)),
        };
        let has_resource = resource.is_ok();
        let mut recheck_at = None;
        if watch.is_served() {
            let inputs = Inputs {
                versions,
                controllers,
                resource,
            };
            recheck_at = self.report(watch, live.as_deref(), inputs).await?;
        }
        if has_resource {
            self.writer.remove(&self.policy.stale).await?;
        }
        Ok(recheck_at)
    }

    async fn report(
        &mut self,
        watch: &Watch<ClusterOperator>,
        live: Option<&ClusterOperator>,
        mut inputs: Inputs,
    ) -> Result<Option<Timestamp>, ApiError> {
        let (client, name) = (&self.writer.client, &self.policy.name);
        let mut previous = live.map(|live| live.status.clone()).unwrap_or_default();
        name_lease(&mut previous, None);
        // An operator that used a `Reporter` before may have left waits there.
        State::default().store(&mut previous);
        if let Some(stored) = self.unconfirmed.take_if(|sent| *sent == previous.versions) {
            self.reported = Some(stored);
        }
        previous.versions = self.reported.get_or_insert(previous.versions).clone();

        let mut decision = self.policy.decide(&previous, &inputs, Timestamp::now());
        if decision.status.versions != previous.versions {
            // The watch may lag behind a condition that was written before the version was recorded.
            inputs.resource = Ok(self.writer.refresh().await?.data);
            decision = self.policy.decide(&previous, &inputs, Timestamp::now());
        }
        let lease = client.lease();
        name_lease(
            &mut decision.status,
            lease.as_ref().map(|key| (key.namespace(), key.name())),
        );
        publish_metrics(client, name, &decision.status);
        if live.is_none_or(|live| live.status != decision.status) {
            let mut object = match live {
                Some(live) => live.clone(),
                None => client.create(&ClusterOperator::new(name)).await?,
            };
            if decision.status.versions != previous.versions {
                self.unconfirmed = Some(decision.status.versions.clone());
            }
            let before = std::mem::replace(&mut object.status, decision.status);
            let object = client.replace_status(&object).await?;
            (self.reported, self.unconfirmed) = (Some(object.status.versions.clone()), None);
            log_changes(&before, &object.status);
            events::record(&self.recorder, &before, &object);
            watch.record(object);
        }
        Ok(decision.recheck_at)
    }
}
