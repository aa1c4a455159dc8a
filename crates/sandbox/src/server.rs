//! Starts and stops etcd and kube-apiserver.

use std::{
    env, fs,
    net::TcpListener,
    ops::Deref,
    path::Path,
    process::Command,
    time::{Duration, Instant},
};

use rustix::process::{Pid, Signal, kill_process};
use tokio::sync::OnceCell;

use crate::{
    Cluster, Error, Program, audit,
    cleanup::{OwnedChild, Scratch},
    identity::Authority,
    node::{ADDRESS, Namespaces},
    programs::api_server,
};

/// The variable that names the folder of a sandbox for [`Sandbox::shared`] to attach to.
pub const SHARED_SANDBOX: &str = "PLIMSOLL_SANDBOX";

pub(crate) const START_TIMEOUT: Duration = Duration::from_secs(180);

/// The folder of a copy of etcd's data.
const BACKUP: &str = "etcd-backup";

/// An etcd and a kube-apiserver of one's own, stopped on drop. It dereferences to its [`Cluster`].
#[derive(Debug)]
pub struct Sandbox {
    cluster: Cluster,
    servers: Servers,
}

impl Sandbox {
    /// Starts an empty cluster and waits until it is ready.
    pub async fn start() -> Result<Self, Error> {
        let servers = Servers::start().await?;
        Ok(Self {
            cluster: Cluster::attach(servers.dir.path()).await?,
            servers,
        })
    }

    /// The cluster that tests share: the one that `$PLIMSOLL_SANDBOX` names, or else one for this
    /// process. Keep to a [namespace](Cluster::namespace) and names of your own in it.
    pub async fn shared() -> Result<Cluster, Error> {
        static SHARED: OnceCell<Servers> = OnceCell::const_new();
        match env::var_os(SHARED_SANDBOX) {
            Some(dir) => Cluster::attach(Path::new(&dir)).await,
            None => Cluster::attach(SHARED.get_or_try_init(Servers::start).await?.dir.path()).await,
        }
    }

    /// Kills the API server. etcd keeps the data.
    pub fn stop_api_server(&mut self) {
        self.servers.api = None;
    }

    /// Starts the API server again on the same port, killing it first if it runs.
    pub async fn restart_api_server(&mut self) -> Result<(), Error> {
        self.stop_api_server();
        self.servers.start_api().await
    }

    /// Copies etcd's data, in place of any earlier copy. The servers keep running.
    pub fn back_up(&self) -> Result<(), Error> {
        let (dir, etcd) = (
            self.servers.dir.path(),
            Pid::from_child(&self.servers.etcd.child),
        );
        let _ = fs::remove_dir_all(dir.join(BACKUP));
        // Frozen, it leaves its files as a crash would, which it recovers from.
        let _ = kill_process(etcd, Signal::STOP);
        let copied = Command::new("cp")
            .args(["-R", "etcd", BACKUP])
            .current_dir(dir)
            .status();
        let _ = kill_process(etcd, Signal::CONT);
        match copied.map_err(Error::file("cp"))?.success() {
            true => Ok(()),
            false => Err(Error::start("etcd's data cannot be copied")),
        }
    }

    /// Restarts both servers on the data that [`back_up`](Self::back_up) copied, which is used up.
    pub async fn restore(&mut self) -> Result<(), Error> {
        self.stop_api_server();
        let servers = &mut self.servers;
        let _ = servers.etcd.child.kill();
        let _ = servers.etcd.child.wait();
        let (dir, data) = (servers.dir.path(), servers.dir.path().join("etcd"));
        (fs::remove_dir_all(&data).and_then(|()| fs::rename(dir.join(BACKUP), &data)))
            .map_err(Error::file(&data))?;
        servers.etcd = spawn(&servers.etcd_command, &dir.join("etcd.log"))?;
        servers.start_api().await
    }
}

impl Deref for Sandbox {
    type Target = Cluster;

    fn deref(&self) -> &Cluster {
        &self.cluster
    }
}

/// Holds nothing of an async runtime, so that it can outlive the test that started it.
#[derive(Debug)]
pub(crate) struct Servers {
    api: Option<OwnedChild>,
    etcd: OwnedChild,
    etcd_command: Command,
    api_command: Command,
    dir: Scratch,
}

impl Servers {
    async fn start() -> Result<Self, Error> {
        let (etcd, api) = tokio::try_join!(Program::Etcd.locate(), api_server())?;
        match Self::attempt(&etcd, &api).await {
            // Another process can take a port between our look and the server's bind.
            Err(Error::Start(log)) if log.contains("address already in use") => {
                Self::attempt(&etcd, &api).await
            }
            outcome => outcome,
        }
    }

    /// Starts both in a node's network. `dir` holds the credentials already.
    pub(crate) async fn start_in(namespaces: &Namespaces, dir: Scratch) -> Result<Self, Error> {
        let (etcd, api) =
            tokio::try_join!(Program::Etcd.locate(), Program::KubeApiserver.locate())?;
        let mut api = namespaces.as_user(&api);
        api.args([
            "--secure-port=443",
            &format!("--bind-address={ADDRESS}"),
            &format!("--advertise-address={ADDRESS}"),
            "--service-cluster-ip-range=10.0.0.0/24",
            "--kubelet-preferred-address-types=InternalIP",
        ]);
        Self::launch(dir, namespaces.as_user(&etcd), [2379, 2380], api).await
    }

    async fn attempt(etcd: &Path, api: &Path) -> Result<Self, Error> {
        let dir = Scratch::new()?;
        let [etcd_port, peer_port, port] = free_ports()?;
        Authority(dir.path()).create(port)?;
        let mut api = Command::new(api);
        api.args([
            &format!("--secure-port={port}"),
            "--bind-address=127.0.0.1",
            "--advertise-address=127.0.0.1",
            "--service-cluster-ip-range=172.30.0.0/16",
            // No controller creates the default ServiceAccount, which this plugin demands of pods.
            "--disable-admission-plugins=ServiceAccount",
        ]);
        Self::launch(dir, Command::new(etcd), [etcd_port, peer_port], api).await
    }

    async fn launch(
        dir: Scratch,
        mut command: Command,
        [etcd_port, peer_port]: [u16; 2],
        mut api_command: Command,
    ) -> Result<Self, Error> {
        let path = dir.path();
        let (etcd_url, peer_url) = (
            format!("http://127.0.0.1:{etcd_port}"),
            format!("http://127.0.0.1:{peer_port}"),
        );
        command.current_dir(path).args([
            "--data-dir=etcd",
            "--logger=zap",
            "--heartbeat-interval=20",
            "--election-timeout=100",
            &format!("--listen-client-urls={etcd_url}"),
            &format!("--advertise-client-urls={etcd_url}"),
            &format!("--listen-peer-urls={peer_url}"),
            &format!("--initial-advertise-peer-urls={peer_url}"),
            &format!("--initial-cluster=default={peer_url}"),
        ]);
        let etcd = spawn(&command, &path.join("etcd.log"))?;

        fs::write(path.join("audit.yaml"), audit::POLICY).map_err(Error::file(path))?;

        // Collecting garbage less often saves much of the start's CPU.
        api_command.current_dir(path).env("GOGC", "400").args([
            &format!("--etcd-servers={etcd_url}"),
            "--endpoint-reconciler-type=none",
            "--tls-cert-file=serving.crt",
            "--tls-private-key-file=serving.key",
            "--client-ca-file=ca.crt",
            "--authorization-mode=RBAC",
            "--service-account-issuer=https://kubernetes.default.svc",
            "--service-account-key-file=tokens.pub",
            "--service-account-signing-key-file=tokens.key",
            "--allow-privileged",
            "--audit-policy-file=audit.yaml",
            "--audit-log-path=audit.log",
            "--audit-log-maxsize=100000",
            "--profiling=false",
        ]);
        let mut servers = Self {
            api: None,
            etcd,
            etcd_command: command,
            api_command,
            dir,
        };
        servers.start_api().await?;
        Ok(servers)
    }

    async fn start_api(&mut self) -> Result<(), Error> {
        let dir = self.dir.path();
        audit::note_server_start(dir)?;
        let mut api = spawn(&self.api_command, &dir.join("kube-apiserver.log"))?;
        let cluster = Cluster::attach(dir).await?;
        let deadline = Instant::now() + START_TIMEOUT;
        loop {
            for (name, server) in [("etcd", &mut self.etcd), ("kube-apiserver", &mut api)] {
                if let Ok(Some(status)) = server.child.try_wait() {
                    return Err(Error::Start(format!(
                        "{name} ended with {status}:\n{}",
                        log_tail(dir, name)
                    )));
                }
            }
            let ready = async {
                cluster.request("GET", "/readyz", None).await?;
                cluster
                    .request("GET", "/api/v1/namespaces/default", None)
                    .await
            };
            match ready.await {
                Ok(_) => break,
                Err(error) if Instant::now() > deadline => {
                    return Err(Error::Start(format!(
                        "{error}\n{}",
                        log_tail(dir, "kube-apiserver")
                    )));
                }
                Err(_) => tokio::time::sleep(Duration::from_millis(50)).await,
            }
        }
        self.api = Some(api);
        Ok(())
    }
}

pub(crate) fn spawn(command: &Command, log: &Path) -> Result<OwnedChild, Error> {
    let out = fs::File::options()
        .create(true)
        .append(true)
        .open(log)
        .map_err(Error::file(log))?;
    let err = out.try_clone().map_err(Error::file(log))?;
    OwnedChild::spawn(command, out.into(), err.into()).map_err(Error::file(command.get_program()))
}

pub(crate) fn log_tail(dir: &Path, name: &str) -> String {
    let log = fs::read_to_string(dir.join(format!("{name}.log"))).unwrap_or_default();
    let lines: Vec<_> = log.lines().collect();
    lines[lines.len().saturating_sub(20)..].join("\n")
}

/// Below the ephemeral range, so that no outgoing connection takes a stopped server's port.
fn free_ports() -> Result<[u16; 3], Error> {
    let held: Vec<_> = (0..1000)
        .filter_map(|_| TcpListener::bind(("127.0.0.1", fastrand::u16(12000..30000))).ok())
        .take(3)
        .collect();
    let ports: Vec<_> = held
        .iter()
        .filter_map(|socket| Some(socket.local_addr().ok()?.port()))
        .collect();
    ports
        .try_into()
        .map_err(|_| Error::start("no port on loopback is free"))
}
