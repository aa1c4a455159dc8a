//! Finding the signatures of a release, in the cluster, in stores and in its registry.

mod config_maps;
mod stores;

use std::{collections::BTreeMap, fmt, pin::pin, time::Duration};

use futures::StreamExt;
use jiff::Timestamp;
use parking_lot::Mutex;
use plimsoll_api::ClusterVersionSpec;
use plimsoll_payload::{Payload, Selector};
use plimsoll_registry::CosignSignature;
use plimsoll_runtime::{ApiError, Client};
use plimsoll_verify::{CONFIG_MAP_ANNOTATION, Signature, Trust, Unverified, Verification};
use serde::Deserialize;

pub use self::config_maps::Verified;
pub(crate) use self::stores::custom_stores;
use crate::cluster;

/// How many causes a failure lists.
const MAX_DETAILS: usize = 12;
/// How much of each, since a cause may quote what a server sent.
const MAX_DETAIL_CHARS: usize = 600;

/// A verification ConfigMap that cannot be used.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{file}: the verification ConfigMap is invalid: {cause}")]
pub struct InvalidConfigMap {
    file: String,
    cause: String,
}

/// Whom `payload` trusts to sign the next release: its first included verification ConfigMap.
pub fn trust_of(payload: &Payload, selector: &Selector) -> Result<Option<Trust>, InvalidConfigMap> {
    #[derive(Deserialize)]
    struct Data {
        data: Option<BTreeMap<String, String>>,
    }
    let selection = payload.select(selector);
    let found = selection.included().find(|entry| {
        entry.id().is("", "ConfigMap")
            && !entry.is_deletion()
            && entry.manifest().annotation(CONFIG_MAP_ANNOTATION).is_some()
    });
    let Some(entry) = found else {
        return Ok(None);
    };
    let invalid = |cause: String| InvalidConfigMap {
        file: entry.file_name().into(),
        cause,
    };
    let map: Data =
        serde_json::from_str(entry.manifest().json()).map_err(|e| invalid(e.to_string()))?;
    let trust = Trust::parse(&map.data.unwrap_or_default());
    trust.map(Some).map_err(|error| invalid(error.to_string()))
}

/// Why an image is not verified.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{error}")]
pub struct NotVerified {
    error: Unverified,
    details: Vec<String>,
    inconclusive: bool,
}

impl NotVerified {
    /// Whether the search was cut short by something in the cluster that could not be read.
    pub fn is_inconclusive(&self) -> bool {
        self.inconclusive
    }

    /// What each place that was searched gave.
    pub fn details(&self) -> &[String] {
        &self.details
    }
}

impl From<Unverified> for NotVerified {
    fn from(error: Unverified) -> Self {
        let details = (error == Unverified::NoTrust).then(|| {
            format!("the running release has no ConfigMap annotated {CONFIG_MAP_ANNOTATION}")
        });
        Self {
            error,
            details: Vec::from_iter(details),
            inconclusive: false,
        }
    }
}

/// Verifies release images for one cluster. It is cheap to clone.
#[derive(Clone)]
pub struct Verifier {
    client: Client,
    trust: Option<Trust>,
    namespace: String,
    time_limit: Duration,
}

impl fmt::Debug for Verifier {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Verifier")
            .field("namespace", &self.namespace)
            .field("time_limit", &self.time_limit)
            .finish_non_exhaustive()
    }
}

impl Verifier {
    /// `trust` is the running release's, and `namespace` the operator's. A search may take four
    /// times the client's request time-out.
    pub fn new(client: &Client, trust: Option<Trust>, namespace: &str) -> Self {
        Self {
            client: client.clone(),
            trust,
            namespace: namespace.into(),
            time_limit: client.request_timeout() * 4,
        }
    }

    /// Sets how long a search may take.
    #[must_use]
    pub fn with_time_limit(self, time_limit: Duration) -> Self {
        Self { time_limit, ..self }
    }

    /// Fails if no signature could verify `image`.
    pub(crate) fn can_verify(&self, image: &str) -> Result<(), NotVerified> {
        self.start(image).map(drop)
    }

    fn start(&self, image: &str) -> Result<(&Trust, Verification), NotVerified> {
        let trust = self.trust.as_ref().ok_or(Unverified::NoTrust)?;
        Ok((trust, trust.verification(image)?))
    }

    /// Searches once for the signatures of `image`. It changes nothing in the cluster.
    pub async fn verify(
        &self,
        spec: &ClusterVersionSpec,
        image: &str,
    ) -> Result<Verified, NotVerified> {
        let (trust, verification) = self.start(image)?;
        let search = Search {
            client: &self.client,
            digest: verification.digest().into(),
            verification: Mutex::new(verification),
            details: Mutex::default(),
            inconclusive: Mutex::default(),
        };
        let everywhere = async {
            match search.config_maps(&self.namespace).await {
                Ok(()) => _ = tokio::join!(search.stores(spec, trust), search.registry(image)),
                Err(error) => search
                    .note_inconclusive(format!("cannot list the signature ConfigMaps: {error}")),
            }
        };
        if (tokio::time::timeout(self.time_limit, everywhere).await).is_err() {
            search.note(format!("the search was ended after {:?}", self.time_limit));
        }
        let (digest, mut details) = (search.digest, search.details.into_inner());
        // Stores answer in any order, and the same failure should read the same.
        details.sort();
        details.truncate(MAX_DETAILS);
        match search.verification.into_inner().finish() {
            Ok(signatures) => Ok(Verified { digest, signatures }),
            Err(error) => Err(NotVerified {
                error,
                details,
                inconclusive: search.inconclusive.into_inner(),
            }),
        }
    }

    /// Stores the signatures in the cluster, where the next search looks first.
    pub(crate) async fn keep(&self, verified: &Verified) -> Result<(), ApiError> {
        config_maps::store(&self.client, &self.namespace, verified).await
    }
}

struct Search<'a> {
    client: &'a Client,
    digest: String,
    verification: Mutex<Verification>,
    details: Mutex<Vec<String>>,
    inconclusive: Mutex<bool>,
}

impl Search<'_> {
    fn note(&self, detail: String) {
        let escaped = plimsoll_text::escape(&detail);
        let detail = escaped.chars().take(MAX_DETAIL_CHARS).collect();
        let mut details = self.details.lock();
        if !details.contains(&detail) {
            details.push(detail);
        }
    }

    fn note_inconclusive(&self, detail: String) {
        *self.inconclusive.lock() = true;
        self.note(detail);
    }

    fn offer(&self, signature: Signature) -> Result<(), String> {
        let offered = self.verification.lock().offer(signature, Timestamp::now());
        offered.map_err(|rejected| rejected.to_string())
    }

    fn wants_openpgp(&self) -> bool {
        self.verification.lock().wants_openpgp()
    }

    async fn config_maps(&self, namespace: &str) -> Result<(), ApiError> {
        for (place, bytes) in config_maps::find(self.client, namespace, &self.digest).await? {
            if let Err(cause) = self.offer(Signature::from_bytes(bytes)) {
                self.note(format!("{place}: {cause}"));
            }
        }
        Ok(())
    }

    /// All stores are read at once, so that one that never answers holds up no other.
    async fn stores(&self, spec: &ClusterVersionSpec, trust: &Trust) {
        if !self.wants_openpgp() {
            return;
        }
        let http = match cluster::http(self.client).await {
            Ok(http) => http,
            Err(error) => return self.note_inconclusive(error.to_string()),
        };
        let stores = stores::to_search(spec, trust);
        if stores.is_empty() {
            self.note("spec.signatureStores is empty".into());
        }
        let read = |store| Box::pin(stores::read(self.client, &http, store, &self.digest));
        let mut found = pin!(futures::stream::select_all(stores.iter().map(read)));
        while self.wants_openpgp()
            && let Some((place, bytes)) = found.next().await
        {
            if let Err(cause) = bytes.and_then(|bytes| self.offer(Signature::OpenPgp(bytes))) {
                self.note(format!("{place}: {cause}"));
            }
        }
    }

    async fn registry(&self, image: &str) {
        if !self.verification.lock().wants_cosign() {
            return;
        }
        let puller = match cluster::puller(self.client).await {
            Ok(puller) => puller,
            Err(error) => return self.note_inconclusive(error.to_string()),
        };
        let offer = |found: &CosignSignature| {
            self.offer(match found.clone() {
                CosignSignature::Bundle(bundle) => Signature::CosignBundle(bundle),
                CosignSignature::Simple { payload, signature } => {
                    Signature::CosignSimple { payload, signature }
                }
            })
        };
        if let Err(error) = puller.find_cosign_signature(image, offer).await {
            self.note(error.to_string());
        }
    }
}
