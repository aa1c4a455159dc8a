//! What is cached of Nodes and MachineConfigNodes, and which pool a node is in.

use std::{collections::BTreeMap, sync::Arc};

use k8s_openapi::apimachinery::pkg::apis::meta::v1::LabelSelector;
use plimsoll_api::MachineConfigPool as Pool;
use serde::Deserialize;

use crate::names::MASTER;

/// What a MachineConfigNode holds in place of a pool or configuration that is not known yet.
pub(crate) const UNSET: &str = "not-yet-set";

/// The few fields that are cached of a Node.
#[derive(Debug, PartialEq, Eq, Deserialize)]
#[serde(from = "Wire")]
pub(crate) struct NodeSummary {
    pub(crate) name: Box<str>,
    pub(crate) uid: Box<str>,
    /// Lines of `key=value`, which take a fraction of a map's memory.
    labels: Box<str>,
    pub(crate) desired: Option<Box<str>>,
    pub(crate) is_provisioned: bool,
    /// Empty if it runs CoreOS, or has not reported its OS.
    pub(crate) other_os: Box<str>,
}

/// The few fields that are cached of a MachineConfigNode.
#[derive(Debug, PartialEq, Eq, Deserialize)]
#[serde(from = "Wire")]
pub(crate) struct ConfigNodeSummary {
    pub(crate) name: Box<str>,
    pub(crate) owner: Option<Box<str>>,
    pub(crate) pool: Box<str>,
    pub(crate) has_desired: bool,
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

impl From<Wire> for NodeSummary {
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

impl From<Wire> for ConfigNodeSummary {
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

impl NodeSummary {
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
    pub(crate) fn pool<'a>(&self, pools: &'a [Arc<Pool>]) -> Option<&'a str> {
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
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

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
            let node: NodeSummary =
                serde_json::from_value(json!({"metadata": {"labels": labels}})).unwrap();
            assert_eq!(node.pool(&pools), expected, "{labels}");
        }
    }
}
