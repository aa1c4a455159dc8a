//! The objects that the generated releases hold.

use std::{fs, path::Path};

use serde_json::{Value, json};

use super::Release;

const RBAC: &str = "rbac.authorization.k8s.io";

/// Makes one release's objects in one namespace.
pub(super) struct Manifests(pub(super) &'static str, pub(super) Release);

impl Manifests {
    /// `body` holds the fields beside `metadata`.
    fn object(&self, api_version: &str, kind: &str, name: &str, mut body: Value) -> Value {
        body["apiVersion"] = api_version.into();
        body["kind"] = kind.into();
        body["metadata"] = json!({"namespace": self.0, "name": name});
        body
    }

    pub(super) fn config_map(&self, name: &str) -> Value {
        self.object(
            "v1",
            "ConfigMap",
            name,
            json!({"data": {"release": self.1.version()}}),
        )
    }

    pub(super) fn account(&self) -> Value {
        self.object("v1", "ServiceAccount", "web", json!({}))
    }

    /// A Role, and a binding that must be recreated because each release has it name another role.
    pub(super) fn permissions(&self) -> Vec<Value> {
        let (version, role) = (format!("{RBAC}/v1"), format!("web-{}", self.1.number % 2));
        let rules =
            json!({"rules": [{"apiGroups": [""], "resources": ["pods"], "verbs": ["get"]}]});
        let binding = json!({
            "roleRef": {"apiGroup": RBAC, "kind": "Role", "name": role},
            "subjects": [{"kind": "ServiceAccount", "namespace": self.0, "name": "web"}],
        });
        vec![
            self.object(&version, "Role", &role, rules),
            self.object(&version, "RoleBinding", "web", binding),
        ]
    }

    pub(super) fn workload(&self, kind: &str, name: &str) -> Value {
        let image = format!("example.com/{name}:{}", self.1.version());
        let mut pod = json!({"containers": [{"name": name, "image": image}]});
        if kind == "Job" {
            pod["restartPolicy"] = "Never".into();
            return self.object(
                "batch/v1",
                kind,
                name,
                json!({"spec": {"template": {"spec": pod}}}),
            );
        }
        let labels = json!({"app": name});
        let template = json!({"metadata": {"labels": labels}, "spec": pod});
        let spec = json!({"selector": {"matchLabels": labels}, "template": template});
        self.object("apps/v1", kind, name, json!({"spec": spec}))
    }

    /// What the release before held and this one does not.
    pub(super) fn pruned(&self) -> Vec<(String, String)> {
        let before = self.1.number - 1;
        let names = [
            ("ConfigMap", format!("only-{before}")),
            ("Role", format!("web-{}", before % 2)),
        ];
        (names.map(|(kind, name)| (kind.into(), format!("{}/{name}", self.0)))).into()
    }

    /// Two ConfigMaps of this release's own. The last release's first is marked for deletion, and its second left out.
    pub(super) fn notes(&self) -> Vec<Value> {
        let [old, new] = [1, 0].map(|age| self.config_map(&note(self.1, age)));
        let only = self.config_map(&format!("only-{}", self.1.number));
        vec![new, only, annotated(old, "release.openshift.io/delete")]
    }
}

/// The name of the ConfigMap of the release `age` before this one.
pub(super) fn note(release: Release, age: u32) -> String {
    format!("note-{}", release.number - age)
}

pub(super) fn annotated(mut object: Value, key: &str) -> Value {
    object["metadata"]["annotations"][key] = "true".into();
    object
}

/// Replaces a file with these documents, in one step.
#[expect(clippy::expect_used, reason = "a helper fails its trial by panicking")]
pub(crate) fn write(path: &Path, documents: &[Value]) {
    let text = Vec::from_iter(documents.iter().map(Value::to_string)).join("\n");
    let draft = path.with_extension("draft");
    (path.parent().map_or(Ok(()), fs::create_dir_all))
        .and_then(|()| fs::write(&draft, text))
        .and_then(|()| fs::rename(&draft, path))
        .expect("the sandbox's folder is writable");
}
