//! A pull, from the first mirror to the cache.

use std::fmt;
use std::path::PathBuf;
use std::time::Duration;

use plimsoll_payload::{Release, Source};
use tokio::sync::mpsc;

use crate::error::Fault;
use crate::repository::Repository;
use crate::transport::Network;
use crate::tree::Tree;
use crate::{Digest, ErrorKind, Mirrors, PullError, PullSecret, Reference, cache, image, layer};

/// Ends a download that trickles in too slowly ever to look silent.
const DEADLINE: Duration = Duration::from_secs(3600);

/// Pulls release payloads. It holds no connection between pulls.
#[derive(Clone)]
pub struct Puller {
    network: Network,
    secret: PullSecret,
    mirrors: Mirrors,
    cache: Option<PathBuf>,
    architecture: String,
}

/// The payload of an image, with every digest checked.
#[derive(Clone, Debug)]
pub struct Pulled {
    digest: Digest,
    source: Source,
}

impl Pulled {
    /// The digest of what the pull spec names, which may be an index.
    pub fn digest(&self) -> &Digest {
        &self.digest
    }

    /// The files, in the cache or in memory.
    pub fn source(&self) -> &Source {
        &self.source
    }

    /// The files, to give to `Payload::load`.
    pub fn into_source(self) -> Source {
        self.source
    }
}

impl Default for Puller {
    fn default() -> Self {
        Self::new()
    }
}

impl Puller {
    /// Pulls for this machine's architecture into memory, with no credentials and no mirrors.
    pub fn new() -> Self {
        Self {
            network: Network {
                timeout: Duration::from_secs(60),
                proxy: None,
                authorities: Vec::new(),
            },
            secret: PullSecret::default(),
            mirrors: Mirrors::default(),
            cache: None,
            architecture: Release::host_architecture().into(),
        }
    }

    /// Keeps payloads in this folder, where it can be written.
    #[must_use]
    pub fn with_cache(mut self, folder: impl Into<PathBuf>) -> Self {
        self.cache = Some(folder.into());
        self
    }

    /// Sets the credentials.
    #[must_use]
    pub fn with_pull_secret(mut self, secret: PullSecret) -> Self {
        self.secret = secret;
        self
    }

    /// Sets the mirrors.
    #[must_use]
    pub fn with_mirrors(mut self, mirrors: Mirrors) -> Self {
        self.mirrors = mirrors;
        self
    }

    /// Sets which image of an index is taken, such as `arm64`.
    #[must_use]
    pub fn with_architecture(mut self, architecture: impl Into<String>) -> Self {
        self.architecture = architecture.into();
        self
    }

    /// Uses this proxy and this `NO_PROXY` list in place of the environment's.
    #[must_use]
    pub fn with_proxy(mut self, url: impl Into<String>, no_proxy: impl Into<String>) -> Self {
        self.network.proxy = Some((url.into(), no_proxy.into()));
        self
    }

    /// Trusts the certificates of a PEM bundle, as well as the system's and those given before.
    #[must_use]
    pub fn with_authorities(mut self, pem: impl AsRef<[u8]>) -> Self {
        self.network.authorities.extend(pem.as_ref());
        self.network.authorities.push(b'\n');
        self
    }

    /// Sets how long a registry may be silent.
    #[must_use]
    pub fn with_timeout(mut self, timeout: Duration) -> Self {
        self.network.timeout = timeout;
        self
    }

    /// Pulls the payload of `image`. Dropping the future stops the pull, and leaves nothing behind.
    pub async fn pull(&self, image: &str) -> Result<Pulled, PullError> {
        let failed = |mirrors, source| PullError {
            image: image.into(),
            mirrors,
            source,
        };
        let reference: Reference = match image.parse() {
            Ok(reference) => reference,
            Err(error) => return Err(failed(Vec::new(), Some(error.into()))),
        };
        if let Some(digest) = reference.digest()
            && let Some(pulled) = self.cached(digest).await
        {
            return Ok(pulled);
        }
        let mut mirrors = Vec::new();
        for location in self.mirrors.locations(&reference) {
            match self.pull_from(&location, image).await {
                Ok(pulled) => return Ok(pulled),
                Err(fault) => {
                    tracing::debug!(mirror = location, cause = fault.cause, "mirror failed");
                    let name = location.split('@').next().unwrap_or_default();
                    mirrors.push((name.to_owned(), fault));
                }
            }
        }
        if !self.mirrors.allows_source(&reference) {
            return Err(failed(mirrors, None));
        }
        (self.pull_from(image, image).await).map_err(|fault| failed(mirrors, Some(fault)))
    }

    async fn pull_from(&self, location: &str, image: &str) -> Result<Pulled, Fault> {
        let late = |_| ErrorKind::Unavailable.because("the download took more than an hour");
        let location = location.parse()?;
        (tokio::time::timeout(DEADLINE, self.download(&location, image)).await).map_err(late)?
    }

    async fn download(&self, location: &Reference, image: &str) -> Result<Pulled, Fault> {
        let mut repository = Repository::new(location, &self.network, &self.secret)?;
        let (digest, manifest) = image::top(&mut repository, location).await?;
        if location.digest().is_none()
            && let Some(pulled) = self.cached(&digest).await
        {
            return Ok(pulled);
        }
        let mut tree = Tree::default();
        for (layer, size) in image::layers(&mut repository, manifest, &self.architecture).await? {
            let (sink, chunks) = mpsc::channel(4);
            let expected = layer.clone();
            let unpacking = blocking(move || {
                layer::apply(&mut tree, &expected, chunks)?;
                Ok(tree)
            });
            let downloaded = repository.blob(&layer, size, sink).await;
            tree = (downloaded.and(unpacking.await))
                .map_err(|fault| fault.during(format_args!("layer {layer}")))?;
        }

        let (cache, image) = (self.cache.clone(), image.to_owned());
        blocking(move || {
            let files = tree.into_files()?;
            let stored = cache.and_then(|cache| {
                let stored = cache::store(&cache, &digest, &files).inspect_err(|error| {
                    let cache = cache.display();
                    tracing::info!(%cache, %error, "cannot cache the payload; holding it in memory");
                });
                stored.ok()
            });
            let source = stored.unwrap_or_else(|| Source::memory(image, files));
            Ok(Pulled { digest, source })
        })
        .await
    }

    async fn cached(&self, digest: &Digest) -> Option<Pulled> {
        let (cache, digest) = (self.cache.clone()?, digest.clone());
        let find = move || Ok(cache::find(&cache, &digest).map(|source| Pulled { digest, source }));
        blocking(find).await.ok()?
    }
}

/// Leaves the proxy out, since its URL may hold a password.
impl fmt::Debug for Puller {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Puller")
            .field("secret", &self.secret)
            .field("mirrors", &self.mirrors)
            .field("cache", &self.cache)
            .finish_non_exhaustive()
    }
}

/// Starts `work` at once on another thread.
fn blocking<T: Send + 'static>(
    work: impl FnOnce() -> Result<T, Fault> + Send + 'static,
) -> impl Future<Output = Result<T, Fault>> {
    let task = tokio::task::spawn_blocking(work);
    async move {
        let stopped = |error| ErrorKind::Unavailable.because(format!("unpacking stopped: {error}"));
        task.await.map_err(stopped)?
    }
}
