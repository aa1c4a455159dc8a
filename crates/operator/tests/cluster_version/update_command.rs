//! `plimsoll update`: what it writes, and what it makes of the operator's answer.

use std::process::Command;

use plimsoll_sandbox::{Cosign, Process, Registry, data_or_skip};
use serde_json::{Value, json};

use crate::{
    release::{Release, annotated, object, with},
    site::{Site, history},
};

fn command(site: &Site, arguments: &[&str]) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_plimsoll"));
    command.args(arguments).env("KUBECONFIG", site.kubeconfig());
    command
        .env_remove("COLUMNS")
        .env_remove("REGISTRY_AUTH_FILE");
    command
}

/// Asserts that the command exits with `code` and prints `text`, and returns its standard output.
pub(crate) async fn prints(site: &Site, arguments: &[&str], code: i32, text: &str) -> String {
    let output = site.run(&mut command(site, arguments)).await;
    let [out, err] = [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
    assert!(
        output.status.code() == Some(code) && (out.contains(text) || err.contains(text)),
        "{arguments:?} ended with {} and should say {text:?}:\n{out}{err}",
        output.status
    );
    out
}

async fn update(site: &Site, arguments: &str, code: i32, text: &str) -> String {
    let arguments = Vec::from_iter(["update"].into_iter().chain(arguments.split_whitespace()));
    prints(site, &arguments, code, text).await
}

fn image(version: &str) -> String {
    format!(
        "127.0.0.1:1/release@sha256:{:0>64}",
        version.replace('.', "")
    )
}

/// The request and the waiver that the ClusterVersion holds.
async fn written(site: &Site) -> (Value, Value) {
    let mut version = site.version().await;
    let waiver = version["metadata"]["annotations"]["plimsoll.dev/waive"].take();
    (version["spec"]["desiredUpdate"].take(), waiver)
}

fn asks(version: &str) -> Value {
    json!({"version": version, "image": image(version)})
}

/// A cluster at 1.1.0, with the advice that an operator would have written.
async fn advised() -> Site {
    let site = Site::new().await;
    let time = "2026-01-01T00:00:00Z";
    let release = |version| json!({"version": version, "image": image(version)});
    let entry = |version| json!({"version": version, "image": image(version), "state": "Completed", "startedTime": time, "completionTime": time, "verified": false});
    let condition = |type_, status, reason, message| json!({"type": type_, "status": status, "reason": reason, "message": message, "lastTransitionTime": time});
    let risk = |name: &str| json!({"name": name, "message": format!("{name} \u{1b}[2Jbreaks."), "url": "https://risks.test/", "matchingRules": [{"type": "Always"}]});
    let conditional = |version, status, message| json!({"release": release(version), "risks": [risk("Disk"), risk("Net")], "conditions": [condition("Recommended", status, "Why", message)]});
    let status = json!({
        "desired": release("1.1.0"), "observedGeneration": 1, "versionHash": "x",
        "history": [entry("1.1.0"), entry("1.0.0")],
        "availableUpdates": [release("1.1.2"), release("1.1.10")],
        "conditionalUpdates": [
            conditional("1.1.2", "True", "None applies."),
            conditional("1.2.0", "False", "Net \u{1b}[2Jbreaks. https://risks.test/"),
            conditional("1.2.1", "Unknown", "Could not evaluate: Disk \u{1b}[2Jbreaks."),
        ],
        "conditions": [condition("RetrievedUpdates", "True", "A", "b"), condition("Failing", "False", "A", "b")],
    });
    site.patch_status("ClusterVersion", "version", status).await;
    site
}

#[tokio::test]
async fn updates_are_listed_with_their_risks() {
    let site = advised().await;
    update(&site, "--channel stable", 0, "Set the channel").await;

    let listed = update(
        &site,
        "--list",
        0,
        "2 recommended updates from 1.1.0 in stable",
    )
    .await;
    assert!(
        listed.contains("  1.1.10\n  1.1.2\n\n2 other updates are not"),
        "{listed}"
    );
    let all = update(&site, "--list --all", 0, "1.2.1  may be exposed to  Disk").await;
    assert!(
        all.contains("exposed to         Net (also known: Disk)"),
        "{all}"
    );
    assert!(
        all.contains("https://risks.test/") && !all.contains('\u{1b}'),
        "{all}"
    );
    let all: Value = update(&site, "--all -o json", 0, "").await.parse().unwrap();
    let verdicts = (all["updates"].as_array().unwrap().iter()).map(|update| &update["recommended"]);
    assert_eq!(
        json!(Vec::from_iter(verdicts)),
        json!([null, false, true, true])
    );
    prints(
        &site,
        &["status"],
        0,
        "3 conditional updates, 2 not recommended",
    )
    .await;

    for (version, advice) in [
        ("1.1.10", "recommended in stable\n"),
        ("1.2.0", "not recommended in stable; known risks: Disk, Net"),
        ("1.2.1", "not known to be recommended"),
        ("1.1.3", "not listed as a next step"),
    ] {
        let release = Release::new(version);
        let plan = prints(
            &site,
            &["plan", release.path().to_str().unwrap()],
            0,
            "Graph",
        )
        .await;
        let (_, row) = plan.split_once("\nGraph").unwrap();
        assert!(row.trim_start().starts_with(advice), "{plan}");
    }
}

#[tokio::test]
async fn a_bad_request_changes_nothing() {
    let site = advised().await;
    update(&site, "--to-latest", 0, "1.1.10").await;
    update(&site, "--to 1.3.0", 1, "no channel is set").await;
    update(&site, "--channel stable", 0, "Set the channel").await;

    for (arguments, code, text) in [
        ("--to 1.2.0", 1, "add --waive RecommendedUpdate"),
        (
            &format!("--to-image {}", image("1.2.1")),
            1,
            "not recommended",
        ),
        ("--to 1.3.0", 1, "recommended ones are 1.1.10, 1.1.2"),
        ("--to latest", 2, "not a version"),
        ("--to-image release:1", 2, "must name its registry"),
        ("--to 1.1.2 --waive signature", 2, "cannot be waived"),
        ("--to 1.1.2 --rollback", 2, "cannot be used with"),
        ("--to 1.1.2 --from-dir .", 2, "cannot be used with"),
        ("--force", 2, "required"),
        ("--window Someday", 2, "a window looks like"),
    ] {
        update(&site, arguments, code, text).await;
    }
    assert_eq!(written(&site).await, (asks("1.1.10"), Value::Null));
}

#[tokio::test]
async fn each_option_writes_a_whole_request_and_nothing_of_the_one_before() {
    let site = advised().await;
    update(&site, "--channel stable", 0, "Set the channel").await;

    update(
        &site,
        "--to 1.2.0 --force",
        0,
        "Requested the update to 1.2.0",
    )
    .await;
    assert_eq!(written(&site).await.0["force"], true);
    update(&site, "--rollback", 0, "ClusterVersionRollback blocks it").await;
    assert_eq!(written(&site).await, (asks("1.0.0"), Value::Null));
    update(
        &site,
        "--waive rollback",
        0,
        "Requested the update to 1.0.0",
    )
    .await;
    let waiver = format!("{}=ClusterVersionRollback", image("1.0.0"));
    assert_eq!(written(&site).await, (asks("1.0.0"), waiver.into()));
    update(
        &site,
        &format!("--to-image {}", image("9.9.9")),
        0,
        "Requested",
    )
    .await;
    assert_eq!(
        written(&site).await,
        (json!({"image": image("9.9.9")}), Value::Null)
    );
    update(
        &site,
        "--to v1.2.1 --waive RecommendedUpdate",
        0,
        "Requested",
    )
    .await;
    update(
        &site,
        "--wait --timeout 1s",
        1,
        "Waiting for the operator to see",
    )
    .await;
    update(&site, "--clear", 0, "Withdrew the request for 1.2.1").await;
    assert_eq!(written(&site).await, (Value::Null, Value::Null));
    update(&site, "--waive Rollback", 1, "no request is pending").await;

    let window = "Sat,Sun 02:00-06:00 Europe/Berlin";
    prints(&site, &["update", "--window", window], 0, window).await;
    update(&site, "", 0, window).await;
    update(&site, "--window none --channel none", 0, "Removed").await;
    let version = site.version().await;
    assert_eq!(version["metadata"]["annotations"], Value::Null);
    assert_eq!(version["spec"]["channel"], Value::Null);
}

#[tokio::test]
async fn waiting_ends_with_the_update_or_with_its_cause() {
    let (site, registry) = tokio::join!(Site::new(), Registry::start());
    let operators = site.operators();
    operators.report_all("1.0.0");
    let [old, new] = ["1.0.0", "1.0.1"].map(Release::of_three_levels);
    let pinned = registry.push_release("release:1.0.1", new.path()).await;
    let to_tag = format!("--to-image {} --wait", registry.pull_spec("release:1.0.1"));
    let _operator = site.start(&old);
    update(&site, "--wait", 0, "The cluster is at 1.0.0").await;

    update(
        &site,
        &to_tag.replace(":1.0.1", ":absent"),
        1,
        "cannot resolve",
    )
    .await;
    update(&site, &to_tag, 1, "is refused: ImageVerificationFailed").await;
    assert_eq!(
        site.version().await["spec"]["desiredUpdate"]["image"],
        pinned
    );

    // The refusal from before is not taken for the answer.
    let forced = format!("update {to_tag} --force");
    let waiting = Process::spawn(&command(&site, &Vec::from_iter(forced.split(' '))));
    waiting.wait_for_log("waiting on first").await;
    operators.report_all("1.0.1");
    assert!(waiting.wait().await.success());
    assert_eq!(
        history(&site.version().await),
        "1.0.1 Completed, 1.0.0 Completed"
    );

    let waiting = Process::spawn(&command(&site, &["update", "--rollback", "--wait"]));
    waiting.wait_for_log("Working towards 1.0.0").await;
    operators.set("first", plimsoll_sandbox::Health::Unavailable);
    waiting
        .wait_for_log("is failing: ClusterOperatorNotAvailable")
        .await;
    assert_eq!(waiting.wait().await.code(), Some(1));
}

#[tokio::test]
async fn a_signed_update_is_planned_held_waived_and_completed_without_force() {
    let (site, registry, key) = tokio::join!(Site::new(), Registry::start(), Cosign::generate());
    let trust = object("v1", "ConfigMap", "shop/trust");
    let trust = with(
        trust,
        "data",
        json!({"cosign-public-key-a": key.public_key()}),
    );
    let trust = annotated(trust, "release.openshift.io/verification-config-map", "");
    let (mut old, new) = (
        Release::new("1.0.0").with("10_trust", trust),
        Release::new("1.2.0"),
    );
    old.image = registry.push_release("release:1.0.0", old.path()).await;
    let pinned = registry.push_release("release:1.2.0", new.path()).await;
    let tag = registry.pull_spec("release:1.2.0");
    let _operator = site.start(&old);
    site.completes("1.0.0").await;

    let to_tag = format!("--to-image {tag} --wait");
    prints(
        &site,
        &["plan", &tag],
        1,
        "Signature  not verified: unable to verify",
    )
    .await;
    update(&site, &to_tag, 1, "ImageVerificationFailed").await;
    key.sign(&pinned).await;
    update(&site, &to_tag, 1, "ClusterVersionGiantHop").await;
    prints(
        &site,
        &["plan", &tag],
        1,
        "Signature  verified: 1.0.0 trusts",
    )
    .await;

    let hour = jiff::Timestamp::now().as_second() / 3600;
    let closed = format!(
        "--window {:02}:00-{:02}:30",
        (hour + 6) % 24,
        (hour + 6) % 24
    );
    update(&site, &closed, 0, "Set the maintenance window").await;
    let waiting = Process::spawn(&command(
        &site,
        &["update", "--waive", "GiantHop", "--wait"],
    ));
    site.reports("ReleaseAccepted", "WaitingForMaintenanceWindow")
        .await;
    prints(&site, &["status"], 0, "held for the maintenance window").await;
    prints(&site, &["plan", &tag], 0, "(waived)").await;
    assert_eq!(waiting.status(), None);

    update(&site, "--window none", 0, "Removed").await;
    assert!(waiting.wait().await.success());
    assert_eq!(
        site.version().await["status"]["history"][0]["verified"],
        true
    );
    prints(&site, &["plan", &old.image], 1, "1.2.0 trusts no key").await;
}

#[tokio::test]
async fn a_real_saved_cluster_is_listed() {
    let folder = data_or_skip!().join("clusters/paused-worker-pool");
    let mut command = Command::new(env!("CARGO_BIN_EXE_plimsoll"));
    command.args(["update", "--list", "--all", "-o", "json", "--from-dir"]);
    let output = command.arg(&folder).output().unwrap();
    let listed: Value = serde_json::from_slice(&output.stdout).unwrap();

    let saved = std::fs::read_to_string(folder.join("clusterversion.yaml")).unwrap();
    let saved = plimsoll_sandbox::yaml(&saved).remove(0);
    let status = &saved.pointer("/items/0").unwrap_or(&saved)["status"];
    let updates = listed["updates"].as_array().unwrap();
    let conditional = status["conditionalUpdates"].as_array().unwrap();
    assert!(!conditional.is_empty());
    for update in conditional {
        let ours = updates
            .iter()
            .find(|u| u["image"] == update["release"]["image"]);
        assert_eq!(
            ours.unwrap()["risks"][0]["name"],
            update["risks"][0]["name"]
        );
    }
}
