//! What an installer and a release put in place before the machine-config operator starts.

use std::{fs, path::Path, process::Command};

use serde_json::{Value, json};

use super::{MCO_NAMESPACE, render::hash};
use crate::{Cluster, Error, error::must};

const SETTINGS: &str = "
{apiVersion: v1, kind: Namespace, metadata: {name: openshift-machine-config-operator}}
---
{apiVersion: v1, kind: Namespace, metadata: {name: openshift-config}}
---
{apiVersion: v1, kind: Namespace, metadata: {name: openshift-machine-api}}
---
{apiVersion: v1, kind: Namespace, metadata: {name: openshift-config-managed}}
---
{apiVersion: v1, kind: Namespace, metadata: {name: openshift-kube-apiserver-operator}}
---
apiVersion: config.openshift.io/v1
kind: Infrastructure
metadata: {name: cluster}
spec: {}
status:
  apiServerInternalURI: https://api-int.sandbox.example:6443
  platformStatus: {type: None}
---
apiVersion: config.openshift.io/v1
kind: Network
metadata: {name: cluster}
spec: {networkType: OVNKubernetes, serviceNetwork: [172.30.0.0/16]}
---
apiVersion: config.openshift.io/v1
kind: DNS
metadata: {name: cluster}
spec: {baseDomain: sandbox.example}
";

impl Cluster {
    /// Creates the namespaces, cluster settings and CAs that the machine-config operator requires.
    pub async fn install_machine_config_settings(&self) {
        self.apply_yaml(SETTINGS).await;
        let path = self.dir().join("ca.crt");
        let ca = must(fs::read_to_string(&path).map_err(Error::file(&path)));
        self.apply_config_map("kube-system/root-ca", json!({"ca.crt": ca}))
            .await;
        self.apply_config_map(
            "openshift-config-managed/kube-apiserver-client-ca",
            json!({"ca-bundle.crt": ca}),
        )
        .await;
    }

    /// Applies a ConfigMap named `namespace/name`.
    pub async fn apply_config_map(&self, name: &str, data: Value) {
        let (namespace, name) = name.split_once('/').unwrap_or(("default", name));
        let metadata = json!({"namespace": namespace, "name": name});
        self.apply(
            &json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "data": data}),
        )
        .await;
    }
}

/// The machine-config operator's part of a made-up release.
#[derive(Clone, Debug)]
pub struct MachineConfigRelease {
    version: String,
    images: Value,
}

impl MachineConfigRelease {
    /// A release with one image for all operands. Each version has digests of its own.
    pub fn new(version: &str) -> Self {
        let images = json!({
            "releaseVersion": version,
            "machineConfigOperator": pull_spec("machine-config-operator", version),
            "infraImage": pull_spec("pod", version),
            "kubeRbacProxy": pull_spec("kube-rbac-proxy", version),
        });
        Self {
            version: version.to_owned(),
            images,
        }
    }

    /// Sets a key of `images.json` to the image that `build` stands for.
    #[must_use]
    pub fn with_build(mut self, key: &str, build: &str) -> Self {
        self.images[key] = pull_spec(&key.to_lowercase(), build).into();
        self
    }

    /// The release's version.
    pub fn version(&self) -> &str {
        &self.version
    }

    /// The content of `images.json`.
    pub fn images(&self) -> &Value {
        &self.images
    }

    /// The pull spec of the operating system.
    pub fn os_image(&self) -> String {
        pull_spec("os", &self.version)
    }

    /// Replaces the file at `path` with `images.json`, in one step as a kubelet does.
    pub fn write_images(&self, path: &Path) {
        let draft = path.with_extension("draft");
        let written = fs::write(&draft, format!("{:#}\n", self.images))
            .and_then(|()| fs::rename(&draft, path));
        must(written.map_err(Error::file(path)));
    }

    /// The command with which this release's Deployment would start the operator.
    pub fn command(&self, plimsoll: &Path, kubeconfig: &Path, images_json: &Path) -> Command {
        let mut command = Command::new(plimsoll);
        command.args([
            "machine-config",
            "start",
            "--listen=",
            &format!("--payload-version={}", self.version),
        ]);
        command.args(
            self.images["machineConfigOperator"]
                .as_str()
                .map(|image| format!("--operator-image={image}")),
        );
        command
            .arg("--kubeconfig")
            .arg(kubeconfig)
            .arg("--images-json")
            .arg(images_json);
        command
    }

    /// Applies the ConfigMap that names the operating system.
    pub async fn apply_os_config_map(&self, cluster: &Cluster) {
        let data = json!({"releaseVersion": self.version, "baseOSContainerImage": self.os_image(), "osImageURL": ""});
        cluster
            .apply_config_map(&format!("{MCO_NAMESPACE}/machine-config-osimageurl"), data)
            .await;
    }
}

fn pull_spec(name: &str, build: &str) -> String {
    format!(
        "registry.example.com/{name}@sha256:{}",
        hash(&format!("{name} {build}"), 32)
    )
}
