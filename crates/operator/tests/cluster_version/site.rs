//! A cluster as an installer leaves it, and the operator on it.

use std::{path::Path, process::Command};

use plimsoll_sandbox::{Process, Sandbox, condition};
use serde_json::{Value, json};

use crate::release::{Release, object, with};

/// The user as which the operator runs, in the audit log.
pub(crate) const USER: &str = "cluster-version";
pub(crate) const NAMESPACE: &str = "openshift-cluster-version";
const KINDS: &[&str] = &["clusteroperators", "clusterversions", "featuregates"];

pub(crate) struct Site(Sandbox);

impl std::ops::Deref for Site {
    type Target = Sandbox;

    fn deref(&self) -> &Sandbox {
        &self.0
    }
}

impl std::ops::DerefMut for Site {
    fn deref_mut(&mut self) -> &mut Sandbox {
        &mut self.0
    }
}

impl Site {
    pub(crate) async fn new() -> Self {
        let site = Self(Sandbox::start().await.unwrap());
        site.install_openshift_crds(KINDS).await;
        site.prepared().await
    }

    /// With OpenShift's own CRDs in place of the generated ones.
    pub(crate) async fn with_real_crds(data: &Path) -> Self {
        let site = Self(Sandbox::start().await.unwrap());
        site.install_real_crds(data, KINDS).await;
        site.prepared().await
    }

    async fn prepared(self) -> Self {
        self.apply(&object("v1", "Namespace", NAMESPACE)).await;
        self.create_cluster_version().await;
        self
    }

    pub(crate) async fn create_cluster_version(&self) {
        let spec = json!({"clusterID": "0e5c8b62-5f4e-4c53-9b1a-6d1c7a3f2e90"});
        let version = object("config.openshift.io/v1", "ClusterVersion", "version");
        self.create(&with(version, "spec", spec)).await;
    }

    /// The command that starts the operator of a payload, with upstream's environment.
    pub(crate) fn command(&self, payload: &Path, image: &str) -> Command {
        self.command_with(payload, image, "--enable-auto-update=false")
    }

    pub(crate) fn command_with(&self, payload: &Path, image: &str, auto_update: &str) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_plimsoll"));
        command
            .args(["cluster-version", "start", "--v=2", auto_update])
            .arg(format!("--release-image={image}"))
            .arg("--payload-cache")
            .arg(self.dir().join("payloads"))
            .env("KUBECONFIG", self.kubeconfig_for(USER))
            .env("PAYLOAD_OVERRIDE", payload)
            .env("NODE_NAME", "master-0");
        command
    }

    pub(crate) fn start(&self, release: &Release) -> Process {
        Process::spawn(
            self.command(release.path(), &release.image)
                .arg("--listen="),
        )
    }

    pub(crate) async fn version(&self) -> Value {
        self.get("ClusterVersion", "version").await
    }

    pub(crate) async fn edit_spec(&self, spec: Value) {
        self.patch("ClusterVersion", "version", json!({"spec": spec}))
            .await;
    }

    pub(crate) async fn request_update(&self, image: &str, force: bool) {
        let update = json!({"image": image, "force": force, "version": null});
        self.edit_spec(json!({"desiredUpdate": update})).await;
    }

    /// Waits until a condition, as [`describe`] prints it, contains `text` and answers the current spec.
    pub(crate) async fn reports(&self, type_: &str, text: &str) -> Value {
        let what = format!("{type_} to say {text:?}");
        let test = |version: &Value| {
            describe(version, type_).contains(text)
                && version["status"]["observedGeneration"] == version["metadata"]["generation"]
        };
        self.wait_for("ClusterVersion", "version", &what, test)
            .await
    }

    pub(crate) async fn completes(&self, version: &str) -> Value {
        self.reports("Progressing", &format!("Cluster version is {version}"))
            .await
    }

    /// The value in a ConfigMap of the namespace `shop`, or null.
    pub(crate) async fn value(&self, name: &str) -> Value {
        self.get("ConfigMap", &format!("shop/{name}")).await["data"]["value"].take()
    }

    pub(crate) async fn gets_value(&self, name: &str, value: &str) {
        let test = |map: &Value| map["data"]["value"] == value;
        self.wait_for("ConfigMap", &format!("shop/{name}"), value, test)
            .await;
    }

    /// Waits for an event on the ClusterVersion, and gives its type.
    pub(crate) async fn event(&self, reason: &str) -> Value {
        let find = async || {
            let events = self.list("Event", NAMESPACE).await.into_iter();
            let mut events = events.filter(|e| e["involvedObject"]["kind"] == "ClusterVersion");
            events.find(|event| event["reason"] == reason)
        };
        plimsoll_sandbox::eventually(reason, find).await["type"].take()
    }

    /// Moves the start of a recorded wait into the past. The operator must not be running.
    pub(crate) async fn backdate(&self, image: &str, id: &str, seconds: i64) {
        let since = jiff::Timestamp::now() - jiff::SignedDuration::from_secs(seconds);
        let waits = json!({"image": image, "waits": {id: {"since": since}}}).to_string();
        let patch = json!({"metadata": {"annotations": {"plimsoll.dev/waits": waits}}});
        self.patch("ClusterVersion", "version", patch).await;
    }
}

/// A condition as `Status Reason: message`, or `absent`.
pub(crate) fn describe(object: &Value, type_: &str) -> String {
    let condition = condition(object, type_);
    let [status, reason, message] =
        ["status", "reason", "message"].map(|key| condition[key].as_str().unwrap_or_default());
    match condition {
        Value::Null => "absent".into(),
        _ => format!("{status} {reason}: {message}"),
    }
}

/// The history as `2.0.0 Partial, 1.0.0 Completed`.
pub(crate) fn history(version: &Value) -> String {
    let entries = version["status"]["history"]
        .as_array()
        .into_iter()
        .flatten();
    let entries = entries.map(|entry| format!("{} {}", entry["version"], entry["state"]));
    Vec::from_iter(entries).join(", ").replace('"', "")
}

pub(crate) async fn stop(operator: Process) {
    assert_eq!(operator.terminate().await.code(), Some(0));
}
