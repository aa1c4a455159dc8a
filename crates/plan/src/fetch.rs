//! Loading the folder or image that the user named.

use std::path::Path;

use plimsoll_clusterversion::{cluster, prepare::check_deferred};
use plimsoll_payload::{LoadError, Payload, Release, Source, annotation::INCLUDE_PREFIX};
use plimsoll_registry::{ErrorKind, PullSecret, Puller, Reference};
use plimsoll_runtime::Client;
use plimsoll_source::answer::Error;
use plimsoll_term::note;

use crate::{args::Args, component::Loaded};

/// Loads folders, and pulls images as the operator would.
pub(crate) struct Fetcher<'a> {
    pub(crate) args: &'a Args,
    pub(crate) client: Option<&'a Client>,
}

impl Fetcher<'_> {
    /// `image_of` gives the pull spec of a folder's version, if it is known.
    pub(crate) async fn load(
        &self,
        name: &str,
        image_of: impl FnOnce(&str) -> Option<String>,
    ) -> Result<(Payload, Vec<Loaded>), Error> {
        if !Path::new(name).is_dir() {
            return self.pull(name).await;
        }
        let source = Source::folder(name);
        // If this fails, so does loading, which reports more.
        let release = Release::read(&source);
        let version = release.as_ref().map_or("", Release::version);
        let image =
            image_of(version).unwrap_or_else(|| format!("release.invalid/release:{version}"));
        self.read(source, &image)
    }

    pub(crate) async fn pull(&self, image: &str) -> Result<(Payload, Vec<Loaded>), Error> {
        check_is_image(image)?;
        let puller = self.puller().await?;
        note(&format!("Pulling {image}"));
        let pulled = puller
            .pull(image)
            .await
            .map_err(|error| match error.kind() {
                ErrorKind::InvalidInput | ErrorKind::InvalidImage | ErrorKind::TooLarge => {
                    Error::Usage(error.to_string())
                }
                _ => Error::Cluster(error.to_string()),
            })?;
        self.read(pulled.into_source(), image)
    }

    /// The pull spec by digest.
    pub(crate) async fn pin(&self, image: &str) -> Result<String, Error> {
        let pinned = self.puller().await?.resolve(image).await;
        pinned.map_err(|error| Error::Cluster(error.to_string()))
    }

    async fn puller(&self) -> Result<Puller, Error> {
        if let Some(file) = &self.args.registry_config {
            let secret = PullSecret::parse(&plimsoll_manifest::read_bytes(file)?)
                .map_err(|error| Error::Usage(format!("{}: {error}", file.display())))?;
            return Ok(Puller::new().with_pull_secret(secret));
        }
        let Some(client) = self.client else {
            return Ok(Puller::new());
        };
        let puller = cluster::puller(client).await;
        let puller = puller.map(|puller| puller.with_architecture_check(false));
        Ok(puller.unwrap_or_else(|error| {
            note(&format!(
                "Not using the cluster's pull secret and mirrors: {error}"
            ));
            Puller::new()
        }))
    }

    fn read(&self, source: Source, image: &str) -> Result<(Payload, Vec<Loaded>), Error> {
        let profile = &self.args.profile;
        let components = Loaded::all_in(&source)?;
        let payload = Payload::load_target_in_parallel(source, image, profile)
            .map_err(|error| locate(&error))?;
        check_deferred(&payload)?;
        let annotations = (payload.entries().iter()).flat_map(|e| e.manifest().annotations());
        let profiles = annotations.filter_map(|(key, _)| key.strip_prefix(INCLUDE_PREFIX));
        let profiles = std::collections::BTreeSet::from_iter(profiles);
        if profiles.is_empty() || profiles.contains(profile.as_str()) {
            payload.check_profile()?;
            return Ok((payload, components));
        }
        Err(Error::Usage(format!(
            "no manifest of {} is for the profile {profile:?}; its profiles are {}",
            payload.release().version(),
            Vec::from_iter(profiles).join(", ")
        )))
    }
}

/// A mistyped folder must not become a request to some registry, so an image has to name its
/// registry, and a tag or a digest.
fn check_is_image(name: &str) -> Result<(), Error> {
    let is_host = |first: &str| first == "localhost" || first.contains(['.', ':']);
    let meant = name.split_once('/').is_some_and(|(first, rest)| {
        !first.starts_with('.') && is_host(first) && rest.contains([':', '@'])
    });
    let cause = match name.parse::<Reference>() {
        _ if Path::new(name).exists() => "is a file; give the folder of a release".into(),
        Ok(_) if meant => return Ok(()),
        Err(error) if meant => error.to_string(),
        _ => {
            "is neither a folder nor an image of the form REGISTRY/NAME:TAG or REGISTRY/NAME@DIGEST"
                .into()
        }
    };
    Err(Error::Usage(format!("{name}: {cause}")))
}

/// Prefixes each file with the folder or image that the user gave.
fn locate(failure: &LoadError) -> Error {
    let root = failure.location().trim_end_matches('/');
    Error::Input(failure.errors().clone().within(root))
}
