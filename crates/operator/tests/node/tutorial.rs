//! `docs/tutorial.md`, run as it is written, with a registry that requires TLS and a password.

use std::{
    env, fs,
    os::unix::fs::{PermissionsExt, symlink},
    path::Path,
    process::Command,
    time::{Duration, Instant},
};

use base64::prelude::{BASE64_STANDARD, Engine};
use plimsoll_sandbox::{
    Node, PrivateRegistry, Process, Program, Workload, node_or_skip, workspace_root,
};
use serde_json::{Value, json};
use tempfile::TempDir;

const BLOCK_LIMIT: Duration = Duration::from_secs(300);
const EXAMPLE_IMAGE: &str = "registry.k8s.io/pause:3.10";

/// A user who has done what the tutorial's first section asks.
struct Reader<'a> {
    node: &'a Node,
    registry: PrivateRegistry,
    app_image: String,
    home: TempDir,
}

impl<'a> Reader<'a> {
    async fn new(node: &'a Node) -> Self {
        let (registry, home) = (
            node.private_registry().await.unwrap(),
            TempDir::new().unwrap(),
        );
        let path = |name: &str| home.path().join(name);
        for folder in ["bin", ".docker"] {
            fs::create_dir(path(folder)).unwrap();
        }
        symlink(env!("CARGO_BIN_EXE_plimsoll"), path("bin/plimsoll")).unwrap();
        symlink(Program::Cosign.locate().await.unwrap(), path("bin/cosign")).unwrap();
        for file in [".docker/config.json", "pull-secret.json"] {
            fs::write(path(file), registry.credentials()).unwrap();
        }
        let app_image = node.push_workload("app:1", Workload::Serve).await;
        Self {
            node,
            registry,
            app_image,
            home,
        }
    }

    /// Returns all that it printed. The script and its children end with the test.
    async fn ends_with(&self, code: i32, script: &str) -> String {
        let (home, path) = (self.home.path().display(), env::var("PATH").unwrap());
        let variables = [
            format!("HOME={home}"),
            format!("PATH={home}/bin:{path}"),
            format!("KUBECONFIG={}", self.node.kubeconfig().display()),
            format!("REGISTRY={}/team", self.registry.address()),
            format!("APP_IMAGE={}", self.app_image),
            format!("SSL_CERT_FILE={}", self.registry.authority().display()),
            "COSIGN_PASSWORD=".to_owned(),
        ];
        let mut command = Command::new("env");
        command.arg("-i").args(variables).current_dir(&self.home);
        let shell = Process::spawn(command.args(["sh", "-ec", script]));
        let start = Instant::now();
        while shell.status().is_none() {
            assert!(start.elapsed() < BLOCK_LIMIT, "{script} did not end");
            tokio::time::sleep(Duration::from_millis(100)).await;
        }
        assert_eq!(shell.wait().await.code(), Some(code), "{script}");
        println!("{script}took {:?}:\n{}", start.elapsed(), shell.logs());
        shell.logs()
    }

    /// The release is complete, and every pod is that release's.
    async fn has(&self, version: &str, theme: &str, components: &[&str]) -> Value {
        let node = self.node;
        let entry = node.get("ClusterVersion", "version").await["status"]["history"][0].take();
        assert_eq!([&entry["version"], &entry["state"]], [version, "Completed"]);
        let operators = node.list("ClusterOperator", "").await;
        let names = Vec::from_iter(operators.iter().map(|one| &one["metadata"]["name"]));
        assert_eq!(names, components);
        let mut pods = node.pods("", "").await;
        pods.retain(|pod| pod["metadata"]["deletionTimestamp"].is_null());
        let containers = Vec::from_iter(pods.iter().map(|pod| &pod["spec"]["containers"][0]));
        let named = |name| Vec::from_iter(containers.iter().filter(|one| one["name"] == name));
        let images = Vec::from_iter(named("operator").iter().map(|one| &one["image"]));
        assert_eq!(images, vec![&entry["image"]; components.len() + 1]);
        assert_eq!(named("web")[0]["env"][0]["value"], theme);
        let banner = node.get("ConfigMap", "banner/banner").await;
        assert_eq!(!banner.is_null(), components.contains(&"banner"));
        entry
    }
}

/// Every file of the example but `release.yaml`, which trusts no key there, is as the tutorial wrote it.
fn assert_is_example(example: &Path, written: &Path, app_image: &str) {
    for entry in fs::read_dir(example).unwrap() {
        let (path, name) = entry
            .map(|entry| (entry.path(), entry.file_name()))
            .unwrap();
        if path.is_dir() {
            assert_is_example(&path, &written.join(name), app_image);
        } else if name != "release.yaml" {
            let text = fs::read_to_string(written.join(name)).unwrap();
            assert_eq!(
                text.replace(app_image, EXAMPLE_IMAGE),
                fs::read_to_string(path).unwrap()
            );
        }
    }
}

#[tokio::test]
async fn the_tutorial_goes_from_an_empty_folder_to_a_signed_update_and_a_rollback() {
    let node = node_or_skip!();
    let reader = Reader::new(&node).await;
    let page = fs::read_to_string(workspace_root().join("docs/tutorial.md")).unwrap();
    let blocks = Vec::from_iter(
        (page.split("```sh\n").skip(1)).map(|rest| rest.split("```").next().unwrap()),
    );
    let [write, describe, install, change, update, roll_back] = blocks[..] else {
        panic!("the tutorial has {} blocks", blocks.len());
    };
    assert!(!page.contains("--force"));
    let (all, fewer) = (
        ["banner", "database", "storefront"],
        ["database", "storefront"],
    );

    reader.ends_with(0, write).await;
    reader.ends_with(0, describe).await;
    let (example, written) = (
        workspace_root().join("examples/platform"),
        reader.home.path().join("platform"),
    );
    assert_is_example(&example, &written, &reader.app_image);
    reader.ends_with(0, install).await;
    reader.has("1.0.0", "light", &all).await;
    for (kind, name) in [
        ("Namespace", "database"),
        ("ClusterOperator", "database"),
        (
            "CustomResourceDefinition",
            "clusterversions.config.openshift.io",
        ),
    ] {
        let object = node.get(kind, name).await;
        assert!(
            object.is_object() && object["metadata"]["ownerReferences"].is_null(),
            "{object}"
        );
    }

    let plan = reader.ends_with(0, change).await;
    assert!(plan.contains("banner"), "{plan}");
    reader.ends_with(0, update).await;
    assert_eq!(reader.has("1.1.0", "dark", &fewer).await["verified"], true);
    reader.ends_with(0, roll_back).await;
    assert_eq!(reader.has("1.0.0", "light", &all).await["verified"], true);

    // A new pull secret reaches every operator's namespace.
    let rotated =
        json!({".dockerconfigjson": BASE64_STANDARD.encode(reader.registry.credentials() + "\n")});
    node.patch(
        "Secret",
        "openshift-config/pull-secret",
        json!({"data": rotated}),
    )
    .await;
    let is_rotated = |secret: &Value| secret["data"] == rotated;
    node.wait_for(
        "Secret",
        "banner/banner-operator-pull-secret",
        "the new content",
        is_rotated,
    )
    .await;

    the_registry_requires_its_ca_and_a_password(&reader).await;
}

async fn the_registry_requires_its_ca_and_a_password(reader: &Reader<'_>) {
    let (home, install) = (
        reader.home.path(),
        r#"plimsoll install "$REGISTRY/platform:1.0.0" --dry-run"#,
    );
    let output = reader
        .ends_with(1, &format!("unset SSL_CERT_FILE; {install}"))
        .await;
    assert!(output.contains("--registry-ca"), "{output}");

    let base = plimsoll_sandbox::Image::new().entrypoint(&["/usr/bin/plimsoll"]);
    let base = reader.node.push("base:1", &base).await;
    let build = format!(
        r#"CA=$SSL_CERT_FILE; unset SSL_CERT_FILE; plimsoll release build platform --version 2.0.0 --base {base} --push "$REGISTRY/other" --registry-ca "$CA""#
    );
    fs::write(
        home.join(".docker/config.json"),
        r#"{"credsStore": "test"}"#,
    )
    .unwrap();
    let helper = home.join("bin/docker-credential-test");
    for (password, code, expected) in [
        ("wrong", 1, "docker login"),
        (PrivateRegistry::PASSWORD, 0, "/team/other@sha256:"),
    ] {
        let reply = json!({"Username": PrivateRegistry::USER, "Secret": password});
        let address = reader.registry.address();
        let script = format!(
            "#!/bin/sh\n[ \"$1 $(cat)\" = 'get {address}' ] && echo '{reply}' && exit\necho credentials not found; exit 1"
        );
        fs::write(&helper, script).unwrap();
        fs::set_permissions(&helper, fs::Permissions::from_mode(0o755)).unwrap();
        assert!(reader.ends_with(code, &build).await.contains(expected));
    }
}
