//! The task `MachineConfigNode`: one object for each Node, in which its daemon reports.

use std::{
    collections::{BTreeMap, HashMap},
    sync::Arc,
};

use futures::{StreamExt, stream};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::LabelSelector;
use plimsoll_api::MachineConfigPool as Pool;
use plimsoll_runtime::{ApiError, Client, ErrorKind, FIELD_MANAGER, Request};
use plimsoll_tasks::{Outcome, Wait};
use serde::Deserialize;
use serde_json::json;

use crate::{operand::object, pools::MASTER, watches::machine_config_nodes};

const UNSET: &str = "not-yet-set";
/// So that the first pass in a large cluster does not keep the other tasks waiting.
const WRITES_A_PASS: usize = 250;
const WRITES_IN_FLIGHT: usize = 8;

/// The little that is kept of a Node.
#[derive(Debug, PartialEq, Eq, Deserialize)]
#[serde(from = "Wire")]
pub(crate) struct Machine {
    pub(super) name: Box<str>,
    uid: Box<str>,
    /// Lines of `key=value`, which take a fraction of a map's memory.
    labels: Box<str>,
    desired: Option<Box<str>>,
    is_provisioned: bool,
    /// Empty if it is CoreOS, or has not said.
    pub(super) other_os: Box<str>,
}

/// The little that is kept of a MachineConfigNode.
#[derive(Debug, PartialEq, Eq, Deserialize)]
#[serde(from = "Wire")]
pub(crate) struct Tracker {
    name: Box<str>,
    owner: Option<Box<str>>,
    pool: Box<str>,
    has_desired: bool,
}

/// Either kind, as it arrives.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Wire {
    metadata: Metadata,
    spec: Spec,
    status: Status,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Metadata {
    name: Box<str>,
    uid: Box<str>,
    labels: BTreeMap<String, String>,
    annotations: Annotations,
    owner_references: Vec<Reference>,
}

#[derive(Default, Deserialize)]
struct Annotations {
    #[serde(rename = "machineconfiguration.openshift.io/desiredConfig")]
    desired: Option<Box<str>>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Reference {
    name: Box<str>,
    uid: Box<str>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Spec {
    pool: Reference,
    config_version: ConfigVersion,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct ConfigVersion {
    desired: String,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Status {
    phase: String,
    node_info: NodeInfo,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct NodeInfo {
    os_image: Box<str>,
}

impl From<Wire> for Machine {
    fn from(
        Wire {
            metadata, status, ..
        }: Wire,
    ) -> Self {
        let labels = metadata
            .labels
            .iter()
            .map(|(key, value)| format!("{key}={value}\n"));
        let os = status.node_info.os_image;
        let is_coreos = os.contains("CoreOS") || os.contains("Fedora Linux");
        Self {
            labels: labels.collect::<String>().into(),
            name: metadata.name,
            uid: metadata.uid,
            desired: metadata.annotations.desired.filter(|name| !name.is_empty()),
            is_provisioned: !matches!(&*status.phase, "Pending" | "Provisioning"),
            other_os: if is_coreos { Box::default() } else { os },
        }
    }
}

impl From<Wire> for Tracker {
    fn from(Wire { metadata, spec, .. }: Wire) -> Self {
        Self {
            name: metadata.name,
            owner: metadata
                .owner_references
                .into_iter()
                .next()
                .map(|owner| owner.uid),
            pool: spec.pool.name,
            has_desired: !matches!(&*spec.config_version.desired, "" | UNSET),
        }
    }
}

impl Machine {
    fn label(&self, key: &str) -> Option<&str> {
        self.labels
            .lines()
            .find_map(|line| line.strip_prefix(key)?.strip_prefix('='))
    }

    /// An empty selector matches nothing, as for the controller.
    fn matches(&self, selector: &LabelSelector) -> bool {
        let labels = selector.match_labels.iter().flatten();
        let terms = selector.match_expressions.iter().flatten().map(|term| {
            let value = self.label(&term.key);
            let is_listed = term
                .values
                .iter()
                .flatten()
                .any(|listed| Some(&**listed) == value);
            match &*term.operator {
                "In" => is_listed,
                "NotIn" => !is_listed,
                "Exists" => value.is_some(),
                _ => value.is_none(),
            }
        });
        let tests = labels
            .map(|(key, value)| self.label(key) == Some(value.as_str()))
            .chain(terms);
        tests.reduce(|all, one| all && one).unwrap_or(false)
    }

    /// `master` comes first, then one custom pool, then `worker`. A node in two custom pools is left alone.
    pub(super) fn pool<'a>(&self, pools: &'a [Arc<Pool>]) -> Option<&'a str> {
        let selects = |pool: &&Arc<Pool>| {
            pool.spec
                .node_selector
                .as_ref()
                .is_some_and(|selector| self.matches(selector))
        };
        let names = pools.iter().filter(selects).map(|pool| pool.name());
        let (built_in, custom): (Vec<_>, Vec<_>) =
            names.partition(|name| [MASTER, "worker"].contains(name));
        match custom[..] {
            _ if self.label("kubernetes.io/os") == Some("windows") => None,
            [_, _, ..] => None,
            _ if built_in.contains(&MASTER) => Some(MASTER),
            _ => custom.first().or(built_in.first()).copied(),
        }
    }

    /// The request that brings the node's MachineConfigNode up to date, if it is not.
    fn correction(&self, tracker: Option<&Tracker>, pools: &[Arc<Pool>]) -> Option<Request> {
        let pool = self.pool(pools).unwrap_or(UNSET);
        // Once it is set, the daemon maintains it.
        let desired = self
            .desired
            .as_deref()
            .filter(|_| tracker.is_none_or(|tracker| !tracker.has_desired));
        let is_current = |tracker: &Tracker| {
            *tracker.pool == *pool && tracker.owner.as_ref() == Some(&self.uid) && desired.is_none()
        };
        if !self.is_provisioned || tracker.is_some_and(is_current) {
            return None;
        }
        let resource = machine_config_nodes();
        let mut wanted = object(resource.api_version(), resource.kind(), "", &self.name);
        wanted["metadata"]["ownerReferences"] =
            json!([{"apiVersion": "v1", "kind": "Node", "name": self.name, "uid": self.uid}]);
        wanted["spec"] = json!({"node": {"name": self.name}, "pool": {"name": pool}});
        if let Some(desired) = desired.or(tracker.is_none().then_some(UNSET)) {
            wanted["spec"]["configVersion"] = json!({"desired": desired});
        }
        let request = match tracker {
            Some(_) => Request::merge_patch(resource.path("", &self.name), wanted.to_string()),
            None => Request::create(resource.path("", ""), wanted.to_string()),
        };
        Some(request.query("fieldManager", FIELD_MANAGER))
    }
}

fn corrections(
    nodes: &[Arc<Machine>],
    trackers: &[Arc<Tracker>],
    pools: &[Arc<Pool>],
) -> Vec<Request> {
    let mut orphans: HashMap<_, _> = trackers
        .iter()
        .map(|tracker| (&*tracker.name, &**tracker))
        .collect();
    let mut requests = Vec::new();
    for node in nodes {
        let tracker = orphans.remove(&*node.name);
        if requests.len() < WRITES_A_PASS {
            requests.extend(node.correction(tracker, pools));
        }
    }
    let deletions = orphans
        .into_keys()
        .map(|name| Request::delete(machine_config_nodes().path("", name), ""));
    requests.extend(deletions.take(WRITES_A_PASS - requests.len()));
    requests
}

pub(crate) async fn sync(
    client: &Client,
    nodes: &[Arc<Machine>],
    trackers: &[Arc<Tracker>],
    pools: &[Arc<Pool>],
) -> Result<Outcome, ApiError> {
    let requests = corrections(nodes, trackers, pools);
    let has_more = requests.len() == WRITES_A_PASS;
    let send = |request: Request| async move { client.send(&request).await.map(drop) };
    let replies: Vec<_> = stream::iter(requests)
        .map(send)
        .buffered(WRITES_IN_FLIGHT)
        .collect()
        .await;
    // The watch is behind, and its next event brings another pass.
    let is_overtaken =
        |error: &ApiError| matches!(error.kind(), ErrorKind::AlreadyExists | ErrorKind::NotFound);
    if let Some(error) = replies
        .into_iter()
        .filter_map(Result::err)
        .find(|error| !is_overtaken(error))
    {
        return Err(error.context("cannot write a MachineConfigNode"));
    }
    Ok(match has_more {
        true => Wait::new("MachineConfigNodes are being brought up to date").into(),
        false => Outcome::Done,
    })
}

#[cfg(test)]
mod tests {
    use serde_json::Value;

    use super::*;

    #[test]
    fn a_node_has_one_primary_pool() {
        let pool = |name: &str, selector: Value| {
            Arc::new(
                serde_json::from_value(
                    json!({"metadata": {"name": name}, "spec": {"nodeSelector": selector}}),
                )
                .unwrap(),
            )
        };
        let mut pools = Vec::from(
            ["infra", "master", "worker"]
                .map(|name| pool(name, json!({"matchLabels": {name: ""}}))),
        );
        pools.push(pool(
            "gpu",
            json!({"matchExpressions": [{"key": "gpu", "operator": "In", "values": ["big"]}]}),
        ));
        pools.push(pool("empty", json!({})));
        for (labels, expected) in [
            (
                json!({"worker": "", "gpu": "small", "infrared": ""}),
                Some("worker"),
            ),
            (json!({"worker": "", "gpu": "big"}), Some("gpu")),
            (
                json!({"worker": "", "master": "", "infra": ""}),
                Some("master"),
            ),
            (json!({"worker": "", "gpu": "big", "infra": ""}), None),
            (json!({"worker": "", "kubernetes.io/os": "windows"}), None),
            (json!({}), None),
        ] {
            let node: Machine =
                serde_json::from_value(json!({"metadata": {"labels": labels}})).unwrap();
            assert_eq!(node.pool(&pools), expected, "{labels}");
        }
    }
}
