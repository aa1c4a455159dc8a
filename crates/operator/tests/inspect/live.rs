//! `status`, `gates` and `wait` on a real API server. Most share one, as their names are fixed.
#![cfg(test)]

use std::{path::PathBuf, time::Instant};

use plimsoll_sandbox::{Cluster, Process, Sandbox, Signal, workspace_root};
use serde_json::{Value, json};

use crate::run::{conditions, end, example, from_dir, on, restore, saved, serve_kinds};

const THEN: &str = "2026-03-12T15:00:00Z";

#[tokio::test]
async fn without_crds_each_command_names_the_server_and_says_what_to_do() {
    let sandbox = Sandbox::start().await.unwrap();
    let folder = tempfile::tempdir().unwrap();
    let release = folder.path().join("release-manifests");
    std::fs::create_dir(&release).unwrap();
    let include = json!({"include.release.openshift.io/self-managed-high-availability": "true"});
    for (file, content) in [
        (
            "release-metadata",
            json!({"kind": "cincinnati-metadata-v0", "version": "1.0.0"}),
        ),
        (
            "image-references",
            json!({"apiVersion": "image.openshift.io/v1", "kind": "ImageStream", "metadata": {"name": "1.0.0"}}),
        ),
        (
            "0000_10_a_1.yaml",
            json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": "a", "annotations": include}}),
        ),
    ] {
        std::fs::write(release.join(file), content.to_string()).unwrap();
    }
    let plan_release = format!("plan {}", folder.path().display());
    let plan_component = format!(
        "plan {} --release-version 1",
        workspace_root().join("examples/guestbook").display()
    );
    for (args, code, kind) in [
        ("status", 1, "ClusterOperator"),
        ("check", 1, "ClusterOperator"),
        ("check dns --watch 100ms", 1, "ClusterOperator"),
        ("wait --timeout 0", 1, "ClusterOperator"),
        ("wait dns --timeout 0", 1, "ClusterOperator"),
        ("gates --version 1.0", 0, "FeatureGate"),
        (&plan_release, 0, "ClusterVersion"),
        (&plan_component, 0, "ClusterOperator"),
    ] {
        let ended = end(on(&sandbox.kubeconfig(), args)).await;
        let output = format!("{}{}", ended.out, ended.err);
        let words = [
            "https://127.0.0.1:",
            "(context ",
            &format!("does not serve {kind}. Check that"),
        ];
        assert!(
            ended.code == Some(code) && words.iter().all(|word| output.contains(word)),
            "{args}: {ended:?}"
        );
    }
    plain_kubernetes_is_healthy_for_a_user_who_may_read_only_its_kinds(&sandbox).await;
}

async fn plain_kubernetes_is_healthy_for_a_user_who_may_read_only_its_kinds(cluster: &Cluster) {
    cluster
        .install_crds(workspace_root().join("deploy/crds"))
        .await;
    let status = json!({"versions": [{"name": "operator", "version": "1"}], "conditions": conditions([true, false, false], THEN)});
    let operator = json!({"apiVersion": "config.openshift.io/v1", "kind": "ClusterOperator", "metadata": {"name": "shop"}, "spec": {}, "status": status});
    restore(cluster, operator).await;
    let user = allowed_to_read(cluster, "clusterversions,clusteroperators").await;
    let status = plimsoll_sandbox::eventually("the role takes effect", || async {
        Some(end(on(&user, "status")).await).filter(|ended| ended.out.starts_with("Healthy"))
    })
    .await;
    assert!(!status.out.contains("Missing"), "{status:?}");
}

/// The kubeconfig of a user who may read only `resources`.
async fn allowed_to_read(cluster: &Cluster, resources: &str) -> PathBuf {
    for args in [
        format!("create clusterrole limited --verb=get,list,watch --resource={resources}"),
        "create clusterrolebinding limited --clusterrole=limited --user=limited".to_owned(),
    ] {
        cluster.kubectl(&Vec::from_iter(args.split(' '))).await;
    }
    cluster.kubeconfig_for_unprivileged("limited")
}

#[tokio::test]
async fn a_cluster_is_followed_from_nothing_through_an_update() {
    let sandbox = Sandbox::start().await.unwrap();
    let reader = sandbox.kubeconfig_for("reader");

    let watch = Process::spawn(&on(&reader, "status --watch"));
    watch
        .wait_for_log("Unknown: no ClusterOperator reports")
        .await;
    serve_kinds(&sandbox).await;
    for object in saved(&example()) {
        restore(&sandbox, object).await;
    }
    watch
        .wait_for_log("Updating to 4.22.0: 85% applied, waiting on machine-config")
        .await;

    live_and_saved_agree(&sandbox).await;
    the_forbidden_is_named_and_the_rest_is_shown(&sandbox).await;
    an_outage_is_never_taken_for_an_answer(&sandbox).await;
    wait_ends_when_the_update_does(&sandbox).await;

    watch
        .wait_for_log("operator machine-config: 4.22.0, available")
        .await;
    watch
        .wait_for_log("is stalled with 3 nodes to go: pool gpu is paused")
        .await;
    watch.signal(Signal::INT);
    assert!(watch.wait().await.success());
    assert!(
        !watch.stdout().contains('\x1b'),
        "off a terminal, lines are added"
    );

    let requests = sandbox.requests("reader").await;
    assert!(!requests.is_empty() && requests.iter().all(|request| !request.is_write()));
}

async fn live_and_saved_agree(cluster: &Cluster) {
    let reader = cluster.kubeconfig_for("reader");
    assert_eq!(
        end(on(&reader, "gates")).await.out,
        end(from_dir(&example(), "gates")).await.out
    );

    let dir = tempfile::tempdir().unwrap();
    for format in ["yaml", "json"] {
        let kinds = "clusterversions,clusteroperators,machineconfigpools,machineconfigs,nodes";
        let file = dir.path().join(format!("all.{format}"));
        std::fs::write(&file, cluster.kubectl(&["get", kinds, "-o", format]).await).unwrap();
        let mut live = end(on(&reader, "status -o json")).await.json();
        let now = live["now"].as_str().unwrap();
        let files = end(from_dir(&file, &format!("status -o json --now {now}")))
            .await
            .json();
        live["saved"] = true.into();
        assert_eq!(live, files);
        assert_eq!(
            (&live["pools"][1]["nodes"][0]["phase"], &live["missing"]),
            (&json!("Draining"), &json!([]))
        );
    }
}

async fn the_forbidden_is_named_and_the_rest_is_shown(cluster: &Cluster) {
    let user = allowed_to_read(cluster, "clusterversions,machineconfigpools").await;
    let status = plimsoll_sandbox::eventually("the role takes effect", || async {
        Some(end(on(&user, "status")).await)
            .filter(|ended| ended.out.contains("of 4 updated") && ended.out.contains("574 of 668"))
    })
    .await;
    assert_eq!(status.code, Some(0));
    for kind in ["ClusterOperator", "MachineConfig", "Node"] {
        assert!(
            status
                .out
                .contains(&format!("Missing  {kind}: you may not read")),
            "{status:?}"
        );
    }
    for (command, words) in [
        ("gates", "the gates are not known"),
        ("check", "nothing can be checked"),
        ("check --watch 1h", "nothing can be checked"),
    ] {
        let ended = end(on(&user, command)).await;
        assert!(
            ended.code == Some(1) && ended.err.contains(words),
            "{ended:?}"
        );
    }
    assert!(
        end(on(&user, "wait --timeout 0"))
            .await
            .out
            .contains("ClusterOperator: you may not read")
    );
}

async fn an_outage_is_never_taken_for_an_answer(cluster: &Cluster) {
    let proxy = cluster.proxy(&cluster.kubeconfig_for("reader")).await;
    let watch = Process::spawn(&on(proxy.kubeconfig(), "status --watch -o json"));
    watch.wait_for_log(r#""state":"Updating","verdict""#).await;
    proxy.down();
    watch.wait_for_log(r#""state":"Unknown","verdict""#).await;
    let once = end(on(proxy.kubeconfig(), "status")).await;
    assert!(
        once.code == Some(1) && once.err.contains("cannot reach the API server"),
        "{once:?}"
    );
    let seen = watch
        .stdout()
        .matches(r#""state":"Updating","verdict""#)
        .count();
    proxy.up();
    watch
        .wait_for_nth_log(r#""state":"Updating","verdict""#, seen + 1)
        .await;
    assert!(watch.terminate().await.success());
    assert!(
        watch
            .stdout()
            .lines()
            .all(|line| serde_json::from_str::<Value>(line).is_ok())
    );
}

async fn wait_ends_when_the_update_does(cluster: &Cluster) {
    let reader = cluster.kubeconfig_for("reader");
    let set = async |name: &str, holds| {
        let versions = json!([{"name": "operator", "version": "4.22.0"}]);
        cluster
            .patch_status(
                "ClusterOperator",
                name,
                json!({"versions": versions, "conditions": conditions(holds, THEN)}),
            )
            .await;
    };
    let waiting = Process::spawn(&on(&reader, "wait --version 4.22.0"));
    waiting
        .wait_for_log("Waiting for ClusterVersion version: 4.22.0 is being applied")
        .await;

    set("ingress", [true, false, false]).await;
    set("machine-config", [true, false, false]).await;
    waiting.wait_for_log("waiting on machine-config)").await;
    assert_eq!(waiting.status(), None);
    let mut object = saved(&example())
        .into_iter()
        .find(|object| object["kind"] == "ClusterVersion")
        .unwrap();
    let status = &mut object["status"];
    status["history"][0]["state"] = "Completed".into();
    status["history"][0]["completionTime"] = THEN.into();
    status["conditions"][2] =
        json!({"type": "Progressing", "status": "False", "lastTransitionTime": THEN});
    restore(cluster, object).await;
    assert!(waiting.wait().await.success());
    assert!(waiting.stdout().starts_with("Settled at 4.22.0"));

    let pools = end(on(&reader, "wait --pools --timeout 3s")).await;
    assert!(
        pools.code == Some(1)
            && pools
                .out
                .contains("MachineConfigPool gpu: paused, 0 of 1 nodes updated"),
        "{pools:?}"
    );

    // A failure, however short, starts the stable period again.
    let long = Process::spawn(&on(&reader, "wait --stable 1h -o json"));
    long.wait_for_log("it must stay so for 1h").await;
    assert!(
        end(on(&reader, "wait --stable 2s"))
            .await
            .out
            .starts_with("Settled at 4.22.0 after")
    );
    let failed_at = Instant::now();
    set("dns", [true, false, true]).await;
    long.wait_for_log("Waiting for ClusterOperator dns").await;
    set("dns", [true, false, false]).await;
    long.wait_for_nth_log("it must stay so for 1h", 2).await;
    assert_eq!(long.terminate().await.code(), Some(1));
    let report: Value = serde_json::from_str(&long.stdout()).unwrap();
    assert!(
        report["stableSeconds"].as_u64().unwrap() <= failed_at.elapsed().as_secs(),
        "{report}"
    );
    assert!(report["waitedSeconds"].as_u64().unwrap() >= 2, "{report}");
}
