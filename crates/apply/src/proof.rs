//! Evidence that outlives a process, by which the next one skips the objects that have not changed.

use std::{fmt, str::FromStr, sync::atomic::Ordering};

use base64::{Engine, prelude::BASE64_URL_SAFE_NO_PAD};
use plimsoll_manifest::ObjectId;
use serde::{Deserialize, Deserializer, Serialize, Serializer, de::Error};

use crate::{Applier, Target, shape::Shape};

/// That an object matched a manifest when it was in a certain state. It is written as 23 characters.
///
/// It is believed only if both the manifest and the live object are still the same. So one that is out of date, or
/// from another cluster, costs an apply and no more.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Proof {
    /// Of the manifest, and of how it was applied.
    pub(crate) digest: Shape,
    pub(crate) state: Shape,
    /// The object is a CRD that was seen to be established.
    pub(crate) established: bool,
}

/// What a proof holds of a manifest's digest. Who does not know the object's UID cannot test guesses at a Secret.
pub(crate) fn keyed(digest: Shape, uid: &str) -> Shape {
    Shape::of((uid, digest))
}

/// A text that is not a [`Proof`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct ProofError;

impl fmt::Display for ProofError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a proof is 23 characters of URL-safe base64")
    }
}

impl std::error::Error for ProofError {}

impl fmt::Display for Proof {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let hashes = [self.digest.0, self.state.0].map(u64::to_be_bytes);
        let bytes = [hashes.as_flattened(), &[self.established.into()]].concat();
        f.write_str(&BASE64_URL_SAFE_NO_PAD.encode(bytes))
    }
}

impl FromStr for Proof {
    type Err = ProofError;

    fn from_str(text: &str) -> Result<Self, ProofError> {
        let bytes = BASE64_URL_SAFE_NO_PAD.decode(text).or(Err(ProofError))?;
        let (&[digest, state], &[flags]) = bytes.as_chunks() else {
            return Err(ProofError);
        };
        Ok(Self {
            digest: Shape(u64::from_be_bytes(digest)),
            state: Shape(u64::from_be_bytes(state)),
            established: flags == 1,
        })
    }
}

impl Serialize for Proof {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

impl<'de> Deserialize<'de> for Proof {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        (String::deserialize(deserializer)?.parse()).map_err(D::Error::custom)
    }
}

/// An object that was made to match its manifest.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Receipt {
    id: ObjectId,
    target: Target,
    uid: Box<str>,
    proof: Option<Proof>,
}

impl Receipt {
    /// The manifest's id, whose namespace may be empty where the object's is not.
    pub fn id(&self) -> &ObjectId {
        &self.id
    }

    /// Where the object lives.
    pub fn target(&self) -> &Target {
        &self.target
    }

    /// The object's UID.
    pub fn uid(&self) -> &str {
        &self.uid
    }

    /// `None` if the next process must apply it again, because the server dropped a field.
    pub fn proof(&self) -> Option<Proof> {
        self.proof
    }
}

impl Applier {
    /// Take the proofs of an earlier process, before the first [`apply`](Self::apply). That then sends nothing for an
    /// object that its watch lists as its proof describes it.
    pub fn seed(&self, proofs: impl IntoIterator<Item = (ObjectId, Proof)>) {
        self.ledger.seeds.lock().extend(proofs);
    }

    /// Changes when a receipt names another object or another manifest than before, and so not with a mere repair.
    pub fn receipts_revision(&self) -> u64 {
        self.ledger.receipts_revision.load(Ordering::Relaxed)
    }

    pub(crate) fn note_new_receipt(&self) {
        (self.ledger.receipts_revision).fetch_add(1, Ordering::Relaxed);
    }

    /// One for each object that was applied, or skipped on a proof, sorted by id. A receipt changes only when its
    /// object is written, or when a CRD is first seen to be established.
    pub fn receipts(&self) -> Vec<Receipt> {
        let feeds = self.ledger.feeds.lock();
        let mut receipts = Vec::new();
        for ((resource, _), feed) in feeds.iter() {
            receipts.extend(feed.records.iter().filter_map(|(key, record)| {
                let (uid, proof) = record.receipt()?;
                let (resource, key) = (resource.clone(), key.clone());
                Some(Receipt {
                    id: record.id.clone()?,
                    target: Target { resource, key },
                    uid: uid.into(),
                    proof,
                })
            }));
        }
        receipts.sort_unstable_by(|one, other| one.id.cmp(&other.id));
        receipts
    }
}
