//! Many requests and watches on few HTTP/2 connections.
//!
//! hyper's pool keeps one HTTP/2 connection for a server, so watches that fill the server's limit
//! of concurrent streams would block every later request. This one opens another connection.

use std::{
    error::Error,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
    time::Duration,
};

use http::{Request, Response, Uri, header::UPGRADE};
use http_body_util::{BodyExt, combinators::UnsyncBoxBody};
use hyper::{body::Incoming, client::conn::http2};
use hyper_util::{
    client::legacy::connect::Connection as _,
    rt::{TokioExecutor, TokioTimer},
};
use kube::client::Body;
use parking_lot::Mutex;
use tokio::time::timeout;
use tower::{BoxError, Service};

use super::route::{Connector, Http1Client, Route};

/// The connection's window holds those of all its streams, so a watch that nobody reads blocks no other.
const MAX_STREAMS: u32 = 1000;
const STREAM_WINDOW: u32 = 1 << 20;
const MAX_HEADER_BYTES: u32 = 64 * 1024;
const SETTINGS_CHECK_INTERVAL: Duration = Duration::from_millis(1);

pub(super) type ResponseBody = UnsyncBoxBody<bytes::Bytes, hyper::Error>;

/// A request with this extension does not share a connection, so a dead one does not delay its retry.
#[derive(Clone, Copy)]
pub(crate) struct OwnConnection;

pub(super) struct Pool {
    server: Uri,
    request_timeout: Duration,
    connector: Connector,
    connections: Mutex<Vec<Connection>>,
    /// Held while a connection is opened, so that a burst of requests opens only one.
    connecting: tokio::sync::Mutex<()>,
    http1: Http1Client,
    http1_only: AtomicBool,
}

/// A clone reserves one stream of the connection until it is dropped.
#[derive(Clone)]
struct Connection {
    sender: http2::SendRequest<Body>,
    /// The server's limit. The pool holds one reference, and each open stream another.
    max_streams: Arc<usize>,
}

impl Pool {
    pub(super) fn new(server: Uri, route: &Route, request_timeout: Duration) -> Self {
        Self {
            http1_only: AtomicBool::new(server.scheme_str() != Some("https")),
            server,
            request_timeout,
            connector: route.connector(&["h2", "http/1.1"]),
            connections: Mutex::default(),
            connecting: tokio::sync::Mutex::default(),
            http1: route.http1_client(),
        }
    }

    pub(super) async fn send(
        &self,
        mut request: Request<Body>,
    ) -> Result<Response<ResponseBody>, BoxError> {
        let can_share = request.extensions().get::<OwnConnection>().is_none()
            && !request.headers().contains_key(UPGRADE);
        if can_share && let Some(mut connection) = self.reserve().await? {
            let (head, body) = request.into_parts();
            let copy = (body.try_clone()).map(|body| Request::from_parts(head.clone(), body));
            let sending = (connection.sender).try_send_request(Request::from_parts(head, body));
            let mut failure = match sending.await {
                Ok(response) => return Ok(response.map(|body| holding(connection, body))),
                Err(failure) => failure,
            };
            // The server closes a connection on which it has rejected credentials, and when it
            // shuts down. A request that it never saw is sent again, to get its true answer.
            let unsent = failure.take_message();
            let error = failure.into_error();
            request = (unsent.or(copy.filter(|_| was_not_processed(&error)))).ok_or(error)?;
        }
        let response = self.http1.request(request).await?;
        Ok(response.map(BodyExt::boxed_unsync))
    }

    /// `None` if the request has to use HTTP/1.
    async fn reserve(&self) -> Result<Option<Connection>, BoxError> {
        if let Some(connection) = self.with_free_stream() {
            return Ok(Some(connection));
        }
        let _connecting = self.connecting.lock().await;
        if self.http1_only.load(Ordering::Relaxed) {
            return Ok(None);
        }
        if let Some(connection) = self.with_free_stream() {
            return Ok(Some(connection));
        }
        // A caller that has no time-out of its own must not hold the lock for ever.
        let connection = timeout(self.request_timeout * 2, self.connect()).await??;
        self.connections.lock().extend(connection.clone());
        Ok(connection)
    }

    fn with_free_stream(&self) -> Option<Connection> {
        let mut connections = self.connections.lock();
        connections.retain(|connection| !connection.sender.is_closed());
        let has_room = |connection: &&Connection| {
            Arc::strong_count(&connection.max_streams) <= *connection.max_streams
        };
        connections.iter().find(has_room).cloned()
    }

    async fn connect(&self) -> Result<Option<Connection>, BoxError> {
        let opening = self.connector.clone().call(self.server.clone());
        let stream = opening.await?;
        if !stream.connected().is_negotiated_h2() {
            self.http1_only.store(true, Ordering::Relaxed);
            return Ok(None);
        }
        let (sender, mut driver) = http2::Builder::new(TokioExecutor::new())
            .timer(TokioTimer::new())
            .keep_alive_interval(self.request_timeout / 2)
            .keep_alive_timeout(self.request_timeout)
            .keep_alive_while_idle(true)
            .initial_max_send_streams(0)
            .initial_stream_window_size(STREAM_WINDOW)
            .initial_connection_window_size(STREAM_WINDOW * MAX_STREAMS)
            .max_header_list_size(MAX_HEADER_BYTES)
            .handshake::<_, Body>(stream)
            .await?;
        // The limit is in the server's first frame, whose arrival hyper does not announce.
        while driver.current_max_send_streams() == 0 {
            if timeout(SETTINGS_CHECK_INTERVAL, &mut driver).await.is_ok() {
                return Ok(None);
            }
        }
        let max_streams = Arc::new(driver.current_max_send_streams().min(MAX_STREAMS as usize));
        tokio::spawn(driver);
        Ok(Some(Connection {
            sender,
            max_streams,
        }))
    }
}

/// A body that keeps its stream reserved.
fn holding(connection: Connection, body: Incoming) -> ResponseBody {
    let body = body.map_frame(move |frame| {
        let _reserved = &connection;
        frame
    });
    body.boxed_unsync()
}

fn was_not_processed(error: &hyper::Error) -> bool {
    let cause = error.source().and_then(|cause| cause.downcast_ref());
    cause.is_some_and(|cause: &h2::Error| match cause.reason() {
        Some(h2::Reason::REFUSED_STREAM) => true,
        Some(h2::Reason::NO_ERROR) => cause.is_go_away() && cause.is_remote(),
        _ => false,
    })
}
