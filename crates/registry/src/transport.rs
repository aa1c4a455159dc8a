//! GET requests: proxies, TLS, redirects and retries.

use std::error::Error;
use std::io;
use std::net::IpAddr;
use std::time::Duration;

use reqwest::header::{AUTHORIZATION, HeaderMap, LOCATION, RETRY_AFTER};
use reqwest::{Certificate, Client, ClientBuilder, NoProxy, Proxy, Response, Url, redirect};

use crate::ErrorKind;
use crate::error::Fault;

const REDIRECTS: usize = 10;
const RETRIES: u32 = 3;
const FIRST_PAUSE: Duration = Duration::from_millis(250);
const LONGEST_PAUSE: Duration = Duration::from_secs(30);
const CONNECT_TIMEOUT: Duration = Duration::from_secs(15);

/// How registries are reached.
#[derive(Clone)]
pub(crate) struct Network {
    pub(crate) timeout: Duration,
    /// A proxy's URL, which may hold a password, and the hosts that bypass it.
    pub(crate) proxy: Option<(String, String)>,
    pub(crate) authorities: Vec<u8>,
}

/// Makes the requests of one registry.
pub(crate) struct Transport {
    network: Network,
    /// Only a registry on loopback may send us to plain HTTP, and only on loopback.
    local_registry: bool,
    direct: Option<Client>,
    proxied: Option<Client>,
}

impl Transport {
    pub(crate) fn new(network: Network, registry: &Url) -> Self {
        Self {
            network,
            local_registry: is_loopback(registry),
            direct: None,
            proxied: None,
        }
    }

    pub(crate) fn allows_plain_http(&self, url: &Url) -> bool {
        self.local_registry && is_loopback(url)
    }

    /// Follows redirects. `Authorization` goes no further than the origin of `url`.
    pub(crate) async fn get(&mut self, url: &Url, headers: &HeaderMap) -> Result<Response, Fault> {
        let (mut url, mut headers) = (url.clone(), headers.clone());
        for _ in 0..=REDIRECTS {
            let response = self.get_with_retries(&url, &headers).await?;
            let location = (response.headers().get(LOCATION))
                .filter(|_| response.status().is_redirection())
                .and_then(|location| url.join(location.to_str().ok()?).ok());
            let Some(next) = location else {
                return Ok(response);
            };
            if next.origin() != url.origin() {
                headers.remove(AUTHORIZATION);
            }
            url = next;
        }
        Err(ErrorKind::Unavailable.because(format!("more than {REDIRECTS} redirects")))
    }

    async fn get_with_retries(
        &mut self,
        url: &Url,
        headers: &HeaderMap,
    ) -> Result<Response, Fault> {
        if url.scheme() != "https" && !self.allows_plain_http(url) {
            return Err(ErrorKind::Unavailable.because(format!(
                "it sends us to {}://{}, and only a registry on loopback may do without HTTPS",
                url.scheme(),
                host(url)
            )));
        }
        let client = self.client(url)?;
        let mut retries = 0;
        loop {
            let result = client
                .get(url.clone())
                .headers(headers.clone())
                .send()
                .await;
            let back_off = FIRST_PAUSE * (1 << retries);
            let pause = match &result {
                Ok(reply) if matches!(reply.status().as_u16(), 408 | 429 | 500 | 502..=504) => {
                    Some(retry_after(reply).unwrap_or(back_off))
                }
                // The next mirror is a better hope than a host that is down or silent.
                Err(error) if !error.is_connect() && !error.is_timeout() => Some(back_off),
                _ => None,
            };
            match pause.filter(|pause| retries < RETRIES && *pause <= LONGEST_PAUSE) {
                Some(pause) => tokio::time::sleep(pause).await,
                None => return result.map_err(|error| unreachable(url, &error)),
            }
            retries += 1;
        }
    }

    fn client(&mut self, url: &Url) -> Result<Client, Fault> {
        let direct = is_loopback(url);
        let slot = if direct {
            &mut self.direct
        } else {
            &mut self.proxied
        };
        match slot {
            Some(client) => Ok(client.clone()),
            None => Ok(slot.insert(self.network.client(direct)?).clone()),
        }
    }
}

impl Network {
    fn client(&self, direct: bool) -> Result<Client, Fault> {
        let invalid = |what: &str, error: reqwest::Error| {
            ErrorKind::InvalidInput.because(format!("{what}: {}", root_cause(&error)))
        };
        // An error here means that a provider is installed already.
        #[expect(deprecated, reason = "ring is the one provider of the workspace")]
        let _ = rustls::crypto::ring::default_provider().install_default();
        let authorities = Certificate::from_pem_bundle(&self.authorities)
            .map_err(|error| invalid("the certificate authorities are not valid", error))?;
        let proxy = (self.proxy.as_ref())
            .map(|(url, bypass)| Ok(Proxy::all(url)?.no_proxy(NoProxy::from_string(bypass))))
            .transpose()
            .map_err(|error| invalid("the proxy is not valid", error))?;
        let builder = || -> ClientBuilder {
            let builder = Client::builder()
                .user_agent(concat!("plimsoll/", env!("CARGO_PKG_VERSION")))
                .redirect(redirect::Policy::none())
                .connect_timeout(CONNECT_TIMEOUT.min(self.timeout))
                .read_timeout(self.timeout);
            match &proxy {
                _ if direct => builder.no_proxy(),
                Some(proxy) => builder.proxy(proxy.clone()),
                None => builder,
            }
        };
        // A system with no certificate authorities can still reach what the given ones vouch for.
        (builder().tls_certs_merge(authorities.clone()).build())
            .or_else(|_| builder().tls_certs_only(authorities).build())
            .map_err(|error| invalid("TLS cannot be set up", error))
    }
}

/// The body, or `None` if it is longer than `limit`.
pub(crate) async fn body(mut response: Response, limit: usize) -> Result<Option<Vec<u8>>, Fault> {
    let (url, mut body) = (response.url().clone(), Vec::new());
    while let Some(chunk) = (response.chunk().await).map_err(|error| unreachable(&url, &error))? {
        if body.len() + chunk.len() > limit {
            return Ok(None);
        }
        body.extend_from_slice(&chunk);
    }
    Ok(Some(body))
}

/// Describes a reply that is not a success, with the registry's own explanation if it gives one.
pub(crate) async fn refusal(response: Response) -> Fault {
    let status = response.status();
    let kind = match status.as_u16() {
        401 | 403 => ErrorKind::Denied,
        404 => ErrorKind::NotFound,
        // We ask only for ranges within a blob's stated size.
        416 => ErrorKind::DigestMismatch,
        _ => ErrorKind::Unavailable,
    };
    let mut cause = format!("{} answered {status}", host(response.url()));
    let body = body(response, 64 << 10).await.ok().flatten();
    let reply: serde_json::Value =
        (body.and_then(|body| serde_json::from_slice(&body).ok())).unwrap_or_default();
    for field in ["code", "message"] {
        if let Some(text) = reply["errors"][0][field].as_str() {
            cause = format!("{cause}: {text}");
        }
    }
    kind.because(cause)
}

/// Names only the host, since the rest of a redirect's URL is often a signed secret.
pub(crate) fn unreachable(url: &Url, error: &reqwest::Error) -> Fault {
    let host = host(url);
    let kind = match innermost(error).downcast_ref() {
        Some(rustls::Error::InvalidCertificate(_)) => ErrorKind::Untrusted,
        _ => ErrorKind::Unavailable,
    };
    kind.because(if error.is_timeout() {
        format!("{host} did not answer in time")
    } else if error.is_connect() {
        format!("cannot connect to {host}: {}", root_cause(error))
    } else {
        format!("the connection to {host} broke: {}", root_cause(error))
    })
}

fn innermost<'a>(error: &'a (dyn Error + 'static)) -> &'a (dyn Error + 'static) {
    // The `source` of an I/O error skips the error that it wraps.
    let inner = match error.downcast_ref::<io::Error>() {
        Some(error) => error.get_ref().map(|inner| inner as _),
        None => error.source(),
    };
    inner.map_or(error, innermost)
}

fn root_cause(error: &reqwest::Error) -> String {
    match innermost(error) {
        // With no cause, it would print its URL.
        cause if cause.is::<reqwest::Error>() => "no cause given".into(),
        cause => cause.to_string(),
    }
}

fn retry_after(response: &Response) -> Option<Duration> {
    let seconds = response.headers().get(RETRY_AFTER)?.to_str().ok()?;
    seconds.trim().parse().ok().map(Duration::from_secs)
}

fn host(url: &Url) -> String {
    let host = url.host_str().unwrap_or_default();
    (url.port()).map_or_else(|| host.into(), |port| format!("{host}:{port}"))
}

fn is_loopback(url: &Url) -> bool {
    let host = url.host_str().unwrap_or_default().trim_matches(['[', ']']);
    host == "localhost" || host.parse().is_ok_and(|ip: IpAddr| ip.is_loopback())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn plain_http_needs_both_ends_on_loopback() {
        let network = Network {
            timeout: Duration::ZERO,
            proxy: None,
            authorities: Vec::new(),
        };
        let url = |host| Url::parse(&format!("http://{host}/")).unwrap();
        for (registry, target, allowed) in [
            ("127.0.0.1:5000", "127.0.0.1:5000", true),
            ("localhost", "[::1]:5001", true),
            ("localhost", "registry.test", false),
            ("registry.test", "localhost", false),
            ("localhost.test", "localhost.test", false),
            ("127.0.0.1.test", "127.0.0.1.test", false),
        ] {
            let transport = Transport::new(network.clone(), &url(registry));
            let verdict = transport.allows_plain_http(&url(target));
            assert_eq!(verdict, allowed, "{registry} to {target}");
        }
    }
}
