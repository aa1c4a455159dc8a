//! `/healthz`, `/readyz` and `/metrics`.

use plimsoll_sandbox::{Process, Sandbox, eventually};
use reqwest::{Certificate, Client, Identity};

use crate::{
    folder::{Folder, config_map},
    promtool,
};

#[derive(Clone)]
pub(crate) struct Listener {
    url: String,
    client: Client,
}

impl Listener {
    pub(crate) async fn of(process: &Process) -> Self {
        let line = process.wait_for_log("listening on ").await;
        #[expect(deprecated, reason = "ring is the one provider of the workspace")]
        let _ = rustls::crypto::ring::default_provider().install_default();
        Self {
            url: line.rsplit(' ').next().unwrap().to_owned(),
            client: Client::builder()
                .no_proxy()
                .tls_certs_only([])
                .build()
                .unwrap(),
        }
    }

    /// As seen by a client that trusts only the CA `authority`, and may show a certificate and key.
    pub(crate) fn seen_by(&self, authority: &str, identity: Option<&[String; 2]>) -> Self {
        let mut client = Client::builder()
            .no_proxy()
            .tls_certs_only([Certificate::from_pem(authority.as_bytes()).unwrap()]);
        if let Some(pair) = identity {
            client = client.identity(Identity::from_pem(pair.concat().as_bytes()).unwrap());
        }
        Self {
            url: self.url.clone(),
            client: client.build().unwrap(),
        }
    }

    /// The status, or nothing if there was no answer.
    pub(crate) async fn status(&self, path: &str) -> Option<u16> {
        Some(self.get(path).await?.0)
    }

    async fn get(&self, path: &str) -> Option<(u16, String)> {
        let response = self
            .client
            .get(format!("{}{path}", self.url))
            .send()
            .await
            .ok()?;
        Some((response.status().as_u16(), response.text().await.ok()?))
    }

    /// Waits for an answer with this status, and returns its body.
    pub(crate) async fn answers(&self, path: &str, status: u16) -> String {
        let probe = async || self.get(path).await.filter(|(found, _)| *found == status);
        eventually(&format!("{path} answers {status}"), probe)
            .await
            .1
    }

    /// Waits for a scrape in which the series that begins with `series` has a value that `test` accepts.
    pub(crate) async fn shows(&self, series: &str, test: impl Fn(f64) -> bool) -> String {
        let probe = async || {
            let scrape = self.answers("/metrics", 200).await;
            let value = scrape
                .lines()
                .find(|line| line.starts_with(series))?
                .rsplit(' ')
                .next()?
                .parse()
                .ok()?;
            test(value).then_some(scrape)
        };
        eventually(series, probe).await
    }
}

#[tokio::test]
async fn a_process_is_alive_at_once_and_ready_when_it_can_lead_or_stand_by() {
    let cluster = Sandbox::shared().await.unwrap();
    let (folder, _) = Folder::component(&cluster, "Config", &config_map("a")).await;
    let proxy = cluster.proxy(&cluster.kubeconfig()).await;
    proxy.set_rule(|_| plimsoll_sandbox::Action::status(503));
    let start = || {
        Process::spawn(
            folder
                .command("start", &["--listen=127.0.0.1:0"])
                .env("KUBECONFIG", proxy.kubeconfig()),
        )
    };

    let first = start();
    let leader = Listener::of(&first).await;
    leader
        .shows(
            r#"plimsoll_api_requests_total{verb="list",code="503"}"#,
            |count| count > 0.0,
        )
        .await;
    for (path, status) in [("/healthz", 200), ("/readyz", 503), ("/", 404)] {
        assert_eq!(leader.status(path).await, Some(status), "{path}");
    }
    proxy.set_rule(|_| plimsoll_sandbox::Action::pass());
    leader.answers("/readyz", 200).await;
    leader.shows("plimsoll_leader", |value| value == 1.0).await;

    // A rolling update replaces the leader only once its successor is ready.
    let second = start();
    let standby = Listener::of(&second).await;
    standby.answers("/readyz", 200).await;
    standby.shows("plimsoll_leader", |value| value == 0.0).await;
    assert!(first.terminate().await.success());
    standby.shows("plimsoll_leader", |value| value == 1.0).await;
}

#[tokio::test]
async fn metrics_follow_a_task_through_a_failure_whatever_its_name() {
    let cluster = Sandbox::shared().await.unwrap();
    let (folder, name) =
        Folder::component(&cluster, "Web \"a\\b\"\n", &config_map("Not_A_Name")).await;
    let process = Process::spawn(
        folder
            .command("start", &["--listen=127.0.0.1:0"])
            .env("KUBECONFIG", cluster.kubeconfig()),
    );
    let listener = Listener::of(&process).await;
    let task = r#"{task="Web \"a\\b\"\n"}"#;
    let degraded = |reason| {
        format!(r#"plimsoll_condition{{name="{name}",condition="Degraded",reason="{reason}"}}"#)
    };

    listener
        .shows(&format!("plimsoll_task_failures_total{task}"), |count| {
            count > 0.0
        })
        .await;
    listener
        .shows(
            &format!("plimsoll_task_duration_seconds_count{task}"),
            |count| count > 0.0,
        )
        .await;
    listener
        .shows(
            r#"plimsoll_api_requests_total{verb="apply",code="422"}"#,
            |count| count > 0.0,
        )
        .await;
    promtool::check_metrics(
        &listener
            .shows(&degraded("WebABFailed"), |value| value == 1.0)
            .await,
    );

    folder.write("all.yaml", config_map("a"));
    let scrape = listener
        .shows(&degraded("AsExpected"), |value| value == 0.0)
        .await;
    assert!(!scrape.contains("WebABFailed"), "{scrape}");
}

#[tokio::test]
async fn an_address_that_is_taken_is_a_usage_error() {
    let cluster = Sandbox::shared().await.unwrap();
    let (folder, _) = Folder::component(&cluster, "Config", &config_map("a")).await;
    let taken = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let address = taken.local_addr().unwrap().to_string();
    let stderr = folder.refusal(
        "start",
        &[
            "--listen",
            &address,
            "--kubeconfig",
            cluster.kubeconfig().to_str().unwrap(),
        ],
    );
    assert!(
        stderr.starts_with(&format!("error: cannot listen on {address}: ")),
        "{stderr}"
    );
}
