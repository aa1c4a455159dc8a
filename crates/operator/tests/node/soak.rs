//! One round of the soak's lane on the real node, and proof that its check can fail.

use plimsoll_sandbox::node_or_skip;
use plimsoll_soak::{PodLane, Promise, Tally};
use serde_json::json;

#[tokio::test]
async fn an_update_outlasts_killed_containers_and_a_version_that_does_not_run_is_caught() {
    let (node, tally) = (node_or_skip!(), Tally::default());
    let binary = env!("CARGO_BIN_EXE_plimsoll").as_ref();
    let kept = |result: Result<_, plimsoll_soak::Violation>| result.map_err(|v| v.to_string());
    let mut lane = PodLane::install(&node, binary, &tally).await.unwrap();
    assert_eq!(kept(lane.update(1).await), Ok(()));
    let counts = tally.counts();
    assert_eq!(counts["versions reported"], 6, "{counts:?}");
    let is_fault = |name: &str| name.ends_with("killed") || name.ends_with("deleted");
    assert!(
        counts
            .iter()
            .any(|(name, count)| is_fault(name) && *count > 0),
        "{counts:?}"
    );

    let forged = json!({"versions": [{"name": "operator", "version": "2.0.0"}]});
    node.patch_status("ClusterOperator", "storefront", forged)
        .await;
    let violation = lane.judge().await.unwrap_err();
    assert_eq!(violation.promise(), Promise::Running, "{violation}");
}
