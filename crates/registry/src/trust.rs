//! Which servers are trusted. Nodes pull with Go's TLS, which accepts more than webpki does: a
//! server certificate that is marked as a CA, one that is itself listed as trusted, and P-521.

use std::sync::{Arc, OnceLock};

use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::client::{verify_server_cert_signed_by_trust_anchor, verify_server_name};
use rustls::crypto::{verify_tls12_signature, verify_tls13_signature};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{
    AlgorithmIdentifier, CertificateDer, InvalidSignature, ServerName,
    SignatureVerificationAlgorithm, UnixTime,
};
use rustls::server::ParsedCertificate;
use rustls::{
    CertificateError, ClientConfig, DigitallySignedStruct, Error, RootCertStore, SignatureScheme,
};

use crate::ErrorKind;
use crate::curves::{ALGORITHMS, provider};
use crate::error::Fault;

const BEGIN: &str = "-----BEGIN CERTIFICATE-----";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Verification {
    Required,
    /// For a registry that the cluster lists as insecure.
    Skipped,
}

/// The certificates that are trusted besides, or instead of, the system's.
#[derive(Clone, Debug, Default)]
pub(crate) struct Authorities {
    given: Arc<Vec<CertificateDer<'static>>>,
    pub(crate) unreadable: usize,
    pub(crate) without_system: bool,
}

impl Authorities {
    pub(crate) fn add(&mut self, pem: &[u8]) {
        for block in String::from_utf8_lossy(pem).split(BEGIN).skip(1) {
            let lines = Vec::from_iter(block.lines().map(str::trim)).join("\n");
            match CertificateDer::from_pem_slice(format!("{BEGIN}{lines}\n").as_bytes()) {
                Ok(der) if RootCertStore::empty().add(der.clone()).is_ok() => {
                    Arc::make_mut(&mut self.given).push(der);
                }
                _ => self.unreadable += 1,
            }
        }
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.given.is_empty()
    }

    pub(crate) fn tls(&self, verification: Verification) -> Result<ClientConfig, Fault> {
        let verifier = Verifier {
            authorities: self.clone(),
            verification,
            roots: OnceLock::new(),
        };
        let builder = ClientConfig::builder_with_provider(Arc::new(provider()))
            .with_safe_default_protocol_versions()
            .map_err(|e| ErrorKind::InvalidInput.because(format!("TLS cannot be set up: {e}")))?;
        Ok((builder.dangerous())
            .with_custom_certificate_verifier(Arc::new(verifier))
            .with_no_client_auth())
    }
}

#[derive(Debug)]
struct Verifier {
    authorities: Authorities,
    verification: Verification,
    /// Read at the first handshake, so that plain HTTP does not pay for the system's store.
    roots: OnceLock<Roots>,
}

#[derive(Debug)]
struct Roots {
    certificates: Vec<CertificateDer<'static>>,
    store: RootCertStore,
}

impl Verifier {
    fn roots(&self) -> &Roots {
        self.roots.get_or_init(|| {
            let mut certificates = Vec::clone(&self.authorities.given);
            if !self.authorities.without_system {
                certificates.extend(rustls_native_certs::load_native_certs().certs);
            }
            let mut store = RootCertStore::empty();
            store.add_parsable_certificates(certificates.iter().cloned());
            Roots {
                certificates,
                store,
            }
        })
    }
}

impl ServerCertVerifier for Verifier {
    fn verify_server_cert(
        &self,
        signed: &CertificateDer<'_>,
        intermediates: &[CertificateDer<'_>],
        name: &ServerName<'_>,
        _ocsp: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, Error> {
        if self.verification == Verification::Skipped {
            return Ok(ServerCertVerified::assertion());
        }
        let shown = without_ca_mark(signed);
        let leaf = ParsedCertificate::try_from(&shown)?;
        let originals = Vec::from_iter(ALGORITHMS.all.iter().map(|algorithm| OverOriginal {
            algorithm: *algorithm,
            shown: &shown,
            signed,
        }));
        let algorithms = Vec::from_iter(originals.iter().map(|algorithm| algorithm as _));
        let chain = |roots: &RootCertStore, intermediates: &[CertificateDer<'_>]| {
            verify_server_cert_signed_by_trust_anchor(&leaf, roots, intermediates, now, &algorithms)
        };
        let roots = self.roots();
        if roots.certificates.iter().any(|root| **root == **signed) {
            // It needs no issuer, and webpki looks for one only after the dates and the purpose.
            match chain(&RootCertStore::empty(), &[]) {
                Err(Error::InvalidCertificate(CertificateError::UnknownIssuer)) => {}
                other => other?,
            }
        } else {
            chain(&roots.store, intermediates)?;
        }
        verify_server_name(&leaf, name).map(|()| ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        leaf: &CertificateDer<'_>,
        signed: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        match self.verification {
            Verification::Required => verify_tls12_signature(message, leaf, signed, &ALGORITHMS),
            Verification::Skipped => Ok(HandshakeSignatureValid::assertion()),
        }
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        leaf: &CertificateDer<'_>,
        signed: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        match self.verification {
            Verification::Required => verify_tls13_signature(message, leaf, signed, &ALGORITHMS),
            Verification::Skipped => Ok(HandshakeSignatureValid::assertion()),
        }
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        ALGORITHMS.supported_schemes()
    }
}

/// The certificate with `CA:TRUE` turned into `CA:FALSE`. `openssl req -x509` marks everything as a
/// CA, and webpki has no way to allow that of a server. Nothing else changes, not even a length.
fn without_ca_mark(certificate: &CertificateDer<'_>) -> CertificateDer<'static> {
    const BASIC_CONSTRAINTS: &[u8] = &[0x06, 0x03, 0x55, 0x1d, 0x13];
    const CRITICAL: &[u8] = &[0x01, 0x01, 0xff];
    let mut bytes = certificate.to_vec();
    let mark = (0..bytes.len()).find_map(|start| {
        let rest = bytes[start..].strip_prefix(BASIC_CONSTRAINTS)?;
        match rest.strip_prefix(CRITICAL).unwrap_or(rest) {
            [0x04, _, 0x30, _, 0x01, 0x01, 0xff, after @ ..] => Some(bytes.len() - after.len() - 1),
            _ => None,
        }
    });
    if let Some(mark) = mark {
        bytes[mark] = 0;
    }
    bytes.into()
}

/// Checks a signature over the bytes that the issuer signed, where webpki was shown others.
#[derive(Debug)]
struct OverOriginal<'a> {
    algorithm: &'a dyn SignatureVerificationAlgorithm,
    shown: &'a [u8],
    signed: &'a [u8],
}

impl SignatureVerificationAlgorithm for OverOriginal<'_> {
    fn verify_signature(
        &self,
        key: &[u8],
        message: &[u8],
        signature: &[u8],
    ) -> Result<(), InvalidSignature> {
        // webpki hands over a part of the very buffer that it was given.
        let start = message
            .as_ptr()
            .addr()
            .checked_sub(self.shown.as_ptr().addr());
        let original = start.and_then(|start| self.signed.get(start..)?.get(..message.len()));
        (self.algorithm).verify_signature(key, original.unwrap_or(message), signature)
    }

    fn public_key_alg_id(&self) -> AlgorithmIdentifier {
        self.algorithm.public_key_alg_id()
    }

    fn signature_alg_id(&self) -> AlgorithmIdentifier {
        self.algorithm.signature_alg_id()
    }
}
