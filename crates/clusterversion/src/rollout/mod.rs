//! Applies one selection of one release, and keeps it applied.
//!
//! Groups of manifests make the first attempt at each, in order. From then on a
//! manifest is visited again only when an event names it, or its retry is due.

mod accepted;
mod access;
mod context;
mod driver;
mod index;
mod inventory;
mod object_check;
mod objects;
mod operators;
mod retries;
mod settings;
mod signals;
mod state;
mod wait_policy;

use std::sync::{Arc, OnceLock};

use jiff::Timestamp;
use parking_lot::Mutex;
use plimsoll_api::{ClusterVersion, Release};
use plimsoll_apply::Options;
use plimsoll_payload::{Order, Payload, Selection};
use tokio_util::task::AbortOnDropHandle;

use self::{
    context::RolloutContext, index::Index, retries::Retries, settings::SettingsWatch,
    state::RolloutState,
};
use crate::{
    Issue, cluster,
    prepare::{self, Step},
    status::{self, Mode},
    waits::Waits,
};

pub(crate) use self::{
    access::ClusterAccess,
    signals::{Signals, Topic},
    state::Report,
};

/// One rollout. It starts with [`begin`](Self::begin), and stops when it is dropped.
pub(crate) struct Rollout {
    rollout: Arc<RolloutContext>,
    task: OnceLock<Option<AbortOnDropHandle<()>>>,
}

impl Rollout {
    pub(crate) fn new(
        access: &ClusterAccess,
        cluster_version: &ClusterVersion,
        payload: &Payload,
        selection: &Selection,
        steps: Vec<Step>,
        mode: Mode,
    ) -> Self {
        let order = match mode {
            Mode::Updating => Order::ByRunLevel,
            Mode::Initializing | Mode::Reconciling => Order::Parallel,
        };
        let release = &Release::new(payload.release().version(), payload.image());
        let waits = Waits::read(cluster_version, &release.image);
        let resumed = status::is_recorded(&cluster_version.status, release);
        let owner = Some(cluster_version).filter(|_| selection.sets_owner_references());
        let mut state = RolloutState::new(&steps, mode, waits, resumed);
        let deferred = payload.deferred().iter();
        state.deferred = deferred
            .map(|file| Issue::deferred(file, Timestamp::now()))
            .collect();
        let rollout = RolloutContext {
            release: release.clone(),
            wait_policies: wait_policy::wait_policies(selection, &steps, &access.own_deployment),
            contents: Mutex::new(prepare::contents(payload, &steps)),
            pruning: prepare::pruning(payload),
            was_failing: plimsoll_conditions::is_true(
                &cluster_version.status.conditions,
                status::condition::FAILING,
            ),
            state: Mutex::new(state),
            settings: SettingsWatch::new(&access.client, &steps, &access.signals),
            index: Index::new(&steps),
            stages: selection.stages(order),
            owner: owner.map(cluster::owner_reference),
            options: owner.map_or(Options::new(), cluster::apply_options),
            retries: Mutex::new(Retries::new(&access.client, &access.signals)),
            access: access.clone(),
            steps,
        };
        Self {
            rollout: Arc::new(rollout),
            task: OnceLock::new(),
        }
    }

    /// Starts, unless it has started or been halted. `stored` is what the server holds.
    pub(crate) fn begin(&self, stored: &Waits) {
        let RolloutContext {
            state,
            steps,
            access,
            ..
        } = &*self.rollout;
        for at in state.lock().note_stored(stored, steps) {
            access.signals.announce(Topic::Manifest(at));
        }
        let drive = || tokio::spawn(driver::drive(self.rollout.clone()));
        self.task
            .get_or_init(|| Some(AbortOnDropHandle::new(drive())));
    }

    pub(crate) fn halt(&self) {
        if let Some(task) = self.task.get_or_init(|| None) {
            task.abort();
        }
    }

    pub(crate) fn report(&self) -> Report {
        self.rollout.state.lock().report()
    }
}
