//! Tokens that are rejected, rotated or refreshed.

use std::{convert::Infallible, fs, path::PathBuf, sync::Arc};

use base64::{Engine, engine::general_purpose::URL_SAFE_NO_PAD};
use futures::future::join_all;
use http::{Request, Response};
use http_body_util::BodyExt;
use hyper::{body::Incoming, server::conn::http1, service::service_fn};
use hyper_util::rt::TokioIo;
use parking_lot::Mutex;
use plimsoll_runtime::{ApiError, Client, ErrorKind};
use plimsoll_sandbox::Cluster;
use rustls::pki_types::{CertificateDer, PrivateKeyDer, pem::PemObject};
use serde_json::{Value, json};
use tokio::net::TcpListener;

use crate::{Fixture, connect, kubeconfig, read_kubeconfig};

fn kubeconfig_of(cluster: &Cluster, user: Value) -> PathBuf {
    kubeconfig(cluster, |config| config["users"][0]["user"] = user)
}

async fn valid_token(fixture: &Fixture) -> String {
    let metadata = json!({"name": "a", "namespace": fixture.name});
    let account = json!({"apiVersion": "v1", "kind": "ServiceAccount", "metadata": metadata});
    fixture.cluster.apply(&account).await;
    let name = format!("{}/a", fixture.name);
    let config = read_kubeconfig(&fixture.cluster.kubeconfig_for_service_account(&name).await);
    config["users"][0]["user"]["token"].as_str().unwrap().into()
}

/// Any user who is logged in may read this.
async fn read(client: &Client) -> Result<(), ApiError> {
    let request = plimsoll_runtime::Request::get("/api");
    client.send(&request).await.map(drop)
}

/// The server closes an HTTP/2 connection at the first 401, with other requests in flight.
#[tokio::test]
async fn every_request_with_a_rejected_token_gets_that_answer() {
    let fixture = Fixture::new(30).await;
    let client = connect(
        &kubeconfig_of(&fixture.cluster, json!({"token": "wrong"})),
        30,
    )
    .await;
    for _round in 0..5 {
        for result in join_all((0..12).map(|_| read(&client))).await {
            let error = result.unwrap_err();
            assert_eq!(error.kind(), ErrorKind::Unauthorized, "{error}");
        }
    }
}

#[tokio::test]
async fn a_token_file_may_end_with_a_newline_and_be_rotated_or_removed() {
    let fixture = Fixture::new(30).await;
    let file = fixture.cluster.dir().join(&fixture.name);
    fs::write(&file, "wrong\n").unwrap();
    let client = connect(
        &kubeconfig_of(&fixture.cluster, json!({"tokenFile": file})),
        30,
    )
    .await;
    assert_eq!(
        read(&client).await.unwrap_err().kind(),
        ErrorKind::Unauthorized
    );
    fs::write(&file, valid_token(&fixture).await + "\n").unwrap();
    read(&client).await.unwrap();
    fs::remove_file(file).unwrap();
    read(&client).await.unwrap();
}

/// An OIDC issuer with the sandbox's certificate, which takes the refresh token `first` once.
struct Issuer {
    url: String,
    id_token: Mutex<Option<String>>,
}

impl Issuer {
    async fn start(cluster: &Cluster, id_token: String) -> Arc<Self> {
        let certificate = CertificateDer::from_pem_file(cluster.dir().join("serving.crt"));
        let key = PrivateKeyDer::from_pem_file(cluster.dir().join("serving.key"));
        let tls = rustls::ServerConfig::builder_with_provider(crate::crypto_provider())
            .with_safe_default_protocol_versions()
            .unwrap()
            .with_no_client_auth()
            .with_single_cert(vec![certificate.unwrap()], key.unwrap());
        let tls = tokio_rustls::TlsAcceptor::from(Arc::new(tls.unwrap()));
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let issuer = Arc::new(Self {
            url: format!("https://{}", listener.local_addr().unwrap()),
            id_token: Mutex::new(Some(id_token)),
        });
        let serving = issuer.clone();
        tokio::spawn(async move {
            while let Ok((stream, _)) = listener.accept().await {
                let stream = TokioIo::new(tls.accept(stream).await.unwrap());
                let issuer = serving.clone();
                let service = service_fn(move |request| issuer.clone().respond(request));
                tokio::spawn(http1::Builder::new().serve_connection(stream, service));
            }
        });
        issuer
    }

    async fn respond(
        self: Arc<Self>,
        request: Request<Incoming>,
    ) -> Result<Response<String>, Infallible> {
        let (head, body) = request.into_parts();
        let form = body.collect().await.unwrap().to_bytes();
        let is_valid = form == "grant_type=refresh_token&refresh_token=first&client_id=cli";
        let (code, reply) = match (head.uri.path(), self.id_token.lock().take_if(|_| is_valid)) {
            ("/.well-known/openid-configuration", _) => (
                200,
                json!({"token_endpoint": format!("{}/token", self.url)}),
            ),
            ("/token", Some(token)) => (200, json!({"id_token": token, "refresh_token": "second"})),
            _ => (400, json!({"error": "invalid_grant"})),
        };
        Ok(Response::builder()
            .status(code)
            .body(reply.to_string())
            .unwrap())
    }
}

#[tokio::test]
async fn an_expired_oidc_token_is_refreshed_once_and_saved() {
    let fixture = Fixture::new(30).await;
    let (cluster, token) = (&fixture.cluster, valid_token(&fixture).await);
    let issuer = Issuer::start(cluster, token.clone()).await;
    let user = json!({"auth-provider": {"name": "oidc", "config": {
        "id-token": format!("e30.{}.c2ln", URL_SAFE_NO_PAD.encode(r#"{"exp":1}"#)),
        "refresh-token": "first",
        "client-id": "cli",
        "idp-issuer-url": issuer.url,
        "idp-certificate-authority": cluster.dir().join("ca.crt"),
    }}});
    let path = kubeconfig_of(cluster, user.clone());
    let client = connect(&path, 30).await;
    for result in join_all((0..4).map(|_| read(&client))).await {
        result.unwrap();
    }
    let saved = &read_kubeconfig(&path)["users"][0]["user"]["auth-provider"]["config"];
    assert_eq!(saved["id-token"], token);
    assert_eq!(saved["refresh-token"], "second");

    let stale = connect(&kubeconfig_of(cluster, user), 30).await;
    let message = read(&stale).await.unwrap_err().to_string();
    for part in [cluster.url(), "invalid_grant", "Log in again"] {
        assert!(message.contains(part), "{message}");
    }
}
