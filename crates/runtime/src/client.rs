//! Sending requests: time-outs, 429 and the leader's fence.

use std::{
    future::poll_fn,
    pin::pin,
    sync::Arc,
    task::Poll,
    time::{Duration, Instant},
};

use http::{HeaderValue, Response};
use jiff::{SignedDuration, Timestamp};
use kube::client::Body;
use parking_lot::Mutex;

use crate::{ApiError, ErrorKind, Key, Metrics, Reply, Request, discovery::Catalog};

const THROTTLED_RETRIES: usize = 3;
const LONGEST_RETRY_AFTER: u64 = 60;
/// An API server that has just started refuses everyone until it has read the RBAC rules.
const WARM_UP: Duration = Duration::from_secs(15);

/// A connection to one cluster. It is cheap to clone.
///
/// Every request has a time-out. The only retry is of a 429, after the pause that the server asks for.
#[derive(Clone)]
pub struct Client {
    pub(crate) shared: Arc<Shared>,
    fenced: bool,
    pub(crate) has_pod_credentials: bool,
}

pub(crate) struct Shared {
    kube: kube::Client,
    timeout: Duration,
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
        let shared = Shared {
            kube,
            timeout: request_timeout,
            metrics: Metrics::new(),
            catalog: Catalog::default(),
            fence: Mutex::default(),
            lease: Mutex::default(),
            contact: Mutex::default(),
            date: Mutex::default(),
        };
        Self {
            shared: Arc::new(shared),
            fenced: true,
            has_pod_credentials: false,
        }
    }

    /// The kube client underneath, which has no time-outs and no fence.
    pub fn kube(&self) -> kube::Client {
        self.shared.kube.clone()
    }

    /// The namespace of the kubeconfig's context, or of the pod.
    pub fn default_namespace(&self) -> &str {
        self.shared.kube.default_namespace()
    }

    /// The registry that counts this client's requests.
    pub fn metrics(&self) -> &Metrics {
        &self.shared.metrics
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
    pub(crate) fn require_lease(&self, lease: Key) {
        *self.shared.lease.lock() = Some(lease);
        self.allow_writes_until(Instant::now());
    }

    /// The same connection for the election's own writes, which the fence must not stop.
    pub(crate) fn unfenced(&self) -> Self {
        Self {
            fenced: false,
            ..self.clone()
        }
    }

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
        let mut retries = 0;
        loop {
            let response = self.attempt(request).await;
            let code = response
                .as_ref()
                .map_or(0, |response| response.status().as_u16());
            self.metrics().count_request(request.verb, code);
            tracing::trace!(?request, code);
            let response = response?;
            self.shared.contact.lock().note_answer(Instant::now());
            if response.status().is_success() {
                // A copy, because the header itself would keep the connection's buffer alive.
                let date = response.headers().get(http::header::DATE);
                let date = date.and_then(|date| HeaderValue::from_bytes(date.as_bytes()).ok());
                *self.shared.date.lock() = date.map(|date| (date, Timestamp::now()));
                return Ok(response);
            }
            let pause = retry_after(&response);
            let body = self
                .timed(response.into_body().collect_bytes())
                .await
                .unwrap_or_default();
            // Sit the pause out even when giving up, so that the caller's own retry obeys it too.
            if let Some(pause) = pause {
                tokio::time::sleep(pause).await;
            }
            if code != 429 || retries == THROTTLED_RETRIES {
                return Err(self.judge(ApiError::from_reply(code, &body, &request.path)));
            }
            retries += 1;
        }
    }

    /// The fence is checked at each poll: the process may be frozen while it waits for a connection.
    async fn attempt(&self, request: &Request) -> Result<Response<Body>, ApiError> {
        let mut sending = pin!(self.timed(self.shared.kube.send(request.to_http()?)));
        poll_fn(|context| {
            let expired = || {
                self.shared
                    .fence
                    .lock()
                    .is_some_and(|until| until <= Instant::now())
            };
            if self.fenced && request.is_write() && expired() {
                let message = "the write was withheld, because the lease was not renewed in time";
                return Poll::Ready(Err(ApiError::new(ErrorKind::Fenced, message)));
            }
            sending.as_mut().poll(context)
        })
        .await
    }

    async fn timed<T>(
        &self,
        work: impl Future<Output = Result<T, kube::Error>>,
    ) -> Result<T, ApiError> {
        let timeout = self.shared.timeout;
        let error = match tokio::time::timeout(timeout, work).await {
            Ok(Ok(value)) => return Ok(value),
            Ok(Err(error)) => ApiError::connection(&error),
            Err(_) => ApiError::new(
                ErrorKind::Timeout,
                format!("the API server did not answer within {timeout:?}"),
            ),
        };
        self.note_lost_connection();
        Err(error)
    }

    pub(crate) fn note_lost_connection(&self) {
        *self.shared.contact.lock() = Contact::Lost;
    }

    fn judge(&self, error: ApiError) -> ApiError {
        let refused = matches!(error.kind(), ErrorKind::Forbidden | ErrorKind::Unauthorized);
        let warming_up = self.shared.contact.lock().is_warming_up(Instant::now());
        if refused && warming_up {
            error.passing()
        } else {
            error
        }
    }
}

impl std::fmt::Debug for Client {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Client").finish_non_exhaustive()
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
    Some(Duration::from_secs(seconds.min(LONGEST_RETRY_AFTER)))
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
