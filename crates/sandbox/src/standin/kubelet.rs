//! Reports on workloads as their controllers would, if there were nodes.

use std::collections::HashMap;

use serde_json::Value;

use super::{
    reporter::{Reporter, Script},
    workloads,
};
use crate::{
    Cluster,
    cluster::{name_of, text},
    condition,
    discovery::Served,
};

/// How a workload's rollout goes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Rollout {
    /// Every pod is new and ready; a Job succeeds, unless it is suspended.
    #[default]
    Complete,
    /// Nothing is reported, so a new generation is not observed.
    Unobserved,
    /// The generation is observed and no new pod becomes ready. As many old pods keep serving as the
    /// update strategy allows; a Job runs on.
    Hold,
    /// As `Hold`, but a Deployment reads `ProgressDeadlineExceeded` and a Job fails. The other kinds
    /// have no such status.
    Fail,
    /// Every pod is new and one is not ready, as while a node reboots.
    ShortOfOne,
    /// No pod is ready.
    Down,
}

/// Reports on Deployments, DaemonSets, StatefulSets and Jobs until it is dropped. It creates no pods.
#[derive(Debug)]
pub struct Kubelet(Reporter<Plan>);

#[derive(Debug)]
struct Plan {
    default: Rollout,
    named: HashMap<String, Rollout>,
    nodes: i64,
}

impl Cluster {
    /// Starts completing every rollout in a namespace, or in all for `""`.
    pub fn kubelet(&self, namespace: &str) -> Kubelet {
        let kinds = [
            ("apps/v1", "deployments"),
            ("apps/v1", "daemonsets"),
            ("apps/v1", "statefulsets"),
            ("batch/v1", "jobs"),
        ];
        let kinds = kinds.map(|(api_version, plural)| Served {
            api_version: api_version.into(),
            plural: plural.into(),
            namespaced: true,
        });
        let plan = Plan {
            default: Rollout::Complete,
            named: HashMap::new(),
            nodes: 3,
        };
        Kubelet(Reporter::start(self, kinds.into(), namespace, plan))
    }
}

impl Kubelet {
    /// Sets how a workload goes from now on. It is named `namespace/name`, or `name` in any namespace.
    pub fn set(&self, name: &str, rollout: Rollout) {
        self.0
            .edit(|plan| plan.named.extend([(name.to_owned(), rollout)]));
    }

    /// Sets how the workloads go that were not named.
    pub fn set_default(&self, rollout: Rollout) {
        self.0.edit(|plan| plan.default = rollout);
    }

    /// Sets how many pods a DaemonSet wants; 3 at first.
    pub fn set_nodes(&self, nodes: u32) {
        self.0.edit(|plan| plan.nodes = nodes.into());
    }

    /// Short for [`Rollout::Hold`].
    pub fn hold(&self, name: &str) {
        self.set(name, Rollout::Hold);
    }

    /// Short for [`Rollout::Fail`].
    pub fn fail(&self, name: &str) {
        self.set(name, Rollout::Fail);
    }

    /// Short for [`Rollout::Complete`].
    pub fn release(&self, name: &str) {
        self.set(name, Rollout::Complete);
    }
}

impl Plan {
    fn rollout(&self, object: &Value) -> Rollout {
        let named = self
            .named
            .get(&name_of(object))
            .or_else(|| self.named.get(text(&object["metadata"]["name"])));
        named.copied().unwrap_or(self.default)
    }
}

impl Script for Plan {
    fn report_key(&self, object: &Value) -> Option<String> {
        let rollout = self.rollout(object);
        let finished = ["Complete", "Failed"]
            .iter()
            .any(|end| condition(object, end)["status"] == "True");
        // Holding or failing is for a rollout. One that is over stays so until the next generation.
        let over = matches!(rollout, Rollout::Hold | Rollout::Fail) && rolled_out(object);
        let nodes = if object["status"]["desiredNumberScheduled"].is_null() {
            0
        } else {
            self.nodes
        };
        (rollout != Rollout::Unobserved && !finished && !over)
            .then(|| format!("{rollout:?} {nodes}"))
    }

    fn status(&self, plural: &str, object: &Value) -> Value {
        let rollout = self.rollout(object);
        match plural {
            "deployments" => workloads::deployment(object, rollout),
            "daemonsets" => workloads::daemon_set(object, rollout, self.nodes),
            "statefulsets" => workloads::stateful_set(object, rollout),
            _ => workloads::job(object, rollout),
        }
    }
}

fn rolled_out(object: &Value) -> bool {
    let status = &object["status"];
    let wanted = if status["desiredNumberScheduled"].is_null() {
        &object["spec"]["replicas"]
    } else {
        &status["desiredNumberScheduled"]
    };
    let all = |fields: [&str; 2]| fields.iter().any(|field| status[field] == *wanted);
    status["observedGeneration"] == object["metadata"]["generation"]
        && all(["updatedReplicas", "updatedNumberScheduled"])
        && all(["readyReplicas", "numberReady"])
        && (status["replicas"] == *wanted || !status["desiredNumberScheduled"].is_null())
}
