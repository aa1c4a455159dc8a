//! A connection to a sandbox: raw requests and credentials.

use std::{
    collections::HashMap,
    path::{Path, PathBuf},
    sync::Arc,
};

use kube::config::{KubeConfigOptions, Kubeconfig};
use parking_lot::Mutex;
use serde_json::{Value, json};

use crate::{
    Error, PATIENCE,
    discovery::Served,
    error::{chain, must},
    identity::Authority,
};

/// An administrator's connection to a sandbox. Cloning is cheap.
///
/// Helpers name a `kind` as `kubectl` does (`Deployment`, `deployments`, `networks.config.openshift.io`)
/// and an object as `namespace/name`, or `name` if it has no namespace. Those that return no
/// `Result` fail the test when the server refuses.
#[derive(Clone)]
pub struct Cluster {
    client: kube::Client,
    dir: PathBuf,
    url: String,
    pub(crate) kinds: Arc<Mutex<HashMap<String, Served>>>,
}

impl std::fmt::Debug for Cluster {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Cluster")
            .field("url", &self.url)
            .finish_non_exhaustive()
    }
}

/// A client for a kubeconfig that makes each request once, and directly.
pub(crate) async fn connect(kubeconfig: &Path) -> Result<(kube::Client, String), Error> {
    let file = Kubeconfig::read_from(kubeconfig).map_err(Error::file(kubeconfig))?;
    let mut config = kube::Config::from_custom_kubeconfig(file, &KubeConfigOptions::default())
        .await
        .map_err(Error::file(kubeconfig))?;
    config.proxy_url = None;
    config.default_retry = false;
    let url = config
        .cluster_url
        .to_string()
        .trim_end_matches('/')
        .to_owned();
    Ok((config.try_into().map_err(Error::file(kubeconfig))?, url))
}

impl Cluster {
    pub(crate) async fn attach(dir: &Path) -> Result<Self, Error> {
        let (client, url) = connect(&dir.join("kubeconfig")).await?;
        Ok(Self {
            client,
            dir: dir.to_owned(),
            url,
            kinds: Arc::default(),
        })
    }

    /// The same helpers with the server and credentials of another kubeconfig.
    pub async fn through(&self, kubeconfig: &Path) -> Self {
        Self {
            client: must(connect(kubeconfig).await).0,
            ..self.clone()
        }
    }

    /// The folder of the sandbox's logs, keys and data.
    pub fn dir(&self) -> &Path {
        &self.dir
    }

    /// The API server's address.
    pub fn url(&self) -> &str {
        &self.url
    }

    /// A kube client with this connection's permissions.
    pub fn client(&self) -> kube::Client {
        self.client.clone()
    }

    /// The kubeconfig of the user `admin`.
    pub fn kubeconfig(&self) -> PathBuf {
        self.dir.join("kubeconfig")
    }

    /// A kubeconfig for an administrator with a name of its own, which tells its
    /// [requests](Self::requests) apart.
    pub fn kubeconfig_for(&self, user: &str) -> PathBuf {
        self.write_kubeconfig(&must(
            Authority(&self.dir).user(user, Some("system:masters")),
        ))
    }

    /// A kubeconfig for a user who may do only what RBAC grants.
    pub fn kubeconfig_for_unprivileged(&self, user: &str) -> PathBuf {
        self.write_kubeconfig(&must(Authority(&self.dir).user(user, None)))
    }

    /// A kubeconfig with a token of an existing ServiceAccount, named `namespace/name`.
    pub async fn kubeconfig_for_service_account(&self, name: &str) -> PathBuf {
        let path = format!("{}/token", self.path("ServiceAccount", name).await);
        let request = json!({"spec": {"expirationSeconds": 86400}});
        let reply = must(self.request("POST", &path, Some(&request)).await);
        self.write_kubeconfig(&json!({"token": reply["status"]["token"]}))
    }

    fn write_kubeconfig(&self, user: &Value) -> PathBuf {
        must(Authority(&self.dir).kubeconfig(&self.url, user))
    }

    /// One request with a JSON body. `PATCH` is a merge patch, and `APPLY` a forced server-side
    /// apply by the manager `sandbox`. A reply that is not JSON comes back as a string.
    pub async fn request(
        &self,
        method: &str,
        path: &str,
        body: Option<&Value>,
    ) -> Result<Value, Error> {
        let builder = match method {
            "APPLY" => {
                let query = if path.contains('?') {
                    ""
                } else {
                    "?fieldManager=sandbox&force=true"
                };
                http::Request::patch(format!("{path}{query}"))
                    .header("content-type", "application/apply-patch+yaml")
            }
            "PATCH" => {
                http::Request::patch(path).header("content-type", "application/merge-patch+json")
            }
            _ => http::Request::builder()
                .method(method)
                .uri(path)
                .header("content-type", "application/json"),
        };
        self.exchange(builder, body, format!("{method} {path}"))
            .await
    }

    pub(crate) async fn exchange(
        &self,
        builder: http::request::Builder,
        body: Option<&Value>,
        request: String,
    ) -> Result<Value, Error> {
        let body = body.map(Value::to_string).unwrap_or_default().into_bytes();
        let exchange = async {
            let response = self
                .client
                .send(builder.header("user-agent", "sandbox").body(body.into())?)
                .await?;
            let code = response.status().as_u16();
            Ok::<_, Box<dyn std::error::Error + Send + Sync>>((
                code,
                response.into_body().collect_bytes().await?,
            ))
        };
        let (code, bytes) = match tokio::time::timeout(PATIENCE, exchange).await {
            Ok(Ok(reply)) => reply,
            Ok(Err(cause)) => {
                return Err(Error::Transport {
                    request,
                    cause: chain(&*cause),
                });
            }
            Err(cause) => {
                return Err(Error::Transport {
                    request,
                    cause: cause.to_string(),
                });
            }
        };
        let reply = serde_json::from_slice(&bytes)
            .unwrap_or_else(|_| Value::from(String::from_utf8_lossy(&bytes)));
        if code < 300 {
            return Ok(reply);
        }
        let message = reply["message"]
            .as_str()
            .or(reply.as_str())
            .unwrap_or_default()
            .to_owned();
        Err(Error::Refused {
            request,
            code,
            message,
        })
    }
}

/// The elements of a JSON array; none for anything else.
pub(crate) fn items(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

/// A JSON string; empty for anything else.
pub(crate) fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

/// `namespace/name`, or `name`.
pub(crate) fn name_of(object: &Value) -> String {
    let name = text(&object["metadata"]["name"]);
    match text(&object["metadata"]["namespace"]) {
        "" => name.to_owned(),
        namespace => format!("{namespace}/{name}"),
    }
}
