//! The sandbox's own promises, against the servers that it starts.
#![expect(
    clippy::unwrap_used,
    reason = "a helper of a test fails it by panicking"
)]

mod access;
mod check;
mod lifetime;
mod node;
mod proxy;
mod standins;

use plimsoll_sandbox::{Cluster, Sandbox};
use serde_json::{Value, json};

async fn shared() -> (Cluster, String) {
    let cluster = Sandbox::shared().await.unwrap();
    let namespace = cluster.namespace("sandbox").await;
    (cluster, namespace)
}

fn config_map(namespace: &str, value: &str) -> Value {
    json!({
        "apiVersion": "v1",
        "kind": "ConfigMap",
        "metadata": {"namespace": namespace, "name": "a"},
        "data": {"key": value},
    })
}
