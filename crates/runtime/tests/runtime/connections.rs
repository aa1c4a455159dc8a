//! HTTP/2 connections that many watches share.

use std::{path::PathBuf, sync::Arc};

use k8s_openapi::api::core::v1::ConfigMap;
use parking_lot::Mutex;
use plimsoll_runtime::Watch;
use plimsoll_sandbox::{Cluster, eventually};
use serde_json::{Value, json};
use tokio::net::{TcpListener, TcpStream};
use tokio_util::sync::CancellationToken;

use crate::{Fixture, connect, kubeconfig};

/// Passes bytes between clients and the API server.
struct Relay {
    kubeconfig: PathBuf,
    /// One for each connection. Cancelling it stops the bytes, and leaves the connection open.
    connections: Arc<Mutex<Vec<CancellationToken>>>,
}

impl Relay {
    async fn start(cluster: &Cluster) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let url = format!("https://{}", listener.local_addr().unwrap());
        let server = cluster.url().trim_start_matches("https://").to_owned();
        let connections = Arc::<Mutex<Vec<_>>>::default();
        let accepted = connections.clone();
        tokio::spawn(async move {
            while let Ok((mut client, _)) = listener.accept().await {
                let mut server = TcpStream::connect(&server).await.unwrap();
                let silenced = CancellationToken::new();
                accepted.lock().push(silenced.clone());
                tokio::spawn(async move {
                    let copy = tokio::io::copy_bidirectional(&mut client, &mut server);
                    if silenced.run_until_cancelled(copy).await.is_none() {
                        std::future::pending::<()>().await;
                    }
                });
            }
        });
        Self {
            kubeconfig: kubeconfig(cluster, |config| {
                config["clusters"][0]["cluster"]["server"] = url.into()
            }),
            connections,
        }
    }
}

#[tokio::test]
async fn watches_share_connections_and_pass_the_servers_limit_of_streams() {
    let fixture = Fixture::new(30).await;
    let relay = Relay::start(&fixture.cluster).await;
    let client = connect(&relay.kubeconfig, 30).await;
    let watches = Vec::from_iter(
        (0..300).map(|_| Watch::<Value>::start(&client, fixture.query(), &fixture.trigger)),
    );
    let all_hold =
        |count| (watches.iter()).all(|watch| watch.list().is_ok_and(|all| all.len() == count));
    fixture.until(|| all_hold(0)).await;
    fixture.put("a", json!({})).await;
    fixture.until(|| all_hold(1)).await;
    let read = client.get::<ConfigMap>(&fixture.name, "a").await;
    assert!(read.unwrap().is_some());
    let connections = relay.connections.lock().len();
    assert!((2..=4).contains(&connections), "{connections}");
}

#[tokio::test]
async fn a_connection_that_goes_silent_is_replaced() {
    let fixture = Fixture::new(30).await;
    let relay = Relay::start(&fixture.cluster).await;
    let client = connect(&relay.kubeconfig, 2).await;
    let watch = Watch::<Value>::start(&client, fixture.query(), &fixture.trigger);
    watch.synced().await;
    (relay.connections.lock().iter()).for_each(CancellationToken::cancel);
    fixture.put("a", json!({})).await;
    fixture
        .until(|| watch.list().is_ok_and(|all| all.len() == 1))
        .await;
    eventually("a request succeeds", async || {
        client.get::<ConfigMap>(&fixture.name, "a").await.ok()
    })
    .await;
}
