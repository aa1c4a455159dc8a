//! The task `MachineConfiguration`. A daemon fails its node's update if this status lags for two minutes.

use jiff::Timestamp;
use parking_lot::Mutex;
use plimsoll_runtime::{ApiError, Client, FIELD_MANAGER, Request};
use plimsoll_tasks::{Failure, Outcome};
use serde_json::{Value, json};

use super::{
    boot_images::{self, Facts},
    disruption,
};
use crate::{
    controller_config::stale_as_conflict, names::CLUSTER, operand::object,
    watches::machine_configurations,
};

const OPTED_IN: &str = "machineconfiguration.openshift.io/boot-image-updates-opted-in-at";

#[derive(Default)]
pub(crate) struct Writer {
    /// What our last write was made from, and what it said. Sending the same again would change nothing.
    last: Mutex<Option<[Value; 2]>>,
}

impl Writer {
    pub(crate) async fn sync(
        &self,
        client: &Client,
        live: Option<&Value>,
        facts: &Facts<'_>,
    ) -> Result<Outcome, ApiError> {
        let resource = machine_configurations();
        let send = async |request: Request| {
            let reply = client
                .send(&request.query("fieldManager", FIELD_MANAGER))
                .await;
            let reply = reply.map_err(|error| {
                stale_as_conflict(error).context("cannot write MachineConfiguration cluster")
            });
            reply?.json::<Value>()
        };
        let mut live = match live {
            Some(live) => live.clone(),
            None => {
                let mut new = object(resource.api_version(), resource.kind(), "", CLUSTER);
                new["spec"] = json!({"managementState": "Managed"});
                send(Request::create(resource.path("", ""), new.to_string())).await?
            }
        };
        let (path, status) = (resource.path("", CLUSTER), next_status(&live, facts));
        let write = Some([live["metadata"]["resourceVersion"].clone(), status.clone()]);
        if status != live["status"] && *self.last.lock() != write {
            if boot_images::opts_in(&live["spec"], &live["status"], &status) {
                let now = Timestamp::now().strftime("%FT%TZ").to_string();
                let metadata = json!({"resourceVersion": live["metadata"]["resourceVersion"], "annotations": {OPTED_IN: now}});
                live = send(Request::merge_patch(
                    &path,
                    json!({"metadata": metadata}).to_string(),
                ))
                .await?;
            }
            live["status"] = status;
            send(Request::update(path + "/status", live.to_string())).await?;
            *self.last.lock() = write;
        }
        Ok(boot_images::failure(&live["status"])
            .map_or(Outcome::Done, |failure| Failure::new(failure).into()))
    }
}

/// The controller's conditions, and whatever else is there, stay.
fn next_status(live: &Value, facts: &Facts) -> Value {
    let mut status = Value::from(live["status"].as_object().cloned().unwrap_or_default());
    status["observedGeneration"] = live["metadata"]["generation"].clone();
    let policies = disruption::cluster_policies(&live["spec"]["nodeDisruptionPolicy"]);
    status["nodeDisruptionPolicyStatus"] = json!({"clusterPolicies": policies});
    boot_images::fill(&mut status, &live["spec"], facts);
    status
}
