//! Each scenario on some operator. A failure names the trial, for `cargo xtask soak --trial`.

use std::time::Duration;

use futures::future::join_all;
use plimsoll_sandbox::Sandbox;
use plimsoll_soak::{Operator, Trial, Verdict, outage};

const TRIALS: [&str; 11] = [
    "component/crash/9",
    "component/network/1",
    "component/freeze/1",
    "component/webhook/1",
    "machine-config/crash/41",
    "machine-config/discovery/1",
    "machine-config/deadline/1",
    "cluster-version/crash/4",
    "cluster-version/crash/15",
    "cluster-version/network/1",
    "cluster-version/handover/1",
];

#[tokio::test]
async fn component_and_cluster_version_withstand_faults_and_a_restart_of_the_api_server() {
    withstand(&[Operator::Component, Operator::ClusterVersion]).await;
}

/// On a server of its own, because it follows the ClusterVersion that another lane would change.
#[tokio::test]
async fn machine_config_withstands_faults_and_a_restart_of_the_api_server() {
    withstand(&[Operator::MachineConfig]).await;
}

async fn withstand(operators: &[Operator]) {
    let mut sandbox = Sandbox::start().await.unwrap();
    let mut lanes = crate::lanes(&sandbox, operators).await;
    join_all(lanes.iter_mut().map(async |lane| {
        let operator = lane.operator();
        let trials = TRIALS.map(|trial| trial.parse::<Trial>().unwrap());
        for trial in trials
            .into_iter()
            .filter(|trial| trial.operator() == operator)
        {
            let verdict = trial
                .run(lane)
                .await
                .map_err(|violation| violation.to_string());
            assert!(
                verdict == Ok(Verdict::Withstood),
                "{trial}: {}",
                verdict.err().unwrap_or("missed".into())
            );
        }
    }))
    .await;
    if let Err(violation) = outage(&mut sandbox, &mut lanes, Duration::ZERO, 1).await {
        panic!("{violation}");
    }
}
