//! Carries one request through the proxy.

use std::{convert::Infallible, sync::Arc, time::Duration};

use bytes::{Bytes, BytesMut};
use http::{Request, Response, StatusCode, header};
use http_body_util::{BodyExt, Full, StreamBody, combinators::UnsyncBoxBody};
use hyper::body::{Frame, Incoming};
use serde_json::{Value, json};
use tokio::{
    sync::{broadcast, mpsc},
    time::Instant,
};

use super::{Action, Call, Shared, WatchFault, rule::Handling};
use crate::feed::Task;

type Body = UnsyncBoxBody<Bytes, Infallible>;

/// An error makes the HTTP server close the connection with no reply.
type Outcome = Result<Response<Body>, Box<dyn std::error::Error + Send + Sync>>;

pub(super) async fn answer(shared: Arc<Shared>, request: Request<Incoming>) -> Outcome {
    let (mut head, body) = request.into_parts();
    let body = body.collect().await?.to_bytes();
    if head
        .headers
        .remove(header::AUTHORIZATION)
        .is_none_or(|given| given != shared.authorization)
    {
        return refuse(401, None);
    }
    let call = Call::parse(&head.method, &head.uri, body.clone());
    let Action {
        handling,
        before,
        after,
    } = (shared.rule.lock())(&call);
    let is_watch = call.verb == "watch";
    shared.calls.lock().push(Call {
        body: Bytes::new(),
        ..call
    });
    for name in [
        header::HOST,
        header::ACCEPT_ENCODING,
        header::TRANSFER_ENCODING,
    ] {
        head.headers.remove(name);
    }
    // A task of its own, so that a request that was sent reaches the server even if a hook kills its sender.
    let exchange = tokio::spawn(async move {
        let latency = *shared.latency.lock();
        for hook in before {
            hook.await;
        }
        delay(latency).await;
        match handling {
            Handling::Refuse { code, retry_after } => return refuse(code, retry_after),
            Handling::Reset | Handling::Hang => return Err("not forwarded".into()),
            Handling::Pass | Handling::LoseReply => {}
        }
        let (mut head, body) = shared
            .upstream
            .send(Request::from_parts(head, body.into()))
            .await?
            .into_parts();
        head.headers.remove(header::TRANSFER_ENCODING);
        let body = if is_watch && head.status.is_success() {
            stream(body, shared.watches.subscribe(), latency)
        } else {
            Full::new(body.collect_bytes().await?).boxed_unsync()
        };
        for hook in after {
            hook.await;
        }
        delay(latency).await;
        match handling {
            Handling::LoseReply => Err("reply lost".into()),
            _ => Ok(Response::from_parts(head, body)),
        }
    });
    if matches!(handling, Handling::Hang) {
        std::future::pending::<()>().await;
    }
    exchange.await?
}

async fn delay(latency: Duration) {
    if !latency.is_zero() {
        tokio::time::sleep(latency).await;
    }
}

fn status(code: u16) -> Value {
    let reason = match code {
        400 => "BadRequest",
        401 => "Unauthorized",
        403 => "Forbidden",
        404 => "NotFound",
        409 => "Conflict",
        410 => "Expired",
        422 => "Invalid",
        429 => "TooManyRequests",
        503 => "ServiceUnavailable",
        504 => "Timeout",
        _ => "InternalError",
    };
    let message = format!("{reason}, injected by the proxy");
    json!({"kind": "Status", "apiVersion": "v1", "metadata": {}, "status": "Failure", "code": code, "reason": reason, "message": message})
}

fn refuse(code: u16, retry_after: Option<u32>) -> Outcome {
    let mut response = Response::builder()
        .status(StatusCode::from_u16(code)?)
        .header(header::CONTENT_TYPE, "application/json");
    let mut status = status(code);
    if let Some(seconds) = retry_after {
        response = response.header(header::RETRY_AFTER, seconds);
        status["details"] = json!({"retryAfterSeconds": seconds});
    }
    Ok(response.body(Full::from(status.to_string()).boxed_unsync())?)
}

/// Relays whole lines, so that a fault falls between two events.
fn stream(
    mut upstream: kube::client::Body,
    mut faults: broadcast::Receiver<WatchFault>,
    latency: Duration,
) -> Body {
    let (sender, receiver) = mpsc::unbounded_channel();
    let relay = Task::spawn(async move {
        let (mut pending, mut stalled) = (BytesMut::new(), false);
        let send = |bytes: Bytes| drop(sender.send((Instant::now() + latency, bytes)));
        loop {
            tokio::select! {
                biased;
                fault = faults.recv() => match fault {
                    Ok(WatchFault::Stall) => stalled = true,
                    Ok(WatchFault::Expire) => return send(format!("{}\n", json!({"type": "ERROR", "object": status(410)})).into()),
                    Ok(WatchFault::Cut) | Err(_) => return,
                },
                frame = upstream.frame(), if !stalled => {
                    let Some(Ok(frame)) = frame else { return };
                    pending.extend_from_slice(&frame.into_data().unwrap_or_default());
                    if let Some(end) = pending.iter().rposition(|byte| *byte == b'\n') {
                        send(pending.split_to(end + 1).freeze());
                    }
                }
            }
        }
    });
    let frames =
        futures::stream::unfold((receiver, relay), move |(mut receiver, relay)| async move {
            let (due, bytes) = receiver.recv().await?;
            delay(due.saturating_duration_since(Instant::now())).await;
            Some((Ok(Frame::data(bytes)), (receiver, relay)))
        });
    StreamBody::new(frames).boxed_unsync()
}
