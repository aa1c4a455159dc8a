//! A kube client with this crate's time-outs and write fence.

use std::{
    io,
    pin::Pin,
    task::{Context, Poll},
    time::Duration,
};

use bytes::Bytes;
use http::{Method, Request, Response};
use hyper::body::{Body as HttpBody, Frame};
use kube::client::Body;
use tokio::time::{Sleep, sleep};
use tower::{BoxError, service_fn};

use crate::{ApiError, Client};

impl Client {
    /// A kube client for kube's `Api`, `watcher` and `Controller`, which sends its requests as
    /// this client does. Call it once and clone the result.
    ///
    /// - A request has the [time-out](Self::request_timeout). A watch has its own `timeoutSeconds`
    ///   on top, and a log that is followed may stay open.
    /// - Once a process runs an election, writes are sent only while it holds the lease. A write
    ///   that is withheld fails with `kube::Error::Service`, whose cause is an [`ApiError`] of
    ///   kind [`Fenced`](crate::ErrorKind::Fenced).
    /// - Requests are counted in the metrics, and only a 429 is retried.
    pub fn guarded_kube(&self) -> kube::Client {
        let client = self.clone();
        let service = service_fn(move |request: Request<Body>| forward(client.clone(), request));
        kube::Client::new(service, self.default_namespace())
    }
}

async fn forward(client: Client, request: Request<Body>) -> Result<Response<TimedBody>, ApiError> {
    let (head, body) = request.into_parts();
    let request = Request::from_parts(head, client.timed(body.collect_bytes()).await?);
    let is_set = |flag| matches!(parameter(&request, flag).as_deref(), Some("true" | "1"));
    let (is_watch, follows_log) = (is_set("watch"), is_set("follow"));
    let verb = match *request.method() {
        Method::POST => "create",
        Method::PUT => "update",
        Method::PATCH => "patch",
        Method::DELETE => "delete",
        _ if is_watch => "watch",
        _ => "get",
    };
    let response = client.exchange(verb, &request).await?;
    let timeout = client.request_timeout();
    let limit = if (is_watch || follows_log) && response.status().is_success() {
        let seconds = parameter(&request, "timeoutSeconds").and_then(|text| text.parse().ok());
        (seconds.filter(|seconds| *seconds > 0))
            .map(|seconds| Duration::from_secs(seconds).saturating_add(timeout))
    } else {
        Some(timeout)
    };
    let deadline = limit.map(|limit| Box::pin(sleep(limit)));
    Ok(response.map(|body| TimedBody { body, deadline }))
}

fn parameter(request: &Request<Bytes>, name: &str) -> Option<String> {
    let mut pairs = form_urlencoded::parse(request.uri().query()?.as_bytes());
    Some(pairs.find(|(key, _)| key == name)?.1.into_owned())
}

/// A body that fails if it has to be waited for after its deadline.
struct TimedBody {
    body: Body,
    deadline: Option<Pin<Box<Sleep>>>,
}

impl HttpBody for TimedBody {
    type Data = Bytes;
    type Error = BoxError;

    fn poll_frame(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
    ) -> Poll<Option<Result<Frame<Bytes>, BoxError>>> {
        let frame = Pin::new(&mut self.body).poll_frame(context);
        if frame.is_pending()
            && let Some(deadline) = &mut self.deadline
            && deadline.as_mut().poll(context).is_ready()
        {
            let message = "the API server did not finish its reply in time";
            let error = io::Error::new(io::ErrorKind::TimedOut, message);
            return Poll::Ready(Some(Err(error.into())));
        }
        frame.map_err(Into::into)
    }
}
