//! A component's folder, and the commands that work on it.

use std::{
    fs,
    path::Path,
    process::{Command, Output},
};

use plimsoll_sandbox::Cluster;
use serde_json::json;
use tempfile::TempDir;

pub(crate) const BINARY: &str = env!("CARGO_BIN_EXE_plimsoll");

pub(crate) struct Folder(TempDir);

impl Folder {
    pub(crate) fn new(files: &[(&str, &str)]) -> Self {
        let folder = Self(TempDir::new().unwrap());
        files
            .iter()
            .for_each(|(path, text)| folder.write(path, text));
        folder
    }

    /// A component with a new namespace, after which it is named, and one task of one file.
    pub(crate) async fn component(
        cluster: &Cluster,
        task: &str,
        manifests: &str,
    ) -> (Self, String) {
        let name = cluster.namespace("deploy").await;
        let config = json!({"name": name, "tasks": [{"name": task, "manifests": ["all.yaml"]}]});
        (
            Self::new(&[
                ("component.yaml", &config.to_string()),
                ("all.yaml", manifests),
            ]),
            name,
        )
    }

    /// The payload of a release `1.0.0` that holds the namespace `shop`.
    pub(crate) fn payload() -> Self {
        let annotations =
            json!({"include.release.openshift.io/self-managed-high-availability": "true"});
        let shop = json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": "shop", "annotations": annotations}});
        let metadata = json!({"kind": "cincinnati-metadata-v0", "version": "1.0.0"});
        let images =
            json!({"kind": "ImageStream", "metadata": {"name": "1.0.0"}, "spec": {"tags": []}});
        Self::new(&[
            ("manifests/README", ""),
            (
                "release-manifests/0000_10_shop_namespace.json",
                &shop.to_string(),
            ),
            ("release-manifests/release-metadata", &metadata.to_string()),
            ("release-manifests/image-references", &images.to_string()),
        ])
    }

    pub(crate) fn path(&self) -> &Path {
        self.0.path()
    }

    /// Replaces a file in one step.
    pub(crate) fn write(&self, path: &str, text: impl AsRef<[u8]>) {
        let (path, draft) = (self.path().join(path), self.path().join(".draft"));
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(&draft, text).unwrap();
        fs::rename(draft, path).unwrap();
    }

    pub(crate) fn read(&self, path: &str) -> String {
        fs::read_to_string(self.path().join(path)).unwrap()
    }

    /// `plimsoll component VERB FOLDER ARGS`.
    pub(crate) fn command(&self, verb: &str, args: &[&str]) -> Command {
        let mut command = Command::new(BINARY);
        command
            .args(["component", verb])
            .arg(self.path())
            .args(args);
        command
    }

    /// What a command prints when it succeeds.
    pub(crate) fn output(&self, verb: &str, args: &[&str]) -> String {
        stdout(self.command(verb, args).output().unwrap())
    }

    /// What a command says when it refuses its input, with `DIR` for this folder.
    pub(crate) fn refusal(&self, verb: &str, args: &[&str]) -> String {
        let output = self.command(verb, args).output().unwrap();
        let stderr = String::from_utf8(output.stderr).unwrap();
        assert_eq!(
            (output.status.code(), output.stdout.len()),
            (Some(2), 0),
            "{stderr}"
        );
        stderr.replace(self.path().to_str().unwrap(), "DIR")
    }

    /// `component render | kubectl apply`, as the manual has it.
    pub(crate) async fn deploy(&self, cluster: &Cluster, version: &str) {
        let rendered = Self::new(&[(
            "all.yaml",
            &self.output("render", &["--release-version", version]),
        )]);
        cluster
            .kubectl(&[
                "apply",
                "--server-side",
                "-f",
                rendered.path().to_str().unwrap(),
            ])
            .await;
    }
}

pub(crate) fn stdout(output: Output) -> String {
    let [stdout, stderr] =
        [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
    assert!(
        output.status.success(),
        "{}\n{stdout}{stderr}",
        output.status
    );
    stdout
}

pub(crate) fn config_map(name: &str) -> String {
    format!("{{apiVersion: v1, kind: ConfigMap, metadata: {{name: {name}}}}}\n")
}
