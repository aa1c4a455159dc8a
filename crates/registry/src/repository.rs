//! The manifests and blobs of one repository.

use bytes::Bytes;
use reqwest::header::{ACCEPT, AUTHORIZATION, HeaderMap, HeaderValue, LINK, RANGE};
use reqwest::{Method, Response, StatusCode, Url};
use tokio::sync::mpsc;

use crate::error::Fault;
use crate::reference::DOCKER_HUB;
use crate::secret::Login;
use crate::transport::{self, Transport};
use crate::{Digest, ErrorKind, Puller, Reference, auth, limits};

const MANIFEST_TYPES: &str = "application/vnd.oci.image.manifest.v1+json, \
    application/vnd.oci.image.index.v1+json, \
    application/vnd.docker.distribution.manifest.v2+json, \
    application/vnd.docker.distribution.manifest.list.v2+json";

/// How often in a row a download may break without having got any further.
const RESUMES: usize = 5;

/// The most pages of referrers.
const PAGES: usize = 4;

pub(crate) struct Repository {
    transport: Transport,
    /// Ends in `/v2/NAME/`.
    base: Url,
    /// Whether the registry has answered, so that its scheme is known.
    answered: bool,
    name: String,
    /// What a token is asked for.
    pub(crate) actions: &'static str,
    login: Option<Login>,
    authorization: Option<HeaderValue>,
}

impl Repository {
    pub(crate) fn new(image: &Reference, puller: &Puller) -> Result<Self, Fault> {
        let host = match image.registry() {
            DOCKER_HUB => "registry-1.docker.io",
            host => host,
        };
        let base = Url::parse(&format!("https://{host}/v2/{}/", image.repository()))
            .map_err(|error| ErrorKind::InvalidInput.because(format!("{host}: {error}")))?;
        let mut transport = Transport::for_registry(puller.http.clone(), &base, puller.timeout);
        if puller.sources.is_insecure(image) {
            transport.make_insecure();
        }
        Ok(Self {
            transport,
            base,
            answered: false,
            name: image.repository().into(),
            actions: "pull",
            login: puller.secret.login(image)?,
            authorization: None,
        })
    }

    pub(crate) fn has_answered(&self) -> bool {
        self.answered
    }

    /// The manifest under a tag or a digest, checked against the digest that the registry claims.
    pub(crate) async fn manifest(&mut self, name: &str) -> Result<Vec<u8>, Fault> {
        let accept = HeaderMap::from_iter([(ACCEPT, HeaderValue::from_static(MANIFEST_TYPES))]);
        let response = self.get(&format!("manifests/{name}"), accept).await?;
        let claimed = (response.headers().get("docker-content-digest"))
            .and_then(|digest| digest.to_str().ok()?.parse::<Digest>().ok());
        let body = manifest_body(response).await?;
        claimed.map_or(Ok(()), |claimed| claimed.check(&body))?;
        Ok(body)
    }

    /// The pages of the index of what refers to `digest`.
    pub(crate) async fn referrers(&mut self, digest: &Digest) -> Result<Vec<Vec<u8>>, Fault> {
        let (mut next, mut pages) = (Some(format!("referrers/{digest}")), Vec::new());
        while let Some(path) = next.filter(|_| pages.len() < PAGES) {
            let response = self.get(&path, HeaderMap::new()).await?;
            next = (response.headers().get(LINK))
                .and_then(|link| link.to_str().ok()?.strip_prefix('<')?.split_once('>'))
                .filter(|(_, parameters)| parameters.contains("next"))
                .and_then(|(link, _)| response.url().join(link).ok().map(String::from));
            pages.push(manifest_body(response).await?);
        }
        Ok(pages)
    }

    /// A blob of at most `limit` bytes, checked against its digest.
    pub(crate) async fn small_blob(
        &mut self,
        digest: &Digest,
        limit: usize,
    ) -> Result<Vec<u8>, Fault> {
        let response = (self.get(&format!("blobs/{digest}"), HeaderMap::new())).await?;
        let body = transport::body(response, limit).await?.ok_or_else(|| {
            ErrorKind::TooLarge.because(format!("it passes the limit of {} KiB", limit >> 10))
        })?;
        digest.check(&body).map(|()| body)
    }

    /// Sends the `size` bytes of a blob to `sink`, or fewer if it is closed. The sink checks them.
    pub(crate) async fn blob(
        &mut self,
        digest: &Digest,
        size: u64,
        sink: mpsc::Sender<Bytes>,
    ) -> Result<(), Fault> {
        let wrong_size = |how| {
            ErrorKind::DigestMismatch.because(format!("it is {how} than its stated {size} bytes"))
        };
        let (mut sent, mut resumes) = (0, 0);
        loop {
            let range = HeaderValue::from_str(&format!("bytes={sent}-")).ok();
            let headers = (range.filter(|_| sent > 0).into_iter()).map(|range| (RANGE, range));
            let mut response = (self.get(&format!("blobs/{digest}"), headers.collect())).await?;
            // A registry is free to ignore the range and start over.
            let partial = response.status() == StatusCode::PARTIAL_CONTENT;
            let mut repeated = if partial { 0 } else { sent };
            let before = sent;
            let broken = loop {
                let mut chunk = match response.chunk().await {
                    Ok(Some(chunk)) => chunk,
                    Ok(None) | Err(_) if sent == size => return Ok(()),
                    Ok(None) if sent == before => return Err(wrong_size("shorter")),
                    // A body that ends with its connection looks whole when it is cut off.
                    Ok(None) => break None,
                    Err(error) => break Some(error),
                };
                let skipped = chunk.split_to(repeated.min(chunk.len() as u64) as usize);
                repeated -= skipped.len() as u64;
                sent += chunk.len() as u64;
                if sent > size {
                    return Err(wrong_size("longer"));
                }
                if sink.send(chunk).await.is_err() {
                    return Ok(());
                }
            };
            resumes = if sent > before { 0 } else { resumes + 1 };
            if let Some(broken) = broken.filter(|_| resumes > RESUMES) {
                return Err(transport::unreachable(response.url(), &broken));
            }
        }
    }

    async fn get(&mut self, path: &str, headers: HeaderMap) -> Result<Response, Fault> {
        self.request(Method::GET, path, headers, None).await
    }

    /// A request that succeeds, logging in if need be. `path` is relative to `/v2/NAME/`, or is a
    /// location that the registry gave.
    pub(crate) async fn request(
        &mut self,
        method: Method,
        path: &str,
        headers: HeaderMap,
        body: Option<Bytes>,
    ) -> Result<Response, Fault> {
        let mut response = self.send(&method, path, &headers, body.as_ref()).await?;
        // A token may expire between two layers, so each request may be challenged once.
        if response.status() == StatusCode::UNAUTHORIZED
            && response.url().origin() == self.base.origin()
        {
            let scope = format!("repository:{}:{}", self.name, self.actions);
            let (challenge, login) = (response.headers(), self.login.as_ref());
            let answer = auth::answer(&mut self.transport, challenge, &scope, login).await;
            if let Some(authorization) = answer.map_err(|fault| self.with_login_advice(fault))? {
                self.authorization = Some(authorization);
                response = self.send(&method, path, &headers, body.as_ref()).await?;
            }
        }
        if response.status().is_success() {
            return Ok(response);
        }
        Err(self.with_login_advice(transport::refusal(response).await))
    }

    /// A registry that is insecure or on loopback may speak either scheme, and only trying tells.
    async fn send(
        &mut self,
        method: &Method,
        path: &str,
        headers: &HeaderMap,
        body: Option<&Bytes>,
    ) -> Result<Response, Fault> {
        loop {
            let url = self.base.join(path).map_err(|error| {
                ErrorKind::Unavailable.because(format!("it names a bad location: {error}"))
            })?;
            let mut headers = headers.clone();
            let ours = url.origin() == self.base.origin();
            let authorization = self.authorization.clone().filter(|_| ours);
            headers.extend(authorization.map(|value| (AUTHORIZATION, value)));
            match self.transport.send(method, &url, &headers, body).await {
                Err(fault)
                    if !self.answered
                        && self.base.scheme() == "https"
                        && fault.kind != ErrorKind::Untrusted
                        && self.transport.allows_plain_http(&self.base) =>
                {
                    self.base.set_scheme("http").map_err(|()| fault)?;
                }
                result => {
                    self.answered |= result.is_ok();
                    return result;
                }
            }
        }
    }

    fn with_login_advice(&self, fault: Fault) -> Fault {
        let advice = match (fault.kind, &self.login) {
            (ErrorKind::Denied, Some(_)) => "the pull secret's entry was used",
            (ErrorKind::Denied, None) => "the pull secret has no entry for this image",
            _ => return fault,
        };
        fault.kind.because(format!("{} ({advice})", fault.cause))
    }
}

async fn manifest_body(response: Response) -> Result<Vec<u8>, Fault> {
    let body = transport::body(response, limits::MANIFEST_BYTES).await?;
    body.ok_or_else(|| {
        let limit = limits::MANIFEST_BYTES >> 20;
        ErrorKind::TooLarge.because(format!("its manifest passes the limit of {limit} MiB"))
    })
}
