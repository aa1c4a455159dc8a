//! Images in registries: the one to build on, and where the result goes.

use std::{
    io::{self, Write},
    path::PathBuf,
    str::FromStr,
    time::Duration,
};

use plimsoll_registry::{ErrorKind, PullSecret, Puller, Reference};
use plimsoll_runtime::Error;
use serde_json::json;

use crate::{
    Image, PROGRAM,
    program::{USER, VERSION_LABEL},
};

/// A registry answers an upload only once it has all of it.
const UPLOAD_TIMEOUT: Duration = Duration::from_secs(1800);

/// The flags for talking to a registry.
#[derive(Clone, Debug, Default, clap::Args)]
pub struct RegistryArgs {
    /// Also trust the certificate authorities in this PEM file
    #[arg(long, value_name = "FILE")]
    registry_ca: Option<PathBuf>,
}

impl RegistryArgs {
    /// The certificates that `--registry-ca` names.
    pub fn authorities(&self) -> Result<Option<String>, Error> {
        let Some(path) = &self.registry_ca else {
            return Ok(None);
        };
        let bytes = plimsoll_manifest::read_bytes(path).map_err(Error::usage)?;
        let name = path.to_string_lossy();
        let text = plimsoll_manifest::decode_text(&name, &bytes).map_err(Error::usage)?;
        let cause = match &text {
            pem if pem.contains("PRIVATE KEY-----") => {
                "holds a private key; give only certificates"
            }
            pem if pem.contains("-----BEGIN CERTIFICATE-----") => return Ok(Some(text.into())),
            _ => "holds no PEM certificate",
        };
        Err(Error::usage(format!("{name}: {cause}")))
    }

    /// A client with these authorities and with Docker's credentials for `image`.
    pub fn client(&self, image: &Reference) -> Result<Puller, Error> {
        let secret = PullSecret::from_docker(image).map_err(Error::usage)?;
        let puller = Puller::new().with_pull_secret(secret);
        Ok((self.authorities()?.iter()).fold(puller, Puller::with_authorities))
    }
}

/// A repository to push to, with or without a tag.
#[derive(Clone, Debug)]
pub struct Destination(Reference);

impl FromStr for Destination {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let reference = Reference::from_str(text).map_err(|error| error.to_string())?;
        if !text.contains('/') {
            Err("it must name a registry, as in registry.example.com/NAME:TAG".to_owned())
        } else if reference.digest().is_some() {
            Err("it may have a tag, but no digest".to_owned())
        } else {
            Ok(Self(reference))
        }
    }
}

fn progress(text: &str) {
    let _ = writeln!(io::stderr(), "{text}");
}

fn failure(kind: ErrorKind, cause: impl std::fmt::Display, image: &Reference) -> Error {
    match kind {
        ErrorKind::InvalidInput | ErrorKind::InvalidImage => Error::usage(cause),
        ErrorKind::Untrusted => Error::failed(format!("{cause}; pass its CA as --registry-ca")),
        ErrorKind::Denied => Error::failed(format!(
            "{cause}; log in with `docker login {}`",
            image.registry()
        )),
        _ => Error::failed(cause),
    }
}

impl Image {
    /// The Plimsoll image `base`, or without one an image of the running program.
    pub async fn base(base: Option<&str>, registry: &RegistryArgs) -> Result<Self, Error> {
        let Some(base) = base else {
            return Self::of_this_program();
        };
        let refuse = |cause: &str| Error::usage(format!("{base}: {cause}"));
        let reference = Reference::from_str(base).map_err(|error| refuse(&error.to_string()))?;
        progress(&format!("Pulling {reference}"));
        let pulled = registry
            .client(&reference)?
            .download_image(&reference)
            .await;
        let (config, layers) = pulled.map_err(|error| failure(error.kind(), &error, &reference))?;
        let mut image = (serde_json::from_slice(&config).ok())
            .and_then(|config| Self::new(config, layers))
            .ok_or_else(|| refuse("its configuration is not that of a container image"))?;
        let settings = image.settings();
        if settings["Entrypoint"] != json!([PROGRAM]) {
            let cause = format!("it is not a Plimsoll image, whose entry point is {PROGRAM}");
            return Err(refuse(&cause));
        }
        let ours = env!("CARGO_PKG_VERSION");
        if let Some(theirs) = settings["Labels"][VERSION_LABEL].as_str()
            && theirs != ours
        {
            progress(&format!(
                "warning: {reference} holds Plimsoll {theirs:?}, which may not understand what {ours} writes"
            ));
        }
        // The pods say runAsNonRoot, which a kubelet can check only for a number.
        let user = settings["User"].as_str().unwrap_or_default();
        let id = user.split(':').next().and_then(|id| id.parse().ok());
        if id.unwrap_or(0_u32) == 0 {
            settings["User"] = format!("{USER}:{USER}").into();
        }
        Ok(image)
    }

    /// Pushes the image, with progress on standard error, and returns its pull spec by digest. If `to` has no tag, it
    /// gets that of `version`.
    pub async fn push(
        &self,
        to: &Destination,
        version: &str,
        registry: &RegistryArgs,
    ) -> Result<String, Error> {
        let tag = (to.0.tag()).map_or_else(|| crate::tag(version), str::to_owned);
        let name = format!("{}:{tag}", to.0.name());
        let reference = Reference::from_str(&name)
            .map_err(|error| Error::usage(format!("{}: {error}", to.0.name())))?;
        let failed =
            |error: plimsoll_registry::PullError| failure(error.kind(), &error, &reference);
        let client = registry.client(&reference)?;
        // Requests other than uploads keep the usual time-out, so an unresponsive registry fails
        // quickly.
        let mut control = client.pusher(&reference).map_err(failed)?;
        let client = client.with_timeout(UPLOAD_TIMEOUT);
        let mut uploader = client.pusher(&reference).map_err(failed)?;
        progress(&format!("Pushing {name}"));
        let blobs = self.blobs();
        for (number, (digest, bytes)) in (1..).zip(&blobs) {
            let what = match blobs.len() - number {
                0 => "the configuration".to_owned(),
                _ => format!("layer {number} of {}", blobs.len() - 1),
            };
            let size = match bytes.len() {
                size @ ..1_000_000 => format!("{} kB", size.div_ceil(1000)),
                size => format!("{:.1} MB", size as f64 / 1e6),
            };
            if control.has_blob(digest).await.map_err(failed)? {
                progress(&format!("  {what} ({size}) already exists"));
            } else {
                progress(&format!("  sending {what} ({size})"));
                let sent = uploader.push_blob(digest, bytes.clone()).await;
                sent.map_err(failed)?;
            }
        }
        let (digest, manifest) = self.manifest_blob();
        control
            .push_manifest(&tag, manifest)
            .await
            .map_err(failed)?;
        Ok(format!("{}@{digest}", reference.name()))
    }
}
