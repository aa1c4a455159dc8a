use serde_json::{Value, json};

use super::*;
use crate::names::{CONTROLLER_IMAGE, OS_OVERRIDDEN, RELEASE_VERSION};

const EXPECTED: Expected = Expected {
    version: "2",
    controller_image: "mcc:2",
    os_image: "os:2",
    streams: None,
};

/// Three nodes at the configuration `new`, and then whatever `edit` does.
fn pool(name: &str, edit: impl FnOnce(&mut Value)) -> Arc<Pool> {
    let configuration = json!({"name": "new", "source": [{"name": "new"}]});
    let mut pool = json!({
        "metadata": {"name": name, "generation": 4},
        "spec": {"configuration": configuration},
        "status": {
            "observedGeneration": 4,
            "configuration": configuration,
            "machineCount": 3,
            "updatedMachineCount": 3,
            "readyMachineCount": 3,
            "conditions": [{"type": "Updated", "status": "True"}],
        },
    });
    edit(&mut pool);
    Arc::new(serde_json::from_value(pool).unwrap())
}

fn degrade(pool: &mut Value, message: &str) {
    pool["status"]["conditions"][0] =
        json!({"type": "NodeDegraded", "status": "True", "message": message});
}

fn judge_config(pools: &[Arc<Pool>], annotations: Value, os_image: &str) -> Option<Wait> {
    let config = json!({"metadata": {"name": "new", "annotations": annotations}, "spec": {"osImageURL": os_image}});
    match required(
        pools,
        &[Arc::new(serde_json::from_value(config).unwrap())],
        EXPECTED,
    ) {
        Outcome::Done => None,
        Outcome::Waiting(wait) => Some(wait),
        Outcome::Failed(failure) => panic!("{failure}"),
    }
}

fn judge(pools: &[Arc<Pool>]) -> Option<Wait> {
    judge_config(pools, json!({RELEASE_VERSION: "2"}), "os:2")
}

#[test]
fn a_configuration_is_current_by_pull_spec_and_never_by_hash() {
    let hash = "machineconfiguration.openshift.io/generated-by-controller-version";
    for (annotations, os_image, error) in [
        (json!({CONTROLLER_IMAGE: "mcc:2"}), "", None),
        (
            json!({RELEASE_VERSION: "2", hash: "another commit"}),
            "os:2",
            None,
        ),
        (
            json!({RELEASE_VERSION: "2", OS_OVERRIDDEN: "true"}),
            "own",
            None,
        ),
        (
            json!({CONTROLLER_IMAGE: "mcc:1", RELEASE_VERSION: "2"}),
            "os:2",
            Some("controller image mismatch"),
        ),
        (
            json!({CONTROLLER_IMAGE: "mcc:2", RELEASE_VERSION: "1"}),
            "os:2",
            Some("release image version mismatch"),
        ),
        (
            json!({CONTROLLER_IMAGE: "mcc:2"}),
            "os:1",
            Some("osImageURL mismatch"),
        ),
        (
            json!({RELEASE_VERSION: "2"}),
            "",
            Some("osImageURL mismatch"),
        ),
        (json!({}), "os:2", Some("unable to access annotation")),
    ] {
        match (
            judge_config(&[pool("master", |_| ())], annotations.clone(), os_image),
            error,
        ) {
            (None, None) => {}
            (Some(wait), Some(error)) if wait.message().contains(error) => {}
            (wait, _) => panic!("{annotations} {os_image}: {wait:?}"),
        }
    }
}

#[test]
fn updated_counts_only_for_the_spec_that_it_answers() {
    let edits: [fn(&mut Value); 2] = [
        |pool| pool["metadata"]["generation"] = 5.into(),
        |pool| pool["spec"]["configuration"]["name"] = "newer".into(),
    ];
    for edit in edits {
        assert!(
            judge(&[pool("master", edit)])
                .unwrap()
                .message()
                .starts_with("error pool master is not ready")
        );
    }
}

#[test]
fn master_and_labelled_pools_are_required() {
    let master = || pool("master", |_| ());
    let arbiter = pool("arbiter", |pool| {
        pool["metadata"]["labels"] = json!({REQUIRED_FOR_UPGRADE: ""});
        pool["status"]["conditions"] = json!([]);
    });
    assert_eq!(
        judge(&[]).unwrap().message(),
        "pool master does not exist yet"
    );
    assert!(
        judge(&[arbiter, master()])
            .unwrap()
            .message()
            .starts_with("error pool arbiter ")
    );
    assert_eq!(
        judge(&[master(), pool("worker", |pool| degrade(pool, "stuck"))]),
        None
    );
}

#[test]
fn pausing_a_pool_with_nothing_pending_holds_nothing_back() {
    assert_eq!(
        judge(&[pool("master", |pool| pool["spec"]["paused"] = true.into())]),
        None
    );
}

#[test]
fn a_finished_node_is_progress_and_a_flapping_one_is_not() {
    let progress = |updated: u8, ready: u8| {
        let master = pool("master", |pool| {
            pool["status"]["conditions"] = json!([]);
            pool["status"]["updatedMachineCount"] = updated.into();
            pool["status"]["readyMachineCount"] = ready.into();
        });
        judge(&[master]).unwrap().progress().to_owned()
    };
    assert_eq!(progress(1, 0), progress(1, 1));
    assert_ne!(progress(1, 1), progress(2, 1));
}

#[test]
fn one_pools_long_message_does_not_crowd_out_the_next() {
    let pools =
        ["infra", "master"].map(|name| pool(name, |pool| degrade(pool, &"节".repeat(100_000))));
    let wait = judge(&pools).unwrap();
    assert!(wait.message().len() < 2000 && wait.message().contains("; pool master is degraded: "));
    assert!(message(&pools[0]).len() <= plimsoll_conditions::MAX_MESSAGE_BYTES);
}

#[test]
fn a_pool_follows_its_own_stream_and_a_custom_one_the_workers() {
    let available = ["9", "10"].map(|name| json!({"name": name, "osImage": format!("os:{name}")}));
    let status = json!({"status": {"defaultStream": "9", "availableStreams": available}});
    let streams: Streams = serde_json::from_value(status).unwrap();
    let on = |name, stream: &str| {
        pool(name, |pool| {
            pool["spec"]["osImageStream"] = json!({"name": stream})
        })
    };
    for (name, own, expected) in [
        ("master", "", Ok("os:9")),
        ("master", "10", Ok("os:10")),
        ("infra", "", Ok("os:10")),
        ("infra", "9", Ok("os:9")),
        (
            "infra",
            "8",
            Err("OSImageStream cluster has no stream \"8\"".to_owned()),
        ),
    ] {
        assert_eq!(
            streams.os_image(&on(name, own), &[on("worker", "10")]),
            expected
        );
    }
}
