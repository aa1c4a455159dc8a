//! Collects signatures of one digest until every required key has signed it.

use jiff::Timestamp;

use crate::{MAX_SIGNATURE_BYTES, Rejected, Signature, Trust, claim, cosign, openpgp::Signed};

/// Why an image is not verified. The messages are upstream's.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Unverified {
    /// The running release has no verification ConfigMap.
    #[error("verification is not possible")]
    NoTrust,
    /// The pull spec has no digest.
    #[error("release images that are not accessed via digest cannot be verified")]
    Tag,
    /// The pull spec has this in place of a digest.
    #[error("the provided release image digest has an invalid format: {0:?}")]
    InvalidDigest(String),
    /// No valid signature was found for some entries of the ConfigMap.
    #[error("unable to verify {digest} against keyrings: {}", .entries.join(", "))]
    Unsigned {
        /// The digest.
        digest: String,
        /// The names of those entries.
        entries: Vec<String>,
    },
}

/// The verification of one digest. Offer it signatures until it needs no more.
#[derive(Debug)]
pub struct Verification {
    trust: Trust,
    digest: String,
    /// The indices of the keyrings that still need a signature.
    keyrings: Vec<usize>,
    wants_cosign: bool,
    accepted: Vec<Signature>,
}

impl Trust {
    /// Starts to verify `image`, which must be a pull spec by digest.
    pub fn verification(&self, image: &str) -> Result<Verification, Unverified> {
        Verification::new(self.clone(), image)
    }
}

impl Verification {
    fn new(trust: Trust, image: &str) -> Result<Self, Unverified> {
        let (_, digest) = image.rsplit_once('@').ok_or(Unverified::Tag)?;
        // The digest becomes part of URLs and file names.
        let is_word = |s: &str| !s.is_empty() && s.bytes().all(|b| b.is_ascii_alphanumeric());
        if !(digest.split_once(':')).is_some_and(|(name, hex)| is_word(name) && is_word(hex)) {
            return Err(Unverified::InvalidDigest(digest.into()));
        }
        Ok(Self {
            digest: digest.into(),
            keyrings: (0..trust.0.keyrings.len()).collect(),
            wants_cosign: !trust.0.cosign_keys.is_empty(),
            accepted: Vec::new(),
            trust,
        })
    }

    /// The digest, such as `sha256:…`. Both of its parts are ASCII letters and digits.
    pub fn digest(&self) -> &str {
        &self.digest
    }

    /// Whether an OpenPGP keyring still needs a signature.
    pub fn wants_openpgp(&self) -> bool {
        !self.keyrings.is_empty()
    }

    /// Whether there are cosign keys, and no signature by one of them has been found yet.
    pub fn wants_cosign(&self) -> bool {
        self.wants_cosign
    }

    /// Checks one signature, and counts it for each entry that holds its key and still needs one.
    pub fn offer(&mut self, signature: Signature, now: Timestamp) -> Result<(), Rejected> {
        if signature.size() > MAX_SIGNATURE_BYTES {
            return Err(Rejected::TooLarge);
        }
        let (keys, digest) = (&self.trust.0.cosign_keys, &self.digest);
        match &signature {
            Signature::OpenPgp(message) => self.offer_openpgp(message, now)?,
            _ if !self.wants_cosign => return Err(Rejected::Untrusted),
            Signature::CosignSimple { payload, signature } => {
                cosign::check_simple(keys, payload, signature, digest)?;
                self.wants_cosign = false;
            }
            Signature::CosignBundle(bundle) => {
                cosign::check_bundle(keys, bundle, digest)?;
                self.wants_cosign = false;
            }
        }
        self.accepted.push(signature);
        Ok(())
    }

    fn offer_openpgp(&mut self, message: &[u8], now: Timestamp) -> Result<(), Rejected> {
        let signed = Signed::read(message)?;
        let (mut left, mut why) = (Vec::new(), Rejected::Untrusted);
        for &index in &self.keyrings {
            if let Err(rejected) = signed.check(&self.trust.0.keyrings[index].1, now) {
                left.push(index);
                if rejected != Rejected::Untrusted {
                    why = rejected;
                }
            }
        }
        if left == self.keyrings {
            return Err(why);
        }
        claim::check_atomic(&signed.content, &self.digest)?;
        self.keyrings = left;
        Ok(())
    }

    /// The signatures that verify the digest, if they are enough.
    pub fn finish(self) -> Result<Vec<Signature>, Unverified> {
        let trust = &self.trust.0;
        let keyrings = self.keyrings.iter().map(|&index| &trust.keyrings[index].0);
        let cosign = trust.cosign_names.iter().filter(|_| self.wants_cosign);
        let entries = Vec::from_iter(cosign.chain(keyrings).cloned());
        match entries.is_empty() {
            true => Ok(self.accepted),
            false => Err(Unverified::Unsigned {
                digest: self.digest,
                entries,
            }),
        }
    }
}
