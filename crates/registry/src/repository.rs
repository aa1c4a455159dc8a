//! The manifests and blobs of one repository.

use bytes::Bytes;
use reqwest::header::{ACCEPT, AUTHORIZATION, HeaderMap, HeaderValue, RANGE};
use reqwest::{Response, StatusCode, Url};
use tokio::sync::mpsc;

use crate::error::Fault;
use crate::reference::DOCKER_HUB;
use crate::transport::{self, Network, Transport};
use crate::{Digest, ErrorKind, PullSecret, Reference, auth, limits};

const MANIFEST_TYPES: &str = "application/vnd.oci.image.manifest.v1+json, \
    application/vnd.oci.image.index.v1+json, \
    application/vnd.docker.distribution.manifest.v2+json, \
    application/vnd.docker.distribution.manifest.list.v2+json";

/// How often in a row a download may break without having got any further.
const RESUMES: usize = 5;

pub(crate) struct Repository {
    transport: Transport,
    /// Ends in `/v2/NAME/`.
    base: Url,
    /// Whether the registry has answered, so that its scheme is known.
    reached: bool,
    name: String,
    basic: Option<String>,
    authorization: Option<HeaderValue>,
}

impl Repository {
    pub(crate) fn new(
        image: &Reference,
        network: &Network,
        secret: &PullSecret,
    ) -> Result<Self, Fault> {
        let host = match image.registry() {
            DOCKER_HUB => "registry-1.docker.io",
            host => host,
        };
        let base = Url::parse(&format!("https://{host}/v2/{}/", image.repository()))
            .map_err(|error| ErrorKind::InvalidInput.because(format!("{host}: {error}")))?;
        Ok(Self {
            transport: Transport::new(network.clone(), &base),
            base,
            reached: false,
            name: image.repository().into(),
            basic: secret.basic(image)?,
            authorization: None,
        })
    }

    /// The manifest under a tag or a digest, checked against the digest that the registry claims.
    pub(crate) async fn manifest(&mut self, name: &str) -> Result<Vec<u8>, Fault> {
        let accept = HeaderMap::from_iter([(ACCEPT, HeaderValue::from_static(MANIFEST_TYPES))]);
        let response = self.get(&format!("manifests/{name}"), accept).await?;
        let claimed = (response.headers().get("docker-content-digest"))
            .and_then(|digest| digest.to_str().ok()?.parse::<Digest>().ok());
        let body = transport::body(response, limits::MANIFEST_BYTES).await?;
        let body = body.ok_or_else(|| {
            let limit = limits::MANIFEST_BYTES >> 20;
            ErrorKind::TooLarge.because(format!("its manifest passes the limit of {limit} MiB"))
        })?;
        claimed.map_or(Ok(()), |claimed| claimed.check(&body))?;
        Ok(body)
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

    async fn get(&mut self, path: &str, mut headers: HeaderMap) -> Result<Response, Fault> {
        headers.extend(
            self.authorization
                .clone()
                .map(|value| (AUTHORIZATION, value)),
        );
        let mut response = self.send(path, &headers).await?;
        // A token may expire between two layers, so each request may be challenged once.
        if response.status() == StatusCode::UNAUTHORIZED
            && response.url().origin() == self.base.origin()
        {
            let (challenge, basic) = (response.headers(), self.basic.as_deref());
            let answer = auth::answer(&mut self.transport, challenge, &self.name, basic).await;
            if let Some(authorization) = answer.map_err(|fault| self.advise(fault))? {
                headers.insert(AUTHORIZATION, authorization.clone());
                self.authorization = Some(authorization);
                response = self.send(path, &headers).await?;
            }
        }
        if response.status().is_success() {
            return Ok(response);
        }
        Err(self.advise(transport::refusal(response).await))
    }

    /// A registry on loopback may speak either scheme, and only trying tells.
    async fn send(&mut self, path: &str, headers: &HeaderMap) -> Result<Response, Fault> {
        let url = |base: &Url| {
            let mut url = base.clone();
            url.set_path(&format!("{}{path}", base.path()));
            url
        };
        let result = self.transport.get(&url(&self.base), headers).await;
        let first = !std::mem::replace(&mut self.reached, true);
        match result {
            Err(fault)
                if first
                    && fault.kind != ErrorKind::Untrusted
                    && self.transport.allows_plain_http(&self.base) =>
            {
                let _ = self.base.set_scheme("http");
                self.transport.get(&url(&self.base), headers).await
            }
            result => result,
        }
    }

    fn advise(&self, fault: Fault) -> Fault {
        let advice = match (fault.kind, &self.basic) {
            (ErrorKind::Denied, Some(_)) => "the pull secret's entry was used",
            (ErrorKind::Denied, None) => "the pull secret has no entry for this image",
            _ => return fault,
        };
        fault.kind.because(format!("{} ({advice})", fault.cause))
    }
}
