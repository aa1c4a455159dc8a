//! What the pool simulator sees of the cluster.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;

use super::{API_VERSION, MCO_NAMESPACE};
use crate::{
    cluster::{items, text},
    feed::Change,
};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Kind {
    ControllerConfig,
    Deployment,
    MachineConfig,
    Node,
    Pool,
    Configuration,
    ConfigurationCrd,
    Streams,
}

impl Kind {
    pub(super) const ALL: [Self; 8] = [
        Self::ControllerConfig,
        Self::Deployment,
        Self::MachineConfig,
        Self::Node,
        Self::Pool,
        Self::Configuration,
        Self::ConfigurationCrd,
        Self::Streams,
    ];

    pub(super) fn collection(self) -> String {
        match self {
            Self::ControllerConfig => format!("/apis/{API_VERSION}/controllerconfigs"),
            Self::Deployment => format!("/apis/apps/v1/namespaces/{MCO_NAMESPACE}/deployments"),
            Self::MachineConfig => format!("/apis/{API_VERSION}/machineconfigs"),
            Self::Node => "/api/v1/nodes".to_owned(),
            Self::Pool => format!("/apis/{API_VERSION}/machineconfigpools"),
            Self::Configuration => {
                "/apis/operator.openshift.io/v1/machineconfigurations".to_owned()
            }
            Self::ConfigurationCrd => {
                "/apis/apiextensions.k8s.io/v1/customresourcedefinitions".to_owned()
            }
            Self::Streams => format!("/apis/{API_VERSION}/osimagestreams"),
        }
    }

    pub(super) fn query(self) -> &'static str {
        match self {
            Self::ConfigurationCrd => {
                "fieldSelector=metadata.name%3Dmachineconfigurations.operator.openshift.io"
            }
            _ => "",
        }
    }
}

pub(super) struct Write {
    pub(super) kind: Kind,
    pub(super) method: &'static str,
    pub(super) path: String,
    pub(super) body: Value,
}

impl Write {
    /// `path` is an object's name, perhaps followed by `/status`.
    pub(super) fn new(method: &'static str, kind: Kind, path: &str, body: Value) -> Self {
        Self {
            kind,
            method,
            path: format!("{}/{path}", kind.collection()),
            body,
        }
    }
}

/// The controller that is running.
pub(super) struct Controller {
    pub(super) image: String,
    pub(super) payload_version: Option<String>,
}

#[derive(Default)]
pub(super) struct Snapshot {
    objects: [BTreeMap<String, Value>; Kind::ALL.len()],
    listed: BTreeSet<Kind>,
    pub(super) controller: Option<Controller>,
}

impl Snapshot {
    pub(super) fn note(&mut self, kind: Kind, change: Change) {
        match change {
            Change::Put(object) => self.put(kind, object),
            Change::Deleted(object) => drop(self.objects[kind as usize].remove(name(&object))),
            Change::Listed => drop(self.listed.insert(kind)),
        }
    }

    /// The reply to a write can be ahead of the watch, so the newer revision stays.
    pub(super) fn put(&mut self, kind: Kind, mut object: Value) {
        let revision = |object: &Value| {
            text(&object["metadata"]["resourceVersion"])
                .parse::<u64>()
                .ok()
        };
        if self.get(kind, name(&object)).and_then(revision) < revision(&object) {
            object["metadata"]["managedFields"].take();
            self.objects[kind as usize].insert(name(&object).to_owned(), object);
        }
    }

    pub(super) fn is_listed(&self) -> bool {
        self.listed.len() == Kind::ALL.len()
    }

    pub(super) fn get(&self, kind: Kind, name: &str) -> Option<&Value> {
        self.objects[kind as usize].get(name)
    }

    pub(super) fn all(&self, kind: Kind) -> impl Iterator<Item = &Value> {
        self.objects[kind as usize].values()
    }

    /// The old controller runs until the new one has rolled out.
    pub(super) fn notice_controller(&mut self) {
        let Some(deployment) = self.get(Kind::Deployment, "machine-config-controller") else {
            return;
        };
        let status = &deployment["status"];
        let counts = ["replicas", "updatedReplicas", "readyReplicas"];
        if status["observedGeneration"] == deployment["metadata"]["generation"]
            && counts
                .iter()
                .all(|count| status[count] == deployment["spec"]["replicas"])
        {
            let container = &deployment["spec"]["template"]["spec"]["containers"][0];
            let version = items(&container["args"])
                .iter()
                .find_map(|arg| text(arg).strip_prefix("--payload-version="));
            self.controller = Some(Controller {
                image: text(&container["image"]).to_owned(),
                payload_version: version.map(str::to_owned),
            });
        }
    }
}

pub(super) fn name(object: &Value) -> &str {
    text(&object["metadata"]["name"])
}

/// Whether a label selector matches. An absent or empty one matches nothing, as for pools.
pub(super) fn selects(selector: &Value, object: &Value) -> bool {
    let labels = &object["metadata"]["labels"];
    let equalities = selector["matchLabels"]
        .as_object()
        .into_iter()
        .flatten()
        .map(|(key, value)| labels[key] == *value);
    let expressions = items(&selector["matchExpressions"])
        .iter()
        .map(|expression| {
            let label = &labels[text(&expression["key"])];
            match text(&expression["operator"]) {
                "In" => items(&expression["values"]).contains(label),
                "NotIn" => !items(&expression["values"]).contains(label),
                "Exists" => !label.is_null(),
                _ => label.is_null(),
            }
        });
    equalities
        .chain(expressions)
        .reduce(|all, one| all && one)
        .unwrap_or(false)
}
