//! From a pull spec to the list of an image's layers.

use serde::Deserialize;

use crate::error::Fault;
use crate::repository::Repository;
use crate::{Digest, ErrorKind, InvalidInput, Reference, limits};

/// An image manifest or an index. The fields tell which, since `mediaType` is optional.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Document {
    schema_version: u32,
    manifests: Option<Vec<Descriptor>>,
    layers: Option<Vec<Descriptor>>,
    config: Option<Descriptor>,
}

#[derive(Deserialize)]
struct Descriptor {
    digest: String,
    size: u64,
    platform: Option<Platform>,
}

/// As an index or an image's configuration gives it.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Platform {
    os: String,
    architecture: String,
}

impl Descriptor {
    fn digest(&self) -> Result<Digest, Fault> {
        (self.digest.parse()).map_err(|InvalidInput(cause)| invalid(cause))
    }
}

/// What the pull spec names, which may be an index, and its digest.
pub(crate) async fn top(
    repository: &mut Repository,
    image: &Reference,
) -> Result<(Digest, Vec<u8>), Fault> {
    match image.digest() {
        Some(digest) => Ok((digest.clone(), by_digest(repository, digest).await?)),
        None => {
            let body = repository.manifest(image.tag().unwrap_or("latest")).await?;
            Ok((Digest::of(&body), body))
        }
    }
}

/// The image for one architecture.
pub(crate) struct Image {
    /// The digest and size of each layer, lowest first.
    pub(crate) layers: Vec<(Digest, u64)>,
    config: Option<Descriptor>,
}

impl Image {
    pub(crate) fn config_digest(&self) -> Result<Digest, Fault> {
        let config = self.config.as_ref();
        (config.ok_or_else(|| invalid("its manifest names no configuration"))?).digest()
    }

    /// Fails if its configuration says that a node of this architecture cannot run it.
    pub(crate) async fn check_runs_on(
        &self,
        repository: &mut Repository,
        architecture: &str,
    ) -> Result<(), Fault> {
        let Some(config) = &self.config else {
            return Ok(());
        };
        let body = (repository.small_blob(&config.digest()?, limits::CONFIG_BYTES))
            .await
            .map_err(|fault| fault.during("reading its configuration"))?;
        let found: Platform = serde_json::from_slice(&body)
            .map_err(|error| invalid(format!("its configuration cannot be read: {error}")))?;
        // Tools that start from an empty image leave both out.
        if ["", "linux"].contains(&&*found.os) && ["", architecture].contains(&&*found.architecture)
        {
            return Ok(());
        }
        Err(ErrorKind::WrongArchitecture.because(format!(
            "it is an image for {}/{}, and cannot run on linux/{architecture}",
            found.os, found.architecture
        )))
    }
}

/// Fails unless `body` is a manifest or an index.
pub(crate) fn check_is_manifest(body: &[u8]) -> Result<(), Fault> {
    parse(body).map(drop)
}

fn parse(body: &[u8]) -> Result<Document, Fault> {
    serde_json::from_slice(body)
        .map_err(|error| invalid(format!("the reply is not an image manifest: {error}")))
}

/// Goes from the manifest or index in `body` to an image.
pub(crate) async fn select(
    repository: &mut Repository,
    mut body: Vec<u8>,
    architecture: &str,
) -> Result<Image, Fault> {
    for _ in 0..=limits::INDEX_DEPTH {
        let document = parse(&body)?;
        match (document.schema_version, document.manifests, document.layers) {
            (2, None, Some(layers)) => {
                let (layers, config) = (within_limits(&layers)?, document.config);
                return Ok(Image { layers, config });
            }
            (2, Some(manifests), None) => {
                let digest = choose(&manifests, architecture)?.digest()?;
                body = by_digest(repository, &digest).await?;
            }
            (2, ..) => return Err(invalid("its manifest must list either layers or manifests")),
            (version, ..) => {
                return Err(invalid(format!(
                    "its manifest has schema version {version}, and only 2 is supported"
                )));
            }
        }
    }
    let limit = limits::INDEX_DEPTH;
    Err(ErrorKind::TooLarge.because(format!("its indexes nest past the limit of {limit}")))
}

async fn by_digest(repository: &mut Repository, digest: &Digest) -> Result<Vec<u8>, Fault> {
    let body = repository.manifest(digest.as_str()).await?;
    digest.check(&body).map(|()| body)
}

fn choose<'a>(manifests: &'a [Descriptor], architecture: &str) -> Result<&'a Descriptor, Fault> {
    let ours =
        |platform: &Platform| platform.os == "linux" && platform.architecture == architecture;
    (manifests.iter())
        .find(|manifest| manifest.platform.as_ref().is_some_and(ours))
        .or_else(|| manifests.iter().find(|entry| entry.platform.is_none()))
        .ok_or_else(|| {
            let offered: Vec<_> = (manifests.iter().flat_map(|entry| &entry.platform))
                .map(|platform| format!("{}/{}", platform.os, platform.architecture))
                .collect();
            invalid(format!(
                "its index has no image for linux/{architecture}, only for [{}]",
                offered.join(", ")
            ))
        })
}

fn within_limits(layers: &[Descriptor]) -> Result<Vec<(Digest, u64)>, Fault> {
    if layers.len() > limits::LAYERS {
        let limit = limits::LAYERS;
        return Err(ErrorKind::TooLarge.because(format!("it passes the limit of {limit} layers")));
    }
    let size = (layers.iter()).fold(0u64, |size, layer| size.saturating_add(layer.size));
    if size > limits::IMAGE_BYTES {
        return Err(too_large());
    }
    (layers.iter())
        .map(|layer| Ok((layer.digest()?, layer.size)))
        .collect()
}

pub(crate) fn too_large() -> Fault {
    let limit = limits::IMAGE_BYTES >> 30;
    ErrorKind::TooLarge.because(format!("the image passes the limit of {limit} GiB"))
}

fn invalid(cause: impl Into<String>) -> Fault {
    ErrorKind::InvalidImage.because(cause)
}
