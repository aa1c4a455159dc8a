//! cosign's public keys, and its two formats of signature.

use std::collections::BTreeMap;

use base64::{Engine, engine::general_purpose::STANDARD};
use rustls_pki_types::{SignatureVerificationAlgorithm, SubjectPublicKeyInfoDer, pem::PemObject};
use serde::Deserialize;
use webpki::{RawPublicKeyEntity, ring};

use crate::{Rejected, claim};

const STATEMENT: &str = "application/vnd.in-toto+json";
/// Attestations come in the same kind of bundle, and differ only in this.
const SIGNATURE_PREDICATE: &str = "https://sigstore.dev/cosign/sign/v1";
/// cosign writes one. The bound keeps a hostile bundle cheap.
const MAX_ENVELOPE_SIGNATURES: usize = 8;

static ALGORITHMS: &[&dyn SignatureVerificationAlgorithm] = &[
    ring::ECDSA_P256_SHA256,
    ring::ECDSA_P384_SHA256,
    ring::ECDSA_P384_SHA384,
    ring::RSA_PKCS1_2048_8192_SHA256,
    ring::ED25519,
];

#[derive(Debug)]
pub(crate) struct Key(SubjectPublicKeyInfoDer<'static>);

impl Key {
    /// Every `PUBLIC KEY` block of `pem`.
    pub(crate) fn parse_all(pem: &str) -> Result<Vec<Self>, String> {
        let keys = SubjectPublicKeyInfoDer::pem_slice_iter(pem.as_bytes()).map(|key| key.map(Self));
        let keys: Vec<_> = (keys.collect::<Result<_, _>>())
            .map_err(|error| format!("its PEM cannot be read: {error}"))?;
        if keys.is_empty() {
            return Err("it has no PEM block PUBLIC KEY, as cosign.pub has".into());
        }
        let is_supported = |key: &Self| {
            (key.attempts(b"", b"")).any(|r| r == Err(webpki::Error::InvalidSignatureForPublicKey))
        };
        match keys.iter().all(is_supported) {
            true => Ok(keys),
            false => Err("it is not an ECDSA P-256 or P-384, RSA or Ed25519 key".into()),
        }
    }

    fn attempts(
        &self,
        message: &[u8],
        signature: &[u8],
    ) -> impl Iterator<Item = Result<(), webpki::Error>> {
        ALGORITHMS.iter().map(move |algorithm| {
            RawPublicKeyEntity::try_from(&self.0)?.verify_signature(*algorithm, message, signature)
        })
    }
}

fn check_signed(keys: &[Key], message: &[u8], signature: &str) -> Result<(), Rejected> {
    let signature = STANDARD.decode(signature).map_err(Rejected::malformed)?;
    let mut attempts = keys
        .iter()
        .flat_map(|key| key.attempts(message, &signature));
    match attempts.any(|attempt| attempt.is_ok()) {
        true => Ok(()),
        false => Err(Rejected::Untrusted),
    }
}

pub(crate) fn check_simple(
    keys: &[Key],
    payload: &[u8],
    signature: &str,
    digest: &str,
) -> Result<(), Rejected> {
    check_signed(keys, payload, signature)?;
    claim::check_cosign(payload, digest)
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Bundle {
    dsse_envelope: Envelope,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Envelope {
    payload: String,
    payload_type: String,
    signatures: Vec<EnvelopeSignature>,
}

#[derive(Deserialize)]
struct EnvelopeSignature {
    sig: String,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Statement {
    predicate_type: String,
    subject: Vec<Subject>,
}

#[derive(Deserialize)]
struct Subject {
    digest: BTreeMap<String, String>,
}

pub(crate) fn check_bundle(keys: &[Key], bundle: &[u8], digest: &str) -> Result<(), Rejected> {
    let bundle: Bundle = serde_json::from_slice(bundle).map_err(Rejected::malformed)?;
    let (envelope, other) = (bundle.dsse_envelope, Rejected::OtherClaim);
    let payload = (STANDARD.decode(&envelope.payload)).map_err(Rejected::malformed)?;
    let type_ = &envelope.payload_type;
    let mut signed = format!("DSSEv1 {} {type_} {} ", type_.len(), payload.len()).into_bytes();
    signed.extend(&payload);
    let mut signatures = envelope.signatures.iter().take(MAX_ENVELOPE_SIGNATURES);
    if !signatures.any(|signature| check_signed(keys, &signed, &signature.sig).is_ok()) {
        return Err(Rejected::Untrusted);
    }
    if type_ != STATEMENT {
        return Err(other(format!("its type is {type_:?}")));
    }
    let statement: Statement =
        serde_json::from_slice(&payload).map_err(|error| other(error.to_string()))?;
    if statement.predicate_type != SIGNATURE_PREDICATE {
        let predicate = statement.predicate_type;
        return Err(other(format!("it is an attestation of type {predicate:?}")));
    }
    let subjects = (statement.subject.iter().flat_map(|subject| &subject.digest))
        .map(|(algorithm, hex)| format!("{algorithm}:{hex}"));
    let subjects = Vec::from_iter(subjects);
    match subjects.iter().any(|subject| subject == digest) {
        true => Ok(()),
        false => Err(Rejected::OtherDigest(subjects.join(", "))),
    }
}
