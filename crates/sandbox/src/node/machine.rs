//! Starts a node's processes in order, and holds them.

use std::{
    fs,
    net::TcpListener,
    path::{Path, PathBuf},
    process::Command,
    time::{Duration, Instant},
};

use super::{
    ADDRESS, Connection, NAME, Workload,
    namespaces::{self, Forward, Namespaces},
    packages, runtime,
};
use crate::{
    Cluster, Error, Program,
    cleanup::{OwnedChild, Scratch},
    condition,
    identity::Authority,
    registry::Pusher,
    server::{START_TIMEOUT, Servers, log_tail, spawn},
};

/// The programs that a node runs, but for etcd and the API server.
struct Programs {
    busybox: PathBuf,
    crane: PathBuf,
    controller_manager: PathBuf,
    scheduler: PathBuf,
    /// What containerd and the kubelet need on their `PATH`.
    runtime: Vec<PathBuf>,
}

impl Programs {
    async fn locate() -> Result<Self, Error> {
        let packaged = tokio::task::spawn_blocking(|| {
            namespaces::check()?;
            let busybox = packages::locate("busybox", "busybox-static")?;
            let runtime = vec![
                busybox.clone(),
                packages::locate("containerd", "containerd")?,
                packages::locate("containerd-shim-runc-v2", "containerd")?,
                packages::locate("runc", "runc")?,
            ];
            Ok::<_, Error>((busybox, runtime))
        });
        let (busybox, mut runtime) = packaged.await.map_err(Error::start)??;
        for program in [
            Program::Kubelet,
            Program::CniPtp,
            Program::CniHostLocal,
            Program::CniLoopback,
        ] {
            runtime.push(program.locate().await?);
        }
        Ok(Self {
            busybox,
            crane: Program::Crane.locate().await?,
            controller_manager: Program::KubeControllerManager.locate().await?,
            scheduler: Program::KubeScheduler.locate().await?,
            runtime,
        })
    }
}

/// Finds or installs all that a node needs.
pub(super) async fn prepare() -> Result<(), Error> {
    Programs::locate().await.map(drop)
}

/// Holds nothing of an async runtime, so that it can outlive the test that started it.
#[derive(Debug)]
pub(super) struct Machine {
    /// Held for a [`PrivateRegistry`](super::PrivateRegistry), since containerd must know its port from the start.
    pub(super) private_port: TcpListener,
    _forwards: [Forward; 2],
    daemons: Daemons,
    _servers: Servers,
    namespaces: Namespaces,
}

impl Machine {
    pub(super) fn dir(&self) -> &Path {
        &self.daemons.dir
    }

    pub(super) fn namespaces(&self) -> &Namespaces {
        &self.namespaces
    }

    pub(super) async fn start() -> Result<Self, Error> {
        let programs = Programs::locate().await?;
        let scratch = Scratch::new()?;
        let dir = scratch.path().to_owned();
        let namespaces = Namespaces::create(&dir).await?;
        let ((api, api_port), (registry, registry_port)) = (listen()?, listen()?);
        // The registry has the same port on both sides, so one pull spec serves everybody.
        let pusher = Pusher::new(format!("127.0.0.1:{registry_port}"));
        let forwards = [
            namespaces.forward(api, &programs.busybox, (ADDRESS, 443)),
            namespaces.forward(registry, &programs.busybox, ("127.0.0.1", registry_port)),
        ];
        let authority = Authority(&dir);
        authority.create(api_port)?;
        let kubeconfig = |user: &str| {
            let user = authority.user(user, Some("system:masters"))?;
            authority.kubeconfig(&format!("https://{ADDRESS}"), &user)
        };

        let mut daemons = Daemons {
            dir: dir.clone(),
            running: Vec::new(),
        };
        let (private_port, private_number) = listen()?;
        let containerd = runtime::start(
            &namespaces,
            &dir,
            &programs.runtime,
            &kubeconfig("system:kubelet")?,
            &pusher.pull_spec("pause:1"),
            private_number,
        )?;
        let connection = Connection {
            runtime: containerd.child.id(),
            registry: pusher.address.clone(),
            busybox: programs.busybox.clone(),
        };
        daemons.running.push(("containerd", containerd));
        daemons
            .logged("containerd", runtime::NETWORK_IS_UP)
            .await
            .map_err(|cause| Error::NoNode(format!("its mounts or network failed: {cause}")))?;

        let mut crane = namespaces.as_user(&programs.crane);
        crane.args(["registry", "serve", "--address", &pusher.address]);
        daemons.start("registry", &mut crane)?;
        let servers = Servers::start_in(&namespaces, scratch).await?;
        let control = |program: &Path, user: &str| {
            let mut command = namespaces.as_user(program);
            command
                .args(["--secure-port=0", "--leader-elect=false", "--kubeconfig"])
                .arg(kubeconfig(user)?);
            Ok::<_, Error>(command)
        };
        daemons.start(
            "kube-controller-manager",
            control(
                &programs.controller_manager,
                "system:kube-controller-manager",
            )?
            .args([
                "--root-ca-file=ca.crt",
                "--service-account-private-key-file=tokens.key",
                "--flex-volume-plugin-dir=volume-plugins",
            ]),
        )?;
        daemons.start(
            "kube-scheduler",
            &mut control(&programs.scheduler, "system:kube-scheduler")?,
        )?;
        daemons.logged("containerd", "successfully booted").await?;
        daemons.start("kubelet", &mut runtime::kubelet(connection.runtime))?;
        daemons.logged("registry", "serving on port").await?;
        let pause = Workload::Serve.image(&programs.busybox, "pause")?;
        pusher.push("pause:1", &pause).await;

        let cluster = Cluster::attach(&dir).await?;
        daemons.until("kubelet", || takes_pods(&cluster)).await?;
        connection.write(&dir)?;
        Ok(Self {
            private_port,
            _forwards: forwards,
            daemons,
            _servers: servers,
            namespaces,
        })
    }
}

/// The node is Ready, and the controller manager has taken its taint off and serves namespaces.
async fn takes_pods(cluster: &Cluster) -> bool {
    let get = async |path: &str| cluster.request("GET", path, None).await.unwrap_or_default();
    let node = get(&format!("/api/v1/nodes/{NAME}")).await;
    condition(&node, "Ready")["status"] == "True"
        && node["spec"]["taints"].is_null()
        && !get("/api/v1/namespaces/default/serviceaccounts/default")
            .await
            .is_null()
}

fn listen() -> Result<(TcpListener, u16), Error> {
    let listener = TcpListener::bind("127.0.0.1:0").map_err(Error::start)?;
    let port = listener.local_addr().map_err(Error::start)?.port();
    Ok((listener, port))
}

/// Processes that must not end, each with the name of its log.
#[derive(Debug)]
struct Daemons {
    dir: PathBuf,
    running: Vec<(&'static str, OwnedChild)>,
}

impl Daemons {
    fn start(&mut self, name: &'static str, command: &mut Command) -> Result<(), Error> {
        let log = self.dir.join(format!("{name}.log"));
        let process = spawn(command.current_dir(&self.dir), &log)?;
        self.running.push((name, process));
        Ok(())
    }

    async fn logged(&mut self, name: &str, text: &str) -> Result<(), Error> {
        let log = self.dir.join(format!("{name}.log"));
        let has = || fs::read_to_string(&log).is_ok_and(|log| log.contains(text));
        self.until(name, || std::future::ready(has())).await
    }

    /// `name` is the process whose log is shown if the time runs out.
    async fn until<F: Future<Output = bool>>(
        &mut self,
        name: &str,
        ready: impl Fn() -> F,
    ) -> Result<(), Error> {
        let deadline = Instant::now() + START_TIMEOUT;
        while !ready().await {
            for (name, process) in &mut self.running {
                if let Ok(Some(status)) = process.child.try_wait() {
                    let log = log_tail(&self.dir, name);
                    return Err(Error::Start(format!("{name} ended with {status}:\n{log}")));
                }
            }
            if Instant::now() > deadline {
                let log = log_tail(&self.dir, name);
                return Err(Error::Start(format!("{name} is not ready:\n{log}")));
            }
            tokio::time::sleep(Duration::from_millis(100)).await;
        }
        Ok(())
    }
}
