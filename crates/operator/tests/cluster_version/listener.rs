//! The TLS settings of the metrics listener.

use plimsoll_sandbox::{Process, eventually};
use reqwest::{Certificate, tls::Version};
use serde_json::json;

use crate::{
    release::{Release, object, with},
    servers::install_tls_provider,
    site::Site,
};

/// Starts an operator that serves HTTPS, and returns it with its URL and its certificate.
pub(crate) async fn start_listening(site: &Site, release: &Release) -> (Process, String, String) {
    let made = rcgen::generate_simple_self_signed(["127.0.0.1".to_owned()]).unwrap();
    release.write("tls.crt", &made.cert.pem());
    release.write("tls.key", &made.signing_key.serialize_pem());
    let mut command = site.command(release.path(), &release.image);
    command.current_dir(release.path());
    command.args(["--listen=127.0.0.1:0", "--hypershift"]);
    command.args(["--serving-cert-file=tls.crt", "--serving-key-file=tls.key"]);
    let operator = Process::spawn(&command);
    let line = operator.wait_for_log("listening on https://").await;
    let url = line[line.find("https://").unwrap()..].trim().to_owned();
    (operator, url, made.cert.pem())
}

#[tokio::test]
async fn a_standby_follows_the_clusters_tls_profile_if_the_cluster_asks_for_that() {
    install_tls_provider();
    let (site, release) = (Site::new().await, Release::new("1.0.0"));
    site.install_schemaless_crd("apiservers.config.openshift.io", "APIServer")
        .await;
    let _leader = site.start(&release);
    site.completes("1.0.0").await;
    let (_standby, url, pem) = start_listening(&site, &release).await;
    let connects = async |newest: Version| {
        let root = Certificate::from_pem(pem.as_bytes()).unwrap();
        let client = reqwest::Client::builder().no_proxy().tls_certs_only([root]);
        let client = client.tls_version_max(newest).build().unwrap();
        client.get(format!("{url}/healthz")).send().await.is_ok()
    };
    let accepts_tls_12 = async |expected: bool| {
        let is_so = async || (connects(Version::TLS_1_2).await == expected).then_some(());
        eventually(&format!("TLS 1.2 is accepted: {expected}"), is_so).await;
        assert!(connects(Version::TLS_1_3).await);
    };
    accepts_tls_12(true).await;

    // Each step changes the result, so none can pass on the settings of the one before.
    for (profile, adherence, is_accepted) in [
        ("Modern", "StrictAllComponents", false),
        ("Modern", "LegacyAdheringComponentsOnly", true),
        ("Modern", "AddedInALaterRelease", false),
        ("Modern", "", true),
        ("Modern", "StrictAllComponents", false),
        ("Intermediate", "StrictAllComponents", true),
        ("Modern", "StrictAllComponents", false),
    ] {
        let spec = json!({"tlsSecurityProfile": {"type": profile}, "tlsAdherence": adherence});
        let api_server = object("config.openshift.io/v1", "APIServer", "cluster");
        site.apply(&with(api_server, "spec", spec)).await;
        accepts_tls_12(is_accepted).await;
    }
    site.delete("APIServer", "cluster").await;
    accepts_tls_12(true).await;
}
