//! The sandbox's certificate authority, and kubeconfigs.

use std::{
    fs,
    io::Write,
    path::{Path, PathBuf},
};

use base64::{Engine, engine::general_purpose::STANDARD};
use rcgen::{
    BasicConstraints, CertificateParams, DistinguishedName, DnType, ExtendedKeyUsagePurpose, IsCa,
    Issuer, KeyPair,
};
use serde_json::{Value, json};

use crate::{Error, node};

/// The credentials in a sandbox's folder. They live in files so that other processes can attach.
pub(crate) struct Authority<'a>(pub(crate) &'a Path);

impl Authority<'_> {
    /// Writes the CA, the serving certificate, the key that signs tokens, and the administrator's
    /// kubeconfig for this port of loopback.
    pub(crate) fn create(&self, port: u16) -> Result<(), Error> {
        let key = new_key()?;
        self.write(
            "ca.crt",
            &ca().self_signed(&key).map_err(Error::start)?.pem(),
        )?;
        self.write("ca.key", &key.serialize_pem())?;
        let (certificate, key) = self.serving()?;
        self.write("serving.crt", &certificate.pem())?;
        self.write("serving.key", &key.serialize_pem())?;
        let signer = new_key()?;
        self.write("tokens.key", &signer.serialize_pem())?;
        self.write("tokens.pub", &signer.public_key_pem())?;
        let admin = self.kubeconfig(
            &format!("https://127.0.0.1:{port}"),
            &self.user("admin", Some("system:masters"))?,
        )?;
        fs::rename(admin, self.0.join("kubeconfig")).map_err(Error::file(self.0))
    }

    /// A new certificate for a server on loopback, or in a node's network.
    pub(crate) fn serving(&self) -> Result<(rcgen::Certificate, KeyPair), Error> {
        let mut params =
            CertificateParams::new(["127.0.0.1", "localhost", node::ADDRESS].map(str::to_owned))
                .map_err(Error::start)?;
        params.extended_key_usages = vec![ExtendedKeyUsagePurpose::ServerAuth];
        self.issue(&params)
    }

    /// The `user` entry of a kubeconfig for this name.
    pub(crate) fn user(&self, name: &str, group: Option<&str>) -> Result<Value, Error> {
        let mut params = named(name);
        params.extended_key_usages = vec![ExtendedKeyUsagePurpose::ClientAuth];
        if let Some(group) = group {
            params
                .distinguished_name
                .push(DnType::OrganizationName, group);
        }
        let (certificate, key) = self.issue(&params)?;
        Ok(json!({
            "client-certificate-data": STANDARD.encode(certificate.pem()),
            "client-key-data": STANDARD.encode(key.serialize_pem()),
        }))
    }

    /// Writes a new kubeconfig, which goes when the sandbox does.
    pub(crate) fn kubeconfig(&self, server: &str, user: &Value) -> Result<PathBuf, Error> {
        let config = json!({
            "apiVersion": "v1",
            "kind": "Config",
            "current-context": "sandbox",
            "contexts": [{"name": "sandbox", "context": {"cluster": "sandbox", "user": "sandbox"}}],
            "users": [{"name": "sandbox", "user": user}],
            "clusters": [{"name": "sandbox", "cluster": {
                "server": server,
                "certificate-authority-data": STANDARD.encode(self.read("ca.crt")?),
            }}],
        });
        let file = tempfile::Builder::new()
            .prefix("kubeconfig-")
            .tempfile_in(self.0)
            .map_err(Error::file(self.0))?;
        let (mut file, path) = file.keep().map_err(Error::file(self.0))?;
        file.write_all(config.to_string().as_bytes())
            .map_err(Error::file(&path))?;
        Ok(path)
    }

    fn issue(&self, params: &CertificateParams) -> Result<(rcgen::Certificate, KeyPair), Error> {
        let issuer = Issuer::new(
            ca(),
            KeyPair::from_pem(&self.read("ca.key")?).map_err(Error::start)?,
        );
        let key = new_key()?;
        Ok((params.signed_by(&key, &issuer).map_err(Error::start)?, key))
    }

    fn read(&self, name: &str) -> Result<String, Error> {
        fs::read_to_string(self.0.join(name)).map_err(Error::file(self.0.join(name)))
    }

    fn write(&self, name: &str, text: &str) -> Result<(), Error> {
        fs::write(self.0.join(name), text).map_err(Error::file(self.0.join(name)))
    }
}

/// The API server verifies a client's certificate at each request, which rcgen's default of P-384 makes slow.
fn new_key() -> Result<KeyPair, Error> {
    KeyPair::generate_for(&rcgen::PKCS_ECDSA_P256_SHA256).map_err(Error::start)
}

fn named(name: &str) -> CertificateParams {
    let mut params = CertificateParams::default();
    params.distinguished_name = DistinguishedName::new();
    params.distinguished_name.push(DnType::CommonName, name);
    params
}

fn ca() -> CertificateParams {
    let mut params = named("plimsoll-sandbox");
    params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
    params
}

/// The workspace's one TLS provider.
#[expect(deprecated, reason = "ring is the provider that kube is built with")]
pub(crate) fn tls_provider() -> rustls::crypto::CryptoProvider {
    rustls::crypto::ring::default_provider()
}
