//! What a TLS profile means to a Go server.

use crate::TlsSecurityProfile;

/// The suites that Go serves, by OpenSSL's name and IANA's. `Modern` has the first 3,
/// `Intermediate` the first 9 and `Old` all but the last.
#[rustfmt::skip]
const SUITES: [(&str, &str); 22] = [
    ("TLS_AES_128_GCM_SHA256", "TLS_AES_128_GCM_SHA256"),
    ("TLS_AES_256_GCM_SHA384", "TLS_AES_256_GCM_SHA384"),
    ("TLS_CHACHA20_POLY1305_SHA256", "TLS_CHACHA20_POLY1305_SHA256"),
    ("ECDHE-ECDSA-AES128-GCM-SHA256", "TLS_ECDHE_ECDSA_WITH_AES_128_GCM_SHA256"),
    ("ECDHE-RSA-AES128-GCM-SHA256", "TLS_ECDHE_RSA_WITH_AES_128_GCM_SHA256"),
    ("ECDHE-ECDSA-AES256-GCM-SHA384", "TLS_ECDHE_ECDSA_WITH_AES_256_GCM_SHA384"),
    ("ECDHE-RSA-AES256-GCM-SHA384", "TLS_ECDHE_RSA_WITH_AES_256_GCM_SHA384"),
    ("ECDHE-ECDSA-CHACHA20-POLY1305", "TLS_ECDHE_ECDSA_WITH_CHACHA20_POLY1305_SHA256"),
    ("ECDHE-RSA-CHACHA20-POLY1305", "TLS_ECDHE_RSA_WITH_CHACHA20_POLY1305_SHA256"),
    ("ECDHE-ECDSA-AES128-SHA256", "TLS_ECDHE_ECDSA_WITH_AES_128_CBC_SHA256"),
    ("ECDHE-RSA-AES128-SHA256", "TLS_ECDHE_RSA_WITH_AES_128_CBC_SHA256"),
    ("ECDHE-ECDSA-AES128-SHA", "TLS_ECDHE_ECDSA_WITH_AES_128_CBC_SHA"),
    ("ECDHE-RSA-AES128-SHA", "TLS_ECDHE_RSA_WITH_AES_128_CBC_SHA"),
    ("ECDHE-ECDSA-AES256-SHA", "TLS_ECDHE_ECDSA_WITH_AES_256_CBC_SHA"),
    ("ECDHE-RSA-AES256-SHA", "TLS_ECDHE_RSA_WITH_AES_256_CBC_SHA"),
    ("AES128-GCM-SHA256", "TLS_RSA_WITH_AES_128_GCM_SHA256"),
    ("AES256-GCM-SHA384", "TLS_RSA_WITH_AES_256_GCM_SHA384"),
    ("AES128-SHA256", "TLS_RSA_WITH_AES_128_CBC_SHA256"),
    ("AES128-SHA", "TLS_RSA_WITH_AES_128_CBC_SHA"),
    ("AES256-SHA", "TLS_RSA_WITH_AES_256_CBC_SHA"),
    ("DES-CBC3-SHA", "TLS_RSA_WITH_3DES_EDE_CBC_SHA"),
    ("ECDHE-RSA-DES-CBC3-SHA", "TLS_ECDHE_RSA_WITH_3DES_EDE_CBC_SHA"),
];

impl TlsSecurityProfile {
    /// The oldest protocol to accept, such as `VersionTLS12`.
    pub fn min_version(&self) -> &str {
        match (self.type_.as_str(), &self.custom) {
            ("Old", _) => "VersionTLS10",
            ("Modern", _) => "VersionTLS13",
            ("Custom", Some(custom)) => &custom.min_tls_version,
            _ => "VersionTLS12",
        }
    }

    /// The cipher suites, by their IANA names. Those that Go does not serve are left out.
    pub fn cipher_suites(&self) -> Vec<&'static str> {
        let iana = |name: &String| Some(SUITES.iter().find(|(openssl, _)| openssl == name)?.1);
        let count = match (self.type_.as_str(), &self.custom) {
            ("Old", _) => SUITES.len() - 1,
            ("Modern", _) => 3,
            ("Custom", Some(custom)) => return custom.ciphers.iter().filter_map(iana).collect(),
            _ => 9,
        };
        SUITES.iter().take(count).map(|(_, iana)| *iana).collect()
    }
}
