//! Certificates that rotate, and the rule for who may read metrics.

use plimsoll_runtime::PROMETHEUS_CLIENT;
use plimsoll_sandbox::{Cluster, Process, Sandbox};
use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, DnType, IsCa, KeyPair};

use crate::{
    folder::{Folder, config_map},
    listener::Listener,
};

struct Authority(CertifiedIssuer<'static, KeyPair>);

impl Authority {
    fn new(name: &str) -> Self {
        let mut params = named(name);
        params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
        Self(CertifiedIssuer::self_signed(params, KeyPair::generate().unwrap()).unwrap())
    }

    /// A certificate and its key.
    fn issue(&self, name: &str) -> [String; 2] {
        let key = KeyPair::generate().unwrap();
        [
            named(name).signed_by(&key, &self.0).unwrap().pem(),
            key.serialize_pem(),
        ]
    }

    fn serve_from(&self, files: &Folder) {
        let [certificate, key] = self.issue("operator");
        files.write("tls.crt", certificate);
        files.write("tls.key", key);
    }
}

fn named(name: &str) -> CertificateParams {
    let mut params = CertificateParams::new(["127.0.0.1".to_owned()]).unwrap();
    params.distinguished_name.push(DnType::CommonName, name);
    params
}

const PAIR: [&str; 3] = [
    "--listen=127.0.0.1:0",
    "--serving-cert-file=tls.crt",
    "--serving-key-file=tls.key",
];

async fn start(cluster: &Cluster, files: &Folder, args: &[&str]) -> (Folder, Process, Listener) {
    let (folder, _) = Folder::component(cluster, "Config", &config_map("a")).await;
    let mut command = folder.command("start", &PAIR);
    let process = Process::spawn(
        command
            .args(args)
            .current_dir(files.path())
            .env("KUBECONFIG", cluster.kubeconfig()),
    );
    let listener = Listener::of(&process).await;
    (folder, process, listener)
}

#[tokio::test]
async fn a_certificate_may_come_late_and_be_replaced_one_file_at_a_time() {
    let (cluster, files) = (Sandbox::shared().await.unwrap(), Folder::new(&[]));
    let (_folder, process, listener) = start(&cluster, &files, &[]).await;
    let (old, new) = (Authority::new("old"), Authority::new("new"));
    let [trusts_old, trusts_new] =
        [&old, &new].map(|authority| listener.seen_by(&authority.0.pem(), None));
    let answers = async || {
        (
            trusts_old.status("/metrics").await,
            trusts_new.status("/metrics").await,
        )
    };
    process
        .wait_for_log("HTTPS starts when the file appears")
        .await;
    assert_eq!(answers().await, (None, None));

    old.serve_from(&files);
    assert_eq!(answers().await, (Some(200), None));
    let [certificate, key] = new.issue("operator");
    files.write("tls.crt", certificate);
    assert_eq!(
        answers().await,
        (Some(200), None),
        "half a pair leaves the old one in use"
    );
    process
        .wait_for_log("cannot serve with tls.crt and tls.key")
        .await;
    files.write("tls.key", key);
    assert_eq!(answers().await, (None, Some(200)));

    assert!(process.terminate().await.success());
    let count = |text| process.logs().matches(text).count();
    assert_eq!(
        (
            count("cannot serve with"),
            count("serving the certificate in tls.crt")
        ),
        (1, 2)
    );
}

#[tokio::test]
async fn metrics_are_for_one_client_and_health_is_for_all() {
    let (cluster, files) = (Sandbox::shared().await.unwrap(), Folder::new(&[]));
    let (ours, foreign) = (Authority::new("ours"), Authority::new("foreign"));
    ours.serve_from(&files);
    files.write("ca.crt", ours.0.pem());
    let (_folder, _process, listener) = start(
        &cluster,
        &files,
        &[
            "--metrics-client-name=prometheus",
            "--client-ca-file=ca.crt",
        ],
    )
    .await;
    let answers = async |identity: Option<[String; 2]>| {
        let client = listener.seen_by(&ours.0.pem(), identity.as_ref());
        (
            client.status("/metrics").await,
            client.status("/healthz").await,
        )
    };
    assert_eq!(
        answers(Some(ours.issue("prometheus"))).await,
        (Some(200), Some(200))
    );
    assert_eq!(
        answers(Some(ours.issue("prometheus2"))).await,
        (Some(403), Some(200))
    );
    assert_eq!(answers(None).await, (Some(401), Some(200)));
    assert_eq!(
        answers(Some(foreign.issue("prometheus"))).await,
        (None, None)
    );

    files.write("ca.crt", foreign.0.pem());
    assert_eq!(
        answers(Some(foreign.issue("prometheus"))).await,
        (Some(200), Some(200))
    );
    assert_eq!(answers(Some(ours.issue("prometheus"))).await, (None, None));

    files.write("ca.crt", "");
    assert_eq!(
        answers(Some(foreign.issue("prometheus"))).await,
        (Some(401), Some(200)),
        "no CA admits nobody"
    );
}

#[tokio::test]
async fn the_cluster_version_operator_admits_only_openshifts_prometheus_by_the_clusters_own_ca() {
    let (cluster, ours) = (Sandbox::shared().await.unwrap(), Authority::new("ours"));
    let files = Folder::payload();
    ours.serve_from(&files);
    // No ClusterVersion has this name, so the operator leaves the shared server alone.
    let name = cluster.namespace("deploy").await;
    let mut command = std::process::Command::new(crate::folder::BINARY);
    command.args([
        "cluster-version",
        "start",
        "--release-image=127.0.0.1:1/release",
        "--node-name=a",
        "--payload=.",
    ]);
    command
        .args(["--name", &name, "--namespace", &name])
        .args(PAIR);
    let process = Process::spawn(
        command
            .current_dir(files.path())
            .env("KUBECONFIG", cluster.kubeconfig()),
    );
    let listener = Listener::of(&process).await;

    let client = |user| {
        use base64::prelude::{BASE64_STANDARD, Engine};
        let kubeconfig =
            std::fs::read_to_string(cluster.kubeconfig_for_unprivileged(user)).unwrap();
        let user = &plimsoll_sandbox::yaml(&kubeconfig)[0]["users"][0]["user"];
        let decode = |key| {
            String::from_utf8(
                BASE64_STANDARD
                    .decode(crate::pod::text(&user[key]))
                    .unwrap(),
            )
            .unwrap()
        };
        listener.seen_by(
            &ours.0.pem(),
            Some(&["client-certificate-data", "client-key-data"].map(decode)),
        )
    };
    client(PROMETHEUS_CLIENT).answers("/metrics", 200).await;
    assert_eq!(client("someone").status("/metrics").await, Some(403));
    assert_eq!(
        listener
            .seen_by(&ours.0.pem(), None)
            .status("/metrics")
            .await,
        Some(401)
    );
}

#[tokio::test]
async fn settings_that_cannot_work_are_refused_at_start() {
    let cluster = Sandbox::shared().await.unwrap();
    let (folder, _) = Folder::component(&cluster, "Config", &config_map("a")).await;
    let (authority, kubeconfig) = (Authority::new("ours"), cluster.kubeconfig());
    authority.serve_from(&folder);
    folder.write("other.key", &authority.issue("other")[1]);
    let refusal = |key: &str, more: &str| {
        let file = |flag, name| {
            format!(
                "--serving-{flag}-file={}",
                folder.path().join(name).display()
            )
        };
        let mut args = vec![
            PAIR[0].to_owned(),
            format!("--kubeconfig={}", kubeconfig.display()),
            more.to_owned(),
        ];
        args.extend(
            [file("cert", "tls.crt"), file("key", key)]
                .into_iter()
                .filter(|_| !key.is_empty()),
        );
        folder.refusal("start", &Vec::from_iter(args.iter().map(String::as_str)))
    };
    for (key, more, cause) in [
        (
            "other.key",
            "--log-level=info",
            "cannot serve with DIR/tls.crt and DIR/other.key",
        ),
        (
            "absent.key",
            "--log-level=info",
            "DIR/absent.key: No such file",
        ),
        (
            "tls.key",
            "--tls-cipher-suites=TLS_RSA_WITH_RC4_128_SHA",
            "names no supported TLS 1.2 suite",
        ),
        (
            "",
            "--metrics-client-name=prometheus",
            "--listen needs --serving-cert-file",
        ),
    ] {
        let stderr = refusal(key, more);
        assert!(stderr.contains(cause), "{stderr}");
    }
}
