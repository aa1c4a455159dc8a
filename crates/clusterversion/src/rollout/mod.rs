//! Applies one selection of one release, and keeps it applied.
//!
//! A graph of nodes takes each manifest through its first attempt, in order. From then on a
//! manifest is visited again only when an event names it, or its retry is due.

mod board;
mod driver;
mod duty;
mod index;
mod inventory;
mod mandate;
mod objects;
mod operators;
mod retries;
mod settings;
mod signals;
mod verdict;

use std::sync::{Arc, OnceLock};

use jiff::Timestamp;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::OwnerReference;
use parking_lot::Mutex;
use plimsoll_api::{ClusterOperator, ClusterVersion, Release};
use plimsoll_apply::{Applier, Options};
use plimsoll_inventory::{Contents, Keeper, Owner, Pruning};
use plimsoll_manifest::ObjectId;
use plimsoll_payload::{Order, Payload, Selection, Stage};
use plimsoll_runtime::{Client, Trigger, Watch};
use tokio::sync::Semaphore;
use tokio_util::task::AbortOnDropHandle;

use self::{board::Board, duty::Duty, index::Index, retries::Retries, settings::SettingsWatch};
pub(crate) use self::{
    board::Report,
    signals::{Signals, Topic},
};
use crate::{
    Issue, StartArgs, cluster,
    prepare::{self, Step},
    status::{self, Mode},
    waits::Waits,
};

/// What outlasts a rollout.
#[derive(Clone)]
pub(crate) struct Tools {
    client: Client,
    cluster_version: Watch<ClusterVersion>,
    /// That of the ClusterVersion.
    name: String,
    operators: Watch<ClusterOperator>,
    /// Bounds the writes to ClusterOperators that are in flight, each of which takes a connection.
    operator_writes: Arc<Semaphore>,
    signals: Signals,
    applier: Applier,
    keeper: Arc<tokio::sync::Mutex<Keeper>>,
    own_deployment: ObjectId,
    /// Fires when the applier or the keeper has seen a change.
    drift: Trigger,
}

impl Tools {
    pub(crate) fn new(
        client: &Client,
        args: &StartArgs,
        cluster_version: &Watch<ClusterVersion>,
        operators: &Watch<ClusterOperator>,
        signals: &Signals,
    ) -> Self {
        let drift = Trigger::new();
        let applier = Applier::new(client, cluster::apply_settings(&args.namespace), &drift);
        let reports = operators.clone();
        let keeper = Keeper::new(
            client,
            &applier,
            Owner::Release,
            cluster::OPERATOR,
            &args.namespace,
            &drift,
        )
        .with_operator_uids(move |name| reports.get("", name).ok()??.metadata.uid.clone());
        Self {
            client: client.clone(),
            cluster_version: cluster_version.clone(),
            name: args.name.clone(),
            operators: operators.clone(),
            operator_writes: Arc::new(Semaphore::new(8)),
            signals: signals.clone(),
            applier,
            keeper: Arc::new(keeper.into()),
            own_deployment: ObjectId::new("apps", "Deployment", &args.namespace, crate::NAME),
            drift,
        }
    }
}

/// What the nodes and repairs of one rollout share.
struct Work {
    tools: Tools,
    release: Release,
    steps: Vec<Step>,
    /// Until the keeper takes them.
    contents: Mutex<Contents>,
    pruning: Pruning,
    /// One for each step.
    duties: Vec<Duty>,
    /// Whether an earlier process may have known of a crash loop that the workload's status does not show.
    was_failing: bool,
    index: Index,
    stages: Vec<Stage>,
    settings: SettingsWatch,
    /// The ClusterVersion, as the owner of what is created.
    owner: Option<OwnerReference>,
    options: Options,
    retries: Mutex<Retries>,
    board: Mutex<Board>,
}

/// It starts when it is told to, and stops when it is dropped.
pub(crate) struct Rollout {
    work: Arc<Work>,
    task: OnceLock<Option<AbortOnDropHandle<()>>>,
}

impl Rollout {
    pub(crate) fn new(
        tools: &Tools,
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
        let mut board = Board::new(&steps, mode, waits, resumed);
        let deferred = payload.deferred().iter();
        board.deferred = deferred
            .map(|file| Issue::deferred(file, Timestamp::now()))
            .collect();
        let work = Work {
            release: release.clone(),
            duties: duty::duties(selection, &steps, &tools.own_deployment),
            contents: Mutex::new(prepare::contents(payload, &steps)),
            pruning: prepare::pruning(payload),
            was_failing: plimsoll_conditions::is_true(
                &cluster_version.status.conditions,
                status::condition::FAILING,
            ),
            board: Mutex::new(board),
            settings: SettingsWatch::new(&tools.client, &steps, &tools.signals),
            index: Index::new(&steps),
            stages: selection.stages(order),
            owner: owner.map(cluster::owner_reference),
            options: owner.map_or(Options::new(), cluster::apply_options),
            retries: Mutex::new(Retries::new(&tools.client, &tools.signals)),
            tools: tools.clone(),
            steps,
        };
        Self {
            work: Arc::new(work),
            task: OnceLock::new(),
        }
    }

    /// Starts, unless it has started or been halted. `stored` is what the server holds.
    pub(crate) fn begin(&self, stored: &Waits) {
        let Work {
            board,
            steps,
            tools,
            ..
        } = &*self.work;
        for at in board.lock().note_stored(stored, steps) {
            tools.signals.announce(Topic::Manifest(at));
        }
        let drive = || tokio::spawn(driver::drive(self.work.clone()));
        self.task
            .get_or_init(|| Some(AbortOnDropHandle::new(drive())));
    }

    pub(crate) fn halt(&self) {
        if let Some(task) = self.task.get_or_init(|| None) {
            task.abort();
        }
    }

    pub(crate) fn report(&self) -> Report {
        self.work.board.lock().report()
    }
}
