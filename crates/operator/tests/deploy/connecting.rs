//! Reaching the cluster as `kubectl` does, and what the commands print when they cannot.

use std::{
    ffi::OsStr,
    fs,
    path::PathBuf,
    process::Command,
    sync::{Arc, Mutex},
};

use plimsoll_sandbox::{Cluster, Process, Registry, Sandbox, yaml};
use serde_json::{Value, json};
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::{TcpListener, TcpSocket, TcpStream},
};

use crate::{
    folder::{BINARY, Folder, config_map},
    release::{base, platform, push},
};

/// Only the test's own proxy knows this name.
const REMOTE: &str = "api.cluster.test:6443";

/// A kubeconfig for `user`, changed by `edit`.
fn kubeconfig(cluster: &Cluster, user: &str, edit: impl FnOnce(&mut Value)) -> PathBuf {
    let path = cluster.kubeconfig_for(user);
    let mut config = yaml(&fs::read_to_string(&path).unwrap()).remove(0);
    edit(&mut config);
    fs::write(&path, config.to_string()).unwrap();
    path
}

fn plimsoll(args: &[&str], kubeconfig: impl AsRef<OsStr>, env: &[(&str, &str)]) -> Process {
    let mut command = Command::new(BINARY);
    for name in ["HTTP_PROXY", "HTTPS_PROXY", "NO_PROXY", "ALL_PROXY"] {
        command.env_remove(name).env_remove(name.to_lowercase());
    }
    command.env("DOCKER_CONFIG", "/dev/null/absent");
    Process::spawn(
        command
            .args(args)
            .env("KUBECONFIG", kubeconfig)
            .envs(env.iter().copied()),
    )
}

/// `status` must get an answer from the server as `user`.
async fn assert_connects(
    cluster: &Cluster,
    user: &str,
    kubeconfig: impl AsRef<OsStr>,
    env: &[(&str, &str)],
) {
    let before = cluster.requests(user).await.len();
    let status = plimsoll(&["status"], kubeconfig, env);
    status.wait().await;
    let logs = status.logs();
    assert!(!logs.contains("cannot reach"), "{env:?}: {logs}");
    assert!(
        cluster.requests(user).await.len() > before,
        "{env:?}: {logs}"
    );
}

/// An HTTP and SOCKS5 proxy that joins every client to the sandbox, and notes what each sent first.
async fn start_proxy(cluster: &Cluster) -> (String, Arc<Mutex<Vec<String>>>) {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let address = listener.local_addr().unwrap().to_string();
    let server = cluster.url().trim_start_matches("https://").to_owned();
    let handshakes = Arc::<Mutex<Vec<String>>>::default();
    let log = handshakes.clone();
    tokio::spawn(async move {
        while let Ok((mut client, _)) = listener.accept().await {
            let mut received = read_message(&mut client).await;
            let accepted: &[u8] = if let [5, _, method] = received[..] {
                client.write_all(&[5, method]).await.unwrap();
                received = read_message(&mut client).await;
                if method == 2 {
                    client.write_all(&[1, 0]).await.unwrap();
                    received.extend(read_message(&mut client).await);
                }
                &[5, 0, 0, 1, 0, 0, 0, 0, 0, 0]
            } else {
                b"HTTP/1.1 200 OK\r\n\r\n"
            };
            log.lock()
                .unwrap()
                .push(String::from_utf8_lossy(&received).into_owned());
            client.write_all(accepted).await.unwrap();
            let mut server = TcpStream::connect(&server).await.unwrap();
            tokio::spawn(
                async move { tokio::io::copy_bidirectional(&mut client, &mut server).await },
            );
        }
    });
    (address, handshakes)
}

/// The client writes each message at once, and then waits for the answer.
async fn read_message(client: &mut TcpStream) -> Vec<u8> {
    let mut message = Vec::with_capacity(1024);
    client.read_buf(&mut message).await.unwrap();
    message
}

#[tokio::test]
async fn every_command_names_the_server_and_the_context_and_what_to_do() {
    let (cluster, registry) = (Sandbox::shared().await.unwrap(), Registry::start().await);
    let image = push(
        &platform(),
        "1.0.0",
        &base(&registry).await,
        &registry.pull_spec("shop"),
    );
    let (component, name) = Folder::component(&cluster, "Config", &config_map("a")).await;
    let payload = Folder::payload();
    // It is bound and does not listen, so connections are refused.
    let closed = TcpSocket::new_v4().unwrap();
    closed.bind(([127, 0, 0, 1], 0).into()).unwrap();
    let closed = format!("https://{}", closed.local_addr().unwrap());
    let rejected = kubeconfig(&cluster, &name, |config| {
        config["users"][0]["user"] = json!({"token": "wrong"})
    });
    let refused = kubeconfig(&cluster, &name, |config| {
        config["clusters"][0]["cluster"]["server"] = closed.clone().into()
    });

    for (kubeconfig, server, cause, advice) in [
        (
            rejected,
            cluster.url(),
            "rejected the credentials",
            "Log in again",
        ),
        (
            refused,
            &closed,
            "Connection refused",
            "Check that the cluster is running",
        ),
    ] {
        for args in [
            &["status"][..],
            &["check"],
            &["gates", "--version=1.0.0"],
            &["wait", "--timeout=0"],
            &["plan", payload.path().to_str().unwrap()],
            &["update"],
            &["install", &image],
            &["component", "uninstall", &name],
            &["component", "start", component.path().to_str().unwrap()],
        ] {
            let process = plimsoll(args, &kubeconfig, &[]);
            process.wait_for_log(advice).await;
            let logs = process.logs();
            let server = format!("{server} (context \"sandbox\")");
            assert!(
                logs.contains(&server) && logs.contains(cause),
                "{args:?}: {logs}"
            );
        }
    }
}

#[tokio::test]
async fn the_files_of_kubeconfig_are_merged_and_absent_ones_are_skipped() {
    let cluster = Sandbox::shared().await.unwrap();
    let user = cluster.namespace("deploy").await;
    let files = Folder::new(&[("empty", ""), ("unset", "current-context: ''")]);
    let real = kubeconfig(&cluster, &user, |config| {
        let server = cluster.url().trim_start_matches("https://");
        config["clusters"][0]["cluster"]["server"] = server.into();
    });
    let (dir, real) = (files.path().display(), real.display());
    let list = format!("{dir}/absent::{dir}/empty:{dir}/unset:{real}:");
    assert_connects(&cluster, &user, &list, &[]).await;

    for (args, list, cause) in [
        (
            &["status"][..],
            &format!("{dir}/absent"),
            "/absent: no file in KUBECONFIG exists",
        ),
        (
            &["status", "--context=other"],
            &list,
            r#"no context "other"; pass --context with one of ["sandbox"]"#,
        ),
    ] {
        let process = plimsoll(args, list, &[]);
        assert_eq!(process.wait().await.code(), Some(2));
        assert!(process.logs().contains(cause), "{}", process.logs());
    }
}

#[tokio::test]
async fn proxies_are_chosen_and_used_as_kubectl_does() {
    let cluster = Sandbox::shared().await.unwrap();
    let user = cluster.namespace("deploy").await;
    let (proxy, handshakes) = start_proxy(&cluster).await;
    let (remote, local) = (format!("https://{REMOTE}"), cluster.url().to_owned());
    let [http, socks, socks_login] = ["http://a:p%40ss@", "socks5://", "socks5h://a:p%40ss@"]
        .map(|prefix| format!("{prefix}{proxy}"));
    let connect = format!("CONNECT {REMOTE} ");
    // The server, the kubeconfig's proxy, the environment, and what the proxy must receive.
    for (server, proxy_url, env, expected) in [
        (
            &remote,
            "",
            &[("HTTPS_PROXY", &*proxy)][..],
            Some(&*connect),
        ),
        (
            &remote,
            "",
            &[("https_proxy", &http), ("NO_PROXY", "other.test,")],
            Some("Basic YTpwQHNz"),
        ),
        (
            &remote,
            "",
            &[("HTTPS_PROXY", &socks)],
            Some("api.cluster.test"),
        ),
        (&remote, &socks_login, &[("NO_PROXY", "*")], Some("p@ss")),
        (&local, "", &[("HTTPS_PROXY", &proxy)], None),
        (
            &local,
            &http,
            &[("HTTPS_PROXY", "not a URL")],
            Some("CONNECT 127.0.0.1:"),
        ),
    ] {
        let kubeconfig = kubeconfig(&cluster, &user, |config| {
            let cluster = &mut config["clusters"][0]["cluster"];
            cluster["server"] = json!(server);
            cluster["proxy-url"] = json!(proxy_url);
            cluster["tls-server-name"] = json!("localhost");
        });
        assert_connects(&cluster, &user, kubeconfig, env).await;
        let received = std::mem::take(&mut *handshakes.lock().unwrap());
        match expected {
            Some(text) => assert!(received.concat().contains(text), "{env:?}: {received:?}"),
            None => assert!(received.is_empty(), "{env:?}: {received:?}"),
        }
    }
}

#[tokio::test]
async fn a_component_may_have_more_watches_than_open_files() {
    let cluster = Sandbox::shared().await.unwrap();
    let (folder, name) = Folder::component(&cluster, "All", "").await;
    let mut manifests = String::new();
    for namespace in (0..40).map(|index| format!("{name}-{index}")) {
        manifests +=
            &format!("---\n{{apiVersion: v1, kind: Namespace, metadata: {{name: {namespace}}}}}\n");
        for kind in ["ConfigMap", "Secret", "ServiceAccount"] {
            manifests += &format!(
                "---\n{{apiVersion: v1, kind: {kind}, metadata: {{name: a, namespace: {namespace}}}}}\n"
            );
        }
    }
    folder.write("all.yaml", manifests);
    let mut command = Command::new("sh");
    command
        .args(["-c", r#"ulimit -n 48 && exec "$@""#, "sh", BINARY])
        .args(["component", "start", "--release-version=1.0.0"])
        .arg(folder.path());
    let process = Process::spawn(command.env("KUBECONFIG", cluster.kubeconfig()));
    process.wait_for_log("Cluster version is 1.0.0").await;
    let last = format!("{name}-39/a");
    cluster.delete("Secret", &last).await;
    (cluster.wait_for("Secret", &last, "its return", Value::is_object)).await;
    assert!(!process.logs().contains("open files"), "{}", process.logs());
}
