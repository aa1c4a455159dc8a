//! `/healthz`, `/readyz` and `/metrics`.

mod args;
mod probe;
mod tls;

use std::{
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
    task::JoinSet,
};
use tokio_util::task::AbortOnDropHandle;

pub use self::args::{PROMETHEUS_CLIENT, ServeArgs};
pub use self::probe::probe;
use self::tls::Tls;
use crate::{Client, Error, Metrics};

/// A connection serves one request, so these bound what silent clients can hold.
const CONNECTIONS: usize = 256;
const CONNECTION_LIFE: Duration = Duration::from_secs(10);

/// Whether a connection may read `/metrics`.
type Access = Result<(), StatusCode>;

struct Site {
    metrics: Metrics,
    ready: Arc<AtomicBool>,
    tls: Option<Tls>,
}

pub(crate) async fn start(
    args: &ServeArgs,
    client: &Client,
    ready: Arc<AtomicBool>,
) -> Result<Option<AbortOnDropHandle<()>>, Error> {
    let Some(address) = args.address() else {
        return Ok(None);
    };
    let site = Arc::new(Site {
        metrics: client.metrics().clone(),
        ready,
        tls: Tls::new(args, client)?,
    });
    let refuse = |error| Error::usage(format!("cannot listen on {address}: {error}"));
    let listener = bind(&address).await.map_err(refuse)?;
    let scheme = if site.tls.is_some() { "https" } else { "http" };
    let bound = listener.local_addr().map_err(refuse)?;
    if let Some(file) = &args.address_file {
        std::fs::write(file, bound.to_string())
            .map_err(|error| Error::usage(format!("cannot write {}: {error}", file.display())))?;
    }
    tracing::info!("listening on {scheme}://{bound}");
    Ok(Some(AbortOnDropHandle::new(tokio::spawn(async move {
        let mut connections = JoinSet::new();
        loop {
            tokio::select! {
                Some(_) = connections.join_next() => {}
                accepted = listener.accept(), if connections.len() < CONNECTIONS => match accepted {
                    Ok((stream, _)) => drop(connections.spawn(tokio::time::timeout(CONNECTION_LIFE, site.clone().accept(stream)))),
                    // Out of file descriptors, most likely.
                    Err(_) => tokio::time::sleep(Duration::from_millis(100)).await,
                },
            }
        }
    }))))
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

impl Site {
    async fn accept(self: Arc<Self>, stream: TcpStream) {
        match &self.tls {
            None => self.converse(stream, Ok(())).await,
            Some(tls) => {
                if let Ok((stream, access)) = tls.accept(stream).await {
                    self.converse(stream, access).await;
                }
            }
        }
    }

    async fn converse(&self, stream: impl AsyncRead + AsyncWrite + Unpin, access: Access) {
        let service = service_fn(|request| {
            std::future::ready(Ok::<_, Infallible>(self.answer(&request, access)))
        });
        let _ = http1::Builder::new()
            .keep_alive(false)
            .serve_connection(TokioIo::new(stream), service)
            .await;
    }

    fn answer(&self, request: &Request<Incoming>, access: Access) -> Response<Full<Bytes>> {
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
