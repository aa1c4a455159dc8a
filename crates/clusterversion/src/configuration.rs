//! The ClusterVersionOperator `cluster`, which sets the operator's log level.

use std::time::Duration;

use plimsoll_runtime::{Client, Query, Request, Resource, Trigger, Watch, request_log_level};
use plimsoll_tasks::Backoff;
use serde_json::{Value, json};
use tracing::Level;

const NAME: &str = "cluster";

/// Follows the object until the future is dropped.
pub(crate) async fn follow(client: Client) {
    let resource = Resource::new(
        "operator.openshift.io/v1alpha1",
        "ClusterVersionOperator",
        "clusterversionoperators",
    );
    let (path, changed) = (resource.path("", NAME) + "/status", Trigger::new());
    let watch = Watch::<Value>::start(&client, Query::new(resource).name(NAME), &changed);
    let mut backoff = Backoff::new(Duration::from_millis(100), Duration::from_secs(30));
    loop {
        changed.fired().await;
        let Ok(found) = watch.get("", NAME) else {
            continue;
        };
        let object = found.unwrap_or_default();
        request_log_level(match object["spec"]["operatorLogLevel"].as_str() {
            Some("Debug") => Some(Level::DEBUG),
            Some("Trace" | "TraceAll") => Some(Level::TRACE),
            _ => None,
        });
        let generation = &object["metadata"]["generation"];
        if *generation == object["status"]["observedGeneration"] {
            continue;
        }
        let patch = json!({"status": {"observedGeneration": generation}});
        match (client.send(&Request::merge_patch(&path, patch.to_string()))).await {
            Ok(_) => backoff.reset(),
            Err(error) => {
                tracing::warn!("cannot write the ClusterVersionOperator's status: {error}");
                tokio::time::sleep(backoff.next_delay()).await;
                changed.fire();
            }
        }
    }
}
