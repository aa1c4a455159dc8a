//! States to start from.

use std::path::{Path, PathBuf};

use jiff::{SignedDuration, Timestamp};
use plimsoll_inspect::{
    source::{Dump, Kind, Scope, Snapshot},
    term::{Page, Terminal},
};
use serde_json::{Value, json};

/// An invented cluster, late in an update from 4.21.6 to 4.22.0.
pub(crate) fn example_dir() -> PathBuf {
    plimsoll_sandbox::workspace_root().join("examples/saved-cluster")
}

#[cfg(test)]
pub(crate) fn read(dir: &Path) -> Snapshot {
    Dump::read(dir, Scope::Release).unwrap().snapshot().unwrap()
}

/// The example's objects, to be changed before a report is made.
pub(crate) struct Cluster(pub(crate) Vec<Value>);

#[cfg(test)]
impl Cluster {
    pub(crate) fn updating() -> Self {
        let dump = Dump::read(&example_dir(), Scope::Release).unwrap();
        Self(dump.objects().map(|(_, object)| object.clone()).collect())
    }

    /// Every manifest is applied and every operator is healthy; three nodes are still behind.
    pub(crate) fn control_plane_done() -> Self {
        let mut cluster = Self::updating();
        let status = &mut cluster.get("version")["status"];
        status["history"][0]["state"] = "Completed".into();
        status["history"][0]["completionTime"] = "2026-03-12T14:50:00Z".into();
        cluster.set(
            "version",
            "Progressing",
            "False",
            "Cluster version is 4.22.0",
        );
        cluster.get("machine-config")["status"]["versions"][0]["version"] = "4.22.0".into();
        cluster.set("machine-config", "Progressing", "False", "");
        cluster.set("ingress", "Degraded", "False", "");
        cluster.get("gpu")["spec"]["paused"] = false.into();
        cluster
    }

    pub(crate) fn at_rest() -> Self {
        let mut cluster = Self::control_plane_done();
        for (name, pool) in [
            ("master-2", "master"),
            ("worker-3", "worker"),
            ("gpu-0", "gpu"),
        ] {
            let config = format!("rendered-{pool}-new");
            for (key, value) in [
                ("currentConfig", &*config),
                ("desiredConfig", &config),
                ("state", "Done"),
            ] {
                cluster.annotate(name, key, value);
            }
            cluster.get(name)["spec"] = json!({});
            cluster.set(name, "Ready", "True", "");
            let status = &mut cluster.get(pool)["status"];
            status["updatedMachineCount"] = status["machineCount"].clone();
            cluster.set(pool, "Updating", "False", "");
        }
        cluster
    }

    pub(crate) fn get(&mut self, name: &str) -> &mut Value {
        self.0
            .iter_mut()
            .find(|object| object["metadata"]["name"] == name)
            .unwrap()
    }

    /// Sets a condition, as of four minutes ago.
    pub(crate) fn set(&mut self, name: &str, type_: &str, status: &str, message: &str) {
        let conditions = self.get(name)["status"]["conditions"]
            .as_array_mut()
            .unwrap();
        conditions.retain(|condition| condition["type"] != type_);
        conditions.push(json!({
            "type": type_, "status": status, "message": message, "lastTransitionTime": "2026-03-12T14:50:00Z",
        }));
    }

    pub(crate) fn annotate(&mut self, node: &str, key: &str, value: &str) {
        self.get(node)["metadata"]["annotations"]
            [format!("machineconfiguration.openshift.io/{key}")] = value.into();
    }

    pub(crate) fn without(mut self, kinds: &[Kind]) -> Self {
        self.0
            .retain(|object| kinds.iter().all(|kind| object["kind"] != kind.to_string()));
        self
    }

    pub(crate) fn snapshot(&self) -> Snapshot {
        let mut snapshot = Snapshot::new("2026-03-12T14:54:00Z".parse().unwrap());
        for object in &self.0 {
            let kind = Kind::ALL
                .iter()
                .find(|kind| object["kind"] == kind.to_string());
            let _ = snapshot.put(*kind.unwrap(), object);
        }
        snapshot
    }
}

/// The example's operators as components on plain Kubernetes, with no release and no pools.
pub(crate) fn plain_kubernetes() -> Cluster {
    let mut cluster = Cluster::updating();
    cluster.0.retain(|object| {
        object["kind"] == "ClusterOperator" && object["metadata"]["name"] != "machine-config"
    });
    for operator in &mut cluster.0 {
        operator["metadata"]["annotations"] = json!({});
    }
    cluster
}

pub(crate) fn text(page: &Page) -> String {
    Terminal::plain().with_width(100).draw(page)
}

pub(crate) fn time(seconds: i64) -> Timestamp {
    Timestamp::UNIX_EPOCH + SignedDuration::from_secs(1_800_000_000 + seconds)
}

/// A ClusterOperator that keeps every rule, at rest at version 1.
pub(crate) fn good_operator() -> Value {
    let condition = |type_, status| json!({"type": type_, "status": status, "reason": "AsExpected", "lastTransitionTime": time(0)});
    json!({
        "metadata": {"name": "dns", "uid": "a"},
        "status": {
            "conditions": [condition("Available", "True"), condition("Progressing", "False"), condition("Degraded", "False")],
            "versions": [{"name": "operator", "version": "1"}],
            "relatedObjects": [
                {"group": "", "resource": "namespaces", "name": "dns"},
                {"group": "apps", "resource": "daemonsets", "namespace": "dns", "name": "dns"},
            ],
        },
    })
}
