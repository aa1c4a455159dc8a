//! One component, in a namespace of its own.

use std::{
    fs,
    path::{Path, PathBuf},
    process::Command,
};

use plimsoll_sandbox::{
    Cluster, Kubelet, Process, Proxy, Recorder, Sandbox, condition, eventually,
};
use serde_json::{Value, json};
use tempfile::TempDir;

pub(crate) const PLIMSOLL: &str = env!("CARGO_BIN_EXE_plimsoll");
pub(crate) const STATE: &str = "plimsoll.dev/state";
pub(crate) const LEASE: &str = "plimsoll.dev/lease";

pub(crate) struct Site {
    pub(crate) cluster: Cluster,
    /// Of the component, its namespace, and the operator's user.
    pub(crate) name: String,
    pub(crate) kubelet: Kubelet,
    pub(crate) kubeconfig: PathBuf,
    folder: TempDir,
}

/// A workload whose image is the operand `web`.
pub(crate) fn workload(kind: &str, name: &str) -> String {
    let replicas = if kind == "DaemonSet" {
        ""
    } else {
        "replicas: 2"
    };
    format!(
        "apiVersion: apps/v1
kind: {kind}
metadata: {{name: {name}}}
spec:
  {replicas}
  selector: {{matchLabels: {{app: {name}}}}}
  template:
    metadata: {{labels: {{app: {name}}}}}
    spec:
      containers:
      - {{name: main, image: '{{{{ .Operands.web }}}}'}}
"
    )
}

pub(crate) fn config_map(key: &str, value: &str) -> String {
    format!(
        "{{apiVersion: v1, kind: ConfigMap, metadata: {{name: settings}}, data: {{'{key}': '{value}'}}}}"
    )
}

/// `True/AsExpected: Cluster has deployed 1.0`.
pub(crate) fn reads(operator: &Value, r#type: &str) -> String {
    let field = |key| {
        condition(operator, r#type)[key]
            .as_str()
            .unwrap_or_default()
    };
    format!(
        "{}/{}: {}",
        field("status"),
        field("reason"),
        field("message")
    )
}

pub(crate) fn is(operator: &Value, r#type: &str) -> bool {
    condition(operator, r#type)["status"] == "True"
}

pub(crate) fn version<'a>(operator: &'a Value, name: &str) -> &'a str {
    let versions = operator["status"]["versions"]
        .as_array()
        .into_iter()
        .flatten();
    versions
        .filter(|entry| entry["name"] == name)
        .find_map(|entry| entry["version"].as_str())
        .unwrap_or_default()
}

pub(crate) fn awaited(operator: &Value) -> &str {
    operator["status"]["extension"]["lastSyncError"]
        .as_str()
        .unwrap_or_default()
}

impl Site {
    /// The task `Config` holds a ConfigMap, and then `Web` a Deployment.
    pub(crate) async fn new() -> Self {
        let cluster = Sandbox::shared().await.unwrap();
        cluster.install_openshift_crds(&["clusteroperators"]).await;
        Self::on(cluster).await
    }

    pub(crate) async fn on(cluster: Cluster) -> Self {
        let name = cluster.namespace("shop").await;
        let (kubelet, kubeconfig) = (cluster.kubelet(&name), cluster.kubeconfig_for(&name));
        let site = Self {
            cluster,
            name,
            kubelet,
            kubeconfig,
            folder: TempDir::new().unwrap(),
        };
        site.write("config.yaml", &config_map("greeting", "hello"));
        site.write("web.yaml.gotmpl", &workload("Deployment", "web"));
        site.release("web:1");
        site
    }

    /// With no wait or failure standing, the extension only names the Lease.
    pub(crate) fn extension_at_rest(&self) -> Value {
        json!({LEASE: self.id(&self.name)})
    }

    pub(crate) fn folder(&self) -> &Path {
        self.folder.path()
    }

    pub(crate) fn write(&self, file: &str, text: &str) {
        let draft = self.folder().join(".draft");
        fs::write(&draft, text).unwrap();
        fs::rename(draft, self.folder().join(file)).unwrap();
    }

    pub(crate) fn release(&self, image: &str) {
        self.describe(
            image,
            "[{name: Config, manifests: [config.yaml]}, {name: Web, manifests: [web.yaml.gotmpl]}]",
        );
    }

    pub(crate) fn describe(&self, image: &str, tasks: &str) {
        self.write(
            "component.yaml",
            &format!(
                "name: {}\noperands: {{web: '{image}'}}\ntasks: {tasks}\n",
                self.name
            ),
        );
    }

    /// Send the operator's requests through a proxy from now on.
    pub(crate) async fn proxy(&mut self) -> Proxy {
        let proxy = self.cluster.proxy(&self.kubeconfig).await;
        self.kubeconfig = proxy.kubeconfig().to_owned();
        proxy
    }

    pub(crate) fn command(&self, version: &str) -> Command {
        let mut command = Command::new(PLIMSOLL);
        command.args(["component", "start"]).arg(self.folder());
        command
            .env("RELEASE_VERSION", version)
            .env("KUBECONFIG", &self.kubeconfig);
        command
    }

    pub(crate) fn start(&self, version: &str) -> Process {
        Process::spawn(&self.command(version))
    }

    pub(crate) async fn install(&self) -> Process {
        let operator = self.start("1.0");
        self.settled("1.0").await;
        operator
    }

    pub(crate) async fn until(&self, what: &str, test: impl FnMut(&Value) -> bool) -> Value {
        self.cluster
            .wait_for("ClusterOperator", &self.name, what, test)
            .await
    }

    pub(crate) async fn settled(&self, wanted: &str) -> Value {
        self.until("settled", |now| {
            version(now, "operator") == wanted && !is(now, "Progressing") && !is(now, "Degraded")
        })
        .await
    }

    pub(crate) async fn failing(&self, reason: &str) -> Value {
        self.until(reason, |now| condition(now, "Degraded")["reason"] == reason)
            .await
    }

    pub(crate) async fn awaiting(&self, text: &str) -> Value {
        self.until(text, |now| awaited(now).contains(text)).await
    }

    pub(crate) async fn history(&self) -> Recorder {
        self.cluster.record("ClusterOperator", &self.name).await
    }

    pub(crate) fn id(&self, name: &str) -> String {
        format!("{}/{name}", self.name)
    }

    /// Edit the ConfigMap and see it put back, so that the operator has dealt with all that came before.
    pub(crate) async fn round_trip(&self) {
        let id = self.id("settings");
        self.cluster
            .patch(
                "ConfigMap",
                &id,
                serde_json::json!({"data": {"greeting": "edited"}}),
            )
            .await;
        self.cluster
            .wait_for("ConfigMap", &id, "the repair", |map| {
                map["data"]["greeting"] == "hello"
            })
            .await;
    }

    /// The ClusterOperator's events as `reason: message`, once there are `count`.
    pub(crate) async fn events(&self, count: usize) -> Vec<String> {
        eventually("the events", || async {
            let all = self.cluster.list("Event", "default").await;
            let ours = all
                .iter()
                .filter(|event| event["involvedObject"]["name"] == *self.name);
            let line = |event: &Value| {
                format!(
                    "{}: {}",
                    event["reason"].as_str().unwrap(),
                    event["message"].as_str().unwrap()
                )
            };
            Some(
                ours.map(|event| line(event).replace(&self.name, "shop"))
                    .collect::<Vec<_>>(),
            )
            .filter(|lines| lines.len() >= count)
        })
        .await
    }
}
