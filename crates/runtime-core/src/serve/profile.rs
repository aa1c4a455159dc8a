//! The TLS versions and cipher suites that the listener accepts.

use std::sync::Arc;

use parking_lot::Mutex;
use rustls::{
    SupportedCipherSuite, SupportedProtocolVersion,
    crypto::CryptoProvider,
    version::{TLS12, TLS13},
};

const VERSION_13: &str = "VersionTLS13";

/// The cluster's TLS profile, which the listener follows from its next handshake on.
///
/// `--tls-min-version` and `--tls-cipher-suites` each take precedence over it. Clones share the profile.
#[derive(Clone, Debug, Default)]
pub struct TlsProfile(Arc<Mutex<TlsSettings>>);

/// What the flags or a profile ask for.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(super) struct TlsSettings {
    pub(super) min_version: Option<String>,
    /// Empty for the default suites.
    pub(super) cipher_suites: Vec<String>,
}

impl TlsProfile {
    /// Accept no version before `min_version`, such as `VersionTLS13`, and with TLS 1.2 only the
    /// suites of these IANA names. If none of them is supported, only TLS 1.3 is accepted.
    pub fn set(&self, min_version: &str, cipher_suites: &[impl AsRef<str>]) {
        // A profile for TLS 1.3 says nothing about the suites of TLS 1.2, which a flag may allow.
        let suites = cipher_suites.iter().filter(|_| min_version != VERSION_13);
        *self.0.lock() = TlsSettings {
            min_version: Some(min_version.to_owned()),
            cipher_suites: suites.map(|name| name.as_ref().to_owned()).collect(),
        };
    }

    /// Go back to the defaults: TLS 1.2 and 1.3, with every supported suite.
    pub fn clear(&self) {
        *self.0.lock() = TlsSettings::default();
    }

    pub(super) fn overridden_by(&self, flags: &TlsSettings) -> TlsSettings {
        let mut settings = self.0.lock().clone();
        settings.min_version = flags.min_version.clone().or(settings.min_version);
        if !flags.cipher_suites.is_empty() {
            settings.cipher_suites.clone_from(&flags.cipher_suites);
        }
        settings
    }
}

impl TlsSettings {
    /// As in Go, the list of suites narrows only TLS 1.2.
    pub(super) fn provider(&self) -> CryptoProvider {
        let allowed = |suite: &SupportedCipherSuite| {
            let name = suite.suite().as_str().unwrap_or_default();
            // Go has also spelt the ChaCha20 suites without their hash.
            let names_it =
                |given: &String| given == name || name.strip_suffix("_SHA256") == Some(given);
            suite.tls13().is_some()
                || self.cipher_suites.is_empty()
                || self.cipher_suites.iter().any(names_it)
        };
        let mut provider = crate::connect::crypto_provider();
        provider.cipher_suites.retain(allowed);
        provider
    }

    /// Whether TLS 1.2 is asked for, but with no suite that is supported.
    pub(super) fn lacks_tls12_suite(&self) -> bool {
        let suites = self.provider().cipher_suites;
        !self.requires_tls13() && suites.iter().all(|suite| suite.tls13().is_some())
    }

    pub(super) fn versions(&self) -> Vec<&'static SupportedProtocolVersion> {
        if self.requires_tls13() || self.lacks_tls12_suite() {
            vec![&TLS13]
        } else {
            vec![&TLS13, &TLS12]
        }
    }

    fn requires_tls13(&self) -> bool {
        self.min_version.as_deref() == Some(VERSION_13)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_flag_takes_precedence_over_the_profile() {
        const GCM: &str = "TLS_ECDHE_RSA_WITH_AES_128_GCM_SHA256";
        const CBC: &str = "TLS_RSA_WITH_AES_128_CBC_SHA";
        const V12: &str = "VersionTLS12";
        // The profile, the flags, and how many suites TLS 1.2 is served with.
        for (version, suite, version_flag, suite_flag, expected) in [
            (VERSION_13, "TLS_AES_128_GCM_SHA256", None, None, 0),
            (VERSION_13, "TLS_AES_128_GCM_SHA256", Some(V12), None, 6),
            (VERSION_13, GCM, None, Some(GCM), 0),
            ("VersionTLS10", GCM, None, None, 1),
            (V12, GCM, Some(VERSION_13), None, 0),
            (V12, CBC, None, None, 0),
            (V12, CBC, None, Some(GCM), 1),
        ] {
            let profile = TlsProfile::default();
            profile.set(version, &[suite]);
            let settings = profile.overridden_by(&TlsSettings {
                min_version: version_flag.map(str::to_owned),
                cipher_suites: Vec::from_iter(suite_flag.map(str::to_owned)),
            });
            let suites = settings.provider().cipher_suites;
            let served =
                (suites.iter()).filter(|s| s.tls13().is_none() && settings.versions().len() == 2);
            assert_eq!(served.count(), expected, "{settings:?}");
        }
    }
}
