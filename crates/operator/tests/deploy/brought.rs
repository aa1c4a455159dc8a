//! Folders as people bring them.

use plimsoll_sandbox::{Process, Sandbox, yaml};
use serde_json::{Value, json};

use crate::{
    folder::{Folder, config_map},
    pod::{items, text},
};

const CONFIG: (&str, &str) = (
    "component.yaml",
    "name: shop\ntasks: [{name: A, manifests: [a.yaml]}]",
);

pub(crate) fn crd(kind: &str, plural: &str, group: &str) -> String {
    let schema = json!({"openAPIV3Schema": {"type": "object"}});
    let version = json!({"name": "v1", "served": true, "storage": true, "schema": schema});
    let crd = json!({
        "apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition",
        "metadata": {"name": format!("{plural}.{group}")},
        "spec": {"group": group, "scope": "Namespaced", "names": {"kind": kind, "plural": plural}, "versions": [version]},
    });
    format!("{crd}\n")
}

pub(crate) fn object(api_version: &str, kind: &str, rest: &str) -> String {
    format!("{{apiVersion: {api_version}, kind: {kind:?}, metadata: {{name: a}}, {rest}}}\n")
}

fn deployment(pod: &str) -> String {
    object(
        "apps/v1",
        "Deployment",
        &format!("spec: {{template: {{spec: {{{pod}}}}}}}"),
    )
}

/// What `render` says on standard error when it succeeds.
fn warnings(folder: &Folder) -> String {
    let output = folder.command("render", &[]).output().unwrap();
    let stderr = String::from_utf8(output.stderr).unwrap();
    assert!(output.status.success(), "{stderr}");
    stderr.replace(folder.path().to_str().unwrap(), "DIR")
}

#[test]
fn a_file_that_no_task_lists_is_named() {
    let folder = Folder::new(&[("a.yaml", &config_map("a")), ("b/a.yaml", &config_map("b"))]);
    folder.output("init", &["--name=shop"]);
    for harmless in [
        "b/added.yaml",
        "README.md",
        ".ci/a.yaml",
        "other/component.yaml",
    ] {
        folder.write(harmless, config_map("c"));
    }
    assert_eq!(warnings(&folder), "");

    let added = ["added.yml", "c/deep/added.yaml.gotmpl"];
    added.iter().for_each(|path| folder.write(path, ""));
    let warning = |path| {
        format!(
            "warning: DIR/{path}: no task in component.yaml lists this file, so it is left out\n"
        )
    };
    assert_eq!(warnings(&folder), String::from_iter(added.map(warning)));
}

#[test]
fn a_kustomization_is_refused_by_init_and_named_by_render() {
    for path in [
        "kustomization.yaml",
        "Kustomization",
        "overlays/prod/kustomization.yml",
    ] {
        let folder = Folder::new(&[("a.yaml", &config_map("a")), (path, "resources: [a.yaml]")]);
        let refusal = folder.refusal("init", &["--name=shop"]);
        assert!(!folder.path().join(CONFIG.0).exists());
        folder.write(CONFIG.0, CONFIG.1);
        for stderr in [refusal, warnings(&folder)] {
            assert!(stderr.contains(&format!("DIR/{path}: ")), "{stderr}");
            assert!(stderr.contains("`kubectl kustomize DIR"), "{stderr}");
        }
    }
}

#[test]
fn a_helm_chart_gets_one_line() {
    let template = "{{- if .Values.enabled }}\nkind: {{ include \"kind\" . }}\n{{- end }}\n";
    let chart = |root: &str| {
        let mut files =
            Vec::from_iter((0..150).map(|n| (format!("{root}templates/{n}.yaml"), template)));
        files.push((format!("{root}Chart.yaml"), "apiVersion: v2\nname: shop"));
        files.push((format!("{root}values.yaml"), "enabled: true"));
        files
    };
    let copied = vec![
        ("a.yaml".to_owned(), template),
        ("b.yaml".to_owned(), template),
    ];
    let packaged = vec![("shop-1.0.0.tgz".to_owned(), "")];
    for files in [chart(""), chart("charts/shop/"), copied, packaged] {
        let folder = Folder::new(&[]);
        files
            .iter()
            .for_each(|(path, text)| folder.write(path, text));
        let stderr = folder.refusal("init", &["--name=shop"]);
        assert!(
            stderr.lines().count() == 1 && stderr.contains("`helm template "),
            "{stderr}"
        );
    }

    // A mistake in a chart's output is the user's to find, wherever that file lies.
    let folder = Folder::new(&[CONFIG, ("Chart.yaml", "name: shop"), ("a.yaml", "kind: [")]);
    assert!(
        folder
            .refusal("render", &[])
            .starts_with("error: DIR/a.yaml:")
    );
    folder.write(
        "a.yaml",
        config_map("a, annotations: {helm.sh/hook: pre-delete}"),
    );
    assert!(warnings(&folder).contains("DIR/a.yaml:1: ConfigMap a is a Helm hook"));
}

#[test]
fn init_puts_what_is_needed_first() {
    let (ovens, oven) = (
        crd("Oven", "ovens", "example.com"),
        object("example.com/v1", "Oven", ""),
    );
    let account = object("v1", "ServiceAccount", "");
    let binding = object(
        "rbac.authorization.k8s.io/v1",
        "RoleBinding",
        "subjects: [{kind: ServiceAccount, name: a}]",
    );
    let (as_account, with_map) = (
        deployment("serviceAccountName: a"),
        deployment("containers: [{envFrom: [{configMapRef: {name: a}}]}]"),
    );
    let namespace = object("v1", "Namespace", "");
    let both = |a: &str, b: &str| format!("{a}---\n{b}");
    for (top, setup, expected) in [
        (&oven, &ovens, json!([["setup/"], ["a.yaml"]])),
        (&ovens, &oven, json!([["a.yaml"], ["setup/"]])),
        (
            &config_map("a, namespace: a"),
            &namespace,
            json!([["setup/"], ["a.yaml"]]),
        ),
        (&as_account, &account, json!([["setup/"], ["a.yaml"]])),
        (
            &both(&as_account, &account),
            &binding,
            json!([["setup/"], ["a.yaml"]]),
        ),
        (&with_map, &config_map("a"), json!([["setup/"], ["a.yaml"]])),
        (&with_map, &config_map("b"), json!([["a.yaml"], ["setup/"]])),
        (
            &both(&ovens, &with_map),
            &both(&oven, &config_map("a")),
            json!([["a.yaml", "setup/"]]),
        ),
    ] {
        let folder = Folder::new(&[("a.yaml", top), ("setup/a.yaml", setup)]);
        folder.output("init", &["--name=shop"]);
        let config = &yaml(&folder.read(CONFIG.0))[0];
        let paths = Value::from_iter(
            items(&config["tasks"])
                .iter()
                .map(|task| task["manifests"].clone()),
        );
        assert_eq!((paths, &*warnings(&folder)), (expected, ""), "{top}{setup}");
    }

    let config =
        "name: shop\ntasks: [{name: A, manifests: [a.yaml]}, {name: B, manifests: [b.yaml]}]";
    let stderr = warnings(&Folder::new(&[
        (CONFIG.0, config),
        ("a.yaml", &oven),
        ("b.yaml", &ovens),
    ]));
    assert!(
        stderr.contains("DIR/a.yaml:1: Oven.example.com a needs")
            && stderr.contains("later task B"),
        "{stderr}"
    );
}

#[tokio::test]
async fn resources_above_their_crds_install() {
    let cluster = Sandbox::shared().await.unwrap();
    let name = cluster.namespace("deploy").await;
    let group = format!("{name}.example.com");
    let folder = Folder::new(&[
        ("oven.yaml", &object(&format!("{group}/v1"), "Oven", "")),
        ("setup/crd.yaml", &crd("Oven", "ovens", &group)),
    ]);
    folder.output("init", &["--name", &name]);
    let mut start = folder.command("start", &["--release-version=1"]);
    let process = Process::spawn(start.env("KUBECONFIG", cluster.kubeconfig()));
    process.wait_for_log("Cluster version is 1").await;
}

#[test]
fn init_takes_the_namespace_that_the_manifests_create_or_bind() {
    let binding = "subjects: [{kind: ServiceAccount, name: a, namespace: bound}]";
    let binding = object(
        "rbac.authorization.k8s.io/v1",
        "ClusterRoleBinding",
        binding,
    );
    for (manifests, expected) in [
        (
            [object("v1", "ServiceAccount", ""), binding.clone()],
            "bound",
        ),
        ([config_map("b"), binding], "shop"),
        (
            [
                object("v1", "Namespace", ""),
                config_map("b, namespace: kube-system"),
            ],
            "a",
        ),
    ] {
        let folder = Folder::new(&[("a.yaml", &manifests[0]), ("b.yaml", &manifests[1])]);
        folder.output("init", &["--name=shop"]);
        assert_eq!(yaml(&folder.read(CONFIG.0))[0]["namespace"], expected);
    }
}

#[test]
fn a_password_never_lands_in_a_config_map() {
    let secret =
        "{apiVersion: v1, kind: Secret, metadata: {name: s}, data: {password: aHVudGVyMg==}}";
    let map = config_map("a");
    for (path, manifests) in [
        (
            "a.gotmpl",
            format!("{map}---\n{{{{ if eq .Version \"2\" }}}}{secret}{{{{ end }}}}"),
        ),
        ("a.yaml", format!("{map}# {secret}")),
        (
            "a.yaml",
            object(
                "template.openshift.io/v1",
                "Template",
                &format!("objects: [{secret}]"),
            ),
        ),
    ] {
        let config = CONFIG.1.replace("a.yaml", path);
        let folder = Folder::new(&[(CONFIG.0, &config), (path, &manifests)]);
        let objects = yaml(&folder.output("render", &["--release-version=1"]));
        let holders = objects.iter().filter(|object| object["immutable"] == true);
        assert_eq!(
            Vec::from_iter(holders.map(|object| text(&object["kind"]))),
            ["Secret"],
            "{manifests}"
        );
    }
}

#[test]
fn a_misspelt_kind_is_an_error_and_a_new_one_is_not() {
    let ovens = crd("Oven", "ovens", "example.com");
    for (api_version, kind, cause) in [
        ("v1", "ConfigMap.", "did you mean ConfigMap?"),
        ("v1", "configmap", "did you mean ConfigMap?"),
        ("v1", "Secrets", "did you mean Secret?"),
        ("apps/v1", "Deploymnet", "did you mean Deployment?"),
        ("v1", "Deployment", "is in the API group apps"),
        ("apps/v1", "Service", "has the apiVersion v1"),
        ("example.com/v1", "ovens", "did you mean Oven?"),
        ("other.example.com/v1", "*", "only letters"),
        ("other.example.com/v1", "Oven/status", "only letters"),
        ("other.example.com/v1", "Oven ", "only letters"),
        ("serving.knative.dev/v1", "Service", ""),
        ("example.com/v1", "Over", ""),
        ("apps/v1", "SomethingNew", ""),
    ] {
        let manifests = format!("# kinds\n{}---\n{ovens}", object(api_version, kind, ""));
        let folder = Folder::new(&[CONFIG, ("a.yaml", &manifests)]);
        if cause.is_empty() {
            assert_eq!(warnings(&folder), "");
        } else {
            let stderr = folder.refusal("render", &[]);
            assert!(
                stderr.contains("DIR/a.yaml:2: ") && stderr.contains(cause),
                "{stderr}"
            );
        }
    }
}
