//! `render`, `image`, `version`, and a `start` that cannot begin. None needs a cluster.

use std::{collections::BTreeSet, fs, path::Path, process::Command};

use plimsoll_sandbox::{data_or_skip, yaml};

use crate::release::{Release, annotated, config_map};

/// The exit code, and all that was printed.
fn run(payload: &Path, args: &[&str]) -> (i32, String) {
    let mut command = Command::new(env!("CARGO_BIN_EXE_plimsoll"));
    command
        .arg("cluster-version")
        .args(args)
        .env("PAYLOAD_OVERRIDE", payload);
    let output = command.env_remove("NODE_NAME").output().unwrap();
    (
        output.status.code().unwrap(),
        String::from_utf8([output.stdout, output.stderr].concat()).unwrap(),
    )
}

#[test]
fn image_and_version_print_one_value() {
    let release = Release::new("1.0.0");
    assert_eq!(
        run(release.path(), &["image", "cli"]),
        (0, "example.com/cli:1".into())
    );
    let (code, text) = run(release.path(), &["image", "clo"]);
    assert!(
        code == 2 && text.contains("lists no image \"clo\""),
        "{text}"
    );
    let version = format!("ClusterVersionOperator v{}\n", env!("CARGO_PKG_VERSION"));
    assert_eq!(run(release.path(), &["version"]), (0, version));
}

#[test]
fn start_refuses_bad_flags_and_a_broken_payload() {
    let release = Release::new("1.0.0");
    release.write("manifests/0000_00_own_bad.yaml", "image: {{.ReleaseImage");
    let unreachable = "{clusters: [{name: c, cluster: {server: 'http://127.0.0.1:1'}}], \
                       contexts: [{name: c, context: {cluster: c}}], current-context: c}";
    release.write("kubeconfig", unreachable);
    let kubeconfig = format!("--kubeconfig={}/kubeconfig", release.path().display());
    for (flags, expected) in [
        (&["--listen="][..], "--node-name"),
        (&["--node-name=n"], "--serving-cert-file"),
        (
            &[
                "--node-name=n",
                "--listen=",
                "--always-enable-capabilities=Ingres",
            ],
            "Ingres",
        ),
        (
            &["--node-name=n", "--listen="],
            "manifests/0000_00_own_bad.yaml",
        ),
    ] {
        let args = [&["start", "--release-image=r/x", &kubeconfig], flags].concat();
        let (code, text) = run(release.path(), &args);
        assert!(
            code == 2 && text.contains(expected),
            "{flags:?}: {code} {text}"
        );
    }
}

#[test]
fn render_writes_only_the_operators_own_manifests_and_its_pod() {
    let release = Release::new("1.0.0");
    let profile = "include.release.openshift.io/self-managed-high-availability";
    for name in ["00_own", "90_monitoring"] {
        let map = annotated(config_map(&name[3..], "{{.ReleaseImage}}"), profile, "true");
        release.write(&format!("manifests/0000_{name}_map.yaml"), &map.to_string());
    }
    let folder = tempfile::TempDir::new().unwrap();
    let output = format!("--output-dir={}", folder.path().display());
    let args = ["render", "--release-image=r/x", &output];
    assert_eq!(run(release.path(), &args), (0, String::new()));

    let read = |path: &str| yaml(&fs::read_to_string(folder.path().join(path)).unwrap()).remove(0);
    let written = fs::read_dir(folder.path().join("manifests")).unwrap();
    assert_eq!(written.count(), 1);
    assert_eq!(
        read("manifests/0000_00_own_map.yaml")["data"]["value"],
        "r/x"
    );
    let pod = read("bootstrap/bootstrap-pod.yaml");
    assert_eq!(pod["spec"]["containers"][0]["image"], "r/x");
}

#[test]
fn render_writes_what_the_bootstrap_node_needs_of_openshifts_manifests() {
    let data = data_or_skip!();
    let render = |flags: &[&str]| {
        let folder = tempfile::TempDir::new().unwrap();
        let output = format!("--output-dir={}", folder.path().display());
        let args = [&["render", "--release-image=r/x", &output], flags].concat();
        assert_eq!(run(&data.join("payload"), &args), (0, String::new()));
        let files = fs::read_dir(folder.path().join("manifests")).unwrap();
        let names = files.map(|file| file.unwrap().file_name().into_string().unwrap());
        (BTreeSet::from_iter(names), folder)
    };
    let own = |name: &str| format!("0000_00_cluster-version-operator_{name}.yaml");

    let (names, folder) = render(&[]);
    assert!(
        names.contains(&own("01_clusterversions-Default.crd")),
        "{names:?}"
    );
    assert!(
        !names
            .iter()
            .any(|name| name.contains("TechPreview") || name.contains("_90_")),
        "{names:?}"
    );
    let read = |path: &str| yaml(&fs::read_to_string(folder.path().join(path)).unwrap()).remove(0);
    let deployment = read(&format!("manifests/{}", own("30_deployment")));
    assert_eq!(
        deployment["spec"]["template"]["spec"]["containers"][0]["image"],
        "r/x"
    );
    assert_eq!(
        read("bootstrap/bootstrap-pod.yaml")["spec"]["containers"][0]["image"],
        "r/x"
    );

    let version = folder.path().join("version.yaml");
    let overrides = "{apiVersion: config.openshift.io/v1, kind: ClusterVersion, metadata: {name: version}, spec: {overrides: \
        [{group: apps, kind: Deployment, namespace: openshift-cluster-version, name: cluster-version-operator, unmanaged: true}]}}";
    fs::write(&version, overrides).unwrap();
    let gates = data.join("featuregates/techpreview-4.15-to-4.16.json");
    let (names, _folder) = render(&[
        &format!("--feature-gate-manifest-path={}", gates.display()),
        &format!("--cluster-version-manifest-path={}", version.display()),
    ]);
    assert!(
        names.contains(&own("01_clusterversions-TechPreviewNoUpgrade.crd")),
        "{names:?}"
    );
    assert!(!names.contains(&own("30_deployment")), "{names:?}");
}
