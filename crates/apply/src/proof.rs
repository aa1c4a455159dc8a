//! Evidence that outlives a process, by which the next one skips the objects that have not changed.

use std::{fmt, str::FromStr};

use base64::{Engine, prelude::BASE64_URL_SAFE_NO_PAD};

use serde::{Deserialize, Deserializer, Serialize, Serializer, de::Error};

use crate::json_hash::JsonHash;

/// That an object matched a manifest when it was in a certain state. It is written as 23 characters.
///
/// It is trusted only if both the manifest and the live object are still the same. So one that is out of date, or
/// from another cluster, costs an apply and no more.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Proof {
    /// Of the manifest, and of how it was applied.
    pub(crate) digest: JsonHash,
    pub(crate) state: JsonHash,
    /// The object is a CRD that was seen to be established.
    pub(crate) established: bool,
}

/// What a proof holds of a manifest's digest. Without the object's UID, nobody can use it to guess a Secret's content.
pub(crate) fn keyed(digest: JsonHash, uid: &str) -> JsonHash {
    JsonHash::of((uid, digest))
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
            digest: JsonHash(u64::from_be_bytes(digest)),
            state: JsonHash(u64::from_be_bytes(state)),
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
