//! What a payload says about itself.

use std::collections::BTreeMap;

use plimsoll_manifest::{Errors, typed};
use serde::Deserialize;
use serde_json::{Value, json};

use crate::layout::{IMAGE_REFERENCES, RELEASE_METADATA};
use crate::{LoadError, Source};

/// A release's version, metadata and images.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Release {
    version: String,
    major: u64,
    url: Option<String>,
    channels: Vec<String>,
    multi_architecture: bool,
    owner_references: bool,
    prunes: bool,
    images: BTreeMap<String, String>,
}

#[derive(Deserialize)]
struct ReleaseMetadata {
    kind: String,
    version: String,
    metadata: Option<Details>,
}

#[derive(Default, Deserialize)]
struct Details {
    url: Option<String>,
    #[serde(rename = "io.openshift.upgrades.graph.release.channels")]
    channels: Option<String>,
    #[serde(rename = "release.openshift.io/architecture")]
    architecture: Option<String>,
    #[serde(rename = "plimsoll.dev/owner-references")]
    owner_references: Option<String>,
    #[serde(rename = "plimsoll.dev/prune")]
    prune: Option<Value>,
}

#[derive(Deserialize)]
struct ImageStream {
    kind: String,
    metadata: Named,
    spec: Option<Tags>,
}

#[derive(Deserialize)]
struct Named {
    name: String,
}

#[derive(Deserialize)]
struct Tags {
    tags: Option<Vec<Tag>>,
}

#[derive(Deserialize)]
struct Tag {
    name: String,
    from: Option<TagSource>,
}

#[derive(Deserialize)]
struct TagSource {
    kind: Option<String>,
    name: Option<String>,
}

impl Release {
    /// Reads `release-metadata` and `image-references`, and no manifest.
    pub fn read(source: &Source) -> Result<Self, LoadError> {
        Self::parse(source).map_err(|errors| LoadError::new(source.location(), errors))
    }

    pub(crate) fn parse(source: &Source) -> Result<Self, Errors> {
        let metadata = document::<ReleaseMetadata>(source, RELEASE_METADATA);
        let stream = document::<ImageStream>(source, IMAGE_REFERENCES);
        let ((metadata, metadata_at), (stream, stream_at)) = match (metadata, stream) {
            (Ok(metadata), Ok(stream)) => (metadata, stream),
            (metadata, stream) => {
                let errors = metadata.err().into_iter().chain(stream.err());
                return Err(errors.flatten().collect());
            }
        };

        let mut errors = Errors::new();
        for (kind, wanted, at) in [
            (&metadata.kind, "cincinnati-metadata-v0", &metadata_at),
            (&stream.kind, "ImageStream", &stream_at),
        ] {
            if kind != wanted {
                errors.push((at.key("kind")).error(format!("kind is {kind:?}, not {wanted:?}")));
            }
        }
        let version = metadata.version;
        let major = semver::Version::parse(&version).map(|version| version.major);
        let major = major.unwrap_or_else(|error| {
            let cause = format!("{version:?} is not a semantic version such as 4.22.0: {error}");
            errors.push(metadata_at.key("version").error(cause));
            0
        });
        if stream.metadata.name != version {
            errors.push(stream_at.key("metadata").key("name").error(format!(
                "the name {:?} differs from the version {version:?} in release-metadata",
                stream.metadata.name
            )));
        }

        let details = metadata.metadata.unwrap_or_default();
        let mut channels: Vec<String> = (details.channels.iter())
            .flat_map(|list| list.split(','))
            .filter(|channel| !channel.is_empty())
            .map(Into::into)
            .collect();
        channels.sort();
        let images = (stream.spec.and_then(|spec| spec.tags).into_iter().flatten())
            .filter_map(|tag| {
                let from = tag.from?;
                (from.kind? == "DockerImage").then_some((tag.name, from.name?))
            })
            .collect();
        errors.into_result(Self {
            version,
            major,
            url: details.url.filter(|url| !url.is_empty()),
            channels,
            multi_architecture: details.architecture.as_deref() == Some("multi"),
            owner_references: details.owner_references.as_deref() != Some("false"),
            prunes: (details.prune).is_some_and(|value| value == "true" || value == true),
            images,
        })
    }

    /// The version, which is a valid semantic version.
    pub fn version(&self) -> &str {
        &self.version
    }

    /// The first number of the version.
    pub fn major(&self) -> u64 {
        self.major
    }

    /// The page about this release.
    pub fn url(&self) -> Option<&str> {
        self.url.as_deref()
    }

    /// The channels that the release is in, sorted.
    pub fn channels(&self) -> &[String] {
        &self.channels
    }

    /// Whether the release deletes the objects that earlier ones held and it does not.
    pub fn prunes(&self) -> bool {
        self.prunes
    }

    /// Whether the release serves several architectures.
    pub fn is_multi_architecture(&self) -> bool {
        self.multi_architecture
    }

    pub(crate) fn sets_owner_references(&self) -> bool {
        self.owner_references
    }

    /// `Multi`, or else [`host_architecture`](Self::host_architecture).
    pub fn architecture(&self) -> &'static str {
        if self.multi_architecture {
            "Multi"
        } else {
            Self::host_architecture()
        }
    }

    /// This machine's architecture, as Go and image registries name it.
    pub fn host_architecture() -> &'static str {
        match std::env::consts::ARCH {
            "x86_64" => "amd64",
            "x86" => "386",
            "aarch64" => "arm64",
            "powerpc64" if cfg!(target_endian = "little") => "ppc64le",
            "powerpc64" => "ppc64",
            "loongarch64" => "loong64",
            same => same,
        }
    }

    /// The pull spec of each image, by its tag.
    pub fn images(&self) -> &BTreeMap<String, String> {
        &self.images
    }

    /// What the templates in `manifests/` see.
    pub fn template_data(&self, release_image: &str, profile: &str) -> Value {
        json!({"ReleaseImage": release_image, "ClusterProfile": profile, "Images": self.images})
    }
}

fn document<T: serde::de::DeserializeOwned>(
    source: &Source,
    path: &str,
) -> Result<(T, typed::Place), Errors> {
    typed::read_lenient(path, &source.read(path)?)
}
