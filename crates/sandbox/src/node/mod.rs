//! A cluster with one real node, on which pods run.

mod images;
mod machine;
mod namespaces;
mod packages;
mod pods;
mod private_registry;
mod runtime;

use std::{
    env, fs, io,
    ops::Deref,
    path::{Path, PathBuf},
    process::{Command, Stdio},
};

pub use images::Workload;
use machine::Machine;
pub(crate) use namespaces::Namespaces;
pub use private_registry::PrivateRegistry;
use serde::{Deserialize, Serialize};
use tokio::sync::OnceCell;

use crate::{Cluster, Error, Image, Need, error::must, registry::Pusher, skip};

/// The variable that names the folder of a node for [`Node::shared`] to attach to.
pub const SHARED_NODE: &str = "PLIMSOLL_NODE";

/// The name of the Node object.
const NAME: &str = "node";
/// The node's address. It is also the first of the service range, so that pods reach the API server
/// without kube-proxy.
pub(crate) const ADDRESS: &str = "10.0.0.1";

/// A control plane, a kubelet, containerd and a registry, in namespaces of their own. It
/// dereferences to its [`Cluster`], and ends with every pod when it is dropped or this process ends.
///
/// ```no_run
/// # async fn example() -> Result<(), plimsoll_sandbox::Error> {
/// use plimsoll_sandbox::{Node, Workload};
///
/// let node = Node::start().await?;
/// let image = node.push_workload("web:1", Workload::Serve).await;
/// node.kubectl(&["create", "deployment", "web", "--image", &image]).await;
/// # Ok(())
/// # }
/// ```
#[derive(Debug)]
pub struct Node {
    cluster: Cluster,
    pusher: Pusher,
    connection: Connection,
    machine: Option<Machine>,
}

/// What another process must know to use a node. It is kept in the node's folder.
#[derive(Debug, Serialize, Deserialize)]
struct Connection {
    /// The process through which containerd's namespaces are entered.
    runtime: u32,
    registry: String,
    busybox: PathBuf,
}

impl Connection {
    fn write(&self, dir: &Path) -> Result<(), Error> {
        let path = dir.join("node.json");
        let text = serde_json::to_vec(self).map_err(Error::file(&path))?;
        fs::write(&path, text).map_err(Error::file(&path))
    }

    fn read(dir: &Path) -> Result<Self, Error> {
        let path = dir.join("node.json");
        let text = fs::read(&path).map_err(Error::file(&path))?;
        serde_json::from_slice(&text).map_err(Error::file(&path))
    }
}

impl Node {
    /// Installs the programs that a node needs. [`Error::NoNode`] says why this machine can run none.
    pub async fn prepare() -> Result<(), Error> {
        machine::prepare().await
    }

    /// Starts an empty cluster and waits until its node takes pods. [`Error::NoNode`] says why this
    /// machine can run none.
    pub async fn start() -> Result<Self, Error> {
        let machine = Machine::start().await?;
        let mut node = Self::attach(machine.dir()).await?;
        node.machine = Some(machine);
        Ok(node)
    }

    /// The node that tests share: the one that `$PLIMSOLL_NODE` names, or else one for this process.
    /// Keep to a [namespace](Cluster::namespace), and to names and image tags of your own.
    pub async fn shared() -> Result<Self, Error> {
        static SHARED: OnceCell<Machine> = OnceCell::const_new();
        match env::var_os(SHARED_NODE) {
            Some(dir) => Self::attach(Path::new(&dir)).await,
            None => Self::attach(SHARED.get_or_try_init(Machine::start).await?.dir()).await,
        }
    }

    /// The node, or else `None` for a test that is [skipped](skip) because this machine can run
    /// none. Any other error fails the test.
    pub fn or_skip(started: Result<Self, Error>) -> Option<Self> {
        if let Err(error @ Error::NoNode(_)) = &started {
            skip(Need::Node, error.to_string());
            return None;
        }
        Some(must(started))
    }

    async fn attach(dir: &Path) -> Result<Self, Error> {
        let connection = Connection::read(dir)?;
        Ok(Self {
            cluster: Cluster::attach(dir).await?,
            pusher: Pusher::new(connection.registry.clone()),
            connection,
            machine: None,
        })
    }

    /// The registry's host and port, which are the same for the kubelet, for a `hostNetwork` pod and
    /// for a process of this machine.
    pub fn registry(&self) -> &str {
        &self.pusher.address
    }

    /// The pull spec of `name`, such as `web:1`, whether or not it has been pushed.
    pub fn pull_spec(&self, name: &str) -> String {
        self.pusher.pull_spec(name)
    }

    /// Pushes an image as `REPOSITORY:TAG`, and returns its pull spec by digest.
    pub async fn push(&self, name: &str, image: &Image) -> String {
        self.pusher.push(name, image).await
    }

    /// Pushes a small image as `REPOSITORY:TAG`, and returns its pull spec by tag. It holds busybox,
    /// and its log begins with `name`.
    pub async fn push_workload(&self, name: &str, workload: Workload) -> String {
        let image = must(workload.image(&self.connection.busybox, name));
        self.push(name, &image).await;
        self.pull_spec(name)
    }

    /// A command that runs a program as the node's root, among its mounts and processes and in its
    /// network.
    pub fn command(&self, program: &str) -> Command {
        runtime::command(self.connection.runtime, program)
    }
}

/// A [`Node`] of the test's own, or with `shared` the [shared](Node::shared) one. Where this machine
/// can run none, an early return from the test.
#[macro_export]
macro_rules! node_or_skip {
    () => {
        $crate::node_or_skip!(start)
    };
    ($how:ident) => {
        match $crate::Node::or_skip($crate::Node::$how().await) {
            Some(node) => node,
            None => return,
        }
    };
}

impl Deref for Node {
    type Target = Cluster;

    fn deref(&self) -> &Cluster {
        &self.cluster
    }
}

impl Drop for Node {
    fn drop(&mut self) {
        if !std::thread::panicking() {
            return;
        }
        // The test's own runtime is unwinding, and cannot be waited on.
        let dir = self.dir().to_owned();
        let report = std::thread::spawn(move || {
            let runtime = tokio::runtime::Builder::new_current_thread()
                .enable_all()
                .build();
            runtime
                .ok()?
                .block_on(async { Some(Cluster::attach(&dir).await.ok()?.describe_pods().await) })
        });
        eprint!("{}", report.join().ok().flatten().unwrap_or_default());
    }
}

/// What a command prints, or why it failed.
fn output(command: &mut Command) -> io::Result<String> {
    let name = command.get_program().display().to_string();
    let output = command
        .stdin(Stdio::null())
        .output()
        .map_err(|cause| io::Error::other(format!("cannot run {name}: {cause}")))?;
    if output.status.success() {
        return Ok(String::from_utf8_lossy(&output.stdout).into_owned());
    }
    let complaint = String::from_utf8_lossy(&output.stderr);
    Err(io::Error::other(format!(
        "{name} ended with {}: {}",
        output.status,
        complaint.trim()
    )))
}
