//! The listener, with silent clients and under a TLS profile.

use std::{fs, path::PathBuf, sync::Arc, time::Duration};

use clap::Parser;
use plimsoll_runtime::{Process, ProcessArgs, probe};
use rustls::{
    ClientConfig, RootCertStore,
    pki_types::{CertificateDer, pem::PemObject},
    version::{TLS12, TLS13},
};
use tokio::{io::AsyncWriteExt, net::TcpStream, time::timeout};

use crate::Fixture;

#[derive(Parser)]
struct Cli {
    #[command(flatten)]
    process: ProcessArgs,
}

/// The process, and the file that holds its listener's address.
async fn start(fixture: &Fixture, flags: &[String]) -> (Process, PathBuf) {
    let file = fixture.cluster.dir().join(&fixture.name);
    let args = [
        "test".to_owned(),
        "--listen=127.0.0.1:0".to_owned(),
        format!("--address-file={}", file.display()),
        format!("--kubeconfig={}", fixture.cluster.kubeconfig().display()),
    ];
    let cli = Cli::try_parse_from(args.iter().chain(flags)).unwrap();
    (Process::start("test", &cli.process).await.unwrap(), file)
}

#[tokio::test]
async fn silent_and_slow_clients_do_not_keep_a_probe_waiting() {
    let fixture = Fixture::new(30).await;
    let (_process, file) = start(&fixture, &[]).await;
    let address = fs::read_to_string(&file).unwrap();
    for sent in ["", "GET /healthz HTTP/1.1\r\n"] {
        let mut clients = Vec::new();
        for _ in 0..300 {
            let mut client = TcpStream::connect(&address).await.unwrap();
            client.write_all(sent.as_bytes()).await.unwrap();
            clients.push(client);
        }
        // Half the time after which the listener closes a connection anyway.
        let answer = timeout(Duration::from_secs(5), probe(&file, "/healthz")).await;
        answer.expect("the probe is answered").unwrap();
    }
}

#[tokio::test]
async fn the_next_handshake_follows_the_tls_profile() {
    let fixture = Fixture::new(30).await;
    let dir = fixture.cluster.dir();
    let flags = [("cert", "serving.crt"), ("key", "serving.key")]
        .map(|(flag, name)| format!("--serving-{flag}-file={}", dir.join(name).display()));
    let (process, file) = start(&fixture, &flags).await;
    let mut roots = RootCertStore::empty();
    let authority = CertificateDer::from_pem_file(dir.join("ca.crt"));
    roots.add(authority.unwrap()).unwrap();
    let accepts = async |version| {
        let config = ClientConfig::builder_with_provider(crate::crypto_provider())
            .with_protocol_versions(&[version])
            .unwrap()
            .with_root_certificates(roots.clone())
            .with_no_client_auth();
        let stream = TcpStream::connect(fs::read_to_string(&file).unwrap()).await;
        let connector = tokio_rustls::TlsConnector::from(Arc::new(config));
        let handshake = connector.connect("localhost".try_into().unwrap(), stream.unwrap());
        handshake.await.is_ok()
    };
    assert!(accepts(&TLS12).await);
    let profile = process.tls_profile();
    profile.set("VersionTLS13", &["TLS_AES_128_GCM_SHA256"]);
    assert!(!accepts(&TLS12).await && accepts(&TLS13).await);
    profile.set("VersionTLS12", &["TLS_RSA_WITH_AES_128_CBC_SHA"]);
    assert!(!accepts(&TLS12).await && accepts(&TLS13).await);
    profile.clear();
    assert!(accepts(&TLS12).await);
}
