//! Two releases of a small shop, and running the binary on them.

use std::{ffi::OsStr, fs, path::Path, process::Command};

use plimsoll_sandbox::yaml;
use serde_json::{Value, json};
use tempfile::TempDir;

pub(crate) const PLIMSOLL: &str = env!("CARGO_BIN_EXE_plimsoll");
pub(crate) const INCLUDE: &str = "include.release.openshift.io/self-managed-high-availability";

/// A payload in a folder.
pub(crate) struct Release(TempDir);

impl Release {
    pub(crate) fn new(version: &str) -> Self {
        let release = Self(tempfile::tempdir().unwrap());
        fs::create_dir(release.0.path().join("release-manifests")).unwrap();
        let metadata = json!({"kind": "cincinnati-metadata-v0", "version": version});
        let references = json!({"kind": "ImageStream", "metadata": {"name": version}});
        (release.raw("release-metadata", metadata.to_string()))
            .raw("image-references", references.to_string())
    }

    pub(crate) fn raw(self, file: &str, content: impl AsRef<[u8]>) -> Self {
        fs::write(self.0.path().join("release-manifests").join(file), content).unwrap();
        self
    }

    /// Writes `0000_NAME.yaml`, with each object of `text` on a line and in the default profile.
    pub(crate) fn with(self, name: &str, text: &str) -> Self {
        let lines = yaml(text).into_iter().map(|mut object| {
            object["metadata"]["annotations"][INCLUDE] = "true".into();
            format!("{object}\n")
        });
        self.raw(&format!("0000_{name}.yaml"), String::from_iter(lines))
    }

    pub(crate) fn without(self, name: &str) -> Self {
        fs::remove_file(
            self.0
                .path()
                .join(format!("release-manifests/0000_{name}.yaml")),
        )
        .unwrap();
        self
    }

    pub(crate) fn path(&self) -> &str {
        self.0.path().to_str().unwrap()
    }
}

/// An object in the namespace `shop`. `annotations` and `rest` are the insides of flow maps.
pub(crate) fn object(kind: &str, name: &str, annotations: &str, rest: &str) -> String {
    let api_version = match kind {
        "Deployment" => "apps/v1",
        "RoleBinding" => "rbac.authorization.k8s.io/v1",
        "Coupon" => "shop.example.com/v1",
        _ => "v1",
    };
    let metadata = format!("name: {name}, namespace: shop, annotations: {{{annotations}}}");
    format!("---\n{{apiVersion: {api_version}, kind: {kind}, metadata: {{{metadata}}}, {rest}}}\n")
}

pub(crate) fn config_map(name: &str, annotations: &str, value: &str) -> String {
    object(
        "ConfigMap",
        name,
        annotations,
        &format!("data: {{value: {value:?}}}"),
    )
}

fn deployment(name: &str, replicas: u8, container: &str) -> String {
    let pod = format!(
        "metadata: {{labels: {{app: {name}}}}}, spec: {{containers: [{{name: main, {container}, \
         resources: {{requests: {{cpu: 1000m, memory: 1024Mi}}}}}}]}}"
    );
    let selector = format!("selector: {{matchLabels: {{app: {name}}}}}");
    let spec = format!("spec: {{replicas: {replicas}, {selector}, template: {{{pod}}}}}");
    object("Deployment", name, "", &spec)
}

fn binding(role: &str) -> String {
    let role =
        format!("roleRef: {{apiGroup: rbac.authorization.k8s.io, kind: Role, name: {role}}}");
    object("RoleBinding", "web", "", &role)
}

fn secret(password: &str) -> String {
    let copy = format!("example.com/copy: {password}");
    object(
        "Secret",
        "login",
        &copy,
        &format!("stringData: {{password: {password}, user: shop}}"),
    )
}

pub(crate) fn namespace(name: &str) -> String {
    format!("---\n{{apiVersion: v1, kind: Namespace, metadata: {{name: {name}}}}}\n")
}

pub(crate) fn operator(version: &str) -> String {
    format!(
        "{{apiVersion: config.openshift.io/v1, kind: ClusterOperator, metadata: {{name: shop}}, \
         status: {{versions: [{{name: operator, version: {version}}}]}}}}"
    )
}

const CREATE_ONLY: &str = "release.openshift.io/create-only: 'true'";
const DELETE: &str = "release.openshift.io/delete: 'true'";

const CRD: &str = "
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: coupons.shop.example.com}
spec:
  group: shop.example.com
  names: {kind: Coupon, plural: coupons}
  scope: Namespaced
  versions: [{name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object}}}]
";

pub(crate) fn first() -> Release {
    let web = "image: web:1, args: [--fast, --old], env: [{name: OLD, value: '1'}]";
    Release::new("1.0.0")
        .with("10_base_namespace", &namespace("shop"))
        .with(
            "20_config_settings",
            &config_map("settings", "", "a: 1\nb: 2\nc: 3\n"),
        )
        .with("20_config_same", &config_map("same", "", "same"))
        .with("20_config_seed", &config_map("seed", CREATE_ONLY, "1"))
        .with("20_config_retired", &config_map("retired", "", "1"))
        .with("20_config_dropped", &config_map("dropped", "", "1"))
        .with("20_config_login", &secret("hunter2"))
        .with("50_web_binding", &binding("reader"))
        .with("50_web_deployment", &deployment("web", 1, web))
        .with(
            "50_worker_deployment",
            &deployment("worker", 1, "image: worker:1"),
        )
        .with("60_shop_operator", &operator("1.0.0"))
}

/// The first release, with one change of every sort.
pub(crate) fn second() -> Release {
    let web = "image: web:2, args: [--fast, --new], env: [{name: NEW, value: '1'}]";
    let preview = "release.openshift.io/feature-set: TechPreviewNoUpgrade";
    let console = "capability.openshift.io/name: Console";
    Release::new("1.1.0")
        .with("10_base_crd", CRD)
        .with(
            "10_base_namespace",
            &(namespace("shop") + &namespace("annex")),
        )
        .with(
            "20_annex_map",
            &config_map("map", "", "1").replace("shop", "annex"),
        )
        .with(
            "20_config_settings",
            &config_map("settings", "", "a: 1\nb: 20\nc: 3\n"),
        )
        .with("20_config_same", &config_map("same", "", "same"))
        .with("20_config_seed", &config_map("seed", CREATE_ONLY, "2"))
        .with("20_config_retired", &config_map("retired", DELETE, "1"))
        .with("20_config_login", &secret("correct-horse"))
        .with("20_config_preview", &config_map("preview", preview, "1"))
        .with("20_config_theme", &config_map("theme", console, "dark"))
        .with("20_coupons_welcome", &object("Coupon", "welcome", "", ""))
        .with("50_web_binding", &binding("writer"))
        .with("50_web_deployment", &deployment("web", 1, web))
        .with(
            "50_worker_deployment",
            &deployment("worker", 3, "image: worker:1"),
        )
        .with("60_shop_operator", &operator("1.1.0"))
}

#[derive(Debug)]
pub(crate) struct Ended {
    pub(crate) code: i32,
    pub(crate) out: String,
    pub(crate) err: String,
}

impl Ended {
    pub(crate) fn json(&self) -> Value {
        serde_json::from_str(&self.out).unwrap_or_else(|_| panic!("not JSON: {self:?}"))
    }

    /// Every manifest of a JSON plan.
    pub(crate) fn items(&self) -> Vec<Value> {
        let plan = self.json();
        let levels = plan["runLevels"].as_array().unwrap().iter();
        (levels.flat_map(|level| level["manifests"].as_array().unwrap().clone())).collect()
    }

    pub(crate) fn item(&self, kind: &str, name: &str) -> Value {
        let mut items = self.items().into_iter();
        items
            .find(|item| item["kind"] == kind && item["name"] == name)
            .unwrap()
    }
}

pub(crate) fn command(arguments: &[impl AsRef<OsStr>]) -> Command {
    let mut command = Command::new(PLIMSOLL);
    command.arg("plan").args(arguments);
    for name in [
        "COLUMNS",
        "NO_COLOR",
        "CLICOLOR_FORCE",
        "REGISTRY_AUTH_FILE",
        "KUBECONFIG",
    ] {
        command.env_remove(name);
    }
    command
}

pub(crate) async fn end(mut command: Command) -> Ended {
    let output = tokio::task::spawn_blocking(move || command.output())
        .await
        .unwrap()
        .unwrap();
    let [out, err] = [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
    // The passwords of the two releases, plain and as the start of their base64.
    for password in ["hunter2", "aHVudGVyM", "correct-horse", "Y29ycmVjdC1ob3Jz"] {
        assert!(
            !out.contains(password) && !err.contains(password),
            "{out}{err}"
        );
    }
    Ended {
        code: output.status.code().unwrap(),
        out,
        err,
    }
}

pub(crate) async fn plan(arguments: &[&str]) -> Ended {
    end(command(arguments)).await
}

pub(crate) async fn plan_on(kubeconfig: &Path, arguments: &[&str]) -> Ended {
    plan(&[arguments, &["--kubeconfig", kubeconfig.to_str().unwrap()]].concat()).await
}
