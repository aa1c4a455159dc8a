//! The task `MachineConfigNode`: one object for each Node, in which its daemon reports.

use std::{collections::HashMap, sync::Arc};

use futures::{StreamExt, stream};
use plimsoll_api::MachineConfigPool as Pool;
use plimsoll_runtime::{ApiError, Client, ErrorKind, FIELD_MANAGER, Request};
use plimsoll_tasks::{Outcome, Wait};
use serde_json::json;

use crate::{
    nodes::{ConfigNodeSummary, NodeSummary, UNSET},
    operand::object,
    watches::machine_config_nodes,
};

/// So that the first pass in a large cluster does not keep the other tasks waiting.
const MAX_WRITES_PER_PASS: usize = 250;
const WRITES_IN_FLIGHT: usize = 8;

/// The request that brings the node's MachineConfigNode up to date, if it is not.
fn correction(
    node: &NodeSummary,
    config_node: Option<&ConfigNodeSummary>,
    pools: &[Arc<Pool>],
) -> Option<Request> {
    let pool = node.pool(pools).unwrap_or(UNSET);
    // Once it is set, the daemon maintains it.
    let desired = node
        .desired
        .as_deref()
        .filter(|_| config_node.is_none_or(|config_node| !config_node.has_desired));
    let is_current = |config_node: &ConfigNodeSummary| {
        *config_node.pool == *pool
            && config_node.owner.as_ref() == Some(&node.uid)
            && desired.is_none()
    };
    if !node.is_provisioned || config_node.is_some_and(is_current) {
        return None;
    }
    let resource = machine_config_nodes();
    let mut wanted = object(resource.api_version(), resource.kind(), "", &node.name);
    wanted["metadata"]["ownerReferences"] =
        json!([{"apiVersion": "v1", "kind": "Node", "name": node.name, "uid": node.uid}]);
    wanted["spec"] = json!({"node": {"name": node.name}, "pool": {"name": pool}});
    if let Some(desired) = desired.or(config_node.is_none().then_some(UNSET)) {
        wanted["spec"]["configVersion"] = json!({"desired": desired});
    }
    let request = match config_node {
        Some(_) => Request::merge_patch(resource.path("", &node.name), wanted.to_string()),
        None => Request::create(resource.path("", ""), wanted.to_string()),
    };
    Some(request.query("fieldManager", FIELD_MANAGER))
}

fn corrections(
    nodes: &[Arc<NodeSummary>],
    config_nodes: &[Arc<ConfigNodeSummary>],
    pools: &[Arc<Pool>],
) -> Vec<Request> {
    let mut orphans: HashMap<_, _> = config_nodes
        .iter()
        .map(|config_node| (&*config_node.name, &**config_node))
        .collect();
    let mut requests = Vec::new();
    for node in nodes {
        let config_node = orphans.remove(&*node.name);
        if requests.len() < MAX_WRITES_PER_PASS {
            requests.extend(correction(node, config_node, pools));
        }
    }
    let deletions = orphans
        .into_keys()
        .map(|name| Request::delete(machine_config_nodes().path("", name), ""));
    requests.extend(deletions.take(MAX_WRITES_PER_PASS - requests.len()));
    requests
}

pub(crate) async fn sync(
    client: &Client,
    nodes: &[Arc<NodeSummary>],
    config_nodes: &[Arc<ConfigNodeSummary>],
    pools: &[Arc<Pool>],
) -> Result<Outcome, ApiError> {
    let requests = corrections(nodes, config_nodes, pools);
    let has_more = requests.len() == MAX_WRITES_PER_PASS;
    let send = |request: Request| async move { client.send(&request).await.map(drop) };
    let replies: Vec<_> = stream::iter(requests)
        .map(send)
        .buffered(WRITES_IN_FLIGHT)
        .collect()
        .await;
    // The watch is behind, and its next event brings another pass.
    let is_stale =
        |error: &ApiError| matches!(error.kind(), ErrorKind::AlreadyExists | ErrorKind::NotFound);
    if let Some(error) = replies
        .into_iter()
        .filter_map(Result::err)
        .find(|error| !is_stale(error))
    {
        return Err(error.context("cannot write a MachineConfigNode"));
    }
    Ok(match has_more {
        true => Wait::new("MachineConfigNodes are being brought up to date").into(),
        false => Outcome::Done,
    })
}
