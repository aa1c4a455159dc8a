//! The HTTP client that registries, signature stores and the update service share.

use std::fmt;
use std::net::SocketAddr;
use std::time::Duration;

use plimsoll_proxy::Proxies;
use reqwest::header::{HeaderMap, HeaderName, HeaderValue};
use reqwest::{Client, Proxy, StatusCode, Url, redirect};

use crate::error::{Fault, printable};
use crate::transport::{self, Transport};
use crate::trust::{Authorities, Verification};
use crate::{ErrorKind, InvalidInput};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(15);

/// How servers are reached: through which proxy, and trusting whom. It holds no connection.
///
/// ```no_run
/// # async fn example() -> Result<(), plimsoll_registry::GetError> {
/// use plimsoll_registry::{Get, Http};
///
/// let http = Http::new().with_proxies("", "http://proxy.example.com:3128", ".cluster.local");
/// let request = Get::new("https://updates.example.com/graph", 1 << 20, std::time::Duration::from_secs(60));
/// let body = http.get(request.query("channel", "stable")).await?;
/// # Ok(()) }
/// ```
#[derive(Clone, Default)]
pub struct Http {
    /// `None` leaves the choice to the environment.
    proxies: Option<Proxies>,
    pub(crate) authorities: Authorities,
    addresses: Vec<(String, SocketAddr)>,
}

impl Http {
    /// Uses the environment's proxy and the system's certificate authorities.
    pub fn new() -> Self {
        Self::default()
    }

    /// Uses these proxies and this `NO_PROXY` list in place of the environment's. An empty URL
    /// means a direct connection, and loopback is always reached directly.
    #[must_use]
    pub fn with_proxies(
        mut self,
        http: impl Into<String>,
        https: impl Into<String>,
        no_proxy: impl Into<String>,
    ) -> Self {
        self.proxies = Some(Proxies::new(&http.into(), &https.into(), &no_proxy.into()));
        self
    }

    /// Also trusts the certificates of a PEM bundle. One that cannot be read is left out, and is
    /// mentioned if a server then turns out not to be trusted.
    #[must_use]
    pub fn with_authorities(mut self, pem: impl AsRef<[u8]>) -> Self {
        self.authorities.add(pem.as_ref());
        self
    }

    /// Trusts only what [`with_authorities`](Self::with_authorities) gives.
    #[must_use]
    pub fn without_system_authorities(mut self) -> Self {
        self.authorities.without_system = true;
        self
    }

    /// Fails unless a PEM bundle holds a certificate that can be read.
    pub fn check_authorities(pem: impl AsRef<[u8]>) -> Result<(), InvalidInput> {
        let mut authorities = Authorities::default();
        authorities.add(pem.as_ref());
        if authorities.is_empty() {
            return Err(InvalidInput("it holds no valid PEM certificate".into()));
        }
        Ok(())
    }

    /// Connects to `address` in place of looking `host` up. The certificate must still be for
    /// `host`, and a port in the URL is kept.
    #[must_use]
    pub fn with_address(mut self, host: impl Into<String>, address: SocketAddr) -> Self {
        self.addresses.push((host.into(), address));
        self
    }

    /// The body of a 200 reply. Redirects are followed, but never from HTTPS to HTTP. Nothing is
    /// tried twice.
    pub async fn get(&self, request: Get) -> Result<Vec<u8>, GetError> {
        use GetErrorKind::{Incomplete, InvalidRequest, Status, TooLarge, Unreachable};
        let (url, headers) = (request.parts).map_err(|cause| InvalidRequest.because(cause))?;
        let (limit, time_limit) = (request.limit, request.time_limit);
        let host = transport::host(&url);
        let mut transport = Transport::for_url(self.clone(), &url, time_limit);
        let late = || format!("{host} did not answer in time");

        let started = tokio::time::Instant::now();
        let response = match tokio::time::timeout(time_limit, transport.get(&url, &headers)).await {
            Ok(Ok(response)) => response,
            Ok(Err(fault)) if fault.kind == ErrorKind::InvalidInput => {
                return Err(InvalidRequest.because(fault.cause));
            }
            Ok(Err(fault)) => return Err(Unreachable.because(fault.cause)),
            Err(_) => return Err(Unreachable.because(late())),
        };
        let status = response.status();
        if status != StatusCode::OK {
            return Err(
                Status(status.as_u16()).because(format!("unexpected HTTP status: {status}"))
            );
        }
        let left = time_limit.saturating_sub(started.elapsed());
        match tokio::time::timeout(left, transport::body(response, limit)).await {
            Ok(Ok(Some(body))) => Ok(body),
            Ok(Ok(None)) => Err(TooLarge.because(format!(
                "the reply of {host} passes the limit of {limit} bytes"
            ))),
            Ok(Err(fault)) => Err(Incomplete.because(fault.cause)),
            Err(_) => Err(Incomplete.because(late())),
        }
    }

    /// The URL of the proxy through which `url` is reached, if any.
    pub(crate) fn proxy_for(&self, url: &Url) -> Option<String> {
        let proxies = (self.proxies.clone()).unwrap_or_else(|| Proxies::from_env().or_all_proxy());
        let proxy = proxies.select(url.scheme(), url.host_str()?, url.port_or_known_default()?);
        proxy.map(Into::into)
    }

    pub(crate) fn client(
        &self,
        proxy: Option<&str>,
        verification: Verification,
        read_timeout: Duration,
    ) -> Result<Client, Fault> {
        let invalid = |what: &str, error: reqwest::Error| {
            ErrorKind::InvalidInput.because(format!("{what}: {}", transport::root_cause(&error)))
        };
        let mut builder = Client::builder()
            .user_agent(concat!("plimsoll/", env!("CARGO_PKG_VERSION")))
            .tls_backend_preconfigured(self.authorities.tls(verification)?)
            .redirect(redirect::Policy::none())
            .connect_timeout(CONNECT_TIMEOUT.min(read_timeout))
            .read_timeout(read_timeout);
        for (host, address) in &self.addresses {
            builder = builder.resolve(host, *address);
        }
        let parse = |url: &str| Proxy::all(url).map_err(|e| invalid("the proxy is not valid", e));
        // A mistake in the given proxies is reported whether or not this server needs them.
        for url in self.proxies.iter().flat_map(Proxies::urls) {
            parse(url)?;
        }
        builder = match proxy {
            Some(url) => builder.proxy(parse(url)?),
            None => builder.no_proxy(),
        };
        (builder.build()).map_err(|error| invalid("TLS cannot be set up", error))
    }
}

/// Leaves the proxies out, since their URLs may hold a password.
impl fmt::Debug for Http {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Http").finish_non_exhaustive()
    }
}

/// A GET request, with bounds on its reply. A mistake in it is reported by [`Http::get`].
#[derive(Clone)]
pub struct Get {
    parts: Result<(Url, HeaderMap), String>,
    limit: usize,
    time_limit: Duration,
}

impl Get {
    /// Asks for an `http` or `https` URL. The body may have `limit` bytes, and must have arrived
    /// within `time_limit` of the start.
    pub fn new(url: impl AsRef<str>, limit: usize, time_limit: Duration) -> Self {
        let parts = match Url::parse(url.as_ref()) {
            Ok(url) if matches!(url.scheme(), "http" | "https") => Ok((url, HeaderMap::new())),
            Ok(url) => Err(format!("unsupported protocol scheme {:?}", url.scheme())),
            Err(error) => Err(format!("the URL is not valid: {error}")),
        };
        Self {
            parts,
            limit,
            time_limit,
        }
    }

    /// Adds a pair to the URL's query.
    #[must_use]
    pub fn query(mut self, name: &str, value: impl AsRef<str>) -> Self {
        if let Ok((url, _)) = &mut self.parts {
            url.query_pairs_mut().append_pair(name, value.as_ref());
        }
        self
    }

    /// Sets a header. `Authorization` does not follow a redirect to another origin.
    #[must_use]
    pub fn header(mut self, name: &str, value: impl AsRef<str>) -> Self {
        let header = (name.parse::<HeaderName>().ok()).zip(value.as_ref().parse().ok());
        self.parts = self.parts.and_then(|(url, mut headers)| {
            let (name, value): (_, HeaderValue) =
                header.ok_or_else(|| format!("the header {name:?} is not valid"))?;
            headers.insert(name, value);
            Ok((url, headers))
        });
        self
    }
}

/// Leaves the URL and the headers out, since they may hold credentials.
impl fmt::Debug for Get {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Get").finish_non_exhaustive()
    }
}

/// How far a failed [`Get`] came.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum GetErrorKind {
    /// The URL, a header or the proxy is not valid.
    InvalidRequest,
    /// No reply came, or the server is not trusted.
    Unreachable,
    /// The reply has this status in place of 200.
    Status(u16),
    /// The body broke off, or did not arrive in time.
    Incomplete,
    /// The body passes the limit.
    TooLarge,
}

impl GetErrorKind {
    fn because(self, cause: String) -> GetError {
        GetError {
            kind: self,
            cause: printable(&cause),
        }
    }
}

/// A failed [`Get`]. It prints on one line, and names no more of a URL than its host.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{cause}")]
pub struct GetError {
    kind: GetErrorKind,
    cause: String,
}

impl GetError {
    /// What went wrong, for a program to act on.
    pub fn kind(&self) -> GetErrorKind {
        self.kind
    }
}
