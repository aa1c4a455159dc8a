//! TLS for the listener: certificates that rotate, and the rule for who may read metrics.

use std::{io, path::PathBuf, sync::Arc};

use http::StatusCode;
use k8s_openapi::api::core::v1::ConfigMap;
use parking_lot::Mutex;
use rustls::{
    RootCertStore, ServerConfig,
    pki_types::{CertificateDer, PrivateKeyDer, pem::PemObject},
    server::{NoServerSessionStorage, WebPkiClientVerifier},
};
use tokio::net::TcpStream;
use tokio_rustls::{TlsAcceptor, server::TlsStream};

use super::{Access, ServeArgs, TlsProfile, profile::TlsSettings};
use crate::{Client, Error, Query, Watch};

const CA_NAMESPACE: &str = "kube-system";
const CA_CONFIG_MAP: &str = "extension-apiserver-authentication";

pub(super) struct Tls {
    certificate: PathBuf,
    key: PathBuf,
    flags: TlsSettings,
    profile: TlsProfile,
    metrics_client: Option<MetricsClient>,
    /// The last configuration that worked.
    loaded: Mutex<Option<Loaded>>,
    /// Why the last reload failed.
    problem: Mutex<Option<String>>,
}

/// The one client that may read the metrics.
struct MetricsClient {
    common_name: String,
    authorities: Authorities,
}

struct Loaded {
    inputs: Inputs,
    config: Arc<ServerConfig>,
}

/// What a configuration is made from. The certificates and the key are in PEM.
#[derive(PartialEq, Eq)]
struct Inputs {
    chain: Vec<u8>,
    key: Vec<u8>,
    client_authorities: Vec<u8>,
    settings: TlsSettings,
}

enum Authorities {
    File(PathBuf),
    Cluster(Watch<ConfigMap>),
}

impl Tls {
    pub(super) fn new(
        args: &ServeArgs,
        client: &Client,
        profile: &TlsProfile,
    ) -> Result<Option<Self>, Error> {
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
        let flags = TlsSettings {
            min_version: args.tls_min_version.clone(),
            cipher_suites: args.tls_cipher_suites.clone(),
        };
        if flags.lacks_tls12_suite() {
            return Err(Error::usage(format!(
                "--tls-cipher-suites names no supported TLS 1.2 suite: {}",
                flags.cipher_suites.join(",")
            )));
        }
        let tls = Self {
            certificate,
            key,
            flags,
            profile: profile.clone(),
            metrics_client: args.client_name().map(|name| MetricsClient {
                common_name: name.to_owned(),
                authorities: authorities(),
            }),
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
        // A client that sends nothing causes no reload.
        stream.readable().await?;
        // Without a warning, a failed rotation would show only when the old certificate expires.
        let problem = self.reload().err();
        if std::mem::replace(&mut *self.problem.lock(), problem.clone()) != problem
            && let Some(problem) = problem
        {
            tracing::warn!("{problem}");
        }
        let config = (self.loaded.lock().as_ref())
            .map(|loaded| loaded.config.clone())
            .ok_or(io::ErrorKind::NotFound)?;
        let stream = TlsAcceptor::from(config).accept(stream).await?;
        let access = match (&self.metrics_client, stream.get_ref().1.peer_certificates()) {
            (None, _) => Ok(()),
            (Some(client), Some([leaf, ..]))
                if common_name(leaf).as_deref() == Some(client.common_name.as_bytes()) =>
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
        let client_authorities = match self
            .metrics_client
            .as_ref()
            .map(|client| &client.authorities)
        {
            None => Vec::new(),
            Some(Authorities::File(path)) => read(path)?,
            Some(Authorities::Cluster(watch)) => {
                let map = watch.get(CA_NAMESPACE, CA_CONFIG_MAP).ok().flatten();
                map.and_then(|map| map.data.as_ref()?.get("client-ca-file").cloned())
                    .unwrap_or_default()
                    .into_bytes()
            }
        };
        let inputs = Inputs {
            chain: read(&self.certificate)?,
            key: read(&self.key)?,
            client_authorities,
            settings: self.profile.overridden_by(&self.flags),
        };
        let mut loaded = self.loaded.lock();
        let previous = loaded.as_ref().map(|loaded| &loaded.inputs);
        if previous == Some(&inputs) {
            return Ok(());
        }
        let (certificate, key) = (self.certificate.display(), self.key.display());
        let config = (inputs.configure().map(Arc::new))
            .map_err(|error| format!("cannot serve with {certificate} and {key}: {error}"))?;
        if previous.is_none_or(|previous| previous.chain != inputs.chain) {
            tracing::info!("serving the certificate in {certificate}");
        }
        *loaded = Some(Loaded { inputs, config });
        Ok(())
    }
}

impl Inputs {
    fn configure(&self) -> Result<ServerConfig, Box<dyn std::error::Error>> {
        let provider = Arc::new(self.settings.provider());
        let mut roots = RootCertStore::empty();
        let authorities = CertificateDer::pem_slice_iter(&self.client_authorities);
        roots.add_parsable_certificates(authorities.flatten());
        // A kubelet's probe has no certificate, so access is checked for each path.
        let verifier = if roots.is_empty() {
            WebPkiClientVerifier::no_client_auth()
        } else {
            WebPkiClientVerifier::builder_with_provider(roots.into(), provider.clone())
                .allow_unauthenticated()
                .build()?
        };
        let chain = CertificateDer::pem_slice_iter(&self.chain).collect::<Result<_, _>>()?;
        let mut config = ServerConfig::builder_with_provider(provider)
            .with_protocol_versions(&self.settings.versions())?
            .with_client_cert_verifier(verifier)
            .with_single_cert(chain, PrivateKeyDer::from_pem_slice(&self.key)?)?;
        config.session_storage = Arc::new(NoServerSessionStorage {});
        Ok(config)
    }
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
