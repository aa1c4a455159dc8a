//! What the log holds, and what it never does.

use std::fs;

use base64::prelude::{BASE64_STANDARD, Engine};
use plimsoll_sandbox::{Process, Sandbox, yaml};
use serde_json::{Value, json};

use crate::{
    folder::{Folder, config_map},
    listener::Listener,
    pod::text,
};

const SETTLED: &str = "Cluster version is 1.0.0";

#[tokio::test]
async fn an_idle_operator_logs_nothing_and_a_repair_takes_one_line() {
    let cluster = Sandbox::shared().await.unwrap();
    let manifest = "{apiVersion: v1, kind: ConfigMap, metadata: {name: a}, data: {key: ours}}";
    let (folder, name) = Folder::component(&cluster, "Config", manifest).await;
    let args = [
        "--release-version=1.0.0",
        "--listen=127.0.0.1:0",
        "--leader-elect-retry-period=200ms",
    ];
    let process = Process::spawn(
        folder
            .command("start", &args)
            .env("KUBECONFIG", cluster.kubeconfig()),
    );
    let listener = Listener::of(&process).await;
    process.wait_for_log(SETTLED).await;
    // Drift marks the beginning and end of the quiet, so that no line can still be on its way.
    let drift = async |count| {
        cluster
            .patch(
                "ConfigMap",
                &format!("{name}/a"),
                json!({"data": {"key": "theirs"}}),
            )
            .await;
        cluster
            .wait_for("ConfigMap", &format!("{name}/a"), "the repair", |map| {
                map["data"]["key"] == "ours"
            })
            .await;
        process.wait_for_nth_log("ConfigMap", count).await
    };
    let first = drift(1).await;
    let renewals = r#"plimsoll_api_requests_total{verb="update",code="200"}"#;
    let scrape = listener.shows(renewals, |_| true).await;
    let before: f64 = scrape
        .lines()
        .find_map(|line| line.strip_prefix(renewals))
        .unwrap()
        .trim()
        .parse()
        .unwrap();
    folder.write("all.yaml", manifest);
    listener
        .shows(renewals, |count| count >= before + 10.0)
        .await;
    let second = drift(2).await;

    let logs = process.logs();
    assert!(logs.contains(&format!("{first}\n{second}\n")), "{logs}");
}

#[tokio::test]
async fn text_from_outside_stays_on_its_line_and_moves_no_cursor() {
    let cluster = Sandbox::shared().await.unwrap();
    let version = "1\n2\u{1b}[2J\u{9b}\r\u{202e}\"\\";
    for format in ["text", "json"] {
        let (folder, _) = Folder::component(&cluster, "Config", &config_map("a")).await;
        let mut command = folder.command(
            "start",
            &["--release-version", version, "--log-format", format],
        );
        let process = Process::spawn(command.env("KUBECONFIG", cluster.kubeconfig()));
        process.wait_for_log("Cluster version is").await;
        assert!(process.terminate().await.success());
        let logs = process.logs();
        assert!(
            logs.lines()
                .all(|line| line.bytes().all(|byte| matches!(byte, b' '..=b'~'))),
            "{logs:?}"
        );
        if format == "text" {
            assert!(logs.lines().all(|line| line.starts_with("20")), "{logs}");
            continue;
        }
        let lines: Vec<Value> = logs
            .lines()
            .map(|line| serde_json::from_str(line).unwrap())
            .collect();
        for line in &lines {
            text(&line["timestamp"]).parse::<jiff::Timestamp>().unwrap();
            assert!(["INFO", "WARN"].contains(&text(&line["level"])), "{line}");
        }
        assert!(text(&lines[0]["message"]).ends_with(version), "{logs}");
    }
}

#[test]
fn the_last_error_is_json_if_the_log_is_and_escaped_otherwise() {
    let folder = Folder::new(&[(
        "component.yaml",
        "name: a\ntasks: [{name: A, manifests: [\"\\e[2J.yaml\"]}]",
    )]);
    let line: Value =
        serde_json::from_str(&folder.refusal("start", &["--log-format=json"])).unwrap();
    assert_eq!(line["level"], "ERROR");
    assert!(
        text(&line["message"]).starts_with("DIR/component.yaml:2"),
        "{line}"
    );
    let stderr = folder.refusal("start", &[]);
    assert!(
        stderr.contains("[2J.yaml") && !stderr.contains('\u{1b}'),
        "{stderr:?}"
    );
}

#[tokio::test]
async fn no_level_shows_the_token_or_a_secrets_value() {
    const VALUE: &str = "hunter2hunter2";
    let cluster = Sandbox::shared().await.unwrap();
    let secret =
        |rest: &str| format!("apiVersion: v1\nkind: Secret\nmetadata: {{name: login}}\n{rest}\n");
    let (folder, name) = Folder::component(
        &cluster,
        "Login",
        &secret(&format!("stringData: {{password: {VALUE}}}")),
    )
    .await;
    folder.deploy(&cluster, "1.0.0").await;
    let kubeconfig = cluster
        .kubeconfig_for_service_account(&format!("{name}/{name}-operator"))
        .await;
    let mut command = folder.command("start", &["--release-version=1.0.0", "--log-level=trace"]);
    let process = Process::spawn(command.env("KUBECONFIG", &kubeconfig));
    process.wait_for_log(SETTLED).await;

    let encoded = BASE64_STANDARD.encode(VALUE);
    // Each is wrong in a way that makes a parser or the server quote it.
    let mistakes = [
        format!("type: kubernetes.io/dockerconfigjson\nstringData: {{.dockerconfigjson: {VALUE}}}"),
        format!("data: {{password: {VALUE}!}}"),
        format!("stringData: {{password: [{VALUE}]}}"),
        format!("stringData: {VALUE}"),
        format!("data: [{encoded}]"),
        format!("stringData:\n  password: \"{VALUE}\n  other: ["),
        format!("stringData:\n  password: *{VALUE}"),
        format!("stringData:\n  password: !!int {VALUE}"),
        "stringData: {password: 271828182845}".to_owned(),
    ];
    for (index, mistake) in mistakes.iter().enumerate() {
        folder.write("all.yaml", secret(mistake));
        process.wait_for_nth_log("Degraded=True", index + 1).await;
        let recovered = process.logs().matches("Degraded=False").count();
        folder.write(
            "all.yaml",
            secret(&format!("stringData: {{password: {VALUE}}}")),
        );
        process
            .wait_for_nth_log("Degraded=False", recovered + 1)
            .await;
    }
    assert!(process.terminate().await.success());

    let kubeconfig = yaml(&fs::read_to_string(kubeconfig).unwrap());
    let signature = text(&kubeconfig[0]["users"][0]["user"]["token"])
        .rsplit('.')
        .next()
        .unwrap();
    let logs = process.logs();
    assert!(logs.contains("TRACE") && logs.contains("/secrets/login"));
    let leaks: Vec<_> = logs
        .lines()
        .filter(|line| {
            [signature, VALUE, &encoded, "271828182845"]
                .iter()
                .any(|secret| line.contains(secret))
        })
        .collect();
    assert!(leaks.is_empty(), "{leaks:#?}");
}

#[test]
fn a_broken_kubeconfig_is_not_quoted() {
    let config = "name: a\ntasks: [{name: A, manifests: [a.yaml]}]";
    let folder = Folder::new(&[("component.yaml", config), ("a.yaml", &config_map("a"))]);
    for broken in [
        "users:\n- name: a\n  user: {token: \"sha256~hunter2",
        "users:\n- name: a\n  user: sha256~hunter2",
        "sha256~hunter2",
    ] {
        folder.write("kubeconfig", broken);
        let stderr = folder.refusal(
            "start",
            &[
                "--kubeconfig",
                folder.path().join("kubeconfig").to_str().unwrap(),
            ],
        );
        assert!(
            stderr.starts_with("error: DIR/kubeconfig: ") && !stderr.contains("hunter2"),
            "{stderr}"
        );
    }
}
