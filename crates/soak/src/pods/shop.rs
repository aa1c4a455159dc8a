//! A release that runs in real pods: the cluster-version operator, and two components.

use std::{
    cell::Cell,
    fs,
    path::{Path, PathBuf},
    process::Command,
};

use plimsoll_sandbox::{Image, Layer, Node, Workload, workspace_root, yaml};
use serde_json::{Value, json};

use crate::subject::write;

pub(super) const OPERATOR_NAMESPACE: &str = "openshift-cluster-version";
/// The repository of the release image, which the cluster-version operator runs.
pub(super) const RELEASE: &str = "release";

/// A workload of a component. Its name is also that of its image, whose tag is the version.
pub(super) struct Operand {
    pub(super) name: &'static str,
    pub(super) kind: &'static str,
    pub(super) pods: usize,
}

/// Each component in the order of its run level, and its tasks. Its namespace has its name.
pub(super) const COMPONENTS: [(&str, [Operand; 2]); 2] = [
    (
        "database",
        [
            operand("migrate", "Job", 1),
            operand("store", "StatefulSet", 1),
        ],
    ),
    (
        "storefront",
        [
            operand("web", "Deployment", 2),
            operand("agent", "DaemonSet", 1),
        ],
    ),
];

const fn operand(name: &'static str, kind: &'static str, pods: usize) -> Operand {
    Operand { name, kind, pods }
}

/// What is wrong with a release.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Flaw {
    /// The image of this operand has not been pushed.
    MissingImage(&'static str),
    /// The container of this operand exits at once with this code.
    Exits(&'static str, u8),
}

/// Publishes releases to a node's registry, and asks its cluster for them.
///
/// The component `database` runs the Job `migrate` and the StatefulSet `store`. At the next run
/// level, `storefront` runs the Deployment `web` and the DaemonSet `agent`. Each component's
/// operator and RBAC are what `plimsoll component render` prints.
#[derive(Debug)]
pub struct Shop<'a> {
    node: &'a Node,
    binary: PathBuf,
    published: Cell<u16>,
}

impl<'a> Shop<'a> {
    /// `binary` is `plimsoll`.
    pub fn new(node: &'a Node, binary: &Path) -> Self {
        Self {
            node,
            binary: binary.to_owned(),
            published: Cell::new(0),
        }
    }

    /// The pull spec of a release.
    pub fn image(&self, version: &str) -> String {
        self.node.pull_spec(&tag(RELEASE, version))
    }

    /// Pushes the image of an operand.
    pub async fn push_operand(&self, name: &str, version: &str, workload: Workload) {
        self.node.push_workload(&tag(name, version), workload).await;
    }

    /// Pushes the operands' images, and writes a folder for each component. Returns the folder that holds those.
    pub async fn write_platform(&self, version: &str, flaws: &[Flaw]) -> PathBuf {
        let platform = self.node.dir().join("shop");
        for (name, operands) in &COMPONENTS {
            let (folder, mut tasks) = (platform.join(name), Vec::new());
            for operand in operands {
                let file = format!("{}.json", operand.name);
                let image = self.node.pull_spec(&tag(operand.name, version));
                write(&folder.join(&file), &[operand.manifest(&image)]);
                let task = operand.name[..1].to_uppercase() + &operand.name[1..];
                tasks.push(json!({"name": task, "manifests": [file]}));
                let is_its = |flaw: &&Flaw| match flaw {
                    Flaw::MissingImage(name) | Flaw::Exits(name, _) => *name == operand.name,
                };
                let workload = match flaws.iter().find(is_its) {
                    Some(Flaw::MissingImage(_)) => continue,
                    Some(Flaw::Exits(_, code)) => Workload::Exit(*code),
                    _ if operand.kind == "Job" => Workload::Exit(0),
                    _ => Workload::Serve,
                };
                self.push_operand(operand.name, version, workload).await;
            }
            let config = json!({"name": name, "tasks": tasks});
            write(&folder.join("component.yaml"), &[config]);
        }
        platform
    }

    /// Pushes a release and its images. Returns the objects that run its operator.
    pub async fn publish(&self, version: &str) -> Result<Vec<Value>, String> {
        let program = Image::program(&self.binary);
        self.node.push("shop/plimsoll:dev", &program).await;
        let metadata = json!({"kind": "cincinnati-metadata-v0", "version": version});
        let references = json!({
            "apiVersion": "image.openshift.io/v1", "kind": "ImageStream",
            "metadata": {"name": version}, "spec": {"tags": []},
        });
        // The operator's own manifests are templates, because an image cannot know its pull spec.
        let operator = self.operator("{{.ReleaseImage}}")?;
        let mut payload = Layer::new()
            .file("manifests/0000_00_operator_all.yaml", included(operator))
            .file("release-manifests/release-metadata", metadata.to_string())
            .file("release-manifests/image-references", references.to_string());
        let platform = self.write_platform(version, &[]).await;
        for (level, (name, _)) in (1..).zip(&COMPONENTS) {
            let objects = self.component(&platform, name, version).await?;
            let file = format!("release-manifests/0000_{level}0_{name}_all.yaml");
            payload = payload.file(&file, included(objects));
        }
        let release = program.layer(payload);
        self.node.push(&tag(RELEASE, version), &release).await;
        let operator = self.operator(&self.image(version));
        self.published.update(|count| count + 1);
        operator
    }

    /// Publishes a release, and starts its operator on an empty cluster.
    pub async fn install(&self, version: &str) -> Result<(), String> {
        for object in self.publish(version).await? {
            self.node.apply(&object).await;
        }
        self.node
            .apply(&json!({
                "apiVersion": "config.openshift.io/v1", "kind": "ClusterVersion",
                "metadata": {"name": "version"},
                "spec": {"clusterID": "0e5c8b62-5f4e-4c53-9b1a-6d1c7a3f2e90"},
            }))
            .await;
        Ok(())
    }

    /// Asks for a release, with `force` because it is not signed.
    pub async fn request(&self, version: &str) {
        let update = json!({"image": self.image(version), "force": true});
        let patch = json!({"spec": {"desiredUpdate": update}});
        self.node.patch("ClusterVersion", "version", patch).await;
    }

    /// `deploy/cluster-version`, in the node's network, where it can reach the registry.
    fn operator(&self, image: &str) -> Result<Vec<Value>, String> {
        let path = workspace_root().join("deploy/cluster-version/operator.yaml");
        let text = fs::read_to_string(&path).map_err(|e| format!("{}: {e}", path.display()))?;
        // Two releases' pods run side by side, and there they cannot share a port.
        let port = 20000 + self.published.get() % 10000;
        let mut objects = yaml(&text.replace("8080", &port.to_string()));
        for deployment in objects.iter_mut().filter(|o| o["kind"] == "Deployment") {
            let pod = &mut deployment["spec"]["template"];
            pod["metadata"]["annotations"]["plimsoll.dev/release-image"] = image.into();
            pod["spec"]["hostNetwork"] = true.into();
            let container = &mut pod["spec"]["containers"][0];
            container["image"] = image.into();
            container["ports"] = json!([]);
            for probe in ["livenessProbe", "readinessProbe"] {
                container[probe]["httpGet"]["port"] = port.into();
            }
        }
        Ok(objects)
    }

    /// What runs a component's operator, and the ClusterOperator that the release waits for.
    async fn component(
        &self,
        platform: &Path,
        name: &str,
        version: &str,
    ) -> Result<Vec<Value>, String> {
        let mut render = Command::new(&self.binary);
        (render
            .args(["component", "render"])
            .arg(platform.join(name)))
        .args(["--release-version", version, "--image"])
        .arg(self.node.pull_spec("shop/plimsoll:dev"));
        let output = self.node.run(&mut render).await;
        if !output.status.success() {
            return Err(String::from_utf8_lossy(&output.stderr).into_owned());
        }
        let mut objects = yaml(&String::from_utf8_lossy(&output.stdout));
        objects.push(json!({
            "apiVersion": "config.openshift.io/v1", "kind": "ClusterOperator",
            "metadata": {"name": name}, "spec": {},
            "status": {"versions": [{"name": "operator", "version": version}]},
        }));
        Ok(objects)
    }
}

impl Operand {
    fn manifest(&self, image: &str) -> Value {
        let labels = json!({"app": self.name});
        let pod = json!({"containers": [{"name": self.name, "image": image}]});
        let mut spec = json!({"template": {"metadata": {"labels": labels}, "spec": pod}});
        match self.kind {
            "Job" => spec["template"]["spec"]["restartPolicy"] = "Never".into(),
            _ => spec["selector"] = json!({"matchLabels": labels}),
        }
        if matches!(self.kind, "Deployment" | "StatefulSet") {
            spec["replicas"] = self.pods.into();
        }
        let group = if self.kind == "Job" { "batch" } else { "apps" };
        json!({
            "apiVersion": format!("{group}/v1"), "kind": self.kind,
            "metadata": {"name": self.name}, "spec": spec,
        })
    }
}

fn tag(name: &str, version: &str) -> String {
    format!("shop/{name}:{version}")
}

/// The objects as one file of a payload, each marked for the default cluster profile.
fn included(objects: Vec<Value>) -> String {
    let documents = objects.into_iter().map(|mut object| {
        let profile = "include.release.openshift.io/self-managed-high-availability";
        object["metadata"]["annotations"][profile] = "true".into();
        format!("---\n{object}\n")
    });
    documents.collect()
}
