//! From flags and a kubeconfig to a client.

mod kubeconfig;
mod oidc;
mod pool;
mod route;
mod token;

use std::{path::PathBuf, sync::Arc, time::Duration};

use futures::future::BoxFuture;
use http::{HeaderValue, Request, Response, header};
use hyper_util::client::proxy::matcher::Intercept;
use kube::{
    Config,
    client::{Body, ConfigExt},
};
use tower::{BoxError, ServiceBuilder};

pub(crate) use self::pool::OwnConnection;
use self::{kubeconfig::Files, pool::Pool, route::Route, token::TokenSource};
use crate::{Client, Error, server::Server};

const REQUEST_TIMEOUT: Duration = Duration::from_secs(30);

type Sending = BoxFuture<'static, Result<Response<pool::ResponseBody>, BoxError>>;

/// Which cluster to talk to.
#[derive(Clone, Debug)]
#[cfg_attr(
    feature = "process",
    derive(clap::Args),
    command(next_help_heading = "Cluster")
)]
pub struct ConnectArgs {
    /// The kubeconfig file [default: $KUBECONFIG, then ~/.kube/config, then the pod's credentials]
    #[cfg_attr(feature = "process", arg(long, value_name = "FILE"))]
    kubeconfig: Option<std::ffi::OsString>,

    /// The kubeconfig context to use
    #[cfg_attr(feature = "process", arg(long, value_name = "NAME"))]
    context: Option<String>,

    /// How long to wait for the answer to one request
    #[cfg_attr(feature = "process", arg(long, value_name = "DURATION", default_value = "30s", value_parser = crate::parse_duration))]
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
        // A kubeconfig that is named but broken is an error: falling back could reach another cluster.
        match Files::find(self.kubeconfig.as_deref()) {
            Some(files) => self.connect_with_kubeconfig(&files),
            None if self.context.is_some() => Err(Error::usage(
                "--context needs a kubeconfig: pass --kubeconfig or set KUBECONFIG",
            )),
            None => self.connect_as_pod(),
        }
    }

    fn connect_with_kubeconfig(&self, files: &Files) -> Result<Client, Error> {
        let context = files.context(self.context.as_deref())?;
        let url = &context.config.cluster_url;
        let (setting, proxy) = match context.proxy_url {
            Some(proxy) => ("proxy-url in the kubeconfig", Some(proxy)),
            None if url.scheme_str() == Some("http") => ("HTTP_PROXY", route::proxy_from_env(url)),
            None => ("HTTPS_PROXY", route::proxy_from_env(url)),
        };
        let proxy = (proxy.map(|proxy| route::parse_proxy(&proxy, url)))
            .transpose()
            .map_err(|cause| Error::usage(format!("{setting}: {cause}")))?;
        let proxy_url = proxy.as_ref().map(Intercept::uri);
        let server = Server::of_context(url, &context.name, &context.user, proxy_url);
        self.client(context.config, server, proxy.as_ref(), &files.paths)
    }

    /// A pod reaches its own cluster directly, whatever proxy it has for other servers.
    fn connect_as_pod(&self) -> Result<Client, Error> {
        let config = Config::incluster().map_err(|error| {
            Error::usage(format!(
                "no cluster to talk to: pass --kubeconfig or set KUBECONFIG (not in a pod: {error})"
            ))
        })?;
        let server = Server::of_pod(&config.cluster_url);
        self.client(config, server, None, &[])
    }

    fn client(
        &self,
        mut config: Config,
        server: Server,
        proxy: Option<&Intercept>,
        kubeconfigs: &[PathBuf],
    ) -> Result<Client, Error> {
        let agent = HeaderValue::from_static(concat!("plimsoll/", env!("CARGO_PKG_VERSION")));
        config.headers.push((header::USER_AGENT, agent));
        let unusable = |error: BoxError| {
            let name = &server.name;
            Error::usage(format!("cannot use the credentials for {name}: {error}"))
        };
        let tokens = TokenSource::take(&mut config.auth_info, kubeconfigs);
        let route = Route::new(&config, proxy).map_err(unusable)?;
        let transport = Transport {
            pool: Pool::new(config.cluster_url.clone(), &route, self.request_timeout),
            tokens,
            server: server.clone(),
        };
        let kube = transport.into_kube(config).map_err(unusable)?;
        Ok(Client::of_server(kube, self.request_timeout, server))
    }
}

/// What lies under kube's layers for the base URL, credentials and impersonation.
struct Transport {
    pool: Pool,
    tokens: Option<TokenSource>,
    server: Server,
}

impl Transport {
    fn into_kube(self, config: Config) -> Result<kube::Client, BoxError> {
        let transport = Arc::new(self);
        let service = ServiceBuilder::new()
            .layer(config.base_uri_layer())
            .option_layer(config.auth_layer()?)
            .layer(config.extra_headers_layer()?)
            .service_fn(move |request: Request<Body>| transport.clone().send(request));
        Ok(kube::Client::new(service, config.default_namespace))
    }

    fn send(self: Arc<Self>, mut request: Request<Body>) -> Sending {
        Box::pin(async move {
            if let Some(tokens) = &self.tokens {
                let token = tokens.header().await;
                let token = token.map_err(|cause| self.server.no_credentials(&cause))?;
                request.headers_mut().insert(header::AUTHORIZATION, token);
            }
            self.pool.send(request).await
        })
    }
}

#[expect(
    deprecated,
    reason = "ring lacks post-quantum key exchange, but is small and builds with only a C compiler"
)]
pub(crate) fn crypto_provider() -> rustls::crypto::CryptoProvider {
    rustls::crypto::ring::default_provider()
}
