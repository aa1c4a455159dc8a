//! `/healthz`, `/readyz` and `/metrics`.

mod args;
mod probe;
mod profile;
mod tls;

use std::{
    collections::VecDeque,
    convert::Infallible,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
    time::Duration,
};

use bytes::Bytes;
use http::{Method, Request, Response, StatusCode};
use http_body_util::Full;
use hyper::{body::Incoming, server::conn::http1, service::service_fn};
use hyper_util::rt::TokioIo;
use tokio::{
    io::{AsyncRead, AsyncWrite},
    net::{TcpListener, TcpStream},
    time::{sleep, timeout},
};
use tokio_util::task::AbortOnDropHandle;

pub use self::args::{PROMETHEUS_CLIENT, ServeArgs};
pub use self::probe::probe;
pub use self::profile::TlsProfile;
use self::tls::Tls;
use crate::{Client, Error, Metrics};

/// Beyond this many, the oldest connection is closed, so that silent clients cannot keep a probe out.
const MAX_CONNECTIONS: usize = 256;
/// A connection serves one request.
const CONNECTION_TIMEOUT: Duration = Duration::from_secs(10);
const MAX_REQUEST_BYTES: usize = 64 * 1024;

/// Whether a connection may read `/metrics`.
type Access = Result<(), StatusCode>;

struct Endpoints {
    metrics: Metrics,
    ready: Arc<AtomicBool>,
    tls: Option<Tls>,
}

pub(crate) async fn start(
    args: &ServeArgs,
    client: &Client,
    ready: Arc<AtomicBool>,
    tls_profile: &TlsProfile,
) -> Result<Option<AbortOnDropHandle<()>>, Error> {
    let Some(address) = args.address() else {
        return Ok(None);
    };
    let endpoints = Arc::new(Endpoints {
        metrics: client.metrics().clone(),
        ready,
        tls: Tls::new(args, client, tls_profile)?,
    });
    let cannot_listen = |error| Error::usage(format!("cannot listen on {address}: {error}"));
    let listener = bind(&address).await.map_err(cannot_listen)?;
    let scheme = if endpoints.tls.is_some() {
        "https"
    } else {
        "http"
    };
    let bound = listener.local_addr().map_err(cannot_listen)?;
    if let Some(file) = &args.address_file {
        std::fs::write(file, bound.to_string())
            .map_err(|error| Error::usage(format!("cannot write {}: {error}", file.display())))?;
    }
    tracing::info!("listening on {scheme}://{bound}");
    let task = tokio::spawn(accept_all(listener, endpoints));
    Ok(Some(AbortOnDropHandle::new(task)))
}

async fn accept_all(listener: TcpListener, endpoints: Arc<Endpoints>) {
    let mut connections = VecDeque::<AbortOnDropHandle<_>>::new();
    loop {
        let accepted = listener.accept().await;
        connections.retain(|connection| !connection.is_finished());
        // An error most likely means that the process is out of file descriptors.
        if accepted.is_err() || connections.len() >= MAX_CONNECTIONS {
            connections.pop_front();
        }
        match accepted {
            Ok((stream, _)) => {
                let serving = timeout(CONNECTION_TIMEOUT, endpoints.clone().accept(stream));
                connections.push_back(AbortOnDropHandle::new(tokio::spawn(serving)));
                // A request that has arrived is answered before a burst of later connections evicts it.
                tokio::task::yield_now().await;
            }
            Err(_) => sleep(Duration::from_millis(100)).await,
        }
    }
}

/// As in Go, the wildcard means both address families: a pod may have only an IPv6 address.
async fn bind(address: &str) -> std::io::Result<TcpListener> {
    if let Some(port) = address.strip_prefix("0.0.0.0:")
        && let Ok(listener) = TcpListener::bind(format!("[::]:{port}")).await
    {
        return Ok(listener);
    }
    TcpListener::bind(address).await
}

impl Endpoints {
    async fn accept(self: Arc<Self>, stream: TcpStream) {
        match &self.tls {
            None => self.serve(stream, Ok(())).await,
            Some(tls) => {
                if let Ok((stream, access)) = tls.accept(stream).await {
                    self.serve(stream, access).await;
                }
            }
        }
    }

    async fn serve(&self, stream: impl AsyncRead + AsyncWrite + Unpin, access: Access) {
        let service = service_fn(|request| {
            std::future::ready(Ok::<_, Infallible>(self.respond(&request, access)))
        });
        let _ = http1::Builder::new()
            .keep_alive(false)
            .max_buf_size(MAX_REQUEST_BYTES)
            .serve_connection(TokioIo::new(stream), service)
            .await;
    }

    fn respond(&self, request: &Request<Incoming>, access: Access) -> Response<Full<Bytes>> {
        let body = match request.uri().path() {
            _ if ![Method::GET, Method::HEAD].contains(request.method()) => {
                Err(StatusCode::METHOD_NOT_ALLOWED)
            }
            "/readyz" if !self.ready.load(Ordering::Relaxed) => {
                Err(StatusCode::SERVICE_UNAVAILABLE)
            }
            "/healthz" | "/readyz" => Ok("ok\n".to_owned()),
            "/metrics" => access.and_then(|()| {
                self.metrics
                    .encode()
                    .map_err(|_| StatusCode::INTERNAL_SERVER_ERROR)
            }),
            _ => Err(StatusCode::NOT_FOUND),
        };
        let status = body.as_ref().err().copied().unwrap_or(StatusCode::OK);
        let mut response = Response::new(Full::from(
            body.unwrap_or_else(|status| format!("{status}\n")),
        ));
        *response.status_mut() = status;
        let text = http::HeaderValue::from_static("text/plain; version=0.0.4; charset=utf-8");
        response
            .headers_mut()
            .insert(http::header::CONTENT_TYPE, text);
        response
    }
}
