//! TLS for the listener: certificates that rotate, and the rule for who may read metrics.

use std::{io, path::PathBuf, sync::Arc};

use http::StatusCode;
use k8s_openapi::api::core::v1::ConfigMap;
use parking_lot::Mutex;
use rustls::{
    RootCertStore, ServerConfig, SupportedCipherSuite, SupportedProtocolVersion,
    crypto::CryptoProvider,
    pki_types::{CertificateDer, PrivateKeyDer, pem::PemObject},
    server::{NoServerSessionStorage, WebPkiClientVerifier},
    version::{TLS12, TLS13},
};
use tokio::net::TcpStream;
use tokio_rustls::{TlsAcceptor, server::TlsStream};

use super::{Access, ServeArgs};
use crate::{Client, Error, Query, Watch};

const CA_NAMESPACE: &str = "kube-system";
const CA_CONFIG_MAP: &str = "extension-apiserver-authentication";

pub(super) struct Tls {
    certificate: PathBuf,
    key: PathBuf,
    provider: Arc<CryptoProvider>,
    versions: Vec<&'static SupportedProtocolVersion>,
    rule: Option<(String, Authorities)>,
    /// The PEM texts that were last read, and the last configuration that worked.
    loaded: Mutex<(Texts, Option<Arc<ServerConfig>>)>,
    /// Why the last reload failed.
    problem: Mutex<Option<String>>,
}

/// The certificate chain, its key, and the CAs of clients.
type Texts = [Vec<u8>; 3];

enum Authorities {
    File(PathBuf),
    Cluster(Watch<ConfigMap>),
}

impl Tls {
    pub(super) fn new(args: &ServeArgs, client: &Client) -> Result<Option<Self>, Error> {
        let (Some(certificate), Some(key)) = (
            args.serving_cert_file.clone(),
            args.serving_key_file.clone(),
        ) else {
            return match args.client_name() {
                Some(_) => Err(Error::usage(
                    "--listen needs --serving-cert-file and --serving-key-file to check a client's certificate",
                )),
                None => Ok(None),
            };
        };
        let authorities = || match &args.client_ca_file {
            Some(path) => Authorities::File(path.clone()),
            None => {
                let query = Query::of::<ConfigMap>()
                    .namespace(CA_NAMESPACE)
                    .name(CA_CONFIG_MAP);
                Authorities::Cluster(Watch::observe(client, query, |_| {}))
            }
        };
        let only_13 = args.tls_min_version.as_deref() == Some("VersionTLS13");
        let tls = Self {
            certificate,
            key,
            provider: Arc::new(provider(&args.tls_cipher_suites, only_13)?),
            versions: if only_13 {
                vec![&TLS13]
            } else {
                vec![&TLS13, &TLS12]
            },
            rule: args
                .client_name()
                .map(|name| (name.to_owned(), authorities())),
            loaded: Mutex::default(),
            problem: Mutex::default(),
        };
        // On OpenShift the certificate is issued by an operator that we may have yet to install.
        match tls.reload() {
            Err(error) if tls.certificate.exists() => return Err(Error::usage(error)),
            Err(error) => {
                tracing::warn!("{error}; HTTPS starts when the file appears");
                *tls.problem.lock() = Some(error);
            }
            Ok(()) => {}
        }
        Ok(Some(tls))
    }

    pub(super) async fn accept(
        &self,
        stream: TcpStream,
    ) -> io::Result<(TlsStream<TcpStream>, Access)> {
        // A rotation that goes wrong shows only when the old certificate expires, unless it is said now.
        let problem = self.reload().err();
        if std::mem::replace(&mut *self.problem.lock(), problem.clone()) != problem
            && let Some(problem) = problem
        {
            tracing::warn!("{problem}");
        }
        let config = self
            .loaded
            .lock()
            .1
            .clone()
            .ok_or(io::ErrorKind::NotFound)?;
        let stream = TlsAcceptor::from(config).accept(stream).await?;
        let access = match (&self.rule, stream.get_ref().1.peer_certificates()) {
            (None, _) => Ok(()),
            (Some((wanted, _)), Some([leaf, ..]))
                if common_name(leaf).as_deref() == Some(wanted.as_bytes()) =>
            {
                Ok(())
            }
            (Some(_), Some(_)) => Err(StatusCode::FORBIDDEN),
            (Some(_), None) => Err(StatusCode::UNAUTHORIZED),
        };
        Ok((stream, access))
    }

    /// A pair that is half replaced does not match, and leaves the old one in use.
    fn reload(&self) -> Result<(), String> {
        let read = |path: &PathBuf| {
            std::fs::read(path).map_err(|error| format!("{}: {error}", path.display()))
        };
        let authorities = match &self.rule {
            None => Vec::new(),
            Some((_, Authorities::File(path))) => read(path)?,
            Some((_, Authorities::Cluster(watch))) => {
                let map = watch.get(CA_NAMESPACE, CA_CONFIG_MAP).ok().flatten();
                map.and_then(|map| map.data.as_ref()?.get("client-ca-file").cloned())
                    .unwrap_or_default()
                    .into_bytes()
            }
        };
        let texts = [read(&self.certificate)?, read(&self.key)?, authorities];
        let mut loaded = self.loaded.lock();
        if loaded.1.is_none() || loaded.0 != texts {
            let name = || format!("{} and {}", self.certificate.display(), self.key.display());
            let config = self
                .configure(&texts)
                .map_err(|error| format!("cannot serve with {}: {error}", name()))?;
            if loaded.0[0] != texts[0] {
                tracing::info!("serving the certificate in {}", self.certificate.display());
            }
            *loaded = (texts, Some(Arc::new(config)));
        }
        Ok(())
    }

    fn configure(
        &self,
        [chain, key, authorities]: &Texts,
    ) -> Result<ServerConfig, Box<dyn std::error::Error>> {
        let mut roots = RootCertStore::empty();
        roots.add_parsable_certificates(CertificateDer::pem_slice_iter(authorities).flatten());
        // A kubelet's probe has no certificate, so the rule is enforced for each path.
        let verifier = if roots.is_empty() {
            WebPkiClientVerifier::no_client_auth()
        } else {
            WebPkiClientVerifier::builder_with_provider(roots.into(), self.provider.clone())
                .allow_unauthenticated()
                .build()?
        };
        let chain = CertificateDer::pem_slice_iter(chain).collect::<Result<_, _>>()?;
        let mut config = ServerConfig::builder_with_provider(self.provider.clone())
            .with_protocol_versions(&self.versions)?
            .with_client_cert_verifier(verifier)
            .with_single_cert(chain, PrivateKeyDer::from_pem_slice(key)?)?;
        config.session_storage = Arc::new(NoServerSessionStorage {});
        Ok(config)
    }
}

/// As in Go, the list narrows TLS 1.2 only.
fn provider(names: &[String], only_13: bool) -> Result<CryptoProvider, Error> {
    let mut provider = crate::connect::crypto_provider();
    let old = |suite: &SupportedCipherSuite| suite.tls13().is_none();
    let named = |suite: &SupportedCipherSuite| {
        let name = suite.suite().as_str().unwrap_or_default();
        // Go has also spelt the ChaCha20 suites without their hash.
        names
            .iter()
            .any(|wanted| wanted == name || name.strip_suffix("_SHA256") == Some(wanted))
    };
    provider
        .cipher_suites
        .retain(|suite| names.is_empty() || !old(suite) || named(suite));
    if !only_13 && !provider.cipher_suites.iter().any(old) {
        return Err(Error::usage(format!(
            "--tls-cipher-suites names no supported TLS 1.2 suite: {}",
            names.join(",")
        )));
    }
    Ok(provider)
}

/// The last common name in the subject, as Go reads it.
fn common_name(certificate: &CertificateDer<'_>) -> Option<Vec<u8>> {
    let parsed = webpki::EndEntityCert::try_from(certificate).ok()?;
    let subject = yasna::construct_der(|writer| {
        writer.write_sequence(|writer| writer.next().write_der(parsed.subject()))
    });
    let mut found = None;
    yasna::parse_der(&subject, |reader| {
        reader.read_sequence_of(|name| {
            name.read_set_of(|attribute| {
                attribute.read_sequence(|attribute| {
                    let (oid, value) = (
                        attribute.next().read_oid()?,
                        attribute.next().read_tagged_der()?,
                    );
                    if oid.components()[..] == [2, 5, 4, 3] {
                        found = Some(value.value().to_vec());
                    }
                    Ok(())
                })
            })
        })
    })
    .ok()?;
    found
}
