//! Looks at real pods, and kills their containers.

use std::fmt::Write;

use serde_json::Value;

use super::{Node, runtime};
use crate::{
    Cluster,
    cluster::{items, name_of, text},
    error::must,
};

impl Cluster {
    /// The pods that match a label selector in a namespace. `""` stands for any of either.
    pub async fn pods(&self, namespace: &str, selector: &str) -> Vec<Value> {
        let path = must(self.served("Pod").await).collection(namespace);
        let selector: String = form_urlencoded::byte_serialize(selector.as_bytes()).collect();
        let path = format!("{path}?labelSelector={selector}");
        items(&must(self.request("GET", &path, None).await)["items"]).to_vec()
    }

    /// What the containers of the pod `namespace/name` have printed: each one's previous run, if
    /// the kubelet still has it, and then its present one.
    pub async fn logs(&self, pod: &str) -> String {
        let (path, pod) = (self.path("Pod", pod).await, self.get("Pod", pod).await);
        let mut logs = String::new();
        for container in containers(&pod) {
            let name = text(&container["name"]);
            // While a container waits for its restart, its present run is its previous one.
            let waits = !container["state"]["waiting"].is_null();
            for previous in [true, false].into_iter().skip(waits.into()) {
                let path = format!("{path}/log?container={name}&previous={previous}");
                match self.request("GET", &path, None).await {
                    Ok(Value::String(log)) => logs.push_str(&log),
                    Ok(line) => logs.push_str(&format!("{line}\n")),
                    Err(_) => {}
                }
            }
        }
        logs
    }

    /// Each pod's state and last lines, for the reader of a failed test.
    pub(super) async fn describe_pods(&self) -> String {
        let mut report = String::new();
        for pod in self.pods("", "").await {
            let name = name_of(&pod);
            let _ = writeln!(report, "---- pod {name}: {} ----", pod["status"]["phase"]);
            for container in containers(&pod) {
                let [name, state, restarts] =
                    ["name", "state", "restartCount"].map(|key| &container[key]);
                let _ = writeln!(report, "{name}: {state}, {restarts} restarts");
            }
            let logs = self.logs(&name).await;
            let lines: Vec<_> = logs.lines().collect();
            let _ = writeln!(
                report,
                "{}",
                lines[lines.len().saturating_sub(40)..].join("\n")
            );
        }
        report
    }
}

impl Node {
    /// Sends SIGKILL to the running containers of the pod `namespace/name`. The pod stays, and the
    /// kubelet restarts them. Returns whether any was running.
    pub async fn kill_container(&self, pod: &str) -> bool {
        let (pod, mut killed) = (self.get("Pod", pod).await, false);
        for container in containers(&pod) {
            if let Some(id) = text(&container["containerID"]).strip_prefix("containerd://") {
                let mut runc = runtime::command(self.connection.runtime, "runc");
                runc.args(["--root=/run/containerd/runc/k8s.io", "kill", id, "KILL"]);
                killed |= self.run(&mut runc).await.status.success();
            }
        }
        killed
    }
}

fn containers(pod: &Value) -> impl Iterator<Item = &Value> {
    ["initContainerStatuses", "containerStatuses"]
        .into_iter()
        .flat_map(|list| items(&pod["status"][list]))
}
