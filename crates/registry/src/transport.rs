//! Requests: redirects, retries, and where plain HTTP may be used.

use std::collections::HashMap;
use std::error::Error;
use std::io;
use std::time::Duration;

use bytes::Bytes;
use reqwest::header::{AUTHORIZATION, HeaderMap, LOCATION, RETRY_AFTER};
use reqwest::{Client, Method, Response, Url};

use crate::error::Fault;
use crate::trust::Verification;
use crate::{ErrorKind, Http};

const REDIRECTS: usize = 10;
const RETRIES: u32 = 3;
const FIRST_PAUSE: Duration = Duration::from_millis(250);
const LONGEST_PAUSE: Duration = Duration::from_secs(30);

/// Where a request may go without TLS.
#[derive(Clone, Copy)]
enum PlainHttp {
    Nowhere,
    OnLoopback,
    Anywhere,
}

/// Makes the requests of one registry, or of one URL.
pub(crate) struct Transport {
    http: Http,
    /// How long a server may send nothing.
    read_timeout: Duration,
    plain: PlainHttp,
    verification: Verification,
    retries: u32,
    /// A client for each proxy, and one for direct connections.
    clients: HashMap<Option<String>, Client>,
}

impl Transport {
    /// Only a registry on loopback may send us to plain HTTP, and only on loopback.
    pub(crate) fn for_registry(http: Http, registry: &Url, read_timeout: Duration) -> Self {
        Self {
            http,
            read_timeout,
            plain: if is_loopback(registry) {
                PlainHttp::OnLoopback
            } else {
                PlainHttp::Nowhere
            },
            verification: Verification::Required,
            retries: RETRIES,
            clients: HashMap::new(),
        }
    }

    pub(crate) fn for_url(http: Http, url: &Url, read_timeout: Duration) -> Self {
        Self {
            plain: match url.scheme() {
                "http" => PlainHttp::Anywhere,
                _ => PlainHttp::Nowhere,
            },
            retries: 0,
            ..Self::for_registry(http, url, read_timeout)
        }
    }

    /// Accepts any certificate, and plain HTTP.
    pub(crate) fn make_insecure(&mut self) {
        (self.plain, self.verification) = (PlainHttp::Anywhere, Verification::Skipped);
    }

    pub(crate) fn allows_plain_http(&self, url: &Url) -> bool {
        match self.plain {
            PlainHttp::Nowhere => false,
            PlainHttp::OnLoopback => is_loopback(url),
            PlainHttp::Anywhere => true,
        }
    }

    pub(crate) async fn get(&mut self, url: &Url, headers: &HeaderMap) -> Result<Response, Fault> {
        self.send(&Method::GET, url, headers, None).await
    }

    /// Follows redirects. `Authorization` and the body go no further than the origin of `url`.
    pub(crate) async fn send(
        &mut self,
        method: &Method,
        url: &Url,
        headers: &HeaderMap,
        body: Option<&Bytes>,
    ) -> Result<Response, Fault> {
        let (mut url, mut headers) = (url.clone(), headers.clone());
        for _ in 0..=REDIRECTS {
            let response = self.send_with_retries(method, &url, &headers, body).await?;
            let location = (response.headers().get(LOCATION))
                .filter(|_| response.status().is_redirection())
                .and_then(|location| url.join(location.to_str().ok()?).ok())
                .filter(|next| body.is_none() || next.origin() == url.origin());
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

    async fn send_with_retries(
        &mut self,
        method: &Method,
        url: &Url,
        headers: &HeaderMap,
        body: Option<&Bytes>,
    ) -> Result<Response, Fault> {
        if url.scheme() != "https" && !self.allows_plain_http(url) {
            return Err(ErrorKind::Unavailable.because(format!(
                "it sends us to {}://{}, which may not be reached without HTTPS",
                url.scheme(),
                host(url)
            )));
        }
        let client = self.client(url)?;
        let mut retries = 0;
        loop {
            let mut request =
                (client.request(method.clone(), url.clone())).headers(headers.clone());
            if let Some(body) = body {
                request = request.body(body.clone());
            }
            let result = request.send().await;
            let back_off = FIRST_PAUSE * (1 << retries);
            let pause = match &result {
                Ok(reply) if matches!(reply.status().as_u16(), 408 | 429 | 500 | 502..=504) => {
                    Some(retry_after(reply).unwrap_or(back_off))
                }
                // A host that is down or does not answer is not retried, so that the next mirror is tried soon.
                Err(error) if !error.is_connect() && !error.is_timeout() => Some(back_off),
                _ => None,
            };
            match pause.filter(|pause| retries < self.retries && *pause <= LONGEST_PAUSE) {
                Some(pause) => tokio::time::sleep(pause).await,
                None => return result.map_err(|error| self.explain(unreachable(url, &error))),
            }
            retries += 1;
        }
    }

    fn explain(&self, fault: Fault) -> Fault {
        match (fault.kind, self.http.authorities.unreadable) {
            (ErrorKind::Untrusted, count @ 1..) => fault.kind.because(format!(
                "{} ({count} of the given certificate authorities cannot be read)",
                fault.cause
            )),
            _ => fault,
        }
    }

    fn client(&mut self, url: &Url) -> Result<Client, Fault> {
        let proxy = self.http.proxy_for(url);
        if let Some(client) = self.clients.get(&proxy) {
            return Ok(client.clone());
        }
        let client = (self.http).client(proxy.as_deref(), self.verification, self.read_timeout)?;
        self.clients.insert(proxy, client.clone());
        Ok(client)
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

pub(crate) fn root_cause(error: &reqwest::Error) -> String {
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

pub(crate) fn host(url: &Url) -> String {
    let host = url.host_str().unwrap_or_default();
    (url.port()).map_or_else(|| host.into(), |port| format!("{host}:{port}"))
}

fn is_loopback(url: &Url) -> bool {
    url.host_str().is_some_and(plimsoll_proxy::is_loopback)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn plain_http_needs_both_ends_on_loopback() {
        let url = |host| Url::parse(&format!("http://{host}/")).unwrap();
        for (registry, target, allowed) in [
            ("127.0.0.1:5000", "127.0.0.1:5000", true),
            ("localhost", "[::1]:5001", true),
            ("localhost", "registry.test", false),
            ("registry.test", "localhost", false),
            ("localhost.test", "localhost.test", false),
            ("127.0.0.1.test", "127.0.0.1.test", false),
        ] {
            let transport = Transport::for_registry(Http::new(), &url(registry), Duration::ZERO);
            let verdict = transport.allows_plain_http(&url(target));
            assert_eq!(verdict, allowed, "{registry} to {target}");
        }
    }
}
