//! What `wait`, `status`, `check` and `update` tell a pipeline about a cluster of components.

use std::{fs, path::Path, process::Command};

use plimsoll_sandbox::{Action, Process, Sandbox, Signal, eventually};
use serde_json::{Value, json};

use crate::site::*;

const SHORT_LEASE: [&str; 3] = [
    "--leader-elect-lease-duration=6s",
    "--leader-elect-renew-deadline=5900ms",
    "--leader-elect-retry-period=300ms",
];

fn spawn(kubeconfig: &Path, args: &str) -> Process {
    let mut command = Command::new(PLIMSOLL);
    Process::spawn(command.args(args.split(' ')).env("KUBECONFIG", kubeconfig))
}

/// The exit code and the output.
async fn run(kubeconfig: &Path, args: &str) -> (i32, String) {
    let command = spawn(kubeconfig, args);
    (command.wait().await.code().unwrap(), command.stdout())
}

async fn assert_prints(kubeconfig: &Path, args: &str, code: i32, text: &str) {
    let answer = run(kubeconfig, args).await;
    assert!(
        answer.0 == code && answer.1.contains(text),
        "{args}: {answer:?}"
    );
}

/// `status` reports on every operator, so it needs a server of its own.
async fn alone() -> (Sandbox, Site) {
    let sandbox = Sandbox::start().await.unwrap();
    sandbox.install_openshift_crds(&["clusteroperators"]).await;
    let site = Site::on((*sandbox).clone()).await;
    (sandbox, site)
}

#[tokio::test]
async fn wait_ends_with_the_named_version_and_fails_fast_only_on_that_one() {
    let site = Site::new().await;
    let (name, admin) = (&site.name, site.cluster.kubeconfig());
    let wait = |version| {
        spawn(
            &admin,
            &format!("wait {name} --version {version} --fail-fast"),
        )
    };
    let install = wait("1.0");
    install.wait_for_log("it does not exist yet").await;
    let first = site.start("1.0");
    assert!(install.wait().await.success());
    assert!(install.stdout().starts_with("Settled at 1.0"));

    // The old version is at rest when the next is applied.
    let update = wait("2.0");
    update.wait_for_log("1.0, available, not yet at 2.0").await;
    first.terminate().await;
    site.release("web:2");
    site.kubelet.fail("web");
    let second = site.start("2.0");
    assert_eq!(update.wait().await.code(), Some(1));
    let failure = format!("ClusterOperator {name}: it is degraded (Unable to apply 2.0: ");
    assert!(update.stdout().contains(&failure));

    // Its failure still stands when the fix is applied, and is not the fix's.
    let fix = wait("3.0");
    fix.wait_for_log("degraded, not yet at 3.0").await;
    second.terminate().await;
    site.release("web:3");
    site.kubelet.release("web");
    let _third = site.start("3.0");
    assert!(fix.wait().await.success(), "{}", fix.stdout());
    assert!(fix.stdout().starts_with("Settled at 3.0"));
}

#[tokio::test]
async fn nothing_is_healthy_or_settled_once_nobody_is_reporting() {
    let (sandbox, site) = alone().await;
    let (name, id, admin) = (&site.name, site.id(&site.name), sandbox.kubeconfig());
    let saved = site.folder().join(".saved.yaml");
    let save = async |kinds| {
        let text = sandbox.kubectl(&["get", kinds, "-A", "-oyaml"]).await;
        fs::write(&saved, text).unwrap();
        format!(" --from-dir {}", saved.display())
    };
    let all_print = async |kubeconfig: &Path, source: &str, code, texts: [&str; 3]| {
        assert_prints(kubeconfig, &format!("status{source}"), 0, texts[0]).await;
        assert_prints(
            kubeconfig,
            &format!("wait --timeout 0{source}"),
            code,
            texts[1],
        )
        .await;
        assert_prints(kubeconfig, &format!("check{source}"), code, texts[2]).await;
    };
    let healthy = ["Healthy: ", "Settled", "Passed"];
    let operator = site.install().await;
    all_print(&admin, "", 0, healthy).await;
    all_print(&admin, &save("co,leases").await, 0, healthy).await;

    operator.terminate().await;
    let verdict = format!("Unknown: nobody is reporting on {name}");
    let unheld = format!("Lease {id} is not held");
    all_print(&admin, "", 1, [&verdict, &unheld, &unheld]).await;
    all_print(
        &admin,
        &save("co,leases").await,
        1,
        [&verdict, &unheld, &unheld],
    )
    .await;

    // A Lease that was not saved, or may not be read, changes no verdict.
    all_print(&admin, &save("co").await, 0, healthy).await;
    let proxy = sandbox.proxy(&admin).await;
    let answer_leases = |code| {
        proxy.set_rule(move |call| match call.resource == "leases" {
            true => Action::status(code),
            false => Action::pass(),
        });
    };
    answer_leases(403);
    all_print(
        proxy.kubeconfig(),
        "",
        0,
        ["you may not read leases", "Settled", "Passed"],
    )
    .await;
    assert_prints(proxy.kubeconfig(), "wait", 0, "Settled").await;
    assert_prints(proxy.kubeconfig(), "status", 0, "Healthy: ").await;
    // A failed request, unlike a forbidden one, makes the result unknown.
    answer_leases(500);
    assert_prints(
        proxy.kubeconfig(),
        "status",
        0,
        "Unknown: cannot read leases",
    )
    .await;
    assert_prints(proxy.kubeconfig(), "wait --timeout 0", 1, "InternalError").await;

    sandbox.delete("Lease", &id).await;
    assert_prints(&admin, &format!("wait {name} --timeout 0"), 1, "is absent").await;
    let report: Value = run(&admin, "status -o json").await.1.parse().unwrap();
    let lease =
        json!({"namespace": name, "name": name, "state": "Absent", "holder": null, "since": null});
    assert_eq!(report["operators"]["items"][0]["lease"], lease);
    assert_eq!(report["operators"]["healthy"], 0);
    assert_eq!(report["problems"][0]["reason"], "LeaseAbsent");
}

#[tokio::test]
async fn a_lease_that_expires_is_noticed_with_no_event_and_a_stalled_watch_is_not_mistaken() {
    let (sandbox, site) = alone().await;
    let operator = Process::spawn(site.command("1.0").args(SHORT_LEASE));
    site.settled("1.0").await;
    let proxy = sandbox.proxy(&sandbox.kubeconfig()).await;
    let status = spawn(proxy.kubeconfig(), "status --watch");
    status.wait_for_log("Healthy: ").await;
    // A watch can be stalled only once the server has answered it, which the proxy's log does not show.
    let lists = async |verb| {
        let seen = |call: &plimsoll_sandbox::Call| call.resource == "leases" && call.verb == verb;
        eventually(verb, async || {
            proxy.stall_watches();
            proxy.take_calls().iter().any(seen).then_some(())
        })
        .await;
    };
    lists("watch").await;
    lists("list").await;

    let wait = spawn(&sandbox.kubeconfig(), "wait --stable 1h");
    wait.wait_for_log("it must stay so for 1h").await;
    let check = sandbox.check(PLIMSOLL, &[]).await;
    assert!(!status.stdout().contains("nobody"));
    operator.signal(Signal::KILL);
    wait.wait_for_log("has expired").await;
    status.wait_for_log("Unknown: nobody is reporting on").await;
    let report = check.end().await;
    assert_eq!(report["passed"], false);
    assert_eq!(report["findings"][0]["rule"], "reporting");
}

#[tokio::test]
async fn a_handover_is_no_violation() {
    let site = Site::new().await;
    let first = site.install().await;
    let check = site
        .cluster
        .check(PLIMSOLL, &[&site.name, "--strict"])
        .await;
    first.terminate().await;
    let second = site.install().await;
    second.wait_for_log("acquired the lease").await;
    assert_eq!(check.passes().await["findings"], json!([]));

    // Nor is a single check that runs between the two leaders: the successor takes the Lease at its
    // second read.
    second.terminate().await;
    let proxy = site.cluster.proxy(&site.cluster.kubeconfig()).await;
    let (cluster, id, mut reads) = (site.cluster.clone(), site.id(&site.name), 0);
    let now = format!(
        "{:.6}",
        jiff::Timestamp::now() + jiff::SignedDuration::from_hours(1)
    );
    let set = move |holder| json!({"spec": {"holderIdentity": holder, "renewTime": now, "leaseDurationSeconds": 137}});
    site.cluster.patch("Lease", &id, set("")).await;
    proxy.set_rule(move |call| {
        reads += usize::from(call.resource == "leases");
        let (cluster, id, taken) = (cluster.clone(), id.clone(), set("next"));
        match reads {
            2 => {
                Action::pass().before(async move { drop(cluster.patch("Lease", &id, taken).await) })
            }
            _ => Action::pass(),
        }
    });
    assert_prints(
        proxy.kubeconfig(),
        &format!("check {}", site.name),
        0,
        "Passed",
    )
    .await;
}

#[tokio::test]
async fn update_names_the_server_that_has_no_cluster_version_crd() {
    let cluster = Sandbox::shared().await.unwrap();
    let update = spawn(&cluster.kubeconfig(), "update");
    assert_eq!(update.wait().await.code(), Some(1));
    let logs = update.logs();
    let parts = [
        "the API server https://",
        "does not serve ClusterVersion",
        "CRD is installed",
    ];
    assert!(parts.iter().all(|part| logs.contains(part)), "{logs}");
}
