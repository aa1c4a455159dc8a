//! A real image registry on loopback.

use std::{path::Path, process::Command, sync::Arc};

use bytes::Bytes;
use rustls::{ServerConfig, pki_types::PrivatePkcs8KeyDer};
use serde_json::{Value, json};
use tokio::net::{TcpListener, TcpStream};
use tokio_rustls::TlsAcceptor;

use crate::{
    Image, Process, Program,
    error::{fail, must},
    image::digest,
};

const MANIFEST: &str = "application/vnd.oci.image.manifest.v1+json";
const INDEX: &str = "application/vnd.oci.image.index.v1+json";

/// `crane registry serve`, with its content in memory. It stops when this is dropped.
///
/// ```no_run
/// # async fn example() {
/// let registry = plimsoll_sandbox::Registry::start().await;
/// let by_digest = registry.push_release("ocp/release:2.0.0", "path/to/payload").await;
/// let by_tag = registry.pull_spec("ocp/release:2.0.0");
/// # }
/// ```
#[derive(Debug)]
pub struct Registry {
    pusher: Pusher,
    process: Process,
}

impl Registry {
    /// Starts a registry on a free port.
    pub async fn start() -> Self {
        let mut command = Command::new(must(Program::Crane.locate().await));
        let process = Process::spawn(command.args(["registry", "serve", "--address=127.0.0.1:0"]));
        let line = process.wait_for_log("serving on port").await;
        let port = line.split_whitespace().last().unwrap_or_default();
        Self {
            pusher: Pusher::new(format!("127.0.0.1:{port}")),
            process,
        }
    }

    /// The host and port.
    pub fn address(&self) -> &str {
        &self.pusher.address
    }

    /// The pull spec of `name`, such as `ocp/release:2.0.0`, in this registry.
    pub fn pull_spec(&self, name: &str) -> String {
        self.pusher.pull_spec(name)
    }

    /// The server, whose log has a line for each request.
    pub fn process(&self) -> &Process {
        &self.process
    }

    /// Pushes the payload in `folder` as `REPOSITORY:TAG`, and returns its pull spec by digest.
    pub async fn push_release(&self, name: &str, folder: impl AsRef<Path>) -> String {
        self.push(name, &Image::release(folder)).await
    }

    /// Pushes an image as `REPOSITORY:TAG`, and returns its pull spec by digest.
    pub async fn push(&self, name: &str, image: &Image) -> String {
        self.pusher.push(name, image).await
    }

    /// The same, for an image that says it is for `architecture`.
    pub async fn push_for(&self, name: &str, image: &Image, architecture: &str) -> String {
        let manifest = self.pusher.push_blobs(name, image, architecture).await;
        self.push_manifest(name, &manifest).await
    }

    /// Also serves over TLS, until the test ends. It returns that address, and the PEM of a
    /// self-signed certificate that nobody trusts yet.
    pub async fn serve_tls(&self) -> (String, String) {
        let issued = must(rcgen::generate_simple_self_signed(["127.0.0.1".to_owned()]));
        let key = PrivatePkcs8KeyDer::from(issued.signing_key.serialize_der());
        let builder = ServerConfig::builder_with_provider(crate::identity::tls_provider().into());
        let config = (must(builder.with_safe_default_protocol_versions()).with_no_client_auth())
            .with_single_cert(vec![issued.cert.der().clone()], key.into());
        let tls = TlsAcceptor::from(Arc::new(must(config)));
        let listener = must(TcpListener::bind("127.0.0.1:0").await);
        let (address, backend) = (must(listener.local_addr()), self.address().to_owned());
        tokio::spawn(async move {
            while let Ok((socket, _)) = listener.accept().await {
                let (client, backend) = (tls.accept(socket), TcpStream::connect(backend.clone()));
                tokio::spawn(async move {
                    tokio::io::copy_bidirectional(&mut client.await?, &mut backend.await?).await
                });
            }
        });
        (address.to_string(), issued.cert.pem())
    }

    /// Pushes an index of an image for each architecture, and returns its pull spec by digest.
    pub async fn push_index(&self, name: &str, images: &[(&str, &Image)]) -> String {
        let mut manifests = Vec::new();
        for (architecture, image) in images {
            let manifest = self.pusher.push_blobs(name, image, architecture).await;
            self.push_manifest(name, &manifest).await;
            let mut entry = descriptor(MANIFEST, manifest.to_string().as_bytes());
            entry["platform"] = json!({"os": "linux", "architecture": architecture});
            manifests.push(entry);
        }
        let index = json!({"schemaVersion": 2, "mediaType": INDEX, "manifests": manifests});
        self.push_manifest(name, &index).await
    }

    /// Pushes any JSON as the manifest of `REPOSITORY:TAG`, and returns its pull spec by digest.
    pub async fn push_manifest(&self, name: &str, manifest: &Value) -> String {
        self.pusher.push_manifest(name, manifest).await
    }
}

/// A client that pushes to a registry on loopback.
#[derive(Debug)]
pub(crate) struct Pusher {
    pub(crate) address: String,
    client: reqwest::Client,
}

impl Pusher {
    pub(crate) fn new(address: String) -> Self {
        // An error here means that a provider is installed already.
        let _ = crate::identity::tls_provider().install_default();
        let client = reqwest::Client::builder().no_proxy().tls_certs_only([]);
        Self {
            address,
            client: must(client.build()),
        }
    }

    pub(crate) fn pull_spec(&self, name: &str) -> String {
        format!("{}/{name}", self.address)
    }

    pub(crate) async fn push(&self, name: &str, image: &Image) -> String {
        let manifest = self.push_blobs(name, image, "amd64").await;
        self.push_manifest(name, &manifest).await
    }

    async fn push_manifest(&self, name: &str, manifest: &Value) -> String {
        let ((repository, tag), body) = (split(name), manifest.to_string());
        let pull_spec = self.pull_spec(&format!("{repository}@{}", digest(body.as_bytes())));
        let url = format!("http://{}/v2/{repository}/manifests/{tag}", self.address);
        let media_type = manifest["mediaType"].as_str().unwrap_or(MANIFEST);
        send(
            self.client
                .put(url)
                .header("content-type", media_type)
                .body(body),
        )
        .await;
        pull_spec
    }

    /// Returns the manifest that lists them.
    async fn push_blobs(&self, name: &str, image: &Image, architecture: &str) -> Value {
        let diff_ids: Vec<_> = image.layers.iter().map(|blob| &blob.diff_id).collect();
        let rootfs = json!({"type": "layers", "diff_ids": diff_ids});
        let mut config = json!({"os": "linux", "architecture": architecture, "rootfs": rootfs});
        if !image.config.is_empty() {
            config["config"] = image.config.clone().into();
        }
        let config = Bytes::from(config.to_string());
        let mut layers = Vec::new();
        for blob in &image.layers {
            self.push_blob(name, &blob.digest, &blob.bytes).await;
            let size = blob.bytes.len();
            layers.push(json!({"mediaType": blob.media_type, "digest": blob.digest, "size": size}));
        }
        self.push_blob(name, &digest(&config), &config).await;
        json!({
            "schemaVersion": 2,
            "mediaType": MANIFEST,
            "config": descriptor("application/vnd.oci.image.config.v1+json", &config),
            "layers": layers,
        })
    }

    /// The registry keeps one store for all repositories, so it may have a large blob already.
    async fn push_blob(&self, name: &str, digest: &str, bytes: &Bytes) {
        let blobs = format!("http://{}/v2/{}/blobs", self.address, split(name).0);
        let head = self.client.head(format!("{blobs}/{digest}"));
        if bytes.len() < 1 << 20 || !must(head.send().await).status().is_success() {
            let url = format!("{blobs}/uploads/?digest={digest}");
            send(self.client.post(url).body(bytes.clone())).await;
        }
    }
}

fn split(name: &str) -> (&str, &str) {
    name.split_once(':').unwrap_or((name, "latest"))
}

fn descriptor(media_type: &str, bytes: &[u8]) -> Value {
    json!({"mediaType": media_type, "digest": digest(bytes), "size": bytes.len()})
}

async fn send(request: reqwest::RequestBuilder) {
    let response = must(request.send().await);
    let (status, url) = (response.status(), response.url().clone());
    if !status.is_success() {
        fail(format!("{url}: {status}: {}", must(response.text().await)));
    }
}
