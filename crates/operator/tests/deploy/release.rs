//! `plimsoll release init` and `build`.

use std::process::{Command, Output};

use plimsoll_payload::{DEFAULT_PROFILE, Payload, Source};
use plimsoll_registry::Puller;
use plimsoll_sandbox::{Image, Layer, Program, Registry, workspace_root, yaml};
use serde_json::{Value, json};

use crate::{
    brought::{crd, object},
    folder::{BINARY, Folder, config_map, stdout},
    pod::{items, text},
};

/// `plimsoll ARGS` in `folder`, with none of this machine's credentials.
pub(crate) fn plimsoll(folder: &Folder, args: &[&str]) -> Command {
    let mut command = Command::new(BINARY);
    command.args(args).current_dir(folder.path());
    command.env("DOCKER_CONFIG", folder.path().join(".docker"));
    command
}

fn release(folder: &Folder, args: &[&str]) -> Output {
    let mut command = plimsoll(folder, &["release"]);
    command.args(args).output().unwrap()
}

/// Standard error, of a command that must have ended with this code.
pub(crate) fn stderr_of(output: &Output, code: i32) -> String {
    let stderr = String::from_utf8_lossy(&output.stderr).into_owned();
    assert_eq!(output.status.code(), Some(code), "{stderr}");
    stderr
}

/// A small image in the place of Plimsoll's, whose unoptimised program takes long to pack.
pub(crate) async fn base(registry: &Registry) -> String {
    let image = Image::new().layer(Layer::new().executable("usr/bin/plimsoll", "a program"));
    (registry.push("base:1", &image.entrypoint(&["/usr/bin/plimsoll"]))).await
}

/// Builds and pushes the release in `folder`, and returns what that printed.
pub(crate) fn push(folder: &Folder, version: &str, base: &str, to: &str) -> String {
    let args = [
        "build",
        ".",
        "--version",
        version,
        "--base",
        base,
        "--push",
        to,
    ];
    stdout(release(folder, &args)).trim_end().to_owned()
}

pub(crate) fn platform() -> Folder {
    let folder = Folder::new(&[("shop/a.yaml", &config_map("a"))]);
    stdout(release(&folder, &["init", "."]));
    folder
}

fn public_key() -> String {
    let key = rcgen::KeyPair::generate_for(&rcgen::PKCS_ECDSA_P256_SHA256);
    key.unwrap().public_key_pem()
}

#[test]
fn init_lists_the_components_after_what_they_need() {
    let own = "name: mine\ntasks: [{name: A, manifests: [a.yaml]}]";
    let folder = Folder::new(&[
        ("20-database/a.yaml", &config_map("a")),
        ("bakery/a.yaml", &object("example.com/v1", "Oven", "")),
        ("ovens/a.yaml", &crd("Oven", "ovens", "example.com")),
        ("own/a.yaml", &config_map("a")),
        ("own/component.yaml", own),
        ("docs/README.md", ""),
        ("loose.yaml", &config_map("a")),
        ("cosign.pub", &public_key()),
        ("id_rsa.pub", "ssh-rsa AAAA"),
    ]);
    let warned = stderr_of(&release(&folder, &["init", "."]), 0);
    assert_eq!(
        warned,
        "warning: ./loose.yaml: it is in no component's folder, so it is left out\n"
    );
    let levels = [
        ("20-database", 20),
        ("ovens", 50),
        ("own", 50),
        ("bakery", 60),
    ];
    let components = levels.map(|(path, level)| json!({"path": path, "runLevel": level}));
    let expected = json!({"apiVersion": "plimsoll.dev/v1", "kind": "Release", "components": components, "trust": ["cosign.pub"], "prune": true});
    assert_eq!(yaml(&folder.read("release.yaml")), [expected]);
    assert_eq!(
        yaml(&folder.read("20-database/component.yaml"))[0]["name"],
        "database"
    );
    assert_eq!(folder.read("own/component.yaml"), own);
    stderr_of(&release(&folder, &["build", ".", "--version=1.0.0"]), 0);
    assert!(stderr_of(&release(&folder, &["init", "."]), 2).contains("is there already"));
}

#[test]
fn init_writes_nothing_unless_every_component_can_be_read() {
    let folder = Folder::new(&[
        ("a/a.yaml", &config_map("a")),
        ("b/a.yaml", "]"),
        ("c/kustomization.yaml", ""),
    ]);
    let stderr = stderr_of(&release(&folder, &["init", "."]), 2);
    assert!(
        stderr.contains("./b/a.yaml:1") && stderr.contains("kubectl kustomize ./c"),
        "{stderr}"
    );
    for path in ["release.yaml", "a/component.yaml"] {
        assert!(!folder.path().join(path).exists());
    }
}

fn release_with_many_problems() -> Folder {
    let config = "\
components:
  - {path: early, runLevel: 10}
  - {path: late}
  - {path: twin, runLevel: 100}
  - {path: absent}
  - {path: broken}
  - {path: bare}
trust: [cosign.key, not.pub]
operator: {hostNetwork: true, apiServer: 'https://api.example.com:port'}
";
    let restricted = "{apiVersion: v1, kind: Namespace, metadata: {name: late, labels: {pod-security.kubernetes.io/enforce: restricted}}}\n";
    let (shared, role) = (
        config_map("a, namespace: shared"),
        object("rbac.authorization.k8s.io/v1", "ClusterRole", ""),
    );
    let folder = Folder::new(&[
        ("release.yaml", config),
        (
            "cosign.key",
            "-----BEGIN ENCRYPTED SIGSTORE PRIVATE KEY-----",
        ),
        ("not.pub", "text"),
        ("bare/a.yaml", ""),
    ]);
    for (path, name, manifests) in [
        (
            "early",
            "early",
            vec![
                object("example.com/v1", "Oven", ""),
                shared.clone(),
                role.clone(),
                config_map("own"),
            ],
        ),
        (
            "late",
            "late",
            vec![
                shared,
                role,
                restricted.to_owned(),
                crd("Oven", "ovens", "example.com"),
                config_map("own"),
            ],
        ),
        ("twin", "late", vec![config_map("a")]),
        (
            "broken",
            "broken",
            vec![config_map("a"), "kind: Secret\n".to_owned()],
        ),
    ] {
        let config = format!("name: {name}\ntasks: [{{name: A, manifests: [a.yaml]}}]");
        folder.write(&format!("{path}/component.yaml"), config);
        folder.write(&format!("{path}/a.yaml"), manifests.join("---\n"));
    }
    folder
}

#[test]
fn build_reports_every_problem_with_its_place() {
    let folder = release_with_many_problems();
    let stderr = stderr_of(
        &release(&folder, &["build", ".", "--version=1.0.0", "--output=out"]),
        2,
    );
    let expected = [
        (
            "release.yaml:2:",
            "early is at run level 10, but its Oven.example.com a (./early/a.yaml:1) needs",
        ),
        ("release.yaml:4:", "a run level is from 1 to 99"),
        ("release.yaml:4:", "line 3 also has a component named late"),
        ("release.yaml:5:", "there is no folder ./absent"),
        ("release.yaml:7:", "`plimsoll component init ./bare`"),
        ("release.yaml:8:", "cosign.key: is a private key"),
        ("release.yaml:8:", "not.pub: "),
        ("release.yaml:9:", "apiServer must be"),
        ("broken/a.yaml:3:", "apiVersion is missing"),
        ("broken/a.yaml:3:", "metadata.name is missing"),
        (
            "late/a.yaml:1:",
            "also in the component early, at ./early/a.yaml:3",
        ),
        (
            "late/a.yaml:3:",
            "also in the component early, at ./early/a.yaml:5",
        ),
        ("late/a.yaml:5:", "forbids the operator's hostNetwork"),
    ];
    for (place, cause) in expected {
        let is_it = |line: &str| line.contains(place) && line.contains(cause);
        assert!(stderr.lines().any(is_it), "{place} {cause} in\n{stderr}");
    }
    assert_eq!(stderr.lines().count(), expected.len(), "{stderr}");
    assert!(!folder.path().join("out").exists());
}

#[test]
fn build_warns_of_what_is_left_out_or_given_away() {
    let folder = platform();
    folder.write("shop/a.yaml", object("v1", "Secret", "stringData: {a: b}"));
    folder.write("shop/added.yaml", "");
    folder.write("new/a.yaml", "");
    let stderr = stderr_of(&release(&folder, &["build", ".", "--version=1.0.0"]), 0);
    for warning in [
        "./release.yaml: trust names no key, so every update from this release will need --force",
        "./new: release.yaml does not list this",
        "./shop/added.yaml: no task",
        "./shop/a.yaml:1: whoever may pull the image can read Secret a",
    ] {
        assert!(stderr.contains(&format!("warning: {warning}")), "{stderr}");
    }
}

#[test]
fn the_example_builds() {
    let example = workspace_root().join("examples/platform");
    let args = ["build", example.to_str().unwrap(), "--version=1.0.0"];
    assert!(stderr_of(&release(&Folder::new(&[]), &args), 0).contains("of 3 components"));
}

#[tokio::test]
async fn the_same_input_gives_the_same_valid_image_in_a_registry_and_a_layout() {
    let registry = Registry::start().await;
    let (base, folder, copy) = (base(&registry).await, platform(), platform());
    let pushed = push(&folder, "1.0.0+a", &base, &registry.pull_spec("shop"));
    let (repository, digest) = pushed.split_once('@').unwrap();
    assert_eq!(repository, registry.pull_spec("shop"));

    copy.write(
        "shop/a.yaml",
        format!("\u{feff}{}", config_map("a").replace('\n', "\r\n")),
    );
    let write = |version, to| {
        release(
            &copy,
            &[
                "build",
                ".",
                "--version",
                version,
                "--base",
                &base,
                "--output",
                to,
            ],
        )
    };
    assert_eq!(stdout(write("1.0.0+a", ".out")), format!("{digest}\n"));
    let crane = Program::Crane.locate().await.unwrap();
    let crane = |args: &[&str]| {
        let mut command = Command::new(&crane);
        command
            .env("DOCKER_CONFIG", copy.path())
            .current_dir(copy.path());
        stdout(command.args(args).output().unwrap())
    };
    crane(&["validate", "--remote", &registry.pull_spec("shop:1.0.0_a")]);
    assert!(crane(&["push", ".out", &registry.pull_spec("copy:1")]).contains(digest));

    assert_ne!(stdout(write("1.0.1", ".out")), format!("{digest}\n"));
    assert_eq!(
        items(&yaml(&copy.read(".out/index.json"))[0]["manifests"]).len(),
        2
    );
    assert!(stderr_of(&write("1.0.1", "shop"), 2).contains("neither empty nor an OCI layout"));
}

fn shop_and_cache(key: &str) -> Folder {
    Folder::new(&[
        (
            "release.yaml",
            "components: [{path: shop, runLevel: 5}, {path: cache}]\ntrust: [a.pub]\nprune: true\noperator: {hostNetwork: true, apiServer: 'https://[::1]:6443'}",
        ),
        ("a.pub", key),
        (
            "cache/component.yaml",
            "name: cache\ntasks: [{name: A, manifests: [a.yaml]}]",
        ),
        ("cache/a.yaml", &object("example.com/v1", "Redis", "")),
        (
            "shop/component.yaml",
            "name: shop\ntasks: [{name: A, manifests: [deep/]}]",
        ),
        (
            "shop/deep/er/crd.yaml",
            &crd("Redis", "redis", "example.com"),
        ),
        (
            "shop/deep/role.yaml",
            "{apiVersion: rbac.authorization.k8s.io/v1, kind: Role, metadata: {name: '{{ .Odd }}'}}",
        ),
    ])
}

#[tokio::test]
async fn the_components_come_back_from_the_registry_and_the_cache() {
    let (registry, folder) = (Registry::start().await, shop_and_cache(&public_key()));
    // Nothing of a release that serves as the base is left.
    let other = Folder::new(&[("gone/a.yaml", &config_map("a"))]);
    stdout(release(&other, &["init", "."]));
    let base = push(
        &other,
        "0.1.0",
        &base(&registry).await,
        &registry.pull_spec("other"),
    );
    let image = push(&folder, "1.0.0", &base, &registry.pull_spec("shop"));

    let (puller, mut registry) = (
        Puller::new().with_cache(other.path().join("cache")),
        Some(registry),
    );
    let mut sources = vec![Puller::new().pull(&image).await.unwrap().into_source()];
    for _ in ["stored", "found"] {
        sources.push(puller.pull(&image).await.unwrap().into_source());
        registry.take();
    }
    let paths = [
        "cache/a.yaml",
        "cache/component.yaml",
        "shop/component.yaml",
        "shop/deep/er/crd.yaml",
        "shop/deep/role.yaml",
    ];
    let inside = |path| format!("release-manifests/components/{path}");
    for source in &sources {
        assert_eq!(source.component_files().unwrap(), paths.map(inside));
        assert_eq!(
            source.read(&inside(paths[4])).unwrap(),
            folder.read(paths[4]).as_bytes()
        );
    }
}

#[tokio::test]
async fn the_payload_runs_an_operator_for_each_component_as_the_release_configures_it() {
    let (registry, key) = (Registry::start().await, public_key());
    let base = base(&registry).await;
    let image = push(
        &shop_and_cache(&key),
        "1.0.0",
        &base,
        &registry.pull_spec("shop"),
    );
    let source: Source = Puller::new().pull(&image).await.unwrap().into_source();
    let metadata: Value =
        serde_json::from_slice(&source.read("release-manifests/release-metadata").unwrap())
            .unwrap();
    assert_eq!(metadata["metadata"]["plimsoll.dev/prune"], "true");

    let payload = Payload::load(source, &image, DEFAULT_PROFILE).unwrap();
    let mut operators = Vec::new();
    for entry in payload.entries() {
        let (manifest, object) = (entry.manifest(), entry.manifest().to_value());
        let component = entry
            .component()
            .filter(|_| entry.run_level() != Some("00"));
        assert_eq!(manifest.annotation("plimsoll.dev/component"), component);
        assert!(!manifest.json().contains("plimsoll.invalid"), "{object}");
        let pod = &object["spec"]["template"]["spec"];
        if let Some(container) = items(&pod["containers"]).first() {
            assert_eq!(
                (text(&container["image"]), &pod["hostNetwork"]),
                (&*image, &json!(true))
            );
            assert!(
                container["ports"].is_null()
                    && pod["tolerations"][0]["key"] == "node.kubernetes.io/not-ready"
            );
            assert!(
                items(&container["env"])
                    .contains(&json!({"name": "KUBERNETES_SERVICE_HOST", "value": "::1"}))
            );
            operators.push((entry.run_level().unwrap(), entry.component().unwrap()));
        }
    }
    assert_eq!(
        operators,
        [
            ("00", "cluster-version-operator"),
            ("05", "shop"),
            ("50", "cache")
        ]
    );
    let all = String::from_iter(
        payload
            .entries()
            .iter()
            .map(|entry| entry.manifest().json()),
    );
    for part in [json!(["{{ .Odd }}"]), json!(["redis"]), json!(key)] {
        assert!(all.contains(&part.to_string()), "{part}");
    }
}

#[tokio::test]
async fn a_base_or_a_destination_that_cannot_serve_is_refused() {
    let (registry, folder) = (Registry::start().await, platform());
    let (stranger, absent) = (
        registry.push("stranger:1", &Image::new()).await,
        registry.pull_spec("absent:1"),
    );
    for (args, code, cause) in [
        (["--base", &stranger], 2, "it is not a Plimsoll image"),
        (["--base", &absent], 1, "404"),
        (["--push", "shop:1"], 2, "it must name a registry"),
        (["--push", &stranger], 2, "no digest"),
    ] {
        let output = release(
            &folder,
            &[
                &["build", ".", "--version=1.0.0", "--output=.out"],
                &args[..],
            ]
            .concat(),
        );
        let stderr = stderr_of(&output, code);
        assert!(
            stderr.contains(cause) && output.stdout.is_empty(),
            "{stderr}"
        );
    }
}
