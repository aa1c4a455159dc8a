//! Finding the signatures that cosign stores beside an image. Verifying them is left to the caller.

use std::collections::BTreeMap;
use std::time::Duration;

use serde::Deserialize;

use crate::error::Fault;
use crate::repository::Repository;
use crate::{Digest, ErrorKind, PullError, Puller, Reference, limits};

const SIMPLE_TYPE: &str = "application/vnd.dev.cosign.simplesigning.v1+json";
const BUNDLE_TYPE: &str = "application/vnd.dev.sigstore.bundle";
const SIGNATURE: &str = "dev.cosignproject.cosign/signature";
const PREDICATE: &str = "dev.sigstore.bundle.predicateType";
const SIGN_PREDICATE: &str = "https://sigstore.dev/cosign/sign/v1";

/// Signatures are small, so the time-outs are short, and the next location is tried soon.
const READ_TIMEOUT: Duration = Duration::from_secs(15);
const DEADLINE: Duration = Duration::from_secs(45);

/// Something that a registry holds as a signature of an image. Nothing about it has been checked.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum CosignSignature {
    /// A layer of the manifest tagged `sha256-HEX.sig`.
    Simple {
        /// The signed JSON.
        payload: Vec<u8>,
        /// The signature, in base64.
        signature: String,
    },
    /// The JSON of a Sigstore bundle that refers to the image. It may be an attestation.
    Bundle(Vec<u8>),
}

/// A manifest or an index.
#[derive(Default, Deserialize)]
struct Listing {
    manifests: Option<Vec<Entry>>,
    layers: Option<Vec<Entry>>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Entry {
    media_type: String,
    artifact_type: Option<String>,
    digest: String,
    annotations: Option<BTreeMap<String, String>>,
}

impl Entry {
    fn annotation(&self, key: &str) -> Option<&str> {
        self.annotations.as_ref()?.get(key).map(String::as_str)
    }

    /// What an index says of its entries is often wrong, so it only decides their order.
    fn search_order(&self) -> (u8, bool) {
        let predicate = match self.annotation(PREDICATE) {
            Some(SIGN_PREDICATE) => 0,
            None => 1,
            Some(_) => 2,
        };
        let kind = self.artifact_type.as_deref().unwrap_or_default();
        (predicate, !kind.starts_with(BUNDLE_TYPE))
    }
}

impl Puller {
    /// The first cosign signature of `image` that `accept` passes, from its mirrors and then its
    /// source. `image` must have a digest. The error gives each location's reasons, `accept`'s too.
    pub async fn find_cosign_signature(
        &self,
        image: &str,
        mut accept: impl FnMut(&CosignSignature) -> Result<(), String> + Send,
    ) -> Result<CosignSignature, PullError> {
        let mut search = self.search("found no valid cosign signature of", image)?;
        let puller = self.clone().with_timeout(self.timeout.min(READ_TIMEOUT));
        while let Some(location) = search.next_location() {
            let searching = search_location(&puller, &location, &mut accept);
            match tokio::time::timeout(DEADLINE, searching).await {
                Ok(Ok(signature)) => return Ok(signature),
                Ok(Err(fault)) => search.failed(fault),
                Err(_) => search.failed(ErrorKind::Unavailable.because("it took too long")),
            }
        }
        Err(search.into_error())
    }
}

type Accept<'a> = &'a mut (dyn FnMut(&CosignSignature) -> Result<(), String> + Send);

async fn search_location(
    puller: &Puller,
    location: &Reference,
    accept: Accept<'_>,
) -> Result<CosignSignature, Fault> {
    let digest = (location.digest())
        .ok_or_else(|| ErrorKind::InvalidInput.because("only a digest can be signed"))?;
    let mut finder = Finder {
        repository: puller.repository(location)?,
        accept,
        signatures_left: limits::SIGNATURES,
        faults: Vec::new(),
    };
    if let Some(signature) = finder.find(digest).await {
        return Ok(signature);
    }
    let Some(first) = finder.faults.first() else {
        return Err(ErrorKind::NotFound.because("it has no signature"));
    };
    let causes = finder.faults.iter().map(|fault| fault.cause.as_str());
    Err(first.kind.because(Vec::from_iter(causes).join(", and ")))
}

/// The search of one repository.
struct Finder<'a> {
    repository: Repository,
    accept: Accept<'a>,
    signatures_left: usize,
    faults: Vec<Fault>,
}

impl Finder<'_> {
    async fn find(&mut self, digest: &Digest) -> Option<CosignSignature> {
        let tag = digest.as_str().replacen(':', "-", 1);
        if let Some(signature) = self.in_manifest(&format!("{tag}.sig")).await {
            return Some(signature);
        }
        if !self.repository.has_answered() {
            return None;
        }
        // A registry without the referrers API refuses it in many ways. One that has it may still
        // hold a copy that was made from a registry without.
        let pages = self.repository.referrers(digest).await;
        let mut referrers = Vec::new();
        for page in pages.iter().flatten() {
            referrers.extend(self.parse(page).manifests.into_iter().flatten());
        }
        referrers.extend(self.listing(&tag).await.manifests.into_iter().flatten());
        match pages {
            Err(fault) if referrers.is_empty() && fault.kind != ErrorKind::NotFound => {
                self.note(fault);
            }
            _ => {}
        }

        referrers.sort_by_key(Entry::search_order);
        let mut read = Vec::new();
        for entry in referrers {
            if read.len() == limits::SIGNATURES {
                self.note(too_many());
                break;
            }
            if entry.digest.parse::<Digest>().is_err() || read.contains(&entry.digest) {
                continue;
            }
            if let Some(signature) = self.in_manifest(&entry.digest).await {
                return Some(signature);
            }
            read.push(entry.digest);
        }
        None
    }

    /// cosign appends, so the newest signature is the last layer.
    async fn in_manifest(&mut self, name: &str) -> Option<CosignSignature> {
        let layers = self.listing(name).await.layers.unwrap_or_default();
        for layer in layers.into_iter().rev() {
            if layer.media_type != SIMPLE_TYPE && !layer.media_type.starts_with(BUNDLE_TYPE) {
                continue;
            }
            let Some(left) = self.signatures_left.checked_sub(1) else {
                self.note(too_many());
                break;
            };
            self.signatures_left = left;
            match self.check_layer(&layer).await {
                Ok(signature) => return Some(signature),
                Err(fault) => self.note(fault),
            }
        }
        None
    }

    async fn check_layer(&mut self, layer: &Entry) -> Result<CosignSignature, Fault> {
        let digest = layer.digest.parse()?;
        let bytes = (self.repository)
            .small_blob(&digest, limits::SIGNATURE_BYTES)
            .await
            .map_err(|fault| fault.during("reading a signature"))?;
        let signature = if layer.media_type == SIMPLE_TYPE {
            CosignSignature::Simple {
                payload: bytes,
                signature: layer.annotation(SIGNATURE).unwrap_or_default().into(),
            }
        } else {
            CosignSignature::Bundle(bytes)
        };
        (self.accept)(&signature).map_err(|cause| ErrorKind::InvalidImage.because(cause))?;
        Ok(signature)
    }

    async fn listing(&mut self, name: &str) -> Listing {
        match self.repository.manifest(name).await {
            Ok(body) => return self.parse(&body),
            Err(fault) if fault.kind == ErrorKind::NotFound => {}
            Err(fault) => self.note(fault),
        }
        Listing::default()
    }

    fn parse(&mut self, body: &[u8]) -> Listing {
        serde_json::from_slice(body).unwrap_or_else(|error| {
            let cause = format!("a list of signatures cannot be read: {error}");
            self.note(ErrorKind::InvalidImage.because(cause));
            Listing::default()
        })
    }

    fn note(&mut self, fault: Fault) {
        if !self.faults.contains(&fault) {
            self.faults.push(fault);
        }
    }
}

fn too_many() -> Fault {
    let limit = limits::SIGNATURES;
    ErrorKind::TooLarge.because(format!("only the first {limit} signatures are read"))
}
