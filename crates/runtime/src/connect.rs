//! From flags and a kubeconfig to a client.

use std::{path::PathBuf, time::Duration};

use hyper_util::{
    client::legacy::{Builder, connect::HttpConnector},
    rt::{TokioExecutor, TokioTimer},
};
use kube::{
    Config,
    client::ConfigExt,
    config::{KubeConfigOptions, Kubeconfig},
};
use tower::{BoxError, ServiceBuilder};

use crate::{Client, Error, parse_duration};

const REQUEST_TIMEOUT: Duration = Duration::from_secs(30);

/// Which cluster to talk to.
#[derive(Clone, Debug, clap::Args)]
#[command(next_help_heading = "Cluster")]
pub struct ConnectArgs {
    /// The kubeconfig file [default: $KUBECONFIG, then ~/.kube/config, then the pod's credentials]
    #[arg(long, value_name = "FILE")]
    kubeconfig: Option<std::ffi::OsString>,

    /// The kubeconfig context to use
    #[arg(long, value_name = "NAME")]
    context: Option<String>,

    /// How long to wait for the answer to one request
    #[arg(long, value_name = "DURATION", default_value = "30s", value_parser = parse_duration)]
    request_timeout: Duration,
}

impl Default for ConnectArgs {
    fn default() -> Self {
        Self {
            kubeconfig: None,
            context: None,
            request_timeout: REQUEST_TIMEOUT,
        }
    }
}

impl ConnectArgs {
    /// Use this kubeconfig file.
    #[must_use]
    pub fn with_kubeconfig(mut self, path: impl Into<PathBuf>) -> Self {
        self.kubeconfig = Some(path.into().into());
        self
    }

    /// Give up on a request after this long. A watch is renewed after four to six times as long.
    #[must_use]
    pub fn with_request_timeout(mut self, timeout: Duration) -> Self {
        self.request_timeout = timeout;
        self
    }

    /// Read the credentials and make a client. No request is sent.
    pub async fn connect(&self) -> Result<Client, Error> {
        // Fails only if a provider is installed already.
        let _ = crypto_provider().install_default();
        let from_file = self.kubeconfig().await?;
        let has_pod_credentials = from_file.is_none();
        let mut config = from_file.map_or_else(pod_config, Ok)?;
        let agent = concat!("plimsoll/", env!("CARGO_PKG_VERSION"));
        config.headers.push((
            http::header::USER_AGENT,
            http::HeaderValue::from_static(agent),
        ));
        let kube = transport(config)
            .map_err(|error| Error::usage(format!("cannot use the credentials: {error}")))?;
        let mut client = Client::new(kube, self.request_timeout);
        client.has_pod_credentials = has_pod_credentials;
        Ok(client)
    }

    /// A kubeconfig that is there but broken is an error: falling back could reach another cluster.
    async fn kubeconfig(&self) -> Result<Option<Config>, Error> {
        let given = self
            .kubeconfig
            .as_ref()
            .filter(|path| !path.is_empty())
            .map(PathBuf::from);
        let from_env = std::env::var_os("KUBECONFIG").filter(|paths| !paths.is_empty());
        let home = std::env::home_dir()
            .map(|home| home.join(".kube/config"))
            .filter(|path| path.exists());
        let (name, read) = match (given, from_env, home) {
            (Some(path), ..) | (None, None, Some(path)) => {
                (path.display().to_string(), Kubeconfig::read_from(&path))
            }
            (None, Some(paths), _) => (paths.display().to_string(), Kubeconfig::read()),
            (None, None, None) if self.context.is_some() => {
                return Err(Error::usage(
                    "--context needs a kubeconfig: pass --kubeconfig or set KUBECONFIG",
                ));
            }
            (None, None, None) => return Ok(None),
        };
        let options = KubeConfigOptions {
            context: self.context.clone(),
            ..KubeConfigOptions::default()
        };
        // Only the first line: a parser's excerpt of the file could show a token.
        let refuse = |error: kube::config::KubeconfigError| {
            Error::usage(format!(
                "{name}: {}",
                error.to_string().lines().next().unwrap_or_default()
            ))
        };
        let kubeconfig = read.map_err(refuse)?;
        let authority = authority_file(&kubeconfig, self.context.as_ref());
        let mut config = Config::from_custom_kubeconfig(kubeconfig, &options)
            .await
            .map_err(refuse)?;
        config.root_cert_file = authority;
        Ok(Some(config))
    }
}

fn pod_config() -> Result<Config, Error> {
    Config::incluster().map_err(|error| {
        Error::usage(format!(
            "no cluster to talk to: pass --kubeconfig or set KUBECONFIG (not in a pod: {error})"
        ))
    })
}

/// kube rereads the CA only if it is told the file.
fn authority_file(kubeconfig: &Kubeconfig, context: Option<&String>) -> Option<PathBuf> {
    let name = context.or(kubeconfig.current_context.as_ref())?;
    let context = kubeconfig
        .contexts
        .iter()
        .find(|context| context.name == *name)?
        .context
        .as_ref()?;
    let cluster = kubeconfig
        .clusters
        .iter()
        .find(|cluster| cluster.name == context.cluster)?
        .cluster
        .as_ref()?;
    let file = cluster.certificate_authority.as_ref()?;
    cluster
        .certificate_authority_data
        .is_none()
        .then(|| file.into())
}

#[expect(
    deprecated,
    reason = "ring lacks post-quantum key exchange, but is small and builds with only a C compiler"
)]
pub(crate) fn crypto_provider() -> rustls::crypto::CryptoProvider {
    rustls::crypto::ring::default_provider()
}

/// kube's default stack retries on its own, and leaves Nagle's algorithm on.
fn transport(mut config: Config) -> Result<kube::Client, kube::Error> {
    config.default_retry = false;
    if config.proxy_url.is_some() {
        return kube::Client::try_from(config);
    }
    let mut tcp = HttpConnector::new();
    tcp.enforce_http(false);
    tcp.set_nodelay(true);
    tcp.set_keepalive(Some(Duration::from_secs(30)));
    tcp.set_keepalive_interval(Some(Duration::from_secs(5)));
    tcp.set_keepalive_retries(Some(3));
    let https = config.rustls_https_connector_with_connector(tcp)?;
    let http = Builder::new(TokioExecutor::new())
        .pool_timer(TokioTimer::new())
        .http1_max_buf_size(64 * 1024)
        .build(https);
    let service = ServiceBuilder::new()
        .layer(config.base_uri_layer())
        .option_layer(config.auth_layer()?)
        .layer(config.extra_headers_layer()?)
        .map_err(BoxError::from)
        .service(http);
    Ok(kube::Client::new(service, config.default_namespace))
}
