//! Opening a connection to a server: TCP, the proxy and TLS.

use std::{sync::Arc, time::Duration};

use http::Uri;
use hyper_rustls::{
    DefaultServerNameResolver, FixedServerNameResolver, HttpsConnector, MaybeHttpsStream,
    ResolveServerName,
};
use hyper_util::{
    client::{
        legacy::{
            self,
            connect::{
                HttpConnector,
                proxy::{SocksV5, Tunnel},
            },
        },
        proxy::matcher::{Intercept, Matcher},
    },
    rt::{TokioExecutor, TokioIo, TokioTimer},
};
use kube::{
    Config,
    client::{Body, ConfigExt},
};
use plimsoll_proxy::Proxies;
use rustls::{ClientConfig, pki_types::ServerName};
use tokio::net::TcpStream;
use tower::{BoxError, ServiceExt, util::BoxCloneSyncService};

const SOCKS_PORT: u16 = 1080;

/// Gives a byte stream to the server, which is inside TLS if it leads through an HTTPS proxy.
type Dialer = BoxCloneSyncService<Uri, MaybeHttpsStream<TokioIo<TcpStream>>, BoxError>;
pub(super) type Connector = HttpsConnector<Dialer>;
pub(super) type Http1Client = legacy::Client<Connector, Body>;

/// How one server is reached.
pub(super) struct Route {
    dialer: Dialer,
    tls: ClientConfig,
    server_name: Arc<dyn ResolveServerName + Send + Sync>,
}

/// The proxy that the environment gives for a server.
pub(super) fn proxy_from_env(server: &Uri) -> Option<String> {
    let scheme = server.scheme_str()?;
    let default_port = if scheme == "https" { 443 } else { 80 };
    let port = server.port_u16().unwrap_or(default_port);
    let proxies = Proxies::from_env();
    proxies.select(scheme, server.host()?, port).map(Into::into)
}

/// The error leaves the URL out, since it may hold a password.
pub(super) fn parse_proxy(url: &str, server: &Uri) -> Result<Intercept, &'static str> {
    let supported = |proxy: &Intercept| {
        let scheme = proxy.uri().scheme_str();
        matches!(scheme, Some("http" | "https" | "socks5" | "socks5h"))
    };
    (Matcher::builder().all(url).build().intercept(server))
        .filter(supported)
        .ok_or("the proxy is not an http, https or socks5 URL")
}

impl Route {
    pub(super) fn new(config: &Config, proxy: Option<&Intercept>) -> Result<Self, BoxError> {
        let tls = config.rustls_client_config()?;
        let server_name: Arc<dyn ResolveServerName + Send + Sync> = match &config.tls_server_name {
            Some(name) => {
                let name = ServerName::try_from(name.clone())?;
                Arc::new(FixedServerNameResolver::new(name))
            }
            None => Arc::new(DefaultServerNameResolver::default()),
        };
        Ok(Self {
            dialer: dialer(proxy, &tls)?,
            tls,
            server_name,
        })
    }

    /// A connector that offers the server these application protocols.
    pub(super) fn connector(&self, protocols: &[&str]) -> Connector {
        let mut tls = self.tls.clone();
        tls.alpn_protocols = Vec::from_iter(protocols.iter().map(|name| name.as_bytes().to_vec()));
        HttpsConnector::new(self.dialer.clone(), tls, false, self.server_name.clone())
    }

    pub(super) fn http1_client(&self) -> Http1Client {
        legacy::Builder::new(TokioExecutor::new())
            .pool_timer(TokioTimer::new())
            .http1_max_buf_size(64 * 1024)
            .build(self.connector(&[]))
    }
}

fn dialer(proxy: Option<&Intercept>, tls: &ClientConfig) -> Result<Dialer, BoxError> {
    let mut tcp = HttpConnector::new();
    tcp.enforce_http(false);
    tcp.set_nodelay(true);
    tcp.set_keepalive(Some(Duration::from_secs(30)));
    tcp.set_keepalive_interval(Some(Duration::from_secs(5)));
    tcp.set_keepalive_retries(Some(3));
    let Some(proxy) = proxy else {
        let direct = tcp.map_response(MaybeHttpsStream::Http);
        return Ok(Dialer::new(direct.map_err(BoxError::from)));
    };
    let url = proxy.uri();
    if matches!(url.scheme_str(), Some("socks5" | "socks5h")) {
        let host = url.host().unwrap_or_default();
        let port = url.port_u16().unwrap_or(SOCKS_PORT);
        let mut socks = SocksV5::new(format!("socks5://{host}:{port}").parse()?, tcp);
        if let Some((user, password)) = proxy.raw_auth() {
            socks = socks.with_auth(user.to_owned(), password.to_owned());
        }
        let socks = socks.map_response(MaybeHttpsStream::Http);
        return Ok(Dialer::new(socks.map_err(BoxError::from)));
    }
    // As in Go, an HTTPS proxy is verified with the same certificate authorities as the server.
    let mut tunnel = Tunnel::new(url.clone(), HttpsConnector::from((tcp, tls.clone())));
    if let Some(authorization) = proxy.basic_auth() {
        tunnel = tunnel.with_auth(authorization.clone());
    }
    Ok(Dialer::new(tunnel.map_err(BoxError::from)))
}
