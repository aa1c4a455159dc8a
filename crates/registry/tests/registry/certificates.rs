//! Certificates as `openssl` makes them.

use std::fs;
use std::path::Path;
use std::process::{Command, Stdio};

use plimsoll_registry::ErrorKind::Untrusted;
use plimsoll_registry::Puller;
use plimsoll_sandbox::{Need, Process, Registry, skip};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use tempfile::TempDir;

use crate::front::{Front, Request};
use crate::release::{metadata, refused, release};

const NAME: &str = "-addext subjectAltName=IP:127.0.0.1";

struct Site {
    dir: TempDir,
    registry: Registry,
}

impl Site {
    async fn new() -> Option<Self> {
        if let Err(error) = Command::new("openssl").arg("version").output() {
            skip(Need::Openssl, format!("openssl cannot be run: {error}"));
            return None;
        }
        let (dir, registry) = (TempDir::new().unwrap(), Registry::start().await);
        registry.push("release:1", &release("one")).await;
        Some(Self { dir, registry })
    }

    fn openssl(&self, arguments: &str) -> Command {
        let mut command = Command::new("openssl");
        command.args(arguments.split_whitespace());
        command.current_dir(self.dir.path()).stdin(Stdio::null());
        command
    }

    /// Writes `NAME.crt` and `NAME.key`, and returns the former's text.
    fn issue(&self, name: &str, curve: &str, more: &str) -> String {
        let arguments = format!(
            "req -x509 -nodes -subj /CN={name} -keyout {name}.key -out {name}.crt \
             -newkey ec -pkeyopt ec_paramgen_curve:{curve} {more}"
        );
        let output = self.openssl(&arguments).output().unwrap();
        assert!(output.status.success(), "{output:?}");
        fs::read_to_string(self.dir.path().join(format!("{name}.crt"))).unwrap()
    }

    /// The pull spec of the release, behind a server with this certificate.
    async fn serve(&self, name: &str) -> String {
        let path = self.dir.path().join(name);
        let certificate = CertificateDer::from_pem_file(path.with_extension("crt")).unwrap();
        self.serve_der(certificate, &path).await
    }

    async fn serve_der(&self, certificate: CertificateDer<'static>, path: &Path) -> String {
        let key = PrivateKeyDer::from_pem_file(path.with_extension("key")).unwrap();
        let front = Front::start_with(&self.registry, certificate, key, |_: &Request, reply| reply);
        front.await.pull_spec("release:1")
    }
}

fn trusting(pem: &str) -> Puller {
    Puller::new().with_authorities(pem)
}

#[tokio::test]
async fn a_certificate_that_is_listed_as_trusted_needs_only_its_name_purpose_and_dates() {
    let Some(site) = Site::new().await else {
        return;
    };
    let own = site.issue("own", "P-256", NAME);
    let image = site.serve("own").await;
    assert_eq!(metadata(&trusting(&own), &image).await, "one");
    let namesake = site.issue("own", "P-256", NAME);
    refused(&trusting(&namesake), &image, Untrusted, "BadSignature").await;
    refused(&Puller::new(), &image, Untrusted, "UnknownIssuer").await;

    let issued = site.issue(
        "issued",
        "P-256",
        &format!("{NAME} -CA own.crt -CAkey own.key"),
    );
    let image = site.serve("issued").await;
    assert_eq!(metadata(&trusting(&issued), &image).await, "one");

    let for_clients = format!("{NAME} -addext extendedKeyUsage=clientAuth");
    for (more, cause) in [
        ("", "not valid for name"),
        (
            "-addext subjectAltName=DNS:other.test",
            "not valid for name",
        ),
        (&for_clients, "extended key usage"),
    ] {
        let pem = site.issue("odd", "P-256", more);
        refused(&trusting(&pem), &site.serve("odd").await, Untrusted, cause).await;
    }

    let mut expired = rcgen::CertificateParams::new(["127.0.0.1".to_owned()]).unwrap();
    expired.is_ca = rcgen::IsCa::Ca(rcgen::BasicConstraints::Unconstrained);
    expired.not_after = rcgen::date_time_ymd(2001, 1, 1);
    let key = rcgen::KeyPair::generate().unwrap();
    let (expired, path) = (
        expired.self_signed(&key).unwrap(),
        site.dir.path().join("old"),
    );
    fs::write(path.with_extension("key"), key.serialize_pem()).unwrap();
    let image = site.serve_der(expired.der().clone(), &path).await;
    refused(&trusting(&expired.pem()), &image, Untrusted, "expired").await;
}

#[tokio::test]
async fn an_authority_may_use_any_curve_with_any_hash() {
    let Some(site) = Site::new().await else {
        return;
    };
    for curve in ["P-256", "P-384", "P-521"] {
        let impostor = site.issue("ca", curve, "");
        let authority = site.issue("ca", curve, "");
        for (hash, mark) in [("sha256", "FALSE"), ("sha384", "TRUE"), ("sha512", "TRUE")] {
            let more = format!(
                "{NAME} -CA ca.crt -CAkey ca.key -{hash} -addext basicConstraints=CA:{mark}"
            );
            site.issue("leaf", "P-256", &more);
            let image = site.serve("leaf").await;
            assert_eq!(metadata(&trusting(&authority), &image).await, "one");
            refused(&trusting(&impostor), &image, Untrusted, "BadSignature").await;
        }
    }
}

#[tokio::test]
async fn a_server_may_have_a_p521_key() {
    use plimsoll_registry::{Get, Http};
    let Some(site) = Site::new().await else {
        return;
    };
    let own = site.issue("own", "P-521", NAME);
    let serve = "s_server -www -accept 127.0.0.1:0 -cert own.crt -key own.key";
    let server = Process::spawn(&site.openssl(serve));
    let line = server.wait_for_log("ACCEPT").await;
    let url = format!("https://{}/", line.split_whitespace().last().unwrap());
    let request = Get::new(url, 1 << 20, std::time::Duration::from_secs(60));
    let page = Http::new().with_authorities(own).get(request).await;
    assert!(page.unwrap().starts_with(b"<HTML>"));
}

#[tokio::test]
async fn a_bundle_is_read_as_people_save_it_and_a_bad_entry_spoils_no_other() {
    let Some(site) = Site::new().await else {
        return;
    };
    let own = site.issue("own", "P-256", NAME);
    let image = site.serve("own").await;
    let bad = "-----BEGIN CERTIFICATE-----\n!!!\n-----END CERTIFICATE-----";
    let indented = own.replace('\n', " \r\n  ");
    for bundle in [format!("\u{feff}# ours\n{indented}"), format!("{bad}{own}")] {
        assert_eq!(metadata(&trusting(&bundle), &image).await, "one");
    }
    let cause = "1 of the given certificate authorities cannot be read";
    refused(&trusting(bad), &image, Untrusted, cause).await;
}
