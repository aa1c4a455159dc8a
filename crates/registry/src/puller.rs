//! A pull, from the first mirror to the cache.

use std::fmt;
use std::path::PathBuf;
use std::time::Duration;

use plimsoll_payload::{Release, Source};
use tokio::sync::mpsc;

use crate::error::Fault;
use crate::repository::Repository;
use crate::search::Search;
use crate::tree::Tree;
use crate::{
    Digest, ErrorKind, Http, Mirrors, PullError, PullSecret, Reference, RegistrySources, cache,
    image, layer,
};

/// Ends a download that is very slow but never hits the read time-out.
const DEADLINE: Duration = Duration::from_secs(3600);

/// Pulls release payloads. It holds no connection between pulls.
#[derive(Clone)]
pub struct Puller {
    pub(crate) http: Http,
    pub(crate) timeout: Duration,
    pub(crate) secret: PullSecret,
    pub(crate) sources: RegistrySources,
    mirrors: Mirrors,
    cache: Option<PathBuf>,
    pub(crate) architecture: String,
    check_architecture: bool,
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
            http: Http::new(),
            timeout: Duration::from_secs(60),
            sources: RegistrySources::default(),
            secret: PullSecret::default(),
            mirrors: Mirrors::default(),
            cache: None,
            architecture: Release::host_architecture().into(),
            check_architecture: false,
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

    /// Sets whether an image for another architecture is refused. By default it is read.
    #[must_use]
    pub fn with_architecture_check(mut self, check: bool) -> Self {
        self.check_architecture = check;
        self
    }

    /// Sets which registries may be used, and which without TLS.
    #[must_use]
    pub fn with_registry_sources(mut self, sources: RegistrySources) -> Self {
        self.sources = sources;
        self
    }

    /// Uses this client, in place of the proxy and the certificate authorities given before.
    #[must_use]
    pub fn with_http(mut self, http: Http) -> Self {
        self.http = http;
        self
    }

    /// Uses this proxy and this `NO_PROXY` list in place of the environment's.
    #[must_use]
    pub fn with_proxy(mut self, url: impl Into<String>, no_proxy: impl Into<String>) -> Self {
        let url = url.into();
        self.http = self.http.with_proxies(url.clone(), url, no_proxy);
        self
    }

    /// Trusts the certificates of a PEM bundle, as well as the system's and those given before.
    #[must_use]
    pub fn with_authorities(mut self, pem: impl AsRef<[u8]>) -> Self {
        self.http = self.http.with_authorities(pem);
        self
    }

    /// Sets how long a registry may send nothing.
    #[must_use]
    pub fn with_timeout(mut self, timeout: Duration) -> Self {
        self.timeout = timeout;
        self
    }

    /// Pulls the payload of `image`. Dropping the future stops the pull, and leaves nothing behind.
    pub async fn pull(&self, image: &str) -> Result<Pulled, PullError> {
        let mut search = self.search("cannot pull", image)?;
        // Nodes cannot use our cache, so a cached image must pass their policy too.
        if let Some(digest) = search.image.digest().filter(|_| !search.is_blocked())
            && let Some(pulled) = self.cached(digest).await
        {
            return Ok(pulled);
        }
        while let Some(location) = search.next_location() {
            let late = || ErrorKind::Unavailable.because("the download took more than an hour");
            match tokio::time::timeout(DEADLINE, self.download(&location, image)).await {
                Ok(Ok(pulled)) => return Ok(pulled),
                Ok(Err(fault)) => search.failed(fault),
                Err(_) => search.failed(late()),
            }
        }
        Err(search.into_error())
    }

    /// The pull spec by digest of what `image` names now. One with a digest needs no request.
    pub async fn resolve(&self, image: &str) -> Result<String, PullError> {
        let mut search = self.search("cannot resolve", image)?;
        if search.image.digest().is_some() {
            return Ok(image.into());
        }
        while let Some(location) = search.next_location() {
            match self.digest_at(&location).await {
                Ok(digest) => return Ok(format!("{}@{digest}", search.image.name())),
                Err(fault) => search.failed(fault),
            }
        }
        Err(search.into_error())
    }

    async fn digest_at(&self, location: &Reference) -> Result<Digest, Fault> {
        let (digest, manifest) = image::top(&mut self.repository(location)?, location).await?;
        image::check_is_manifest(&manifest).map(|()| digest)
    }

    pub(crate) fn search(&self, failure: &'static str, image: &str) -> Result<Search, PullError> {
        Search::new(failure, image, &self.mirrors, &self.sources)
    }

    pub(crate) fn repository(&self, location: &Reference) -> Result<Repository, Fault> {
        Repository::new(location, self)
    }

    async fn download(&self, location: &Reference, image: &str) -> Result<Pulled, Fault> {
        let mut repository = self.repository(location)?;
        let (digest, manifest) = image::top(&mut repository, location).await?;
        if location.digest().is_none()
            && let Some(pulled) = self.cached(&digest).await
        {
            return Ok(pulled);
        }
        let selected = image::select(&mut repository, manifest, &self.architecture).await?;
        if self.check_architecture {
            (selected.check_runs_on(&mut repository, &self.architecture)).await?;
        }
        let mut tree = Tree::default();
        for (layer, size) in selected.layers {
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
