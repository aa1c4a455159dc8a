//! Sending requests: time-outs, 429 and the write fence, which stops a process that is not the leader.

use std::{
    future::poll_fn,
    pin::pin,
    sync::Arc,
    task::Poll,
    time::{Duration, Instant},
};

use bytes::Bytes;
use http::{HeaderValue, Response};
use jiff::{SignedDuration, Timestamp};
use kube::client::Body;
use parking_lot::Mutex;

#[cfg(feature = "process")]
use crate::Metrics;
use crate::{
    ApiError, ErrorKind, Key, Reply, Request, connect::OwnConnection, discovery::Catalog,
    server::Server,
};

const THROTTLED_RETRIES: usize = 3;
const MAX_RETRY_AFTER_SECONDS: u64 = 60;
/// An API server that has just started refuses everyone until it has read the RBAC rules.
const WARM_UP: Duration = Duration::from_secs(15);

/// A connection to one cluster. It is cheap to clone.
///
/// Every request has a time-out. The only retry is of a 429, after the pause that the server asks for.
#[derive(Clone)]
pub struct Client {
    pub(crate) shared: Arc<Shared>,
    /// The requests of the election pass the write fence, and do not share a connection.
    is_for_election: bool,
}

pub(crate) struct Shared {
    kube: kube::Client,
    timeout: Duration,
    pub(crate) server: Server,
    #[cfg(feature = "process")]
    metrics: Metrics,
    pub(crate) catalog: Catalog,
    /// Writes are refused after this instant.
    fence: Mutex<Option<Instant>>,
    /// The Lease on which the fence depends.
    lease: Mutex<Option<Key>>,
    contact: Mutex<Contact>,
    /// The `Date` of the last reply, and our own time when it came.
    date: Mutex<Option<(HeaderValue, Timestamp)>>,
}

#[derive(Clone, Copy, Default)]
enum Contact {
    #[default]
    Unbroken,
    Lost,
    /// A server that is starting holds requests for long, so its warm-up counts from its first answer.
    Regained(Instant),
}

impl Contact {
    fn note_answer(&mut self, now: Instant) {
        if matches!(self, Self::Lost) {
            *self = Self::Regained(now);
        }
    }

    fn is_warming_up(self, now: Instant) -> bool {
        match self {
            Self::Unbroken => false,
            Self::Lost => true,
            Self::Regained(since) => now < since + WARM_UP,
        }
    }
}

impl Client {
    /// Wrap a kube client. Build it with `default_retry` off, or each request is retried twice over.
    pub fn new(kube: kube::Client, request_timeout: Duration) -> Self {
        Self::of_server(kube, request_timeout, Server::default())
    }

    pub(crate) fn of_server(kube: kube::Client, request_timeout: Duration, server: Server) -> Self {
        let shared = Shared {
            kube,
            timeout: request_timeout,
            server,
            #[cfg(feature = "process")]
            metrics: Metrics::new(),
            catalog: Catalog::default(),
            fence: Mutex::default(),
            lease: Mutex::default(),
            contact: Mutex::default(),
            date: Mutex::default(),
        };
        Self {
            shared: Arc::new(shared),
            is_for_election: false,
        }
    }

    /// The kube client underneath, which has no time-outs and no write fence.
    /// [`guarded_kube`](Self::guarded_kube) has both.
    pub fn kube(&self) -> kube::Client {
        self.shared.kube.clone()
    }

    /// The namespace of the kubeconfig's context, or of the pod.
    pub fn default_namespace(&self) -> &str {
        self.shared.kube.default_namespace()
    }

    /// The server and the context for a message, such as
    /// `the API server https://example.com:6443 (context "admin")`.
    pub fn server(&self) -> &str {
        &self.shared.server.name
    }

    /// The error for a command that cannot work without the CRD of `kind`.
    pub fn missing_crd(&self, kind: &str) -> ApiError {
        let message = format!(
            "{} does not serve {kind}. Check that this is the cluster that you mean, and that the CRD is installed",
            self.server()
        );
        ApiError::new(ErrorKind::NoSuchKind, message)
    }

    /// The registry that counts this client's requests.
    #[cfg(feature = "process")]
    pub fn metrics(&self) -> &Metrics {
        &self.shared.metrics
    }

    /// Show the conditions of the operator `name` in the metrics, if the feature `process` provides
    /// them. Each is a type, a reason and whether it is True.
    pub fn report_conditions<'a>(
        &self,
        name: &str,
        conditions: impl IntoIterator<Item = (&'a str, &'a str, bool)>,
    ) {
        #[cfg(feature = "process")]
        self.metrics().set_conditions(name, conditions);
        #[cfg(not(feature = "process"))]
        let _ = (name, conditions);
    }

    /// How long one request may take.
    pub fn request_timeout(&self) -> Duration {
        self.shared.timeout
    }

    /// The Lease for which this process runs an election; none without leader election.
    pub fn lease(&self) -> Option<Key> {
        self.shared.lease.lock().clone()
    }

    /// How far the API server's clock is ahead of this machine's, going by its last reply. It can be
    /// too low by a second and that reply's delay.
    pub fn clock_offset(&self) -> Option<SignedDuration> {
        let (date, received) = self.shared.date.lock().clone()?;
        let parser = jiff::fmt::rfc2822::DateTimeParser::new();
        let sent = parser.parse_timestamp(date.as_bytes()).ok()?;
        Some(sent.duration_since(received))
    }

    /// Refuses writes until `lease` is held.
    #[cfg(feature = "process")]
    pub(crate) fn require_lease(&self, lease: Key) {
        *self.shared.lease.lock() = Some(lease);
        self.allow_writes_until(Instant::now());
    }

    /// The same client for the election's own requests.
    #[cfg(feature = "process")]
    pub(crate) fn for_election(&self) -> Self {
        Self {
            is_for_election: true,
            ..self.clone()
        }
    }

    #[cfg(feature = "process")]
    pub(crate) fn allow_writes_until(&self, instant: Instant) {
        *self.shared.fence.lock() = Some(instant);
    }

    /// Send a request and read the whole reply.
    pub async fn send(&self, request: &Request) -> Result<Reply, ApiError> {
        let response = self.open(request).await?;
        let code = response.status().as_u16();
        let body = self.timed(response.into_body().collect_bytes()).await?;
        Ok(Reply { code, body })
    }

    /// Send a request and wait for the head of a successful reply.
    pub(crate) async fn open(&self, request: &Request) -> Result<Response<Body>, ApiError> {
        let response = self.exchange(request.verb, &request.to_http()?).await?;
        if response.status().is_success() {
            return Ok(response);
        }
        let code = response.status().as_u16();
        let body = self.timed(response.into_body().collect_bytes()).await?;
        Err(self.explain(ApiError::from_reply(code, &body, &request.path)))
    }

    /// Send a request, again after a 429, and wait for the head of its reply. The body of an error has been read.
    pub(crate) async fn exchange(
        &self,
        verb: &'static str,
        request: &http::Request<Bytes>,
    ) -> Result<Response<Body>, ApiError> {
        let mut retries = 0;
        loop {
            let response = self.attempt(request).await;
            let code = (response.as_ref()).map_or(0, |response| response.status().as_u16());
            #[cfg(feature = "process")]
            self.metrics().count_request(verb, code);
            tracing::trace!(request = %format!("{verb} {}", request.uri().path()), code);
            let response = response?;
            self.shared.contact.lock().note_answer(Instant::now());
            if code < 300 {
                // A copy, because the header itself would keep the connection's buffer alive.
                let date = response.headers().get(http::header::DATE);
                let date = date.and_then(|date| HeaderValue::from_bytes(date.as_bytes()).ok());
                *self.shared.date.lock() = date.map(|date| (date, Timestamp::now()));
                return Ok(response);
            }
            let pause = retry_after(&response);
            let (head, body) = response.into_parts();
            let body = self.timed(body.collect_bytes()).await.unwrap_or_default();
            // Wait even after the last attempt, so that the caller's own retry obeys the server too.
            if let Some(pause) = pause {
                tokio::time::sleep(pause).await;
            }
            if code != 429 || retries == THROTTLED_RETRIES {
                return Ok(Response::from_parts(head, body.into()));
            }
            retries += 1;
        }
    }

    /// The fence is checked at each poll: the process may be frozen while it waits for a connection.
    async fn attempt(&self, request: &http::Request<Bytes>) -> Result<Response<Body>, ApiError> {
        let is_fenced = !self.is_for_election && !request.method().is_safe();
        let mut request = request.clone().map(Body::from);
        if self.is_for_election {
            request.extensions_mut().insert(OwnConnection);
        }
        let mut sending = pin!(self.timed(self.shared.kube.send(request)));
        poll_fn(|context| {
            let expired = || (self.shared.fence.lock()).is_some_and(|end| end <= Instant::now());
            if is_fenced && expired() {
                let message = "the write was withheld, because the lease was not renewed in time";
                return Poll::Ready(Err(ApiError::new(ErrorKind::Fenced, message)));
            }
            sending.as_mut().poll(context)
        })
        .await
    }

    pub(crate) async fn timed<T>(
        &self,
        work: impl Future<Output = Result<T, kube::Error>>,
    ) -> Result<T, ApiError> {
        let Shared {
            timeout, server, ..
        } = &*self.shared;
        let error = match tokio::time::timeout(*timeout, work).await {
            Ok(Ok(value)) => return Ok(value),
            Ok(Err(error)) => server.unreachable(&error),
            Err(_) => server.timed_out(*timeout),
        };
        self.note_lost_connection();
        Err(error)
    }

    pub(crate) fn note_lost_connection(&self) {
        *self.shared.contact.lock() = Contact::Lost;
    }

    fn explain(&self, error: ApiError) -> ApiError {
        let error = match error.kind() {
            ErrorKind::Unauthorized => self.shared.server.rejected(error),
            ErrorKind::Forbidden => error,
            _ => return error,
        };
        if self.shared.contact.lock().is_warming_up(Instant::now()) {
            error.into_transient()
        } else {
            error
        }
    }
}

impl std::fmt::Debug for Client {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Client")
            .field("server", &self.server())
            .finish_non_exhaustive()
    }
}

fn retry_after(response: &Response<Body>) -> Option<Duration> {
    let header = response.headers().get(http::header::RETRY_AFTER);
    let asked = header.and_then(|value| value.to_str().ok()?.trim().parse::<u64>().ok());
    let seconds = match response.status().as_u16() {
        429 => asked.unwrap_or(1),
        500.. => asked?,
        _ => return None,
    };
    Some(Duration::from_secs(seconds.min(MAX_RETRY_AFTER_SECONDS)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_warm_up_counts_from_the_first_answer_however_late_that_comes() {
        let (start, mut contact) = (Instant::now(), Contact::default());
        contact.note_answer(start);
        assert!(!contact.is_warming_up(start));

        let back = start + WARM_UP * 4;
        contact = Contact::Lost;
        contact.note_answer(back);
        contact.note_answer(back + WARM_UP / 2);
        assert!(contact.is_warming_up(back + WARM_UP / 2));
        assert!(!contact.is_warming_up(back + WARM_UP));
    }
}
