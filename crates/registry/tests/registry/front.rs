//! A server in front of the real registry, for what that one lacks: TLS, logins and faults.

use std::sync::{Arc, Mutex};

use plimsoll_sandbox::Registry;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use tokio::io::{self, AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};
use tokio_rustls::TlsAcceptor;

/// The name on the certificate of a front. Only a [`Tunnel`] leads there.
pub(crate) const REMOTE: &str = "registry.test";

#[derive(Clone, Debug)]
pub(crate) struct Request(String);

impl Request {
    pub(crate) fn path(&self) -> &str {
        self.0.split(' ').nth(1).unwrap()
    }

    pub(crate) fn header(&self, name: &str) -> Option<&str> {
        (self.0.lines()).find_map(|line| line.strip_prefix(name)?.strip_prefix(": "))
    }

    pub(crate) fn body(&self) -> &str {
        self.0.split_once("\r\n\r\n").unwrap().1
    }

    pub(crate) fn is_blob(&self) -> bool {
        self.path().contains("/blobs/")
    }
}

#[derive(Default)]
pub(crate) struct Reply {
    pub(crate) status: u16,
    pub(crate) headers: Vec<String>,
    pub(crate) body: Vec<u8>,
    /// Close the connection after this much of the body.
    pub(crate) cut: Option<usize>,
    pub(crate) silent: bool,
}

impl Reply {
    pub(crate) fn new(status: u16, header: &str, body: impl Into<Vec<u8>>) -> Self {
        Self {
            status,
            headers: header.lines().map(Into::into).collect(),
            body: body.into(),
            ..Self::default()
        }
    }
}

/// Makes the reply from the request and the registry's own reply.
pub(crate) trait Rule: FnMut(&Request, Reply) -> Reply + Send + 'static {}
impl<F: FnMut(&Request, Reply) -> Reply + Send + 'static> Rule for F {}

pub(crate) struct Front {
    pub(crate) address: String,
    /// The PEM certificate, if it speaks TLS.
    pub(crate) certificate: String,
    requests: Arc<Mutex<Vec<Request>>>,
}

impl Front {
    pub(crate) async fn start(registry: &Registry, rule: impl Rule) -> Self {
        Self::serve(registry, None, rule).await
    }

    pub(crate) async fn start_tls(registry: &Registry, rule: impl Rule) -> Self {
        let key = rcgen::generate_simple_self_signed([REMOTE.into(), "127.0.0.1".into()]).unwrap();
        let private = PrivateKeyDer::try_from(key.signing_key.serialize_der()).unwrap();
        let front = Self::start_with(registry, key.cert.der().clone(), private, rule).await;
        Self {
            certificate: key.cert.pem(),
            ..front
        }
    }

    pub(crate) async fn start_with(
        registry: &Registry,
        certificate: CertificateDer<'static>,
        private: PrivateKeyDer<'static>,
        rule: impl Rule,
    ) -> Self {
        #[expect(deprecated, reason = "ring is the one provider of the workspace")]
        let provider = Arc::new(rustls::crypto::ring::default_provider());
        let config = rustls::ServerConfig::builder_with_provider(provider)
            .with_safe_default_protocol_versions()
            .unwrap()
            .with_no_client_auth()
            .with_single_cert(vec![certificate], private);
        Self::serve(registry, Some(Arc::new(config.unwrap()).into()), rule).await
    }

    async fn serve(registry: &Registry, tls: Option<TlsAcceptor>, rule: impl Rule) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let address = listener.local_addr().unwrap().to_string();
        let requests = Arc::new(Mutex::new(Vec::new()));
        let (log, backend, mut rule) = (requests.clone(), registry.address().to_owned(), rule);
        let mut rule = move |request: &Request, reply| {
            log.lock().unwrap().push(request.clone());
            rule(request, reply)
        };
        tokio::spawn(async move {
            while let Ok((stream, _)) = listener.accept().await {
                let _ = match &tls {
                    None => answer(stream, &backend, &mut rule).await,
                    Some(tls) => match tls.accept(stream).await {
                        Ok(stream) => answer(stream, &backend, &mut rule).await,
                        Err(error) => Err(error),
                    },
                };
            }
        });
        Self {
            address,
            certificate: String::new(),
            requests,
        }
    }

    pub(crate) fn pull_spec(&self, name: &str) -> String {
        format!("{}/{name}", self.address)
    }

    pub(crate) fn requests(&self) -> Vec<Request> {
        self.requests.lock().unwrap().clone()
    }
}

/// As Go's server answers the wrong protocol.
async fn bad_request(mut stream: impl AsyncWrite + Unpin) -> io::Result<()> {
    stream
        .write_all(b"HTTP/1.0 400 Bad Request\r\n\r\n")
        .await?;
    stream.shutdown().await
}

async fn read_head(stream: &mut (impl AsyncRead + Unpin)) -> io::Result<String> {
    let mut head = String::new();
    // A TLS handshake opens with byte 22, and has no blank line to wait for.
    while !head.ends_with("\r\n\r\n") && head != "\x16" {
        head.push(stream.read_u8().await?.into());
    }
    Ok(head)
}

async fn answer(
    mut stream: impl AsyncRead + AsyncWrite + Unpin,
    backend: &str,
    rule: &mut impl Rule,
) -> io::Result<()> {
    let mut request = Request(read_head(&mut stream).await?);
    if !["GET ", "POST ", "PUT "]
        .iter()
        .any(|verb| request.0.starts_with(verb))
    {
        return bad_request(stream).await;
    }
    for _ in 0..(request.header("content-length")).map_or(0, |length| length.parse().unwrap()) {
        request.0.push(stream.read_u8().await?.into());
    }
    let mut upstream = TcpStream::connect(backend).await?;
    let forwarded = format!("GET {} HTTP/1.0\r\n\r\n", request.path());
    upstream.write_all(forwarded.as_bytes()).await?;
    let (head, mut body) = (read_head(&mut upstream).await?, Vec::new());
    upstream.read_to_end(&mut body).await?;
    let digest = (head.lines()).find(|line| line.starts_with("Docker-Content-Digest"));
    let status = head.split(' ').nth(1).unwrap().parse().unwrap();

    let reply = rule(&request, Reply::new(status, digest.unwrap_or(""), body));
    if reply.silent {
        return stream.read_u8().await.map(drop);
    }
    let headers: String = reply.headers.iter().flat_map(|h| [h, "\r\n"]).collect();
    let (status, length) = (reply.status, reply.body.len());
    let head = format!(
        "HTTP/1.1 {status} X\r\nconnection: close\r\ncontent-length: {length}\r\n{headers}\r\n"
    );
    stream.write_all(head.as_bytes()).await?;
    (stream.write_all(&reply.body[..reply.cut.unwrap_or(length)])).await?;
    stream.shutdown().await
}

/// An HTTP proxy that joins every CONNECT to one front, whatever host it names.
pub(crate) struct Tunnel {
    pub(crate) url: String,
    pub(crate) hosts: Arc<Mutex<Vec<String>>>,
}

impl Tunnel {
    pub(crate) async fn to(front: &Front) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        let hosts = Arc::new(Mutex::new(Vec::new()));
        let (log, front) = (hosts.clone(), front.address.clone());
        tokio::spawn(async move {
            while let Ok((mut client, _)) = listener.accept().await {
                let request = Request(read_head(&mut client).await.unwrap());
                log.lock().unwrap().push(request.path().to_owned());
                client.write_all(b"HTTP/1.1 200 OK\r\n\r\n").await.unwrap();
                let mut server = TcpStream::connect(&front).await.unwrap();
                tokio::spawn(async move { io::copy_bidirectional(&mut client, &mut server).await });
            }
        });
        Self { url, hosts }
    }
}
