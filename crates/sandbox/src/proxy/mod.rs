//! A proxy on loopback that injects faults between a client and the API server.

mod relay;
mod rule;

use std::{
    path::{Path, PathBuf},
    sync::Arc,
    time::Duration,
};

use hyper_util::rt::TokioIo;
use parking_lot::Mutex;
pub use rule::{Action, Call};
use rustls::pki_types::PrivatePkcs8KeyDer;
use serde_json::json;
use tokio::{
    net::TcpListener,
    sync::{broadcast, watch},
    task::JoinSet,
};
use tokio_rustls::TlsAcceptor;

use crate::{Cluster, cluster::connect, error::must, feed::Task, identity::Authority};

type Rule = Box<dyn FnMut(&Call) -> Action + Send>;

/// Stands between a client and the API server until it is dropped. At first everything passes.
pub struct Proxy {
    kubeconfig: PathBuf,
    shared: Arc<Shared>,
    _listener: Task,
}

struct Shared {
    upstream: kube::Client,
    /// The proxy adds real credentials, so it serves only those who hold its own kubeconfig.
    authorization: String,
    rule: Mutex<Rule>,
    calls: Mutex<Vec<Call>>,
    latency: Mutex<Duration>,
    watches: broadcast::Sender<WatchFault>,
    up: watch::Sender<bool>,
}

#[derive(Clone, Copy, Debug)]
enum WatchFault {
    Cut,
    Stall,
    Expire,
}

impl Cluster {
    /// Starts a proxy whose requests reach the server with the credentials of `kubeconfig`.
    pub async fn proxy(&self, kubeconfig: &Path) -> Proxy {
        let authority = Authority(self.dir());
        let (certificate, key) = must(authority.serving());
        let provider = Arc::new(crate::identity::tls_provider());
        let tls = must(
            rustls::ServerConfig::builder_with_provider(provider)
                .with_safe_default_protocol_versions(),
        )
        .with_no_client_auth()
        .with_single_cert(
            vec![certificate.der().clone()],
            PrivatePkcs8KeyDer::from(key.serialize_der()).into(),
        );
        let listener = must(TcpListener::bind("127.0.0.1:0").await);
        let token = format!("{:032x}", fastrand::u128(..));
        let url = format!("https://{}", must(listener.local_addr()));
        let shared = Arc::new(Shared {
            upstream: must(connect(kubeconfig).await).0,
            authorization: format!("Bearer {token}"),
            rule: Mutex::new(Box::new(|_| Action::pass())),
            calls: Mutex::default(),
            latency: Mutex::default(),
            watches: broadcast::channel(16).0,
            up: watch::channel(true).0,
        });
        Proxy {
            kubeconfig: must(authority.kubeconfig(&url, &json!({"token": token}))),
            _listener: Task::spawn(accept(listener, Arc::new(must(tls)).into(), shared.clone())),
            shared,
        }
    }
}

impl Proxy {
    /// The kubeconfig that leads through this proxy.
    pub fn kubeconfig(&self) -> &Path {
        &self.kubeconfig
    }

    /// Has `rule` decide on each request from now on, one at a time.
    pub fn set_rule(&self, rule: impl FnMut(&Call) -> Action + Send + 'static) {
        *self.shared.rule.lock() = Box::new(rule);
    }

    /// Lets every request pass again.
    pub fn clear_rule(&self) {
        self.set_rule(|_| Action::pass());
    }

    /// The requests that arrived since the last call, whatever became of them, without their bodies.
    pub fn take_calls(&self) -> Vec<Call> {
        std::mem::take(&mut self.shared.calls.lock())
    }

    /// Adds this round-trip time: half to each request, and half to each reply and watch event.
    pub fn set_latency(&self, round_trip: Duration) {
        *self.shared.latency.lock() = round_trip / 2;
    }

    /// Ends the open watches, and returns how many there were.
    pub fn cut_watches(&self) -> usize {
        self.shared.watches.send(WatchFault::Cut).unwrap_or(0)
    }

    /// Silences the open watches without closing them, and returns how many there were.
    pub fn stall_watches(&self) -> usize {
        self.shared.watches.send(WatchFault::Stall).unwrap_or(0)
    }

    /// Ends the open watches with 410 `Expired`, and returns how many there were.
    pub fn expire_watches(&self) -> usize {
        self.shared.watches.send(WatchFault::Expire).unwrap_or(0)
    }

    /// Drops every connection, and each new one until [`up`](Self::up).
    pub fn down(&self) {
        self.shared.up.send_replace(false);
    }

    /// Accepts connections again.
    pub fn up(&self) {
        self.shared
            .up
            .send_if_modified(|up| !std::mem::replace(up, true));
    }
}

impl std::fmt::Debug for Proxy {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Proxy")
            .field("kubeconfig", &self.kubeconfig)
            .finish_non_exhaustive()
    }
}

async fn accept(listener: TcpListener, tls: TlsAcceptor, shared: Arc<Shared>) {
    let mut connections = JoinSet::new();
    loop {
        while connections.try_join_next().is_some() {}
        let Ok((socket, _)) = listener.accept().await else {
            tokio::time::sleep(Duration::from_millis(10)).await;
            continue;
        };
        let (tls, shared, mut up) = (tls.clone(), shared.clone(), shared.up.subscribe());
        if !*up.borrow_and_update() {
            continue;
        }
        let _ = socket.set_nodelay(true);
        let serve = async move {
            let Ok(stream) = tls.accept(socket).await else {
                return;
            };
            let service =
                hyper::service::service_fn(|request| relay::answer(shared.clone(), request));
            let _ = hyper::server::conn::http1::Builder::new()
                .serve_connection(TokioIo::new(stream), service)
                .await;
        };
        connections.spawn(async move {
            tokio::select! {
                biased;
                _ = up.changed() => {}
                () = serve => {}
            }
        });
    }
}
