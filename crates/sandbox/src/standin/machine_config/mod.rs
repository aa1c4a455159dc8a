//! Simulates the machine-config controller and daemon on real Node objects.

mod installer;
mod nodes;
mod render;
mod snapshot;

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
    time::{Duration, Instant},
};

use futures::{StreamExt, stream};
pub use installer::MachineConfigRelease;
use parking_lot::Mutex;
use serde_json::{Value, json};
use tokio::sync::{Notify, mpsc};

use self::snapshot::{Kind, Snapshot};
use crate::{
    Cluster,
    feed::{Task, follow},
};

/// The namespace of the machine-config operator and its operands.
pub const MCO_NAMESPACE: &str = "openshift-machine-config-operator";

const API_VERSION: &str = "machineconfiguration.openshift.io/v1";
const WRITES_IN_FLIGHT: usize = 16;

/// A label or annotation of the machine-config API.
fn key(name: &str) -> String {
    format!("machineconfiguration.openshift.io/{name}")
}

/// Renders each pool's configuration and moves its nodes to it, until this is dropped.
///
/// It simulates the controller whose Deployment last rolled out, so it needs a
/// [`Kubelet`](crate::Kubelet) beside it.
#[derive(Debug)]
pub struct Pools {
    cluster: Cluster,
    script: Arc<Mutex<Script>>,
    edited: Arc<Notify>,
    _task: Task,
}

/// The settings that the test has given the simulator.
#[derive(Debug, Default)]
struct Script {
    stamps_pull_spec: bool,
    build_version: Option<String>,
    render_delay: Duration,
    /// When the controller may render the ControllerConfig that it last completed.
    renders_at: Option<Instant>,
    /// Why the controller renders for no pool at present.
    refusal: Option<String>,
    frozen: bool,
    pace: Duration,
    render_failures: BTreeMap<String, String>,
    node_failures: BTreeMap<String, String>,
    /// How many more nodes of a held pool may come up.
    allowances: BTreeMap<String, usize>,
    /// The nodes, each with a configuration, that an allowance has been spent on.
    allowed: BTreeSet<(String, String)>,
    node_counts: BTreeMap<String, usize>,
}

impl Cluster {
    /// Starts the pool simulator. The CRDs and the pools may arrive later.
    pub fn pools(&self) -> Pools {
        let (script, edited) = (Arc::<Mutex<Script>>::default(), Arc::new(Notify::new()));
        let task = Task::spawn(run(self.clone(), script.clone(), edited.clone()));
        Pools {
            cluster: self.clone(),
            script,
            edited,
            _task: task,
        }
    }
}

impl Pools {
    fn edit<T>(&self, edit: impl FnOnce(&mut Script) -> T) -> T {
        self.edited.notify_one();
        edit(&mut self.script.lock())
    }

    /// Creates a custom pool, which takes the workers' MachineConfigs and its own.
    pub async fn add_pool(&self, name: &str) {
        let roles = json!({"key": key("role"), "operator": "In", "values": ["worker", name]});
        let spec = json!({
            "machineConfigSelector": {"matchExpressions": [roles]},
            "nodeSelector": {"matchLabels": {format!("node-role.kubernetes.io/{name}"): ""}},
        });
        let pool = json!({"apiVersion": API_VERSION, "kind": "MachineConfigPool", "metadata": {"name": name}, "spec": spec});
        self.cluster.create(&pool).await;
    }

    /// Creates Nodes with a pool's role, named `POOL-0`, `POOL-1` and so on.
    pub async fn add_nodes(&self, pool: &str, count: usize) {
        let end = self.edit(|script| {
            *script
                .node_counts
                .entry(pool.to_owned())
                .and_modify(|n| *n += count)
                .or_insert(count)
        });
        let create = |index| async move {
            let mut labels = json!({format!("node-role.kubernetes.io/{pool}"): ""});
            if pool != "master" {
                labels["node-role.kubernetes.io/worker"] = "".into();
            }
            let metadata = json!({"name": format!("{pool}-{index}"), "labels": labels});
            let status = json!({"conditions": [{"type": "Ready", "status": "True"}]});
            self.cluster.create(&json!({"apiVersion": "v1", "kind": "Node", "metadata": metadata, "status": status})).await;
        };
        stream::iter(end - count..end)
            .for_each_concurrent(WRITES_IN_FLIGHT, create)
            .await;
    }

    /// Sets a pool's `spec.paused`, as an administrator would.
    pub async fn pause(&self, pool: &str, paused: bool) {
        self.cluster
            .patch(
                "MachineConfigPool",
                pool,
                json!({"spec": {"paused": paused}}),
            )
            .await;
    }

    /// Keeps a pool's nodes from coming up, whether they join or reboot.
    pub fn hold(&self, pool: &str) {
        self.edit(|script| script.allowances.insert(pool.to_owned(), 0));
    }

    /// Lets `count` more nodes of a pool come up, and holds the rest.
    pub fn allow(&self, pool: &str, count: usize) {
        self.edit(|script| *script.allowances.entry(pool.to_owned()).or_default() += count);
    }

    /// Ends a [`hold`](Self::hold).
    pub fn release(&self, pool: &str) {
        self.edit(|script| script.allowances.remove(pool));
    }

    /// Has a node's daemon report `Degraded` with this text.
    pub fn degrade(&self, node: &str, reason: &str) {
        self.edit(|script| {
            script
                .node_failures
                .insert(node.to_owned(), reason.to_owned())
        });
    }

    /// Has a pool's rendering fail with this message.
    pub fn fail_rendering(&self, pool: &str, message: &str) {
        self.edit(|script| {
            script
                .render_failures
                .insert(pool.to_owned(), message.to_owned())
        });
    }

    /// Ends the failure of the node or pool of this name.
    pub fn mend(&self, name: &str) {
        self.edit(|script| {
            (
                script.node_failures.remove(name),
                script.render_failures.remove(name),
            )
        });
    }

    /// While frozen, the controller completes the ControllerConfig and touches nothing else.
    pub fn freeze(&self, frozen: bool) {
        self.edit(|script| script.frozen = frozen);
    }

    /// Whether to write `generated-by-controller-image`. Upstream's controller does not.
    pub fn stamp_pull_spec(&self, stamp: bool) {
        self.edit(|script| script.stamps_pull_spec = stamp);
    }

    /// Sets the controller's build version, which otherwise follows from its image. As upstream's does, it renders
    /// only while the ControllerConfig's `generated-by-version` is that version.
    pub fn require_build_version(&self, version: &str) {
        self.edit(|script| script.build_version = Some(version.to_owned()));
    }

    /// Renders this long after completing a ControllerConfig. Upstream's controller takes 5 seconds.
    pub fn set_render_delay(&self, delay: Duration) {
        self.edit(|script| script.render_delay = delay);
    }

    /// Pauses between rounds of writes, so that a person can follow them.
    pub fn set_pace(&self, pause: Duration) {
        self.edit(|script| script.pace = pause);
    }
}

async fn run(cluster: Cluster, script: Arc<Mutex<Script>>, edited: Arc<Notify>) {
    let (sender, mut changes) = mpsc::unbounded_channel();
    let _feeds = Kind::ALL.map(|kind| {
        let sender = sender.clone();
        follow(
            &cluster,
            kind.collection(),
            kind.query().to_owned(),
            move |change| drop(sender.send((kind, change))),
        )
    });
    let mut snapshot = Snapshot::default();
    loop {
        while let Ok((kind, change)) = changes.try_recv() {
            snapshot.note(kind, change);
        }
        let (writes, pace, renders_at) = {
            let mut script = script.lock();
            (
                plan(&mut snapshot, &mut script),
                script.pace,
                script.renders_at,
            )
        };
        if writes.is_empty() {
            tokio::select! {
                Some((kind, change)) = changes.recv() => snapshot.note(kind, change),
                () = edited.notified() => {}
                () = tokio::time::sleep_until(renders_at.unwrap_or_else(Instant::now).into()), if renders_at.is_some() => {}
            }
            continue;
        }
        let send = |write: snapshot::Write| {
            let cluster = cluster.clone();
            async move {
                (
                    write.kind,
                    cluster
                        .request(write.method, &write.path, Some(&write.body))
                        .await,
                )
            }
        };
        let replies: Vec<_> = stream::iter(writes)
            .map(send)
            .buffer_unordered(WRITES_IN_FLIGHT)
            .collect()
            .await;
        let mut pause = pace;
        for (kind, reply) in replies {
            match reply {
                Ok(object) => snapshot.put(kind, object),
                Err(error) => {
                    if matches!(error.code(), Some(400 | 422 | 500)) {
                        eprintln!("the pool simulator's write was refused: {error}");
                    }
                    pause = pause.max(Duration::from_millis(50));
                }
            }
        }
        tokio::time::sleep(pause).await;
    }
}

/// The next round of writes. Nodes move only when everything before them is in place.
fn plan(snapshot: &mut Snapshot, script: &mut Script) -> Vec<snapshot::Write> {
    if !snapshot.is_listed() {
        return Vec::new();
    }
    snapshot.notice_controller();
    let writes = render::plan(snapshot, script);
    if writes.is_empty() && !script.frozen {
        nodes::plan(snapshot, script)
    } else {
        writes
    }
}

fn annotation<'a>(object: &'a Value, name: &str) -> &'a str {
    crate::cluster::text(&object["metadata"]["annotations"][key(name)])
}
