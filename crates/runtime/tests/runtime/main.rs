//! The client, its watches and the listener, against a real API server. The lease is tested through the binary.
#![expect(
    clippy::unwrap_used,
    clippy::expect_used,
    reason = "a helper that cannot go on fails its test"
)]

mod connections;
mod credentials;
mod guarded;
mod kube_alone;
mod listener;
mod watches;

use std::{
    path::{Path, PathBuf},
    time::Duration,
};

use k8s_openapi::api::core::v1::ConfigMap;
use plimsoll_runtime::{Client, ConnectArgs, Query, Trigger};
use plimsoll_sandbox::{Cluster, PATIENCE, Proxy, Sandbox, yaml};
use serde_json::{Value, json};

struct Fixture {
    cluster: Cluster,
    name: String,
    proxy: Proxy,
    client: Client,
    trigger: Trigger,
}

impl Fixture {
    async fn new(timeout: u64) -> Self {
        let cluster = Sandbox::shared().await.unwrap();
        let name = cluster.namespace("runtime").await;
        let proxy = cluster.proxy(&cluster.kubeconfig_for(&name)).await;
        Self {
            client: connect(proxy.kubeconfig(), timeout).await,
            cluster,
            name,
            proxy,
            trigger: Trigger::new(),
        }
    }

    fn query(&self) -> Query {
        Query::of::<ConfigMap>().namespace(&self.name)
    }

    async fn put(&self, name: &str, data: Value) {
        self.cluster.apply(&json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": name, "namespace": self.name}, "data": data})).await;
    }

    async fn until(&self, test: impl Fn() -> bool) {
        while !test() {
            tokio::time::timeout(PATIENCE, self.trigger.fired())
                .await
                .expect("the watch did not change");
        }
    }
}

async fn connect(kubeconfig: &Path, timeout: u64) -> Client {
    let args = ConnectArgs::default()
        .with_kubeconfig(kubeconfig)
        .with_request_timeout(Duration::from_secs(timeout));
    args.connect().await.unwrap()
}

fn read_kubeconfig(path: &Path) -> Value {
    yaml(&std::fs::read_to_string(path).unwrap()).remove(0)
}

/// A new kubeconfig for the sandbox, changed by `edit`.
fn kubeconfig(cluster: &Cluster, edit: impl FnOnce(&mut Value)) -> PathBuf {
    let path = cluster.kubeconfig_for("runtime");
    let mut config = read_kubeconfig(&path);
    edit(&mut config);
    std::fs::write(&path, config.to_string()).unwrap();
    path
}

/// The one that `connect` has installed.
fn crypto_provider() -> std::sync::Arc<rustls::crypto::CryptoProvider> {
    rustls::crypto::CryptoProvider::get_default()
        .unwrap()
        .clone()
}
