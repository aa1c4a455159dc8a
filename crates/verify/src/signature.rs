//! A signature as it was found, and the reasons for rejecting one.

use base64::{Engine, engine::general_purpose::STANDARD};
use plimsoll_text::escape;
use serde::Deserialize;
use serde_json::json;

/// The size of the largest signature that is read, and of the largest claim inside one.
pub const MAX_SIGNATURE_BYTES: usize = 50 * 1024;

/// A signature that has yet to be checked.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Signature {
    /// A binary OpenPGP signed message.
    OpenPgp(Vec<u8>),
    /// A layer of cosign's simple signing format.
    CosignSimple {
        /// The layer.
        payload: Vec<u8>,
        /// Its annotation `dev.cosignproject.cosign/signature`, which is base64.
        signature: String,
    },
    /// A Sigstore bundle.
    CosignBundle(Vec<u8>),
}

impl Signature {
    /// The signature as one file, which [`from_bytes`](Self::from_bytes) reads.
    pub fn to_bytes(&self) -> Vec<u8> {
        match self {
            Self::OpenPgp(bytes) | Self::CosignBundle(bytes) => bytes.clone(),
            Self::CosignSimple { payload, signature } => {
                let stored =
                    json!({"Base64Signature": signature, "Payload": STANDARD.encode(payload)});
                stored.to_string().into_bytes()
            }
        }
    }

    /// Reads an OpenPGP message, a bundle, or a line of `cosign download signature`.
    pub fn from_bytes(bytes: Vec<u8>) -> Self {
        #[derive(Deserialize)]
        #[serde(rename_all = "PascalCase")]
        struct Simple {
            base64_signature: String,
            payload: String,
        }
        // The first byte of an OpenPGP packet has its high bit set.
        if !bytes.trim_ascii_start().starts_with(b"{") {
            return Self::OpenPgp(bytes);
        }
        let simple = serde_json::from_slice(&bytes).ok().and_then(|s: Simple| {
            Some(Self::CosignSimple {
                payload: STANDARD.decode(s.payload).ok()?,
                signature: s.base64_signature,
            })
        });
        simple.unwrap_or(Self::CosignBundle(bytes))
    }

    pub(crate) fn size(&self) -> usize {
        match self {
            Self::OpenPgp(bytes) | Self::CosignBundle(bytes) => bytes.len(),
            Self::CosignSimple { payload, signature } => payload.len() + signature.len(),
        }
    }
}

/// Why a signature does not verify a digest.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Rejected {
    /// It, or the claim in it, is larger than [`MAX_SIGNATURE_BYTES`].
    #[error("the signature is larger than {MAX_SIGNATURE_BYTES} bytes")]
    TooLarge,
    /// It cannot be parsed.
    #[error("the signature cannot be read: {0}")]
    Malformed(String),
    /// It was not made by a key whose signature is still needed, or it was changed afterwards.
    #[error("the signature was not made by a trusted key")]
    Untrusted,
    /// Its own lifetime has ended.
    #[error("the signature has expired")]
    Expired,
    /// It is valid, but for this other digest.
    #[error("the signature is for another image, {0:?}")]
    OtherDigest(String),
    /// It is valid, but what it signs is not an image signature.
    #[error("what is signed is not an image signature: {0}")]
    OtherClaim(String),
}

impl Rejected {
    pub(crate) fn malformed(cause: impl ToString) -> Self {
        // A parser's error may quote any amount of its input.
        let cause = cause.to_string();
        Self::Malformed(escape(&cause).chars().take(200).collect())
    }
}
