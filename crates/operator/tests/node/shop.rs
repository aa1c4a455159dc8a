//! A component whose operator runs in a real pod, under the RBAC that `render` prints.

use std::{fs, process::Command, time::Duration};

use plimsoll_sandbox::{Image, Node, Process, condition, workspace_root, yaml};
use serde_json::{Value, json};

pub(crate) const PLIMSOLL: &str = env!("CARGO_BIN_EXE_plimsoll");
/// A crash loop takes several rounds of the kubelet's back-off to show.
pub(crate) const LIMIT: Duration = Duration::from_secs(180);

pub(crate) struct Shop<'n> {
    pub(crate) node: &'n Node,
    /// Of the component and its namespace.
    pub(crate) name: String,
    image: String,
}

impl<'n> Shop<'n> {
    pub(crate) async fn new(node: &'n Node, prefix: &str) -> Self {
        let crds = workspace_root().join("deploy/crds");
        node.install_crds(crds).await;
        let program = Image::program(PLIMSOLL);
        Self {
            image: node.push("shop/plimsoll:1", &program).await,
            name: node.namespace(prefix).await,
            node,
        }
    }

    /// A component of one task, whose operand `web` has the component's version.
    pub(crate) async fn render(&self, version: &str, manifests: &[Value]) -> Vec<Value> {
        let folder = tempfile::tempdir().unwrap();
        let write = |file, text: String| fs::write(folder.path().join(file), text).unwrap();
        let tasks = json!([{"name": "All", "manifests": ["all.json"]}]);
        let config = json!({"name": self.name, "operands": {"web": version}, "tasks": tasks});
        write("component.yaml", config.to_string());
        write("all.json", manifests.iter().map(Value::to_string).collect());
        let mut render = Command::new(PLIMSOLL);
        render.args(["component", "render", "--image", &self.image]);
        let render = Process::spawn(render.arg(folder.path()).env("RELEASE_VERSION", version));
        assert!(render.wait().await.success());
        yaml(&render.stdout())
    }

    pub(crate) async fn apply(&self, objects: &[Value]) {
        for object in objects {
            self.node.apply(object).await;
        }
    }

    pub(crate) async fn deploy(&self, version: &str, manifests: &[Value]) {
        self.apply(&self.render(version, manifests).await).await;
    }

    pub(crate) async fn install(&self, version: &str, manifests: &[Value]) {
        self.deploy(version, manifests).await;
        self.settles(version).await;
    }

    pub(crate) async fn settles(&self, version: &str) {
        let args = format!("wait {} --version {version} --timeout 3m", self.name);
        let (code, text) = ask(self.node, &args).await;
        assert_eq!(code, 0, "{text}");
    }

    pub(crate) async fn until(&self, what: &str, test: impl FnMut(&Value) -> bool) -> Value {
        (self.node)
            .wait_for_within(LIMIT, "ClusterOperator", &self.name, what, test)
            .await
    }

    /// Waits until the status says all of `texts`, in a condition or in what it waits for.
    pub(crate) async fn reports(&self, texts: &[&str]) -> Value {
        let has_all = |now: &Value| {
            let [degraded, progressing] = ["Degraded", "Progressing"].map(|c| message(now, c));
            let awaited = now["status"]["extension"]["lastSyncError"].as_str();
            let messages = [degraded, progressing, awaited.unwrap_or_default()].concat();
            texts.iter().all(|text| messages.contains(text))
        };
        self.until(&texts.join(" and "), has_all).await
    }

    pub(crate) fn id(&self, name: &str) -> String {
        format!("{}/{name}", self.name)
    }

    /// Sets the number of the operator's pods, and waits until none of the earlier ones is left.
    pub(crate) async fn scale_operator(&self, replicas: u8) {
        let name = format!("{}-operator", self.name);
        let selector = format!("app.kubernetes.io/name={name}");
        let pods = self.node.pods(&self.name, &selector).await;
        let patch = json!({"spec": {"replicas": replicas}});
        self.node.patch("Deployment", &self.id(&name), patch).await;
        for pod in pods {
            let id = self.id(pod["metadata"]["name"].as_str().unwrap());
            (self.node.wait_for("Pod", &id, "its end", Value::is_null)).await;
        }
    }

    /// Frees the shared node of its pods.
    pub(crate) async fn close(self) {
        self.node.delete("Namespace", &self.name).await;
    }
}

/// The exit code and the output of `plimsoll`.
pub(crate) async fn ask(node: &Node, args: &str) -> (i32, String) {
    let mut command = Command::new(PLIMSOLL);
    let command =
        Process::spawn((command.args(args.split(' '))).env("KUBECONFIG", node.kubeconfig()));
    (command.wait().await.code().unwrap(), command.stdout())
}

pub(crate) fn workload(kind: &str, name: &str, image: &str) -> Value {
    let labels = json!({"app": name});
    let pod = json!({"containers": [{"name": "main", "image": image}]});
    let mut spec = json!({"template": {"metadata": {"labels": labels}, "spec": pod}});
    match kind {
        "Job" => spec["template"]["spec"]["restartPolicy"] = "Never".into(),
        _ => spec["selector"] = json!({"matchLabels": labels}),
    }
    let group = if kind == "Job" { "batch/v1" } else { "apps/v1" };
    json!({"apiVersion": group, "kind": kind, "metadata": {"name": name}, "spec": spec})
}

pub(crate) fn message<'a>(object: &'a Value, type_: &str) -> &'a str {
    let message = condition(object, type_)["message"].as_str();
    message.unwrap_or_default()
}

pub(crate) fn is(object: &Value, type_: &str) -> bool {
    condition(object, type_)["status"] == "True"
}

/// The versions of the operator and of its operand.
pub(crate) fn versions(operator: &Value) -> String {
    let entries = operator["status"]["versions"].as_array().into_iter();
    let entries = entries.flatten().filter_map(|e| e["version"].as_str());
    Vec::from_iter(entries).join(" ")
}
