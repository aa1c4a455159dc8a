use std::{env, net::TcpStream, path::Path, process::Command};

use plimsoll_sandbox::{Process, Sandbox, Signal, eventually};

use crate::config_map;

const HOLD: &str = "PLIMSOLL_HOLD_SANDBOX";

fn is_gone(url: &str, dir: &Path) -> bool {
    TcpStream::connect(url.trim_start_matches("https://")).is_err() && !dir.exists()
}

#[tokio::test]
async fn data_outlives_the_api_server_and_nothing_outlives_a_panic() {
    let mut sandbox = Sandbox::start().await.unwrap();
    let (url, dir) = (sandbox.url().to_owned(), sandbox.dir().to_owned());
    sandbox.apply(&config_map("default", "kept")).await;
    sandbox.stop_api_server();
    assert_eq!(
        sandbox
            .request("GET", "/version", None)
            .await
            .unwrap_err()
            .code(),
        None
    );
    sandbox.restart_api_server().await.unwrap();
    assert_eq!(
        sandbox.get("ConfigMap", "default/a").await["data"]["key"],
        "kept"
    );

    let test = tokio::spawn(async move {
        let _sandbox = sandbox;
        panic!("as a failing test does");
    });
    assert!(test.await.unwrap_err().is_panic());
    assert!(is_gone(&url, &dir));
}

#[tokio::test]
async fn nothing_outlives_a_killed_test() {
    if env::var_os(HOLD).is_some() {
        let sandbox = Sandbox::start().await.unwrap();
        println!("\nholding {} {}", sandbox.url(), sandbox.dir().display());
        std::future::pending::<()>().await;
    }
    let mut this_test = Command::new(env::current_exe().unwrap());
    this_test
        .args(["nothing_outlives_a_killed_test", "--nocapture"])
        .env(HOLD, "1");
    let test = Process::spawn(&this_test);
    let line = test.wait_for_log("holding ").await;
    let (url, dir) = line.trim_start_matches("holding ").split_once(' ').unwrap();
    assert!(!is_gone(url, dir.as_ref()));
    test.kill().await;
    eventually("the sandbox is gone", || async {
        is_gone(url, dir.as_ref()).then_some(())
    })
    .await;
}

#[tokio::test]
async fn a_process_gets_signals_and_gives_its_output() {
    let script = "trap 'echo bye >&2; exit 3' TERM; echo ready; while :; do sleep 0.05; done";
    let process = Process::spawn(Command::new("sh").args(["-c", script]));
    process.wait_for_log("ready").await;
    assert_eq!(process.status(), None);
    process.signal(Signal::TERM);
    assert_eq!(process.wait().await.code(), Some(3));
    assert_eq!(
        (process.stdout().as_str(), process.logs().as_str()),
        ("ready\n", "ready\nbye\n")
    );
}

#[tokio::test]
#[ignore = "downloads every program that is missing; run it after changing a pin"]
async fn every_program_installs_and_runs() {
    use plimsoll_sandbox::Program::*;
    for program in [
        Etcd,
        KubeApiserver,
        Kubectl,
        Oc,
        Crane,
        Prometheus,
        KubeControllerManager,
        KubeScheduler,
        Kubelet,
    ] {
        let help = Command::new(program.locate().await.unwrap())
            .arg("--help")
            .output()
            .unwrap();
        assert!(help.status.success(), "{program:?}: {help:?}");
    }
}
