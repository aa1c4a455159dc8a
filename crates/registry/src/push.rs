//! Whole images: downloading one to build on, and uploading one.

use bytes::Bytes;
use reqwest::Method;
use reqwest::header::{CONTENT_LENGTH, CONTENT_TYPE, HeaderMap, HeaderValue, LOCATION};

use crate::error::Fault;
use crate::repository::Repository;
use crate::{Digest, ErrorKind, PullError, Puller, Reference, image, limits};

/// Uploads to one repository.
pub struct Pusher {
    repository: Repository,
    image: String,
}

fn error(failure: &'static str, image: &impl ToString, fault: Fault) -> PullError {
    PullError {
        failure,
        image: image.to_string(),
        mirrors: Vec::new(),
        source: Some(fault),
    }
}

/// Leaves the credentials out.
impl std::fmt::Debug for Pusher {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Pusher").finish_non_exhaustive()
    }
}

impl Puller {
    /// The configuration of an image, and its layers as they are stored, lowest first. Mirrors are not used.
    pub async fn download_image(
        &self,
        image: &Reference,
    ) -> Result<(Vec<u8>, Vec<(Digest, Bytes)>), PullError> {
        let download = async {
            let mut repository = self.repository(image)?;
            let (_, manifest) = image::top(&mut repository, image).await?;
            let selected = image::select(&mut repository, manifest, &self.architecture).await?;
            let config = selected.config_digest()?;
            let config = repository.small_blob(&config, limits::CONFIG_BYTES).await?;
            let mut layers = Vec::new();
            for (digest, size) in selected.layers {
                let size = usize::try_from(size).unwrap_or(usize::MAX);
                let bytes = (repository.small_blob(&digest, size).await)
                    .map_err(|fault| fault.during(format_args!("layer {digest}")))?;
                layers.push((digest, bytes.into()));
            }
            Ok((config, layers))
        };
        (download.await).map_err(|fault| error("cannot pull", image, fault))
    }

    /// A client that uploads to the repository of `image`, with this one's credentials and network.
    pub fn pusher(&self, image: &Reference) -> Result<Pusher, PullError> {
        let mut repository =
            (self.repository(image)).map_err(|fault| error("cannot push", image, fault))?;
        repository.actions = "pull,push";
        Ok(Pusher {
            repository,
            image: image.to_string(),
        })
    }
}

impl Pusher {
    /// Whether the repository holds this blob.
    pub async fn has_blob(&mut self, digest: &Digest) -> Result<bool, PullError> {
        let path = format!("blobs/{digest}");
        let request = (self.repository).request(Method::HEAD, &path, HeaderMap::new(), None);
        match request.await {
            Ok(_) => Ok(true),
            // Some registries deny a repository that does not exist yet. If it is a real refusal, the upload gets
            // one with a reason.
            Err(fault) if matches!(fault.kind, ErrorKind::NotFound | ErrorKind::Denied) => {
                Ok(false)
            }
            Err(fault) => Err(self.failed(fault)),
        }
    }

    /// Uploads a blob in one piece.
    pub async fn push_blob(&mut self, digest: &Digest, bytes: Bytes) -> Result<(), PullError> {
        let empty = HeaderMap::from_iter([(CONTENT_LENGTH, HeaderValue::from(0))]);
        let request = (self.repository).request(Method::POST, "blobs/uploads/", empty, None);
        let started = request.await.map_err(|fault| self.failed(fault))?;
        let location = (started.headers().get(LOCATION))
            .and_then(|location| started.url().join(location.to_str().ok()?).ok());
        let mut location = location.ok_or_else(|| {
            self.failed(ErrorKind::Unavailable.because("the registry gives no place to upload to"))
        })?;
        (location.query_pairs_mut()).append_pair("digest", digest.as_str());
        (self.put(location.as_str(), "application/octet-stream", bytes)).await
    }

    /// Uploads an OCI image manifest, whose blobs must be there, and gives it a tag.
    pub async fn push_manifest(&mut self, tag: &str, bytes: Bytes) -> Result<(), PullError> {
        let media_type = "application/vnd.oci.image.manifest.v1+json";
        (self.put(&format!("manifests/{tag}"), media_type, bytes)).await
    }

    async fn put(
        &mut self,
        path: &str,
        media_type: &'static str,
        body: Bytes,
    ) -> Result<(), PullError> {
        let headers = HeaderMap::from_iter([(CONTENT_TYPE, HeaderValue::from_static(media_type))]);
        let request = (self.repository).request(Method::PUT, path, headers, Some(body));
        request.await.map(drop).map_err(|fault| self.failed(fault))
    }

    fn failed(&self, fault: Fault) -> PullError {
        error("cannot push", &self.image, fault)
    }
}
